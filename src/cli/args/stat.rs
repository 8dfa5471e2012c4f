//! The options of `stat`, which `stat record` and `explain` take too.

use std::ffi::OsString;
use std::time::Duration;

use clap::{ArgAction, Parser};

use super::events::EventArgs;
use super::forbid;
use super::iostat::IostatRequest;
use super::output::OutputArgs;
use super::perf_args::PERF;
use super::repeat::RepeatArgs;
use super::target::TargetArgs;
use super::timing::TimingArgs;
use super::view::ViewArgs;
use crate::aggregate::View;
use crate::cli::environment::Environment;
use crate::diag::{Diagnostic, Result};
use crate::diagnose::{self, Diagnoser};
use crate::plan::EventArg;
use crate::report::ReportOptions;
use crate::session::Config;
use crate::stream::Level;

const DEFAULT_LIVE_INTERVAL: Duration = Duration::from_secs(1);

/// A whole `stat` command line.
#[derive(Parser, Debug)]
pub struct StatArgs {
    #[command(flatten)]
    pub events: EventArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    timing: TimingArgs,
    #[command(flatten)]
    repeat: RepeatArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    /// PCIe traffic for each root port of a Xeon, or for some, as in --iostat=0000:17,0000:3a;
    /// --iostat=list names them
    #[arg(long, value_name = "PORTS", num_args = 0..=1, require_equals = true, default_missing_value = "default", group = PERF, help_heading = "What to count")]
    iostat: Option<IostatRequest>,
    /// Also count the regions that the command marks, as with evstat::region or evstat.h
    #[arg(long, help_heading = "When to count")]
    regions: bool,
    /// Run the command once for each set of events that fits the counters, so that every count is exact
    #[arg(long, help_heading = "Running the command")]
    no_multiplex: bool,
    /// Show rates and sparklines on a full screen, every second or as -I says
    #[arg(long, help_heading = "Output")]
    pub live: bool,
    /// Print the plan before counting
    #[arg(short, long, action = ArgAction::Count, group = PERF)]
    pub verbose: u8,
    /// The command to run
    #[arg(help_heading = None)]
    pub command: Vec<OsString>,
}

impl StatArgs {
    /// The number of counted runs; 0 means until interrupted.
    pub fn runs(&self) -> u32 {
        self.repeat.repeat.unwrap_or(1)
    }

    /// How the counts become rows.
    pub fn view(&self) -> View {
        let mut view = self.view.view();

        // As in perf, these two print a table wherever a table is possible.
        let wants_table = self.events.topdown || self.events.smi_cost;
        if wants_table && self.runs() == 1 && view.level != Level::Thread {
            view.metrics_only = true;
        }
        if self.iostat.is_some() {
            view.level = Level::RootPort;
            view.metrics_only = true;
        }
        view
    }

    /// Whether the PCIe root ports are to be listed, and nothing counted.
    pub fn lists_root_ports(&self) -> bool {
        self.iostat == Some(IostatRequest::List)
    }

    /// What the session is to do. Call [`Self::check`] first.
    pub fn config(&self) -> Result<Config> {
        let default_interval = self.live.then_some(DEFAULT_LIVE_INTERVAL);

        let mut config = Config {
            timing: self.timing.config(default_interval)?,
            jobs: vec![self.repeat.job(self.command.clone())?],
            warmups: self.repeat.warmup.unwrap_or(0),
            sync: self.repeat.sync,
            repeated: self.runs() > 1,
            regions: self.regions,
            no_multiplex: self.no_multiplex,
            ..super::config(&self.events, &self.target, self.view())?
        };

        config.notes.extend(self.view.notes());

        if let Some(request) = &self.iostat {
            self.check_iostat(&config)?;
            config.events.root_ports = Some(match request {
                IostatRequest::List => Vec::new(),
                IostatRequest::Ports(ports) => ports.clone(),
            });
        }
        if self.output.diagnose {
            add_diagnosis_events(&mut config)?;
        }
        Ok(config)
    }

    /// The report that the options ask for.
    pub fn report_options(&self, environment: &Environment) -> ReportOptions {
        ReportOptions {
            diagnoser: self
                .output
                .diagnose
                .then(|| Diagnoser::of_command(&self.command)),
            ..self.output.report_options(self.view(), environment)
        }
    }

    fn check_iostat(&self, config: &Config) -> Result<()> {
        let refuse = |is_given, option, reason| forbid("--iostat", is_given, option, reason);
        let view = self.view.view();
        let events = &config.events;

        let names_metrics = !events.metrics.is_empty()
            || !events.formulas.is_empty()
            || !events.metrics_files.is_empty()
            || events.topdown_depth.is_some()
            || events.transactions
            || events.smi_cost;
        refuse(
            names_metrics || !events.specs.is_empty() || events.detail > 0,
            "other events or metrics",
            "they belong to no root port",
        )?;
        refuse(
            view.level != Level::All || view.split_pmus,
            "-A, --no-merge or a --per-* option",
            "its rows are the root ports",
        )?;
        refuse(
            config.target.names_tasks() || config.target.each_cgroup.is_some(),
            "tasks or cgroups",
            "a root port cannot tell them apart",
        )
    }

    /// Refuses the combinations that make no sense.
    pub fn check(&self) -> Result<()> {
        if self.command.is_empty() && self.repeat.warmup.is_some() {
            return Err(Diagnostic::usage("--warmup needs a command to run"));
        }
        if self.command.is_empty() && self.regions {
            return Err(Diagnostic::usage("--regions needs a command to mark them"));
        }
        if self.no_multiplex {
            self.check_passes()?;
        }
        if self.output.table && self.runs() <= 1 {
            return Err(Diagnostic::usage("--table lists the runs of -r"));
        }
        if self.live {
            self.check_live()?;
        }
        if self.output.diagnose {
            let refuse = |is_given, option| {
                forbid(
                    "--diagnose",
                    is_given,
                    option,
                    "it needs the total of a whole run",
                )
            };
            refuse(self.timing.interval().is_some(), "-I")?;
            refuse(self.live, "--live")?;
            refuse(self.regions, "--regions")?;
        }
        self.output.check_view(self.view())?;
        self.output.check()
    }

    fn check_passes(&self) -> Result<()> {
        if self.command.is_empty() {
            let cause = "--no-multiplex needs a command, which it runs once for each pass";
            return Err(Diagnostic::usage(cause).hint(
                "to count CPUs or a running process for a second in each pass, add -- sleep 1",
            ));
        }

        let refuse = |is_given, option, reason| forbid("--no-multiplex", is_given, option, reason);
        let has_intervals = self.timing.interval().is_some();
        let has_control = self.timing.control.is_some();
        refuse(has_intervals, "-I", "no interval would have all the events")?;
        refuse(self.live, "--live", "no interval would have all the events")?;
        refuse(
            has_control,
            "--control",
            "its commands would reach only one pass",
        )?;
        refuse(
            self.regions,
            "--regions",
            "no region would have all the events",
        )
    }

    fn check_live(&self) -> Result<()> {
        let refuse = |is_given, option, reason| forbid("--live", is_given, option, reason);
        let output = &self.output;

        refuse(self.runs() != 1, "-r", "it shows one run")?;
        refuse(self.repeat.warmup.is_some(), "--warmup", "it shows one run")?;
        refuse(
            output.interval_clear,
            "--interval-clear",
            "it redraws the screen itself",
        )?;
        refuse(output.summary, "--summary", "it always ends with the total")
    }
}

/// Makes `config` count what `--diagnose` reads.
fn add_diagnosis_events(config: &mut Config) -> Result<()> {
    let target = &config.target;
    let names_cpus = target.all_cpus || target.cpus.is_some() || target.each_cgroup.is_some();
    if !target.names_tasks() && (names_cpus || config.command().is_empty()) {
        return Err(
            Diagnostic::usage("--diagnose needs a command or a process, and not CPUs")
                .hint("evstat --diagnose -- COMMAND, or evstat --diagnose -p PID -- sleep 10"),
        );
    }

    let events = &mut config.events;
    let options = "-e, -M or other options that choose events";
    forbid(
        "--diagnose",
        !events.is_default_choice(),
        options,
        "it chooses its own",
    )?;

    events.specs = vec![EventArg::Events(diagnose::EVENTS.to_owned())];
    events.metrics = diagnose::METRICS.map(str::to_owned).into();
    events.optional_metrics = diagnose::OPTIONAL_METRICS.map(str::to_owned).into();
    events.thresholds = false;
    Ok(())
}
