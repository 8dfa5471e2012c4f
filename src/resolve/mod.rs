//! From a parsed spec to encoded events.
//!
//! `search` finds the PMUs that a name stands for, `encode` turns the terms into an event of each,
//! and `rows` names the result. The tables are opened only for a name that sysfs does not explain.

mod cache_events;
mod definition;
mod direct;
mod encode;
mod errors;
mod event;
mod event_pattern;
pub mod generic;
mod memory_events;
mod pmu_pattern;
mod probes;
mod rejection;
mod rows;
mod search;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

pub use cache_events::cache_event_names;
pub use definition::{applies_to, check_definition, defines};
pub use encode::BUILT_IN_TERMS;
pub use errors::NO_HARDWARE_PMU;
pub use event::{Event, ResolvedSpec};
use event_pattern::EventPattern;
pub use generic::{Generic, Tool};
pub use pmu_pattern::{PmuMatch, PmuPattern};
use probes::ProbedFiles;
use rejection::Attempt;
use rows::Matches;

use crate::diag::{Diagnostic, Result};
use crate::machine::{Machine, Pmu};
use crate::spec::{self, EventSpec, Head};
use crate::tables::{EventDef, MetricDef, Sources, Tables};

/// Resolves specs on one machine.
pub struct Resolver<'m> {
    pub machine: &'m Machine,
    /// The programs and libraries of `uprobe:` and `sdt:` events.
    pub probed_files: ProbedFiles,
    sources: &'m Sources,
    tables: OnceCell<Result<Tables>>,
    /// The table entries that were looked up, by name. Each instance of a PMU asks for the same one.
    definitions: RefCell<BTreeMap<String, Rc<[EventDef]>>>,
    pmu_filter: Option<PmuFilter>,
}

/// Narrows the names that match several PMUs.
#[derive(Clone, Debug)]
pub enum PmuFilter {
    /// `--cputype`: of the core PMUs, only this one.
    CoreType(String),
    /// `--pmu-filter`: of the hardware PMUs, only those that match this pattern.
    Pattern(String),
}

impl<'m> Resolver<'m> {
    /// A resolver that has read nothing yet.
    pub fn new(machine: &'m Machine, sources: &'m Sources) -> Self {
        Self {
            machine,
            probed_files: ProbedFiles::default(),
            sources,
            tables: OnceCell::new(),
            definitions: RefCell::default(),
            pmu_filter: None,
        }
    }

    /// Resolves one event of the text `source`. A pattern gives a result for each event,
    /// tracepoint or kind of PMU that it matches.
    pub fn resolve(&self, source: &str, spec: &EventSpec) -> Result<Vec<ResolvedSpec>> {
        let attempt = match EventPattern::of(self, spec) {
            Some(pattern) => pattern.expand(self, spec),
            None => self.attempt(spec),
        };
        attempt.map_err(|rejection| errors::explain(self, source, spec, rejection))
    }

    /// Resolves text that should be a single event, without the cost of explaining a failure.
    pub fn lookup(&self, text: &str) -> Option<ResolvedSpec> {
        let spec = spec::parse_event(text).ok()?;
        let [only] = self.attempt(&spec).ok()?.try_into().ok()?;
        Some(only)
    }

    fn attempt<'a>(&self, spec: &EventSpec<'a>) -> Attempt<'a, Vec<ResolvedSpec>> {
        let event = match spec.head {
            Head::Name(name) => {
                if let Some(sum) = memory_events::sum_of_subchannels(self, spec) {
                    return Ok(vec![sum?]);
                }
                let matches = search::by_name(self, name, spec)?;
                return Ok(rows::name_each_kind(self.machine, spec, matches));
            }
            Head::Tracepoint { system, event } => {
                return direct::tracepoints(self, system, event, spec);
            }
            Head::Function { path, symbol } => return probes::functions(self, path, symbol, spec),
            Head::StaticProbe { path, name } => {
                return probes::static_probes(self, path, name, spec);
            }
            Head::Numeric { kind, config } => direct::numeric(self, kind, config, spec)?,
            Head::Breakpoint {
                address,
                length,
                access,
            } => direct::breakpoint(self, address, length, access, spec)?,
        };

        let matches = Matches::of_pmus(vec![event]);
        Ok(vec![rows::name(self.machine, spec, spec.text, matches)])
    }

    /// Applies `filter` to all that is resolved from now on. Fails if no PMU passes it.
    pub fn set_pmu_filter(&mut self, filter: PmuFilter) -> Result<()> {
        let (typed, candidates) = match &filter {
            PmuFilter::CoreType(typed) => (typed.clone(), self.machine.cores().to_vec()),
            PmuFilter::Pattern(typed) => (typed.clone(), self.machine.pmus().collect()),
        };

        self.pmu_filter = Some(filter);
        if candidates.iter().any(|pmu| self.passes_filter(pmu)) {
            return Ok(());
        }

        let names: Vec<&str> = candidates.iter().map(|pmu| pmu.name.as_str()).collect();
        Err(Diagnostic::new(if names.is_empty() {
            format!("no PMU matches `{typed}`: this machine has no core PMU")
        } else {
            format!("no PMU matches `{typed}`; there are: {}", names.join(", "))
        }))
    }

    /// Whether `--cputype` and `--pmu-filter` leave `pmu` in.
    pub fn passes_filter(&self, pmu: &Pmu) -> bool {
        match &self.pmu_filter {
            None => true,
            Some(PmuFilter::CoreType(kind)) => {
                !pmu.is_core() || pmu.name == *kind || pmu.name.strip_prefix("cpu_") == Some(kind)
            }
            Some(PmuFilter::Pattern(pattern)) => {
                PmuPattern::new(pattern, PmuMatch::Instances).matches(&pmu.name)
            }
        }
    }

    /// The event and metric tables of this machine, opened at the first call.
    pub fn tables(&self) -> Result<&Tables> {
        let open = || Tables::open(self.sources, &self.machine.models());
        self.tables.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    /// Whether a table may have an event for some PMU of this machine. In most virtual machines
    /// none has, and so none need be unpacked.
    pub fn may_have_table_events(&self) -> Result<bool> {
        let machine = self.machine;
        Ok(!machine.cores().is_empty()
            || !self.tables()?.are_only_built_in()
            || machine
                .pmus()
                .any(|pmu| definition::has_built_in_events(&pmu)))
    }

    /// The entries that had to be skipped in the tables, if those were opened.
    pub fn table_problems(&self) -> Vec<Diagnostic> {
        match self.tables.get() {
            Some(Ok(tables)) => tables.problems(),
            _ => Vec::new(),
        }
    }

    /// Adds the user's own metrics to the tables.
    pub fn add_metrics(&mut self, metrics: &[MetricDef]) -> Result<()> {
        self.tables()?;
        if let Some(Ok(tables)) = self.tables.get_mut() {
            tables.add_metrics(metrics);
        }
        Ok(())
    }

    /// Adds to `error` why a hardware name may be unknown: there is no PMU, or a table is missing.
    pub fn with_table_advice(&self, error: Diagnostic) -> Diagnostic {
        errors::add_table_advice(self, error)
    }

    /// Puts a missing hardware PMU first, where a table's `metric` failed with `error`. The error
    /// itself names an event of the formula, which the user never typed.
    pub fn blame_missing_pmu(&self, error: Diagnostic, metric: &str) -> Diagnostic {
        if !self.machine.cores().is_empty() {
            return error;
        }

        Diagnostic::new(format!("cannot compute {metric}: {NO_HARDWARE_PMU}"))
            .hint(error.message())
            .hint("software events and tracepoints need none; `evstat doctor` says what can be counted")
    }

    /// The tables' entries called `name`, one for each kind of PMU that has it.
    fn definitions(&self, name: &str) -> Result<Rc<[EventDef]>> {
        if let Some(known) = self.definitions.borrow().get(name) {
            return Ok(known.clone());
        }

        let found: Rc<[EventDef]> = self.tables()?.events_named(name).into();
        self.definitions
            .borrow_mut()
            .insert(name.to_owned(), found.clone());
        Ok(found)
    }
}
