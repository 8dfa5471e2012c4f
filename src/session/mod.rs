//! The engine: a [`Config`] goes in, and the stream comes out into a [`Sink`].
//!
//! A [`Session`] plans once, holds what the plan needs of the machine, and then makes any number of
//! runs. The program and the tests' simulated kernel run the same code, through [`System`].
//! [`RecordingInput`] gives the same stream from a file.

mod comm;
mod config;
mod hooks;
mod level;
mod locations;
mod metrics;
mod planning;
mod provenance;
mod repeat;
mod replay;
mod smi;
mod stdin;
mod system;
mod target;

use std::os::fd::RawFd;
use std::path::Path;

pub use config::{Config, EventConfig, Job, TargetConfig, TimingConfig};
pub use level::CountedOn;
pub use locations::Locations;
pub use planning::SessionPlan;
pub use provenance::provenance;
use repeat::Repeats;
pub use repeat::{OnProgress, RepeatPolicy, RunId, interrupted_by};
pub use replay::RecordingInput;
use stdin::RepeatedStdin;
pub use system::{Linux, System};

use crate::diag::{Diagnostic, FailureKind, Result};
use crate::machine::{Machine, Probes};
use crate::plan::Plan;
use crate::resolve::Resolver;
use crate::run::{self, Control, Settings};
use crate::source::{RunContext, Setup, TrialOpens};
use crate::stream::{Discard, Outcome, Provenance, Requirements, Sink, Status};
use crate::sys::{Cleanup, Host};

/// A plan, with everything that it holds on the machine while it is counted.
pub struct Session<'m, S: System = Linux> {
    // Fields drop in order. The kernel refuses to remove a probe whose counter is open
    // (`unregister_trace_uprobe` returns EBUSY), so the system goes first.
    system: S,
    probes: Probes,
    _freeze_on_smi: Option<Cleanup>,
    machine: &'m Machine,
    config: Config,
    planned: SessionPlan,
    /// By job.
    settings: Vec<Settings>,
}

impl<'m, S: System> Session<'m, S> {
    /// Plans `config` for consumers with these `requirements`, and prepares the machine.
    pub fn open(
        config: Config,
        requirements: Requirements,
        resolver: &mut Resolver<'m>,
        system: S,
    ) -> Result<Self> {
        let probe = TrialOpens(system.kernel());
        let planned = SessionPlan::new(&config, requirements, resolver, Some(&probe))?;

        Self::with_plan(config, requirements, planned, resolver.machine, system)
    }

    /// Prepares the machine for a plan that was made from `config` earlier.
    pub fn with_plan(
        config: Config,
        requirements: Requirements,
        planned: SessionPlan,
        machine: &'m Machine,
        system: S,
    ) -> Result<Self> {
        let events = planned.plan.events.iter();
        let targets = events.filter_map(|planned| planned.event.probe.as_ref());
        let probes = Probes::define(machine, targets)?;

        let freeze_on_smi = if config.events.smi_cost {
            Some(smi::freeze_counters(machine)?)
        } else {
            None
        };

        let settings = config
            .jobs
            .iter()
            .map(|job| run_settings(&config, job, requirements, &planned.plan))
            .collect::<Result<_>>()?;

        Ok(Self {
            system,
            probes,
            _freeze_on_smi: freeze_on_smi,
            machine,
            config,
            planned,
            settings,
        })
    }

    /// What is counted.
    pub fn plan(&self) -> &Plan {
        &self.planned.plan
    }

    /// The plan with its passes and notes.
    pub fn planned(&self) -> &SessionPlan {
        &self.planned
    }

    /// The host, for a caller that runs a command of its own between runs.
    pub fn host(&self) -> &dyn Host {
        self.system.host()
    }

    /// Gives every command these descriptors of ours as its standard input, output and error.
    pub fn redirect_streams(&mut self, streams: [Option<RawFd>; 3]) {
        for settings in &mut self.settings {
            settings.launch.streams = streams;
        }
    }

    /// Puts `provenance` into the manifest of every run, whose numbers are going to be kept.
    pub fn set_provenance(&mut self, provenance: &Provenance) {
        for settings in &mut self.settings {
            settings.setup.provenance = Some(provenance.clone());
        }
    }

    /// Makes one counted run of the first job, with its hooks and passes.
    pub fn run_once(&self, sink: &mut dyn Sink) -> Result<Outcome> {
        self.count(0, &mut RepeatedStdin::Unchanged, sink, &mut || {})
    }

    /// Makes the warm-ups and then `runs` counted runs, or with 0 goes on until interrupted.
    ///
    /// Returns the status with which evstat ends.
    pub fn run(&self, runs: u32, sink: &mut dyn Sink, on_progress: OnProgress) -> Result<Status> {
        let mut policy = Repeats::new(&self.config, runs, sink);
        let repeated = self.repeat(&mut policy, on_progress);
        let status = policy.finish();

        repeated.and(status)
    }

    /// Makes the warm-ups and then rounds of all jobs, for as long as `policy` says.
    ///
    /// Returns the signal that ended them early, if one did.
    pub fn repeat(
        &self,
        policy: &mut dyn RepeatPolicy,
        on_progress: OnProgress,
    ) -> Result<Option<i32>> {
        repeat::in_rounds(self, policy, on_progress)
    }

    /// Runs a job without reporting it.
    fn warm_up(&self, job: usize, stdin: &mut RepeatedStdin) -> Result<Outcome> {
        self.with_hooks(job, stdin, |settings| {
            // A command that waits for an answer, or to be stopped, would hang if left alone.
            if settings.attends_to_command() {
                self.count_plan(self.plan(), settings, &mut Discard)
            } else {
                run::uncounted(self.host(), &settings.launch)
            }
        })
    }

    /// Makes one counted run of a job. `after_pass` is called each time that its command has ended.
    fn count(
        &self,
        job: usize,
        stdin: &mut RepeatedStdin,
        sink: &mut dyn Sink,
        after_pass: &mut dyn FnMut(),
    ) -> Result<Outcome> {
        for note in &self.planned.notes {
            sink.note(note)?;
        }

        let mut count_pass = |plan: &Plan, sink: &mut dyn Sink| {
            let outcome =
                self.with_hooks(job, stdin, |settings| self.count_plan(plan, settings, sink))?;
            after_pass();
            Ok(outcome)
        };

        match &self.planned.passes {
            Some(passes) => run::in_passes(passes, sink, count_pass),
            None => count_pass(self.plan(), sink),
        }
    }

    /// Counts the session's plan, or one of its passes.
    fn count_plan(&self, plan: &Plan, settings: &Settings, sink: &mut dyn Sink) -> Result<Outcome> {
        let context = RunContext {
            plan,
            machine: self.machine,
            probes: &self.probes,
            kernel: self.system.kernel(),
        };

        run::once(context, self.host(), settings, sink).map_err(|error| {
            if error.kind() == FailureKind::Denied && self.config.names_no_target() {
                error.hint(
                    "or name a command, or a process with -p: without one, all CPUs are counted",
                )
            } else {
                error
            }
        })
    }

    /// Runs `body` between a job's hooks, with the standard input that each run gets.
    fn with_hooks(
        &self,
        job: usize,
        stdin: &mut RepeatedStdin,
        body: impl FnOnce(&Settings) -> Result<Outcome>,
    ) -> Result<Outcome> {
        hooks::around(&self.config, job, self.host(), || {
            stdin.during(|| body(&self.settings[job]))
        })
    }
}

impl<S: System> Drop for Session<'_, S> {
    fn drop(&mut self) {
        // Probes can be removed only once their counters are really closed.
        if self.probes.is_empty() {
            self.system.close_in_background();
        }
    }
}

/// The settings of each run of `job`.
pub fn run_settings(
    config: &Config,
    job: &Job,
    requirements: Requirements,
    plan: &Plan,
) -> Result<Settings> {
    let timing = &config.timing;

    Ok(Settings {
        launch: job.launch.clone(),
        setup: Setup {
            subject: target::subject(&plan.target, &job.launch),
            repeated: config.repeated,
            provenance: None,
            detail: requirements.topology,
            thread_names: requirements.thread_names,
            per_thread: config.level.is_of_tasks(),
            sums_tasks: config.level.sums_tasks(),
            inherit: !config.target.no_inherit,
            children: config.target.children,
            command_usage: requirements.command_usage,
            switchable: timing.control.is_some(),
            may_move: !config.target.no_affinity,
        },
        interval: timing.interval,
        interval_count: timing.interval_count,
        timeout: timing.timeout,
        delay: timing.delay.clone(),
        control: timing.control.as_deref().map(Control::open).transpose()?,
        error_bars: requirements.error_bars,
        regions: config.regions,
    })
}

/// Whether `error` says that the command could not be executed.
pub fn did_not_start(error: &Diagnostic) -> bool {
    matches!(
        error.kind(),
        FailureKind::CommandMissing | FailureKind::CommandUnusable
    )
}

/// A hint for a program in the current directory, where execvp(3) does not look for a bare name.
pub fn hint_for_local_file(program: &str) -> Option<String> {
    let is_local_file = !program.contains('/') && Path::new(program).is_file();

    is_local_file.then(|| format!("for the file here, write ./{program}"))
}
