//! Topdown metrics as stacks: the children of one node side by side, in total and over time.

use super::plot::Plot;
use super::{COLOURS, PageData, cap, escaped, group_by_key, legend};
use crate::aggregate::{ErrorBar, Frame, Measure, Position, Timeline};
use crate::format::Text;
use crate::format::number::DisplayUnit;

const MAX_STACKS: usize = 64;
const MAX_CHARTS: usize = 4;

struct Share<'f> {
    measure: Measure,
    parent: Option<&'f str>,
    percent: f64,
    error: ErrorBar,
}

pub fn section(story: &PageData, out: &mut Text) {
    let mut stacks = group_by_key(shares(story.total), title);
    stacks.retain(|stack| stack.len() > 1);
    if stacks.is_empty() {
        return;
    }
    stacks.sort_by_key(|stack| stack[0].parent.is_some());
    out.push("<h2>Where the pipeline's slots went</h2>\n");
    cap(&mut stacks, MAX_STACKS, "breakdowns", out);
    out.push("<div class=sheet><table>\n");
    stacks.iter().for_each(|stack| bar(stack, out));
    out.push("</table></div>\n");
    if story.interval.is_some() {
        cap(&mut stacks, MAX_CHARTS, "breakdowns over time", out);
        out.push("<div class=grid>\n");
        stacks
            .iter()
            .for_each(|stack| chart(story.timeline, stack, out));
        out.push("</div>\n");
    }
}

fn shares(total: &Frame) -> impl Iterator<Item = Share<'_>> {
    crate::aggregate::Measure::all_of(total)
        .into_iter()
        .filter_map(|(measure, position)| {
            let Position::Metric(index) = position else {
                return None;
            };
            let metric = &total.metrics[index];
            let (node, percent) = (
                metric.label.topdown.as_ref()?,
                metric.figure.value.number()?,
            );
            let share = Share {
                measure,
                parent: node.parent.as_deref(),
                percent,
                error: metric.figure.error,
            };
            metric.label.is_share().then_some(share)
        })
}

/// Of the stack that it belongs to.
fn title(share: &Share) -> String {
    let pmu = share
        .measure
        .pmu
        .as_ref()
        .map(|pmu| format!(" [{pmu}]"))
        .unwrap_or_default();
    let node = share.parent.unwrap_or("all slots");
    escaped(format!("{} {node}{pmu}", share.measure.whereabouts()).trim_start())
}

fn bar(stack: &[Share], out: &mut Text) {
    // Deeper shares can overlap, and then add up to more than the whole.
    let whole = stack
        .iter()
        .map(|share| share.percent.max(0.0))
        .sum::<f64>()
        .max(100.0);
    write!(
        out,
        "<tr><td class=words>{}<td class=wide><div class=stack>",
        title(&stack[0])
    );
    for (index, share) in stack.iter().enumerate() {
        write!(
            out,
            "<i class=c{} style='width:{:.2}%'></i>",
            index % COLOURS,
            100.0 * share.percent.max(0.0) / whole
        );
    }
    out.push("</div>");
    let label = |share: &Share| {
        let error = match share.error {
            ErrorBar::Exact => String::new(),
            ErrorBar::Percent(percent) => {
                format!(" ± {:.1}", (share.percent * percent / 100.0).abs())
            }
            ErrorBar::Unknown => " (estimate)".to_owned(),
        };
        format!(
            "{} <b>{:.1}%</b>{error}",
            escaped(&share.measure.name),
            share.percent
        )
    };
    legend(stack.iter().map(label), out);
    out.push("\n");
}

fn chart(timeline: &Timeline, stack: &[Share], out: &mut Text) {
    write!(
        out,
        "<figure><figcaption>{} <small>% of slots</small></figcaption>",
        title(&stack[0])
    );
    let plot = Plot::new(timeline, 0.0..100.0, &DisplayUnit::fitting(100.0, "%"), out);
    let mut floors = vec![0.0; timeline.ends.len()];
    for (colour, share) in stack.iter().enumerate() {
        let Some(track) = timeline
            .tracks
            .iter()
            .find(|track| track.measure == share.measure)
        else {
            continue;
        };
        write!(
            out,
            "<path class='cells c{}' opacity=0.9 d='",
            colour % COLOURS
        );
        for (index, (point, floor)) in track.points.iter().zip(&mut floors).enumerate() {
            let (span, bottom) = (plot.span(index), plot.y(*floor));
            *floor += point.value().map_or(0.0, |value| value.max(0.0));
            write!(
                out,
                "M{0:.1} {bottom:.1}H{1:.1}V{2:.1}H{0:.1}",
                span.start,
                span.end,
                plot.y(*floor)
            );
        }
        out.push("'/>");
    }
    out.push("</svg>");
    legend(stack.iter().map(|share| escaped(&share.measure.name)), out);
    out.push("</figure>\n");
}
