//! Notes: what the reader of the numbers should know, each with a code that scripts can rely on.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// A message that goes with the numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    #[serde(default)]
    pub code: NoteCode,
    pub kind: NoteKind,
    /// The cause, then on further lines what to do about it. Its wording may change.
    pub text: String,
}

/// How much a note matters, which decides when and where it is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    /// A number is short or wrong. It is printed after the report.
    #[serde(alias = "remark")]
    Warning,
    /// The numbers stand as they are marked. It is printed after the report.
    Advice,
    /// It is worth stopping the run for, so it is printed at once.
    Urgent,
    /// perf's own announcement that the events were enabled or disabled.
    Switch,
    /// It is only for someone who is watching a terminal.
    Status,
}

/// What a note is about. Its name in kebab case is stored in recordings and printed for scripts,
/// so a variant is never renamed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoteCode {
    // Options, tables and planning.
    AllCpusCounted,
    CpuListOffline,
    GroupTooLarge,
    MetricEstimated,
    MetricSkipped,
    MetricUndefined,
    OptionWithoutEffect,
    Plan,
    TableProblem,
    WatchdogHoldsCounter,
    WholeMachineCounted,
    WouldBeRefused,

    // Opening and reading.
    CgroupAdded,
    CgroupAwaited,
    CgroupMissed,
    CgroupNoLongerLeaf,
    CgroupRemoved,
    CgroupTimesWrong,
    ChildrenIncluded,
    ChildrenNotCounted,
    CommandOutlived,
    CountsFromRusage,
    CountersDetached,
    CpuOffline,
    CpuOnline,
    EventIncomplete,
    EventRefused,
    GuestsExcluded,
    KernelOnlyEvent,
    LateOpenFailed,
    NeverScheduled,
    PinnedEventEvicted,
    SensorUnreadable,
    PrivilegesWithheld,
    TaskTimesMissed,
    ThreadsMissed,
    TracingDenied,
    UnreapedChildren,
    UserModeOnly,

    // The run and its command.
    CommandKilled,
    CommandSignaled,
    ControlError,
    EventsDisabled,
    EventsEnabled,
    PassesDiffer,
    RegionMarks,
    RunFailed,
    RunLeftOut,
    SwitchedByName,
    TargetEnded,
    TimedOut,
    WaitingForCommand,
    WindowMissed,

    // Reports.
    Comparison,
    Legend,
    LimitExceeded,
    Listing,
    MaybeCountedTwice,
    Merged,
    OutOfRange,
    PartialValue,
    Recording,
    RecordingCutOff,
    Serving,

    /// From a recording of version 1, which has no codes, or from a newer evstat.
    #[default]
    #[serde(other)]
    Other,
}

impl NoteCode {
    fn kind(self) -> NoteKind {
        use NoteCode::*;

        match self {
            MaybeCountedTwice | CgroupAdded | CgroupMissed | CgroupNoLongerLeaf
            | ChildrenNotCounted | CommandOutlived | EventIncomplete | TimedOut | WindowMissed
            | CommandKilled | CountersDetached | CpuOffline | CpuOnline | LateOpenFailed
            | OutOfRange | PartialValue | PassesDiffer | PinnedEventEvicted | RecordingCutOff
            | RegionMarks | RunFailed | RunLeftOut | SwitchedByName | TaskTimesMissed
            | ThreadsMissed | TracingDenied | CgroupTimesWrong | Other => NoteKind::Warning,

            Merged | CgroupAwaited | CgroupRemoved | ChildrenIncluded | GuestsExcluded
            | CountsFromRusage | CpuListOffline | EventRefused | KernelOnlyEvent | Legend
            | Listing | MetricEstimated | MetricSkipped | MetricUndefined | NeverScheduled
            | OptionWithoutEffect | SensorUnreadable | Serving | TableProblem
            | UnreapedChildren | UserModeOnly | WatchdogHoldsCounter | WholeMachineCounted => {
                NoteKind::Advice
            }

            CommandSignaled | Comparison | ControlError | GroupTooLarge | LimitExceeded | Plan
            | PrivilegesWithheld | WouldBeRefused => NoteKind::Urgent,

            EventsDisabled | EventsEnabled => NoteKind::Switch,

            AllCpusCounted | Recording | TargetEnded | WaitingForCommand => NoteKind::Status,
        }
    }
}

impl Note {
    /// A note of the kind that `code` always has.
    pub fn new(code: NoteCode, text: impl Display) -> Self {
        Self {
            code,
            kind: code.kind(),
            text: text.to_string(),
        }
    }

    /// perf's line for the moment at which all events are enabled or disabled.
    pub fn switch(enabled: bool) -> Self {
        if enabled {
            Self::new(NoteCode::EventsEnabled, "Events enabled")
        } else {
            Self::new(NoteCode::EventsDisabled, "Events disabled")
        }
    }

    /// Whether it is held back until the report is printed. Scripts search the report for the
    /// first mention of an event, and must not find a note there.
    pub fn follows_report(&self) -> bool {
        matches!(self.kind, NoteKind::Warning | NoteKind::Advice)
    }

    /// Whether it still matters to someone who reads the numbers later.
    pub fn is_lasting(&self) -> bool {
        self.follows_report() || self.kind == NoteKind::Urgent
    }
}
