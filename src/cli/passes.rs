//! `--no-multiplex`: what it cannot go with, and what `explain` says of its passes.

use std::collections::BTreeSet;

use super::habits::{self, usage};
use super::stat::Args;
use crate::diag::Result;
use crate::format::Text;
use crate::plan::{Pass, Passes, Plan};

pub fn check(args: &Args) -> Result<()> {
    if args.command.is_empty() {
        return Err(
            usage("--no-multiplex needs a command, which it runs once for each pass").hint(
                "to count CPUs or a running process for a second in each pass, add -- sleep 1",
            ),
        );
    }
    let has_intervals = args.timing.interval().is_some();
    let forbid =
        |is_given, option, reason| habits::forbid("--no-multiplex", is_given, option, reason);
    forbid(has_intervals, "-I", "no interval would have all the events")?;
    forbid(args.live, "--live", "no interval would have all the events")?;
    forbid(
        args.timing.control.is_some(),
        "--control",
        "its commands would reach only one pass",
    )?;
    forbid(
        args.regions,
        "--regions",
        "no region would have all the events",
    )
}

/// For each pass, the indexes of the groups of `plan` that it counts, wholly or in part.
pub fn groups_by_pass(plan: &Plan, passes: &Passes) -> Vec<Vec<usize>> {
    let groups = |pass: &Pass| {
        let events = BTreeSet::from_iter(pass.groups.iter().flat_map(|group| &group.members));
        let is_counted = |&index: &usize| {
            plan.groups[index]
                .members
                .iter()
                .any(|id| events.contains(id))
        };
        (0..plan.groups.len()).filter(is_counted).collect()
    };
    passes.list.iter().map(groups).collect()
}

pub fn describe(groups_by_pass: &[Vec<usize>], out: &mut Text) {
    for (index, groups) in groups_by_pass.iter().enumerate() {
        out.push_if(index == 0, "\nPasses, and the groups that they count:\n");
        write!(out, "  Pass {}:", index + 1);
        groups
            .iter()
            .for_each(|group| write!(out, " {}", group + 1));
        out.push("\n");
    }
}
