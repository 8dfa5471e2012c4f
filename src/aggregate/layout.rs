//! Works out which slots feed which rows and metrics. That is done once for a set of slots, so a
//! tick is only additions.

use super::binding::{BoundMetric, bind_metrics};
use super::frame::{Frame, LayoutId, Row};
use super::grouping::{SumBuilder, SumName};
use super::measurement::{Measurement, Value};
use super::pivot::pivot;
use super::rates::rate_unit;
use super::readings::TrackedSlot;
use super::rows::{Breadth, RowPlan, plan_rows};
use super::sum::Sum;
use super::view::View;
use crate::stream::{Level, Manifest};

/// The way from slots to the rows and metrics of a frame.
#[derive(Default)]
pub(super) struct Layout {
    pub sums: Vec<Sum>,
    /// The name of each sum.
    pub names: Vec<SumName>,
    /// In the order of the frame's rows.
    pub rows: Vec<BoundRow>,
    /// In the order of the frame's metrics.
    pub metrics: Vec<BoundMetric>,
}

/// Where an event row gets its value.
pub(super) struct BoundRow {
    /// The index of its sum.
    pub sum: usize,
    /// The index of its series, and that of its first part there.
    pub series: usize,
    pub first_part: usize,
    /// It is of one of the view's places, and no total.
    pub is_detail: bool,
    scale: f64,
    /// Its count is to be divided by the time.
    pub is_rate: bool,
    /// All its slots are retired.
    is_retired: bool,
    /// No earlier interval had it.
    is_new: bool,
}

impl BoundRow {
    /// Whether its cgroup or task has ended, and `interval` has nothing to tell of it. A cgroup that
    /// came and went within the interval is worth a row even if it was idle.
    pub fn is_over(&self, interval: &Measurement) -> bool {
        let is_new_and_idle = self.is_new && interval.value == Value::Idle;
        self.is_retired && interval.running == 0 && interval.gaps.is_empty() && !is_new_and_idle
    }

    /// The measurement of its sum, in the row's unit.
    #[inline]
    pub fn in_its_unit(&self, mut measurement: Measurement) -> Measurement {
        if self.scale != 1.0
            && let Some(count) = measurement.value.number()
        {
            measurement.value = Value::Real(count * self.scale);
        }
        measurement
    }
}

impl Layout {
    /// Lays `slots` out under `view`, and gives `frame` the rows and metrics that result.
    pub fn new(manifest: &Manifest, slots: &[TrackedSlot], view: View, frame: &mut Frame) -> Self {
        let mut sums = SumBuilder::new(manifest, slots);
        let plans = plan_rows(manifest, view, &mut sums);

        let mut rows = Vec::with_capacity(plans.len());
        frame.rows.clear();
        for plan in &plans {
            let members = &sums.sums[plan.sum].slots;
            let is_retired = |&index: &usize| slots[index].is_retired();

            rows.push(BoundRow {
                sum: plan.sum,
                series: plan.series,
                first_part: plan.first_part,
                is_detail: is_detail(view, plan),
                scale: plan.parts[0].scale,
                is_rate: is_rate(view, &sums.sums[plan.sum]),
                is_retired: !members.is_empty() && members.iter().all(is_retired),
                is_new: members
                    .iter()
                    .all(|&index| !slots[index].has_outlived_a_tick),
            });
            frame.rows.push(blank_row(manifest, view, plan, &mut sums));
        }

        let (metrics, metric_rows) =
            bind_metrics(manifest, view, &mut sums, &plans, &mut frame.rows);
        frame.metrics = metric_rows;
        frame.pivot = view
            .metrics_only
            .then(|| pivot(view, &plans, &frame.metrics));
        frame.has_cgroups |= sums.has_cgroups();
        frame.layout_id = LayoutId::unique();

        Self {
            sums: sums.sums,
            names: sums.names,
            rows,
            metrics,
        }
    }
}

fn is_detail(view: View, plan: &RowPlan) -> bool {
    match plan.shown_in.place.level {
        level if level == view.level => true,
        Level::All => false,
        _ => plan.breadth(view) == Breadth::Detail,
    }
}

/// A gauge's level is not counted over time, so it has no rate.
fn is_rate(view: View, sum: &Sum) -> bool {
    view.rates && sum.gauge.is_none()
}

fn blank_row(manifest: &Manifest, view: View, plan: &RowPlan, sums: &mut SumBuilder) -> Row {
    let series = &manifest.series[plan.series];
    let part = &plan.parts[0];
    let name = if plan.is_merged {
        &series.name
    } else {
        &part.label
    };

    let key = sums.key(plan.shown_in);
    let sum = &sums.sums[plan.sum];
    let is_rate = is_rate(view, sum);

    Row {
        key,
        places: sum.places.max(sum.slots.len()),
        processes: (view.level == Level::Comm).then(|| sums.processes_in(plan.shown_in.place)),
        name: name.clone(),
        unit: if is_rate {
            rate_unit(&part.unit)
        } else {
            part.unit.clone()
        },
        pmu: (plan.parts.len() == 1).then(|| manifest.events[part.event.0].pmu.clone()),
        fractional: is_rate || part.scale.fract() != 0.0,
        gauge: is_rate || sum.gauge.is_some(),
        adds_up: sum.gauge.is_none(),
        is_one_box: plan.is_one_box,
        kernel_only: sum.kernel_only,
        measurement: Measurement::default(),
        spread: None,
        extremes: None,
        in_region: None,
        is_over: false,
        hidden: false,
        metrics: 0..0,
    }
}
