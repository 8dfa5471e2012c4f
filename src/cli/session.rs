//! A plan, with all that it holds on this machine while it is being counted.

use std::path::PathBuf;

use super::environment::Environment;
use super::habits::usage;
use super::options::Repeating;
use super::request::Request;
use crate::diag::{Diagnostic, FailureKind, Result};
use crate::machine::{Machine, Probes, read_text};
use crate::plan::{Passes, Plan};
use crate::resolve::Resolver;
use crate::run::{self, Settings};
use crate::source::{RunContext, TrialOpens};
use crate::stream::{Outcome, Sink, Status};
use crate::sys::{Launch, LinuxHost, LinuxKernel};

/// The fields drop in this order: a probe can be removed only after its counters have closed, and
/// it is reached through the machine's tracefs.
pub struct Session {
    pub linux: LinuxHost,
    kernel: LinuxKernel,
    probes: Probes,
    _frozen: Option<FreezeOnSmi>,
    pub plan: Plan,
    pub machine: Machine,
    names_no_target: bool,
}

impl Session {
    /// From here on, signals are held until a run waits for them.
    pub fn open(request: &Request, environment: &Environment) -> Result<Self> {
        let (machine, linux) = (environment.machine(), LinuxHost::new()?);
        let kernel = LinuxKernel::new();
        let plan = request.plan(
            &mut Resolver::new(&machine, &environment.sources),
            Some(&TrialOpens(&kernel)),
        )?;
        let probes = Probes::define(
            &machine,
            plan.events
                .iter()
                .filter_map(|planned| planned.event.function.as_ref()),
        )?;
        let frozen = request
            .counting
            .smi_cost
            .then(|| FreezeOnSmi::set(&machine))
            .transpose()?;
        Ok(Self {
            linux,
            kernel,
            probes,
            _frozen: frozen,
            plan,
            machine,
            names_no_target: request.names_no_target(),
        })
    }

    pub fn passes(&self, environment: &Environment) -> Result<Passes> {
        let resolver = Resolver::new(&self.machine, &environment.sources);
        Passes::new(&self.plan, &resolver, Some(&TrialOpens(&self.kernel)))
    }

    pub fn run(&self, settings: &Settings, sink: &mut dyn Sink) -> Result<Outcome> {
        self.run_plan(&self.plan, settings, sink)
    }

    /// `plan` is the session's own, or one of its passes.
    pub fn run_plan(
        &self,
        plan: &Plan,
        settings: &Settings,
        sink: &mut dyn Sink,
    ) -> Result<Outcome> {
        let bench = RunContext {
            plan,
            machine: &self.machine,
            probes: &self.probes,
            kernel: &self.kernel,
        };
        run::once(bench, &self.linux, settings, sink).map_err(|error| match error.kind() {
            FailureKind::Denied if self.names_no_target => error
                .hint("or name a command, or a process with -p: without one, all CPUs are counted"),
            _ => error,
        })
    }

    /// Runs `body` between `--pre` and `--post`. A signal during a hook ends it like one during the run.
    pub fn with_hooks(
        &self,
        repeating: &Repeating,
        body: impl FnOnce() -> Result<Outcome>,
    ) -> Result<Outcome> {
        if repeating.sync {
            rustix::fs::sync();
        }
        if let Some(signal) = self.hook("--pre", repeating.pre.as_deref())? {
            return Ok(Outcome {
                interrupt: Some(signal),
                ..Outcome::default()
            });
        }
        let mut outcome = body()?;
        if outcome.interrupt.is_none() && outcome.status() == Status::SUCCESS {
            outcome.interrupt = self.hook("--post", repeating.post.as_deref())?;
        }
        Ok(outcome)
    }

    /// Returns the signal that interrupted it, if one did.
    fn hook(&self, option: &str, command: Option<&str>) -> Result<Option<i32>> {
        let Some(command) = command else {
            return Ok(None);
        };
        let outcome = run::uncounted(
            &self.linux,
            &Launch {
                argv: vec!["/bin/sh".into(), "-c".into(), command.into()],
                ..Launch::default()
            },
        )?;
        match outcome.status() {
            status if status == Status::SUCCESS || outcome.interrupt.is_some() => {
                Ok(outcome.interrupt)
            }
            status => Err(Diagnostic::new(format!(
                "the {option} command failed with status {}: {command}",
                status.code()
            ))),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.probes.is_empty() {
            self.kernel.close_in_background();
        }
    }
}

/// Stops the core counters during system management interrupts, for as long as it lives.
struct FreezeOnSmi {
    path: PathBuf,
    before: String,
}

impl FreezeOnSmi {
    fn set(machine: &Machine) -> Result<Self> {
        let file = |pmu: &str| machine.sys(format!("bus/event_source/devices/{pmu}/freeze_on_smi"));
        let path = machine
            .cores()
            .iter()
            .map(|pmu| file(&pmu.name))
            .find(|path| path.exists());
        let path = path
            .ok_or_else(|| usage("--smi-cost needs an Intel core PMU with a freeze_on_smi file"))?;
        let before =
            read_text(&path).and_then(|before| std::fs::write(&path, "1").map(|()| before));
        let before = before.map_err(|error| {
            Diagnostic::failed_write(&path.display().to_string(), &error).hint("run it with sudo")
        })?;
        Ok(Self { path, before })
    }
}

impl Drop for FreezeOnSmi {
    fn drop(&mut self) {
        let _ = std::fs::write(&self.path, &self.before);
    }
}
