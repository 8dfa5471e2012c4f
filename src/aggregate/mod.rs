//! From snapshots to rows: subtract, scale, group by a key, evaluate metrics. It sees only the
//! stream, which is why a recording reports exactly as the live run did.

mod binding;
mod evaluate;
mod frame;
mod layout;
mod measure;
mod memory;
mod pivot;
mod place;
mod regions;
mod runs;
mod slices;
mod sum;
mod timeline;
mod trends;

use std::time::SystemTime;

use evaluate::Evaluator;
pub use frame::*;
use layout::Layout;
pub use measure::{Measure, MeasureKind, Position};
use memory::Memory;
pub use place::Level;
pub use regions::Regions;
pub use runs::Runs;
use sum::Sum;
pub use timeline::{Point, Timeline, Track};
pub use trends::{History, Trend, TrendKind, Trends};

use crate::stream::{Manifest, Merging, Outcome, Snapshot, Subject};

/// How slots become rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct View {
    pub level: Level,
    /// A row for each box of an uncore PMU.
    pub split_pmus: bool,
    /// One row for both types of core.
    pub merge_core_types: bool,
    /// With `percore`, each thread of a core has a row with the core's total.
    pub show_core_threads: bool,
    /// Counts stay as they were read, however long they were multiplexed.
    pub unscaled: bool,
    pub hide_zeros: bool,
    pub metrics_only: bool,
}

impl View {
    /// Whether the parts of a series share a row.
    pub fn merges(&self, merging: Merging) -> bool {
        match merging {
            Merging::Summed => !self.split_pmus,
            Merging::ByCoreType => self.merge_core_types,
            Merging::Never => false,
        }
    }

    /// As in perf, a whole machine's threads hide their zeros unasked: most of them sleep.
    pub fn hides_zeros_of(&self, subject: &Subject) -> bool {
        self.hide_zeros || (self.level == Level::Thread && *subject == Subject::System)
    }
}

pub struct Aggregator {
    view: View,
    started: SystemTime,
    /// Every row has a spread, because there are several runs.
    repeated: bool,
    layout: Layout,
    frame: Frame,
    /// By sum, for the window in the frame.
    figures: Vec<Measurement>,
    memory: Memory,
    stack: Vec<f64>,
}

/// What the sums were made from.
#[derive(Clone, Copy)]
enum Basis<'a> {
    /// Those of the window that the slices cover.
    Readings,
    Means(&'a Runs),
}

impl Aggregator {
    pub fn new(manifest: &Manifest, view: View) -> Self {
        let view = View {
            hide_zeros: view.hides_zeros_of(&manifest.subject),
            ..view
        };
        let (layout, rows, metrics) = layout::build(manifest, view);
        let frame = Frame {
            edition: LayoutId::default(),
            subject: manifest.subject.clone(),
            scope: if manifest.regions {
                Scope::WholeRun
            } else {
                Scope::Unmarked
            },
            period: Period::Total,
            window: Window {
                end: Default::default(),
                wall_clock: manifest.started,
                counting: Default::default(),
            },
            level: view.level,
            has_cgroups: !manifest.cgroups.is_empty(),
            pivot: view.metrics_only.then(|| pivot::pivot(&rows, &metrics)),
            rows,
            metrics,
            times: None,
        };
        Self {
            view,
            started: manifest.started,
            repeated: manifest.repeated,
            layout,
            frame,
            figures: Vec::new(),
            memory: Memory::default(),
            stack: Vec::new(),
        }
    }

    /// Lays the same readings out anew.
    pub fn revise(&mut self, manifest: &Manifest) {
        let old = std::mem::replace(self, Self::new(manifest, self.view));
        self.memory = old.memory;
        self.memory.renumber(&old.layout.names, &self.layout.names);
    }

    pub fn observe(&mut self, snapshot: &Snapshot) {
        self.memory.observe(&self.layout.sums, snapshot);
    }

    /// From the tick before the latest to the latest.
    pub fn interval(&mut self) -> &Frame {
        self.measure(Period::Interval);
        self.derive(Basis::Readings);
        &self.frame
    }

    /// For each row, its figure from the latest tick to `now`, without an error bar.
    pub fn since_tick(&self, now: &Snapshot) -> impl Iterator<Item = Measurement> {
        self.layout.rows.iter().map(|source| {
            let sum = &self.layout.sums[source.sum];
            source.in_its_unit(sum.measure(
                &self.memory.tick.readings,
                &now.readings,
                !self.view.unscaled,
            ))
        })
    }

    /// From the beginning to the latest tick. `period` says how it is headed.
    pub fn total(&mut self, period: Period, outcome: &Outcome) -> &Frame {
        self.measure(period);
        self.derive(Basis::Readings);
        let usage = outcome
            .exit
            .filter(|_| matches!(self.frame.subject, Subject::Command(_)) && !outcome.outlasted);
        self.frame.times = Some(Times {
            elapsed: vec![outcome.elapsed],
            mean: outcome.elapsed.as_secs_f64(),
            standard_error: 0.0,
            usage,
        });
        &self.frame
    }

    pub fn add_to(&mut self, runs: &mut Runs, outcome: &Outcome) {
        if runs.admits(outcome) {
            self.measure(Period::Total);
            runs.add(
                &self.layout,
                &self.figures,
                self.frame.window.counting,
                outcome,
            );
        }
    }

    /// Metrics are computed from the means, so that they agree with the rows beside them.
    pub fn mean(&mut self, period: Period, runs: &Runs) -> &Frame {
        self.measure(period);
        let means = Vec::from_iter(self.layout.names.iter().map(|name| runs.mean(name)));
        self.figures = means.iter().map(|mean| mean.figure).collect();
        self.frame.window.counting = runs.counting();
        self.derive(Basis::Means(runs));
        for (row, source) in self.frame.rows.iter_mut().zip(&self.layout.rows) {
            row.spread = Some(means[source.sum].spread);
        }
        self.frame.times = Some(runs.times());
        &self.frame
    }

    fn measure(&mut self, period: Period) {
        let (earlier, later) = (self.memory.start_of(period), &self.memory.tick);
        let slices = self.memory.slices_of(period);
        let measure = |(index, sum): (usize, &Sum)| {
            let mut figure = sum.measure(&earlier.readings, &later.readings, !self.view.unscaled);
            if let (ErrorBar::Unknown, Some(value), false) =
                (figure.error, figure.value.number(), self.view.unscaled)
            {
                let bar = slices.error_bar(index, value, &figure, |slice| {
                    slices.deviation(index, slice, &figure)
                });
                figure.error = bar.unwrap_or(ErrorBar::Unknown);
            }
            figure
        };
        self.figures.clear();
        self.figures
            .extend(self.layout.sums.iter().enumerate().map(measure));
        let wall_clock = self.started.checked_add(later.time).unwrap_or(self.started);
        self.frame.window = Window {
            end: later.time,
            wall_clock,
            counting: later.counting.saturating_sub(earlier.counting),
        };
        (self.frame.period, self.frame.times) = (period, None);
    }

    /// Fills the frame from the sums.
    fn derive(&mut self, basis: Basis) {
        let is_interval = self.frame.period == Period::Interval;
        for (row, source) in self.frame.rows.iter_mut().zip(&self.layout.rows) {
            row.figure = source.in_its_unit(self.figures[source.sum]);
            row.is_over = source.cgroup_removed && is_interval && row.figure.running == 0;
            row.hidden = row.is_over
                || (self.view.hide_zeros && row.figure.value.or_idle_zero() == Some(0.0));
            row.spread = self.repeated.then_some(0.0);
        }
        let slices = self.memory.slices_of(self.frame.period);
        let slices = (matches!(basis, Basis::Readings) && !slices.is_empty()).then_some(slices);
        for (metric, source) in self.frame.metrics.iter_mut().zip(&self.layout.metrics) {
            let pass_length = match basis {
                Basis::Readings => source.recipe.pass_length,
                Basis::Means(runs) => runs.pass_length(&source.recipe),
            };
            let counting = pass_length.unwrap_or(self.frame.window.counting);
            let evaluator = Evaluator {
                layout: &self.layout,
                figures: &self.figures,
                counting,
                slices,
            };
            (metric.figure, metric.concern) = evaluator.evaluate(source, &mut self.stack);
            // A zero that carries a metric that was asked for stays.
            let says_nothing = || {
                metric
                    .figure
                    .value
                    .or_idle_zero()
                    .is_none_or(|value| value == 0.0)
            };
            let hidden = &mut self.frame.rows[metric.row].hidden;
            *hidden = *hidden && (metric.label.comment || says_nothing());
        }
    }
}
