//! `evstat serve`: counts until it is stopped, and answers Prometheus's scrapes.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::Duration;

use clap::{Command, CommandFactory, Parser};

use crate::cli::args::{self, EventArgs, Operands, TargetArgs, TimingArgs, ViewArgs, forbid};
use crate::cli::environment::Environment;
use crate::diag::{Diagnostic, Result};
use crate::metric::user;
use crate::resolve::Resolver;
use crate::serve::{Exporter, HostInfo};
use crate::session::{Config, Job, Linux, Session, SessionPlan};
use crate::stream::{Note, NoteCode, Requirements, Status};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);

const INTRODUCTION: &str = "\
Count until stopped, and serve the counts to Prometheus at /metrics.

Examples:
  evstat serve -a -e cycles,instructions                   the whole host, on 127.0.0.1:9847
  evstat serve -M memory_bandwidth_total --per-socket      a metric, and the events behind it
  evstat serve -e cycles --for-each-cgroup 'system.slice/.*'   each service, as they come and go
  evstat serve --listen 0.0.0.0:9847 -e page-faults -- ./app   a command, for other hosts to scrape";

const INTERVAL_HELP: &str = "The interval that coverage refers to [default: 1000]";

#[derive(Parser, Debug)]
#[command(name = "evstat serve", about = INTRODUCTION)]
#[command(override_usage = "evstat serve [OPTIONS] [--] [COMMAND]...")]
#[command(mut_arg("interval_print", |option| option.help(INTERVAL_HELP)))]
struct ServeArgs {
    /// IP:PORT, or a port on loopback; port 0 takes any free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9847", value_parser = address)]
    listen: SocketAddr,
    /// As -M, but a metric that this host cannot compute is skipped: for one command line on many hosts
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    optional_metrics: Vec<String>,
    #[command(flatten)]
    events: EventArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    timing: TimingArgs,
    /// The command to run
    #[arg(help_heading = None)]
    command: Vec<OsString>,
}

/// The options of `evstat serve`.
pub fn definition() -> Command {
    ServeArgs::command()
}

/// Runs `evstat serve`.
pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let args: ServeArgs = args::parse(words, Operands::Command)?;
    Ok(serve(&args, environment)?)
}

fn serve(args: &ServeArgs, environment: &Environment) -> Result<Status> {
    if args.timing.interval_print == Some(Duration::ZERO) {
        return Err(Diagnostic::usage("-I must be at least 1 millisecond"));
    }
    if args.events.null {
        return Err(Diagnostic::usage(
            "-n counts nothing, so there would be nothing to serve",
        ));
    }

    let view = args.view.view();
    forbid(
        "serve",
        view.rates,
        "--rate",
        "Prometheus has rate() for that",
    )?;
    forbid(
        "serve",
        view.totals,
        "--totals",
        "Prometheus's sum() would count them twice",
    )?;
    forbid(
        "serve",
        view.ranking.is_wanted(),
        "--sort or --limit",
        "Prometheus has topk() for that",
    )?;

    let mut config = Config {
        timing: args.timing.config(Some(DEFAULT_INTERVAL))?,
        jobs: vec![Job::new(args.command.clone())],
        ..args::config(&args.events, &args.target, view)?
    };
    config.notes.extend(args.view.notes());
    config.target.cgroup_filter.leaves_only = !args.target.no_cgroup_leaves;
    config.target.cgroup_filter.may_be_empty = true;
    let listener = listen(args.listen)?;

    let machine = environment.machine();
    let mut resolver = Resolver::new(&machine, &environment.sources);
    add_available_metrics(&mut config, &args.optional_metrics, &mut resolver)?;
    let session = Session::open(config, view.requirements(), &mut resolver, Linux::new()?)?;
    // A server runs for long, so it frees the tables that it no longer needs.
    drop(resolver);

    let cgroups = session.planned().plan.cgroups.as_ref();
    let host = HostInfo {
        cpuid: machine.cpuid(),
        cpu_model: machine.cpu_model().unwrap_or_default(),
        cgroup_root: cgroups
            .map(|tree| tree.root.display().to_string())
            .unwrap_or_default(),
    };
    let mut exporter = Exporter::new(listener, view, host)?;
    let outcome = session.run_once(&mut exporter)?;

    // A signal is how a server is meant to end.
    Ok(match outcome.interrupt {
        Some(_) => Status::SUCCESS,
        None => Status::Code(outcome.status().code()),
    })
}

/// Adds those of the metrics `names` that can be planned on this host, and a note for each other.
fn add_available_metrics(
    config: &mut Config,
    names: &[String],
    resolver: &mut Resolver,
) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }

    // The resolver keeps the files' metrics for every plan, as a pipe can be read only once.
    let mut definitions = Vec::new();
    for path in std::mem::take(&mut config.events.metrics_files) {
        definitions.extend(user::from_file(resolver, &path)?);
    }
    resolver.add_metrics(&definitions)?;

    for name in names {
        let mut trial = Config::default();
        trial.events.metrics.push(name.clone());
        trial.events.formulas.clone_from(&config.events.formulas);
        trial
            .events
            .pmu_filter
            .clone_from(&config.events.pmu_filter);
        trial.events.mode = config.events.mode;

        match SessionPlan::new(&trial, Requirements::default(), resolver, None) {
            Ok(_) => config.events.metrics.push(name.clone()),
            Err(error) => {
                let text = format!("{name} is skipped: {}", error.message());
                config.notes.push(Note::new(NoteCode::MetricSkipped, text));
            }
        }
    }
    Ok(())
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    const EXPECTED: &str = "expected PORT or 127.0.0.1:PORT for this host alone, \
                            or 0.0.0.0:PORT or [::]:PORT for every network";

    let text = text.trim().to_ascii_lowercase();
    let port = text.strip_prefix("localhost:").unwrap_or(&text);

    match port.parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| EXPECTED),
    }
}

fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).map_err(|error| {
        let advice = match error.kind() {
            ErrorKind::AddrInUse => format!(
                "choose another with --listen, or see who has it: sudo ss -ltnp sport = {}",
                address.port()
            ),
            ErrorKind::PermissionDenied => "choose a port above 1023 with --listen".to_owned(),
            _ => "`ip address` lists the addresses of this host".to_owned(),
        };
        Diagnostic::new(format!("cannot listen on {address}: {error}")).hint(advice)
    })
}
