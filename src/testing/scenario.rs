//! Runs a command line through the program's own [`Session`], on a fake machine and the simulated
//! kernel.

use std::ffi::OsString;
use std::rc::Rc;

use super::capture::Capture;
use super::machine::FakeMachine;
use super::simulator::{Simulator, World};
use crate::aggregate::View;
use crate::cli::args::{self, Operands, StatArgs};
use crate::cli::environment::Environment;
use crate::diag::Result;
use crate::machine::{Machine, Roots};
use crate::output::OutputGuard;
use crate::plan::{Passes, Plan};
use crate::resolve::Resolver;
use crate::run::Settings;
use crate::session::{self, Session, SessionPlan, System};
use crate::source::TrialOpens;
use crate::stream::{Outcome, Requirements, Sink};
use crate::sys::{Host, Kernel};
use crate::tables::Sources;

/// Two sockets of two cores, of a CPU that no table knows.
pub const SMALL: &str = "
    cpuid GenuineIntel-6-FD-1
    package 0 1
    package 2 3
    pmu cpu 4
    format event=config:0-7 umask=config:8-15
    event cpu-cycles event=0x3c
    event instructions event=0xc0
    pmu uncore_imc_{0..1} 20
    cpumask 0,2
    format event=config:0-7";

impl System for &Simulator {
    fn kernel(&self) -> &dyn Kernel {
        *self
    }

    fn host(&self) -> &dyn Host {
        *self
    }
}

/// A planned command line, with the machine and the kernel to run it on.
pub struct Scenario {
    /// The fake machine, as evstat reads it.
    pub machine: Machine,
    /// The simulated kernel.
    pub kernel: Simulator,
    /// What will be opened.
    pub plan: Plan,
    planned: SessionPlan,
    files: Rc<FakeMachine>,
    environment: Environment,
    args: StatArgs,
    requirements: Requirements,
}

/// Parses `line`, which is split at spaces.
pub fn args(line: &str) -> StatArgs {
    let words: Vec<_> = line.split_whitespace().map(OsString::from).collect();
    args::parse(&words, Operands::Command).unwrap()
}

/// The view that `options` ask for.
pub fn view(options: &str) -> View {
    args(options).view()
}

/// What `line` counts on the [`SMALL`] machine.
pub fn simulate(world: World, line: &str) -> Capture {
    Scenario::small(world, line).capture()
}

impl Scenario {
    /// Plans `line` on the [`SMALL`] machine.
    pub fn small(world: World, line: &str) -> Self {
        Self::new(FakeMachine::described(SMALL), world, line)
    }

    /// Plans `line` with the built-in tables.
    pub fn new(files: FakeMachine, world: World, line: &str) -> Self {
        Self::with_tables(files, world, line, Sources::default())
    }

    /// Plans `line` as `stat record` would, so that a test may group the stream in any way.
    pub fn with_tables(files: FakeMachine, world: World, line: &str, sources: Sources) -> Self {
        let watchdog = if world.watchdog || world.buddy_watchdog {
            "1"
        } else {
            "0"
        };
        files.write("proc/sys/kernel/nmi_watchdog", watchdog);

        let environment = Environment {
            roots: Roots {
                sysfs: files.root.path().join("sys"),
                procfs: files.root.path().join("proc"),
                cpuid: Some(files.cpuid.clone()),
            },
            sources,
            ..Environment::read()
        };
        let machine = environment.machine();
        let files = Rc::new(files);
        let kernel = Simulator::new(world, files.clone());

        let args = args(line);
        let config = args.config().unwrap();
        let report = args.output.report_options(args.view(), &environment);
        let requirements = report.requirements().merge(Requirements::ANY_GROUPING);

        let mut resolver = Resolver::new(&machine, &environment.sources);
        let probe = TrialOpens(&kernel);
        let planned = SessionPlan::new(&config, requirements, &mut resolver, Some(&probe)).unwrap();
        drop(resolver);

        Self {
            machine,
            kernel,
            plan: planned.plan.clone(),
            planned,
            files,
            environment,
            args,
            requirements,
        }
    }

    /// Starts time anew in another world, and keeps the plan.
    pub fn enter(&mut self, world: World) -> &Self {
        self.kernel = Simulator::new(world, self.files.clone());
        self
    }

    /// The passes that `--no-multiplex` would make.
    pub fn passes(&self) -> Passes {
        let resolver = Resolver::new(&self.machine, &self.environment.sources);
        Passes::new(&self.plan, &resolver, Some(&TrialOpens(&self.kernel))).unwrap()
    }

    /// The settings of a run, for a test that opens the counters itself.
    pub fn settings(&self) -> Result<Settings> {
        let config = self.args.config()?;
        session::run_settings(&config, &config.jobs[0], self.requirements, &self.plan)
    }

    /// The session of the command line.
    pub fn session(&self) -> Result<Session<'_, &Simulator>> {
        Session::with_plan(
            self.args.config()?,
            self.requirements,
            self.planned.clone(),
            &self.machine,
            &self.kernel,
        )
    }

    /// Makes one run. However it ends, every counter must have been closed.
    pub fn run(&self, sink: &mut dyn Sink) -> Result<Outcome> {
        let outcome = self.session()?.run_once(sink);

        assert_eq!(self.kernel.open_counters(), 0);
        outcome
    }

    /// The stream of one run that succeeds.
    pub fn capture(&self) -> Capture {
        let mut capture = Capture::default();
        self.run(&mut capture).unwrap();
        capture
    }

    /// The report that `options` ask for, of whatever `feed` sends to it.
    pub fn printed(&self, options: &str, feed: impl FnOnce(&mut dyn Sink)) -> String {
        let path = self.files.root.path().join("report");
        let mut args = args(options);
        args.output.output = Some(path.clone());

        let options = args.output.report_options(args.view(), &self.environment);
        let mut guard = OutputGuard::default();
        let mut report = args.output.open_report(&options, &mut guard).unwrap();
        feed(&mut report);
        report.finish().unwrap();

        let text = std::fs::read_to_string(path).unwrap();
        text.split_inclusive('\n')
            .filter(|line| !line.starts_with("# started on"))
            .collect()
    }
}
