//! Offers this machine's names: events, metrics, PMUs and processes.

use super::candidates::Candidates;
use crate::cli::environment::Environment;
use crate::list::{self, Category, EventOrigin, ListQuery, Listing};
use crate::machine::Machine;
use crate::resolve::{BUILT_IN_TERMS, PmuMatch, PmuPattern};
use crate::spec::{self, Cursor};
use crate::tables::Sources;

const EVENT_CATEGORIES: [Category; 4] = [
    Category::Hardware,
    Category::Software,
    Category::Cache,
    Category::Pmu,
];

/// The machine and its tables. Errors are ignored here: running the command will report them.
pub struct MachineNames<'a> {
    machine: Machine,
    sources: &'a Sources,
}

impl<'a> MachineNames<'a> {
    /// The names of the machine that `environment` points at.
    pub fn new(environment: &'a Environment) -> Self {
        Self {
            machine: environment.machine(),
            sources: &environment.sources,
        }
    }

    /// Completes the last event of `list`.
    pub fn events(&self, list: &str, candidates: &mut Candidates) {
        match spec::cursor(list) {
            Cursor::Head(typed) => self.event_heads(typed, candidates),
            Cursor::AfterColon { head, typed } => self.after_colon(head, typed, candidates),
            Cursor::Term { pmu, typed } => self.terms(pmu, typed, candidates),
            Cursor::Nothing => {}
        }
    }

    /// Completes the last metric or metric group of `list`.
    pub fn metrics(&self, list: &str, candidates: &mut Candidates) {
        let typed = last_item(list);
        let listing = self.listing(&[Category::Metric, Category::MetricGroup], None);

        for metric in &listing.metrics {
            let definition = &metric.definition;
            candidates.offer(typed, &definition.name, &definition.description);
        }
        for group in &listing.groups {
            candidates.offer(typed, &group.name, &group.description);
        }
    }

    /// Offers the PMUs, each followed by `suffix`.
    pub fn pmus(&self, typed: &str, suffix: &str, candidates: &mut Candidates) {
        let units = list::units(&self.machine, &ListQuery::default());
        let mut names: Vec<_> = units.iter().map(|unit| unit.name.as_str()).collect();

        // A server has hundreds of numbered PMUs. They wait until their base name has been typed.
        for name in self.machine.pmu_names() {
            if name.trim_end_matches(|c: char| c.is_ascii_digit()).len() <= typed.len() {
                names.push(name);
            }
        }

        for name in names {
            let short = name.strip_prefix("uncore_").unwrap_or(name);
            if name.starts_with(typed) {
                candidates.offer(typed, &format!("{name}{suffix}"), "PMU");
            }
            if !typed.is_empty() && short.starts_with(typed) {
                candidates.offer(typed, &format!("{short}{suffix}"), "PMU");
            }
        }
    }

    /// Offers the types of core of a hybrid CPU.
    pub fn core_types(&self, typed: &str, candidates: &mut Candidates) {
        for core in self.machine.cores() {
            candidates.offer(typed, core.name.trim_start_matches("cpu_"), "");
        }
    }

    /// Offers the names of running processes.
    pub fn process_names(&self, typed: &str, candidates: &mut Candidates) {
        for process in self.machine.tasks().processes() {
            if let Some(name) = self.machine.tasks().name(process) {
                candidates.offer(typed, &name, "");
            }
        }
    }

    /// Completes the last process id of `list`.
    pub fn process_ids(&self, list: &str, candidates: &mut Candidates) {
        for process in self.machine.tasks().processes() {
            let name = self.machine.tasks().name(process).unwrap_or_default();
            candidates.offer(last_item(list), &process.to_string(), &name);
        }
    }

    /// Completes an operand of `evstat list`.
    pub fn things_to_list(&self, typed: &str, candidates: &mut Candidates) {
        for (_, spellings) in Category::SPELLINGS {
            candidates.offer(typed, spellings[0], "Kind");
        }

        if !typed.is_empty() {
            self.events(typed, candidates);
            self.metrics(typed, candidates);
        }
    }

    fn listing(&self, categories: &[Category], pmu: Option<&str>) -> Listing {
        let query = ListQuery {
            kinds: categories.to_vec(),
            unit: pmu.map(str::to_owned),
            ..ListQuery::default()
        };

        list::collect(&self.machine, self.sources, &query).unwrap_or_default()
    }

    /// PMUs and the systems of tracepoints stand in for the many events behind them.
    fn event_heads(&self, typed: &str, candidates: &mut Candidates) {
        for event in self.listing(&EVENT_CATEGORIES, None).events {
            for name in event.names().filter(|name| !name.contains('/')) {
                candidates.offer(typed, name, &event.description);
            }
        }

        self.pmus(typed, "/", candidates);

        if let Ok(tracefs) = self.machine.tracefs() {
            for system in tracefs.systems() {
                candidates.offer(typed, &format!("{system}:"), "Tracepoints");
            }
        }
    }

    /// Offers the tracepoints of the system `head` or, if there is no such system, modifiers.
    fn after_colon(&self, head: &str, typed: &str, candidates: &mut Candidates) {
        let tracepoints = match self.machine.tracefs() {
            Ok(tracefs) => tracefs.events(head),
            Err(_) => Vec::new(),
        };

        for tracepoint in &tracepoints {
            candidates.offer(typed, tracepoint, "");
        }
        if tracepoints.is_empty() {
            candidates.offer(typed, "u", "In user mode only");
            candidates.offer(typed, "k", "In the kernel only");
        }
    }

    /// Offers what can stand between the slashes of `pmu`: its fields, perf's terms and its events.
    fn terms(&self, pmu: &str, typed: &str, candidates: &mut Candidates) {
        let pattern = PmuPattern::new(pmu, PmuMatch::Instances);
        for pmu in self.machine.pmus().filter(|pmu| pattern.matches(&pmu.name)) {
            for field in pmu.field_names() {
                candidates.offer(typed, &format!("{field}="), "Field");
            }
        }

        for term in BUILT_IN_TERMS {
            let is_flag = term.ends_with("inherit") || term == "percore";
            let equals = if is_flag { "" } else { "=" };
            candidates.offer(typed, &format!("{term}{equals}"), "Term");
        }

        for event in self.listing(&[Category::Pmu], Some(pmu)).events {
            // sysfs events are listed as `pmu/name/`.
            let name = match event.name.split('/').nth(1) {
                Some(inside) if event.origin == EventOrigin::Driver => inside,
                _ => &event.name,
            };
            candidates.offer(typed, &format!("{name}/"), &event.description);
        }
    }
}

fn last_item(list: &str) -> &str {
    list.rsplit(',').next().unwrap_or(list).trim_start()
}
