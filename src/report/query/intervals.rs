//! `stat report -I`: makes longer intervals by turning the ticks within them into slices.
//!
//! Whether a tick ends an interval depends on what follows it. The last tick of a run always does,
//! and as in a live run, a last interval of under a tenth joins the one before. So the records
//! from the latest candidate on are held back.

use std::time::Duration;

use crate::diag::{Diagnostic, Result};
use crate::stream::{Change, Mark, Sink, Snapshot, SnapshotKind};

/// A record whose place in the stream is kept while a tick before it waits.
pub(super) enum HeldRecord {
    Change(Change),
    Snapshot(Snapshot),
    Mark(Mark, Snapshot),
}

/// Chooses the ticks of one run that end the longer intervals.
pub(super) struct TickMerger {
    recorded: Duration,
    wanted: Duration,
    /// How many of the longer intervals are complete at the latest candidate.
    complete: u128,
    /// Empty, or a tick and the records after it.
    held: Vec<HeldRecord>,
    /// The time of the first held tick, if that completes an interval.
    interval_end: Option<Duration>,
}

impl TickMerger {
    /// Refuses a `wanted` interval that cannot be made of the `recorded` ones.
    pub fn new(recorded: Option<Duration>, wanted: Duration) -> Result<Self> {
        let Some(recorded) = recorded.filter(|recorded| !recorded.is_zero()) else {
            let error =
                Diagnostic::new("the recording has no intervals, only the total of each run");
            return Err(error.hint("record with -I"));
        };

        if !wanted.as_nanos().is_multiple_of(recorded.as_nanos()) {
            let [recorded, wanted] = [recorded, wanted].map(|length| length.as_millis());
            let message = format!(
                "the recording has intervals of {recorded} ms, so it has none of {wanted} ms"
            );
            let below = (wanted / recorded.max(1)).max(1) * recorded;
            let hint = format!(
                "give a multiple, such as -I {below} or -I {}",
                below + recorded
            );
            return Err(Diagnostic::new(message).hint(hint));
        }

        Ok(Self {
            recorded,
            wanted,
            complete: 0,
            held: Vec::new(),
            interval_end: None,
        })
    }

    /// Takes the next record, and sends `consumer` those whose kind is settled.
    pub fn push(&mut self, record: HeldRecord, consumer: &mut dyn Sink) -> Result<()> {
        if let Some(time) = record.tick_time()
            && self
                .interval_end
                .is_none_or(|end| time.saturating_sub(end) >= self.wanted / 10)
        {
            self.send_held(self.interval_end.map(|_| 0), consumer)?;

            // A tick is never exactly on time, so it stands for the nearest that was due.
            let complete = (time + self.recorded / 2).as_nanos() / self.wanted.as_nanos();
            self.interval_end = (complete > self.complete).then_some(time);
            self.complete = complete;
        } else if self.held.is_empty() {
            return record.send(SnapshotKind::Slice, consumer);
        }

        self.held.push(record);
        Ok(())
    }

    /// Ends the last interval at the last tick.
    pub fn finish(mut self, consumer: &mut dyn Sink) -> Result<()> {
        let mut held = self.held.iter();
        let last_tick = held.rposition(|record| record.tick_time().is_some());
        self.send_held(last_tick, consumer)
    }

    /// Sends what is held. Only the record with the index `tick` ends an interval.
    fn send_held(&mut self, tick: Option<usize>, consumer: &mut dyn Sink) -> Result<()> {
        for (index, record) in self.held.drain(..).enumerate() {
            let kind = if tick == Some(index) {
                SnapshotKind::Tick
            } else {
                SnapshotKind::Slice
            };
            record.send(kind, consumer)?;
        }
        Ok(())
    }
}

impl HeldRecord {
    fn tick_time(&self) -> Option<Duration> {
        match self {
            Self::Snapshot(snapshot) if snapshot.kind == SnapshotKind::Tick => Some(snapshot.time),
            _ => None,
        }
    }

    /// A snapshot is sent as one of this `kind`.
    fn send(self, kind: SnapshotKind, consumer: &mut dyn Sink) -> Result<()> {
        match self {
            Self::Change(change) => consumer.change(&change),
            Self::Snapshot(snapshot) => consumer.snapshot(&Snapshot { kind, ..snapshot }),
            Self::Mark(mark, snapshot) => consumer.mark(&mark, &snapshot),
        }
    }
}
