//! Turns the words of `-M` into compiled formulas and the events that those read.
//!
//! [`Catalog`] finds the definitions that a word selects, and [`Compiler`] compiles each for this
//! machine. Which counters the events go on is decided later, in `plan`.

mod builtin;
mod catalog;
pub mod common;
mod compile;
mod corrections;
mod errors;
mod events;
mod latencies;
mod literals;
mod old_names;
mod scope;
#[cfg(test)]
mod tests;
mod topdown;
pub mod user;
mod waits;

use std::collections::{HashMap, HashSet};

pub use catalog::Catalog;
use catalog::{SelectedMetric, has_name};
pub use compile::{Compiler, OperandId};
use errors::unknown_word;
pub use errors::{not_an_event, with_metric_hint};
pub use events::Variant;
pub use literals::literal_value;
use scope::ScopeFinder;

use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::expr::{Program, Step};
use crate::resolve::{Event, ResolvedSpec, Resolver};
use crate::spec::with_modifiers;
use crate::stream::{MetricScope, Note, NoteCode, Topdown};
use crate::tables::{GroupConstraint, MetricDef};
use crate::text::some_of;

/// What the metrics of a run are counted on, as far as formulas depend on it.
#[derive(Clone, Copy, Default)]
pub struct MetricTarget<'a> {
    /// `None` for tasks.
    pub cpus: Option<&'a CpuSet>,
    /// Only the tasks of a cgroup are counted on those CPUs.
    pub in_cgroups: bool,
    /// The threads of a core are reported apart, as with `-A`.
    pub has_row_per_cpu: bool,
    /// `u` for `--all-user`, or `k` for `--all-kernel`.
    pub mode: Option<char>,
}

impl<'a> MetricTarget<'a> {
    /// Everything that runs on `cpus`.
    pub fn cpus(cpus: &'a CpuSet) -> Self {
        Self {
            cpus: Some(cpus),
            ..Self::default()
        }
    }
}

/// A metric that is compiled for this machine. The inputs of its programs are [`OperandId`]s.
pub struct Formula {
    /// The name to print, with any modifiers.
    pub name: String,
    pub definition: MetricDef,
    /// On a hybrid CPU, the core PMU that the metric describes.
    pub core: Option<String>,
    pub program: Program,
    pub threshold: Option<Program>,
    /// When the table says not to open the metric's events as one group.
    pub constraint: Option<GroupConstraint>,
    pub topdown: Option<Topdown>,
    /// Its inputs are numbered as [`Formula::operands`] orders them.
    pub scope: Option<MetricScope>,
    /// Why the metric has no value in any row of this run.
    undefined_because: Option<String>,
}

impl Formula {
    /// The events that the formula reads, then those that only the threshold reads. Each comes once.
    pub fn operands(&self) -> Vec<OperandId> {
        let programs = [&self.program].into_iter().chain(&self.threshold);
        let mut seen = HashSet::new();
        programs
            .flat_map(Compiler::operands_of)
            .filter(|&operand| seen.insert(operand))
            .collect()
    }
}

/// All the metrics of a run.
#[derive(Default)]
pub struct Formulas {
    pub list: Vec<Formula>,
    /// Indexed by [`OperandId`]. It may hold events of metrics that were left out.
    pub operands: Vec<ResolvedSpec>,
    pub notes: Vec<Note>,
}

/// Compiles the metrics that `words` select, for a run on `target`.
///
/// Each word must give at least one metric. The members of a group that this machine cannot
/// compute are left out, with a note.
pub fn compile(
    resolver: &Resolver,
    words: &[String],
    target: MetricTarget,
    with_thresholds: bool,
) -> Result<Formulas> {
    if words.is_empty() {
        return Ok(Formulas::default());
    }

    let mut compiler = Compiler::new(resolver, target)?;
    let mut list = Vec::new();
    let mut skipped = Vec::new();
    let mut seen = HashSet::new();

    for word in words {
        let selection = compiler.catalog.select(word)?;
        if selection.is_empty() {
            return Err(unknown_word(resolver, &compiler.catalog, word));
        }

        let (compiled, errors) = compile_selection(&mut compiler, &selection, with_thresholds)?;
        if compiled.is_empty() {
            return Err(explain_failure(resolver, &mut compiler, &selection, word));
        }

        for (selected, error) in errors {
            if !compiler.catalog.is_optional(&selected.definition) {
                skipped.push(error);
            }
        }
        for formula in compiled {
            // The case of modifiers matters: `:h` is the hypervisor and `:H` the host.
            let mut name = formula.name.clone();
            let modifiers_start = name.find(':').unwrap_or(name.len());
            name[..modifiers_start].make_ascii_lowercase();

            if seen.insert((name, formula.core.clone())) {
                list.push(formula);
            }
        }
    }

    let scopes = ScopeFinder::new(resolver.machine, &target);
    for formula in &mut list {
        let inputs = input_events(&compiler, &formula.program);
        formula.scope = scopes.find(&formula.program, &inputs)?;
    }
    link_topdown_parents(&compiler.catalog, &mut list);

    Ok(Formulas {
        notes: notes(&list, &skipped),
        list,
        operands: compiler.operands,
    })
}

/// A metric that did not compile, and why.
type FailedMetric<'s> = (&'s SelectedMetric, Diagnostic);

/// Compiles every variant of every metric, and returns the formulas and the errors.
fn compile_selection<'s>(
    compiler: &mut Compiler,
    selection: &'s [SelectedMetric],
    with_thresholds: bool,
) -> Result<(Vec<Formula>, Vec<FailedMetric<'s>>)> {
    let mut compiled = Vec::new();
    let mut errors = Vec::new();

    for selected in selection {
        let definition = &selected.definition;
        for variant in compiler.variants(definition, &selected.modifiers)? {
            match compile_variant(compiler, selected, variant, with_thresholds) {
                Ok(formula) => compiled.push(formula),
                Err(error) => {
                    let error = error.context(format_args!("the metric {}", definition.name));
                    errors.push((selected, error));
                }
            }
        }
    }
    Ok((compiled, errors))
}

fn compile_variant(
    compiler: &mut Compiler,
    selected: &SelectedMetric,
    variant: Variant,
    with_threshold: bool,
) -> Result<Formula> {
    let definition = &selected.definition;
    let mut program = compiler.formula(definition, &variant)?;
    let mut threshold = None;

    let is_per_core_type = definition.pmu.is_some()
        || input_events(compiler, &program)
            .iter()
            .any(|event| event.pmu.is_core());

    let undefined_because = compiler
        .missing_event_reason(definition, &variant, &program)
        .or_else(|| uncore_mismatch(compiler, selected, &program));
    if undefined_because.is_some() {
        program = Step::Undefined.into();
    } else if with_threshold {
        threshold = compiler.threshold(definition, &variant);
    }

    let name = match variant.parameter {
        Some(value) => format!("{}_{value}", definition.name),
        None => definition.name.clone(),
    };
    Ok(Formula {
        name: with_modifiers(&name, &selected.modifiers),
        definition: definition.clone(),
        core: if is_per_core_type { variant.core } else { None },
        program,
        threshold,
        constraint: group_constraint(selected),
        topdown: topdown::position(&compiler.catalog, selected),
        scope: None,
        undefined_because,
    })
}

/// An event of each input of `program`, in the order of their first use.
fn input_events<'c>(compiler: &'c Compiler, program: &Program) -> Vec<&'c Event> {
    let operands = Compiler::operands_of(program).into_iter();
    operands
        .map(|id| &compiler.operands[id.0].events[0])
        .collect()
}

/// Why a table's metric has no value, if it sets an uncore count, which is of all that runs on a
/// socket, against the count of only some tasks or of one privilege level.
fn uncore_mismatch(
    compiler: &Compiler,
    selected: &SelectedMetric,
    program: &Program,
) -> Option<String> {
    let target = compiler.target;
    let counts_everything = target.cpus.is_some()
        && !target.in_cgroups
        && target.mode.is_none()
        && selected.modifiers.is_empty();
    if counts_everything || compiler.is_users(&selected.definition) {
        return None;
    }

    let inputs = input_events(compiler, program);
    let uncore = inputs.iter().find(|event| event.pmu.is_uncore())?;
    let per_cpu = inputs.iter().find(|event| scope::is_per_cpu_count(event))?;
    Some(format!(
        "{} counts for everything on a socket, so {} must too: use -a, with no cgroup or modifier",
        uncore.pmu.base_name(),
        per_cpu.label
    ))
}

/// Makes each node name its parent as the report does. An installed table's `tma_l1_bound` has the
/// parent `tma_memory_bound`, which may have been selected as `memory_bound`.
fn link_topdown_parents(catalog: &Catalog, formulas: &mut [Formula]) {
    let key = |name: &str| {
        let (name, modifiers) = name.split_once(':').unwrap_or((name, ""));
        (catalog.canonical_name(name), modifiers.to_owned())
    };

    let mut shown_names: HashMap<_, Vec<String>> = HashMap::new();
    for formula in formulas.iter().filter(|formula| formula.topdown.is_some()) {
        let names = shown_names.entry(key(&formula.name)).or_default();
        names.push(formula.name.clone());
    }

    for node in formulas
        .iter_mut()
        .filter_map(|formula| formula.topdown.as_mut())
    {
        let Some(parent) = &mut node.parent else {
            continue;
        };
        match shown_names.get(&key(parent)) {
            Some(names) if !names.contains(parent) => parent.clone_from(&names[0]),
            _ => {}
        }
    }
}

/// The table's `MetricConstraint`, or its `MetricgroupNoGroup` if that names the selecting group.
fn group_constraint(selected: &SelectedMetric) -> Option<GroupConstraint> {
    match &selected.group {
        Some(group) if has_name(&selected.definition.ungrouped_in, group) => {
            Some(GroupConstraint::Always)
        }
        _ => selected.definition.constraint,
    }
}

/// The error for a word none of whose metrics compiled. It compiles them again, for the suggestions.
fn explain_failure(
    resolver: &Resolver,
    compiler: &mut Compiler,
    selection: &[SelectedMetric],
    word: &str,
) -> Diagnostic {
    compiler.enable_full_errors();
    let first_error = selection.chunks(1).find_map(|selected| {
        let (_, errors) = compile_selection(compiler, selected, false).ok()?;
        errors.into_iter().next().map(|(_, error)| error)
    });
    let error = first_error.unwrap_or_else(|| {
        Diagnostic::new(format!(
            "the metric `{word}` is for a PMU that this machine lacks"
        ))
    });

    // The user's own formula more likely has a typo than a need for the hardware PMU.
    let is_users = |selected: &SelectedMetric| compiler.is_users(&selected.definition);
    if selection.iter().any(is_users) {
        return error;
    }
    resolver.blame_missing_pmu(error, word)
}

fn notes(formulas: &[Formula], skipped: &[Diagnostic]) -> Vec<Note> {
    let mut notes = Vec::new();

    if let [first, others @ ..] = skipped {
        let mut text = format!("left out {}", first.message());
        if !others.is_empty() {
            let count = others.len();
            text += &format!(", and {count} more; `evstat list --all metric` says why");
        }
        notes.push(Note::new(NoteCode::MetricSkipped, text));
    }

    let estimates = formulas
        .iter()
        .filter(|formula| formula.program.is_estimate());
    let estimates = some_of(estimates.map(|formula| formula.name.as_str()));
    if !estimates.is_empty() {
        let text = format!(
            "these metrics are estimates, because this CPU's table lacks a retirement latency: \
             {estimates}"
        );
        notes.push(Note::new(NoteCode::MetricEstimated, text));
    }

    for formula in formulas {
        if let Some(reason) = &formula.undefined_because {
            let text = format!("{} has no value: {reason}", formula.name);
            notes.push(Note::new(NoteCode::MetricUndefined, text));
        }
    }
    notes
}
