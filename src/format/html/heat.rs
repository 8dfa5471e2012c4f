//! A heat map for each measure, with a row for each CPU.

use std::collections::BTreeMap;

use super::data::PageData;
use super::document::{escaped, keep_first};
use super::plot::{LINE_HEIGHT, TOP, write_side_label};
use super::time_chart::{TimeChart, partial_caption, unit_caption};
use crate::aggregate::{Measure, Point, Track};
use crate::format::Text;
use crate::format::number::{DisplayUnit, significant};

const MAX_MAPS: usize = 12;
/// The most cells in all maps together, unless a single map has more.
const MAX_CELLS: usize = 50_000;
const SHADES: f64 = 16.0;
const MIN_OPACITY: f64 = 0.02;
/// The rows share this height, as far as their own limits allow.
const TARGET_HEIGHT: f64 = 256.0;
const MIN_ROW_HEIGHT: f64 = 2.0;

/// Writes the section "By CPU", if several CPUs counted anything.
pub fn write_section(data: &PageData, out: &mut Text) {
    let timeline = data.by_cpu;
    let mut maps = data.charts(timeline, |measure| (measure.what(), measure.cgroup.clone()));
    maps.retain(|rows| rows.len() > 1 && highest_value(rows) > 0.0);
    let Some(most_rows) = maps.iter().map(Vec::len).max() else {
        return;
    };

    out.push("<h2>By CPU</h2>\n");
    let affordable = MAX_CELLS / (most_rows * timeline.ends.len());
    keep_first(&mut maps, affordable.clamp(1, MAX_MAPS), "measures", out);
    if timeline.is_incomplete {
        let rows = timeline.tracks.len();
        writeln!(
            out,
            "<p>Only the first {rows} rows were followed by CPU.</p>"
        );
    }

    out.push("<div class=grid>\n");
    for rows in &maps {
        write_map(data, rows, out);
    }
    out.push("</div>\n");
}

fn highest_value(rows: &[&Track]) -> f64 {
    let points = rows.iter().flat_map(|row| &row.points);
    points.filter_map(Point::value).fold(0.0, f64::max)
}

fn write_map(data: &PageData, rows: &[&Track], out: &mut Text) {
    let highest = highest_value(rows);
    write_caption(rows, highest, out);

    let row_height = (TARGET_HEIGHT / rows.len() as f64)
        .floor()
        .clamp(MIN_ROW_HEIGHT, LINE_HEIGHT);
    let height = row_height * rows.len() as f64;
    let chart = TimeChart::begin(data.by_cpu, data.origin(), 0.0..1.0, height, out);

    let rows_per_label = (LINE_HEIGHT / row_height).ceil() as usize;
    for (index, row) in rows.iter().enumerate().step_by(rows_per_label) {
        let middle = TOP + row_height * (index as f64 + 0.5);
        write_side_label(middle, &row.measure.place, out);
    }

    write_cells(&chart, rows, highest, row_height, out);
    chart.finish(rows, |measure: &Measure| measure.place.clone(), out);
    out.push("</figure>\n");
}

fn write_caption(rows: &[&Track], highest: f64, out: &mut Text) {
    let measure = &rows[0].measure;
    let cgroup = measure.cgroup.as_deref().unwrap_or_default();
    let title = escaped(format!("{cgroup} {}", measure.what()).trim());

    let unit = DisplayUnit::fitting(highest, &measure.unit);
    let top = significant(highest / unit.size);
    let unit = unit_caption(measure, &unit);
    write!(
        out,
        "<figure><figcaption>{title} <small>0<i class=ramp></i>{top} {unit}"
    );

    let mut points = rows.iter().flat_map(|row| &row.points);
    out.push_if(
        points.any(|point| point.value().is_none()),
        " · orange: no value",
    );
    if let Some(remark) = partial_caption(rows) {
        out.push(" · ").push(remark);
    }
    out.push("</small></figcaption>");
}

/// To keep the page small, all cells of one shade are a single path, and equal neighbours one cell.
fn write_cells(chart: &TimeChart, rows: &[&Track], highest: f64, row_height: f64, out: &mut Text) {
    let shade_of = |point: &Point| {
        let value = point.value()?;
        Some((value / highest * SHADES).round() as u8)
    };
    let gap = if row_height == LINE_HEIGHT { 1.0 } else { 0.0 };
    let cell_height = row_height - gap;

    let mut paths: BTreeMap<Option<u8>, Text> = BTreeMap::new();
    for (index, row) in rows.iter().enumerate() {
        let y = TOP + row_height * index as f64;
        let mut first = 0;

        for alike in row.points.chunk_by(|a, b| shade_of(a) == shade_of(b)) {
            let left = chart.span(first).start;
            let right = chart.span(first + alike.len() - 1).end;
            let path = paths.entry(shade_of(&alike[0])).or_default();
            write!(path, "M{left:.1} {y}H{right:.1}v{cell_height}H{left:.1}");
            first += alike.len();
        }
    }

    for (shade, path) in paths {
        match shade {
            Some(shade) => {
                let opacity = (f64::from(shade) / SHADES).max(MIN_OPACITY);
                write!(out, "<path class='cells c0' opacity={opacity:.2}");
            }
            None => write!(out, "<path class='cells missing'"),
        }
        write!(out, " d='{}'/>", path.as_str());
    }
}
