//! The events of hwmon chips: temperatures, fans, voltages, power and energy, read from sysfs.
//!
//! A sensor belongs to no CPU and no task, so it has one slot whatever the target is.

use std::io;

use super::state::RunState;
use super::{EnableRequest, ReadRequest, RunContext, Source};
use crate::machine::Sensor;
use crate::resolve::Tool;
use crate::stream::{GapCause, Note, NoteCode, Slot, SlotId};

/// The source of all sensors.
pub(super) struct SensorSource<'a> {
    sensors: Vec<OpenSensor<'a>>,
}

struct OpenSensor<'a> {
    sensor: &'a Sensor,
    slot: SlotId,
    /// An energy sensor's reading at the last update, if it could be read.
    last: Option<i64>,
    /// The energy that was used while counting was enabled.
    total: u64,
    /// The user has been told why it could not be read.
    is_explained: bool,
}

impl<'a> SensorSource<'a> {
    pub fn open(context: RunContext<'a>, state: &mut RunState) -> Self {
        let mut sensors = Vec::new();

        for event in context.events_of(Tool::Sensor) {
            let Some(sensor) = context.plan.event(event).sensor() else {
                continue;
            };
            let slot = state.add_slot(Slot {
                event,
                cpu: None,
                thread: None,
                cgroup: None,
                supported: true,
            });
            sensors.push(OpenSensor {
                sensor,
                slot,
                last: None,
                total: 0,
                is_explained: false,
            });
        }
        Self { sensors }
    }

    fn energy_sensors(&mut self) -> impl Iterator<Item = &mut OpenSensor<'a>> {
        let sensors = self.sensors.iter_mut();
        sensors.filter(|open| !open.sensor.kind.is_gauge)
    }
}

impl OpenSensor<'_> {
    /// The level of a gauge, as the bits of a reading's value.
    fn level(&mut self, state: &mut RunState) -> Option<u64> {
        match self.sensor.read() {
            Ok(level) => Some(level.cast_unsigned()),
            Err(error) => self.fail(state, &error),
        }
    }

    /// Adds the energy since the last update to the total, and returns that.
    fn update_energy(&mut self, state: &mut RunState) -> Option<u64> {
        let now = self.sensor.read();
        let last = std::mem::replace(&mut self.last, now.as_ref().ok().copied());

        match (last, now) {
            _ if !state.is_enabled => Some(self.total),
            (Some(last), Ok(now)) if now >= last => {
                self.total = self.total.saturating_add(now.abs_diff(last));
                Some(self.total)
            }
            // hwmon does not say at which value a counter wraps.
            (Some(_), Ok(_)) => self.fail(state, &io::Error::other("it wrapped or was reset")),
            (None, Ok(_)) => self.fail(state, &io::Error::other("it had no value before")),
            (_, Err(error)) => self.fail(state, &error),
        }
    }

    /// Records that the sensor has no value for the time since the last reading.
    fn fail(&mut self, state: &mut RunState, error: &io::Error) -> Option<u64> {
        state.add_gap(self.slot, GapCause::NotObservable);

        if !std::mem::replace(&mut self.is_explained, true) {
            let text = format!("no reading from {}: {error}", self.sensor.input.display());
            state.note(Note::new(NoteCode::SensorUnreadable, text));
        }
        None
    }
}

impl Source for SensorSource<'_> {
    fn start(&mut self, _: &mut RunState) {
        for open in self.energy_sensors() {
            open.last = open.sensor.read().ok();
        }
    }

    fn set_enabled(&mut self, state: &mut RunState, _: &EnableRequest) -> bool {
        for open in self.energy_sensors() {
            open.update_energy(state);
        }
        false
    }

    /// A slot that is not written has not run since the last read, which makes it `not counted`.
    fn read(&mut self, state: &mut RunState, request: &ReadRequest) {
        for open in &mut self.sensors {
            let value = if open.sensor.kind.is_gauge {
                open.level(state)
            } else {
                open.update_energy(state)
            };

            if let Some(value) = value {
                state.set_value(open.slot, value, request);
            }
        }
    }
}
