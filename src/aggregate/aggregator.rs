//! Turns the stream of one run into frames under one view.

use std::collections::HashMap;
use std::time::Duration;

use super::evaluate::Evaluator;
use super::extremes::ExtremesByMeasure;
use super::frame::{Frame, LayoutId, Period, Scope, Times, Window};
use super::layout::Layout;
use super::measurement::{ErrorBar, Measurement, Value};
use super::ranking::rank;
use super::rates::per_second;
use super::readings::{Readings, SnapshotTime};
use super::remainder::WholeFrame;
use super::runs::{RunTotal, Runs};
use super::slices::Slices;
use super::view::View;
use crate::stream::{
    Change, GapCause, Manifest, Outcome, Reading, Snapshot, SnapshotKind, Subject, Tid,
};

/// The aggregation of one run. It is fed the run's changes and snapshots, and gives the frame of
/// the latest interval or of the total on request.
pub struct Aggregator {
    /// The run's manifest without its slots, which are in `readings`.
    manifest: Manifest,
    view: View,
    /// Retired slots and their slices are kept for the total.
    keeps_totals: bool,
    readings: Readings,
    layout: Layout,
    /// Slots have come or gone since the layout was made. It is made anew only when it is next
    /// needed, so that a burst of changes costs one pass.
    layout_is_stale: bool,
    interval_slices: Slices,
    total_slices: Slices,
    /// The measurement of each sum, for the window of `frame`.
    measurements: Vec<Measurement>,
    frame: Frame,
    /// `frame` as `--sort` and `--limit` have it.
    ranked_frame: Option<Frame>,
    /// The ids that its tasks have in earlier runs, by their own.
    matched_ids: HashMap<Tid, Tid>,
    /// Scratch space for formulas.
    stack: Vec<f64>,
}

impl Aggregator {
    /// An aggregator for the run that `manifest` begins.
    pub fn new(manifest: &Manifest, view: View) -> Self {
        let mut aggregator = Self::without_layout(manifest, view);
        aggregator.update_layout();
        aggregator
    }

    /// An aggregator that is asked only for intervals. It forgets retired slots, so its memory
    /// stays flat however many tasks or cgroups pass.
    pub fn for_intervals(manifest: &Manifest, view: View) -> Self {
        Self {
            keeps_totals: false,
            ..Self::new(manifest, view)
        }
    }

    /// Like [`Self::new`], but with none of the manifest's slots. The caller adds those it wants.
    pub(super) fn without_slots(manifest: &Manifest, view: View) -> Self {
        Self {
            readings: Readings::default(),
            ..Self::without_layout(manifest, view)
        }
    }

    /// Like [`Self::new`], but the work of the layout waits for the first snapshot.
    fn without_layout(manifest: &Manifest, view: View) -> Self {
        let view = View {
            level: view.level_in(manifest),
            hide_zeros: view.hides_zeros_of(&manifest.subject),
            ..view
        };
        let mut manifest = manifest.clone();
        let slots = std::mem::take(&mut manifest.slots);

        Self {
            frame: empty_frame(&manifest, view),
            ranked_frame: None,
            manifest,
            view,
            keeps_totals: true,
            readings: Readings::new(&slots),
            layout: Layout::default(),
            layout_is_stale: true,
            interval_slices: Slices::default(),
            total_slices: Slices::default(),
            measurements: Vec::new(),
            matched_ids: HashMap::new(),
            stack: Vec::new(),
        }
    }

    /// Takes in a change. The next frame has other rows, and so another [`LayoutId`].
    pub fn change(&mut self, change: &Change) {
        match change {
            Change::AddSlot { id, slot } => self.readings.add(Some(*id), slot.clone()),
            Change::RetireSlot { id, last } => self.readings.retire(*id, *last),
            Change::LocateCpu { .. } | Change::NameThread { .. } | Change::PlaceThread { .. } => {
                self.manifest.apply(change)
            }
        }

        self.layout_is_stale = true;
    }

    /// Takes in a snapshot.
    pub fn observe(&mut self, snapshot: &Snapshot) {
        let is_slice = snapshot.kind == SnapshotKind::Slice;

        // Retired slots leave with the tick after the one that reported them. Until then the
        // frame of that interval may be asked for again.
        if !is_slice {
            if !self.keeps_totals {
                self.readings.forget_ended_threads(&mut self.manifest);
            }
            self.layout_is_stale |= self.readings.remove_reported(self.keeps_totals);
        }
        if !self.readings.is_within_interval {
            self.interval_slices.clear();
        }

        // Once a run has slices, an interval without any is one slice of the total.
        if is_slice || self.readings.is_within_interval || !self.total_slices.is_empty() {
            self.update_layout();

            let sums = &self.layout.sums;
            self.interval_slices.add(sums, &self.readings, snapshot);
            if self.keeps_totals {
                self.total_slices.add(sums, &self.readings, snapshot);
            }
        }

        self.readings.observe(snapshot);
    }

    /// The frame from the tick before the latest to the latest.
    pub fn interval(&mut self) -> &Frame {
        self.measure(Period::Interval);
        self.fill_frame(None);
        self.finished_frame(None)
    }

    /// For each row of [`Self::interval`], its measurement from the latest tick to `now`, without
    /// an error bar; `None` if the row is over.
    pub fn since_tick(&mut self, now: &Snapshot) -> impl Iterator<Item = Option<Measurement>> {
        self.update_layout();

        let Self {
            layout,
            readings,
            view,
            ..
        } = &*self;
        layout.rows.iter().map(move |row| {
            let ends = |slot: usize| (readings.at_tick[slot], readings.reading_in(slot, now));
            let measurement = layout.sums[row.sum].measure(ends, !view.unscaled);
            (!row.is_over(&measurement)).then(|| row.in_its_unit(measurement))
        })
    }

    /// For each row, its measurement between two readings of every slot. This is quicker than
    /// taking in two ticks, and holds only while no slot has come or gone.
    #[inline]
    pub fn rows_between(
        &self,
        earlier: &[Reading],
        later: &[Reading],
    ) -> impl Iterator<Item = Measurement> {
        self.layout.rows.iter().map(|row| {
            let ends = |slot: usize| (earlier[slot], later[slot]);
            row.in_its_unit(self.layout.sums[row.sum].measure(ends, !self.view.unscaled))
        })
    }

    /// The frame from the beginning to the latest tick. `period` says how it is headed.
    pub fn total(&mut self, period: Period, outcome: &Outcome) -> &Frame {
        self.fill_total(period, outcome);
        self.finished_frame(None)
    }

    /// The total of a sum of recordings, with the `extremes` of those.
    pub fn merged_total(&mut self, outcome: &Outcome, extremes: &ExtremesByMeasure) -> &Frame {
        self.fill_total(Period::Total, outcome);
        extremes.fill(&mut self.frame);
        self.finished_frame(None)
    }

    fn fill_total(&mut self, period: Period, outcome: &Outcome) {
        self.measure_total(period, outcome);
        self.fill_frame(None);

        let is_of_command = matches!(self.frame.subject, Subject::Command(_));
        let usage = if is_of_command && !outcome.outlasted {
            outcome.exit
        } else {
            None
        };
        self.frame.times = Some(Times {
            elapsed: vec![outcome.elapsed],
            mean: outcome.elapsed.as_secs_f64(),
            standard_error: 0.0,
            usage,
            extremes: None,
        });
    }

    /// Adds the run's total to `runs`, if they admit a run that ended so.
    pub fn add_to(&mut self, runs: &mut Runs, outcome: &Outcome) {
        if !runs.admits(outcome) {
            return;
        }

        if self.manifest.per_thread {
            self.match_tasks(runs);
        }
        self.measure_total(Period::Total, outcome);
        runs.add(&RunTotal {
            manifest: &self.manifest,
            slots: &self.readings.slots,
            layout: &self.layout,
            measurements: &self.measurements,
            counting: self.frame.window.counting,
            outcome,
        });
    }

    /// The frame of the mean of `runs`, with a row for every thread or cgroup that any of them had.
    /// Metrics are computed from the means, so that they agree with the rows beside them.
    pub fn mean(&mut self, period: Period, runs: &Runs) -> &Frame {
        self.measure(period);
        self.add_rows_of(runs);

        let means: Vec<_> = self
            .layout
            .names
            .iter()
            .map(|name| runs.mean(name))
            .collect();
        self.measurements = means.iter().map(|mean| mean.measurement).collect();
        self.frame.window.counting = runs.counting();
        self.fill_frame(Some(runs));

        for (row, bound) in self.frame.rows.iter_mut().zip(&self.layout.rows) {
            let mean = &means[bound.sum];
            row.spread = Some(mean.spread);

            // Runs of different lengths may have the same rate, so a rate has a spread of its own.
            if bound.is_rate && row.measurement.value.number().is_some() {
                row.measurement = bound.in_its_unit(Measurement {
                    value: Value::Real(mean.rate),
                    ..mean.measurement
                });
                row.spread = Some(mean.rate_spread);
            }
        }
        self.frame.times = Some(runs.times());
        self.finished_frame(Some(runs))
    }

    /// The latest frame, for a region to add what only it knows, and the manifest behind it.
    pub(super) fn frame_mut(&mut self) -> (&mut Frame, &Manifest) {
        let frame = self.ranked_frame.as_mut().unwrap_or(&mut self.frame);
        (frame, &self.manifest)
    }

    /// The id that `thread` has in the runs that this one was added to.
    pub(super) fn matched_id(&self, thread: Tid) -> Tid {
        self.matched_ids.get(&thread).copied().unwrap_or(thread)
    }

    /// For how long the events were enabled, up to the latest tick.
    pub(super) fn counting(&self) -> Duration {
        self.readings.tick.counting
    }

    /// The frame as the view wants it. `runs` are those that it is the mean of, if it is a mean.
    fn finished_frame(&mut self, runs: Option<&Runs>) -> &Frame {
        if !self.view.ranking.is_wanted() {
            return &self.frame;
        }

        let whole = WholeFrame {
            frame: &self.frame,
            manifest: &self.manifest,
            layout: &self.layout,
            measurements: &self.measurements,
            runs,
        };
        self.ranked_frame.insert(rank(&whole, self.view.ranking))
    }

    fn update_layout(&mut self) {
        if !self.layout_is_stale {
            return;
        }

        let slots = &self.readings.slots;
        let layout = Layout::new(&self.manifest, slots, self.view, &mut self.frame);
        self.interval_slices
            .follow(&self.layout.names, &layout.names);
        self.total_slices.follow(&self.layout.names, &layout.names);

        self.layout = layout;
        self.layout_is_stale = false;
    }

    /// Gives this run's tasks the ids that they have in `runs`, so that they share those rows.
    fn match_tasks(&mut self, runs: &mut Runs) {
        self.readings.restore_archive();

        let new_ids = runs.tasks.translate(&mut self.manifest);
        for tracked in &mut self.readings.slots {
            if let Some(thread) = &mut tracked.slot.thread {
                *thread = new_ids.get(thread).copied().unwrap_or(*thread);
            }
        }

        self.matched_ids = new_ids;
        self.layout_is_stale = true;
    }

    fn add_rows_of(&mut self, runs: &Runs) {
        for slot in runs.slots_missing_from(&self.layout) {
            self.readings.add(None, slot);
            self.layout_is_stale = true;
        }

        if self.layout_is_stale {
            self.manifest.locations.extend(runs.locations.clone());
            self.manifest.thread_names.extend(runs.thread_names.clone());
            self.manifest
                .thread_origins
                .extend(runs.thread_origins.clone());
            self.update_layout();
        }
    }

    fn measure_total(&mut self, period: Period, outcome: &Outcome) {
        self.measure(period);

        if outcome.cut_off {
            for measurement in &mut self.measurements {
                measurement.gaps.insert(GapCause::CutOff);
            }
        }
    }

    /// Measures every sum over `period`, which ends at the latest tick.
    fn measure(&mut self, period: Period) {
        let is_interval = period == Period::Interval;
        if !is_interval {
            self.layout_is_stale |= self.readings.restore_archive();
        }
        self.update_layout();

        let (start, slices) = if is_interval {
            (self.readings.previous_tick, &self.interval_slices)
        } else {
            (SnapshotTime::default(), &self.total_slices)
        };
        let ends = |slot: usize| {
            let at_end = self.readings.at_tick[slot];
            if is_interval {
                (self.readings.at_previous_tick[slot], at_end)
            } else {
                (Reading::default(), at_end)
            }
        };

        self.measurements.clear();
        for (index, sum) in self.layout.sums.iter().enumerate() {
            let mut measurement = sum.measure(ends, !self.view.unscaled);

            if measurement.error == ErrorBar::Unknown
                && !self.view.unscaled
                && let Some(value) = measurement.value.number()
            {
                let deviation = |slice| slices.deviation(index, slice, &measurement);
                let bar = slices.error_bar(index, value, &measurement, deviation);
                measurement.error = bar.unwrap_or(ErrorBar::Unknown);
            }
            self.measurements.push(measurement);
        }

        let end = self.readings.tick;
        let started = self.manifest.started;
        self.frame.window = Window {
            end: end.time,
            wall_clock: started.checked_add(end.time).unwrap_or(started),
            counting: end.counting.saturating_sub(start.counting),
        };
        self.frame.period = period;
        self.frame.times = None;
    }

    /// Fills the frame's rows and metrics from the measurements, which are the means of `runs` if
    /// those are given.
    fn fill_frame(&mut self, runs: Option<&Runs>) {
        let frame = &mut self.frame;
        let is_interval = frame.period == Period::Interval;

        let mut has_hidden_rows = false;
        for (row, bound) in frame.rows.iter_mut().zip(&self.layout.rows) {
            row.measurement = bound.in_its_unit(self.measurements[bound.sum]);
            if bound.is_rate {
                let pass_length = self.layout.sums[bound.sum].pass_length;
                row.measurement = per_second(
                    row.measurement,
                    pass_length.unwrap_or(frame.window.counting),
                );
            }
            row.is_over = is_interval && bound.is_over(&row.measurement);
            row.hidden = row.is_over || (self.view.hide_zeros && is_whole_zero(&row.measurement));
            row.spread = self.manifest.repeated.then_some(0.0);
            has_hidden_rows |= row.hidden;
        }

        let slices = if is_interval {
            &self.interval_slices
        } else {
            &self.total_slices
        };
        let slices = (runs.is_none() && !slices.is_empty()).then_some(slices);

        for (metric, bound) in frame.metrics.iter_mut().zip(&self.layout.metrics) {
            let pass_length = match runs {
                Some(runs) => runs.pass_length(bound.metric()),
                None => bound.metric().pass_length,
            };
            let evaluator = Evaluator {
                sums: &self.layout.sums,
                measurements: &self.measurements,
                counting: pass_length.unwrap_or(frame.window.counting),
                slices,
            };
            (metric.measurement, metric.over_threshold) =
                evaluator.evaluate(bound, &mut self.stack);

            // A row of zero stays if a metric that was asked for has something to say beside it.
            let row = &mut frame.rows[metric.row];
            if has_hidden_rows && row.hidden && !metric.label.comment {
                let value = metric.measurement.value.or_idle_zero();
                row.hidden = value.is_none_or(|value| value == 0.0);
            }
        }
    }
}

/// Whether a row may be hidden as a zero. A partial zero may stand for any count.
fn is_whole_zero(measurement: &Measurement) -> bool {
    let value = measurement.value;
    value == Value::KernelOnly || (value.or_idle_zero() == Some(0.0) && !measurement.is_partial())
}

fn empty_frame(manifest: &Manifest, view: View) -> Frame {
    let scope = if manifest.regions {
        Scope::WholeRun
    } else {
        Scope::Unmarked
    };

    Frame {
        layout_id: LayoutId::default(),
        subject: manifest.subject.clone(),
        scope,
        period: Period::Total,
        window: Window {
            end: Duration::ZERO,
            wall_clock: manifest.started,
            counting: Duration::ZERO,
        },
        level: view.level,
        has_cgroups: manifest.for_each_cgroup,
        has_totals: view.totals,
        is_ranked: false,
        rows: Vec::new(),
        metrics: Vec::new(),
        pivot: None,
        times: None,
    }
}
