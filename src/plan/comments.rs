//! The default events, and the `#` comments that can be worked out from whichever events are counted.

use std::collections::HashMap;

use super::{Plan, PlanOptions};
use crate::attr::Exclude;
use crate::expr::{Operator, Program, Step};
use crate::metric::common::{Concern, EVENT_RATE, Per, RATIOS, Ratio};
use crate::resolve::{Generic, ResolvedSpec, Resolver};
use crate::stream::{EventId, Merging, Metric, SeriesId};

const SOFTWARE_DEFAULTS: [&str; 3] = ["context-switches", "cpu-migrations", "page-faults"];

#[derive(Default)]
pub(super) struct Defaults {
    pub requests: Vec<ResolvedSpec>,
    /// Indexes of requests that a comment divides by each other.
    pub together: Vec<Vec<usize>>,
}

pub(super) fn default_events(wishes: &PlanOptions, resolver: &Resolver, on_cpus: bool) -> Defaults {
    let mut sets: Vec<Vec<&str>> = Vec::new();
    if wishes.defaults {
        let clock = if on_cpus { "cpu-clock" } else { "task-clock" };
        sets.extend(
            [clock]
                .into_iter()
                .chain(SOFTWARE_DEFAULTS)
                .map(|name| vec![name]),
        );
        sets.extend([
            vec!["cycles", "instructions"],
            vec!["branches", "branch-misses"],
        ]);
    }
    let details = RATIOS
        .iter()
        .filter(|ratio| (1..=wishes.detail).contains(&ratio.detail));
    sets.extend(details.filter_map(|ratio| match ratio.denominator {
        Per::Event(tries) => Some(vec![tries, ratio.numerator?]),
        _ => None,
    }));
    let mut defaults = Defaults::default();
    for names in sets {
        let first = defaults.requests.len();
        defaults
            .requests
            .extend(names.into_iter().filter_map(|name| resolver.lookup(name)));
        defaults
            .together
            .push((first..defaults.requests.len()).collect());
    }
    defaults
}

/// A series, or one core type's part of it.
struct Counted {
    series: SeriesId,
    events: Vec<EventId>,
    has_unit: bool,
    key: Key,
}

/// Two counts can be divided if their keys differ only in the event.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    generic: Option<Generic>,
    core: Option<String>,
    exclude: Exclude,
    cgroup: Option<String>,
}

/// Comments on the first `count` series.
pub(super) fn add(plan: &mut Plan, count: usize) {
    let counted = counted(plan, count);
    let (mut by_key, mut clocks) = (HashMap::new(), HashMap::new());
    for item in counted.iter().rev() {
        by_key.insert(&item.key, item);
        if item.key.generic.is_some_and(Generic::is_clock) {
            clocks.insert(&item.key.cgroup, item);
        }
    }
    let ratios: HashMap<Option<Generic>, &Ratio> = RATIOS
        .iter()
        .map(|ratio| (ratio.numerator.and_then(Generic::named), ratio))
        .collect();
    let comment = |item: &Counted| {
        let clock = clocks.get(&item.key.cgroup).copied();
        let ratio = item
            .key
            .generic
            .and_then(|generic| ratios.get(&Some(generic).filter(|generic| !generic.is_clock())));
        let specific = ratio.and_then(|ratio| match ratio.denominator {
            Per::ElapsedNanosecond => Some(of_ratio(ratio, item, None)),
            Per::ClockNanosecond => Some(of_ratio(ratio, item, Some(clock?))),
            Per::Event(name) => Some(of_ratio(
                ratio,
                item,
                Some(by_key.get(&Key {
                    generic: Generic::named(name),
                    ..item.key.clone()
                })?),
            )),
        });
        specific.or_else(|| {
            Some(of_ratio(
                &EVENT_RATE,
                item,
                Some(clock.filter(|_| !item.has_unit)?),
            ))
        })
    };
    let comments = Vec::from_iter(counted.iter().filter_map(comment));
    plan.metrics.splice(0..0, comments);
}

fn counted(plan: &Plan, count: usize) -> Vec<Counted> {
    let mut cgroups = vec![None; plan.events.len()];
    plan.groups.iter().for_each(|group| {
        group
            .members
            .iter()
            .for_each(|id| cgroups[id.0] = group.cgroup.as_ref())
    });
    let mut counted = Vec::new();
    for (index, series) in plan.series.iter().enumerate().take(count) {
        let by_core_type = series.merging == Merging::ByCoreType;
        for parts in series
            .parts
            .chunks(if by_core_type { 1 } else { series.parts.len() })
        {
            let event = plan.event(parts[0].event);
            // A rate for each second of CPU time means nothing for these.
            if event.pmu.is_uncore() || event.quantity.gauge || event.cpus.is_some() {
                continue;
            }
            let key = Key {
                generic: event.generic,
                core: by_core_type.then(|| event.pmu.name.clone()),
                exclude: event.attr.exclude,
                cgroup: cgroups[parts[0].event.0].cloned(),
            };
            let events = parts.iter().map(|part| part.event).collect();
            counted.push(Counted {
                series: SeriesId(index),
                events,
                has_unit: !parts[0].unit.is_empty(),
                key,
            });
        }
    }
    counted
}

/// Without a `denominator`, the count is divided by the elapsed time.
fn of_ratio(ratio: &Ratio, numerator: &Counted, denominator: Option<&Counted>) -> Metric {
    let divisor = match denominator {
        // The clock also runs on the other type of core.
        Some(clock) if clock.key.core != numerator.key.core => Step::Enabled(0).into(),
        Some(_) => Step::Count(1).into(),
        None => Program::from(Step::Elapsed).combine(Operator::Multiply, 1e9.into()),
    };
    let formula = Program::from(Step::Count(0)).combine(Operator::Divide, divisor);
    let threshold = ratio.concern.map(|concern| match concern {
        Concern::Above(limit) => formula.clone().combine(Operator::Greater, limit.into()),
        Concern::Below(limit) => formula.clone().combine(Operator::Less, limit.into()),
    });
    Metric {
        name: ratio.name.to_owned(),
        unit: ratio.unit.map(str::to_owned),
        scale: ratio.scale,
        pmu: numerator.key.core.clone(),
        formula,
        threshold,
        inputs: [numerator]
            .into_iter()
            .chain(denominator)
            .map(|item| item.events.clone())
            .collect(),
        anchor: numerator.series,
        topdown: None,
        comment: true,
        pass_length: None,
    }
}
