//! The frame of a chart over time: its axes, and where a time and a value fall in it.

use std::ops::Range;

use super::escaped;
use crate::aggregate::{MeasureKind, Timeline, Track};
use crate::format::Text;
use crate::format::number::{DisplayUnit, grouped};

const WIDTH: f64 = 520.0;
pub const LEFT: f64 = 56.0;
pub const RIGHT: f64 = WIDTH - 16.0;
pub const TOP: f64 = 8.0;
const BELOW: f64 = 20.0;
const HEIGHT: f64 = 116.0;

pub struct Plot<'t> {
    timeline: &'t Timeline,
    bottom: f64,
    values: Range<f64>,
}

impl<'t> Plot<'t> {
    /// Begins an `<svg>` with a time axis alone.
    pub fn bare(timeline: &'t Timeline, height: f64, out: &mut Text) -> Self {
        let plot = Self {
            timeline,
            bottom: TOP + height,
            values: 0.0..1.0,
        };
        write!(
            out,
            "<svg role=img viewBox='0 0 {WIDTH} {}'>",
            plot.bottom + BELOW
        );
        let (size, unit) = [(3600.0, "h"), (60.0, "min"), (1.0, "s")]
            .into_iter()
            .find(|(size, _)| timeline.duration() >= if *size > 1.0 { 5.0 * size } else { 1.0 })
            .unwrap_or((1e-3, "ms"));
        for (time, label) in ticks(0.0..timeline.duration() / size, 7.0) {
            let (x, y) = (plot.x(time * size), plot.bottom);
            write!(out, "<path class=rule d='M{x:.1} {y}v4'/>");
            write!(
                out,
                "<text x={x:.1} y={} text-anchor=middle>{label} {unit}</text>",
                y + 16.0
            );
        }
        plot
    }

    /// Begins an `<svg>` with both axes. The labels count in steps of `scale`.
    pub fn new(
        timeline: &'t Timeline,
        values: Range<f64>,
        scale: &DisplayUnit,
        out: &mut Text,
    ) -> Self {
        let plot = Self {
            values: values.clone(),
            ..Self::bare(timeline, HEIGHT, out)
        };
        for (value, label) in ticks(values.start / scale.size..values.end / scale.size, 5.0) {
            let y = plot.y(value * scale.size);
            write!(out, "<path class=rule d='M{LEFT} {y:.1}H{RIGHT}'/>");
            side_label(y, &label, out);
        }
        plot
    }

    fn x(&self, time: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * time / self.timeline.duration().max(f64::MIN_POSITIVE)
    }

    /// From where to where a point reaches.
    pub fn span(&self, point: usize) -> Range<f64> {
        self.x(self.timeline.start_of(point))..self.x(self.timeline.ends[point])
    }

    /// A value beyond the axis stops at its end.
    pub fn y(&self, value: f64) -> f64 {
        let share = (value - self.values.start) / (self.values.end - self.values.start);
        self.bottom - (self.bottom - TOP) * share.clamp(0.0, 1.0)
    }
}

pub fn side_label(y: f64, label: &str, out: &mut Text) {
    write!(
        out,
        "<text x={} y={:.1} text-anchor=end>{}</text>",
        LEFT - 6.0,
        y + 4.0,
        escaped(label)
    );
}

/// The unit of a track's values at this scale, as HTML.
pub fn unit_of(track: &Track, scale: &DisplayUnit) -> String {
    let per_second = if track.measure.kind == MeasureKind::Event {
        " per second"
    } else {
        ""
    };
    escaped(format!("{}{per_second}", scale.suffix).trim())
}

/// At most about `most` round numbers within `range`, each with its label.
fn ticks(range: Range<f64>, most: f64) -> impl Iterator<Item = (f64, String)> {
    let rough = ((range.end - range.start) / most).max(1e-12);
    let power = 10_f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .into_iter()
        .map(|digit| digit * power)
        .find(|&step| step >= rough)
        .unwrap_or(10.0 * power);
    let decimals = (-step.log10().floor()).max(0.0) as usize;
    let steps = (range.start / step).ceil() as i64..=(range.end / step).floor() as i64;
    steps
        .map(move |count| count as f64 * step)
        .map(move |value| (value, grouped(value, decimals)))
}
