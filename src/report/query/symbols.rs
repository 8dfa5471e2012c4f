//! Compiles a formula with the meaning that its names have in a recording.

use std::time::Duration;

use super::names::{RecordedEvent, find_events, is_same_name, not_recorded};
use crate::diag::{Diagnostic, Result};
use crate::expr::{Expr, NameFunction, Operator, Program, Step, SymbolTable};
use crate::metric::not_an_event;
use crate::resolve::Generic;
use crate::spec::event_name;
use crate::stream::{EventId, Manifest, Merging, Metric, MetricScope, SeriesId};
use crate::tables::cpuid_matches;

/// A formula that is bound to the events of a recording.
pub(super) struct RecordedFormula<'a> {
    pub metric: Metric,
    /// On a hybrid CPU, the PMUs of the core events and metrics that it names without a PMU.
    pub core_types: Vec<&'a str>,
}

/// Compiles the metric `name` for the core type `pmu`, or without one for all events.
pub(super) fn compile<'a>(
    manifest: &'a Manifest,
    name: &str,
    formula: &Expr,
    pmu: Option<&'a str>,
) -> Result<RecordedFormula<'a>> {
    let mut symbols = RecordedSymbols {
        manifest,
        pmu,
        inputs: Vec::new(),
        clock_inputs: Vec::new(),
        core_types: Vec::new(),
        anchor: None,
        pass_length: None,
        scope: None,
    };
    let mut program = Program::compile(formula, &mut symbols)
        .map_err(|error| error.context(format_args!("the formula of {name}")))?;
    if manifest.series.is_empty() {
        return Err(Diagnostic::new("the recording has no events"));
    }
    symbols.use_time_on_core_type(&mut program);

    let metric = Metric {
        name: name.to_owned(),
        unit: None,
        scale: 1.0,
        pmu: pmu.map(str::to_owned),
        formula: program,
        threshold: None,
        inputs: symbols.inputs,
        anchor: symbols.anchor.unwrap_or(SeriesId(0)),
        topdown: None,
        comment: false,
        pass_length: symbols.pass_length,
        scope: symbols.scope,
    };
    Ok(RecordedFormula {
        metric,
        core_types: symbols.core_types,
    })
}

/// Looks up the names of one formula, and gathers what they read.
struct RecordedSymbols<'a> {
    manifest: &'a Manifest,
    /// The core type that the metric describes.
    pmu: Option<&'a str>,
    inputs: Vec<Vec<EventId>>,
    /// The indexes of the inputs that are `task-clock` or `cpu-clock`.
    clock_inputs: Vec<usize>,
    core_types: Vec<&'a str>,
    /// The series of the first name.
    anchor: Option<SeriesId>,
    /// After `--no-multiplex`, the length of the pass that counted the first name.
    pass_length: Option<Duration>,
    /// That of a recorded metric that the formula reads.
    scope: Option<MetricScope>,
}

impl<'a> RecordedSymbols<'a> {
    /// The index of the input that holds the event called `name`, if there is such an event.
    fn event(&mut self, name: &str) -> Result<Option<usize>> {
        let found = find_events(self.manifest, &name.replace('@', "/"));
        let Some(&first) = found.first() else {
            return Ok(None);
        };

        let label = |event: RecordedEvent| &event.parts(self.manifest)[0].label;
        if let Some(&other) = found.iter().find(|&&other| label(other) != label(first)) {
            let (first, other) = (label(first), label(other));
            return Err(Diagnostic::new(format!(
                "`{name}` could be {first} or {other}"
            )));
        }

        let parts = first.parts(self.manifest);
        let is_clock = Generic::named(event_name(&parts[0].label)).is_some_and(Generic::is_clock);
        let mut events: Vec<EventId> = parts.iter().map(|part| part.event).collect();

        // A name with its PMU means that PMU for every core type.
        let names_one_pmu = parts.len() == 1 && name.contains(['@', '/']);
        if self.manifest.series[first.series].merging == Merging::ByCoreType && !names_one_pmu {
            for &event in &events {
                self.add_core_type(self.pmu_of(event));
            }
            events.retain(|&event| self.pmu.is_none_or(|pmu| pmu == self.pmu_of(event)));
        }
        let Some(first_event) = events.first() else {
            return Ok(None);
        };

        let pass_length = self.manifest.events[first_event.0].pass_length;
        self.pass_length = self.pass_length.or(pass_length);
        self.anchor.get_or_insert(SeriesId(first.series));

        let input = self.inputs.len();
        self.inputs.push(events);
        if is_clock {
            self.clock_inputs.push(input);
        }
        Ok(Some(input))
    }

    /// The program of the metric called `name`, with its inputs added to ours.
    fn metric(&mut self, name: &str) -> Option<Program> {
        let metrics = self.manifest.metrics.iter();
        let mut named = metrics.filter(|metric| is_same_name(name, &metric.name));
        for pmu in named.clone().filter_map(|metric| metric.pmu.as_deref()) {
            self.add_core_type(pmu);
        }

        let metric = named.find(|metric| {
            self.pmu.is_none() || metric.pmu.is_none() || metric.pmu.as_deref() == self.pmu
        })?;

        let first_input = self.inputs.len();
        let mut program = metric.formula.clone();
        program.renumber_inputs(|input| first_input + input);
        self.inputs.extend_from_slice(&metric.inputs);
        self.anchor.get_or_insert(metric.anchor);
        self.pass_length = self.pass_length.or(metric.pass_length);

        if let Some(mut scope) = metric.scope.clone() {
            if let Some(uncore) = &mut scope.uncore {
                uncore.input += first_input;
                uncore.set_against = uncore.set_against.map(|input| first_input + input);
            }
            self.scope.get_or_insert(scope);
        }
        Some(program)
    }

    /// Replaces the clocks, which run on every core type, by the time on the metric's own. That is
    /// the `time_enabled` of any of its core events.
    fn use_time_on_core_type(&self, program: &mut Program) {
        let is_on_core_type = |event: &EventId| self.pmu == Some(self.pmu_of(*event));
        let mut inputs = self.inputs.iter();
        let Some(on_core) = inputs.position(|events| events.iter().any(is_on_core_type)) else {
            return;
        };

        let is_clock = |input| self.clock_inputs.contains(&input);
        program.replace_counts(|input| is_clock(input).then_some(Step::Enabled(on_core)));
    }

    fn add_core_type(&mut self, pmu: &'a str) {
        if !self.core_types.contains(&pmu) {
            self.core_types.push(pmu);
        }
    }

    fn pmu_of(&self, event: EventId) -> &'a str {
        &self.manifest.events[event.0].pmu
    }
}

impl SymbolTable for RecordedSymbols<'_> {
    fn name(&mut self, name: &str) -> Result<Program> {
        if name.eq_ignore_ascii_case("duration_time") {
            return Ok(Step::Elapsed.into());
        }

        match self.event(name)? {
            Some(input) => Ok(Step::Count(input).into()),
            None => self
                .metric(name)
                .ok_or_else(|| not_recorded(self.manifest, name)),
        }
    }

    fn literal(&mut self, literal: &str) -> Result<Program> {
        let error = Diagnostic::new(format!("the recording has no `#{literal}`"));
        Err(error.hint("it has no constants of its machine; write the number"))
    }

    fn call(&mut self, function: NameFunction, name: &str) -> Result<Program> {
        let step = match function {
            NameFunction::HasEvent => {
                let found = find_events(self.manifest, &name.replace('@', "/"));
                return Ok(f64::from(!found.is_empty()).into());
            }
            NameFunction::StrcmpCpuidStr => {
                let provenance = self.manifest.provenance.as_ref();
                let provenance = provenance
                    .ok_or_else(|| Diagnostic::new("the recording does not name its CPU"))?;
                return Ok(f64::from(cpuid_matches(name, &provenance.cpuid)).into());
            }
            NameFunction::Scaled => Step::Count,
            NameFunction::SourceCount => Step::Sources,
            NameFunction::AggrNr => Step::Summed,
            NameFunction::TimeEnabled => Step::Enabled,
        };

        let Some(input) = self.event(name)? else {
            return Err(match self.metric(name) {
                Some(_) => not_an_event(function, name),
                None => not_recorded(self.manifest, name),
            });
        };
        let factor = match function {
            NameFunction::TimeEnabled => 1e-9,
            NameFunction::Scaled => {
                let event = find_events(self.manifest, &name.replace('@', "/"))[0];
                event.parts(self.manifest)[0].scale
            }
            _ => 1.0,
        };
        Ok(Program::from(step(input)).combine(Operator::Multiply, factor.into()))
    }
}
