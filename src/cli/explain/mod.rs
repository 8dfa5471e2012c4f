//! `evstat explain`: prints the plan of a `stat` command line, and opens nothing.

mod json;
mod prose;
mod respell;

use std::collections::HashSet;
use std::ffi::OsString;

use clap::CommandFactory;

use super::environment::Environment;
use super::output::Notes;
use super::{habits, output, passes, stat};
use crate::machine::Machine;
use crate::pack::Counter;
use crate::plan::{Fit, Passes, Plan};
use crate::render::Text;
use crate::resolve::Resolver;
use crate::sample::{EventId, Note, Status};
use crate::tally::View;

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
    let args: stat::Args = habits::parse_with(command(), words, true)?;
    let (request, machine) = (args.request(), environment.machine());
    let mut resolver = Resolver::new(&machine, &environment.sources);
    let plan = request.plan(&mut resolver, None)?;
    let passes = args.no_multiplex.then(|| Passes::new(&plan, &resolver, None)).transpose()?;
    let explained = Explained::new(&plan, passes.as_ref(), request.view, &resolver);
    let text =
        if as_json || args.printing.json_output { json::write(&explained) } else { prose::write(&explained) };
    output::print(text.bytes())?;
    if let Err(clash) = args.check() {
        Notes::new(false).add(&Note::urgent(clash.context("stat would refuse these options")));
    }
    Ok(Status::SUCCESS)
}

pub fn describe(
    plan: &Plan,
    passes: Option<&Passes>,
    view: View,
    machine: &Machine,
    environment: &Environment,
) -> Text {
    prose::write(&Explained::new(plan, passes, view, &Resolver::new(machine, &environment.sources)))
}

impl<'a> Explained<'a> {
    fn new(plan: &'a Plan, passes: Option<&Passes>, view: View, resolver: &Resolver) -> Self {
        let (fit, mut counters) = (Fit::new(resolver, None), vec![None; plan.events.len()]);
        let passes = passes.map_or(Vec::new(), |passes| passes::groups_by_pass(plan, passes));
        // An event that has its PMU to itself needs no model, and so no tables.
        if !is_contested(plan) {
            return Self { plan, view, shares: vec![1.0; plan.groups.len()], counters, passes };
        }
        for group in &plan.groups {
            let placed =
                fit.turn(plan, group).and_then(|(hardware, turn)| hardware.place(&turn.demands).ok());
            for (event, counter) in
                Fit::competitors(plan, group).into_iter().zip(placed.into_iter().flatten())
            {
                counters[event.0] = Some(counter);
            }
        }
        let shares = if passes.is_empty() { fit.shares(plan) } else { vec![1.0; plan.groups.len()] };
        Self { plan, view, shares, counters, passes }
    }

    /// The name of the row that the event counts towards.
    fn label(&self, event: EventId) -> &'a str {
        let planned = &self.plan.events[event.0];
        if self.view.merges(planned.merging) { &planned.name } else { &planned.event.label }
    }
}

fn is_contested(plan: &Plan) -> bool {
    let mut used = HashSet::new();
    let mut competitors = plan.groups.iter().flat_map(|group| Fit::competitors(plan, group));
    competitors.any(|event| !used.insert(&plan.event(event).pmu.name))
}
