//! `evstat serve`: counts until it is stopped, and answers Prometheus's scrapes.

mod desk;
mod exporter;
mod http;
mod ledger;
mod server;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::Duration;

use clap::Parser;
use exporter::Exporter;

use super::args::{self, EventArgs, Operands, TargetArgs, TimingArgs, ViewArgs};
use super::environment::Environment;
use crate::diag::{Diagnostic, Result};
use crate::resolve::Resolver;
use crate::session::{Config, Job, Linux, Session};
use crate::stream::Status;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);

const INTRODUCTION: &str = "\
Count until stopped, and serve the counts to Prometheus at /metrics.

Examples:
  evstat serve -a -e cycles,instructions                   the whole host, on 127.0.0.1:9847
  evstat serve -M memory_bandwidth_total --per-socket      a metric, and the events behind it
  evstat serve -e cycles --for-each-cgroup 'system.slice/.*'   each service, as they come and go
  evstat serve --listen 0.0.0.0:9847 -e page-faults -- ./app   a command, for other hosts to scrape";

#[derive(Parser, Debug)]
#[command(name = "evstat serve", about = INTRODUCTION, override_usage = "evstat serve [OPTIONS] [--] [COMMAND]...")]
#[command(mut_arg("interval_print", |option| option.help("The interval that metrics and coverage refer to [default: 1000]")))]
pub struct Args {
    /// IP:PORT, or a port on loopback; port 0 takes any free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9847", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    counting: EventArgs,
    #[command(flatten)]
    watching: TargetArgs,
    #[command(flatten)]
    aggregation: ViewArgs,
    #[command(flatten)]
    timing: TimingArgs,
    /// The command to run
    #[arg(help_heading = None)]
    command: Vec<OsString>,
}

pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let mut args: Args = args::parse(words, Operands::Command)?;
    if args
        .timing
        .interval_print
        .get_or_insert(DEFAULT_INTERVAL)
        .is_zero()
    {
        return Err(Diagnostic::usage("-I must be at least 1 millisecond").into());
    }
    if args.counting.null {
        return Err(
            Diagnostic::usage("-n counts nothing, so there would be nothing to serve").into(),
        );
    }
    Ok(serve(&args, environment)?)
}

fn serve(args: &Args, environment: &Environment) -> Result<Status> {
    let view = args.aggregation.view();
    let config = Config {
        timing: args.timing.config(Some(DEFAULT_INTERVAL))?,
        jobs: vec![Job::new(args.command.clone())],
        ..args::config(&args.counting, &args.watching, view)?
    };
    let mut exporter = Exporter::new(listen(args.listen)?, view)?;

    let machine = environment.machine();
    let mut resolver = Resolver::new(&machine, &environment.sources);
    let session = Session::open(config, view.requirements(), &mut resolver, Linux::new()?)?;
    drop(resolver);

    let outcome = session.run_once(&mut exporter)?;
    // A signal is how a server is meant to end.
    Ok(Status::Code(if outcome.interrupt.is_some() {
        0
    } else {
        outcome.status().code()
    }))
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    match text.strip_prefix("localhost:").unwrap_or(&text).parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| {
            "expected PORT or 127.0.0.1:PORT for this host alone, or 0.0.0.0:PORT or [::]:PORT for every network"
        }),
    }
}

fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).map_err(|error| {
        let advice = match error.kind() {
            ErrorKind::AddrInUse => {
                format!(
                    "choose another with --listen, or see who has it: sudo ss -ltnp sport = {}",
                    address.port()
                )
            }
            ErrorKind::PermissionDenied => "choose a port above 1023 with --listen".to_owned(),
            _ => "`ip address` lists the addresses of this host".to_owned(),
        };
        Diagnostic::new(format!("cannot listen on {address}: {error}")).hint(advice)
    })
}
