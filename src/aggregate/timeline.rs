//! The course of each measure over a run, in bounded memory: whenever there are too many points,
//! neighbours merge in pairs.

use std::collections::HashMap;
use std::time::Duration;

use super::{Frame, LayoutId, Measure, MeasureKind, Measurement, Position};

const MAX_POINTS: usize = 240;
const MAX_TRACKS: usize = 8192;

#[derive(Default)]
pub struct Timeline {
    /// When each point ends, in seconds. Runs are laid end to end.
    pub ends: Vec<f64>,
    pub tracks: Vec<Track>,
    /// There were more measures than tracks.
    pub is_incomplete: bool,
    halvings: u32,
    intervals_in_last: usize,
    run_start: f64,
    by_measure: HashMap<Measure, usize>,
    /// Which figure goes to which track, in the frames of `edition`.
    feeds: Vec<(Position, usize)>,
    edition: LayoutId,
}

pub struct Track {
    pub measure: Measure,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Default)]
pub struct Point {
    /// The integral of the value over `seconds`.
    amount: f64,
    seconds: f64,
    /// The sum of the squared half-widths of the amounts' error bars; NaN if one was unknown.
    variance: f64,
}

impl Point {
    fn of(figure: Measurement, kind: MeasureKind, seconds: f64) -> Self {
        let Some(value) = figure.value.or_idle_zero() else {
            return Self::default();
        };
        let amount = if kind == MeasureKind::Event {
            value
        } else {
            value * seconds
        };
        Self {
            amount,
            seconds,
            variance: figure.error.squared_half_width(amount),
        }
    }

    fn merged(self, other: &Self) -> Self {
        Self {
            amount: self.amount + other.amount,
            seconds: self.seconds + other.seconds,
            variance: self.variance + other.variance,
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
    pub fn mean(&self) -> Option<f64> {
        self.points
            .iter()
            .fold(Point::default(), Point::merged)
            .value()
    }
}

impl Timeline {
    pub fn intervals_per_point(&self) -> usize {
        1 << self.halvings
    }

    pub fn duration(&self) -> f64 {
        self.ends.last().copied().unwrap_or(0.0)
    }

    pub fn start_of(&self, point: usize) -> f64 {
        point.checked_sub(1).map_or(0.0, |before| self.ends[before])
    }

    pub fn begin_run(&mut self) {
        self.run_start = self.duration();
    }

    /// `period`: the length that intervals are meant to have, if there are any.
    pub fn add(&mut self, frame: &Frame, period: Option<Duration>) {
        if self.edition != frame.edition {
            self.connect(frame);
        }
        let end = (self.run_start + frame.window.end.as_secs_f64()).max(self.duration());
        // The rate over a run's last few microseconds would dwarf all others.
        let is_sliver =
            period.is_some_and(|period| end - self.duration() < period.as_secs_f64() / 4.0);
        if self.ends.is_empty()
            || (self.intervals_in_last >= self.intervals_per_point() && !is_sliver)
        {
            self.open_point();
        }
        let last = self.ends.len() - 1;
        self.ends[last] = end;
        self.intervals_in_last += 1;
        for &(position, track) in &self.feeds {
            let Track { measure, points } = &mut self.tracks[track];
            let point = Point::of(
                frame.figure(position),
                measure.kind,
                frame.window.counting.as_secs_f64(),
            );
            points[last] = points[last].merged(&point);
        }
    }

    fn connect(&mut self, frame: &Frame) {
        self.edition = frame.edition.clone();
        self.feeds.clear();
        for (measure, position) in frame.measures() {
            if !self.by_measure.contains_key(&measure) && self.tracks.len() < MAX_TRACKS {
                self.by_measure.insert(measure.clone(), self.tracks.len());
                let points = vec![Point::default(); self.ends.len()];
                self.tracks.push(Track {
                    measure: measure.clone(),
                    points,
                });
            }
            match self.by_measure.get(&measure) {
                Some(&track) => self.feeds.push((position, track)),
                None => self.is_incomplete = true,
            }
        }
    }

    fn open_point(&mut self) {
        if self.ends.len() == MAX_POINTS {
            self.halvings += 1;
            self.ends = self.ends.chunks_exact(2).map(|pair| pair[1]).collect();
            for track in &mut self.tracks {
                track.points = track
                    .points
                    .chunks_exact(2)
                    .map(|pair| pair[0].merged(&pair[1]))
                    .collect();
            }
        }
        self.ends.push(0.0);
        self.tracks
            .iter_mut()
            .for_each(|track| track.points.push(Point::default()));
        self.intervals_in_last = 0;
    }
}
