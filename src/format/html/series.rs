//! A chart over time for each measure, with a line for each place and a bar on each estimate.

use super::data::PageData;
use super::document::{COLOURS, escaped, keep_first, write_legend};
use super::plot::USUAL_HEIGHT;
use super::time_chart::{TimeChart, partial_caption, unit_caption};
use crate::aggregate::{Measure, Point, Track};
use crate::format::Text;
use crate::format::number::DisplayUnit;
use crate::text::some_of;

const MAX_CHARTS: usize = 24;
/// The axis goes this far beyond the extreme values.
const HEADROOM: f64 = 1.05;
/// Error bars stretch the axis to at most this multiple of the highest value, so that one wide bar
/// does not flatten the line.
const MAX_STRETCH: f64 = 1.5;

/// Writes the section "Over time".
pub fn write_section(data: &PageData, out: &mut Text) {
    let timeline = data.timeline;
    let (mut charts, flat): (Vec<_>, Vec<_>) = data
        .charts(timeline, Measure::what)
        .into_iter()
        .partition(|tracks| tracks.iter().any(|track| magnitude(track) > 0.0));

    out.push("<h2>Over time</h2>\n");
    keep_first(&mut charts, MAX_CHARTS, "measures", out);
    if timeline.is_incomplete {
        let rows = timeline.tracks.len();
        writeln!(
            out,
            "<p>Only the first {rows} rows were followed over time.</p>"
        );
    }
    if !flat.is_empty() {
        let names = escaped(&some_of(flat.iter().map(|tracks| &*tracks[0].measure.name)));
        writeln!(out, "<p>Zero or not counted throughout: {names}.</p>");
    }

    out.push("<div class=grid>\n");
    for tracks in charts {
        write_chart(data, tracks, out);
    }
    out.push("</div>\n");
}

fn magnitude(track: &Track) -> f64 {
    track.mean().map_or(0.0, f64::abs)
}

fn write_chart(data: &PageData, mut tracks: Vec<&Track>, out: &mut Text) {
    let places = tracks.len();
    if places > COLOURS {
        tracks.sort_by(|a, b| magnitude(b).total_cmp(&magnitude(a)));
        tracks.truncate(COLOURS);
    }

    let points = || tracks.iter().flat_map(|track| &track.points);
    let low = points().filter_map(Point::value).fold(0.0, f64::min);
    let high = points().filter_map(Point::value).fold(0.0, f64::max);
    let bar_tops = points().filter_map(|point| Some(point.value()? + point.error()?));
    let top = bar_tops.fold(high, f64::max).min(MAX_STRETCH * high);

    let unit = DisplayUnit::fitting(high.max(-low), &tracks[0].measure.unit);
    write_caption(&tracks, places, &unit, out);

    let values = HEADROOM * low..HEADROOM * top;
    let chart = TimeChart::begin(data.timeline, data.origin(), values, USUAL_HEIGHT, out);
    chart.plot.write_value_axis(&unit, out);
    for (colour, track) in tracks.iter().enumerate() {
        write_error_bars(&chart, track, colour, out);
        write_line(&chart, track, colour, out);
    }
    chart.finish(&tracks, Measure::place_and_cgroup, out);

    let labels: Vec<String> = tracks
        .iter()
        .map(|track| escaped(&track.measure.place_and_cgroup()))
        .collect();
    if labels.iter().any(|label| !label.is_empty()) {
        write_legend(labels, out);
    }
    out.push("</figure>\n");
}

fn write_caption(tracks: &[&Track], places: usize, unit: &DisplayUnit, out: &mut Text) {
    let measure = &tracks[0].measure;
    let points = || tracks.iter().flat_map(|track| &track.points);

    let mut remarks = vec![unit_caption(measure, unit)];
    if places > tracks.len() {
        remarks.push(format!("the {} highest of {places}", tracks.len()));
    }
    if points().any(|point| point.error() > Some(0.0)) {
        remarks.push("95% bars".to_owned());
    }
    if points().any(|point| point.value().is_some() && point.error().is_none()) {
        remarks.push("some errors unknown".to_owned());
    }
    if let Some(remark) = partial_caption(tracks) {
        remarks.push(remark.to_owned());
    }
    remarks.retain(|remark| !remark.is_empty());

    let name = escaped(&measure.what());
    let remarks = remarks.join(" · ");
    write!(
        out,
        "<figure><figcaption>{name} <small>{remarks}</small></figcaption>"
    );
}

/// The line goes through the middle of each point's span, and breaks where nothing was counted.
fn write_line(chart: &TimeChart, track: &Track, colour: usize, out: &mut Text) {
    let has_value = |index: usize| track.points.get(index).and_then(Point::value).is_some();

    write!(out, "<path class='line c{colour}' d='");
    for (index, point) in track.points.iter().enumerate() {
        let Some(value) = point.value() else {
            continue;
        };
        let span = chart.span(index);
        let y = chart.plot.y(value);

        if index == 0 || !has_value(index - 1) {
            write!(out, "M{:.1} {y:.1}", span.start);
        }
        write!(out, " {:.1} {y:.1}", span.start.midpoint(span.end));
        if !has_value(index + 1) {
            write!(out, " {:.1} {y:.1}", span.end);
        }
    }
    out.push("'/>");
}

fn write_error_bars(chart: &TimeChart, track: &Track, colour: usize, out: &mut Text) {
    let mut bars = Text::default();
    for (index, point) in track.points.iter().enumerate() {
        if let (Some(value), Some(error)) = (point.value(), point.error())
            && error > 0.0
        {
            let span = chart.span(index);
            let x = span.start.midpoint(span.end);
            let [from, to] = [value - error, value + error].map(|end| chart.plot.y(end));
            write!(bars, "M{x:.1} {from:.1}V{to:.1}");
        }
    }

    if !bars.bytes().is_empty() {
        write!(out, "<path class='bar c{colour}' d='{}'/>", bars.as_str());
    }
}
