//! Follows the largest loss of pipeline slots down the topdown tree, for as long as it is clear.

use super::findings::{Diagnosis, Share};
use crate::aggregate::{ErrorBar, Frame, MetricRow};
use crate::stream::Topdown;

/// How many levels of the tree are followed.
const LEVELS: usize = 2;
/// A smaller loss at level 1, in percent of the slots, is no bottleneck.
const MIN_LOSS: f64 = 15.0;
/// The largest loss must lead by this many points, and by more than the error bars.
const MIN_LEAD: f64 = 2.0;
/// What is allowed for an unknown error bar, as a share of the value.
const ASSUMED_ERROR: f64 = 0.1;
/// By this share, the parts of a node may miss the node itself.
const SUM_TOLERANCE: f64 = 0.25;

/// A topdown metric that has a value.
#[derive(Clone, Copy)]
struct PipelineNode<'f> {
    metric: &'f MetricRow,
    topdown: &'f Topdown,
    percent: f64,
}

/// Adds the topdown levels to `diagnosis`. Returns the metric group that breaks its last cause
/// down, if there is one that was not counted.
pub(super) fn follow<'f>(total: &'f Frame, diagnosis: &mut Diagnosis) -> Option<&'f str> {
    let nodes = nodes_of_busiest_core_type(total, diagnosis);
    let mut last: Option<PipelineNode> = None;

    for _ in 0..LEVELS {
        let parent_name = last.map(|node| node.name());
        let mut parts = nodes.clone();
        parts.retain(|node| node.topdown.parent.as_deref() == parent_name);
        parts.sort_by(|a, b| b.percent.total_cmp(&a.percent));

        if parts.is_empty() {
            diagnosis.remark(match parent_name {
                None => "There are no topdown counts to say more; they need a hardware PMU that has them.",
                Some(_) => "There are no counts of the next topdown level.",
            });
            return None;
        }

        diagnosis.add_parts(parts.iter().map(PipelineNode::share).collect());
        let cause = choose(&parts, last, diagnosis)?;
        diagnosis.descend(cause.name());
        last = Some(cause);
    }
    last?.topdown.children.as_deref()
}

/// On a hybrid CPU, each core type has a tree. The one on which the tasks ran longest is taken.
fn nodes_of_busiest_core_type<'f>(
    total: &'f Frame,
    diagnosis: &mut Diagnosis,
) -> Vec<PipelineNode<'f>> {
    let mut nodes: Vec<_> = total.metrics.iter().filter_map(PipelineNode::of).collect();

    let busiest = nodes
        .iter()
        .max_by_key(|node| node.metric.measurement.running);
    if let Some(core_type) = busiest.and_then(|node| node.metric.label.pmu.as_ref()) {
        nodes.retain(|node| node.metric.label.pmu.as_ref() == Some(core_type));
        diagnosis.remark(format!(
            "The slots are those of {core_type}, where it ran most."
        ));
    }
    nodes
}

/// The cause among the `parts` of `parent`, which are sorted by falling share. If there is none, a
/// remark says why.
fn choose<'f>(
    parts: &[PipelineNode<'f>],
    parent: Option<PipelineNode>,
    diagnosis: &mut Diagnosis,
) -> Option<PipelineNode<'f>> {
    let whole = parent.map_or(100.0, |parent| parent.percent);
    let sum: f64 = parts.iter().map(|node| node.percent).sum();
    let is_unsound =
        |node: &PipelineNode| node.metric.is_out_of_range() || node.metric.measurement.is_partial();
    if parts.iter().any(is_unsound) || (sum - whole).abs() > SUM_TOLERANCE * whole {
        diagnosis.remark(
            "The last shares of slots are incomplete or do not add up, so they support no finding.",
        );
        return None;
    }

    // Retiring is followed only if nothing is lost that matters, and then all its parts compete.
    let mut rivals: Vec<_> = parts.to_vec();
    let has_loss = |node: &PipelineNode| !node.topdown.useful_work && node.percent >= MIN_LOSS;
    if parent.is_none() {
        let follows_loss = parts.iter().any(has_loss);
        rivals.retain(|node| node.topdown.useful_work != follows_loss);
    }

    if let [first, second, ..] = &rivals[..] {
        let errors = first.assumed_error() + second.assumed_error();
        if first.percent - second.percent < errors.max(MIN_LEAD) {
            let (first, second) = (first.name(), second.name());
            diagnosis.remark(format!(
                "{first} and {second} are too close to choose between."
            ));
            diagnosis.needs_exact_counts = errors > MIN_LEAD;
            return None;
        }
    }
    rivals.first().copied()
}

impl<'f> PipelineNode<'f> {
    fn of(metric: &'f MetricRow) -> Option<Self> {
        if !metric.label.is_share() {
            return None;
        }

        Some(Self {
            metric,
            topdown: metric.label.topdown.as_ref()?,
            percent: metric.measurement.value.number()?,
        })
    }

    fn name(&self) -> &'f str {
        &self.metric.label.name
    }

    /// In percentage points.
    fn error(&self) -> Option<f64> {
        match self.metric.measurement.error {
            ErrorBar::Exact => Some(0.0),
            ErrorBar::Percent(percent) => Some(self.percent.abs() * percent / 100.0),
            ErrorBar::Unknown => None,
        }
    }

    fn assumed_error(&self) -> f64 {
        self.error().unwrap_or(self.percent * ASSUMED_ERROR)
    }

    fn share(&self) -> Share {
        Share {
            name: self.name().to_owned(),
            depth: 0,
            percent: self.percent,
            error: self.error(),
            is_of_slots: true,
            is_partial: self.metric.measurement.is_partial(),
        }
    }
}
