//! `evstat stat` and `evstat stat record`: connects a session to the consumers that the options name.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Command, CommandFactory};

use super::{DEFAULT_RECORDING, exec_hints};
use crate::cli::args::{self, Operands, StatArgs};
use crate::cli::environment::Environment;
use crate::diag::{Diagnostic, Result};
use crate::explain::Explanation;
use crate::live::{LiveTerminal, LiveView};
use crate::machine::root_ports;
use crate::output::{Output, OutputGuard, ProgressBar, WriteMode, named_file};
use crate::report::Page;
use crate::resolve::Resolver;
use crate::session::{Linux, Session, provenance};
use crate::stream::recording::Recorder;
use crate::stream::{Note, NoteCode, Requirements, Sink, Status, Tee};

const INTRODUCTION: &str = "\
Count events while a command runs, in running processes, or on whole CPUs.

Examples:
  evstat make -j8                                  the default events, for a command
  evstat --diagnose -- ./app                       why it is slow
  evstat -e cycles,instructions -r 5 -- ./app      chosen events, the mean of five runs
  evstat -M TopdownL1 -p 1234 -- sleep 10          a process's bottleneck, over ten seconds
  evstat -e 'imc*/cas_count_read/' -a -I 1000      memory reads, every second
  evstat -x, -e 'syscalls:sys_enter_*' -- ls       CSV, on standard error

Other commands, each with its own --help:
";

const OTHER_FLAGS: &str = "  --generate     man pages, and completion for bash, zsh and fish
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
  EVSTAT_PMU_EVENTS   a directory of event tables, which come before the others
  PERF_CPUID          use the tables of this CPU, as in GenuineIntel-6-8F-8
  NO_COLOR            print no colour";

const RECORD_INTRODUCTION: &str = "\
Count as `evstat stat` does, and keep the readings in a file. It takes no samples.

Examples:
  evstat stat record -o idle.rec -a -I 1000 -- sleep 60    a minute of every CPU
  evstat stat report -i idle.rec --per-core --summary      the same, added up another way";

/// The options and help of `stat`, which are also those of `evstat` itself.
pub fn definition() -> Command {
    StatArgs::command()
        .name("evstat")
        .about([INTRODUCTION, &super::overview(), OTHER_FLAGS].concat())
        .after_long_help(REFERENCE)
        .override_usage("evstat [stat] [OPTIONS] [--] [COMMAND]...")
}

/// The options and help of `stat record`.
pub fn record_definition() -> Command {
    definition()
        .name("evstat stat record")
        .about(RECORD_INTRODUCTION)
        .override_usage("evstat stat record [OPTIONS] [--] [COMMAND]...")
        .mut_arg("output", |option| {
            option.help("The recording; - is standard output [default: perf.data]")
        })
        .mut_arg("append", |option| option.hide(true))
}

/// Runs `stat`. As in perf, three letters or more of `record` and `report` stand for those.
pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    run(words, environment, |name, word| {
        word.len() >= 3 && name.starts_with(word)
    })
}

/// Runs a command line that names no command. Only whole names are reserved here, so that a program
/// such as `repo` can be counted.
pub fn default_main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    run(words, environment, |name, word| name == word)
}

/// Counts, unless the first operand `is_named` after a command below `stat`.
fn run(
    words: &[OsString],
    environment: &Environment,
    is_named: fn(&str, &str) -> bool,
) -> anyhow::Result<Status> {
    let mut command = definition();
    if words.first().is_some_and(|word| word == "-h") {
        command = args::shorten_help(command);
    }

    if let Some(index) = args::first_operand(&command, words)
        && let Some(word) = words[index].to_str()
        && let Some((_, verb)) = super::below("stat").find(|(name, _)| is_named(name, word))
    {
        let other_words = [&words[..index], &words[index + 1..]].concat();
        return (verb.main)(&other_words, environment);
    }

    let mut args: StatArgs = args::parse_with(command, words, Operands::Command)?;
    args.output.fill_template(environment)?;
    Ok(count(&args, None, environment)?)
}

/// Runs `stat record`.
pub fn record_main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let mut args: StatArgs = args::parse_with(record_definition(), words, Operands::Command)?;
    if args.output.append {
        return Err(Diagnostic::usage("a recording cannot be appended to").into());
    }

    args.output.fill_template(environment)?;

    // `-o` names the recording, and not the report.
    let path = args.output.output.take();
    let path = path.unwrap_or_else(|| PathBuf::from(DEFAULT_RECORDING));
    if named_file(Some(&path)).is_none() {
        args.output.quiet = true;
    }
    Ok(count(&args, Some(&path), environment)?)
}

/// Writes the list of `--iostat=list` where the report would go, as perf does.
fn list_root_ports(args: &StatArgs, environment: &Environment) -> Result<Status> {
    let ports = root_ports(&environment.machine(), &[])?;
    let lines: Vec<String> = ports.iter().map(|port| format!("{port}\n")).collect();

    let mut output = args.output.open_output(&mut OutputGuard::default())?;
    output.write(lines.concat().as_bytes())?;
    Ok(Status::SUCCESS)
}

fn count(args: &StatArgs, recording: Option<&Path>, environment: &Environment) -> Result<Status> {
    args.check()?;
    let config = args.config()?;
    if args.lists_root_ports() {
        return list_root_ports(args, environment);
    }
    let tags = args.output.tags(recording.is_some())?;
    let has_intervals = config.timing.interval.is_some();
    let view = args.view();
    let report_options = args.report_options(environment);

    let mut requirements = report_options.requirements();
    if recording.is_some() || args.live {
        requirements = requirements.merge(Requirements::ANY_GROUPING);
    }
    // A recording may later be printed as tidy records, or be compared.
    requirements.elapsed_time_event |= recording.is_some();
    requirements.command_usage |= recording.is_some();

    let machine = environment.machine();
    let mut resolver = Resolver::new(&machine, &environment.sources);
    let mut session = Session::open(config, requirements, &mut resolver, Linux::new()?)?;
    if recording.is_some() || args.output.html.is_some() || !tags.is_empty() {
        session.set_provenance(&provenance(&resolver, tags));
    }

    let mut guard = OutputGuard::until_started();
    for path in args.events.files() {
        guard.protect(path);
    }
    guard.protect_command(&args.command);
    let title = args.output.title.as_deref();
    let page = Page::open(
        args.output.html.as_deref(),
        title,
        &report_options,
        &mut guard,
    )?;
    let mut report = args.output.open_report(&report_options, &mut guard)?;
    let terminal = if args.live {
        let terminal = LiveTerminal::open(environment.is_dumb_terminal)?;
        session.redirect_streams(terminal.streams());
        Some(terminal)
    } else {
        None
    };

    if args.verbose > 0 {
        let plan = Explanation::new(session.planned(), view, &resolver).to_text();
        report.note(&Note::new(NoteCode::Plan, plan.as_str()))?;
    }
    let mut recorder = None;
    if let Some(path) = recording {
        recorder = Some(open_recorder(path, &mut guard)?);
        let text = format!("recording counts, not samples, in {}", path.display());
        report.note(&Note::new(NoteCode::Recording, text))?;
    }

    let run = |sink: &mut dyn Sink| {
        let is_repeated = args.runs() > 1 || session.planned().passes.is_some();
        let mut bar = ProgressBar::new(is_repeated && !args.output.quiet && !has_intervals);
        let on_progress = &mut |done, total| bar.update(done, total);

        Page::beside(page, sink, |sink| match &mut recorder {
            Some(recorder) => {
                let consumers = &mut Tee(recorder, sink);
                session.run(args.runs(), &mut Tee(&mut guard, consumers), on_progress)
            }
            None => session.run(args.runs(), &mut Tee(&mut guard, sink), on_progress),
        })
    };
    let status = match terminal {
        Some(terminal) => {
            let use_colour = environment.colour_allowed;
            run(&mut LiveView::new(terminal, view, use_colour, &mut report))
        }
        None => run(&mut report),
    };

    // The runs that were made are reported even if a later one could not be.
    let finished = report.finish();
    let status = status.map_err(|error| exec_hints::add(error, &args.command, &resolver))?;
    finished?;
    Ok(status)
}

fn open_recorder(path: &Path, guard: &mut OutputGuard) -> Result<Recorder<Output>> {
    let output = match named_file(Some(path)) {
        Some(path) => guard.open("-o", path, WriteMode::Recording)?,
        None => Output::exclusive_stdout()?,
    };

    let name = output.name().to_owned();
    Recorder::new(output, name)
}
