//! One run, from opening the counters to the last snapshot: a single loop that waits for the
//! command, the clock, signals and the control channel, and feeds a [`Sink`].

mod control;
mod marks;
mod passes;
mod timetable;
mod workload;

use std::collections::VecDeque;
use std::time::Duration;

pub use control::Control;
use control::Order;
use marks::{Line, Marks};
pub use passes::in_passes;
pub use timetable::Delay;
use timetable::{Metronome, Switch};
pub use workload::uncounted;
use workload::{Attached, Command, GRACE};

use crate::counters::{Bench, Counters, Progress, Setup};
use crate::diag::Result;
use crate::kernel::{Host, Launch, Wake, signal_name};
use crate::plan::Target;
use crate::sample::{Exit, Note, Occasion, Outcome, Sink, Snapshot, Status};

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
pub fn once(bench: Bench, host: &dyn Host, settings: &Settings, sink: &mut dyn Sink) -> Result<Outcome> {
    let marks = settings.regions.then(Marks::open).transpose()?;
    let launch = Launch { marks: marks.as_ref().map(Marks::commands_end), ..settings.launch.clone() };
    let child = (!launch.words.is_empty()).then(|| host.park(&launch)).transpose()?;
    let counters = Counters::open(bench, &settings.setup, child, settings.delay != Delay::None)
        .inspect_err(|_| host.abandon())?;
    let mut run = Run {
        bench,
        host,
        settings,
        sink,
        counters,
        command: if child.is_some() { Command::Parked } else { Command::Absent },
        attached: child.is_none().then(|| Attached::watch(host, &bench.plan.target)).flatten(),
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
        Command::Running => drop(workload::await_exit(host, workload::relay(host, libc::SIGTERM, false))),
        Command::Absent | Command::Ended(_) => {}
    }
    outcome
}

struct Run<'a, 's> {
    bench: Bench<'a>,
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

#[derive(Default)]
struct Due {
    ticks: Option<Metronome>,
    slices: Option<Metronome>,
    upkeep: Option<Metronome>,
    switches: VecDeque<Switch>,
    timeout: Option<Duration>,
    kill: Option<Duration>,
}

/// Times on the host's clock.
#[derive(Default)]
struct Clock {
    origin: Duration,
    /// `None` while counting is off.
    on_since: Option<Duration>,
    counted_before: Duration,
    last_sweep_end: Duration,
}

impl Clock {
    fn counting(&self, now: Duration) -> Duration {
        self.counted_before + self.on_since.map_or(Duration::ZERO, |since| now - since)
    }
}

impl Run<'_, '_> {
    fn perform(&mut self) -> Result<Outcome> {
        self.start()?;
        let ended = self.wait_for_end()?;
        let ended = self.take_last_marks()?.unwrap_or(ended);
        self.outcome.elapsed = ended - self.clock.origin;
        if self.ticks_left != Some(0) {
            self.sweep(Occasion::Tick, ended);
            if self.counters.admit_latecomers(&mut self.snapshot.readings)? {
                self.sink.revise(&self.counters.manifest)?;
            }
            if let Some(exit) = self.exit().filter(|_| self.saw_whole_command()) {
                let is_set_id = || workload::is_set_id(&self.settings.launch);
                self.counters.mark_if_detached(&mut self.snapshot.readings, &exit, is_set_id);
            }
            self.sink.snapshot(&self.snapshot)?;
        }
        self.counters.remark_on_run(&self.snapshot.readings);
        self.pass_notes()?;
        self.outcome.exit = self.exit();
        if let (Status::Signal(signal), None) = (self.outcome.status(), self.outcome.interrupt) {
            let program = self.settings.launch.words[0].to_string_lossy();
            self.sink.note(&Note::urgent(format!("{program}: {}", signal_name(signal))))?;
        }
        self.sink.end(&self.outcome)?;
        Ok(self.outcome)
    }

    fn exit(&self) -> Option<Exit> {
        if let Command::Ended(exit) = self.command { Some(exit) } else { None }
    }

    fn saw_whole_command(&self) -> bool {
        self.bench.plan.target == Target::Command
            && self.settings.delay == Delay::None
            && self.settings.control.is_none()
    }

    /// Everything slow comes before the counters start.
    fn start(&mut self) -> Result<()> {
        let Settings { delay, interval, .. } = self.settings;
        let wait = if let Delay::After(wait) = delay { *wait } else { Duration::ZERO };
        (self.counters.manifest.started, self.counters.manifest.interval) =
            (self.host.wall_clock() + wait, *interval);
        self.counters.manifest.regions = self.settings.regions;
        self.sink.begin(&self.counters.manifest)?;
        self.pass_notes()?;
        let cycle = self.counters.rotation_cycle().filter(|_| self.sink.shows_error_bars());
        match delay {
            Delay::None => self.counters.begin(),
            _ => self.sink.note(&Note::switch(false))?,
        }
        let now = self.host.now();
        self.clock = Clock {
            origin: now,
            on_since: self.counters.is_on().then_some(now),
            last_sweep_end: now,
            ..Clock::default()
        };
        self.due.switches = delay.switches(now);
        let origin = now + wait;
        self.due.ticks = interval.map(|interval| Metronome::new(origin, interval));
        self.due.slices = cycle.map(|cycle| Metronome::for_slices(origin, cycle, *interval));
        self.due.upkeep = self.counters.needs_upkeep().then(|| Metronome::for_upkeep(origin, *interval));
        self.due.timeout = self.settings.timeout.map(|timeout| origin + timeout);
        if self.command == Command::Parked {
            self.host.release()?;
            self.command = Command::Running;
        }
        Ok(())
    }

    /// Returns the time of the end.
    fn wait_for_end(&mut self) -> Result<Duration> {
        let (mut descriptors, mut now) = (Vec::with_capacity(4), self.clock.origin);
        loop {
            descriptors.clear();
            let attached = self.attached.as_ref();
            descriptors.extend(
                [
                    self.control.map(Control::descriptor),
                    self.sink.input(),
                    attached.and_then(Attached::descriptor),
                    self.marks.as_ref().and_then(Marks::descriptor),
                ]
                .into_iter()
                .flatten(),
            );
            let Due { ticks, slices, upkeep, switches, timeout, kill } = &self.due;
            let beats = [ticks, slices, upkeep].into_iter().flatten().map(|metronome| metronome.next);
            let once = [
                switches.front().map(|switch| switch.at),
                *timeout,
                *kill,
                self.marks.as_ref().and_then(Marks::deadline),
                attached.and_then(|tasks| tasks.next_look(now)),
            ];
            let wake = self.host.wait(beats.chain(once.into_iter().flatten()).min(), &descriptors)?;
            now = self.host.now();
            if self.react(wake)? || self.keep_time(now)? {
                return Ok(self.host.now());
            }
        }
    }

    /// True if the run is over.
    fn react(&mut self, wake: Wake) -> Result<bool> {
        match wake {
            Wake::ChildEnded(exit) => {
                self.command = Command::Ended(exit);
                return Ok(true);
            }
            Wake::Signal { number, from_terminal } => {
                self.outcome.interrupt = Some(number);
                return Ok(self.stop_command(number, from_terminal));
            }
            Wake::Readable(ready) if self.control.is_some_and(|control| control.descriptor() == ready) => {
                self.obey()?
            }
            Wake::Readable(ready) if self.marks.as_ref().and_then(Marks::descriptor) == Some(ready) => {
                self.take_marks()?
            }
            Wake::Readable(ready) if self.sink.input() != Some(ready) => {}
            Wake::Readable(_) | Wake::TerminalResized => {
                if self.sink.attend()?.is_break() {
                    self.outcome.stopped = true;
                    return Ok(self.stop_command(libc::SIGTERM, false));
                }
                if self.sink.wants_reading() {
                    self.report(Occasion::Slice)?;
                }
            }
            Wake::Deadline => {}
        }
        Ok(self.attached.as_mut().is_some_and(|tasks| tasks.have_ended(self.bench.machine, wake)))
    }

    /// True if there is no command to wait for.
    fn stop_command(&mut self, signal: i32, from_terminal: bool) -> bool {
        if self.command == Command::Running {
            self.due.kill = self.due.kill.or(workload::relay(self.host, signal, from_terminal));
        }
        self.command != Command::Running
    }

    /// Does what is due. True if the run is over.
    fn keep_time(&mut self, now: Duration) -> Result<bool> {
        while self.due.switches.front().is_some_and(|switch| switch.at <= now) {
            let on = self.due.switches.pop_front().is_some_and(|switch| switch.on);
            self.switch(on, None)?;
            if matches!(self.settings.delay, Delay::After(_)) {
                self.clock.origin = self.clock.on_since.unwrap_or(now);
            }
        }
        if self.marks.as_ref().and_then(Marks::deadline).is_some_and(|at| at <= now) {
            self.take_marks()?;
        }
        let strikes = |metronome: &mut Option<Metronome>| {
            metronome.as_mut().is_some_and(|metronome| metronome.strikes(now))
        };
        let (tick, slice) = (strikes(&mut self.due.ticks), strikes(&mut self.due.slices));
        if tick {
            self.tick()?;
        } else if slice {
            self.slice()?;
        }
        if strikes(&mut self.due.upkeep) && self.counters.upkeep(!self.settings.keeps_totals)? {
            self.sink.revise(&self.counters.manifest)?;
        }
        self.pass_notes()?;
        if self.due.kill.take_if(|at| *at <= now).is_some() {
            self.sink.note(&Note::new(format!(
                "the command did not end within {GRACE:?} of being asked, and was killed"
            )))?;
            self.host.signal_child(libc::SIGKILL);
        }
        if self.due.timeout.take_if(|at| *at <= now).is_some() {
            self.outcome.stopped = true;
            return Ok(self.stop_command(libc::SIGTERM, false));
        }
        Ok(self.ticks_left == Some(0) && self.command != Command::Running)
    }

    fn tick(&mut self) -> Result<()> {
        self.report(Occasion::Tick)?;
        self.ticks_left = self.ticks_left.map(|left| left - 1);
        if self.ticks_left == Some(0) {
            (self.due.ticks, self.due.slices, self.due.upkeep) = (None, None, None);
            if self.command == Command::Running {
                self.sink
                    .note(&Note::status("the last interval is printed; waiting for the command to end"))?;
            }
        }
        Ok(())
    }

    fn slice(&mut self) -> Result<()> {
        self.report(Occasion::Slice)?;
        // Groups that have all been counting since they began fit together.
        let readings = &self.snapshot.readings;
        let has_begun = readings
            .iter()
            .zip(&self.counters.manifest.slots)
            .any(|(reading, slot)| reading.enabled > 0 && self.bench.plan.event(slot.event).tool().is_none());
        if has_begun && readings.iter().all(|reading| reading.running >= reading.enabled) {
            self.due.slices = None;
        }
        if let (Some(slices), None) = (&mut self.due.slices, self.settings.interval) {
            slices.slow_down();
        }
        Ok(())
    }

    fn report(&mut self, occasion: Occasion) -> Result<()> {
        self.sweep(occasion, self.host.now());
        self.sink.snapshot(&self.snapshot)
    }

    fn sweep(&mut self, occasion: Occasion, now: Duration) {
        let (exit, snapshot) = (self.exit(), &mut self.snapshot);
        (snapshot.occasion, snapshot.time, snapshot.counting) =
            (occasion, now - self.clock.origin, self.clock.counting(now));
        let progress = Progress {
            gap: now - self.clock.last_sweep_end,
            counting: snapshot.counting,
            exit: exit.as_ref(),
            occasion,
        };
        self.counters.sweep(&mut snapshot.readings, &progress);
        self.clock.last_sweep_end = self.host.now();
    }

    fn switch(&mut self, on: bool, event: Option<&str>) -> Result<()> {
        let known = self.counters.switch(on, event);
        let now = self.host.now();
        (self.clock.counted_before, self.clock.on_since) =
            (self.clock.counting(now), self.counters.is_on().then_some(now));
        match event {
            None => self.sink.note(&Note::switch(on)),
            Some(event) if !known => {
                self.sink.note(&Note::urgent(format!("--control: no event is called `{event}`")))
            }
            Some(_) => Ok(()),
        }
    }

    fn obey(&mut self) -> Result<()> {
        let Some((control, orders)) = self.control.and_then(|control| Some((control, control.receive()?)))
        else {
            self.control = None;
            return Ok(());
        };
        for order in orders {
            match order {
                Order::Switch { on, event } => {
                    self.switch(on, event.as_deref())?;
                    control.acknowledge();
                    if self.due.ticks.is_some() {
                        self.report(Occasion::Tick)?;
                    }
                }
                Order::Ping => control.acknowledge(),
                Order::Unknown(line) => {
                    self.sink.note(&Note::urgent(format!("--control: unknown command `{line}`")))?
                }
            }
        }
        Ok(())
    }

    /// The answer follows the sweep at once, so that the command waits for nothing else.
    fn take_marks(&mut self) -> Result<()> {
        let Some(mut marks) = self.marks.take() else { return Ok(()) };
        for Line(mark) in marks.receive(self.host.now()) {
            let mark = mark.filter(|_| self.ticks_left != Some(0));
            if mark.is_some() {
                self.sweep(Occasion::Slice, self.host.now());
            }
            marks.answer();
            mark.map_or(Ok(()), |mark| self.sink.mark(&mark, &self.snapshot))?;
        }
        self.marks = Some(marks);
        Ok(())
    }

    /// Takes those that the command did not wait for. Returns the time of their end, if there is a channel.
    fn take_last_marks(&mut self) -> Result<Option<Duration>> {
        self.marks.iter_mut().for_each(Marks::seal);
        while self.marks.as_ref().and_then(Marks::descriptor).is_some() {
            self.take_marks()?;
        }
        let Some(marks) = self.marks.take() else { return Ok(None) };
        self.counters.notes.extend(marks.into_notes());
        Ok(Some(self.host.now()))
    }

    fn pass_notes(&mut self) -> Result<()> {
        self.counters.notes.drain(..).try_for_each(|note| self.sink.note(&note))
    }
}
