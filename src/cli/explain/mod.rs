//! `evstat explain`: prints the plan of a `stat` command line, and opens nothing.

mod json;
mod prose;
mod respell;

use std::ffi::OsString;

use clap::CommandFactory;

use super::environment::Environment;
use super::habits::{self, Operands};
use super::output::Notes;
use super::{output, passes, stat};
use crate::aggregate::View;
use crate::format::Text;
use crate::machine::Machine;
use crate::metric::Catalog;
use crate::plan::{CounterModel, Forecast, Passes, Plan};
use crate::resolve::{NO_HARDWARE_PMU, Resolver};
use crate::schedule::Counter;
use crate::stream::{EventId, Note, NoteCode, Status};
use crate::text::some_of;

/// A plan, and what the counter model expects of it.
struct Explained<'a> {
    plan: &'a Plan,
    view: View,
    /// By group: the share of the time for which it will count.
    shares: Vec<f64>,
    /// By event: the hardware counter that it gets when its group has the PMU to itself.
    counters: Vec<Option<Counter>>,
    /// With `--no-multiplex`: the groups of each pass.
    passes: Vec<Vec<usize>>,
}

pub fn command() -> clap::Command {
    stat::Args::command()
        .name("evstat explain")
        .about("Print what `evstat stat` would open for the same options, and open nothing.\nWith --json, print it as one JSON object.")
        .override_usage("evstat explain [--json] [OPTIONS] [--] [COMMAND]...")
}

pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    // In front, `--json` is ours alone; elsewhere it is the `-j` of the command line being explained.
    let (as_json, words) = words
        .split_first()
        .filter(|(first, _)| *first == "--json")
        .map_or((false, words), |(_, rest)| (true, rest));
    let args: stat::Args = habits::parse_with(command(), words, Operands::Command)?;
    let (request, machine) = (args.request(), environment.machine());
    let mut resolver = Resolver::new(&machine, &environment.sources);
    let plan = request.plan(&mut resolver, None)?;
    let passes = args
        .no_multiplex
        .then(|| Passes::new(&plan, &resolver, None))
        .transpose()?;
    let explained = Explained::new(&plan, passes.as_ref(), request.view, &resolver);
    let text = if as_json || args.printing.json_output {
        json::write(&explained)
    } else {
        prose::write(&explained)
    };
    output::print(text.bytes())?;
    let mut notes = Notes::new(false);
    doubts(&args, &plan, &resolver)
        .for_each(|doubt| notes.add(&Note::new(NoteCode::WouldBeRefused, doubt)));
    Ok(Status::SUCCESS)
}

/// Why the plan may not be what the user will get, or meant to ask about.
fn doubts(args: &stat::Args, plan: &Plan, resolver: &Resolver) -> impl Iterator<Item = String> {
    let clash = args
        .check()
        .err()
        .map(|clash| clash.context("stat would refuse these options").to_string());
    let on_cores = plan
        .events
        .iter()
        .filter(|planned| planned.event.pmu.is_core());
    let unsupported = some_of(on_cores.map(|planned| &*planned.name));
    let lack = (resolver.machine.cores().is_empty() && !unsupported.is_empty())
        .then(|| format!("stat could not count {unsupported}: {NO_HARDWARE_PMU}"));
    let word = args
        .command
        .first()
        .and_then(|word| word.to_str())
        .filter(|_| args.command.len() == 1);
    let is_metric = |word| {
        Catalog::new(resolver)
            .and_then(|catalog| catalog.select(word))
            .is_ok_and(|found| !found.is_empty())
    };
    let names_nothing = args.counting.picks.is_empty() && args.counting.metrics.is_empty();
    let mistaken =
        word.filter(|word| names_nothing && (resolver.lookup(word).is_some() || is_metric(word)));
    let mistaken = mistaken.map(|word| {
        format!("`{word}` is taken as the command; an event goes after -e, a metric after -M")
    });
    [clash, lack, mistaken].into_iter().flatten()
}

pub fn describe(
    plan: &Plan,
    passes: Option<&Passes>,
    view: View,
    machine: &Machine,
    environment: &Environment,
) -> Text {
    prose::write(&Explained::new(
        plan,
        passes,
        view,
        &Resolver::new(machine, &environment.sources),
    ))
}

impl<'a> Explained<'a> {
    fn new(plan: &'a Plan, passes: Option<&Passes>, view: View, resolver: &Resolver) -> Self {
        let passes = passes.map_or(Vec::new(), |passes| passes::groups_by_pass(plan, passes));
        let Forecast {
            mut shares,
            counters,
        } = CounterModel::new(resolver, None).forecast(plan);
        if !passes.is_empty() {
            shares.fill(1.0);
        }
        Self {
            plan,
            view,
            shares,
            counters,
            passes,
        }
    }

    /// The name of the row that the event counts towards.
    fn label(&self, event: EventId) -> &'a str {
        let planned = &self.plan.events[event.0];
        if self.view.merges(planned.merging) {
            &planned.name
        } else {
            &planned.event.label
        }
    }
}
