//! `--no-multiplex`: what it cannot go with, and what `explain` says of its passes.

use std::collections::BTreeSet;

use super::habits::usage;
use super::stat::Args;
use crate::diag::Result;
use crate::plan::{Passes, Plan};
use crate::render::Text;

pub fn check(args: &Args) -> Result<()> {
    if args.command.is_empty() {
        return Err(usage("--no-multiplex needs a command, which it runs once for each pass")
            .hint("to count CPUs or a running process for a second in each pass, add -- sleep 1"));
    }
    let has_intervals = args.timing.interval_print.is_some_and(|interval| !interval.is_zero());
    let conflicts = [
        (has_intervals, "-I", "no interval would have all the events"),
        (args.live, "--live", "no interval would have all the events"),
        (args.timing.control.is_some(), "--control", "its commands would reach only one pass"),
        (args.regions, "--regions", "no region would have all the events"),
    ];
    match conflicts.iter().find(|(given, ..)| *given) {
        Some((_, option, reason)) => {
            Err(usage(format!("--no-multiplex does not go with {option}: {reason}")))
        }
        None => Ok(()),
    }
}

/// For each pass, the indexes of the groups of `plan` that it counts, wholly or in part.
pub fn groups_by_pass(plan: &Plan, passes: &Passes) -> Vec<Vec<usize>> {
    let groups = |pass: &crate::plan::Pass| {
        let events = BTreeSet::from_iter(pass.groups.iter().flat_map(|group| &group.members));
        let is_counted = |&index: &usize| plan.groups[index].members.iter().any(|id| events.contains(id));
        (0..plan.groups.len()).filter(is_counted).collect()
    };
    passes.list.iter().map(groups).collect()
}

pub fn describe(groups_by_pass: &[Vec<usize>], out: &mut Text) {
    for (index, groups) in groups_by_pass.iter().enumerate() {
        out.push(if index == 0 { "\nPasses, and the groups that they count:\n" } else { "" });
        write!(out, "  Pass {}:", index + 1);
        groups.iter().for_each(|group| write!(out, " {}", group + 1));
        out.push("\n");
    }
}
