//! Topdown metrics as stacks: the children of one node side by side, in total and over time.

use std::collections::HashMap;

use super::data::PageData;
use super::document::{COLOURS, escaped, keep_first, write_legend};
use super::plot::USUAL_HEIGHT;
use super::time_chart::{TimeChart, partial_caption};
use crate::aggregate::{ErrorBar, Measure, Position, Track};
use crate::format::number::DisplayUnit;
use crate::format::status::metric_status;
use crate::format::topdown::{TopdownNode, TopdownTree};
use crate::format::{Text, group_by_key};

const MAX_STACKS: usize = 64;
const MAX_CHARTS: usize = 4;

/// The children of one node in one place.
struct Stack<'f> {
    /// HTML that names the place and the parent.
    title: String,
    /// In the order of the frame's metrics, so that each has the same colour in every place.
    nodes: Vec<TopdownNode<'f>>,
    /// Its position in the depth-first order of all trees.
    order: usize,
}

impl Stack<'_> {
    fn has_bottleneck(&self) -> bool {
        self.nodes.iter().any(|node| node.is_bottleneck)
    }
}

/// Writes the section on the pipeline's slots, if there are topdown metrics.
pub fn write_section(data: &PageData, out: &mut Text) {
    let trees = TopdownTree::all_of(data.total);
    let mut stacks = stacks(&trees);
    if stacks.is_empty() {
        return;
    }

    out.push("<h2>Where the pipeline's slots went</h2>\n");
    keep_most_important(&mut stacks, MAX_STACKS, "breakdowns", out);
    out.push("<div class=sheet><table>\n");
    for stack in &stacks {
        write_bar(stack, out);
    }
    out.push("</table></div>\n");

    if data.interval.is_none() {
        return;
    }
    keep_most_important(&mut stacks, MAX_CHARTS, "breakdowns over time", out);
    let tracks = tracks_by_metric(data);
    out.push("<div class=grid>\n");
    for stack in &stacks {
        let nodes = stack.nodes.iter();
        let tracks: Vec<&Track> = nodes
            .filter_map(|node| tracks.get(&node.index).copied())
            .collect();
        write_chart(data, &stack.title, &tracks, out);
    }
    out.push("</div>\n");
}

/// The stacks in tree order: each follows the stack that holds its parent.
fn stacks<'f>(trees: &[TopdownTree<'f>]) -> Vec<Stack<'f>> {
    let mut stacks = Vec::new();

    for tree in trees {
        let counted: Vec<TopdownNode> = tree.counted_nodes().copied().collect();
        if counted.len() < 2 {
            continue;
        }

        for mut nodes in group_by_key(counted, TopdownNode::parent) {
            nodes.sort_by_key(|node| node.index);

            let cgroup = tree.key.cgroup.as_deref().unwrap_or_default();
            let place = format!("{} {cgroup}", tree.key.label);
            let parent = nodes[0].parent().unwrap_or("all slots");
            let mut title = format!("{} {parent}", place.trim());
            if let Some(pmu) = tree.pmu {
                title += &format!(" [{pmu}]");
            }

            stacks.push(Stack {
                title: escaped(title.trim_start()),
                nodes,
                order: stacks.len(),
            });
        }
    }
    stacks
}

/// Keeps `max` stacks in their order. The paths to the bottlenecks are the last to be left out.
fn keep_most_important(stacks: &mut Vec<Stack>, max: usize, what: &str, out: &mut Text) {
    let on_path = stacks.iter().filter(|stack| stack.has_bottleneck()).count();
    // A whole path, of which vendors' trees have up to six levels, is worth more than the limit.
    let max = max.max(on_path.min(6));

    stacks.sort_by_key(|stack| (!stack.has_bottleneck(), stack.nodes[0].depth));
    keep_first(stacks, max, what, out);
    stacks.sort_by_key(|stack| stack.order);
}

fn write_bar(stack: &Stack, out: &mut Text) {
    let indent = 7 + 14 * stack.nodes[0].depth.min(6);
    write!(
        out,
        "<tr><td class=words style='padding-left:{indent}px'>{}",
        stack.title
    );

    // Deeper shares can overlap, and then add up to more than the whole.
    let size = |node: &TopdownNode| node.sound_share().unwrap_or(0.0).max(0.0);
    let whole = stack.nodes.iter().map(size).sum::<f64>().max(100.0);
    out.push("<td class=wide><div class=stack>");
    for (index, node) in stack.nodes.iter().enumerate() {
        let colour = index % COLOURS;
        let width = 100.0 * size(node) / whole;
        write!(out, "<i class=c{colour} style='width:{width:.2}%'></i>");
    }
    out.push("</div>");

    write_legend(stack.nodes.iter().map(label), out);
    out.push("\n");
}

fn label(node: &TopdownNode) -> String {
    let metric = node.metric;
    let share = node.share().unwrap_or_default();
    let mut label = format!("{} <b>{share:.1}%</b>", escaped(&metric.label.name));

    match metric.measurement.error {
        ErrorBar::Exact => {}
        ErrorBar::Percent(percent) => {
            label += &format!(" ± {:.1}", (share * percent / 100.0).abs());
        }
        ErrorBar::Unknown => label += " (estimate)",
    }
    if node.sound_share().is_none() {
        label += &format!(" <b class=doubtful>{}</b>", metric_status(metric));
    }
    if node.is_bottleneck {
        label += " <b class=worse>bottleneck</b>";
    }
    label
}

/// The track of each metric, by the metric's index in the total.
fn tracks_by_metric<'a>(data: &PageData<'a>) -> HashMap<usize, &'a Track> {
    let tracks = data.timeline.tracks.iter();
    let by_measure: HashMap<_, _> = tracks.map(|track| (&track.measure, track)).collect();

    let mut by_metric = HashMap::new();
    for (measure, position) in Measure::all_of(data.total) {
        if let (Position::Metric(index), Some(&track)) = (position, by_measure.get(&measure)) {
            by_metric.insert(index, track);
        }
    }
    by_metric
}

fn write_chart(data: &PageData, title: &str, tracks: &[&Track], out: &mut Text) {
    write!(out, "<figure><figcaption>{title} <small>% of slots");
    if let Some(remark) = partial_caption(tracks) {
        out.push(" · ").push(remark);
    }
    out.push("</small></figcaption>");

    let chart = TimeChart::begin(data.timeline, data.origin(), 0.0..100.0, USUAL_HEIGHT, out);
    chart
        .plot
        .write_value_axis(&DisplayUnit::fitting(100.0, "%"), out);

    let mut stacked = vec![0.0; data.timeline.ends.len()];
    for (colour, track) in tracks.iter().enumerate() {
        write!(
            out,
            "<path class='cells c{}' opacity=0.9 d='",
            colour % COLOURS
        );
        for (index, point) in track.points.iter().enumerate() {
            let span = chart.span(index);
            let (left, right) = (span.start, span.end);

            let bottom = chart.plot.y(stacked[index]);
            stacked[index] += point.value().unwrap_or(0.0).max(0.0);
            let top = chart.plot.y(stacked[index]);
            write!(out, "M{left:.1} {bottom:.1}H{right:.1}V{top:.1}H{left:.1}");
        }
        out.push("'/>");
    }

    chart.finish(tracks, |measure| measure.name.clone(), out);
    write_legend(tracks.iter().map(|track| escaped(&track.measure.name)), out);
    out.push("</figure>\n");
}
