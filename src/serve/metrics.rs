//! The series of metrics, which are gauges over a window of time.

use super::labels::{SeriesName, SeriesNamer};
use super::prometheus::{SeriesSample, gaps_of};
use crate::aggregate::{Frame, LayoutId};

/// The names of the metrics of one layout.
#[derive(Default)]
pub struct MetricSeries {
    layout: LayoutId,
    /// For each metric that is served, its index in the frame and its name.
    names: Vec<(usize, SeriesName)>,
}

impl MetricSeries {
    /// A sample of each metric of `frame` that is served.
    pub fn samples(&mut self, frame: &Frame) -> Vec<SeriesSample<'_>> {
        if self.layout != frame.layout_id {
            *self = Self::of(frame);
        }

        let mut samples = Vec::with_capacity(self.names.len());
        for (index, name) in &self.names {
            let metric = &frame.metrics[*index];
            // Unlike a total, a gauge may be absent while its thread sleeps.
            if frame.rows[metric.row].hidden {
                continue;
            }

            samples.push(SeriesSample {
                name,
                value: metric.measurement.value.or_idle_zero(),
                measurement: metric.measurement,
                gaps: gaps_of(&metric.measurement),
                partial_intervals: 0,
            });
        }
        samples
    }

    fn of(frame: &Frame) -> Self {
        let mut namer = SeriesNamer::default();
        let mut names = Vec::new();

        for (index, metric) in frame.metrics.iter().enumerate() {
            // Comments are for people. A program gets the metrics that it asked for.
            if !metric.label.comment || frame.pivot.is_some() {
                names.push((index, namer.metric(metric, &frame.rows[metric.row].key)));
            }
        }

        Self {
            layout: frame.layout_id,
            names,
        }
    }
}
