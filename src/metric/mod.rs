//! From the words of `-M` to compiled formulas and the events that they read.

mod catalog;
pub mod common;
mod compile;
mod facts;
pub mod user;

use std::collections::HashSet;

pub use catalog::{Catalog, Selected};
pub use compile::{Compiler, OperandId, Variant};

use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::expr::{Program, Step};
use crate::resolve::{Generic, ResolvedSpec, Resolver};
use crate::spec::with_modifiers;
use crate::stream::{Note, NoteCode, Topdown};
use crate::tables::{GroupConstraint, MetricDef};

/// A metric that can be computed here. Its programs' inputs are [`OperandId`]s.
pub struct Formula {
    pub name: String,
    pub definition: MetricDef,
    pub core: Option<String>,
    pub program: Program,
    pub threshold: Option<Program>,
    /// Its table's reason not to open its events as one group.
    pub constraint: Option<GroupConstraint>,
    pub topdown: Option<Topdown>,
    /// Its table's formula sets a shared PMU's count against `#num_packages` or its like.
    pub is_sized_by_machine: bool,
    /// Why it has no value here, where its table gives a 0 in place of one.
    lack: Option<String>,
}

#[derive(Default)]
pub struct Formulas {
    pub list: Vec<Formula>,
    /// May hold events that no formula reads in the end.
    pub operands: Vec<ResolvedSpec>,
    pub notes: Vec<Note>,
}

impl Formula {
    /// Those of the formula first.
    pub fn operands(&self) -> Vec<OperandId> {
        let mut operands = Compiler::operands_of(&self.program);
        let extra = self
            .threshold
            .iter()
            .flat_map(Compiler::operands_of)
            .filter(|extra| !operands.contains(extra));
        let extra = Vec::from_iter(extra);
        operands.extend(extra);
        operands
    }
}

/// A metric that was named must work; one that came with a group is left out if it cannot.
pub fn compile(
    resolver: &Resolver,
    words: &[String],
    cpus: Option<&CpuSet>,
    thresholds: bool,
) -> Result<Formulas> {
    if words.is_empty() {
        return Ok(Formulas::default());
    }
    let mut compiler = Compiler::new(resolver, cpus)?;
    let (mut list, mut seen, mut left_out) = (Vec::new(), HashSet::new(), Vec::new());
    for word in words {
        let selection = compiler.catalog.select(word)?;
        if selection.is_empty() {
            let unknown = compiler.catalog.unknown(word);
            return Err(match Generic::named(word) {
                Some(_) => unknown.hint(format!("it is an event: use -e {word}")),
                None => resolver.with_table_advice(unknown),
            });
        }
        let attempts = selection
            .iter()
            .map(|selected| formulas(&mut compiler, selected, thresholds));
        let (worked, failed): (Vec<_>, Vec<_>) = attempts
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .partition(Result::is_ok);
        if worked.is_empty() {
            let absent = || {
                Diagnostic::new(format!(
                    "the metric `{word}` is for a PMU that this machine lacks"
                ))
            };
            compiler.explain_errors();
            let attempts = selection
                .iter()
                .flat_map(|selected| formulas(&mut compiler, selected, false))
                .flatten();
            let first = attempts
                .filter_map(Result::err)
                .next()
                .unwrap_or_else(absent);
            let is_users = selection
                .iter()
                .any(|selected| compiler.is_users(&selected.definition));
            return Err(if is_users {
                first
            } else {
                resolver.blame_missing_pmu(first, word)
            });
        }
        left_out.extend(failed.into_iter().filter_map(Result::err));
        let is_new =
            |formula: &Formula| seen.insert((formula.name.to_lowercase(), formula.core.clone()));
        list.extend(worked.into_iter().flatten().filter(is_new));
    }
    let notes = left_out.first().map(|first| {
        let others = left_out.len() - 1;
        let more = if others > 0 {
            format!(", and {others} more; `evstat list --all metric` says why")
        } else {
            String::new()
        };
        Note::new(
            NoteCode::MetricSkipped,
            format!("left out {}{more}", first.message()),
        )
    });
    let lacking = |formula: &Formula| {
        Some(Note::new(
            NoteCode::MetricUndefined,
            format!("{} has no value: {}", formula.name, formula.lack.as_ref()?),
        ))
    };
    let notes = notes
        .into_iter()
        .chain(list.iter().filter_map(lacking))
        .collect();
    Ok(Formulas {
        list,
        operands: compiler.operands,
        notes,
    })
}

/// One result for each variant of the metric.
fn formulas(
    compiler: &mut Compiler,
    selected: &Selected,
    thresholds: bool,
) -> Result<Vec<Result<Formula>>> {
    let Selected {
        definition,
        modifiers,
        through,
    } = selected;
    let in_ungrouped = |group: &String| {
        definition
            .ungrouped_in
            .iter()
            .any(|own| own.eq_ignore_ascii_case(group))
    };
    let constraint = through
        .as_ref()
        .is_some_and(in_ungrouped)
        .then_some(GroupConstraint::Always)
        .or(definition.constraint);
    let variants = compiler.variants(definition, modifiers)?;
    let compile = |variant: Variant| {
        let program = compiler
            .formula(definition, &variant)
            .map_err(|error| error.context(format_args!("the metric {}", definition.name)))?;
        let lack = compiler.lack(definition, &variant, &program);
        let program = if lack.is_some() {
            Step::Undefined.into()
        } else {
            program
        };
        // A threshold only colours the value, so the metric stands without one that cannot be computed.
        let threshold = definition
            .threshold
            .as_ref()
            .filter(|_| thresholds && lack.is_none())
            .and_then(|text| compiler.threshold(text, &variant).ok());
        let operands = Compiler::operands_of(&program);
        let pmus = || {
            operands
                .iter()
                .flat_map(|id| &compiler.operands[id.0].events)
                .map(|event| &event.pmu)
        };
        let is_per_core_type = definition.pmu.is_some() || pmus().any(|pmu| pmu.is_core());
        let is_sized_by_machine = pmus().any(|pmu| pmu.is_uncore())
            && definition.formula.to_ascii_lowercase().contains("#num_")
            && !compiler.is_users(definition);
        let name = variant.parameter.map_or(definition.name.clone(), |value| {
            format!("{}_{value}", definition.name)
        });
        Ok(Formula {
            name: with_modifiers(&name, modifiers),
            definition: definition.clone(),
            core: variant.core.filter(|_| is_per_core_type),
            program,
            threshold,
            constraint,
            topdown: compiler.catalog.topdown(selected),
            is_sized_by_machine,
            lack,
        })
    };
    Ok(variants.into_iter().map(compile).collect())
}
