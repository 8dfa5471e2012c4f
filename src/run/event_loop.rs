//! The single-threaded loop of a run. It sleeps until a signal arrives, a descriptor is readable or
//! a deadline passes, and deals with that.

use std::os::fd::RawFd;
use std::path::Path;
use std::time::Duration;

use super::Settings;
use super::attached::AttachedTasks;
use super::command::{ChildCommand, GRACE_PERIOD};
use super::control::{Control, ControlCommand};
use super::marks::{MarkChannel, MarkingThreads, WrittenMark};
use super::timers::{Delay, DelayEdge, DelayEdges, RunClock, SnapshotTimers, tick_hold};
use crate::diag::{Diagnostic, Result};
use crate::plan::Target;
use crate::source::{
    EnableRequest, OpenRequest, ReadReason, ReadRequest, RunContext, RunStart, SourceList,
};
use crate::stream::{
    Edge, GapCause, InputResponse, Mark, Note, NoteCode, Outcome, Sink, SnapshotKind, Status,
};
use crate::sys::{Host, Launch, Wake, signal_name};

/// A run in progress.
pub(super) struct Run<'a> {
    context: RunContext<'a>,
    host: &'a dyn Host,
    settings: &'a Settings,
    sink: &'a mut dyn Sink,
    /// These are dropped in this order, so after an error nothing counts while the command ends.
    sources: SourceList<'a>,
    marking_threads: MarkingThreads<'a>,
    marks: Option<MarkChannel>,
    command: ChildCommand<'a>,
    /// Only without a command. With one, its end is the run's.
    attached: Option<AttachedTasks>,
    /// Until the client closes it.
    control: Option<&'a Control>,
    clock: RunClock,
    timers: SnapshotTimers,
    delay_edges: DelayEdges,
    timeout: Option<Duration>,
    last_read_end: Duration,
    /// Kept between waits, so that waiting does not allocate.
    descriptors: Vec<RawFd>,
    /// Something has asked for the end, which comes once no command is running.
    is_ending: bool,
    /// The stream cannot be sent. Only the command is still served.
    has_failed: bool,
    /// The run is to be reported at once, though the command is still running.
    leaves_command: bool,
    outcome: Outcome,
}

impl<'a> Run<'a> {
    /// Forks the command and opens the sources. Everything slow happens here, before counting starts.
    pub fn open(
        context: RunContext<'a>,
        host: &'a dyn Host,
        settings: &'a Settings,
        sink: &'a mut dyn Sink,
    ) -> Result<Self> {
        let marks = settings.regions.then(MarkChannel::open).transpose()?;
        let launch = Launch {
            marks: marks.as_ref().map(MarkChannel::for_command),
            // A run that is kept may be compared later.
            detect_children: settings.setup.command_usage || settings.setup.provenance.is_some(),
            ..settings.launch.clone()
        };
        let command = ChildCommand::park(host, &launch)?;

        let enabled = settings.delay == Delay::None;
        let has_windows = settings.interval.is_some()
            || settings.regions
            || settings.control.is_some()
            || sink.interactive().is_some();
        let request = OpenRequest {
            command: command.pid(),
            enabled,
            is_one_window: enabled && !has_windows,
        };
        let mut sources = SourceList::open(context, &settings.setup, request)?;

        let mut attached = None;
        match command.pid() {
            Some(pid) => {
                // Until its exec, the command still has our name.
                let names = &mut sources.state.table.manifest_mut().thread_names;
                if let Some(name) = names.get_mut(&pid) {
                    *name = name_after_exec(&launch);
                }
            }
            None => attached = AttachedTasks::watch(host, &context.plan.target),
        }

        Ok(Self {
            context,
            host,
            settings,
            sink,
            sources,
            marking_threads: MarkingThreads::new(context, enabled, settings.setup.switchable),
            marks,
            command,
            attached,
            control: settings.control.as_ref(),
            clock: RunClock::default(),
            timers: SnapshotTimers::default(),
            delay_edges: DelayEdges::default(),
            timeout: None,
            last_read_end: Duration::ZERO,
            descriptors: Vec::new(),
            is_ending: false,
            has_failed: false,
            leaves_command: false,
            outcome: Outcome::default(),
        })
    }

    /// Begins the stream, starts the sources, and lets the command exec.
    pub fn start(&mut self) -> Result<()> {
        let settings = self.settings;
        let clock_offset = settings.delay.clock_offset();

        let manifest = self.sources.state.table.manifest_mut();
        manifest.started = self.host.wall_clock() + clock_offset;
        manifest.interval = settings.interval;
        manifest.regions = settings.regions;
        self.sources.state.table.begin(self.sink)?;

        // The other notes would only distract from a command that cannot be run.
        let is_enabled = self.sources.state.is_enabled;
        if !is_enabled {
            self.sources.state.note(Note::switch(false));
        }
        self.sources
            .send_notes(self.sink, |note| !note.follows_report())?;

        self.sources.start();
        let now = self.host.now();
        let origin = now + clock_offset;
        self.set_timers(now, origin);

        self.command.release()?;
        self.sink.started()?;
        self.send_changes_and_notes()
    }

    fn set_timers(&mut self, now: Duration, origin: Duration) {
        let Settings {
            interval,
            interval_count,
            timeout,
            ..
        } = *self.settings;
        let mut rotation_cycle = None;
        if self.settings.error_bars {
            rotation_cycle = self.sources.rotation_cycle();
        }

        self.clock = RunClock::new(now, self.sources.state.is_enabled);
        self.last_read_end = now;
        self.timers = SnapshotTimers::new(origin, interval, interval_count, rotation_cycle);
        self.delay_edges = DelayEdges::new(&self.settings.delay, now);
        self.timeout = timeout.map(|timeout| origin + timeout);
        self.sources.set_timers(&RunStart {
            now,
            origin,
            interval,
        });
    }

    /// Serves descriptors, signals and deadlines until the run is over.
    pub fn wait_for_end(&mut self) -> Result<()> {
        let mut now = self.last_read_end;

        while !self.is_over() {
            let wake = self.wait(self.deadline(now), self.is_reading())?;
            now = self.host.now();

            self.on_wake(wake)?;
            if !self.is_over() {
                self.on_time(now)?;
            }
        }
        Ok(())
    }

    /// After an error, lets the command run to its end, and goes on serving it.
    pub fn outlast_error(&mut self, error: &Diagnostic) {
        self.has_failed = true;
        self.sources.release_tasks();
        self.is_ending = true;
        self.timers = SnapshotTimers::default();

        if self.command.is_running() {
            let text = format!("{}; waiting for the command to end", error.message());
            let _ = self
                .sink
                .note(&Note::new(NoteCode::WaitingForCommand, text));
            let _ = self.wait_for_end();
        }
    }

    /// Takes the last snapshot and ends the stream.
    pub fn finish(mut self) -> Result<Outcome> {
        self.close_marks()?;

        let needs_last_tick = !self.timers.is_finished();
        if needs_last_tick {
            let now = self.host.now();
            while let Some(edge) = self.delay_edges.take_due(now) {
                self.mark_if_missed(edge, now);
            }
            self.read(ReadReason::End);
            self.outcome.elapsed = self.sources.state.table.snapshot().time;
        }
        self.sources.finish();
        if needs_last_tick {
            self.cut_off_regions()?;
            self.sources.state.table.send_snapshot(self.sink)?;
        }

        self.outcome.exit = self.sources.state.exit;
        if let (Status::Signal(signal), None) = (self.outcome.status(), self.outcome.interrupt) {
            let program = self.settings.launch.argv[0].display();
            let text = format!("{program}: {}", signal_name(signal));
            self.note(NoteCode::CommandSignaled, text);
        }
        self.sources.send_notes(self.sink, |_| true)?;
        self.sink.end(&self.outcome)?;
        Ok(self.outcome)
    }

    fn is_over(&self) -> bool {
        self.is_ending && (self.leaves_command || !self.command.is_running())
    }

    /// After `--interval-count` is reached or the sink has failed, the sources are left alone.
    fn is_reading(&self) -> bool {
        !self.timers.is_finished() && !self.has_failed
    }

    /// The host reports the first that is ready. The sources come first, so that a read which the
    /// others ask for already knows what they have to tell.
    fn wait(&mut self, deadline: Option<Duration>, with_sources: bool) -> Result<Wake> {
        let sink_descriptor = self.sink_descriptor();
        let descriptors = &mut self.descriptors;

        descriptors.clear();
        if with_sources {
            self.sources.descriptors(descriptors);
        }
        descriptors.extend(self.control.map(Control::descriptor));
        descriptors.extend(sink_descriptor);
        descriptors.extend(self.attached.as_ref().and_then(AttachedTasks::descriptor));
        descriptors.extend(self.marks.iter().flat_map(MarkChannel::descriptors));
        self.host.wait(deadline, descriptors)
    }

    fn sink_descriptor(&mut self) -> Option<RawFd> {
        Some(self.sink.interactive()?.descriptor())
    }

    fn deadline(&self, now: Duration) -> Option<Duration> {
        let deadlines = [
            self.is_reading().then(|| self.sources.deadline()).flatten(),
            self.timers.deadline(),
            self.delay_edges.deadline(),
            self.timeout,
            self.command.deadline(),
            self.marks.as_ref().and_then(MarkChannel::deadline),
            self.attached.as_ref().and_then(|tasks| tasks.deadline(now)),
        ];
        deadlines.into_iter().flatten().min()
    }

    fn on_wake(&mut self, wake: Wake) -> Result<()> {
        match wake {
            Wake::ChildEnded(exit) => {
                self.command.on_exit();
                self.sources.state.exit = Some(exit);
                self.is_ending = true;
            }
            Wake::Signal {
                number,
                reached_child,
            } => {
                self.on_signal(number, reached_child);
            }
            Wake::Readable(descriptor) => self.on_readable(descriptor)?,
            Wake::TerminalChanged => self.on_sink_input()?,
            Wake::Deadline => {}
        }

        if let Some(attached) = &mut self.attached
            && attached.have_all_ended(self.context.machine.tasks(), wake)
        {
            self.note(NoteCode::TargetEnded, "what was watched has ended");
            self.is_ending = true;
        }
        Ok(())
    }

    fn on_signal(&mut self, signal: i32, reached_child: bool) {
        self.outcome.interrupt = Some(signal);
        self.is_ending = true;
        self.command.forward_signal(signal, reached_child);

        // A script's background jobs ignore SIGINT, and scripts stop `perf stat -I` with it anyway.
        if signal == libc::SIGINT
            && self.timers.has_ticks()
            && let Some(pid) = self.command.pid()
            && self.context.machine.tasks().ignores_signal(pid, signal)
        {
            self.leaves_command = true;
            let only_times_the_run = self.context.plan.target != Target::Command;
            if only_times_the_run {
                self.command.ask_to_end();
            }
        }
    }

    fn on_readable(&mut self, descriptor: RawFd) -> Result<()> {
        let ready = Some(descriptor);
        if ready == self.control.map(Control::descriptor) {
            self.on_control()
        } else if self
            .marks
            .as_ref()
            .is_some_and(|marks| marks.owns(descriptor))
        {
            self.on_marks(ready)
        } else if ready == self.sink_descriptor() {
            self.on_sink_input()
        } else {
            self.sources.on_readable(descriptor);
            Ok(())
        }
    }

    fn on_sink_input(&mut self) -> Result<()> {
        let Some(sink) = self.sink.interactive() else {
            return Ok(());
        };

        match sink.on_input()? {
            InputResponse::Continue => {}
            InputResponse::ReadNow => self.send_snapshot(ReadReason::Slice)?,
            InputResponse::Stop => self.stop(),
        }
        Ok(())
    }

    /// Ends the run on our own initiative.
    fn stop(&mut self) {
        self.outcome.stopped = true;
        self.command.ask_to_end();
        self.is_ending = true;
    }

    /// Does everything that is due at `now`.
    fn on_time(&mut self, now: Duration) -> Result<()> {
        while let Some(edge) = self.delay_edges.take_due(now) {
            self.mark_if_missed(edge, now);
            self.set_enabled(edge.enables, None)?;
            if matches!(self.settings.delay, Delay::After(_)) {
                self.clock.restart();
            }
        }

        let marks_deadline = self.marks.as_ref().and_then(MarkChannel::deadline);
        if marks_deadline.is_some_and(|deadline| deadline <= now) {
            self.on_marks(None)?;
        }

        match self.timers.take_due(now) {
            Some(SnapshotKind::Tick) => self.tick()?,
            Some(SnapshotKind::Slice) => self.slice()?,
            None => {}
        }
        if self.is_reading() && !self.is_over() {
            self.sources.on_time(now);
        }

        if self.command.kill_if_overdue(now) {
            let text = format!(
                "the command did not end within {GRACE_PERIOD:?} of being asked, and was killed"
            );
            self.note(NoteCode::CommandKilled, text);
        }
        if self.is_over() {
            return Ok(());
        }
        self.check_timeout(now);
        self.send_changes_and_notes()
    }

    fn check_timeout(&mut self, now: Duration) {
        let Some(timeout) = self.settings.timeout else {
            return;
        };
        if self.timeout.take_if(|at| *at <= now).is_none() {
            return;
        }

        if self.command.is_running() {
            let milliseconds = timeout.as_millis();
            let text = format!("--timeout ended the command after {milliseconds} ms");
            self.note(NoteCode::TimedOut, text);
        }
        self.outcome.timed_out = true;
        self.stop();
        self.command.start_grace_period();
    }

    /// Marks every row if we get to an edge of `-D` too late, as we do after being stopped.
    fn mark_if_missed(&mut self, edge: DelayEdge, now: Duration) {
        if edge.is_missed(now) {
            self.sources
                .state
                .add_gap_everywhere(GapCause::WindowMissed);
            let text =
                "evstat did not get to run when -D was due, so the counts are of another time";
            self.note(NoteCode::WindowMissed, text);
        }
    }

    fn tick(&mut self) -> Result<()> {
        if !self.timers.is_last_interval() {
            self.timers.count_tick();
            self.read(ReadReason::Tick);
            return self.send_tick_unless_run_ends();
        }

        self.timers.count_tick();
        self.send_snapshot(ReadReason::LastTick)?;
        self.sources.release_tasks();
        self.is_ending = true;
        self.outcome.elapsed = self.sources.state.table.snapshot().time;
        self.outcome.outlasted = self.command.is_running();
        if self.outcome.outlasted {
            let text = "the last interval is printed; waiting for the command to end";
            self.note(NoteCode::WaitingForCommand, text);
        }
        Ok(())
    }

    /// Sends the tick that was just read, unless the run ends a moment later. The last read then
    /// takes its place: `-I 1000 sleep 10` has ten rows, and no eleventh of a millisecond.
    fn send_tick_unless_run_ends(&mut self) -> Result<()> {
        let mut now = self.last_read_end;
        let hold = self.settings.interval.and_then(tick_hold);
        let mut until = now + hold.unwrap_or_default();
        until = until.min(self.delay_edges.deadline().unwrap_or(until));

        let can_end = self.command.is_running()
            || self.attached.is_some()
            || self.timeout.is_some_and(|timeout| timeout <= until);
        while can_end && now < until {
            // Whoever else speaks must not be kept waiting. The sources can wait this long.
            let polling = self.attached.as_ref().and_then(|tasks| tasks.deadline(now));
            let deadline = [self.timeout, polling].into_iter().flatten();
            let wake = self.wait(Some(deadline.fold(until, Duration::min)), false)?;
            now = self.host.now();

            let pidfd = self.attached.as_ref().and_then(AttachedTasks::descriptor);
            let may_end_run = match wake {
                Wake::ChildEnded(_) | Wake::Signal { .. } | Wake::Deadline => true,
                Wake::Readable(descriptor) => Some(descriptor) == pidfd,
                Wake::TerminalChanged => false,
            };
            if !may_end_run {
                self.send_last_read()?;
                return self.on_wake(wake);
            }

            self.on_wake(wake)?;
            if !self.is_over() {
                self.check_timeout(now);
            }
            if self.is_over() {
                return Ok(());
            }
        }
        self.send_last_read()
    }

    fn slice(&mut self) -> Result<()> {
        self.send_snapshot(ReadReason::Slice)?;
        if self.sources.rotation_cycle().is_none() {
            self.timers.stop_slices();
        }
        Ok(())
    }

    fn set_enabled(&mut self, enabled: bool, event: Option<&str>) -> Result<()> {
        let request = EnableRequest { enabled, event };
        self.sources.set_enabled(&request);
        self.marking_threads.set_enabled(&request);
        self.clock
            .set_enabled(self.host.now(), self.sources.state.is_enabled);
        self.send_changes_and_notes()
    }

    fn on_control(&mut self) -> Result<()> {
        let Some(control) = self.control else {
            return Ok(());
        };
        let Some(commands) = control.receive() else {
            self.control = None;
            return Ok(());
        };

        for command in commands {
            match command {
                ControlCommand::SetEnabled { enabled, event } => {
                    self.set_enabled(enabled, event.as_deref())?;
                    control.acknowledge();
                    // As in perf, a switch also ends the interval.
                    if self.timers.has_ticks() {
                        self.send_snapshot(ReadReason::Tick)?;
                    }
                }
                ControlCommand::Ping => control.acknowledge(),
                ControlCommand::Unknown(line) => {
                    let text = format!("--control: unknown command `{line}`");
                    self.note(NoteCode::ControlError, text);
                }
            }
        }
        Ok(())
    }

    /// Serves the marks that have come on the descriptor `ready`, or without one those that are due.
    fn on_marks(&mut self, ready: Option<RawFd>) -> Result<()> {
        let Some(mut marks) = self.marks.take() else {
            return Ok(());
        };

        // Every line gets its reply, even after the sink has failed.
        let mut result = Ok(());
        for mut line in marks.receive(ready, self.host.now(), self.context.machine) {
            let is_counting = self.is_reading() && result.is_ok();
            let written = if is_counting { line.mark.take() } else { None };
            let claim = written.as_ref().and_then(|written| written.claim);
            let Some(mark) = written.and_then(|written| self.read_for_mark(written)) else {
                marks.reply(&line, false);
                continue;
            };

            // The reply follows the read at once, so that the command does not wait for the sink.
            let wants_empty_region = mark.edge == Edge::End
                && self.sources.state.is_enabled
                && claim.is_some_and(|claim| self.marking_threads.wants_empty_region(claim));
            marks.reply(&line, wants_empty_region);

            if claim.is_none() {
                result = self.send_threads_in_regions();
            }
            result = result.and_then(|()| self.send_mark(&mark));
        }

        self.marks = Some(marks);
        result
    }

    /// Reads what a mark covers. Returns `None` if it names a thread that does not exist.
    fn read_for_mark(&mut self, WrittenMark { mut mark, claim }: WrittenMark) -> Option<Mark> {
        let reason = match mark.edge {
            Edge::Begin => ReadReason::RegionBegin,
            _ => ReadReason::RegionEnd,
        };
        let Some(claim) = claim else {
            self.read(reason);
            return Some(mark);
        };

        let (threads, state) = (&mut self.marking_threads, &mut self.sources.state);
        let needs_run_slots = threads.admit(claim, &mark, self.host.now(), state)?;
        if needs_run_slots {
            self.read(reason);
        } else {
            let now = self.host.now();
            let (time, counting) = (self.clock.elapsed(now), self.clock.time_enabled(now));
            state.table.set_time(SnapshotKind::Slice, time, counting);
        }

        let counting = self.sources.state.table.snapshot().counting;
        mark.thread = self.marking_threads.read(claim, counting);
        Some(mark)
    }

    fn send_mark(&mut self, mark: &Mark) -> Result<()> {
        let table = &mut self.sources.state.table;
        table.send_changes(self.sink)?;
        self.sink.mark(mark, table.snapshot())
    }

    /// Sends fresh readings of the threads that are in regions.
    fn send_threads_in_regions(&mut self) -> Result<()> {
        let counting = self.sources.state.table.snapshot().counting;
        for mark in self.marking_threads.read_those_inside(counting) {
            self.send_mark(&mark)?;
        }
        Ok(())
    }

    /// After the last read, ends the regions that the command has left open.
    fn cut_off_regions(&mut self) -> Result<()> {
        if !self.settings.regions {
            return Ok(());
        }

        self.send_threads_in_regions()?;
        self.send_mark(&Mark {
            edge: Edge::Exit,
            region: String::new(),
            thread: None,
        })
    }

    /// Takes the marks whose replies the command did not wait for, and notes its mistakes.
    fn close_marks(&mut self) -> Result<()> {
        if let Some(marks) = &mut self.marks {
            marks.shut_down(self.context.machine);
        }
        while let Some(descriptor) = self
            .marks
            .as_ref()
            .and_then(|marks| marks.descriptors().next())
        {
            self.on_marks(Some(descriptor))?;
        }

        if let Some(marks) = self.marks.take() {
            for note in marks.into_notes() {
                self.sources.state.note(note);
            }
        }
        Ok(())
    }

    /// Reads every source into the slot table.
    fn read(&mut self, reason: ReadReason) {
        self.sources.prepare_read(reason, self.host.now());

        let now = self.host.now();
        let time_enabled = self.clock.time_enabled(now);
        self.sources.read(&ReadRequest {
            reason,
            since_last_read: now - self.last_read_end,
            time_enabled,
        });
        self.last_read_end = self.host.now();

        let kind = match reason {
            ReadReason::Tick | ReadReason::LastTick | ReadReason::End => SnapshotKind::Tick,
            ReadReason::Slice | ReadReason::RegionBegin | ReadReason::RegionEnd => {
                SnapshotKind::Slice
            }
        };
        let table = &mut self.sources.state.table;
        table.set_time(kind, self.clock.elapsed(now), time_enabled);
    }

    fn send_snapshot(&mut self, reason: ReadReason) -> Result<()> {
        self.read(reason);
        self.send_last_read()
    }

    /// Sends the snapshot that was last read, with the regions brought up to it.
    fn send_last_read(&mut self) -> Result<()> {
        self.send_threads_in_regions()?;
        self.sources.state.table.send_snapshot(self.sink)
    }

    /// Sends the changes of slots and the notes that have come up.
    fn send_changes_and_notes(&mut self) -> Result<()> {
        if self.has_failed {
            return Ok(());
        }
        self.sources.state.table.send_changes(self.sink)?;
        self.sources.send_notes(self.sink, |_| true)
    }

    fn note(&mut self, code: NoteCode, text: impl std::fmt::Display) {
        self.sources.state.note(Note::new(code, text));
    }
}

/// The name that `begin_new_exec` gives a task: the start of its program's file name.
fn name_after_exec(launch: &Launch) -> String {
    /// `TASK_COMM_LEN`, less the terminating NUL.
    const MAX_NAME_LENGTH: usize = 15;

    let file_name = Path::new(&launch.argv[0]).file_name().unwrap_or_default();
    let bytes = file_name.as_encoded_bytes();
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_NAME_LENGTH)]).into_owned()
}
