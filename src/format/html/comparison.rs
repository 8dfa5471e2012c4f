//! The page of a comparison: its table with each interval drawn against zero, and the single runs.

use super::document::{
    COLOURS, MAX_TABLE_ROWS, begin_page, escaped, keep_first, write_banner, write_legend,
    write_notes,
};
use super::plot::{Plot, USUAL_HEIGHT, round_numbers};
use super::sweep;
use crate::compare::{ComparedMeasure, Comparison, LimitResult, Verdict, letter};
use crate::format::Text;
use crate::format::comparison::wording::{
    ShownChange, contender_label, correction_sentence, limit_sentence, origin, runs_phrase,
};
use crate::format::comparison::{ComparisonTable, TableRow};
use crate::format::number::{DisplayUnit, quantity};
use crate::format::provenance::facts;

const HALF_WIDTH: f64 = 100.0;
/// The axis of changes ends at one of these. An interval that goes further ends in an arrow.
const AXIS_ENDS: [f64; 8] = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 250.0];
const MAX_RUN_CHARTS: usize = 24;
const MAX_RUNS_DRAWN: usize = 200;

/// The whole page. `title` replaces the usual heading.
pub fn comparison_page(comparison: &Comparison, title: Option<&str>) -> Text {
    let mut out = begin_page(title.unwrap_or("Comparison"));

    out.push("<ul>\n");
    for (index, contender) in comparison.contenders.iter().enumerate() {
        let label = letter(index);
        let name = escaped(&contender.name);
        let runs = runs_phrase(contender.runs);
        write!(out, "<li><b>{label}</b>: <code>{name}</code> <small>{runs}");
        if let Some(origin) = origin(comparison, contender) {
            write!(out, " · {}", escaped(&origin));
        }
        out.push("</small></li>\n");
    }
    out.push("</ul>\n");

    let first = &comparison.contenders[0];
    if !first.is_recording
        && let Some(provenance) = &first.provenance
    {
        writeln!(out, "<p>{}</p>", escaped(&facts(provenance).join(" · ")));
    }

    write_limits(comparison, &mut out);
    sweep::write_section(comparison, &mut out);
    write_table(comparison, &mut out);
    if let Some(sentence) = correction_sentence(comparison) {
        writeln!(out, "<p>{sentence}</p>");
    }

    write_run_charts(comparison, &mut out);
    write_notes(comparison.notes.iter().map(|note| &*note.text), &mut out);
    out
}

fn write_limits(comparison: &Comparison, out: &mut Text) {
    let mut checks = comparison.limit_checks();
    keep_first(&mut checks, MAX_TABLE_ROWS, "limits", out);

    for check in checks {
        let class = match check.result {
            LimitResult::Held => "better",
            LimitResult::Undecided => "doubtful",
            LimitResult::Exceeded | LimitResult::Unchecked => "worse",
        };
        write_banner(class, &limit_sentence(check), out);
    }
}

fn write_table(comparison: &Comparison, out: &mut Text) {
    let heading = match comparison.contenders.len() {
        1 => "Mean of the runs",
        2 => "B against A",
        _ => "Each against A",
    };
    writeln!(out, "<h2>{heading}</h2>");
    let ComparisonTable { headings, mut rows } = ComparisonTable::new(comparison);
    keep_first(&mut rows, MAX_TABLE_ROWS, "rows", out);

    let shown_change = |row: &TableRow| {
        let (row, contrast) = row.change?;
        ShownChange::in_percent(&row.measure, contrast)
    };
    let changes: Vec<Option<ShownChange>> = rows.iter().map(shown_change).collect();
    let farthest = changes
        .iter()
        .flatten()
        .map(|change| change.high.max(-change.low))
        .fold(0.0, f64::max);
    let axis_end = AXIS_ENDS
        .into_iter()
        .find(|&end| end >= farthest)
        .unwrap_or(AXIS_ENDS[AXIS_ENDS.len() - 1]);

    out.push("<div class=sheet><table>\n");
    write_cells("th", &headings, out);
    if let Some(verdict) = &headings.verdict {
        write_axis(axis_end, out.push("<th>"));
        write!(out, "<th class=words>{verdict}");
    }

    for (row, change) in rows.iter().zip(changes) {
        write_cells("td", row, out.push("\n"));
        let Some(verdict) = &row.verdict else {
            continue;
        };

        let class = match row.change.map(|(_, contrast)| contrast.verdict) {
            Some(Verdict::Better) => "better",
            Some(Verdict::Worse) => "worse",
            Some(Verdict::Higher | Verdict::Lower) => "changed",
            _ => "unchanged",
        };
        write!(out, "<td class={class}>");
        if let Some(change) = change {
            write_interval(&change, axis_end, out);
        }
        write!(out, "<td class='words {class}'>{verdict}");
    }
    out.push("\n</table></div>\n");
}

/// Begins a row with its labels and numbers, each in an element with this `tag`.
fn write_cells(tag: &str, row: &TableRow, out: &mut Text) {
    out.push("<tr>");
    for label in &row.labels {
        write!(out, "<{tag} class=words>{}", escaped(label));
    }
    for number in &row.numbers {
        write!(out, "<{tag}>{}", escaped(number));
    }
}

fn begin_drawing(out: &mut Text) {
    out.push("<svg width=212 height=20 viewBox='-106 -10 212 20'>");
}

fn write_axis(end: f64, out: &mut Text) {
    begin_drawing(out);
    write!(out, "<text x=-{HALF_WIDTH} y=4>-{end}%</text>");
    out.push("<text y=4 text-anchor=middle>0</text>");
    write!(
        out,
        "<text x={HALF_WIDTH} y=4 text-anchor=end>+{end}%</text></svg>"
    );
}

fn write_interval(change: &ShownChange, axis_end: f64, out: &mut Text) {
    let x = |percent: f64| HALF_WIDTH * (percent / axis_end).clamp(-1.0, 1.0);

    begin_drawing(out);
    out.push("<path class=zero d='M0-10v20'/>");
    write!(
        out,
        "<path class=line d='M{:.1} 0H{:.1}",
        x(change.low),
        x(change.high)
    );
    for end in [change.low, change.high] {
        let is_beyond_axis = end.abs() > axis_end;
        let arrow = if is_beyond_axis {
            5.0 * end.signum()
        } else {
            0.0
        };
        write!(out, "M{:.1} -4l{arrow} 4 {} 4", x(end), -arrow);
    }
    out.push("'/>");

    if change.centre.abs() <= axis_end {
        write!(
            out,
            "<circle class=area r='3.2' cx='{:.1}'/>",
            x(change.centre)
        );
    }
    out.push("</svg>");
}

/// A chart for each measure with a dot for each run, which shows drift, outliers and clusters.
fn write_run_charts(comparison: &Comparison, out: &mut Text) {
    let mut measures: Vec<&ComparedMeasure> = comparison.main_measures().collect();
    measures.retain(|row| row.summaries().any(|summary| summary.runs() > 1));
    if measures.is_empty() {
        return;
    }

    out.push("<h2>Single runs</h2>\n");
    keep_first(&mut measures, MAX_RUN_CHARTS, "measures", out);
    let contenders = comparison.contenders.len();
    if contenders > COLOURS {
        writeln!(
            out,
            "<p>Only the first {COLOURS} of {contenders} commands are shown.</p>"
        );
    }

    let runs = comparison.contenders.iter().map(|contender| contender.runs);
    let runs = runs.max().unwrap_or_default();
    let step = runs.div_ceil(MAX_RUNS_DRAWN);
    if step > 1 {
        writeln!(out, "<p>Only one run in {step} is shown.</p>");
    }

    out.push("<div class=grid>\n");
    for row in measures {
        write_run_chart(comparison, row, runs, step, out);
    }
    out.push("</div>\n");
}

fn write_run_chart(
    comparison: &Comparison,
    row: &ComparedMeasure,
    runs: usize,
    step: usize,
    out: &mut Text,
) {
    let summaries: Vec<_> = row.summaries().take(COLOURS).collect();
    let values = || {
        summaries
            .iter()
            .flat_map(|summary| summary.values.iter().flatten().copied())
    };
    let low = values().reduce(f64::min).unwrap_or_default();
    let high = values().reduce(f64::max).unwrap_or_default();

    // The axis does not start at zero: the differences between the runs are what it is for.
    let magnitude = high.abs().max(low.abs());
    let margin = match (0.08 * (high - low)).max(0.002 * magnitude) {
        0.0 => 1.0,
        margin => margin,
    };
    let axis_start = if low < 0.0 {
        low - margin
    } else {
        (low - margin).max(0.0)
    };

    let unit = DisplayUnit::fitting(magnitude, &row.measure.unit);
    let title = escaped(&row.measure.title());
    let caption = escaped(format!("{} by run", unit.suffix).trim());
    write!(
        out,
        "<figure><figcaption>{title} <small>{caption}</small></figcaption>"
    );

    let x_end = runs as f64 + 0.5;
    let plot = Plot::begin(x_end, axis_start..high + margin, USUAL_HEIGHT, 1, out);
    plot.write_value_axis(&unit, out);
    for (run, label) in round_numbers(1.0..runs as f64, (runs as f64 - 1.0).min(7.0)) {
        plot.write_tick(run, &[label], out);
    }

    for (contender, summary) in summaries.iter().enumerate() {
        // Side by side within their round, so that equal values do not hide each other.
        let shift = 0.4 * ((contender as f64 + 0.5) / summaries.len() as f64 - 0.5);
        write!(out, "<g class='area c{contender}'>");
        for (run, value) in (1_u32..).zip(&summary.values).step_by(step) {
            let Some(value) = *value else {
                continue;
            };
            let x = plot.x(f64::from(run) + shift);
            let y = plot.y(value);
            let text = escaped(&quantity(value, &row.measure.unit));
            write!(out, "<circle r=2.6 cx={x:.1} cy={y:.1}>");
            write!(
                out,
                "<title>{}, run {run}: {text}</title></circle>",
                letter(contender)
            );
        }
        out.push("</g>");
    }
    out.push("</svg>");

    let labels = summaries.iter().enumerate().map(|(contender, summary)| {
        let mark = if summary.is_partial { " (partial)" } else { "" };
        escaped(&contender_label(comparison, contender)) + mark
    });
    write_legend(labels, out);
    out.push("</figure>\n");
}
