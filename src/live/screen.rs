//! The layout of one screen of the live view, as a ratatui widget.

use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::{Sparkline, SparklineBar, Widget};

use crate::aggregate::{ErrorBar, Trend, TrendKind, Value, rate_unit};
use crate::format::number::abbreviated;
use crate::format::spelling::{ALL, missing};
use crate::text::printable;

/// The blank columns between two cells of a row.
const GAP: usize = 2;
const MIN_NAME_WIDTH: usize = 8;
/// Enough for most values, so that the columns seldom move.
const MIN_VALUE_WIDTH: usize = 7;
/// Names are cut to leave the sparkline this many columns.
const MIN_SPARKLINE_WIDTH: usize = 12;
/// The lines of the title, the message and the keys.
const FRAME_LINES: u16 = 3;
/// The heights of a bar: `▁` to `█`.
const BAR_HEIGHTS: u64 = 8;
/// Replaces the bar of an interval that lacks some events, which would pass for a dip.
const PARTIAL_BAR: &str = "░";

/// The content of one screen.
pub struct Screen<'a> {
    pub title: String,
    /// At most [`rows_that_fit`].
    pub rows: Vec<&'a Trend>,
    pub message: String,
    pub keys: String,
    pub use_colour: bool,
}

/// How many rows a screen of this size shows. A very low one shows nothing else.
pub fn rows_that_fit(size: Size) -> usize {
    if size.height > FRAME_LINES {
        usize::from(size.height - FRAME_LINES)
    } else {
        usize::from(size.height)
    }
}

impl Widget for &Screen<'_> {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let mut lines: Vec<Rect> = area.rows().collect();

        if area.height > FRAME_LINES {
            let title = lines.remove(0);
            let foot = lines.split_off(lines.len() - 2);
            for (text, line, style) in [
                (&self.title, title, Style::new().reversed()),
                (&self.message, foot[0], Style::new()),
                (&self.keys, foot[1], Style::new().reversed()),
            ] {
                buffer.set_style(line, style);
                render_text(&printable(text), line, buffer);
            }
        }

        let cells: Vec<_> = self.rows.iter().map(|row| RowCells::of(row)).collect();
        let widths = ColumnWidths::of(&cells, area.width.into());

        for ((trend, cells), line) in self.rows.iter().zip(&cells).zip(lines) {
            if self.use_colour && trend.over_threshold == Some(true) {
                buffer.set_style(line, Style::new().red());
            }

            let rest = render_text(&cells.join(&widths), line, buffer);
            render_sparkline(trend, rest, buffer);
        }
    }
}

/// The texts of a row, which stand before its sparkline.
struct RowCells {
    place: String,
    name: String,
    value: String,
    unit: String,
    caveats: String,
}

impl RowCells {
    fn of(trend: &Trend) -> Self {
        let cgroup = trend.key.cgroup.as_deref().unwrap_or_default();
        let place = format!("{} {cgroup}", trend.key.label);
        let name = match trend.kind {
            TrendKind::Metric => format!("# {}", trend.name),
            TrendKind::Rate | TrendKind::Gauge => trend.name.clone(),
        };

        let (value, unit) = match (trend.latest(), trend.kind) {
            // Reports print the kernel's 0 for such an event, as perf does. It says nothing.
            (None, _) if trend.measurement.value == Value::KernelOnly => {
                ("<kernel only>".to_owned(), String::new())
            }
            (None, _) => (missing(trend.measurement.value).to_owned(), String::new()),
            // Only a bare count takes a prefix: `k MiB/s` would read badly.
            (Some(rate), TrendKind::Rate) => (
                abbreviated(rate, trend.unit.is_empty()),
                rate_unit(&trend.unit),
            ),
            (Some(value), _) => (abbreviated(value, false), trend.unit.clone()),
        };

        Self {
            place: printable(place.trim()).into_owned(),
            name: printable(&name).into_owned(),
            value,
            unit: printable(&unit).into_owned(),
            caveats: caveats(trend),
        }
    }

    /// The cells in their columns. An empty column takes no room.
    fn join(&self, widths: &ColumnWidths) -> String {
        let column = |text: &str, width| match width {
            0 => String::new(),
            _ => {
                let text = truncated(text, width);
                let padding = width + GAP - display_width(&text);
                text + &" ".repeat(padding)
            }
        };

        // Among rows that have places, one without is of them all.
        let place = if self.place.is_empty() {
            ALL
        } else {
            &self.place
        };

        [
            column(place, widths.place),
            column(&self.name, widths.name),
            format!("{:>1$} ", self.value, widths.value),
            column(&self.unit, widths.unit),
            column(&self.caveats, widths.caveats),
        ]
        .concat()
    }
}

/// What limits the trust in a row's latest value.
fn caveats(trend: &Trend) -> String {
    let measurement = &trend.measurement;
    let mut caveats = Vec::new();

    if measurement.is_multiplexed() {
        caveats.push(format!("({}%)", measurement.coverage() / 100));
    }
    match measurement.error {
        ErrorBar::Exact => {}
        ErrorBar::Percent(percent) => caveats.push(format!("±{:.1}%", percent.max(0.1))),
        ErrorBar::Unknown => caveats.push("±unknown".to_owned()),
    }
    if measurement.is_partial() {
        caveats.push("[partial]".to_owned());
    }
    if trend.out_of_range {
        caveats.push("[outside 0-100%]".to_owned());
    }
    caveats.join(" ")
}

/// The width of each of [`RowCells`].
struct ColumnWidths {
    place: usize,
    name: usize,
    value: usize,
    unit: usize,
    caveats: usize,
}

impl ColumnWidths {
    /// Widths for `rows` on a screen with this many `columns`. Values and caveats get all they need.
    fn of(rows: &[RowCells], columns: usize) -> Self {
        let widest = |cell: fn(&RowCells) -> &str| {
            let widths = rows.iter().map(|row| display_width(cell(row)));
            widths.max().unwrap_or(0)
        };
        let place = widest(|row| &row.place).min(columns / 4);
        let value = widest(|row| &row.value).max(MIN_VALUE_WIDTH);
        let unit = widest(|row| &row.unit).min(columns / 5);
        let caveats = widest(|row| &row.caveats);

        let others: usize = [place, value, unit, caveats]
            .into_iter()
            .filter(|&width| width > 0)
            .map(|width| width + GAP)
            .sum();
        let room_for_name = columns.saturating_sub(others + GAP + MIN_SPARKLINE_WIDTH);
        let name = widest(|row| &row.name).min(room_for_name.max(MIN_NAME_WIDTH));

        Self {
            place,
            name,
            value,
            unit,
            caveats,
        }
    }
}

/// Draws the latest values that fit, scaled from zero to the largest. Only zero gets the lowest bar.
fn render_sparkline(trend: &Trend, area: Rect, buffer: &mut Buffer) {
    let first = trend.points.len().saturating_sub(area.width.into());
    let points = trend.points.range(first..);
    let values = points.clone().filter_map(|point| point.value);
    let low = values.clone().fold(0.0, f64::min);
    let high = values.fold(0.0, f64::max);

    let height = |value: f64| {
        if value <= low {
            return 1;
        }
        let steps = (value - low) / (high - low) * (BAR_HEIGHTS - 1) as f64;
        1 + (steps.round() as u64).max(1)
    };
    let bars = points
        .clone()
        .map(|point| SparklineBar::from(point.value.map(height)));
    let sparkline = Sparkline::default().data(bars).max(BAR_HEIGHTS);
    sparkline.render(area, buffer);

    for (x, point) in (area.x..).zip(points) {
        if point.is_partial {
            buffer[(x, area.y)].set_symbol(PARTIAL_BAR);
        }
    }
}

/// Draws `text` at the left of `line`, and returns the part of the line that is still free.
fn render_text(text: &str, line: Rect, buffer: &mut Buffer) -> Rect {
    let columns = usize::from(line.width);
    let fitted = truncated(text.trim_end(), columns);
    buffer.set_stringn(line.x, line.y, fitted, columns, Style::new());

    let used = display_width(text).min(columns) as u16;
    Rect {
        x: line.x + used,
        width: line.width - used,
        ..line
    }
}

fn display_width(text: &str) -> usize {
    Span::raw(text).width()
}

/// `text` in at most `columns`. A cut is marked, so that part of a number never passes for all of it.
fn truncated(text: &str, columns: usize) -> String {
    if display_width(text) <= columns {
        return text.to_owned();
    }

    let mut kept = String::new();
    for grapheme in Span::raw(text).styled_graphemes(Style::new()) {
        if display_width(&kept) + display_width(grapheme.symbol) >= columns {
            break;
        }
        kept.push_str(grapheme.symbol);
    }
    kept + "…"
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::aggregate::{Key, Level, Measurement, TrendPoint};
    use crate::stream::GapCause;
    use crate::testing::seeded;

    fn trend(name: &str, values: &[Option<f64>]) -> Trend {
        Trend {
            key: Rc::new(Key {
                level: Level::Thread,
                ids: [0; 4],
                label: name.to_owned(),
                thread_name: None,
                cgroup: None,
            }),
            name: name.to_owned(),
            unit: String::new(),
            kind: TrendKind::Rate,
            measurement: Measurement {
                value: Value::Count(1),
                enabled: 8,
                running: 2,
                error: ErrorBar::Percent(1.26),
                ..Measurement::default()
            },
            over_threshold: None,
            out_of_range: false,
            points: values
                .iter()
                .map(|&value| TrendPoint {
                    value,
                    is_partial: false,
                })
                .collect(),
            intervals_to_keep: 0,
        }
    }

    /// The lines of a screen that has `trend` as its one row, and its name as title and message.
    fn lines(trend: &Trend, width: u16, height: u16) -> Vec<String> {
        let screen = Screen {
            title: trend.name.clone(),
            rows: vec![trend],
            message: trend.name.clone(),
            keys: "q".to_owned(),
            use_colour: true,
        };
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        screen.render(buffer.area, &mut buffer);

        let lines = buffer.content.chunks(width.into());
        lines
            .map(|cells| cells.iter().map(|cell| cell.symbol()).collect())
            .collect()
    }

    #[test]
    fn a_row_has_its_rate_coverage_error_bar_and_history() {
        let values = [Some(0.0), None, Some(1.0), Some(7000.0), Some(4000.0)];

        let lines = lines(&trend("cs", &values), 60, 5);

        assert_eq!(
            lines[1].trim_end(),
            "cs  cs    4.00k /s  (25%) ±1.3%  ▁ ▂█▅"
        );
    }

    #[test]
    fn a_partial_value_is_marked_in_its_row_and_stays_marked_in_the_history() {
        let mut trend = trend("cs", &[Some(8.0), Some(1.0), Some(8.0), Some(2.0)]);
        trend.measurement.gaps = GapCause::Detached.into();
        trend.points[1].is_partial = true;
        trend.points[3].is_partial = true;

        let row = &lines(&trend, 80, 5)[1];

        assert!(row.trim_end().ends_with("[partial]  █░█░"), "{row}");
    }

    #[test]
    fn any_name_fits_any_window_and_sends_no_control_character() {
        seeded(
            (1..100_u16, 1..8_u16, 0..20_usize),
            |(width, height, repeats)| {
                let name = "漢\x1b[2J\u{9b}e\u{301}\n".repeat(repeats);

                let lines = lines(&trend(&name, &[Some(1e9); 200]), width, height);

                let row = &lines[usize::from(height > FRAME_LINES)];
                assert!(width < 60 || row.contains("1.00G /s"), "{lines:?}");
                assert!(!lines.concat().contains(char::is_control), "{lines:?}");
            },
        );
    }
}
