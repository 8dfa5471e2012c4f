//! The options of the human report, and the numbers whose look they decide.

use crate::aggregate::{MetricRow, Row, Value};
use crate::format::Text;
use crate::format::number::localise;
use crate::format::spelling::{metric_decimals, missing, write_in_row};
use crate::text::Digits;

const RED: &str = "\x1b[31m";
const GREEN: &str = "\x1b[32m";
pub(super) const RESET: &str = "\x1b[0m";

/// How the human report looks.
#[derive(Clone, Debug, Default)]
pub struct Style {
    /// The punctuation of the user's locale; `None` for that of the C locale.
    pub digits: Option<Digits>,
    /// It goes to a terminal, so it may hold more than scripts expect of perf.
    pub terminal: bool,
    /// The number of the terminal's columns, if it goes to one.
    pub width: Option<usize>,
    /// A metric that has a threshold is red or green.
    pub colour: bool,
    /// `--interval-clear`.
    pub clear_screen: bool,
    /// `--table`: list the time of each run.
    pub table: bool,
    /// What the title says was counted, in place of the frame's subject.
    pub subject: Option<&'static str>,
}

impl Style {
    /// Writes a row's value right-aligned in `width`, with the locale's thousands separator.
    pub(super) fn count<'t>(&self, row: &Row, width: usize, out: &'t mut Text) -> &'t mut Text {
        self.count_in_row(row.measurement.value, row, width, out)
    }

    /// Like [`Self::count`], with another `value` in place of the row's.
    pub(super) fn count_in_row<'t>(
        &self,
        value: Value,
        row: &Row,
        width: usize,
        out: &'t mut Text,
    ) -> &'t mut Text {
        out.right(width, |out| {
            let start = out.mark();
            write_in_row(value, row, out);
            if let Some(locale) = &self.digits {
                localise(
                    out,
                    start,
                    &locale.thousands_separator,
                    &locale.decimal_point,
                );
            }
            out
        })
    }

    /// Writes any other number, which `write` formats, right-aligned in `width`. It has the locale's
    /// decimal point and, as in perf, no thousands separator.
    pub(super) fn number<'t>(
        &self,
        width: usize,
        out: &'t mut Text,
        write: impl FnOnce(&mut Text) -> &mut Text,
    ) -> &'t mut Text {
        out.right(width, |out| {
            let start = out.mark();
            write(out);
            if let Some(locale) = &self.digits {
                localise(out, start, "", &locale.decimal_point);
            }
            out
        })
    }

    /// Writes a metric's value right-aligned in `width`, in the colour of its threshold.
    pub(super) fn metric<'t>(
        &self,
        metric: &MetricRow,
        width: usize,
        out: &'t mut Text,
    ) -> &'t mut Text {
        let colour = self.colour_of(metric);

        out.push(colour);
        self.number(width, out, |out| match metric.measurement.value.number() {
            Some(value) => out.fixed(value, visible_decimals(metric, value)),
            None => out.push(missing(metric.measurement.value)),
        });
        out.push_if(!colour.is_empty(), RESET)
    }

    /// The escape sequence for the colour of a metric's threshold; empty if it has no colour.
    pub(super) fn colour_of(&self, metric: &MetricRow) -> &'static str {
        match metric.over_threshold {
            Some(true) if self.colour => RED,
            Some(false) if self.colour => GREEN,
            _ => "",
        }
    }
}

/// perf's number of decimals, or more where a metric that was asked for would look like zero.
fn visible_decimals(metric: &MetricRow, value: f64) -> usize {
    const MAX_DECIMALS: usize = 6;

    let usual = metric_decimals(metric);
    let shows_a_digit = |decimals: usize| value.abs() * 10_f64.powi(decimals as i32) >= 0.5;
    if shows_a_digit(usual) || metric.label.comment || metric.label.is_share() {
        return usual;
    }

    match (usual..=MAX_DECIMALS).find(|&decimals| shows_a_digit(decimals)) {
        Some(first_digit) => (first_digit + 1).min(MAX_DECIMALS),
        None => usual,
    }
}
