//! The single-threaded loop of a run. It sleeps until a signal arrives, a descriptor is readable or
//! a deadline passes, and deals with that.

use std::os::fd::RawFd;
use std::time::Duration;

use super::Settings;
use super::attached::AttachedTasks;
use super::command::{ChildCommand, GRACE_PERIOD, name_after_exec};
use super::marks::MarkingThreads;
use super::producer::Producer;
use super::regions::MarkServer;
use super::switches::Switches;
use super::timers::{Delay, SnapshotTimers, tick_hold};
use crate::diag::{Diagnostic, Result};
use crate::plan::Target;
use crate::source::{OpenRequest, ReadReason, RunContext, RunStart, SourceList};
use crate::stream::{InputResponse, Note, NoteCode, Outcome, Sink, SnapshotKind, Status};
use crate::sys::{Host, Launch, Wake, signal_name};

/// A run in progress.
pub(super) struct Run<'a> {
    context: RunContext<'a>,
    host: &'a dyn Host,
    settings: &'a Settings,
    /// These three are dropped in this order, so after an error nothing counts while the command ends.
    producer: Producer<'a>,
    marks: Option<MarkServer<'a>>,
    command: ChildCommand<'a>,
    /// Only without a command. With one, its end is the run's.
    attached: Option<AttachedTasks>,
    switches: Switches<'a>,
    timers: SnapshotTimers,
    /// When `--timeout` ends the run, until it has.
    timeout: Option<Duration>,
    /// Kept between waits, so that waiting does not allocate.
    descriptors: Vec<RawFd>,
    /// Something has asked for the end, which comes once no command is running.
    is_ending: bool,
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
        let mut marks = None;
        if settings.regions {
            marks = Some(MarkServer::open(host, context.machine)?);
        }

        let launch = Launch {
            marks: marks.as_ref().map(|marks| marks.channel.for_command()),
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

        let marking_threads = MarkingThreads::new(context, enabled, settings.setup.switchable);
        Ok(Self {
            context,
            host,
            settings,
            producer: Producer::new(host, sink, sources, marking_threads),
            marks,
            command,
            attached,
            switches: Switches::new(&settings.delay, settings.control.as_ref()),
            timers: SnapshotTimers::default(),
            timeout: None,
            descriptors: Vec::new(),
            is_ending: false,
            leaves_command: false,
            outcome: Outcome::default(),
        })
    }

    /// Begins the stream, starts the sources, and lets the command exec.
    pub fn start(&mut self) -> Result<()> {
        let settings = self.settings;
        let clock_offset = settings.delay.clock_offset();

        let manifest = self.producer.sources.state.table.manifest_mut();
        manifest.started = self.host.wall_clock() + clock_offset;
        manifest.interval = settings.interval;
        manifest.regions = settings.regions;
        self.producer.begin()?;

        self.producer.sources.start();
        let now = self.host.now();
        let origin = now + clock_offset;
        self.set_timers(now, origin);

        self.command.release()?;
        self.producer.sink.started()?;
        self.producer.send_changes_and_notes()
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
            rotation_cycle = self.producer.sources.rotation_cycle();
        }

        self.timers = SnapshotTimers::new(origin, interval, interval_count, rotation_cycle);
        self.switches.start(now);
        self.timeout = timeout.map(|timeout| origin + timeout);
        self.producer.start_clock(&RunStart {
            now,
            origin,
            interval,
        });
    }

    /// Serves descriptors, signals and deadlines until the run is over.
    pub fn wait_for_end(&mut self) -> Result<()> {
        let mut now = self.producer.last_read_end();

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
        self.producer.has_failed = true;
        self.producer.sources.release_tasks();
        self.is_ending = true;
        self.timers = SnapshotTimers::default();

        if self.command.is_running() {
            let text = format!("{}; waiting for the command to end", error.message());
            let note = Note::new(NoteCode::WaitingForCommand, text);
            let _ = self.producer.sink.note(&note);
            let _ = self.wait_for_end();
        }
    }

    /// Takes the last snapshot and ends the stream.
    pub fn finish(mut self) -> Result<Outcome> {
        let is_reading = self.is_reading();
        if let Some(marks) = self.marks.take() {
            marks.close(&mut self.producer, is_reading)?;
        }

        let needs_last_tick = !self.timers.is_finished();
        if needs_last_tick {
            self.switches.finish(self.host.now(), &mut self.producer);
            self.producer.read(ReadReason::End);
            self.outcome.elapsed = self.producer.elapsed_at_last_read();
        }
        self.producer.sources.finish();
        if needs_last_tick {
            self.producer.send_final_read(self.settings.regions)?;
        }

        self.outcome.exit = self.producer.sources.state.exit;
        if let (Status::Signal(signal), None) = (self.outcome.status(), self.outcome.interrupt) {
            let program = self.settings.launch.argv[0].display();
            let text = format!("{program}: {}", signal_name(signal));
            self.producer.note(NoteCode::CommandSignaled, text);
        }
        self.producer.send_notes()?;
        self.producer.sink.end(&self.outcome)?;
        Ok(self.outcome)
    }

    fn is_over(&self) -> bool {
        self.is_ending && (self.leaves_command || !self.command.is_running())
    }

    /// After `--interval-count` is reached or the sink has failed, the sources are left alone.
    fn is_reading(&self) -> bool {
        !self.timers.is_finished() && !self.producer.has_failed
    }

    /// Sleeps until a signal, a readable descriptor or the `deadline`.
    ///
    /// The host reports the first descriptor that is ready. Those of the sources come first, so that
    /// new tasks and cgroups are known before any read that `--control` or a mark asks for.
    fn wait(&mut self, deadline: Option<Duration>, with_sources: bool) -> Result<Wake> {
        let sink_descriptor = self.producer.sink_descriptor();
        let descriptors = &mut self.descriptors;

        descriptors.clear();
        if with_sources {
            self.producer.sources.descriptors(descriptors);
        }
        descriptors.extend(self.switches.descriptor());
        descriptors.extend(sink_descriptor);
        descriptors.extend(self.attached.as_ref().and_then(AttachedTasks::descriptor));
        if let Some(marks) = &self.marks {
            descriptors.extend(marks.channel.descriptors());
        }
        self.host.wait(deadline, descriptors)
    }

    fn deadline(&self, now: Duration) -> Option<Duration> {
        let mut sources_deadline = None;
        if self.is_reading() {
            sources_deadline = self.producer.sources.deadline();
        }

        let deadlines = [
            sources_deadline,
            self.timers.deadline(),
            self.switches.deadline(),
            self.timeout,
            self.command.deadline(),
            self.marks
                .as_ref()
                .and_then(|marks| marks.channel.deadline()),
            self.attached.as_ref().and_then(|tasks| tasks.deadline(now)),
        ];
        deadlines.into_iter().flatten().min()
    }

    fn on_wake(&mut self, wake: Wake) -> Result<()> {
        match wake {
            Wake::ChildEnded(exit) => {
                self.command.on_exit();
                self.producer.sources.state.exit = Some(exit);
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
            self.producer
                .note(NoteCode::TargetEnded, "what was watched has ended");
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

            // With another target, the command is there only to time the run.
            if self.context.plan.target != Target::Command {
                self.command.ask_to_end();
            }
        }
    }

    fn on_readable(&mut self, descriptor: RawFd) -> Result<()> {
        let ready = Some(descriptor);
        let is_reading = self.is_reading();

        if ready == self.switches.descriptor() {
            self.switches
                .on_control(&mut self.producer, self.timers.has_ticks())
        } else if let Some(marks) = &mut self.marks
            && marks.channel.owns(descriptor)
        {
            marks.serve(ready, &mut self.producer, is_reading)
        } else if ready == self.producer.sink_descriptor() {
            self.on_sink_input()
        } else {
            self.producer.sources.on_readable(descriptor);
            Ok(())
        }
    }

    fn on_sink_input(&mut self) -> Result<()> {
        let Some(sink) = self.producer.sink.interactive() else {
            return Ok(());
        };

        match sink.on_input()? {
            InputResponse::Continue => {}
            InputResponse::ReadNow => self.producer.read_and_send(ReadReason::Slice)?,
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
        self.switches.on_time(now, &mut self.producer)?;

        let is_reading = self.is_reading();
        if let Some(marks) = &mut self.marks
            && marks.is_due(now)
        {
            marks.serve(None, &mut self.producer, is_reading)?;
        }

        match self.timers.take_due(now) {
            Some(SnapshotKind::Tick) => self.tick()?,
            Some(SnapshotKind::Slice) => self.slice()?,
            None => {}
        }
        if self.is_reading() && !self.is_over() {
            self.producer.sources.on_time(now);
        }

        if self.command.kill_if_overdue(now) {
            let text = format!(
                "the command did not end within {GRACE_PERIOD:?} of being asked, and was killed"
            );
            self.producer.note(NoteCode::CommandKilled, text);
        }
        if self.is_over() {
            return Ok(());
        }
        self.check_timeout(now);
        self.producer.send_changes_and_notes()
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
            self.producer.note(NoteCode::TimedOut, text);
        }
        self.outcome.timed_out = true;
        self.stop();
        self.command.start_grace_period();
    }

    fn tick(&mut self) -> Result<()> {
        if !self.timers.is_last_interval() {
            self.timers.count_tick();
            self.producer.read(ReadReason::Tick);
            return self.send_tick_unless_run_ends();
        }

        self.timers.count_tick();
        self.producer.read_and_send(ReadReason::LastTick)?;
        self.producer.sources.release_tasks();
        self.is_ending = true;
        self.outcome.elapsed = self.producer.elapsed_at_last_read();
        self.outcome.outlasted = self.command.is_running();
        if self.outcome.outlasted {
            let text = "the last interval is printed; waiting for the command to end";
            self.producer.note(NoteCode::WaitingForCommand, text);
        }
        Ok(())
    }

    /// Sends the tick that was just read, unless the run ends a moment later. The last read then
    /// takes its place: `-I 1000 sleep 10` has ten rows, and no eleventh of a millisecond.
    fn send_tick_unless_run_ends(&mut self) -> Result<()> {
        let mut now = self.producer.last_read_end();
        let hold = self.settings.interval.and_then(tick_hold);
        let mut until = now + hold.unwrap_or_default();
        until = until.min(self.switches.deadline().unwrap_or(until));

        let can_end = self.command.is_running()
            || self.attached.is_some()
            || self.timeout.is_some_and(|timeout| timeout <= until);
        while can_end && now < until {
            // The sources can wait this long, but `--control`, marks and keys are served at once.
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
                self.producer.send_last_read()?;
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
        self.producer.send_last_read()
    }

    fn slice(&mut self) -> Result<()> {
        self.producer.read_and_send(ReadReason::Slice)?;
        if self.producer.sources.rotation_cycle().is_none() {
            self.timers.stop_slices();
        }
        Ok(())
    }
}
