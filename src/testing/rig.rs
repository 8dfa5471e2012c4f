//! Runs a command line through the real pipeline, on a made-up machine and the simulated kernel.

use std::ffi::OsString;
use std::rc::Rc;

use super::machine::FakeMachine;
use super::simulator::{Simulator, World};
use super::tape::Tape;
use crate::aggregate::View;
use crate::cli::{Environment, Operands, Report, StatArgs, parse};
use crate::diag::Result;
use crate::machine::{Machine, Probes, Roots};
use crate::plan::{Passes, Plan};
use crate::resolve::Resolver;
use crate::run::{self, Settings};
use crate::source::{RunContext, TrialOpens};
use crate::stream::{Outcome, Sink};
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

pub struct Rig {
    files: Rc<FakeMachine>,
    environment: Environment,
    pub machine: Machine,
    args: StatArgs,
    pub kernel: Simulator,
    pub plan: Plan,
}

pub fn args(line: &str) -> StatArgs {
    parse(
        &Vec::from_iter(line.split_whitespace().map(OsString::from)),
        Operands::Command,
    )
    .unwrap()
}

pub fn view(options: &str) -> View {
    args(options).aggregation.view()
}

/// What `line` counts on the [`SMALL`] machine.
pub fn simulate(world: World, line: &str) -> Tape {
    Rig::small(world, line).tape()
}

impl Rig {
    pub fn small(world: World, line: &str) -> Self {
        Self::new(FakeMachine::described(SMALL), world, line)
    }

    /// Plans `line`, which is split at spaces.
    pub fn new(files: FakeMachine, world: World, line: &str) -> Self {
        Self::with_tables(files, world, line, Sources::default())
    }

    pub fn with_tables(files: FakeMachine, world: World, line: &str, sources: Sources) -> Self {
        files.write(
            "proc/sys/kernel/nmi_watchdog",
            if world.watchdog { "1" } else { "0" },
        );
        let (root, cpuid) = (files.root.path(), Some(files.cpuid.clone()));
        let environment = Environment {
            roots: Roots {
                sysfs: root.join("sys"),
                procfs: root.join("proc"),
                cpuid,
            },
            sources,
            ..Environment::read()
        };
        let (files, args, machine) = (Rc::new(files), args(line), environment.machine());
        let kernel = Simulator::new(world, files.clone());
        let mut resolver = Resolver::new(&machine, &environment.sources);
        let plan = args
            .request()
            .plan(&mut resolver, Some(&TrialOpens(&kernel)))
            .unwrap();
        drop(resolver);
        Self {
            files,
            environment,
            machine,
            args,
            kernel,
            plan,
        }
    }

    /// Starts time anew in another world, and keeps the plan.
    pub fn enter(&mut self, world: World) -> &Self {
        self.kernel = Simulator::new(world, self.files.clone());
        self
    }

    pub fn passes(&self) -> Passes {
        let resolver = Resolver::new(&self.machine, &self.environment.sources);
        Passes::new(&self.plan, &resolver, Some(&TrialOpens(&self.kernel))).unwrap()
    }

    pub fn settings(&self) -> Result<Settings> {
        let mut request = self.args.request();
        request.regrouped = true;
        request.settings(&self.plan, &self.args.timing)
    }

    /// However it ends, every counter must have been closed.
    pub fn run(&self, sink: &mut dyn Sink) -> Result<Outcome> {
        let settings = self.settings()?;
        let once = |plan: &Plan, sink: &mut dyn Sink| {
            let bench = RunContext {
                plan,
                machine: &self.machine,
                probes: &Probes::default(),
                kernel: &self.kernel,
            };
            run::once(bench, &self.kernel, &settings, sink)
        };
        let outcome = match self.args.no_multiplex {
            true => run::in_passes(&self.passes(), sink, once),
            false => once(&self.plan, sink),
        };
        assert_eq!(self.kernel.open_counters(), 0);
        outcome
    }

    pub fn tape(&self) -> Tape {
        let mut tape = Tape::default();
        self.run(&mut tape).unwrap();
        tape
    }

    /// The report that `options` ask for, of whatever `feed` sends to it.
    pub fn printed(&self, options: &str, feed: impl FnOnce(&mut dyn Sink)) -> String {
        let (mut args, path) = (args(options), self.files.root.path().join("report"));
        args.printing.output = Some(path.clone());
        let mut report = Report::new(&args.printing, view(options), &self.environment).unwrap();
        feed(&mut report);
        report.finish().unwrap();
        let text = std::fs::read_to_string(path).unwrap();
        text.split_inclusive('\n')
            .filter(|line| !line.starts_with("# started on"))
            .collect()
    }
}
