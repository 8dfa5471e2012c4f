//! Topdown metrics drawn as a tree, with the path to the bottleneck and the next step to take.

use super::{Style, marks};
use crate::aggregate::Frame;
use crate::format::Text;
use crate::format::topdown::{TopdownNode, TopdownTree};

const NAME_WIDTH: usize = 36;
const SHARE_WIDTH: usize = 7;
const BAR_WIDTH: f64 = 25.0;
/// Vendors' trees have six levels. A recording may claim any number.
const MAX_INDENTED_DEPTH: usize = 12;
/// With more places than this, such as one for each CPU, the rows are easier to read than trees.
const MAX_TREES_BELOW_ROWS: usize = 8;

/// Writes the trees of a frame whose values have already been printed as rows.
pub(super) fn write_below_rows(frame: &Frame, style: &Style, out: &mut Text) {
    let trees = TopdownTree::all_of(frame);
    if trees.len() > MAX_TREES_BELOW_ROWS {
        return;
    }

    for tree in &trees {
        if tree.counted_nodes().count() > 1 {
            write_tree(tree, style, out);
        }
    }
}

fn write_tree(tree: &TopdownTree, style: &Style, out: &mut Text) {
    out.push("\n Where the pipeline's slots went");
    let cgroup = tree.key.cgroup.as_deref().unwrap_or_default();
    for part in [&tree.key.label, cgroup, tree.pmu.unwrap_or_default()] {
        if !part.is_empty() {
            out.push(", ").name(part);
        }
    }
    out.push(":\n\n");

    for node in &tree.nodes {
        write_node(node, style, out);
    }

    if let Some(group) = tree.next_group() {
        out.push("\n   To look into the bottleneck: -M ");
        out.name(group).push("\n");
    }
}

fn write_node(node: &TopdownNode, style: &Style, out: &mut Text) {
    let metric = node.metric;
    let start = out.mark();
    out.left(3 + 2 * node.depth.min(MAX_INDENTED_DEPTH), "");
    out.name(&metric.label.name).pad_to(start, NAME_WIDTH);

    style.metric(metric, SHARE_WIDTH, out);
    out.push_if(node.share().is_some(), "% ");
    if let Some(share) = node.sound_share() {
        let length = (share / 100.0 * BAR_WIDTH).round() as usize;
        out.push(&"█".repeat(length));
    }

    marks::write_for_metric(metric, None, style, out);
    out.push_if(node.is_bottleneck, "  <== bottleneck");
    out.push("\n");
}
