//! `stat report --formula`: adds a metric over the events and metrics of a recording.

use std::collections::BTreeSet;

use super::names::{RecordedEvent, find_events, not_recorded};
use crate::cpus::Cpu;
use crate::diag::{Diagnostic, Result};
use crate::expr::{self, Expr, NameFunction, Operator, Program, Step, SymbolTable};
use crate::metric::user::parse_assignment;
use crate::resolve::Generic;
use crate::stream::{EventId, Level, Manifest, Merging, Metric, MetricScope, SeriesId};
use crate::tables::cpuid_matches;

/// Adds the metric that `NAME=FORMULA` defines. Its rows will be grouped at `level`.
pub(super) fn add(manifest: &mut Manifest, assignment: &str, level: Level) -> Result<()> {
    let is_event =
        |name: &str| !find_events(manifest, name).is_empty() || Generic::named(name).is_some();
    let (name, formula) = parse_assignment(assignment, &is_event)?;
    let formula = expr::parse(&formula)?;

    // A series over both types of core has a row for each, and so has the metric.
    let mut metrics = Vec::new();
    let whole = compile(manifest, &name, &formula, None)?;
    let anchor = &manifest.series[whole.anchor.0];
    if anchor.merging == Merging::ByCoreType && anchor.parts.len() > 1 {
        for part in &anchor.parts {
            let pmu = &manifest.events[part.event.0].pmu;
            metrics.push(compile(manifest, &name, &formula, Some(pmu))?);
        }
    } else {
        metrics.push(whole);
    }

    for metric in &metrics {
        check_places(manifest, metric, level)?;
    }
    if let Some(clash) = manifest
        .metrics
        .iter()
        .find(|old| old.name == name && !old.comment)
    {
        let message = format!("there is a metric called {} already", clash.name);
        return Err(Diagnostic::usage(message).hint("give the formula another name"));
    }
    manifest.metrics.extend(metrics);
    Ok(())
}

/// The metric for the core type `pmu`, or without one for all events.
fn compile(manifest: &Manifest, name: &str, formula: &Expr, pmu: Option<&str>) -> Result<Metric> {
    let mut symbols = RecordedSymbols {
        manifest,
        pmu,
        inputs: Vec::new(),
        anchor: None,
        scope: None,
    };
    let program = Program::compile(formula, &mut symbols)
        .map_err(|error| error.context(format_args!("the formula of {name}")))?;
    if manifest.series.is_empty() {
        return Err(Diagnostic::new("the recording has no events"));
    }

    Ok(Metric {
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
        pass_length: None,
        scope: symbols.scope,
    })
}

/// Refuses rows that are narrower than a socket if the inputs were counted on different CPUs. An
/// uncore counter stands on one CPU, but counts for all of its socket.
fn check_places(manifest: &Manifest, metric: &Metric, level: Level) -> Result<()> {
    if matches!(level, Level::All | Level::Socket | Level::Thread) {
        return Ok(());
    }

    let cpus_of = |events: &Vec<EventId>| -> BTreeSet<Cpu> {
        let slots = manifest.slots.iter().map(|(_, slot)| slot);
        let own = slots.filter(|slot| events.contains(&slot.event));
        own.filter_map(|slot| slot.cpu).collect()
    };
    let places: BTreeSet<_> = metric.inputs.iter().map(cpus_of).collect();
    if places.len() <= 1 {
        return Ok(());
    }

    let message = format!(
        "the events of {} were counted on different CPUs",
        metric.name
    );
    Err(Diagnostic::usage(message).hint("report it for the whole machine, or --per-socket"))
}

/// Gives the names in a formula the meaning that they have in a recording.
struct RecordedSymbols<'a> {
    manifest: &'a Manifest,
    /// The core type that the metric describes.
    pmu: Option<&'a str>,
    inputs: Vec<Vec<EventId>>,
    /// The series of the first name.
    anchor: Option<SeriesId>,
    /// That of a recorded metric that the formula reads.
    scope: Option<MetricScope>,
}

impl RecordedSymbols<'_> {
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

        let is_by_core_type = self.manifest.series[first.series].merging == Merging::ByCoreType;
        let mut events = Vec::new();
        for part in first.parts(self.manifest) {
            let pmu = &self.manifest.events[part.event.0].pmu;
            if !is_by_core_type || self.pmu.is_none_or(|wanted| wanted == pmu) {
                events.push(part.event);
            }
        }

        self.anchor.get_or_insert(SeriesId(first.series));
        self.inputs.push(events);
        Ok(Some(self.inputs.len() - 1))
    }

    /// The program of the metric called `name`, with its inputs added to ours.
    fn metric(&mut self, name: &str) -> Option<Program> {
        let metric = self.manifest.metrics.iter().find(|metric| {
            let is_for_our_cores =
                self.pmu.is_none() || metric.pmu.is_none() || metric.pmu.as_deref() == self.pmu;
            metric.name.eq_ignore_ascii_case(name) && is_for_our_cores
        })?;

        let first_input = self.inputs.len();
        let mut program = metric.formula.clone();
        program.renumber_inputs(|input| first_input + input);
        self.inputs.extend_from_slice(&metric.inputs);
        self.anchor.get_or_insert(metric.anchor);

        if let Some(mut scope) = metric.scope.clone() {
            if let Some(uncore) = &mut scope.uncore {
                uncore.input += first_input;
                uncore.set_against = uncore.set_against.map(|input| first_input + input);
            }
            self.scope.get_or_insert(scope);
        }
        Some(program)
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
            return Err(not_recorded(self.manifest, name));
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
