//! Assigns events to counters as `perf_assign_events` does: those with the fewest choices first,
//! each to the first counter that is free, and without backtracking.

use std::fmt;

use super::constraint::{Constraint, SharedRegister, max_general};
use super::counter::{Counter, CounterSet, MAX_GENERAL};
use super::model::PmuModel;

/// Why a group cannot be counted. It displays as a clause about the member, to follow its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AssignError {
    /// The index of the first member that does not fit beside those before it.
    pub member: usize,
    shortage: Shortage,
}

/// What a member lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shortage {
    Counters(Constraint),
    Register(SharedRegister),
    SlotsLeader,
    Watchdog,
    /// More general counters than this many, which is all that an SMT erratum leaves.
    SmtErratum(u8),
}

impl AssignError {
    /// Whether the group would fit without the NMI watchdog. `validate_group` checks a new group
    /// against an empty PMU, so the kernel opens such a group and never runs it.
    pub fn is_caused_by_watchdog(&self) -> bool {
        self.shortage == Shortage::Watchdog
    }

    /// Whether the kernel opens the group and never runs it, because of the workaround for an
    /// erratum of SMT that `validate_group` does not apply.
    pub fn is_caused_by_smt(&self) -> bool {
        matches!(self.shortage, Shortage::SmtErratum(_))
    }
}

/// The counter that each member of `group` gets when only the NMI watchdog shares the PMU with it.
pub fn assign(pmu: &PmuModel, group: &[Constraint]) -> Result<Vec<Counter>, AssignError> {
    for member in 0..group.len() {
        if let Some(shortage) = validate_last(&group[..=member]) {
            return Err(AssignError { member, shortage });
        }
    }

    let limit = max_general(group);
    for member in 0..group.len() {
        if !assign_counters(&group[..=member], limit, |_, _| ()) {
            let shortage = Shortage::SmtErratum(limit);
            return Err(AssignError { member, shortage });
        }
    }

    let mut running: Vec<Constraint> = pmu.watchdog().into_iter().collect();
    let first_member = running.len();
    let mut counters = vec![Counter::SLOTS; first_member + group.len()];
    for (member, &constraint) in group.iter().enumerate() {
        running.push(constraint);
        if !assign_counters(&running, limit, |index, counter| counters[index] = counter) {
            let shortage = Shortage::Watchdog;
            return Err(AssignError { member, shortage });
        }
    }
    Ok(counters.split_off(first_member))
}

/// Whether all of `events` can count at once beside the NMI watchdog, in whichever groups.
pub fn run_together(pmu: &PmuModel, events: &[Constraint]) -> bool {
    let mut running: Vec<Constraint> = pmu.watchdog().into_iter().collect();
    running.extend(events);
    fit_together(&running)
}

/// Whether all of `events` can be on the PMU at once. It allocates nothing.
pub(super) fn fit_together(events: &[Constraint]) -> bool {
    events.len() <= CounterSet::CAPACITY
        && oversubscribed_register(events).is_none()
        && assign_counters(events, max_general(events), |_, _| ())
}

/// Why `perf_event_open` would refuse the last member of `group`, having accepted the others.
fn validate_last(group: &[Constraint]) -> Option<Shortage> {
    let last = *group.last()?;

    // `intel_pmu_hw_config`
    if last.needs_slots() && !group[0].is_slots() {
        return Some(Shortage::SlotsLeader);
    }

    // `validate_group`
    if let Some(register) = oversubscribed_register(group) {
        return Some(Shortage::Register(register));
    }
    if !assign_counters(group, MAX_GENERAL, |_, _| ()) {
        return Some(Shortage::Counters(last));
    }
    None
}

/// A shared register in which `events` need more different values than it has copies.
fn oversubscribed_register(events: &[Constraint]) -> Option<SharedRegister> {
    let values = || events.iter().filter_map(|event| event.register);

    // An event needs a further copy of its register if it conflicts with an earlier event, and has
    // not the very value of another.
    let further_copies = |register: SharedRegister| {
        let needing = values().enumerate().filter(|&(position, value)| {
            let earlier = || values().take(position);
            value.register == register
                && earlier().any(|other| other.conflicts_with(value))
                && earlier().all(|other| other != value)
        });
        needing.count()
    };

    values()
        .map(|value| value.register)
        .find(|&register| further_copies(register) >= register.copies())
}

/// Calls `on_assigned` with the index and counter of each event. Returns false if one finds none,
/// or if more than `max_general` general counters are needed.
fn assign_counters(
    events: &[Constraint],
    max_general: u8,
    mut on_assigned: impl FnMut(usize, Counter),
) -> bool {
    // Bit n is set if some event has n choices. Walking the bits sorts the events without a copy.
    let mut weights = 0_u64;
    for event in events {
        weights |= 1 << event.counters.len();
    }

    let mut used = CounterSet::default();
    while weights != 0 {
        let weight = weights.trailing_zeros() as u8;
        weights &= weights - 1;

        for (index, event) in events.iter().enumerate() {
            if event.counters.len() != weight {
                continue;
            }
            let Some(counter) = event.counters.without(used).preferred() else {
                return false;
            };

            let taken = CounterSet::from(counter);
            used = used
                | if event.paired {
                    taken.with_next_counters()
                } else {
                    taken
                };
            on_assigned(index, counter);
        }
    }
    used.only_general().len() <= max_general
}

impl fmt::Display for AssignError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.shortage {
            Shortage::Counters(constraint) => describe_counters(constraint, f),
            Shortage::Register(register) => describe_register(register, f),
            Shortage::SlotsLeader => {
                f.write_str("a topdown event needs `slots` as the first event of its group")
            }
            Shortage::SmtErratum(limit) => write!(
                f,
                "with SMT on, this CPU has only {limit} general counters while it counts a retired memory event"
            ),
            Shortage::Watchdog => {
                f.write_str("it needs one more counter than the NMI watchdog leaves free")
            }
        }
    }
}

fn describe_register(register: SharedRegister, f: &mut fmt::Formatter) -> fmt::Result {
    let name = register.name();
    match register.copies() {
        1 => write!(
            f,
            "it needs the {name} register, which another member sets to a different value"
        ),
        copies => write!(
            f,
            "it needs one of the {copies} {name} registers, which other members set to different values"
        ),
    }
}

fn describe_counters(constraint: Constraint, f: &mut fmt::Formatter) -> fmt::Result {
    let counters = constraint.counters.iter();
    let names: Vec<String> = counters.map(|counter| counter.to_string()).collect();

    match names.as_slice() {
        [] => f.write_str("this PMU has none of the counters that can count it"),
        _ if constraint.needs_slots() => f.write_str("the group already has this topdown event"),
        _ if constraint.paired => {
            f.write_str("it takes two adjacent counters, and the group leaves too few")
        }
        [only] => write!(
            f,
            "it can use only counter {only}, which the rest of the group needs"
        ),
        _ => write!(
            f,
            "the rest of the group needs all {} counters that it can use ({})",
            names.len(),
            names.join(", ")
        ),
    }
}
