//! Topdown metrics as a tree, with the path to the bottleneck marked and the next step to take.

use super::{Text, gather};
use crate::aggregate::{Frame, MetricRow};

const NAME_WIDTH: usize = 36;
const BAR_WIDTH: f64 = 25.0;
/// With more places than this, such as one for each CPU, the rows are easier to read than trees.
const MAX_TREES: usize = 8;

struct Node<'f> {
    metric: &'f MetricRow,
    share: f64,
    parent: Option<&'f str>,
    children: Option<&'f str>,
}

impl Node<'_> {
    /// Slots that retire are no bottleneck, however many they are.
    fn is_useful_work(&self) -> bool {
        let retires = |name: &str| name.to_lowercase().contains("retiring");
        retires(&self.metric.label.name) || self.parent.is_some_and(retires)
    }
}

pub(super) fn trees(frame: &Frame, out: &mut Text) {
    let nodes = frame
        .metrics
        .iter()
        .filter(|metric| metric.label.is_share())
        .filter_map(|metric| {
            let (place, share) = (
                metric.label.topdown.as_ref()?,
                metric.figure.value.number()?,
            );
            Some(Node {
                metric,
                share,
                parent: place.parent.as_deref(),
                children: place.children.as_deref(),
            })
        });
    let trees = gather(nodes, |node| {
        (&frame.rows[node.metric.row].key, &node.metric.label.pmu)
    });
    if trees.len() <= MAX_TREES {
        trees
            .iter()
            .filter(|nodes| nodes.len() > 1)
            .for_each(|nodes| write_tree(frame, nodes, out));
    }
}

fn write_tree(frame: &Frame, nodes: &[Node], out: &mut Text) {
    let (first, key) = (nodes[0].metric, &frame.rows[nodes[0].metric.row].key);
    out.push("\n Where the pipeline's slots went");
    for part in [
        Some(&key.label),
        key.cgroup.as_ref(),
        first.label.pmu.as_ref(),
    ]
    .into_iter()
    .flatten()
    .filter(|part| !part.is_empty())
    {
        out.push(", ").name(part);
    }
    out.push(":\n\n");
    let is_shown = |name: &str| nodes.iter().any(|node| node.metric.label.name == name);
    let roots = Vec::from_iter(
        nodes
            .iter()
            .filter(|node| !node.parent.is_some_and(is_shown)),
    );
    if let Some(group) =
        write_level(nodes, roots, 1, true, out).and_then(|bottleneck| bottleneck.children)
    {
        out.push("\n   To look into the bottleneck: -M ")
            .name(group)
            .push("\n");
    }
}

/// Returns the deepest node on the path to the bottleneck, if that leads through this level.
fn write_level<'n>(
    nodes: &'n [Node],
    mut level: Vec<&'n Node>,
    depth: usize,
    on_path: bool,
    out: &mut Text,
) -> Option<&'n Node<'n>> {
    level.sort_by(|a, b| b.share.total_cmp(&a.share));
    let worst = level
        .iter()
        .position(|node| !node.is_useful_work())
        .filter(|_| on_path);
    let mut bottleneck = None;
    for (position, node) in level.into_iter().enumerate() {
        let (name, is_worst) = (&node.metric.label.name, worst == Some(position));
        let start = out.mark();
        out.left(1 + 2 * depth, "")
            .name(name)
            .pad_to(start, NAME_WIDTH)
            .right(7, |out| out.fixed(node.share, 1))
            .push("% ");
        let bar = "█".repeat((node.share.clamp(0.0, 100.0) / 100.0 * BAR_WIDTH).round() as usize);
        out.push(&bar)
            .push(if is_worst { "  <== bottleneck\n" } else { "\n" });
        let children = nodes
            .iter()
            .filter(|child| child.parent == Some(name) && depth < nodes.len())
            .collect();
        bottleneck = bottleneck
            .or(write_level(nodes, children, depth + 1, is_worst, out))
            .or(is_worst.then_some(node));
    }
    bottleneck
}
