//! Topdown metrics drawn as a tree, with the path to the bottleneck and the next step to take.

use std::collections::HashSet;

use super::{Style, marks, prefix};
use crate::aggregate::{Frame, MetricRow, Period};
use crate::format::Text;
use crate::format::topdown::{TopdownNode, TopdownTree};

const NAME_WIDTH: usize = 36;
const SHARE_WIDTH: usize = 7;
const VALUE_WIDTH: usize = 18;
const BAR_WIDTH: f64 = 25.0;
/// Vendors' trees have six levels. A recording may claim any number.
const MAX_INDENTED_DEPTH: usize = 12;
/// With more places than this, such as one for each CPU, the rows are easier to read than trees.
const MAX_TREES_BELOW_ROWS: usize = 8;

/// Levels 1 and 2 have 12 metrics, and scripts read their table. Level 3 would make it 800 columns wide.
const MAX_TOPDOWN_COLUMNS: usize = 12;

/// Whether `frame` is a table of metrics with too many topdown columns to be read.
pub(super) fn replaces_table(frame: &Frame) -> bool {
    let Some(pivot) = &frame.pivot else {
        return false;
    };
    if pivot.columns.len() <= MAX_TOPDOWN_COLUMNS {
        return false;
    }

    // On a hybrid CPU, each core type has a column of the same name.
    let columns = pivot.columns.iter();
    let topdown = columns.filter(|column| column.topdown.is_some());
    let names: HashSet<&str> = topdown.map(|column| &*column.name).collect();
    names.len() > MAX_TOPDOWN_COLUMNS
}

/// Writes all metrics of `frame`: its trees, and then a line for each metric that is in none.
pub(super) fn write_in_place_of_table(frame: &Frame, style: &Style, out: &mut Text) {
    let is_shown = |metric: &MetricRow| metric.is_shown() && !frame.rows[metric.row].hidden;
    let mut in_trees = HashSet::new();

    for tree in &TopdownTree::all_of(frame) {
        in_trees.extend(tree.nodes.iter().map(|node| node.index));
        if tree.nodes.iter().any(|node| is_shown(node.metric)) {
            write_tree(frame, tree, style, out);
        }
    }

    let mut is_first = true;
    for (index, metric) in frame.metrics.iter().enumerate() {
        if in_trees.contains(&index) || !is_shown(metric) {
            continue;
        }

        out.push_if(is_first, "\n");
        prefix::write(frame, &frame.rows[metric.row], style, out);
        if let Some(cgroup) = &frame.rows[metric.row].key.cgroup {
            out.name(cgroup).push(" ");
        }
        style.metric(metric, VALUE_WIDTH, out);
        out.push(" ").name(&metric.label.title);
        marks::write_for_metric(metric, None, style, out);
        out.push("\n");
        is_first = false;
    }
}

/// Writes the trees of a frame whose values have already been printed as rows.
pub(super) fn write_below_rows(frame: &Frame, style: &Style, out: &mut Text) {
    let trees = TopdownTree::all_of(frame);
    if trees.len() > MAX_TREES_BELOW_ROWS {
        return;
    }

    for tree in &trees {
        if tree.counted_nodes().count() > 1 {
            write_tree(frame, tree, style, out);
        }
    }
}

fn write_tree(frame: &Frame, tree: &TopdownTree, style: &Style, out: &mut Text) {
    out.push("\n Where the pipeline's slots went");
    let cgroup = tree.key.cgroup.as_deref().unwrap_or_default();
    for part in [&tree.key.label, cgroup, tree.pmu.unwrap_or_default()] {
        if !part.is_empty() {
            out.push(", ").name(part);
        }
    }
    if frame.period == Period::Interval {
        if let Some(region) = frame.region() {
            out.push(", region '").name(&region.name).push("'");
        }
        style.number(0, out.push(", at "), |out| out.seconds(frame.window.end));
        out.push(" seconds");
    }
    out.push(":\n\n");

    for node in &tree.nodes {
        write_node(node, style, out);
    }

    if let Some(group) = tree.next_group()
        && style.terminal
    {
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
