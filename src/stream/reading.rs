//! Raw readings of slots, with the record of what they missed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A slot's totals since it was added. Only a gauge's value ever falls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    /// The count. For a gauge, see [`Self::level`].
    pub value: u64,
    /// The kernel's `time_enabled`: nanoseconds for which it should have counted.
    pub enabled: u64,
    /// The kernel's `time_running`: nanoseconds for which it had a hardware counter.
    pub running: u64,
    /// How often it was found to have missed events. A window in which this grows is not whole.
    pub gaps: u32,
    /// The causes of all gaps so far.
    pub gap_causes: GapCauses,
    /// How often it was found to have been disabled since the reading before. This tells a window
    /// that was not counted from one in which the task slept.
    pub pauses: u32,
}

impl Reading {
    /// Records that events were missed since the previous snapshot. Every view marks the values
    /// that rest on this reading, or withholds them.
    pub fn add_gap(&mut self, cause: GapCause) {
        self.gaps = self.gaps.saturating_add(1);
        self.gap_causes.insert(cause);
    }

    /// A gauge's value, which is signed: `msr_event_update` gives -1 for an invalid temperature,
    /// and sensors go below zero.
    pub fn level(&self) -> i64 {
        self.value.cast_signed()
    }

    /// The readings of two windows, as one.
    pub fn plus(self, more: Self) -> Self {
        Self {
            value: self.value.saturating_add(more.value),
            enabled: self.enabled.saturating_add(more.enabled),
            running: self.running.saturating_add(more.running),
            gaps: self.gaps.saturating_add(more.gaps),
            gap_causes: self.gap_causes.union(more.gap_causes),
            pauses: self.pauses.saturating_add(more.pauses),
        }
    }

    /// The window from `earlier` to this reading.
    #[inline]
    pub fn since(self, earlier: Self) -> Self {
        let gaps = self.gaps.saturating_sub(earlier.gaps);
        let gap_causes = if gaps > 0 {
            self.gap_causes
        } else {
            GapCauses::NONE
        };

        Self {
            value: self.value.saturating_sub(earlier.value),
            enabled: self.enabled.saturating_sub(earlier.enabled),
            running: self.running.saturating_sub(earlier.running),
            gaps,
            gap_causes,
            pauses: self.pauses.saturating_sub(earlier.pauses),
        }
    }
}

/// Why a count lacks some events. Its name in kebab case is stored in recordings and printed for
/// scripts, so a variant is never renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GapCause {
    /// The kernel refused the event on some of the CPUs or PMUs that the value sums.
    Refused,
    /// The event was enabled, but never got a hardware counter.
    NeverScheduled,
    /// A pinned event lost its hardware counter.
    Evicted,
    /// A CPU was offline, or came back before its events were opened again.
    CpuOffline,
    /// A CPU or a cgroup was running before its events were opened.
    OpenedLate,
    /// The kernel took the events off a task, as it does at the exec of a set-uid program.
    Detached,
    /// Some of the target's tasks had no events, or were gone before they could be read.
    TasksMissed,
    /// Tasks that the command started were still running when it ended.
    OutlivedCommand,
    /// evstat did not get to enable the events in time.
    WindowMissed,
    /// The event cannot see some of what it is meant to count.
    NotObservable,
    /// Only the innermost cgroups are counted, and this one has got a child.
    NoLongerLeaf,
    /// The kernel's times for a cgroup were wrong, so a multiplexed count could not be scaled.
    WrongTimes,
    /// The run, or its recording, ended early.
    CutOff,
    /// From a recording of version 1, which has no causes, or from a newer evstat.
    #[serde(other)]
    Unknown,
}

impl GapCause {
    const ALL: [Self; Self::Unknown as usize + 1] = [
        Self::Refused,
        Self::NeverScheduled,
        Self::Evicted,
        Self::CpuOffline,
        Self::OpenedLate,
        Self::Detached,
        Self::TasksMissed,
        Self::OutlivedCommand,
        Self::WindowMissed,
        Self::NotObservable,
        Self::NoLongerLeaf,
        Self::WrongTimes,
        Self::CutOff,
        Self::Unknown,
    ];
}

/// A set of [`GapCause`]s. It is empty if nothing was missed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<GapCause>", into = "Vec<GapCause>")]
pub struct GapCauses(u32);

impl GapCauses {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// Whether nothing was missed.
    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// Adds `cause` to the set.
    pub fn insert(&mut self, cause: GapCause) {
        self.0 |= 1 << cause as u32;
    }

    /// Whether `cause` is in the set.
    pub fn contains(self, cause: GapCause) -> bool {
        self.0 & 1 << cause as u32 != 0
    }

    /// The causes that are in either set.
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The causes, in the order of their declaration.
    pub fn iter(self) -> impl Iterator<Item = GapCause> {
        GapCause::ALL
            .into_iter()
            .filter(move |&cause| self.contains(cause))
    }
}

impl From<GapCause> for GapCauses {
    fn from(cause: GapCause) -> Self {
        Self(1 << cause as u32)
    }
}

impl From<Vec<GapCause>> for GapCauses {
    fn from(causes: Vec<GapCause>) -> Self {
        let mut set = Self::NONE;
        for cause in causes {
            set.insert(cause);
        }
        set
    }
}

impl From<GapCauses> for Vec<GapCause> {
    fn from(causes: GapCauses) -> Self {
        causes.iter().collect()
    }
}

/// One reading of every live slot.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub kind: SnapshotKind,
    /// The time since the run began.
    pub time: Duration,
    /// For how much of that time the events were enabled.
    pub counting: Duration,
    /// Indexed by [`SlotId`](super::SlotId). An id that is not in use reads as zero.
    pub readings: Vec<Reading>,
}

impl Snapshot {
    /// Becomes a copy of `other`, without allocating once it is as long.
    pub fn copy_from(&mut self, other: &Self) {
        self.kind = other.kind;
        self.time = other.time;
        self.counting = other.counting;
        self.readings.clone_from(&other.readings);
    }
}

/// Why a snapshot was taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SnapshotKind {
    /// The end of an interval or of the run.
    #[default]
    Tick,
    /// A snapshot between ticks. Multiplexed counts get their error bars from these.
    Slice,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_window_that_holds_a_gap_has_its_cause() {
        let before = Reading::default();
        let mut after = before;
        after.add_gap(GapCause::Evicted);

        assert_eq!(after.since(before).gap_causes, GapCause::Evicted.into());
        assert!(after.since(after).gap_causes.is_empty());
    }

    #[test]
    fn causes_are_stored_by_name_and_an_unknown_name_still_marks_the_value() {
        let all = GapCauses::from(GapCause::ALL.to_vec());
        let text = serde_json::to_string(&all).unwrap();
        assert_eq!(serde_json::from_str::<GapCauses>(&text).unwrap(), all);
        assert_eq!(all.iter().count(), GapCause::ALL.len());

        let newer: GapCauses = serde_json::from_str(r#"["cpu-offline","comet"]"#).unwrap();
        assert_eq!(Vec::from(newer), [GapCause::CpuOffline, GapCause::Unknown]);
    }
}
