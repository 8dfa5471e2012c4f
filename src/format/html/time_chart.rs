//! What the charts over time share: the axis of time, and the values that appear on hover.

use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::document::{COLOURS, escaped};
use super::plot::{Plot, round_numbers};
use crate::aggregate::{Measure, MeasureKind, Point, Timeline, Track};
use crate::format::Text;
use crate::format::number::{DisplayUnit, quantity};

const MAX_TIME_TICKS: f64 = 7.0;
/// From this length in seconds on, ticks are whole seconds apart and also get the time of day.
const MIN_DURATION_FOR_CLOCK: f64 = 4.0;
const MILLISECONDS_PER_DAY: u128 = 86_400_000;

/// A plot whose horizontal axis is a [`Timeline`].
pub struct TimeChart<'t> {
    /// The coordinates.
    pub plot: Plot,
    timeline: &'t Timeline,
    /// The time of day at which the timeline begins, if it follows the clock.
    origin: Option<SystemTime>,
}

impl<'t> TimeChart<'t> {
    /// Begins an `<svg>` and writes its axis of time.
    pub fn begin(
        timeline: &'t Timeline,
        origin: Option<SystemTime>,
        values: Range<f64>,
        height: f64,
        out: &mut Text,
    ) -> Self {
        let duration = timeline.duration();
        let shows_clock = origin.is_some() && duration >= MIN_DURATION_FOR_CLOCK;
        let chart = Self {
            plot: Plot::begin(duration, values, height, 1 + u8::from(shows_clock), out),
            timeline,
            origin,
        };

        let (seconds_per_unit, unit) = match duration {
            18_000.0.. => (3600.0, "h"),
            300.0.. => (60.0, "min"),
            1.0.. => (1.0, "s"),
            _ => (1e-3, "ms"),
        };
        for (tick, label) in round_numbers(0.0..duration / seconds_per_unit, MAX_TIME_TICKS) {
            let seconds = tick * seconds_per_unit;
            let mut lines = vec![format!("{label} {unit}")];
            if shows_clock && let Some(clock) = chart.time_of_day(seconds) {
                lines.push(clock[.."00:00:00".len()].to_owned());
            }
            chart.plot.write_tick(seconds, &lines, out);
        }
        chart
    }

    /// The x coordinates from which and to which a point reaches.
    pub fn span(&self, point: usize) -> Range<f64> {
        self.plot.x(self.timeline.start_of(point))..self.plot.x(self.timeline.ends[point])
    }

    /// Shades the partial points, adds the values of `tracks` on hover, and ends the `<svg>`.
    /// `label` names a track among the others.
    pub fn finish(self, tracks: &[&Track], label: fn(&Measure) -> String, out: &mut Text) {
        for (point, &end) in self.timeline.ends.iter().enumerate() {
            let is_partial = tracks.iter().any(|track| track.points[point].is_partial);
            let tooltip = self.tooltip(tracks, point, label);

            out.push_if(is_partial, "<g class=partial>");
            let span = self.timeline.start_of(point)..end;
            self.plot.write_hover_column(span, tooltip.as_str(), out);
            out.push_if(is_partial, "</g>");
        }
        out.push("</svg>");
    }

    /// The time of a point, and then a line for each of the tracks that are highest there.
    fn tooltip(&self, tracks: &[&Track], point: usize, label: fn(&Measure) -> String) -> Text {
        let mut tooltip = Text::default();
        let end = self.timeline.ends[point];
        tooltip.push(&quantity(end, "s"));
        if let Some(clock) = self.time_of_day(end) {
            write!(tooltip, ", {clock} UTC");
        }

        let mut highest = tracks.to_vec();
        if highest.len() > COLOURS {
            let value = |track: &Track| track.points[point].value().unwrap_or(f64::MIN);
            highest.sort_by(|a, b| value(b).total_cmp(&value(a)));
            highest.truncate(COLOURS);
            write!(tooltip, "\nthe {COLOURS} highest of {}:", tracks.len());
        }

        for track in highest {
            let label = escaped(&label(&track.measure));
            let value = escaped(&describe(&track.points[point], &track.measure));
            tooltip.push("\n").push(&label);
            tooltip.push_if(!label.is_empty(), ": ").push(&value);
        }
        tooltip
    }

    /// `seconds` into the timeline, in UTC, as in `01:46:41.250`.
    fn time_of_day(&self, seconds: f64) -> Option<String> {
        let origin = self.origin?.duration_since(UNIX_EPOCH).ok()?;
        let offset = Duration::try_from_secs_f64(seconds).ok()?;
        let milliseconds = origin.checked_add(offset)?.as_millis() % MILLISECONDS_PER_DAY;

        let time = UNIX_EPOCH + Duration::from_millis(milliseconds as u64);
        let timestamp = humantime::format_rfc3339_millis(time).to_string();
        let (_date, clock) = timestamp.trim_end_matches('Z').split_once('T')?;
        Some(clock.to_owned())
    }
}

/// The unit of a chart of `measure`, as HTML. Events are drawn as rates.
pub fn unit_caption(measure: &Measure, unit: &DisplayUnit) -> String {
    let rate = match measure.kind {
        MeasureKind::Event => " per second of wall time",
        _ => "",
    };
    escaped(format!("{}{rate}", unit.suffix).trim())
}

/// The caption's remark on the shading of [`TimeChart::finish`], if `tracks` get any.
pub fn partial_caption(tracks: &[&Track]) -> Option<&'static str> {
    let mut points = tracks.iter().flat_map(|track| &track.points);
    points
        .any(|point| point.is_partial)
        .then_some("shaded: partial")
}

fn describe(point: &Point, measure: &Measure) -> String {
    let Some(value) = point.value() else {
        return "no value".to_owned();
    };

    let mut text = quantity(value, &measure.unit);
    if measure.kind == MeasureKind::Event {
        text += "/s";
    }
    match point.error() {
        Some(0.0) => {}
        Some(error) => text += &format!(" ± {}", quantity(error, &measure.unit)),
        None => text += " (estimate)",
    }
    if point.is_partial {
        text += " (partial)";
    }
    text
}
