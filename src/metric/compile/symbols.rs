//! Gives the names, literals and functions of a formula their meaning on this machine.

use super::{Compiler, SymbolCache};
use crate::diag::{Diagnostic, Result};
use crate::expr::{self, NameFunction, Operator, Program, Step, SymbolTable};
use crate::metric::catalog::MetricOrigin;
use crate::metric::events::{EventLookup, strip_latency_modifier};
use crate::metric::{latencies, literals, not_an_event};
use crate::resolve::{Generic, ResolvedSpec, Tool};
use crate::tables::{MetricDef, cpuid_matches};

/// How deep metrics may name other metrics.
const MAX_REFERENCE_DEPTH: usize = 32;
/// Bounds the memory of all compiled metrics together. The largest vendor set needs a tenth of it.
const MAX_TOTAL_STEPS: usize = 5_000_000;

/// The meaning of names while one formula is compiled.
pub(super) struct MetricSymbols<'c, 'a> {
    pub compiler: &'c mut Compiler<'a>,
    pub lookup: EventLookup<'c>,
    /// Who wrote the innermost formula that is being compiled.
    pub origin: MetricOrigin,
    /// The metrics whose formulas are being compiled, outermost first.
    pub enclosing: Vec<String>,
}

impl MetricSymbols<'_, '_> {
    /// Compiles the text of a formula.
    pub fn compile(&mut self, formula: &str) -> Result<Program> {
        let program = Program::compile(&expr::parse(formula)?, self)?;

        self.compiler.total_steps += program.len();
        if self.compiler.total_steps > MAX_TOTAL_STEPS {
            return Err(Diagnostic::new(format!(
                "the metrics expand to more than {MAX_TOTAL_STEPS} steps in all"
            )));
        }
        Ok(program)
    }

    /// Compiles the formula of `metric`, in which its own name means an event.
    pub fn compile_metric(&mut self, metric: &MetricDef) -> Result<Program> {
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

        let event = &resolved.events[0];
        let is_tool_time = event.tool().is_some() && event.quantity.unit == "ns";
        let count = self.add_operand(resolved)?;

        // The tool events count nanoseconds, and are seconds in a formula.
        if is_tool_time && count != Step::Elapsed {
            return Ok(Program::from(count).combine(Operator::Multiply, 1e-9.into()));
        }
        Ok(count.into())
    }

    /// Compiles `scaled(name)`.
    fn compile_scaled(&mut self, name: &str) -> Result<Program> {
        let text = self.lookup.spec_text(name);
        let Some(resolved) = self.lookup.resolve(&text) else {
            if self.compiler.catalog.named(name).is_empty() {
                return Err(self.unknown_name(&text));
            }
            return Err(not_an_event(NameFunction::Scaled, name));
        };

        let scale = resolved.events[0].quantity.scale;
        if resolved
            .events
            .iter()
            .any(|event| event.quantity.scale != scale)
        {
            return Err(Diagnostic::new(format!(
                "`{text}` has different scales on different PMUs"
            )));
        }

        let count = self.add_operand(resolved)?;
        let factor = if count == Step::Elapsed { 1e9 } else { scale };
        Ok(Program::from(count).combine(Operator::Multiply, factor.into()))
    }

    /// Compiles the `name` of `function(name)`. Only in a table may a metric stand for its first event.
    fn compile_argument(&mut self, function: NameFunction, name: &str) -> Result<Program> {
        let is_users = self.origin == MetricOrigin::User;
        if !is_users
            || self
                .compiler
                .catalog
                .referenced(name, self.origin)
                .is_empty()
        {
            return self.name(name);
        }

        // A metric may have the name of an event.
        self.compile_event(name)
            .map_err(|_| not_an_event(function, name))
    }

    /// The step that reads `resolved`.
    fn add_operand(&mut self, resolved: ResolvedSpec) -> Result<Step> {
        // `--all-user` yields to the modes that the user's own formula spells out.
        let run_mode = match self.origin {
            MetricOrigin::User => None,
            _ => self.compiler.target.mode,
        };
        self.lookup.check_mode(&resolved, run_mode)?;

        if resolved.events[0].tool() == Some(Tool::Duration) {
            return Ok(Step::Elapsed);
        }
        self.compiler.operands.push(resolved);
        Ok(Step::Count(self.compiler.operands.len() - 1))
    }

    fn unknown_name(&self, text: &str) -> Diagnostic {
        let short = || {
            Diagnostic::new(format!(
                "`{text}` is no metric and no event of this machine"
            ))
        };

        // A tool event is missing only because of a setting, which the full error names.
        let is_tool = matches!(Generic::named(text), Some(Generic::Tool(_)));
        if self.compiler.gives_full_errors || is_tool {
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
            NameFunction::Scaled => return self.compile_scaled(name),
            NameFunction::SourceCount => Step::Sources,
            NameFunction::AggrNr => Step::Summed,
            NameFunction::TimeEnabled => Step::Enabled,
        };

        let Some(input) = self.compile_argument(function, name)?.inputs().next() else {
            return Err(Diagnostic::new(format!("`{name}` is not a counted event")));
        };
        let program = Program::from(step(input));

        if function == NameFunction::TimeEnabled {
            return Ok(program.combine(Operator::Multiply, 1e-9.into()));
        }
        Ok(program)
    }
}
