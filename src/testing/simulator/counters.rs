//! Decides whether events fit a simulated PMU's counters, by the rules of x86's `perf_assign_events`.

use super::world::Pmu;

/// What a driver's tables say that an event needs.
#[derive(Clone, Copy)]
pub struct Needs {
    /// A bit for each general counter that can take it.
    pub counters: u32,
    /// Whether it takes an even counter and the next.
    pub paired: bool,
    /// Whether it may use the fixed counter that its code has.
    pub may_be_fixed: bool,
    /// The value that it needs in the PMU's one filter register.
    pub filter: Option<u64>,
    /// Whether the PMU has only half of its general counters while the event counts.
    pub halves_counters: bool,
}

impl Needs {
    /// No restriction.
    pub const ANY: Self = Self::only(u32::MAX);

    /// One of the general counters in this mask.
    pub const fn only(counters: u32) -> Self {
        Self {
            counters,
            paired: false,
            may_be_fixed: true,
            filter: None,
            halves_counters: false,
        }
    }
}

/// An event that wants a counter.
#[derive(Clone, Copy)]
pub(super) struct Claimant {
    needs: Needs,
    fixed: Option<usize>,
}

impl Claimant {
    /// Another program's event, which takes a general counter.
    pub const ANY_GENERAL: Self = Self {
        needs: Needs::ANY,
        fixed: None,
    };

    /// The event with this code and `config1` on `pmu`.
    pub fn new(pmu: &Pmu, code: u64, config1: u64) -> Self {
        let needs = (pmu.needs)(code, config1);
        let has_fixed = |&own: &u64| own == code && needs.may_be_fixed;
        Self {
            needs,
            fixed: pmu.fixed.iter().position(has_fixed),
        }
    }
}

/// Whether the driver accepts `group`. Like `validate_group`, it ignores the halving of counters.
pub(super) fn validate(pmu: &Pmu, group: &[Claimant]) -> bool {
    general_counters_used(pmu, group).is_some()
}

/// Adds all of `group` to `running` if there is room, and returns whether there was.
pub(super) fn try_add(
    pmu: &Pmu,
    running: &mut Vec<Claimant>,
    group: impl IntoIterator<Item = Claimant>,
) -> bool {
    let before = running.len();
    running.extend(group);

    let is_halved = running.iter().any(|event| event.needs.halves_counters);
    let limit = if is_halved {
        pmu.general / 2
    } else {
        pmu.general
    };
    let fits = general_counters_used(pmu, running).is_some_and(|used| used <= limit);
    if !fits {
        running.truncate(before);
    }
    fits
}

/// How many general counters `events` take; `None` if they do not fit.
fn general_counters_used(pmu: &Pmu, events: &[Claimant]) -> Option<usize> {
    let mut filters = events.iter().filter_map(|event| event.needs.filter);
    if let Some(first) = filters.next()
        && filters.any(|other| other != first)
    {
        return None;
    }

    let mut fixed_used = 0_u32;
    let mut unrestricted = 0;
    let mut restricted = Vec::new();
    for event in events {
        match event.fixed {
            Some(counter) if fixed_used & 1 << counter == 0 => fixed_used |= 1 << counter,
            _ if event.needs.counters == u32::MAX && !event.needs.paired => unrestricted += 1,
            _ => restricted.push(event.needs),
        }
    }

    restricted.sort_by_key(|needs| needs.counters.count_ones());
    let mut general_used = 0_u32;
    for needs in restricted {
        let (width, bits) = if needs.paired { (2, 0b11) } else { (1, 0b1) };
        let mut choices = (0..pmu.general.min(32))
            .step_by(width)
            .map(|counter| bits << counter);
        general_used |=
            choices.find(|&choice| choice & needs.counters & !general_used == choice)?;
    }

    let used = general_used.count_ones() as usize + unrestricted;
    (used <= pmu.general).then_some(used)
}
