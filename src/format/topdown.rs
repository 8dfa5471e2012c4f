//! The topdown metrics of a frame as trees, with the path to the bottleneck. The human report and
//! the page both draw these.

use std::collections::HashMap;

use super::group_by_key;
use crate::aggregate::{Frame, Key, MetricRow};
use crate::stream::Topdown;

/// The breakdown of the pipeline's slots in one place, on one type of core.
pub(super) struct TopdownTree<'f> {
    /// The place.
    pub key: &'f Key,
    /// The core type, on a hybrid CPU.
    pub pmu: Option<&'f str>,
    /// In depth-first order, with the largest of a node's children first.
    pub nodes: Vec<TopdownNode<'f>>,
}

/// One metric in a [`TopdownTree`].
#[derive(Clone, Copy)]
pub(super) struct TopdownNode<'f> {
    /// The metric, whose value is a percentage.
    pub metric: &'f MetricRow,
    /// Its index among the frame's metrics.
    pub index: usize,
    /// How many of its ancestors are in the tree.
    pub depth: usize,
    /// It is on the path that follows the largest loss of slots from level to level.
    pub is_bottleneck: bool,
    topdown: &'f Topdown,
}

impl<'f> TopdownNode<'f> {
    /// The name of its parent, which need not have been measured.
    pub fn parent(&self) -> Option<&'f str> {
        self.topdown.parent.as_deref()
    }

    /// Its percentage, if it has one.
    pub fn share(&self) -> Option<f64> {
        self.metric.measurement.value.number()
    }

    /// Its percentage, unless that is out of range or computed from partial counts.
    pub fn sound_share(&self) -> Option<f64> {
        if self.metric.is_out_of_range() || self.metric.measurement.is_partial() {
            return None;
        }
        self.share()
    }
}

impl<'f> TopdownTree<'f> {
    /// The trees of `frame`, in the order of its rows.
    pub fn all_of(frame: &'f Frame) -> Vec<Self> {
        let mut nodes = Vec::new();
        for (index, metric) in frame.metrics.iter().enumerate() {
            if let Some(topdown) = &metric.label.topdown
                && metric.label.is_share()
            {
                nodes.push(TopdownNode {
                    metric,
                    index,
                    depth: 0,
                    is_bottleneck: false,
                    topdown,
                });
            }
        }

        let place_of = |node: &TopdownNode<'f>| {
            let key: &Key = &frame.rows[node.metric.row].key;
            (key, node.metric.label.pmu.as_deref())
        };
        group_by_key(nodes, place_of)
            .into_iter()
            .map(|nodes| {
                let (key, pmu) = place_of(&nodes[0]);
                let nodes = depth_first(nodes);
                Self { key, pmu, nodes }
            })
            .collect()
    }

    /// The nodes that have a value.
    pub fn counted_nodes(&self) -> impl Iterator<Item = &TopdownNode<'f>> {
        self.nodes.iter().filter(|node| node.share().is_some())
    }

    /// The metric group that breaks down the deepest bottleneck, if there is one.
    pub fn next_group(&self) -> Option<&'f str> {
        let deepest = self.nodes.iter().rfind(|node| node.is_bottleneck)?;
        deepest.topdown.children.as_deref()
    }
}

/// Puts the nodes of one tree in order, and sets their depth and the path to the bottleneck.
fn depth_first(mut nodes: Vec<TopdownNode>) -> Vec<TopdownNode> {
    let size = |node: &TopdownNode| node.share().unwrap_or(f64::NEG_INFINITY);
    nodes.sort_by(|a, b| size(b).total_cmp(&size(a)));

    let mut children: HashMap<&str, Vec<TopdownNode>> = nodes
        .iter()
        .map(|node| (&*node.metric.label.name, Vec::new()))
        .collect();
    let mut roots = Vec::new();
    for &node in &nodes {
        match node.parent().and_then(|parent| children.get_mut(parent)) {
            Some(siblings) => siblings.push(node),
            None => roots.push(node),
        }
    }

    let mut ordered = Vec::with_capacity(nodes.len());
    mark_bottleneck(&mut roots);
    let mut stack: Vec<TopdownNode> = roots.into_iter().rev().collect();
    while let Some(node) = stack.pop() {
        let mut below = children
            .remove(&*node.metric.label.name)
            .unwrap_or_default();
        if node.is_bottleneck {
            mark_bottleneck(&mut below);
        }

        let depth = node.depth + 1;
        stack.extend(
            below
                .iter()
                .rev()
                .map(|&child| TopdownNode { depth, ..child }),
        );
        ordered.push(node);
    }

    // A table may make metrics one another's parents. No root leads to those, so they come last.
    for node in &nodes {
        let unreached = children.remove(&*node.metric.label.name);
        ordered.extend(unreached.unwrap_or_default());
    }
    ordered
}

/// Marks the largest loss among `siblings`, which are sorted by falling share. Slots that retire are
/// no loss. If the largest loss cannot be trusted, none is marked.
fn mark_bottleneck(siblings: &mut [TopdownNode]) {
    let largest_loss = siblings.iter_mut().find(|node| !node.topdown.useful_work);

    if let Some(node) = largest_loss {
        node.is_bottleneck = node.sound_share().is_some_and(|share| share > 0.0);
    }
}
