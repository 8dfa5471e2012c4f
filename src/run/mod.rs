//! One run, from opening the counters to the last snapshot, as the stream that a [`Sink`] is fed.

mod channels;
mod control;
mod marks;
mod passes;
mod timetable;
mod waiting;
mod workload;

use std::time::Duration;

pub use control::Control;
use marks::Marks;
pub use passes::in_passes;
pub use timetable::Delay;
use timetable::{Clock, Due, GLANCE_GAP, TIMES_GAP, Ticker};
pub use workload::uncounted;
use workload::{Attached, Command};

use crate::diag::Result;
use crate::plan::Target;
use crate::source::{Counters, Look, Progress, RunContext, Setup};
use crate::stream::{Exit, Note, NoteCode, Outcome, Sink, Snapshot, SnapshotKind, Status};
use crate::sys::{Host, Launch, signal_name};

#[derive(Debug)]
pub struct Settings {
    pub launch: Launch,
    pub setup: Setup,
    pub interval: Option<Duration>,
    pub interval_count: Option<u64>,
    pub timeout: Option<Duration>,
    pub delay: Delay,
    pub control: Option<Control>,
    /// Some consumer looks at totals since the start, and not only at intervals.
    pub keeps_totals: bool,
    /// The command gets a descriptor on which to mark regions.
    pub regions: bool,
}

impl Settings {
    /// Whether the command may wait for an answer or to be stopped, and so hang if left to itself.
    pub fn attends_to_command(&self) -> bool {
        self.regions || self.control.is_some() || self.timeout.is_some()
    }
}

/// The command never outlives this call, however it ends.
pub fn once(
    bench: RunContext,
    host: &dyn Host,
    settings: &Settings,
    sink: &mut dyn Sink,
) -> Result<Outcome> {
    let marks = settings.regions.then(Marks::open).transpose()?;
    let launch = Launch {
        marks: marks.as_ref().map(Marks::commands_end),
        ..settings.launch.clone()
    };
    let child = (!launch.argv.is_empty())
        .then(|| host.park(&launch))
        .transpose()?;
    let mut counters = Counters::open(bench, &settings.setup, child, settings.delay != Delay::None)
        .inspect_err(|_| host.abandon())?;
    // Until its exec, the command is still called as we are.
    if let Some(name) =
        child.and_then(|child| counters.table.manifest_mut().thread_names.get_mut(&child))
    {
        *name = workload::task_name(&launch);
    }
    let mut run = Run {
        bench,
        host,
        settings,
        sink,
        counters,
        command: if child.is_some() {
            Command::Parked
        } else {
            Command::Absent
        },
        attached: child
            .is_none()
            .then(|| Attached::watch(host, &bench.plan.target))
            .flatten(),
        control: settings.control.as_ref(),
        marks,
        due: Due::default(),
        clock: Clock::default(),
        snapshot: Snapshot::default(),
        ticks_left: settings.interval_count,
        outcome: Outcome::default(),
    };
    let outcome = run.perform();
    match run.command {
        Command::Parked => host.abandon(),
        Command::Running => drop(workload::await_exit(
            host,
            workload::relay(host, libc::SIGTERM, false),
        )),
        Command::Absent | Command::Ended(_) => {}
    }
    outcome
}

struct Run<'a, 's> {
    bench: RunContext<'a>,
    host: &'a dyn Host,
    settings: &'a Settings,
    sink: &'s mut dyn Sink,
    counters: Counters<'a>,
    command: Command,
    /// Only without a command: with one, its end is the run's.
    attached: Option<Attached>,
    /// Until the other side closes it.
    control: Option<&'a Control>,
    marks: Option<Marks>,
    due: Due,
    clock: Clock,
    snapshot: Snapshot,
    ticks_left: Option<u64>,
    outcome: Outcome,
}

impl Run<'_, '_> {
    fn perform(&mut self) -> Result<Outcome> {
        self.start()?;
        let ended = self.wait_for_end()?;
        let ended = self.take_last_marks()?.unwrap_or(ended);
        if self.ticks_left != Some(0) {
            self.outcome.elapsed = ended - self.clock.origin;
            self.last_tick(ended)?;
        }
        self.counters.remark_on_run(&self.snapshot.readings);
        self.pass_notes()?;
        self.outcome.exit = self.exit();
        if let (Status::Signal(signal), None) = (self.outcome.status(), self.outcome.interrupt) {
            let program = self.settings.launch.argv[0].to_string_lossy();
            self.sink.note(&Note::new(
                NoteCode::CommandSignaled,
                format!("{program}: {}", signal_name(signal)),
            ))?;
        }
        self.sink.end(&self.outcome)?;
        Ok(self.outcome)
    }

    fn last_tick(&mut self, ended: Duration) -> Result<()> {
        self.sweep(SnapshotKind::Tick, ended);
        if self.counters.admit_latecomers(&mut self.snapshot.readings) {
            self.counters.table.send_changes(self.sink)?;
        }
        if let Some(exit) = self.exit().filter(|_| self.saw_whole_command()) {
            let is_set_id = || workload::is_set_id(&self.settings.launch);
            self.counters
                .mark_if_detached(&mut self.snapshot.readings, &exit, is_set_id);
            self.counters.remark_on_switches(exit.switches);
        }
        self.sink.snapshot(&self.snapshot)
    }

    fn exit(&self) -> Option<Exit> {
        if let Command::Ended(exit) = self.command {
            Some(exit)
        } else {
            None
        }
    }

    fn saw_whole_command(&self) -> bool {
        self.bench.plan.target == Target::Command
            && self.settings.delay == Delay::None
            && self.settings.control.is_none()
    }

    /// Everything slow comes before the counters start.
    fn start(&mut self) -> Result<()> {
        let Settings {
            delay, interval, ..
        } = self.settings;
        let wait = if let Delay::After(wait) = delay {
            *wait
        } else {
            Duration::ZERO
        };
        let manifest = self.counters.table.manifest_mut();
        manifest.started = self.host.wall_clock() + wait;
        manifest.interval = *interval;
        manifest.regions = self.settings.regions;
        self.counters.table.begin(self.sink)?;
        // Remarks on the counters would only distract from a command that cannot be run.
        let remarks = Vec::from_iter(
            self.counters
                .notes
                .extract_if(.., |note| note.follows_report()),
        );
        self.pass_notes()?;
        let cycle = self
            .counters
            .rotation_cycle()
            .filter(|_| self.sink.shows_error_bars());
        match delay {
            Delay::None => self.counters.begin(),
            _ => self.sink.note(&Note::switch(false))?,
        }
        let now = self.host.now();
        self.clock = Clock::new(now, self.counters.is_on());
        self.due.switches = delay.switches(now);
        let origin = now + wait;
        self.due.ticks = interval.map(|interval| Ticker::new(origin, interval));
        self.due.slices = cycle.map(|cycle| Ticker::for_slices(origin, cycle, *interval));
        self.due.upkeep = self
            .counters
            .needs_upkeep()
            .then(|| Ticker::for_upkeep(origin, *interval));
        self.due.task_times = (interval.is_none_or(|interval| interval > 2 * TIMES_GAP)
            && self.counters.follows_task_times())
        .then(|| Ticker::new(now, TIMES_GAP));
        self.due.timeout = self.settings.timeout.map(|timeout| origin + timeout);
        if self.command == Command::Parked {
            self.host.release()?;
            self.command = Command::Running;
        }
        self.sink.started()?;
        remarks.iter().try_for_each(|note| self.sink.note(note))
    }

    fn report(&mut self, kind: SnapshotKind) -> Result<()> {
        if kind == SnapshotKind::Tick {
            self.catch_up()?;
        }
        self.sweep(kind, self.host.now());
        self.sink.snapshot(&self.snapshot)
    }

    /// Before a reading that ends a window, so that this window and not the next is marked for what it lacks.
    fn catch_up(&mut self) -> Result<()> {
        if self.due.upkeep.is_none() {
            return Ok(());
        }
        let now = self.host.now();
        if now < self.clock.last_glance + GLANCE_GAP && self.ticks_left != Some(1) {
            return self.upkeep(Look::News);
        }
        self.clock.last_glance = now;
        self.upkeep(Look::Glance)
    }

    fn upkeep(&mut self, look: Look) -> Result<()> {
        match self.counters.upkeep(look, false) {
            true => self.counters.table.send_changes(self.sink),
            false => Ok(()),
        }
    }

    fn sweep(&mut self, kind: SnapshotKind, now: Duration) {
        let (exit, snapshot) = (self.exit(), &mut self.snapshot);
        (snapshot.kind, snapshot.time, snapshot.counting) =
            (kind, now - self.clock.origin, self.clock.counting(now));
        let progress = Progress {
            gap: now - self.clock.last_sweep_end,
            counting: snapshot.counting,
            exit: exit.as_ref(),
            kind,
        };
        self.counters.sweep(&mut snapshot.readings, &progress);
        self.clock.last_sweep_end = self.host.now();
    }

    fn pass_notes(&mut self) -> Result<()> {
        self.counters
            .notes
            .drain(..)
            .try_for_each(|note| self.sink.note(&note))
    }
}
