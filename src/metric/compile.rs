//! Compiles one metric definition for this machine: inlines the metrics that it names, folds the
//! machine's constants, and resolves the events that are left.

use std::collections::{HashMap, HashSet};

use super::catalog::{Catalog, MetricOrigin};
use super::events::{EventLookup, Variant, strip_latency_modifier};
use super::{MetricTarget, latencies, literals};
use crate::diag::{Diagnostic, Result};
use crate::expr::{self, NameFunction, Operator, Program, Step, SymbolTable};
use crate::machine::Pmu;
use crate::resolve::{Generic, ResolvedSpec, Resolver, Tool, applies_to};
use crate::tables::{MetricDef, cpuid_matches};

/// How deep metrics may name other metrics.
const MAX_REFERENCE_DEPTH: usize = 32;
/// Bounds the memory of all compiled metrics together. The largest vendor set needs a tenth of it.
const MAX_TOTAL_STEPS: usize = 5_000_000;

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
    pub fn lack(&self, metric: &MetricDef, variant: &Variant, program: &Program) -> Option<String> {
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

/// The meaning of names while one formula is compiled.
struct MetricSymbols<'c, 'a> {
    compiler: &'c mut Compiler<'a>,
    lookup: EventLookup<'c>,
    /// Who wrote the innermost formula that is being compiled.
    origin: MetricOrigin,
    /// The metrics whose formulas are being compiled, outermost first.
    enclosing: Vec<String>,
}

impl MetricSymbols<'_, '_> {
    fn compile(&mut self, formula: &str) -> Result<Program> {
        let program = Program::compile(&expr::parse(formula)?, self)?;

        self.compiler.total_steps += program.len();
        if self.compiler.total_steps > MAX_TOTAL_STEPS {
            return Err(Diagnostic::new(format!(
                "the metrics expand to more than {MAX_TOTAL_STEPS} steps in all"
            )));
        }
        Ok(program)
    }

    fn compile_metric(&mut self, metric: &MetricDef) -> Result<Program> {
        if self.enclosing.len() > MAX_REFERENCE_DEPTH {
            return Err(Diagnostic::new(format!(
                "metrics refer to each other more than {MAX_REFERENCE_DEPTH} levels deep"
            )));
        }

        let outer_origin = self.origin;
        self.origin = self.compiler.catalog.origin(metric);
        self.enclosing.push(metric.name.clone());

        let program = self.compile(&metric.formula);

        self.enclosing.pop();
        self.origin = outer_origin;
        program
    }

    /// Compiles a name: as a metric if there is one for this core type, else as an event.
    fn compile_name(&mut self, name: &str) -> Result<Program> {
        let core = &self.lookup.variant.core;
        let is_for_core =
            |metric: &MetricDef| metric.pmu.is_none() || core.is_none() || metric.pmu == *core;
        let candidates = self.compiler.catalog.referenced(name, self.origin);
        let Some(metric) = candidates.into_iter().find(is_for_core) else {
            return self.compile_event(name);
        };

        let Some(start) = self.position_in_enclosing(name) else {
            return self.compile_metric(&metric);
        };

        // A metric may have the name of the event that it reads.
        self.compile_event(name).map_err(|_| {
            Diagnostic::new(format!(
                "metrics refer to each other in a cycle: {} -> {name}",
                self.enclosing[start..].join(" -> ")
            ))
        })
    }

    fn position_in_enclosing(&self, name: &str) -> Option<usize> {
        self.enclosing
            .iter()
            .position(|outer| outer.eq_ignore_ascii_case(name))
    }

    fn compile_event(&mut self, name: &str) -> Result<Program> {
        let text = self.lookup.spec_text(name);
        let latency_of = strip_latency_modifier(&text);
        let text = latency_of.unwrap_or(&text);
        let Some(resolved) = self.lookup.resolve(text) else {
            return Err(self.unknown_name(text));
        };

        if latency_of.is_some() {
            let definition = resolved.events[0].definition.as_ref();
            return Ok(
                match definition.and_then(|event| event.retirement_latency) {
                    Some(mean) => mean.into(),
                    None => Step::Assumed(latencies::assumed(text)).into(),
                },
            );
        }

        // `--all-user` yields to the modes that the user's own formula spells out.
        let run_mode = match self.origin {
            MetricOrigin::User => None,
            _ => self.compiler.target.mode,
        };
        self.lookup.check_mode(&resolved, run_mode)?;

        let event = &resolved.events[0];
        if event.tool() == Some(Tool::Duration) {
            return Ok(Step::Elapsed.into());
        }
        let is_tool_time = event.tool().is_some() && event.quantity.unit == "ns";

        let count = Program::from(Step::Count(self.compiler.operands.len()));
        self.compiler.operands.push(resolved);

        // `user_time` and `system_time` count nanoseconds, and are seconds in a formula.
        if is_tool_time {
            return Ok(count.combine(Operator::Multiply, 1e-9.into()));
        }
        Ok(count)
    }

    fn unknown_name(&self, text: &str) -> Diagnostic {
        let short = || {
            Diagnostic::new(format!(
                "`{text}` is no metric and no event of this machine"
            ))
        };

        if self.compiler.gives_full_errors {
            return self.lookup.full_error(text).unwrap_or_else(short);
        }
        short()
    }

    fn cpu_matches(&self, pattern: &str) -> bool {
        let models = self.compiler.resolver.machine.models();
        models
            .iter()
            .find(|model| model.pmu.is_none() || model.pmu == self.lookup.variant.core)
            .is_some_and(|model| cpuid_matches(pattern, &model.cpuid))
    }

    /// The key of `name` in the cache. Terms and modifiers are case-sensitive; plain names are not.
    fn cache_key(&self, name: &str) -> (MetricOrigin, String) {
        let mut key = name.to_owned();
        if !name.contains(['@', ':']) {
            key.make_ascii_lowercase();
        }

        // Inside the formula of a metric, that metric's name means an event.
        if self.position_in_enclosing(name).is_some() {
            key.insert_str(0, "event ");
        }
        (self.origin, key)
    }

    fn cache(&mut self) -> &mut SymbolCache {
        self.compiler.cache(self.lookup.variant)
    }
}

impl SymbolTable for MetricSymbols<'_, '_> {
    fn name(&mut self, name: &str) -> Result<Program> {
        let key = self.cache_key(name);
        if let Some(known) = self.cache().names.get(&key) {
            return known.clone();
        }

        let program = self.compile_name(name);
        self.cache().names.insert(key, program.clone());
        program
    }

    fn literal(&mut self, name: &str) -> Result<Program> {
        if let Some(known) = self.cache().literals.get(name) {
            return Ok(known.clone());
        }

        let machine = self.compiler.resolver.machine;
        let core = self.lookup.variant.core.as_deref();
        let program = literals::compile(machine, &self.compiler.target, core, name)?;
        self.cache()
            .literals
            .insert(name.to_owned(), program.clone());
        Ok(program)
    }

    fn call(&mut self, function: NameFunction, name: &str) -> Result<Program> {
        let step = match function {
            NameFunction::HasEvent => return Ok(f64::from(self.lookup.has_event(name)).into()),
            NameFunction::StrcmpCpuidStr => return Ok(f64::from(self.cpu_matches(name)).into()),
            NameFunction::SourceCount => Step::Sources,
            NameFunction::AggrNr => Step::Summed,
            NameFunction::TimeEnabled => Step::Enabled,
        };

        let Some(input) = self.name(name)?.inputs().next() else {
            return Err(Diagnostic::new(format!("`{name}` is not a counted event")));
        };
        let program = Program::from(step(input));

        if function == NameFunction::TimeEnabled {
            return Ok(program.combine(Operator::Multiply, 1e-9.into()));
        }
        Ok(program)
    }
}
