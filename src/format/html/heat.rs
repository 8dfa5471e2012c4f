//! A heat map for each measure, with a row for each CPU. All cells of one shade are a single path.

use super::plot::{Plot, TOP, side_label, unit_of};
use super::{PageData, cap, escaped, figures};
use crate::aggregate::{Point, Timeline, Track};
use crate::format::Text;
use crate::format::number::{DisplayUnit, significant};

const MAX_MAPS: usize = 12;
const MAX_CELLS: usize = 50_000;
const SHADES: usize = 16;
const LABEL_HEIGHT: f64 = 14.0;
const USUAL_HEIGHT: f64 = 256.0;

pub fn section(story: &PageData, out: &mut Text) {
    let timeline = story.by_cpu;
    let mut maps = figures(story, timeline, |measure| {
        (measure.what(), measure.cgroup.clone())
    });
    maps.retain(|rows| rows.len() > 1 && highest(rows) > 0.0);
    let Some(most_rows) = maps.iter().map(Vec::len).max() else {
        return;
    };
    out.push("<h2>By CPU</h2>\n");
    cap(
        &mut maps,
        (MAX_CELLS / (most_rows * timeline.ends.len())).clamp(1, MAX_MAPS),
        "measures",
        out,
    );
    if timeline.is_incomplete {
        writeln!(
            out,
            "<p>Only the first {} rows were followed by CPU.</p>",
            timeline.tracks.len()
        );
    }
    out.push("<div class=grid>\n");
    maps.iter().for_each(|rows| map(timeline, rows, out));
    out.push("</div>\n");
}

fn highest(rows: &[&Track]) -> f64 {
    rows.iter()
        .flat_map(|row| &row.points)
        .filter_map(Point::value)
        .fold(0.0, f64::max)
}

fn map(timeline: &Timeline, rows: &[&Track], out: &mut Text) {
    let (measure, highest) = (&rows[0].measure, highest(rows));
    let scale = DisplayUnit::fitting(highest, &measure.unit);
    let title = escaped(
        format!(
            "{} {}",
            measure.cgroup.as_deref().unwrap_or_default(),
            measure.what()
        )
        .trim(),
    );
    let (top, unit) = (significant(highest / scale.size), unit_of(rows[0], &scale));
    let has_gaps = rows
        .iter()
        .flat_map(|row| &row.points)
        .any(|point| point.value().is_none());
    let gaps = if has_gaps { " · orange: no value" } else { "" };
    write!(
        out,
        "<figure><figcaption>{title} <small>0<i class=ramp></i>{top} {unit}{gaps}</small></figcaption>"
    );
    let height = (USUAL_HEIGHT / rows.len() as f64)
        .floor()
        .clamp(2.0, LABEL_HEIGHT);
    let plot = Plot::bare(timeline, height * rows.len() as f64, out);
    let (mut shades, mut missing) = (
        Vec::from_iter((0..=SHADES).map(|_| Text::default())),
        Text::default(),
    );
    for (index, row) in rows.iter().enumerate() {
        let y = TOP + height * index as f64;
        if index % (LABEL_HEIGHT / height).ceil() as usize == 0 {
            side_label(y + height / 2.0, &row.measure.place, out);
        }
        let shade = |point: &Point| {
            point
                .value()
                .map(|value| (value / highest * SHADES as f64).round() as usize)
        };
        let mut first = 0;
        for alike in row.points.chunk_by(|a, b| shade(a) == shade(b)) {
            let (left, right) = (
                plot.span(first).start,
                plot.span(first + alike.len() - 1).end,
            );
            let path = shade(&alike[0]).map_or(&mut missing, |shade| &mut shades[shade]);
            let gap = if height == LABEL_HEIGHT { 1.0 } else { 0.0 };
            write!(path, "M{left:.1} {y}H{right:.1}v{}H{left:.1}", height - gap);
            first += alike.len();
        }
    }
    for (shade, path) in shades
        .iter()
        .enumerate()
        .filter(|(_, path)| path.mark() > 0)
    {
        let opacity = (shade as f64 / SHADES as f64).max(0.02);
        write!(
            out,
            "<path class='cells c0' opacity={opacity:.2} d='{}'/>",
            path.as_str()
        );
    }
    writeln!(
        out,
        "<path class='cells missing' d='{}'/></svg></figure>",
        missing.as_str()
    );
}
