//! The value of each measure over a run, for charts. Memory is bounded: whenever there are too
//! many points, neighbours merge in pairs.

use std::collections::HashMap;
use std::time::Duration;

use super::frame::{Frame, LayoutId};
use super::measure::{Measure, MeasureKind, Position};
use super::measurement::Measurement;

const MAX_POINTS: usize = 240;
const MAX_TRACKS: usize = 8192;

/// The intervals of one or more runs, laid end to end.
#[derive(Default)]
pub struct Timeline {
    /// When each point ends, in seconds.
    pub ends: Vec<f64>,
    pub tracks: Vec<Track>,
    /// There were more measures than tracks.
    pub is_incomplete: bool,
    /// How often the points have been merged in pairs.
    merges: u32,
    intervals_in_last_point: usize,
    run_start: f64,
    track_indexes: HashMap<Measure, usize>,
    /// Which value goes to which track, in the frames of `layout`.
    feeds: Vec<(Position, usize)>,
    layout: LayoutId,
}

/// The points of one measure.
pub struct Track {
    pub measure: Measure,
    pub points: Vec<Point>,
}

/// A measure over one or more intervals.
#[derive(Clone, Copy, Default)]
pub struct Point {
    /// The integral of the value over `seconds`.
    amount: f64,
    seconds: f64,
    /// The sum of the squared half-widths of the amounts' error bars; NaN if one was unknown.
    variance: f64,
    /// One of its intervals lacks some events.
    pub is_partial: bool,
}

impl Point {
    fn new(measurement: Measurement, kind: MeasureKind, seconds: f64) -> Self {
        let is_partial = !measurement.gaps.is_empty();
        let Some(value) = measurement.value.or_idle_zero() else {
            return Self {
                is_partial,
                ..Self::default()
            };
        };

        let amount = match kind {
            MeasureKind::Event => value,
            _ => value * seconds,
        };
        Self {
            amount,
            seconds,
            variance: measurement.error.squared_half_width(amount),
            is_partial,
        }
    }

    fn merged(self, other: &Self) -> Self {
        Self {
            amount: self.amount + other.amount,
            seconds: self.seconds + other.seconds,
            variance: self.variance + other.variance,
            is_partial: self.is_partial || other.is_partial,
        }
    }

    /// An event's rate per second, or the mean over time of a gauge or a metric.
    pub fn value(&self) -> Option<f64> {
        Some(self.amount / self.seconds).filter(|value| value.is_finite())
    }

    /// Half the width of the value's 95% interval: 0 if it is exact, `None` if that is unknown.
    pub fn error(&self) -> Option<f64> {
        Some(self.variance.sqrt() / self.seconds).filter(|error| error.is_finite())
    }
}

impl Track {
    /// The value over the whole timeline.
    pub fn mean(&self) -> Option<f64> {
        let whole = self.points.iter().fold(Point::default(), Point::merged);
        whole.value()
    }
}

impl Timeline {
    /// How many intervals a point stands for.
    pub fn intervals_per_point(&self) -> usize {
        1 << self.merges
    }

    /// The length of the timeline, in seconds.
    pub fn duration(&self) -> f64 {
        self.ends.last().copied().unwrap_or(0.0)
    }

    /// When the point with this index begins, in seconds.
    pub fn start_of(&self, point: usize) -> f64 {
        point.checked_sub(1).map_or(0.0, |before| self.ends[before])
    }

    /// Says that the next intervals are of a new run.
    pub fn begin_run(&mut self) {
        self.run_start = self.duration();
    }

    /// Adds the frame of an interval. `interval` is the length that intervals are meant to have.
    pub fn add(&mut self, frame: &Frame, interval: Option<Duration>) {
        if self.layout != frame.layout_id {
            self.connect(frame);
        }

        let end = (self.run_start + frame.window.end.as_secs_f64()).max(self.duration());
        // The rate over a run's last few microseconds would dwarf all others.
        let is_stub =
            interval.is_some_and(|interval| end - self.duration() < interval.as_secs_f64() / 4.0);
        let last_is_full = self.intervals_in_last_point >= self.intervals_per_point();
        if self.ends.is_empty() || (last_is_full && !is_stub) {
            self.add_point();
        }

        let last = self.ends.len() - 1;
        self.ends[last] = end;
        self.intervals_in_last_point += 1;

        let seconds = frame.window.counting.as_secs_f64();
        for &(position, track) in &self.feeds {
            let Track { measure, points } = &mut self.tracks[track];
            let point = Point::new(position.measurement(frame), measure.kind, seconds);
            points[last] = points[last].merged(&point);
        }
    }

    /// Finds or makes the track of each measure of `frame`.
    fn connect(&mut self, frame: &Frame) {
        self.layout = frame.layout_id;
        self.feeds.clear();

        for (measure, position) in Measure::all_of(frame) {
            if let Some(&track) = self.track_indexes.get(&measure) {
                self.feeds.push((position, track));
                continue;
            }
            if self.tracks.len() == MAX_TRACKS {
                self.is_incomplete = true;
                continue;
            }

            let track = self.tracks.len();
            let points = vec![Point::default(); self.ends.len()];
            self.feeds.push((position, track));
            self.track_indexes.insert(measure.clone(), track);
            self.tracks.push(Track { measure, points });
        }
    }

    fn add_point(&mut self) {
        if self.ends.len() == MAX_POINTS {
            self.merges += 1;
            self.ends = self.ends.chunks_exact(2).map(|pair| pair[1]).collect();

            for track in &mut self.tracks {
                let pairs = track.points.chunks_exact(2);
                track.points = pairs.map(|pair| pair[0].merged(&pair[1])).collect();
            }
        }

        self.ends.push(0.0);
        for track in &mut self.tracks {
            track.points.push(Point::default());
        }
        self.intervals_in_last_point = 0;
    }
}
