//! The events of a run without `-e` or `-M`, and those that `-d` adds.

use super::options::PlanOptions;
use crate::metric::common::{Per, RATIOS};
use crate::resolve::{Event, ResolvedSpec, Resolver};

/// The default events that this machine can name.
#[derive(Default)]
pub(super) struct DefaultEvents {
    pub specs: Vec<ResolvedSpec>,
    /// The sets of `specs` that a shadow metric divides by each other, and that should therefore
    /// count at the same time. Every spec is in one set.
    pub sets: Vec<Vec<usize>>,
}

impl DefaultEvents {
    /// Resolves the events that `options` imply. `on_cpus` is true if the target is a set of CPUs.
    pub fn resolve(options: &PlanOptions, resolver: &Resolver, on_cpus: bool) -> Self {
        let mut defaults = Self::default();

        if options.defaults {
            let clock = if on_cpus { "cpu-clock" } else { "task-clock" };
            for name in [clock, "context-switches", "cpu-migrations", "page-faults"] {
                defaults.add_set(resolver, &[name]);
            }
            defaults.add_set(resolver, &["cycles", "instructions"]);
            defaults.add_set(resolver, &["branches", "branch-misses"]);
        }

        for ratio in &RATIOS {
            if (1..=options.detail).contains(&ratio.detail)
                && let (Some(misses), Per::Event(accesses)) = (ratio.numerator, ratio.denominator)
            {
                defaults.add_set(resolver, &[accesses, misses]);
            }
        }
        defaults
    }

    fn add_set(&mut self, resolver: &Resolver, names: &[&str]) {
        let first = self.specs.len();
        let named = names.iter().filter_map(|name| resolver.lookup(name));
        self.specs.extend(named.filter(may_be_counted));

        if self.specs.len() > first {
            self.sets.push((first..self.specs.len()).collect());
        }
    }
}

/// False for a generic event that this machine's driver never has, such as `branches` on s390.
fn may_be_counted(spec: &ResolvedSpec) -> bool {
    let is_lacking = |event: &Event| {
        let generic = event.generic;
        generic.is_some_and(|generic| generic.is_never_mapped_by(&event.pmu))
    };
    !spec.events.iter().all(is_lacking)
}
