//! `evstat stat` and `evstat stat record`: checks the options, and wires the runs to their consumers.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use clap::{ArgAction, Command, CommandFactory, Parser};

use super::environment::Environment;
use super::habits::{self, Operands, usage};
use super::live::{self, Stage};
use super::options::{Aggregation, Counting, Printing, Repeating, Timing, Watching};
use super::page::Page;
use super::passes;
use super::repeat::Job;
use super::report::Report;
use super::request::Request;
use super::session::Session;
use super::{explain, misfire, overwrite, replay};
use crate::aggregate::Level;
use crate::diag::{Diagnostic, Result};
use crate::resolve::Resolver;
use crate::stream::recording::Recorder;
use crate::stream::{Note, NoteCode, Sink, Status, Tee};
use crate::sys::inherited_file;

/// perf's name, so that scripts that record and then report need no change.
pub const DEFAULT_RECORDING: &str = "perf.data";

const INTRODUCTION: &str = "\
Count events while a command runs, in running processes, or on whole CPUs.

Examples:
  evstat make -j8                                  the default events, for a command
  evstat -e cycles,instructions -r 5 -- ./app      chosen events, the mean of five runs
  evstat -M TopdownL1 -p 1234 -- sleep 10          a process's bottleneck, over ten seconds
  evstat -e 'imc*/cas_count_read/' -a -I 1000      memory reads, every second
  evstat -x, -e 'syscalls:sys_enter_*' -- ls       CSV, on standard error

Other commands, each with its own --help:
  list           the events and metrics of this machine
  explain        what these options would open, without opening it
  doctor         what this host can count, and how to fix the rest
  serve          count, and serve the counts to Prometheus
  compare        how two or more commands differ, with intervals and verdicts
  stat record    count, and keep the readings in a file
  stat report    print a recording, grouped and formatted anew
  tables         install vendors' tables of events and metrics
  --generate     man pages, and completion for bash, zsh and fish
  --version      evstat's version";

const REFERENCE: &str = "\
Event specs:
  cycles, mem_load_retired.l3_miss     a name from `evstat list`
  sched:sched_switch, 'syscalls:*'     tracepoints
  cpu/event=0xa8,umask=1/, r1a8        a PMU's own fields, or a raw code
  'imc*/cas_count_read/'               every PMU that matches
  uprobe:./app:main, mem:0x1000:w      calls of a function, writes to an address
  '{cycles,instructions}:u'            a group, counted together, in user mode only

Exit status:
  the command's own, or 128 + N if signal N killed it
  126, 127   the command cannot be run, or is missing
  129        the options cannot be used
  1          any other failure

Environment:
  EVSTAT_PMU_EVENTS   a folder of event tables, which come before the others
  PERF_CPUID          use the tables of this CPU, as in GenuineIntel-6-8F-8
  NO_COLOR            print no colour";

const RECORD_INTRODUCTION: &str = "\
Count as `evstat stat` does, and keep the readings in a file. It takes no samples.

Examples:
  evstat stat record -o idle.rec -a -I 1000 -- sleep 60    a minute of every CPU
  evstat stat report -i idle.rec --per-core --summary      the same, added up another way";

#[derive(Parser, Debug)]
#[command(name = "evstat", about = INTRODUCTION, after_long_help = REFERENCE)]
#[command(override_usage = "evstat [stat] [OPTIONS] [--] [COMMAND]...")]
pub struct Args {
    #[command(flatten)]
    pub counting: Counting,
    #[command(flatten)]
    pub watching: Watching,
    #[command(flatten)]
    pub aggregation: Aggregation,
    #[command(flatten)]
    pub timing: Timing,
    #[command(flatten)]
    pub repeating: Repeating,
    #[command(flatten)]
    pub printing: Printing,
    /// Also count the regions that the command marks on descriptor $EVSTAT_FD
    #[arg(long, help_heading = "When to count")]
    pub regions: bool,
    /// Run the command once for each set of events that fits the counters, so that every count is exact
    #[arg(long, help_heading = "Running the command")]
    pub no_multiplex: bool,
    /// Show rates and sparklines on a full screen, every second or as -I says
    #[arg(long, help_heading = "Output")]
    pub live: bool,
    /// Print the plan before counting
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,
    /// The command to run
    #[arg(help_heading = None)]
    pub command: Vec<OsString>,
}

impl Args {
    pub fn request(&self) -> Request<'_> {
        let (mut view, repeats) = (self.aggregation.view(), self.repeating.repeat.unwrap_or(1));
        // As in perf, these two print a table wherever a table is possible.
        view.metrics_only |= (self.counting.topdown || self.counting.smi_cost)
            && repeats == 1
            && view.level != Level::Thread;
        Request {
            counting: &self.counting,
            watching: &self.watching,
            view,
            repeated: repeats > 1,
            regrouped: self.live,
            time_as_row: self.printing.format.is_some(),
            command: &self.command,
            skip_thresholds: self.printing.field_separator.is_some()
                || self.printing.format.is_some(),
        }
    }

    /// Refuses the combinations that make no sense.
    pub fn check(&self) -> Result<()> {
        if self.command.is_empty() && self.repeating.warmup.is_some() {
            return Err(usage("--warmup needs a command to run"));
        }
        if self.command.is_empty() && self.regions {
            return Err(usage("--regions needs a command to mark them"));
        }
        if self.no_multiplex {
            passes::check(self)?;
        }
        if self.printing.table && self.repeating.repeat.is_none_or(|runs| runs <= 1) {
            return Err(usage("--table lists the runs of -r"));
        }
        if self.live {
            live::check(&self.repeating, &self.printing)
        } else {
            self.timing.check()
        }
    }
}

pub fn for_recording(stat: Command) -> Command {
    stat.name("evstat stat record")
        .about(RECORD_INTRODUCTION)
        .override_usage("evstat stat record [OPTIONS] [--] [COMMAND]...")
        .mut_arg("output", |option| {
            option.help("The recording; - is standard output [default: perf.data]")
        })
        .mut_arg("append", |option| option.hide(true))
}

pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let command = Args::command();
    // perf takes three letters or more of these two, as the first word that is no option.
    let is = |name: &str, at: &usize| {
        words[*at]
            .to_str()
            .is_some_and(|word| word.len() >= 3 && name.starts_with(word))
    };
    let verb = habits::first_operand(&command, words);
    let without = |at: usize| [&words[..at], &words[at + 1..]].concat();
    if let Some(at) = verb.filter(|at| is("report", at)) {
        return replay::main(&without(at), environment);
    }
    let record = verb.filter(|at| is("record", at));
    let command = if record.is_some() {
        for_recording(command)
    } else {
        command
    };
    let mut args: Args = habits::parse_with(
        command,
        record.map(without).as_deref().unwrap_or(words),
        Operands::Command,
    )?;
    if args.request().names_no_target() {
        overwrite::spare_programs(&args.printing)?;
    }
    args.printing.says_csv = words[..words.len() - args.command.len()]
        .iter()
        .any(|word| word == "--csv");
    let recording = record.map(|_| {
        args.printing
            .output
            .take()
            .unwrap_or(DEFAULT_RECORDING.into())
    });
    args.printing.quiet |= recording.as_deref() == Some(Path::new("-"));
    Ok(count(&args, recording, environment)?)
}

fn count(args: &Args, recording: Option<PathBuf>, environment: &Environment) -> Result<Status> {
    args.check()?;
    if args.printing.append && recording.is_some() {
        return Err(usage("a recording cannot be appended to"));
    }
    let (mut request, mut timing) = (args.request(), args.timing.clone());
    request.regrouped |= recording.is_some();
    if args.live {
        timing.interval_print = timing.interval().or(Some(live::DEFAULT_INTERVAL));
    }
    let session = Session::open(&request, environment)?;
    let mut settings = request.settings(&session.plan, &timing)?;
    let page = Page::open(&args.printing, request.view, recording.as_deref())?;
    settings.keeps_totals = settings.interval.is_none()
        || args.printing.summary
        || args.live
        || recording.is_some()
        || page.is_some();
    settings.regions = args.regions;
    let stage = args
        .live
        .then(|| Stage::open(&mut settings, environment))
        .transpose()?;
    let passes = args
        .no_multiplex
        .then(|| session.passes(environment))
        .transpose()?;
    let mut report = Report::new(&args.printing, request.view, environment)?;
    if args.verbose > 0 {
        let plan = explain::describe(
            &session.plan,
            passes.as_ref(),
            request.view,
            &session.machine,
            environment,
        );
        report.note(&Note::new(NoteCode::Plan, plan.as_str()))?;
    }
    if let Some(path) = &recording {
        report.note(&Note::new(
            NoteCode::Recording,
            format!("recording counts, not samples, in {}", path.display()),
        ))?;
    }
    let job = Job {
        args,
        session: &session,
        passes: passes.as_ref(),
        settings: &settings,
    };
    let count_into = |sink: &mut dyn Sink| {
        Page::beside(page, sink, |sink| match &recording {
            Some(path) => job.run(&mut Tee(&mut open_recording(path)?, sink)),
            None => job.run(sink),
        })
    };
    let status = match stage {
        Some(stage) => count_into(&mut stage.before(&mut report, request.view)),
        None => count_into(&mut report),
    };
    // The runs that were made are reported even if a later one could not be.
    let finished = report.finish();
    let status = status.map_err(|error| {
        misfire::explain(
            error,
            &args.command,
            &Resolver::new(&session.machine, &environment.sources),
        )
    })?;
    finished.map(|()| status)
}

fn open_recording(path: &Path) -> Result<Recorder<File>> {
    let name = path.display().to_string();
    if path
        .symlink_metadata()
        .is_ok_and(|file| file.is_file() && file.len() > 0)
        && name != "-"
    {
        let old = format!("{name}.old");
        std::fs::rename(path, &old).map_err(|error| Diagnostic::failed_write(&old, &error))?;
    }
    let file = if name == "-" {
        take_standard_output()
    } else {
        File::create(path)
    };
    Recorder::new(
        file.map_err(|error| Diagnostic::failed_write(&name, &error))?,
        name,
    )
}

/// What the command and the hooks print then goes to standard error, and not into the recording.
fn take_standard_output() -> std::io::Result<File> {
    let file = inherited_file(libc::STDOUT_FILENO)?;
    rustix::stdio::dup2_stdout(std::io::stderr())?;
    Ok(file)
}
