//! One picture of the live view. Every line is placed and cut to the window's width, so a picture
//! never scrolls and wipes out whatever else was written to the terminal.

use unicode_width::UnicodeWidthChar;

use super::Text;
use super::spelling::missing;
use crate::aggregate::{ErrorBar, Trend, TrendKind};
use crate::text::printable;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const GAP: &str = "  ";
const NARROWEST_NAME: usize = 8;
/// Names give way until a sparkline has this many columns.
const USEFUL_SPARKLINE: usize = 12;
/// A lower window is all rows.
const LOWEST_WITH_BARS: usize = 4;
const PLAIN: &str = "\x1b[0m";
const INVERSE: &str = "\x1b[7m";
const RED: &str = "\x1b[31m";

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub columns: usize,
    pub lines: usize,
}

impl Size {
    /// How many rows fit between the title and the two lines at the foot.
    pub fn rows(self) -> usize {
        if self.lines < LOWEST_WITH_BARS {
            self.lines
        } else {
            self.lines - 3
        }
    }
}

pub struct Picture<'a> {
    pub size: Size,
    pub title: &'a str,
    /// At most [`Size::rows`].
    pub rows: &'a [&'a Trend],
    pub message: &'a str,
    pub keys: &'a str,
    pub colour: bool,
}

/// The texts of a row, which stand before its sparkline.
struct Cells {
    place: String,
    name: String,
    value: String,
    unit: String,
    caveats: String,
}

struct Widths {
    place: usize,
    name: usize,
    value: usize,
    unit: usize,
    caveats: usize,
}

impl Picture<'_> {
    pub fn draw(&self, out: &mut Text) {
        let cells = Vec::from_iter(self.rows.iter().map(|trend| Cells::of(trend)));
        let widths = Widths::of(&cells, self.size.columns);
        let rows = self.rows.iter().zip(&cells).map(|(trend, cells)| {
            let is_alarming = self.colour && trend.concern == Some(true);
            (
                if is_alarming { RED } else { "" },
                cells.line(trend, &widths, self.size.columns),
            )
        });
        let blanks = std::iter::repeat(("", String::new()));
        let mut lines = Vec::from_iter(rows.chain(blanks).take(self.size.rows()));
        if self.size.lines >= LOWEST_WITH_BARS {
            let whole = |text: &str| fit(&printable(text), self.size.columns);
            lines.insert(0, (INVERSE, whole(self.title)));
            lines.extend([("", whole(self.message)), (INVERSE, whole(self.keys))]);
        }
        for (number, (style, line)) in (1..).zip(lines) {
            write!(
                out,
                "\x1b[{number};1H{style}{}{PLAIN}",
                fit(&line, self.size.columns)
            );
        }
    }
}

impl Cells {
    fn of(trend: &Trend) -> Self {
        let place = [
            &*trend.key.label,
            trend.key.cgroup.as_deref().unwrap_or_default(),
        ]
        .join(" ");
        let (name, unit) = (printable(&trend.name), printable(&trend.unit));
        Self {
            place: printable(place.trim()).into_owned(),
            name: if trend.kind == TrendKind::Metric {
                format!("# {name}")
            } else {
                name.into_owned()
            },
            value: match trend.latest() {
                Some(value) => abbreviated(value, trend.kind == TrendKind::Rate && unit.is_empty()),
                None => missing(trend.figure.value).to_owned(),
            },
            unit: match trend.kind {
                _ if trend.latest().is_none() => String::new(),
                TrendKind::Rate => format!("{unit}/s"),
                TrendKind::Gauge | TrendKind::Metric => unit.into_owned(),
            },
            caveats: caveats(trend),
        }
    }

    fn line(&self, trend: &Trend, widths: &Widths, columns: usize) -> String {
        let column = |text: &str, width| {
            if width == 0 {
                String::new()
            } else {
                fit(text, width) + GAP
            }
        };
        let mut line = column(&self.place, widths.place) + &column(&self.name, widths.name);
        line += &format!("{:>1$} ", self.value, widths.value);
        line += &(column(&self.unit, widths.unit) + &column(&self.caveats, widths.caveats));
        line += &sparkline(trend, columns.saturating_sub(width(&line)));
        line
    }
}

impl Widths {
    fn of(cells: &[Cells], columns: usize) -> Self {
        const USUAL_VALUE: usize = 7;
        let widest = |text: fn(&Cells) -> &str| {
            cells
                .iter()
                .map(|cells| width(text(cells)))
                .max()
                .unwrap_or(0)
        };
        let (place, unit) = (
            widest(|cells| &cells.place).min(columns / 4),
            widest(|cells| &cells.unit).min(columns / 5),
        );
        let (value, caveats) = (
            widest(|cells| &cells.value).max(USUAL_VALUE),
            widest(|cells| &cells.caveats),
        );
        let others: usize = [place, value, unit, caveats]
            .iter()
            .filter(|&&width| width > 0)
            .map(|width| width + GAP.len())
            .sum();
        let room = columns
            .saturating_sub(others + GAP.len() + USEFUL_SPARKLINE)
            .max(NARROWEST_NAME);
        Self {
            place,
            name: widest(|cells| &cells.name).min(room),
            value,
            unit,
            caveats,
        }
    }
}

fn caveats(trend: &Trend) -> String {
    let (figure, mut text) = (&trend.figure, Text::default());
    if figure.is_multiplexed() {
        write!(text, "({}%)", figure.coverage() / 100);
    }
    match figure.error {
        ErrorBar::Exact => {}
        ErrorBar::Percent(percent) => write!(text, " ±{:.1}%", percent.max(0.1)),
        ErrorBar::Unknown => write!(text, " ±unknown"),
    }
    text.push_if(figure.is_partial(), " [partial]");
    text.push_if(trend.out_of_range, " [outside 0-100%]");
    text.as_str().trim_start().to_owned()
}

/// Three or four digits. Only a bare count takes a prefix: `k MiB` would read badly.
fn abbreviated(value: f64, takes_prefix: bool) -> String {
    let (mut value, mut prefix) = (value, "");
    for next in ["k", "M", "G", "T", "P"]
        .into_iter()
        .filter(|_| takes_prefix)
    {
        if value.abs() >= 999.95 {
            (value, prefix) = (value / 1000.0, next);
        }
    }
    match value.abs() {
        0.0 => "0".to_owned(),
        ..0.0095 | 1e12.. => format!("{value:.1e}{prefix}"),
        ..9.995 => format!("{value:.2}{prefix}"),
        ..999.95 => format!("{value:.1}{prefix}"),
        _ => format!("{value:.0}"),
    }
}

/// The latest values, from zero to the largest of them. Only zero gets the lowest bar.
fn sparkline(trend: &Trend, columns: usize) -> String {
    let values = trend
        .values
        .iter()
        .skip(trend.values.len().saturating_sub(columns));
    let (low, high) = values
        .clone()
        .flatten()
        .fold((0.0_f64, 0.0_f64), |(low, high), &value| {
            (low.min(value), high.max(value))
        });
    let bar = |value: f64| match value > low {
        true => BARS[(((value - low) / (high - low) * 7.0).round() as usize).clamp(1, 7)],
        false => BARS[0],
    };
    values.map(|value| value.map_or(' ', bar)).collect()
}

fn width(text: &str) -> usize {
    text.chars().filter_map(UnicodeWidthChar::width).sum()
}

/// Exactly `columns` wide. A cut is marked, so that part of a number never passes for all of it.
fn fit(text: &str, columns: usize) -> String {
    let mut text = text.trim_end().to_owned();
    if width(&text) > columns {
        let mut used = 0;
        text.retain(|c| {
            used += c.width().unwrap_or(0);
            used < columns
        });
        text.extend((columns > 0).then_some('…'));
    }
    let padding = columns - width(&text);
    text + &" ".repeat(padding)
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::aggregate::{Key, Level, Measurement, Value};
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
            figure: Measurement {
                value: Value::Count(1),
                enabled: 8,
                running: 2,
                gaps: Default::default(),
                error: ErrorBar::Percent(1.26),
            },
            concern: None,
            out_of_range: false,
            values: values.iter().copied().collect(),
        }
    }

    /// The text of each line, less the escape sequences that a picture is meant to have.
    fn lines(trend: &Trend, size: Size) -> Vec<String> {
        let (name, mut out) = (&trend.name, Text::default());
        Picture {
            size,
            title: name,
            rows: &[trend],
            message: name,
            keys: "q",
            colour: true,
        }
        .draw(&mut out);
        let placed = out
            .as_str()
            .split_terminator(PLAIN)
            .map(|line| line.split_once(";1H").unwrap().1);
        placed
            .map(|line| line.trim_start_matches(INVERSE).to_owned())
            .collect()
    }

    #[test]
    fn a_row_has_its_rate_coverage_error_bar_and_past() {
        let trend = trend(
            "cs",
            &[Some(0.0), None, Some(1.0), Some(7000.0), Some(4000.0)],
        );
        let lines = lines(
            &trend,
            Size {
                columns: 60,
                lines: 5,
            },
        );
        assert_eq!(
            lines[1].trim_end(),
            "cs  cs    4.00k /s  (25%) ±1.3%  ▁ ▂█▅"
        );
    }

    #[test]
    fn any_name_fills_any_window_exactly_and_drives_nothing() {
        seeded(
            (1..100_usize, 1..8_usize, 0..20_usize),
            |(columns, height, repeats)| {
                let trend = trend(
                    &"漢\x1b[2J\u{9b}e\u{301}\n".repeat(repeats),
                    &[Some(1e9); 200],
                );
                let lines = lines(
                    &trend,
                    Size {
                        columns,
                        lines: height,
                    },
                );
                assert_eq!(lines.len(), height);
                assert!(
                    lines
                        .iter()
                        .all(|line| width(line) == columns && !line.contains(char::is_control)),
                    "{lines:?}"
                );
            },
        );
    }

    #[test]
    fn numbers_are_short() {
        for (value, text) in [
            (0.0, "0"),
            (0.004, "4.0e-3"),
            (12.34, "12.3"),
            (999.96, "1.00k"),
            (2.5e9, "2.50G"),
        ] {
            assert_eq!(abbreviated(value, true), text);
        }
        assert_eq!(abbreviated(6000.4, false), "6000");
    }
}
