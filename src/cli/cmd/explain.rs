//! `evstat explain`: prints the plan of a `stat` command line, and counts nothing.

use std::ffi::OsString;

use clap::Command;

use super::stat;
use crate::aggregate::Ranking;
use crate::cli::args::{self, Operands, StatArgs};
use crate::cli::environment::Environment;
use crate::diag::Result;
use crate::explain::Explanation;
use crate::metric::Catalog;
use crate::output::{self, NotePrinter};
use crate::plan::{CounterProbe, Plan};
use crate::resolve::{NO_HARDWARE_PMU, Resolver};
use crate::run::Control;
use crate::session::{Config, SessionPlan};
use crate::source::TrialOpens;
use crate::stream::{Manifest, Note, NoteCode, Status, Subject};
use crate::sys::LinuxKernel;
use crate::text::some_of;

const INTRODUCTION: &str = "\
Print what `evstat stat` would open for the same options, and count nothing.
With --json, print it as one JSON object.";

/// The options and help of `explain`.
pub fn definition() -> Command {
    stat::definition()
        .name("evstat explain")
        .about(INTRODUCTION)
        .override_usage("evstat explain [--json] [OPTIONS] [--] [COMMAND]...")
}

/// Runs `explain`.
pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    // In front, `--json` is ours alone. Elsewhere it is the `-j` of the line being explained.
    let own_json = words.first().is_some_and(|first| first == "--json");
    let words = &words[usize::from(own_json)..];
    let mut args: StatArgs = args::parse_with(definition(), words, Operands::Command)?;
    args.output.fill_template(environment)?;

    args.check()?;
    args.output.tags(false)?;
    let config = args.config()?;
    let report_options = args.output.report_options(args.view(), environment);
    let requirements = report_options.requirements();

    let machine = environment.machine();
    let mut resolver = Resolver::new(&machine, &environment.sources);

    // As for a run, the kernel is asked how many counters there are, if they are this kernel's.
    let kernel = LinuxKernel::new();
    let trial = TrialOpens(&kernel);
    let has_own_pmu = machine.is_local() && !machine.cores().is_empty();
    let probe = has_own_pmu.then_some(&trial as &dyn CounterProbe);
    let planned = SessionPlan::new(&config, requirements, &mut resolver, probe)?;

    check_sort_key(args.view().ranking, &planned.plan)?;
    if let Some(control) = &config.timing.control {
        Control::check(control)?;
    }

    let explanation = Explanation::new(&planned, args.view(), &resolver);
    let text = if own_json || args.output.json_output {
        explanation.to_json()
    } else {
        explanation.to_text()
    };
    output::print(text.bytes())?;

    let warnings = [
        missing_core_pmu(&planned.plan, &resolver),
        event_taken_as_command(&config, &resolver),
    ];
    let mut notes = NotePrinter::new(false);
    for warning in warnings.into_iter().flatten() {
        notes.add(&Note::new(NoteCode::WouldBeRefused, warning));
    }
    Ok(Status::SUCCESS)
}

/// Fails if a run of `plan` would have nothing to sort by.
fn check_sort_key(ranking: Ranking, plan: &Plan) -> Result<()> {
    ranking.check(&Manifest {
        series: plan.series.clone(),
        metrics: plan.metrics.clone(),
        ..Manifest::new(Subject::System)
    })
}

/// A warning if the plan has hardware events, and the machine no PMU to count them.
fn missing_core_pmu(plan: &Plan, resolver: &Resolver) -> Option<String> {
    if !resolver.machine.cores().is_empty() {
        return None;
    }

    let events = plan.events.iter();
    let on_cores = events.filter(|planned| planned.event.pmu.is_core());
    let names = some_of(on_cores.map(|planned| &*planned.name));
    (!names.is_empty()).then(|| format!("stat could not count {names}: {NO_HARDWARE_PMU}"))
}

/// A warning for `evstat explain cycles`, which explains how a program called `cycles` is counted.
fn event_taken_as_command(config: &Config, resolver: &Resolver) -> Option<String> {
    let [word] = config.command() else {
        return None;
    };
    if !config.events.specs.is_empty() || !config.events.metrics.is_empty() {
        return None;
    }

    let word = word.to_str()?;
    let is_metric = || {
        let selected = Catalog::new(resolver).and_then(|catalog| catalog.select(word));
        selected.is_ok_and(|metrics| !metrics.is_empty())
    };
    (resolver.lookup(word).is_some() || is_metric()).then(|| {
        format!("`{word}` is taken as the command; an event goes after -e, a metric after -M")
    })
}
