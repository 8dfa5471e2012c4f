//! A chart over time for each measure, with a line for each place and a bar on each estimate.

use super::plot::{Plot, unit_of};
use super::{COLOURS, PageData, cap, escaped, figures, legend};
use crate::aggregate::{Measure, Point, Timeline, Track};
use crate::format::Text;
use crate::format::number::DisplayUnit;
use crate::text::some_of;

const MAX_CHARTS: usize = 24;

pub fn section(story: &PageData, out: &mut Text) {
    let timeline = story.timeline;
    let charts = figures(story, timeline, Measure::what);
    let (mut charts, flat): (Vec<_>, Vec<_>) = charts
        .into_iter()
        .partition(|tracks| tracks.iter().any(|track| size(track) > 0.0));
    out.push("<h2>Over time</h2>\n");
    cap(&mut charts, MAX_CHARTS, "measures", out);
    if timeline.is_incomplete {
        writeln!(
            out,
            "<p>Only the first {} rows were followed over time.</p>",
            timeline.tracks.len()
        );
    }
    if !flat.is_empty() {
        let names = some_of(flat.iter().map(|tracks| &*tracks[0].measure.name));
        writeln!(
            out,
            "<p>Zero or not counted throughout: {}.</p>",
            escaped(&names)
        );
    }
    out.push("<div class=grid>\n");
    charts
        .into_iter()
        .for_each(|tracks| chart(timeline, tracks, out));
    out.push("</div>\n");
}

fn size(track: &Track) -> f64 {
    track.mean().map_or(0.0, f64::abs)
}

fn chart(timeline: &Timeline, mut tracks: Vec<&Track>, out: &mut Text) {
    let places = tracks.len();
    if places > COLOURS {
        tracks.sort_by(|a, b| size(b).total_cmp(&size(a)));
        tracks.truncate(COLOURS);
    }
    let points = || tracks.iter().flat_map(|track| &track.points);
    let low = points().filter_map(Point::value).fold(0.0, f64::min);
    let high = points().filter_map(Point::value).fold(0.0, f64::max);
    // One wide error bar must not flatten the line.
    let reach = points()
        .filter_map(|point| Some(point.value()? + point.error()?))
        .fold(high, f64::max);
    let scale = DisplayUnit::fitting(high.max(-low), &tracks[0].measure.unit);
    let remarks = [
        Some(unit_of(tracks[0], &scale)).filter(|unit| !unit.is_empty()),
        (places > COLOURS).then(|| format!("the {COLOURS} highest of {places}")),
        (points().any(|point| point.error() > Some(0.0))).then(|| "95% bars".to_owned()),
        points()
            .any(|point| point.value().is_some() && point.error().is_none())
            .then(|| "some errors unknown".to_owned()),
    ];
    let remarks = Vec::from_iter(remarks.into_iter().flatten()).join(" · ");
    write!(
        out,
        "<figure><figcaption>{} <small>{remarks}</small></figcaption>",
        escaped(&tracks[0].measure.what())
    );
    let plot = Plot::new(
        timeline,
        1.05 * low..1.05 * reach.min(1.5 * high),
        &scale,
        out,
    );
    tracks
        .iter()
        .enumerate()
        .for_each(|(colour, track)| line(&plot, track, colour, out));
    out.push("</svg>");
    if tracks
        .iter()
        .any(|track| !track.measure.whereabouts().is_empty())
    {
        legend(
            tracks
                .iter()
                .map(|track| escaped(&track.measure.whereabouts())),
            out,
        );
    }
    out.push("</figure>\n");
}

/// The line breaks where nothing was counted.
fn line(plot: &Plot, track: &Track, colour: usize, out: &mut Text) {
    let (mut course, mut bars, mut is_joined) = (Text::default(), Text::default(), false);
    for (index, point) in track.points.iter().enumerate() {
        let was_joined = std::mem::replace(&mut is_joined, point.value().is_some());
        let Some(value) = point.value() else { continue };
        let span = plot.span(index);
        let (x, y) = (span.start.midpoint(span.end), plot.y(value));
        if !was_joined {
            write!(course, "M{:.1} {y:.1}", span.start);
        }
        write!(course, " {x:.1} {y:.1}");
        if track.points.get(index + 1).and_then(Point::value).is_none() {
            write!(course, " {:.1} {y:.1}", span.end);
        }
        if let Some(error) = point.error().filter(|&error| error > 0.0) {
            write!(
                bars,
                "M{x:.1} {:.1}V{:.1}",
                plot.y(value - error),
                plot.y(value + error)
            );
        }
    }
    for (class, path) in [("bar", bars), ("line", course)]
        .iter()
        .filter(|(_, path)| path.mark() > 0)
    {
        write!(
            out,
            "<path class='{class} c{colour}' d='{}'/>",
            path.as_str()
        );
    }
}
