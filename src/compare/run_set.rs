//! The runs of one contender: the value of every measure in each of them.

use std::collections::{HashMap, HashSet};

use super::contender::Contender;
use crate::aggregate::{Frame, Measure, MeasureKind, Measurement, Value, split_modifiers};
use crate::stats::{Moments, outliers};
use crate::stream::{GapCause, GapCauses, Outcome, Status};

/// The name of a run's elapsed time, which every comparison has.
pub const WALL_TIME: &str = "wall-time";
/// The name of a command's peak resident size.
pub const PEAK_MEMORY: &str = "peak-memory";
/// The name of the number of times that a region was entered.
pub(super) const ENTRIES: &str = "entries";

/// The totals of the whole runs of one command or recording.
#[derive(Default)]
pub struct RunSet {
    /// Whose runs they are.
    pub contender: Contender,
    /// How many runs were left out because the command failed or had to be stopped.
    pub broken_runs: usize,
    /// A peak below this many bytes may be evstat's own, which differs from one call to the next.
    pub memory_floor: f64,
    /// The failed runs that were kept, as `--ignore-failure` asks.
    pub(super) ignored_failures: Vec<Status>,
    runs: usize,
    /// In the order of their first appearance.
    measures: Vec<Measure>,
    /// By [`identity`].
    histories: HashMap<Measure, MeasureHistory>,
    /// The names of the events that were counted only because a metric reads them.
    pub(super) metric_inputs: HashSet<String>,
    /// In some run the command was not known to be a single process.
    may_have_several_processes: bool,
}

#[derive(Default)]
struct MeasureHistory {
    /// By run. It ends with the last run that had the measure.
    by_run: Vec<Option<Observation>>,
    is_unsupported: bool,
}

/// A measure in one run.
#[derive(Clone, Copy)]
pub struct Observation {
    /// In the measure's unit.
    pub value: f64,
    /// The share of the run for which it had a counter, in hundredths of a percent.
    pub coverage: u16,
    /// It lacks some events.
    pub is_partial: bool,
}

/// One measure over the runs of one contender.
#[derive(Default)]
pub struct RunSummary {
    /// Its value in each run; `None` where it had none.
    pub values: Vec<Option<f64>>,
    /// The same, with how far each can be trusted.
    pub observations: Vec<Option<Observation>>,
    /// The mean and spread of those values.
    pub moments: Moments,
    /// How many of them are outliers.
    pub outliers: usize,
    /// The least share of a run for which it had a counter, in percent.
    pub coverage: f64,
    /// In some run it lacks events.
    pub is_partial: bool,
    /// It is the peak memory of a command that may have had several processes. wait4(2) gives the
    /// peak of the largest one, which says little about their sum.
    pub is_of_largest_process: bool,
    /// It is a peak memory below [`RunSet::memory_floor`].
    pub(super) is_at_floor: bool,
    /// The outliers at least double the standard deviation, and take it past 1% of the mean.
    pub(super) is_disturbed: bool,
    /// The kernel refused the event, or cannot count it in user mode.
    pub(super) is_unsupported: bool,
}

impl RunSummary {
    /// The number of runs in which it had a value.
    pub fn runs(&self) -> usize {
        self.moments.count() as usize
    }

    /// The mean, if there are any values.
    pub fn mean(&self) -> Option<f64> {
        (self.runs() > 0).then(|| self.moments.mean())
    }

    /// The standard deviation, if there are several values.
    pub fn deviation(&self) -> Option<f64> {
        (self.runs() > 1).then(|| self.moments.deviation())
    }

    /// The least and the greatest value, if there are any.
    pub fn range(&self) -> Option<[f64; 2]> {
        let values = || self.values.iter().flatten().copied();
        Some([values().reduce(f64::min)?, values().reduce(f64::max)?])
    }

    /// Its value and that of `other` in each round in which both have one.
    pub(super) fn pairs_with(&self, other: &Self) -> Vec<(f64, f64)> {
        let rounds = self.values.iter().zip(&other.values);
        rounds.filter_map(|(own, other)| own.zip(*other)).collect()
    }

    /// Whether no value is below zero.
    pub(super) fn is_never_negative(&self) -> bool {
        self.values.iter().flatten().all(|&value| value >= 0.0)
    }
}

impl RunSet {
    /// A set without runs.
    pub fn new(contender: Contender) -> Self {
        Self {
            contender,
            ..Self::default()
        }
    }

    /// The number of runs.
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// How many runs were left out, or were kept although a signal cut their work short.
    pub(super) fn doubtful_runs(&self) -> usize {
        let failures = self.ignored_failures.iter();
        let killed = failures.filter(|status| matches!(status, Status::Signal(_)));
        self.broken_runs + killed.count()
    }

    /// Forgets all but the first `runs` runs.
    pub fn truncate(&mut self, runs: usize) {
        self.runs = self.runs.min(runs);
        for history in self.histories.values_mut() {
            history.by_run.truncate(runs);
        }
    }

    /// Adds a run from its total and its outcome. `gaps` are those of its time and its memory.
    pub(super) fn add_run(
        &mut self,
        total: &Frame,
        outcome: &Outcome,
        gaps: GapCauses,
        of_regions: Vec<(Measure, Measurement)>,
    ) {
        let of_run = |name, unit, value| {
            let measurement = Measurement {
                value: Value::Real(value),
                gaps,
                ..Measurement::default()
            };
            (Measure::new(MeasureKind::Run, name, unit), measurement)
        };

        let mut run = vec![of_run(WALL_TIME, "s", outcome.elapsed.as_secs_f64())];
        if let Some(exit) = outcome.exit {
            run.push(of_run(PEAK_MEMORY, "B", exit.peak_bytes as f64));
            self.may_have_several_processes |= exit.had_children != Some(false);
        }

        for (measure, position) in Measure::all_of(total) {
            run.push((measure, position.measurement(total)));
        }
        run.extend(of_regions);
        self.add(run);
    }

    /// Adds a run from the measurement of each measure.
    pub fn add(&mut self, run: impl IntoIterator<Item = (Measure, Measurement)>) {
        for (measure, measurement) in run {
            let history = self.histories.entry(identity(&measure)).or_insert_with(|| {
                self.measures.push(measure);
                MeasureHistory::default()
            });

            let observation = measurement.value.or_idle_zero().map(|value| Observation {
                value,
                coverage: measurement.coverage() as u16,
                is_partial: measurement.is_partial(),
            });
            history.by_run.resize(self.runs, None);
            history.by_run.push(observation);
            history.is_unsupported =
                matches!(measurement.value, Value::NotSupported | Value::KernelOnly);
        }
        self.runs += 1;
    }

    /// The measures that any run had.
    pub fn measures(&self) -> &[Measure] {
        &self.measures
    }

    /// Whether `measure` was counted only because a metric reads it.
    pub(super) fn is_metric_input(&self, measure: &Measure) -> bool {
        measure.kind != MeasureKind::Metric && self.metric_inputs.contains(&measure.name)
    }

    /// The summary of `measure`, which is empty if no run had it.
    pub(super) fn summary(&self, measure: &Measure) -> RunSummary {
        let Some(history) = self.histories.get(&identity(measure)) else {
            return RunSummary::default();
        };
        let observations = || history.by_run.iter().flatten();
        let values: Vec<f64> = observations().map(|seen| seen.value).collect();
        let moments: Moments = values.iter().copied().collect();

        let far = outliers(&values);
        let usual: Moments = (0..values.len())
            .filter(|index| far.binary_search(index).is_err())
            .map(|index| values[index])
            .collect();
        // Any occurrence of an event that is usually zero is an outlier, and no cause for a warning.
        let max_deviation = (2.0 * usual.deviation()).max(0.01 * usual.mean().abs());
        let is_disturbed = usual.mean() != 0.0 && moments.deviation() > max_deviation;

        let least_coverage = observations().map(|seen| seen.coverage).min();
        let is_peak_memory = measure.kind == MeasureKind::Run && measure.name == PEAK_MEMORY;
        let by_run = history.by_run.iter();
        RunSummary {
            values: by_run.map(|seen| seen.map(|seen| seen.value)).collect(),
            observations: history.by_run.clone(),
            moments,
            outliers: far.len(),
            coverage: f64::from(least_coverage.unwrap_or_default()) / 100.0,
            is_partial: observations().any(|seen| seen.is_partial),
            is_of_largest_process: is_peak_memory && self.may_have_several_processes,
            is_at_floor: is_peak_memory && moments.mean() < self.memory_floor,
            is_disturbed,
            is_unsupported: history.is_unsupported,
        }
    }
}

/// The measurements in the `total` of a region: the time in it, its entries, and its rows.
pub(super) fn measures_of_region(total: &Frame) -> Vec<(Measure, Measurement)> {
    let Some(region) = total.region() else {
        return Vec::new();
    };

    // The time of a region that never ended is as short as its counts.
    let mut rows = total.rows.iter();
    let is_cut_off = rows.any(|row| row.measurement.gaps.contains(GapCause::CutOff));
    let of_region = |name, unit, value| {
        let measure = Measure {
            region: Some(region.name.to_string()),
            ..Measure::new(MeasureKind::Run, name, unit)
        };
        let mut measurement = Measurement {
            value: Value::Real(value),
            ..Measurement::default()
        };
        if is_cut_off {
            measurement.gaps.insert(GapCause::CutOff);
        }
        (measure, measurement)
    };

    let mut measurements = vec![
        of_region(WALL_TIME, "s", total.window.counting.as_secs_f64()),
        of_region(ENTRIES, "", region.entries),
    ];
    for (measure, position) in Measure::all_of(total) {
        measurements.push((measure, position.measurement(total)));
    }
    measurements
}

/// `measure` under the name by which the runs of different recordings are matched.
pub(super) fn identity(measure: &Measure) -> Measure {
    let mut identity = measure.clone();
    if measure.kind == MeasureKind::Metric {
        identity.name = without_table_prefix(&measure.name);
    }
    identity
}

/// `name` in lower case, without the `tma_` that Intel's tables put before a topdown metric's name.
/// Its modifiers keep their case.
pub(super) fn without_table_prefix(name: &str) -> String {
    let (_, modifiers) = split_modifiers(name);
    let name = name
        .strip_suffix(modifiers)
        .unwrap_or(name)
        .to_ascii_lowercase();
    [name.strip_prefix("tma_").unwrap_or(&name), modifiers].concat()
}
