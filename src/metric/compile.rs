//! Compiles one metric definition for this machine: inlines the metrics that it names, folds the
//! machine's constants, and resolves the events that are left.

mod symbols;

use std::collections::{HashMap, HashSet};

use super::catalog::{Catalog, MetricOrigin};
use super::events::{EventLookup, Variant};
use super::{MetricTarget, literals};
use crate::diag::Result;
use crate::expr::{self, Program, Step};
use crate::machine::Pmu;
use crate::resolve::{Generic, ResolvedSpec, Resolver, applies_to};
use crate::tables::MetricDef;
use symbols::MetricSymbols;

/// An index into [`Compiler::operands`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OperandId(pub usize);

/// Compiles metrics for one machine and target. Each name is resolved once, however many use it.
pub struct Compiler<'a> {
    resolver: &'a Resolver<'a>,
    /// The definitions that names refer to.
    pub catalog: Catalog<'a>,
    /// What the metrics are counted on.
    pub target: MetricTarget<'a>,
    /// The events that the compiled programs read. A program's inputs are indexes into this list.
    pub operands: Vec<ResolvedSpec>,
    caches: HashMap<Variant, SymbolCache>,
    total_steps: usize,
    /// Whether errors come with suggestions, which take milliseconds to find.
    gives_full_errors: bool,
}

/// What the names and literals of one [`Variant`] have compiled to.
#[derive(Default)]
struct SymbolCache {
    /// By the origin of the formula that has the name, and the name.
    names: HashMap<(MetricOrigin, String), Result<Program>>,
    literals: HashMap<String, Program>,
}

impl<'a> Compiler<'a> {
    /// A compiler for metrics that are counted on `target`.
    pub fn new(resolver: &'a Resolver, target: MetricTarget<'a>) -> Result<Self> {
        Ok(Self {
            resolver,
            catalog: Catalog::new(resolver)?,
            target,
            operands: Vec::new(),
            caches: HashMap::new(),
            total_steps: 0,
            gives_full_errors: false,
        })
    }

    /// Makes later errors come with suggestions, also for names that have already failed.
    pub fn enable_full_errors(&mut self) {
        self.caches.clear();
        self.gives_full_errors = true;
    }

    /// The variants of `metric` on this machine. There are none if it is for an absent PMU.
    pub fn variants(&self, metric: &MetricDef, modifiers: &str) -> Result<Vec<Variant>> {
        let mut parameters = vec![None];
        if metric.formula.contains('?') {
            let count = literals::parameter_range(self.resolver.machine, metric.expansion)?;
            parameters = (0..count).map(Some).collect();
        }

        let mut variants = Vec::new();
        for core in self.core_types(metric) {
            for &parameter in &parameters {
                variants.push(Variant {
                    core: core.clone(),
                    modifiers: modifiers.to_owned(),
                    parameter,
                });
            }
        }
        Ok(variants)
    }

    /// The core PMUs of a hybrid CPU that `metric` is for; else one `None` if it applies at all.
    fn core_types(&self, metric: &MetricDef) -> Vec<Option<String>> {
        let machine = self.resolver.machine;
        let applies = |pmu: &Pmu| {
            self.resolver.passes_filter(pmu)
                && applies_to(metric.pmu.as_deref(), metric.compat.as_deref(), pmu)
        };

        let mut cores = Vec::new();
        if machine.is_hybrid() {
            let matching = machine.cores().iter().filter(|pmu| applies(pmu));
            cores.extend(matching.map(|pmu| Some(pmu.name.clone())));
        }

        let is_for_any_pmu = metric.pmu.is_none() && metric.compat.is_none();
        if cores.is_empty() && (is_for_any_pmu || machine.pmus().any(|pmu| applies(&pmu))) {
            cores.push(None);
        }
        cores
    }

    /// Compiles the formula of `metric`.
    pub fn formula(&mut self, metric: &MetricDef, variant: &Variant) -> Result<Program> {
        let mut symbols = self.symbols(metric, variant);
        let mut program = symbols.compile_metric(metric)?;
        if variant.core.is_some() {
            self.use_time_on_core_type(&mut program);
        }

        // The metric's threshold, and the other metrics of its group, are likely to name it.
        let key = (
            self.catalog.origin(metric),
            metric.name.to_ascii_lowercase(),
        );
        self.cache(variant).names.insert(key, Ok(program.clone()));
        Ok(program)
    }

    /// Compiles the threshold of `metric`. A threshold only colours the value, so one that cannot
    /// be computed is no error.
    pub fn threshold(&mut self, metric: &MetricDef, variant: &Variant) -> Option<Program> {
        let threshold = metric.threshold.as_ref()?;
        self.symbols(metric, variant).compile(threshold).ok()
    }

    /// Replaces `task-clock` and `cpu-clock`, which run on every core type, by the time on the
    /// metric's own core type. That is the `time_enabled` of any of its core events.
    fn use_time_on_core_type(&self, program: &mut Program) {
        let event = |input: usize| &self.operands[input].events[0];
        let Some(on_core) = program.inputs().find(|&input| event(input).pmu.is_core()) else {
            return;
        };

        let is_clock = |input| {
            event(input).generic.is_some_and(Generic::is_clock) && event(input).cpus.is_none()
        };
        program.replace_counts(|input| is_clock(input).then_some(Step::Enabled(on_core)));
    }

    /// Why `metric` has no value, if `program` is the 0 of a table's `… if has_event(e) else 0`.
    ///
    /// That 0 was never measured. The user's own formulas are taken as written.
    pub fn missing_event_reason(
        &self,
        metric: &MetricDef,
        variant: &Variant,
        program: &Program,
    ) -> Option<String> {
        if program.constant() != Some(0.0) || self.is_users(metric) {
            return None;
        }

        let lookup = EventLookup {
            resolver: self.resolver,
            variant,
        };
        let formula = expr::parse(&metric.formula).ok()?;
        let required = formula.required_events();
        let absent = required.iter().find(|event| !lookup.has_event(event))?;

        Some(format!(
            "it needs the event {absent}, which this machine lacks"
        ))
    }

    /// Whether `metric` comes from `--formula` or `--metrics-file`.
    pub fn is_users(&self, metric: &MetricDef) -> bool {
        self.catalog.origin(metric) == MetricOrigin::User
    }

    /// The events that `program` reads, each once, in the order of their first use.
    pub fn operands_of(program: &Program) -> Vec<OperandId> {
        let mut seen = HashSet::new();
        program
            .inputs()
            .filter(|&input| seen.insert(input))
            .map(OperandId)
            .collect()
    }

    fn symbols<'c>(
        &'c mut self,
        metric: &MetricDef,
        variant: &'c Variant,
    ) -> MetricSymbols<'c, 'a> {
        MetricSymbols {
            lookup: EventLookup {
                resolver: self.resolver,
                variant,
            },
            origin: self.catalog.origin(metric),
            compiler: self,
            enclosing: Vec::new(),
        }
    }

    fn cache(&mut self, variant: &Variant) -> &mut SymbolCache {
        self.caches.entry(variant.clone()).or_default()
    }
}
