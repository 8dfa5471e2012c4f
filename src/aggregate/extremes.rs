//! The least and the most that any one of several merged recordings has for each row.

use std::collections::HashMap;
use std::rc::Rc;

use super::frame::{Extreme, Extremes, Frame};
use super::measure::{Measure, MeasureKind, Position};
use super::measurement::Value;

/// The extremes of each measure, over the recordings so far.
#[derive(Default)]
pub struct ExtremesByMeasure {
    /// Each with the number of recordings that have a value for it.
    extremes: HashMap<Measure, (Extremes, usize)>,
}

impl ExtremesByMeasure {
    /// Takes in the total of the recording called `name`. Of equal values, the first holds.
    pub fn add(&mut self, name: &str, frame: &Frame) {
        let recording: Rc<str> = name.into();

        for (measure, position) in Measure::all_of(frame) {
            self.add_value(measure, position.measurement(frame).value, &recording);
        }
        if let Some(times) = &frame.times {
            self.add_value(elapsed_time(), Value::Real(times.mean), &recording);
        }
    }

    fn add_value(&mut self, measure: Measure, value: Value, recording: &Rc<str>) {
        let value = if value == Value::Idle {
            Value::Count(0)
        } else {
            value
        };
        if value.number().is_none() {
            return;
        }

        let own = || Extreme {
            value,
            recording: recording.clone(),
        };
        let (extremes, count) = self.extremes.entry(measure).or_insert_with(|| {
            let (min, max) = (own(), own());
            (Extremes { min, max }, 0)
        });

        *count += 1;
        if value.number() < extremes.min.value.number() {
            extremes.min = own();
        }
        if value.number() > extremes.max.value.number() {
            extremes.max = own();
        }
    }

    /// Gives the rows, metrics and times of the sum's frame their extremes.
    pub(super) fn fill(&self, frame: &mut Frame) {
        for (measure, position) in Measure::all_of(frame) {
            let extremes = self.of(&measure).map(Box::new);
            match position {
                Position::Row(index) => frame.rows[index].extremes = extremes,
                Position::Metric(index) => frame.metrics[index].extremes = extremes,
            }
        }
        if let Some(times) = &mut frame.times {
            times.extremes = self.of(&elapsed_time());
        }
    }

    /// `None` unless several recordings have a value for `measure`.
    fn of(&self, measure: &Measure) -> Option<Extremes> {
        let (extremes, count) = self.extremes.get(measure)?;
        (*count > 1).then(|| extremes.clone())
    }
}

fn elapsed_time() -> Measure {
    Measure::new(MeasureKind::Run, "elapsed", "s")
}
