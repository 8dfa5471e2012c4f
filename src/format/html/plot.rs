//! The frame of a chart: where a point falls in it, and the labels of its axes.

use std::ops::Range;

use super::document::escaped;
use crate::format::Text;
use crate::format::number::{DisplayUnit, grouped};

/// The y coordinate of the plot's upper edge.
pub const TOP: f64 = 8.0;
/// The height of a plot that has an axis of values.
pub const USUAL_HEIGHT: f64 = 116.0;
/// The height of a line of labels.
pub const LINE_HEIGHT: f64 = 14.0;

const WIDTH: f64 = 520.0;
const LEFT: f64 = 56.0;
const RIGHT: f64 = WIDTH - 24.0;
const MAX_VALUE_TICKS: f64 = 5.0;

/// The coordinates of an `<svg>` element that has been begun.
pub struct Plot {
    /// The end of the horizontal axis, which starts at 0.
    x_end: f64,
    values: Range<f64>,
    bottom: f64,
}

impl Plot {
    /// Begins an `<svg>` for a plot of this `height`, with room for `label_lines` below it.
    pub fn begin(
        x_end: f64,
        values: Range<f64>,
        height: f64,
        label_lines: u8,
        out: &mut Text,
    ) -> Self {
        let bottom = TOP + height;
        let full_height = bottom + 6.0 + LINE_HEIGHT * f64::from(label_lines);
        write!(out, "<svg role=img viewBox='0 0 {WIDTH} {full_height}'>");

        Self {
            x_end: x_end.max(f64::MIN_POSITIVE),
            values,
            bottom,
        }
    }

    /// The x coordinate of a `position` on the horizontal axis.
    pub fn x(&self, position: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * position / self.x_end
    }

    /// The y coordinate of `value`. A value beyond the axis stops at its end.
    pub fn y(&self, value: f64) -> f64 {
        let share = (value - self.values.start) / (self.values.end - self.values.start);
        self.bottom - (self.bottom - TOP) * share.clamp(0.0, 1.0)
    }

    /// Writes a rule and a label for some round values. The labels count in `unit`.
    pub fn write_value_axis(&self, unit: &DisplayUnit, out: &mut Text) {
        let range = self.values.start / unit.size..self.values.end / unit.size;

        for (value, label) in round_numbers(range, MAX_VALUE_TICKS) {
            let y = self.y(value * unit.size);
            write!(out, "<path class=rule d='M{LEFT} {y:.1}H{RIGHT}'/>");
            write_side_label(y, &label, out);
        }
    }

    /// Writes a tick at `position` on the horizontal axis, with `lines` of text below it.
    pub fn write_tick(&self, position: f64, lines: &[String], out: &mut Text) {
        let x = self.x(position);
        write!(out, "<path class=rule d='M{x:.1} {}v4'/>", self.bottom);

        let mut y = self.bottom + 2.0;
        for line in lines {
            y += LINE_HEIGHT;
            write!(out, "<text x={x:.1} y={y} text-anchor=middle>{line}</text>");
        }
    }

    /// Writes a column over `span` that shows `tooltip`, which is HTML, when the pointer is on it.
    pub fn write_hover_column(&self, span: Range<f64>, tooltip: &str, out: &mut Text) {
        let left = self.x(span.start);
        let right = self.x(span.end);
        let bottom = self.bottom;

        write!(
            out,
            "<path class=hover d='M{left:.1} {TOP}H{right:.1}V{bottom}H{left:.1}'>"
        );
        write!(out, "<title>{tooltip}</title></path>");
    }
}

/// Writes `label` left of the plot, centred on `y`.
pub fn write_side_label(y: f64, label: &str, out: &mut Text) {
    let x = LEFT - 6.0;
    let baseline = y + 4.0;
    let label = escaped(label);
    write!(
        out,
        "<text x={x} y={baseline:.1} text-anchor=end>{label}</text>"
    );
}

/// At most about `max` evenly spaced round numbers within `range`, each with its label.
pub fn round_numbers(range: Range<f64>, max: f64) -> Vec<(f64, String)> {
    let min_step = ((range.end - range.start) / max).max(1e-12);
    let power_of_ten = 10_f64.powf(min_step.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .into_iter()
        .map(|digit| digit * power_of_ten)
        .find(|&step| step >= min_step)
        .unwrap_or(10.0 * power_of_ten);
    let decimals = (-step.log10().floor()).max(0.0) as usize;

    let first = (range.start / step).ceil() as i64;
    let last = (range.end / step).floor() as i64;
    (first..=last)
        .map(|multiple| multiple as f64 * step)
        .map(|value| (value, grouped(value, decimals)))
        .collect()
}
