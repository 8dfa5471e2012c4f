//! Where Intel's uncore driver puts an event (`uncore_get_event_constraint`).

use super::intel_uncore_tables::{FilterRule, UncoreGeneration};
use super::rule::{self, CounterRule};
use crate::schedule::constraint::{Constraint, EventCode, EventFacts, RegisterValue};
use crate::schedule::counter::{Counter, CounterSet};
use crate::tables::AllowedCounters;

/// `UNCORE_FIXED_EVENT`: the box's clock, on its fixed counter.
const FIXED_EVENT: u64 = 0xff;

/// One kind of uncore box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IntelUncore {
    /// The usual number of its general counters.
    pub(super) general: u8,
    counter_rules: &'static [CounterRule],
    filter_rules: &'static [FilterRule],
}

impl IntelUncore {
    /// The rules of the boxes called `base_name` on a CPU with this family and model.
    pub(super) fn new(family: u32, model: u32, base_name: &str) -> Self {
        let generation = UncoreGeneration::of(family, model);
        let kind = base_name.trim_start_matches("uncore_");

        Self {
            general: generation.general_counters(kind),
            counter_rules: generation.counter_rules(kind),
            filter_rules: generation.filter_rules(kind),
        }
    }

    /// The counters and filter fields that `event` needs.
    pub(super) fn constraint(&self, event: &EventFacts, all: CounterSet) -> Constraint {
        let EventCode::Native(config) = event.code else {
            return Constraint::one_of(all);
        };
        if config == FIXED_EVENT || matches!(event.allowed, Some(AllowedCounters::Fixed(_))) {
            return Constraint::one_of(Counter::Fixed(0).into());
        }

        // The table may be stricter than the driver. If the two exclude each other, the driver decides.
        let counters =
            all & CounterSet::general(rule::allowed_counters(self.counter_rules, config));
        let listed = counters & event.listed_counters();
        let mut constraint = Constraint::one_of(if listed.is_empty() { counters } else { listed });

        let mut fields = 0;
        for rule in self.filter_rules {
            if config & rule.compared == rule.code {
                fields |= rule.fields;
            }
        }
        if fields != 0 {
            constraint.register = Some(RegisterValue::filter(fields, event.config1));
        }
        constraint
    }
}
