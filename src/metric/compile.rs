//! Compiles metric definitions for this machine: inlines the metrics that they refer to, folds the
//! machine's constants, and resolves the events that are left.

use std::rc::Rc;

use foldhash::HashMap;

use super::{Catalog, facts};
use crate::attr::PmuType;
use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::expr::{self, Operator, Program, Query, Scope, Step};
use crate::resolve::{Generic, ResolvedSpec, Resolver, Tool, applies_to};
use crate::spec::{self, Item, with_modifiers};
use crate::stream::Merging;
use crate::tables::{MetricDef, cpuid_matches};

const DEEPEST_REFERENCE: usize = 32;
/// Bounds the memory of all compiled metrics together; the largest vendor set needs a tenth of it.
const MAX_STEPS: usize = 5_000_000;

/// An index into [`Compiler::operands`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OperandId(pub usize);

/// What makes one definition compile in different ways.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// On a hybrid CPU, the core PMU that bare event names mean.
    pub core: Option<String>,
    pub modifiers: String,
    /// Stands in for `?`.
    pub parameter: Option<usize>,
}

pub struct Compiler<'a> {
    resolver: &'a Resolver<'a>,
    pub catalog: Catalog<'a>,
    cpus: Option<&'a CpuSet>,
    /// The events that programs read. Their inputs are indexes into this list.
    pub operands: Vec<ResolvedSpec>,
    meanings: HashMap<Rc<Variant>, HashMap<String, Result<Program>>>,
    /// By core type, and then by name.
    literals: HashMap<Option<String>, HashMap<String, f64>>,
    steps: usize,
    /// Errors come with suggestions, which take milliseconds to find.
    explains: bool,
}

struct Names<'c, 'a> {
    compiler: &'c mut Compiler<'a>,
    variant: Rc<Variant>,
    /// The metrics whose formulas are being compiled, outermost first.
    trail: Vec<String>,
}

impl<'a> Compiler<'a> {
    /// `cpus` is `None` when tasks are watched.
    pub fn new(resolver: &'a Resolver, cpus: Option<&'a CpuSet>) -> Result<Self> {
        let catalog = Catalog::new(resolver)?;
        Ok(Self {
            resolver,
            catalog,
            cpus,
            operands: Vec::new(),
            meanings: HashMap::default(),
            literals: HashMap::default(),
            steps: 0,
            explains: false,
        })
    }

    /// Forgets the short errors given so far, and gives full ones from now on.
    pub fn explain_errors(&mut self) {
        self.meanings.clear();
        self.explains = true;
    }

    /// The ways in which `metric` applies here; none if it is for a PMU that this machine lacks.
    pub fn variants(&self, metric: &MetricDef, modifiers: &str) -> Result<Vec<Variant>> {
        let machine = self.resolver.machine;
        let applies = |pmu: &crate::machine::Pmu| {
            self.resolver.passes_filter(pmu)
                && applies_to(metric.pmu.as_deref(), metric.compat.as_deref(), pmu)
        };
        let core_types = machine
            .cores()
            .iter()
            .filter(|pmu| machine.is_hybrid() && applies(pmu));
        let mut cores = Vec::from_iter(core_types.map(|pmu| Some(pmu.name.clone())));
        let is_unbound = metric.pmu.is_none() && metric.compat.is_none();
        if cores.is_empty() && (is_unbound || machine.pmus().any(|pmu| applies(&pmu))) {
            cores.push(None);
        }
        let parameters = match metric.formula.contains('?') {
            true => (0..facts::parameter_range(machine, metric.expansion)?)
                .map(Some)
                .collect(),
            false => vec![None],
        };
        let variant = |core: &Option<String>, parameter| Variant {
            core: core.clone(),
            modifiers: modifiers.to_owned(),
            parameter,
        };
        Ok(cores
            .iter()
            .flat_map(|core| {
                parameters
                    .iter()
                    .map(move |&parameter| variant(core, parameter))
            })
            .collect())
    }

    pub fn formula(&mut self, metric: &MetricDef, variant: &Variant) -> Result<Program> {
        let mut program = self
            .names(variant, vec![metric.name.clone()])
            .compile(&metric.formula)?;
        if variant.core.is_some() {
            self.use_time_of_core_type(&mut program);
        }
        // Its threshold and its relatives are about to refer to it.
        let meanings = self.meanings.entry(Rc::new(variant.clone())).or_default();
        meanings.insert(metric.name.to_ascii_lowercase(), Ok(program.clone()));
        Ok(program)
    }

    /// A clock also runs on the other type of core. This type's share of it is the time for which
    /// its own events were enabled.
    fn use_time_of_core_type(&self, program: &mut Program) {
        let event = |input: usize| &self.operands[input].events[0];
        let Some(on_core) = program.inputs().find(|&input| event(input).pmu.is_core()) else {
            return;
        };
        let is_clock = |input| {
            event(input).generic.is_some_and(Generic::is_clock) && event(input).cpus.is_none()
        };
        program.replace_counts(|input| is_clock(input).then_some(Step::Enabled(on_core)));
    }

    /// Tables write `… if has_event(e) else 0`, and that 0 was never measured. If `program` is such a 0,
    /// this says what is lacking. The user's own formulas mean what they say.
    pub fn lack(
        &mut self,
        metric: &MetricDef,
        variant: &Variant,
        program: &Program,
    ) -> Option<String> {
        if *program != Program::from(0.0) || self.is_users(metric) {
            return None;
        }
        let (formula, names) = (
            expr::parse(&metric.formula).ok()?,
            self.names(variant, Vec::new()),
        );
        let absent = formula
            .guarding_events()
            .into_iter()
            .find(|event| !names.has_event(event))?;
        Some(format!(
            "it needs the event {absent}, which this machine lacks"
        ))
    }

    pub fn is_users(&self, metric: &MetricDef) -> bool {
        self.resolver
            .tables()
            .is_ok_and(|tables| tables.is_users_metric(&metric.name))
    }

    pub fn threshold(&mut self, threshold: &str, variant: &Variant) -> Result<Program> {
        self.names(variant, Vec::new()).compile(threshold)
    }

    fn names(&mut self, variant: &Variant, trail: Vec<String>) -> Names<'_, 'a> {
        Names {
            compiler: self,
            variant: Rc::new(variant.clone()),
            trail,
        }
    }

    /// The events that `program` reads, each once, in the order of their first use.
    pub fn operands_of(program: &Program) -> Vec<OperandId> {
        let mut seen = vec![false; program.inputs().max().map_or(0, |last| last + 1)];
        program
            .inputs()
            .filter(|&input| !std::mem::replace(&mut seen[input], true))
            .map(OperandId)
            .collect()
    }
}

impl Names<'_, '_> {
    fn compile(&mut self, formula: &str) -> Result<Program> {
        let program = Program::compile(&expr::parse(formula)?, self)?;
        self.compiler.steps += program.len();
        if self.compiler.steps > MAX_STEPS {
            return Err(Diagnostic::new(format!(
                "the metrics expand to more than {MAX_STEPS} steps in all"
            )));
        }
        Ok(program)
    }

    fn meaning(&mut self, name: &str) -> Result<Program> {
        let fits = |metric: &MetricDef| {
            metric.pmu.is_none() || self.variant.core.is_none() || metric.pmu == self.variant.core
        };
        let metric = self.compiler.catalog.named(name).into_iter().find(fits);
        let position = self
            .trail
            .iter()
            .position(|outer| outer.eq_ignore_ascii_case(name));
        match (metric, position) {
            (None, _) => self.event(name),
            // A metric may bear the name of the event that it is made of.
            (Some(_), Some(start)) => self.event(name).map_err(|_| {
                Diagnostic::new(format!(
                    "metrics refer to each other in a cycle: {} -> {name}",
                    self.trail[start..].join(" -> ")
                ))
            }),
            (Some(_), None) if self.trail.len() > DEEPEST_REFERENCE => Err(Diagnostic::new(
                format!("metrics refer to each other more than {DEEPEST_REFERENCE} levels deep"),
            )),
            (Some(metric), None) => {
                self.trail.push(metric.name);
                let program = self.compile(&metric.formula);
                self.trail.pop();
                program
            }
        }
    }

    /// A formula writes `@` for the slashes of a spec.
    fn spec_text(&self, name: &str) -> String {
        let text = name.replace('@', "/");
        self.variant
            .parameter
            .map_or(text.clone(), |value| text.replace('?', &value.to_string()))
    }

    fn request(&self, text: &str) -> Option<ResolvedSpec> {
        let resolver = self.compiler.resolver;
        let mut request = resolver.lookup(text)?;
        let has_modes = |event: &crate::resolve::Event| {
            event.pmu.is_core() || event.attr.kind < PmuType::BREAKPOINT
        };
        if !self.variant.modifiers.is_empty() && request.events.iter().all(has_modes) {
            request = resolver.lookup(&with_modifiers(text, &self.variant.modifiers))?;
        }
        // A bare name that the cores have means theirs, though a cache or an MMU may share it.
        if request.events.iter().any(|event| event.pmu.is_core()) {
            let only = self
                .variant
                .core
                .as_ref()
                .filter(|_| request.events.len() > 1 || !text.contains('/'));
            request.events.retain(|event| {
                event.pmu.is_core() && only.is_none_or(|core| event.pmu.name == *core)
            });
            request.merging = if self.variant.core.is_some() {
                Merging::ByCoreType
            } else {
                Merging::Summed
            };
        }
        (!request.events.is_empty()).then_some(request)
    }

    fn event(&mut self, name: &str) -> Result<Program> {
        let text = self.spec_text(name);
        if let Some(event) = text
            .strip_suffix(":R")
            .or(text.strip_suffix('R').filter(|event| event.ends_with('/')))
        {
            let latency = self
                .request(event)
                .and_then(|request| request.events[0].definition.as_ref()?.retirement_latency);
            let missing = || {
                Diagnostic::new(format!(
                    "the table gives no retirement latency for `{event}`"
                ))
            };
            return latency.map(Program::from).ok_or_else(missing);
        }
        let request = self.request(&text).ok_or_else(|| self.missing(&text))?;
        let tool = request.events[0].tool();
        if tool == Some(Tool::Duration) {
            return Ok(Step::Elapsed.into());
        }
        self.compiler.operands.push(request);
        let count = Program::from(Step::Count(self.compiler.operands.len() - 1));
        Ok(if tool.is_some() {
            count.combine(Operator::Multiply, 1e-9.into())
        } else {
            count
        })
    }

    fn missing(&self, text: &str) -> Diagnostic {
        let resolver = self.compiler.resolver;
        let in_full = self
            .compiler
            .explains
            .then(|| match spec::parse(text).as_deref() {
                Ok([Item::Event(event)]) => resolver.resolve(text, event).err(),
                other => other.err().cloned(),
            });
        in_full.flatten().unwrap_or_else(|| {
            Diagnostic::new(format!(
                "`{text}` is no metric and no event of this machine"
            ))
        })
    }

    fn cpu_is(&self, pattern: &str) -> bool {
        let models = self.compiler.resolver.machine.models();
        let meant = models
            .iter()
            .find(|model| model.pmu.is_none() || model.pmu == self.variant.core);
        meant.is_some_and(|model| cpuid_matches(pattern, &model.cpuid))
    }

    fn has_event(&self, name: &str) -> bool {
        let is_real = |event: &crate::resolve::Event| match event.generic {
            Some(stalls @ Generic::Hardware(7 | 8)) => stalls
                .native_aliases()
                .any(|alias| event.pmu.has_alias(alias)),
            Some(generic) if generic.needs_core() => {
                !self.compiler.resolver.machine.cores().is_empty()
            }
            _ => true,
        };
        self.request(&self.spec_text(name))
            .is_some_and(|request| request.events.iter().any(is_real))
    }
}

impl Scope for Names<'_, '_> {
    fn name(&mut self, name: &str) -> Result<Program> {
        let key = if name.contains(['@', ':']) {
            name.to_owned()
        } else {
            name.to_ascii_lowercase()
        };
        let is_own = self
            .trail
            .iter()
            .any(|outer| outer.eq_ignore_ascii_case(name));
        let key = if is_own { format!("event {key}") } else { key };
        if let Some(known) = self
            .compiler
            .meanings
            .get(&self.variant)
            .and_then(|meanings| meanings.get(&key))
        {
            return known.clone();
        }
        let meaning = self.meaning(name);
        self.compiler
            .meanings
            .entry(self.variant.clone())
            .or_default()
            .insert(key, meaning.clone());
        meaning
    }

    fn literal(&mut self, name: &str) -> Result<f64> {
        let Compiler {
            resolver,
            cpus,
            literals,
            ..
        } = self.compiler;
        let known = literals.entry(self.variant.core.clone()).or_default();
        if let Some(&value) = known.get(name) {
            return Ok(value);
        }
        let value = facts::literal(resolver.machine, *cpus, self.variant.core.as_deref(), name)?;
        known.insert(name.to_owned(), value);
        Ok(value)
    }

    fn query(&mut self, query: Query, name: &str) -> Result<Program> {
        let step = match query {
            Query::HasEvent => return Ok(f64::from(self.has_event(name)).into()),
            Query::CpuIs => return Ok(f64::from(self.cpu_is(name)).into()),
            Query::SourceCount => Step::Sources,
            Query::SummedCount => Step::Summed,
        };
        let input = self.name(name)?.inputs().next();
        input
            .map(|input| step(input).into())
            .ok_or_else(|| Diagnostic::new(format!("`{name}` is not a counted event")))
    }
}
