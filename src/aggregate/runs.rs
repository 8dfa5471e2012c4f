//! Folds the totals of several runs into their means.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::binding::CompiledMetric;
use super::frame::Times;
use super::grouping::SumName;
use super::layout::Layout;
use super::measurement::{ErrorBar, Measurement, Value};
use super::readings::TrackedSlot;
use crate::cpus::{Cpu, Location};
use crate::stats::Moments;
use crate::stream::{
    GapCause, GapCauses, Manifest, Origin, Outcome, Slot, Status, TaskMatcher, Tid,
};

/// The totals of the runs so far.
#[derive(Default)]
pub struct Runs {
    /// How all of them ended.
    ending: Option<RunEnding>,
    sums: Vec<SumOverRuns>,
    /// The index of each sum in `sums`.
    indexes: HashMap<SumName, usize>,
    elapsed: Vec<Duration>,
    counting: Moments,
    /// By the number of the metric that reads the pass.
    pass_lengths: HashMap<usize, Moments>,
    /// What the manifests said of CPUs and threads. The last run may lack some.
    pub(super) locations: BTreeMap<Cpu, Location>,
    pub(super) thread_names: BTreeMap<Tid, String>,
    pub(super) thread_origins: BTreeMap<Tid, Origin>,
    pub(super) tasks: TaskMatcher,
}

/// One sum in the runs that had it.
struct SumOverRuns {
    name: SumName,
    /// Its slots in the first of those runs.
    slots: Vec<Slot>,
    is_gauge: bool,
    runs: usize,
    counts: Moments,
    /// Each run's count divided by its own time.
    rates: Moments,
    enabled: Moments,
    running: Moments,
    gaps: GapCauses,
    /// The sum of the squared half-widths of the runs' error bars; NaN if one was unknown.
    variance: f64,
    /// Whether any run gave it a number, as opposed to being idle or missing.
    has_number: bool,
    last: Measurement,
}

/// The mean of one sum.
#[derive(Default)]
pub(super) struct SumMean {
    pub measurement: Measurement,
    /// Its standard error, in percent.
    pub spread: f64,
    /// The mean of the runs' counts by the second.
    pub rate: f64,
    /// The standard error of that mean, in percent.
    pub rate_spread: f64,
}

/// The total of one run, as [`Runs`] takes it in.
pub(super) struct RunTotal<'a> {
    pub manifest: &'a Manifest,
    pub slots: &'a [TrackedSlot],
    pub layout: &'a Layout,
    /// The measurement of each of the layout's sums.
    pub measurements: &'a [Measurement],
    pub counting: Duration,
    pub outcome: &'a Outcome,
}

/// How a run ended. Runs that ended in different ways did different work.
#[derive(Clone, Copy, PartialEq)]
enum RunEnding {
    Success,
    Failure(u8),
    /// evstat ended the command, as `--timeout` asks.
    Stopped,
    Killed(i32),
    Interrupted,
}

impl RunEnding {
    fn of(outcome: &Outcome) -> Self {
        match outcome.status() {
            _ if outcome.interrupt.is_some() => Self::Interrupted,
            _ if outcome.stopped && outcome.exit.is_some() => Self::Stopped,
            Status::SUCCESS => Self::Success,
            Status::Code(code) => Self::Failure(code),
            Status::Signal(signal) => Self::Killed(signal),
        }
    }

    /// The lower it is, the more of its work the command did.
    fn rank(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Failure(_) => 1,
            Self::Stopped => 2,
            Self::Killed(_) => 3,
            Self::Interrupted => 4,
        }
    }
}

impl Runs {
    /// How many runs have been added.
    pub fn count(&self) -> usize {
        self.elapsed.len()
    }

    /// Whether a run that ended so belongs in the mean, which is only of runs that ended alike.
    pub fn admits(&self, outcome: &Outcome) -> bool {
        self.ending
            .is_none_or(|ending| ending == RunEnding::of(outcome))
            || self.is_superseded_by(outcome)
    }

    /// Whether a run that ended so got further than those so far, which it therefore replaces.
    pub fn is_superseded_by(&self, outcome: &Outcome) -> bool {
        self.ending
            .is_some_and(|ending| RunEnding::of(outcome).rank() < ending.rank())
    }

    pub(super) fn add(&mut self, run: &RunTotal) {
        if self.is_superseded_by(run.outcome) {
            *self = Self {
                tasks: std::mem::take(&mut self.tasks),
                ..Self::default()
            };
        }
        self.ending = Some(RunEnding::of(run.outcome));

        self.elapsed.push(run.outcome.elapsed);
        self.counting.push(run.counting.as_secs_f64());
        self.locations.extend(run.manifest.locations.clone());
        self.thread_names.extend(run.manifest.thread_names.clone());
        self.thread_origins
            .extend(run.manifest.thread_origins.clone());

        for bound in &run.layout.metrics {
            if let Some(length) = bound.metric().pass_length {
                let lengths = self.pass_lengths.entry(bound.metric().number).or_default();
                lengths.push(length.as_secs_f64());
            }
        }

        let sums = run.layout.names.iter().zip(&run.layout.sums);
        for ((name, sum), measurement) in sums.zip(run.measurements) {
            let index = *self.indexes.entry(name.clone()).or_insert_with(|| {
                let slots = sum.slots.iter().map(|&slot| run.slots[slot].slot.clone());
                let is_gauge = sum.gauge.is_some();

                self.sums
                    .push(SumOverRuns::new(name.clone(), slots.collect(), is_gauge));
                self.sums.len() - 1
            });

            self.sums[index].add(measurement, sum.pass_length.unwrap_or(run.counting));
        }
    }

    /// Slots for the sums that some run had and `layout` lacks, such as those of a thread that
    /// ended in the first run.
    pub(super) fn slots_missing_from(&self, layout: &Layout) -> Vec<Slot> {
        let present: HashSet<&SumName> = layout.names.iter().collect();
        let mut seen = HashSet::new();
        let mut missing = Vec::new();

        for sum in self.sums.iter().filter(|sum| !present.contains(&sum.name)) {
            for slot in &sum.slots {
                if seen.insert(slot) {
                    missing.push(slot.clone());
                }
            }
        }
        missing
    }

    pub(super) fn mean(&self, name: &SumName) -> SumMean {
        match self.indexes.get(name) {
            Some(&index) => self.sums[index].mean(self.count()),
            None => SumMean::default(),
        }
    }

    /// The mean time for which the events were enabled.
    pub(super) fn counting(&self) -> Duration {
        mean_duration(&self.counting)
    }

    /// The mean length of the pass that `metric` reads, with `--no-multiplex`.
    pub(super) fn pass_length(&self, metric: &CompiledMetric) -> Option<Duration> {
        self.pass_lengths.get(&metric.number).map(mean_duration)
    }

    pub(super) fn times(&self) -> Times {
        let seconds: Moments = self.elapsed.iter().map(Duration::as_secs_f64).collect();

        Times {
            elapsed: self.elapsed.clone(),
            mean: seconds.mean(),
            standard_error: seconds.standard_error(),
            usage: None,
            extremes: None,
        }
    }
}

impl SumOverRuns {
    fn new(name: SumName, slots: Vec<Slot>, is_gauge: bool) -> Self {
        Self {
            name,
            slots,
            is_gauge,
            runs: 0,
            counts: Moments::default(),
            rates: Moments::default(),
            enabled: Moments::default(),
            running: Moments::default(),
            gaps: GapCauses::NONE,
            variance: 0.0,
            has_number: false,
            last: Measurement::default(),
        }
    }

    fn add(&mut self, measurement: &Measurement, time: Duration) {
        match measurement.value.or_idle_zero() {
            Some(count) => {
                self.counts.push(count);
                if !time.is_zero() {
                    self.rates.push(count / time.as_secs_f64());
                }
                self.enabled.push(measurement.enabled as f64);
                self.running.push(measurement.running as f64);
                self.variance += measurement.error.squared_half_width(count);
            }
            // The event was disabled throughout this run, so the mean is of the others.
            None if measurement.gaps.is_empty() => self.gaps.insert(GapCause::WindowMissed),
            None => {}
        }

        self.runs += 1;
        self.gaps = self.gaps.union(measurement.gaps);
        self.has_number |= measurement.value.number().is_some();
        self.last = *measurement;
    }

    fn mean(&self, all_runs: usize) -> SumMean {
        if !self.has_number {
            return SumMean {
                measurement: self.last,
                ..SumMean::default()
            };
        }

        // A thread or a cgroup that a run lacked did nothing in it. A gauge had no level then.
        let mut counts = self.counts;
        let mut rates = self.rates;
        let mut enabled = self.enabled;
        let mut running = self.running;
        if !self.is_gauge {
            for _ in self.runs..all_runs {
                counts.push(0.0);
                rates.push(0.0);
                enabled.push(0.0);
                running.push(0.0);
            }
        }

        let mean = counts.mean();
        let error = match percent_of(mean, self.variance.sqrt() / counts.count() as f64) {
            0.0 => ErrorBar::Exact,
            half_width if half_width.is_finite() => ErrorBar::Percent(half_width),
            _ => ErrorBar::Unknown,
        };

        SumMean {
            measurement: Measurement {
                value: Value::Real(mean),
                enabled: enabled.mean().round() as u64,
                running: running.mean().round() as u64,
                gaps: self.gaps,
                error,
            },
            spread: percent_of(mean, counts.standard_error()),
            rate: rates.mean(),
            rate_spread: percent_of(rates.mean(), rates.standard_error()),
        }
    }
}

fn percent_of(mean: f64, error: f64) -> f64 {
    if error == 0.0 {
        0.0
    } else {
        100.0 * error / mean.abs()
    }
}

fn mean_duration(seconds: &Moments) -> Duration {
    Duration::try_from_secs_f64(seconds.mean()).unwrap_or_default()
}
