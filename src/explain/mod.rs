//! Describes a plan: as text for people, and as JSON for programs.

mod json;
mod text;
mod to_spec;

use std::collections::{BTreeSet, HashMap};

use crate::aggregate::View;
use crate::format::Text;
use crate::plan::{CounterModel, Forecast, Group, Pass, Plan};
use crate::resolve::Resolver;
use crate::session::SessionPlan;
use crate::stream::{EventId, Note};

/// A plan, with what the counter model expects of it.
pub struct Explanation<'a> {
    /// With the groups that the kernel will get.
    plan: Plan,
    /// The argument of `-e` that gives the same events.
    spec: String,
    view: View,
    forecast: Forecast,
    /// For each pass, the indexes of the groups that it counts. Empty if there are no passes.
    passes: Vec<Vec<usize>>,
    notes: Vec<&'a Note>,
}

impl<'a> Explanation<'a> {
    /// Explains `planned`, whose events are named as the rows of `view` would be.
    pub fn new(planned: &'a SessionPlan, view: View, resolver: &Resolver) -> Self {
        let plan = as_opened(planned);
        let mut forecast = CounterModel::new(resolver, None).forecast(&plan);

        let mut passes = Vec::new();
        if let Some(planned_passes) = &planned.passes {
            let list = planned_passes.list.iter();
            passes.extend(list.map(|pass| groups_of(pass, &plan)));
            forecast.shares.fill(1.0);
        }

        Self {
            plan,
            spec: to_spec::of_plan(&planned.plan),
            view,
            forecast,
            passes,
            notes: planned.plan.notes.iter().chain(&planned.notes).collect(),
        }
    }

    /// The plan for people.
    pub fn to_text(&self) -> Text {
        text::write(self)
    }

    /// The plan as one line of JSON.
    pub fn to_json(&self) -> Text {
        json::write(self)
    }

    /// The name of the row that `event` counts towards.
    fn label(&self, event: EventId) -> &str {
        let planned = &self.plan.events[event.0];

        if self.view.merges(planned.merging) {
            &planned.name
        } else {
            &planned.event.label
        }
    }

    /// For each event, the index of its group and its own index there.
    fn positions(&self) -> Vec<[usize; 2]> {
        let mut positions = vec![[0; 2]; self.plan.events.len()];

        for (group_index, group) in self.plan.groups.iter().enumerate() {
            for (member_index, event) in group.members.iter().enumerate() {
                positions[event.0] = [group_index, member_index];
            }
        }
        positions
    }
}

/// The plan with its lone software events batched into groups, as a run opens them.
fn as_opened(planned: &SessionPlan) -> Plan {
    let plan = &planned.plan;
    let mut groups = plan.kernel_groups(!planned.switchable);

    // Tool events, which evstat measures itself, keep their places in the list.
    let is_tool = |group: &&Group| plan.event(group.members[0]).tool().is_some();
    groups.extend(plan.groups.iter().filter(is_tool).cloned());
    let leaders = plan.groups.iter().map(|group| group.members[0]);
    let order: HashMap<_, _> = leaders.zip(0_usize..).collect();
    groups.sort_by_key(|group| order.get(&group.members[0]));

    Plan {
        groups,
        ..plan.clone()
    }
}

/// The indexes of the groups of `plan` that `pass` counts, wholly or in part.
fn groups_of(pass: &Pass, plan: &Plan) -> Vec<usize> {
    let members = pass.groups.iter().flat_map(|group| &group.members);
    let counted: BTreeSet<_> = members.collect();

    (0..plan.groups.len())
        .filter(|&index| {
            let members = &plan.groups[index].members;
            members.iter().any(|event| counted.contains(event))
        })
        .collect()
}
