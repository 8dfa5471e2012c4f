//! The events given with `-e`. They keep the user's order, duplicates and groups, except where the
//! kernel has rules: a group stays on one PMU, and `slots` leads the topdown events.

use std::collections::HashMap;

use super::draft::{PlanBuilder, part};
use super::placement::{Placed, nowhere};
use super::{EventArg, Group, MAX_EVENTS, Placement, too_many_events};
use crate::attr::PmuType;
use crate::diag::{Diagnostic, Result};
use crate::machine::PmuScope;
use crate::resolve::{Event, ResolvedSpec, Resolver};
use crate::spec::{self, Item, Modifiers};
use crate::stream::{EventId, Note, NoteCode};

/// A lone event or a group, as typed.
pub(super) struct Entry {
    pub members: Vec<Member>,
    /// `None` for a lone event.
    group: Option<Modifiers>,
}

pub(super) struct Member {
    pub request: ResolvedSpec,
    cgroup: Option<String>,
}

/// What the members of one kernel group have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Lane {
    kind: LaneKind,
    placement: Placement,
    cgroup: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum LaneKind {
    Pmu(String),
    /// Takes no hardware counter.
    Software,
    /// Is never opened, and so stays alone.
    Tool(EventId),
}

pub(super) fn resolve(picks: &[EventArg], resolver: &Resolver) -> Result<Vec<Entry>> {
    let (mut entries, mut events) = (Vec::new(), 0);
    // Where the latest `-e` began, and where the events that no `-G` has claimed begin.
    let (mut latest, mut unclaimed) = (0, 0);
    for pick in picks {
        match pick {
            EventArg::Events(text) => {
                latest = entries.len();
                for item in spec::parse(text)? {
                    entries.extend(entries_of(text, &item, resolver, &mut events)?);
                }
            }
            EventArg::Filter(filter) => add_filter(&mut entries[latest..], filter)?,
            EventArg::Cgroups(names) => {
                assign_cgroups(&mut entries[unclaimed..], names)?;
                unclaimed = entries.len();
            }
        }
    }
    Ok(entries)
}

fn entries_of(
    text: &str,
    item: &Item,
    resolver: &Resolver,
    events: &mut usize,
) -> Result<Vec<Entry>> {
    let (specs, group) = match item {
        Item::Event(event) => (std::slice::from_ref(event), None),
        Item::Group { members, modifiers } => (&members[..], Some(*modifiers)),
    };
    let mut members = Vec::new();
    for spec in specs {
        for request in resolver.resolve(text, spec)? {
            *events += request.events.len();
            members.push(Member {
                request,
                cgroup: None,
            });
        }
        if *events > MAX_EVENTS {
            return Err(too_many_events());
        }
    }
    Ok(match group {
        Some(_) => vec![Entry { members, group }],
        None => members
            .into_iter()
            .map(|member| Entry {
                members: vec![member],
                group,
            })
            .collect(),
    })
}

fn add_filter(entries: &mut [Entry], filter: &str) -> Result<()> {
    let events = entries
        .iter_mut()
        .flat_map(|entry| &mut entry.members)
        .flat_map(|member| &mut member.request.events);
    let mut tracepoints = events
        .filter(|event| event.attr.kind == PmuType::TRACEPOINT)
        .peekable();
    if tracepoints.peek().is_none() {
        return Err(Diagnostic::new(
            "--filter must follow an -e that names a tracepoint",
        ));
    }
    for event in tracepoints {
        event.filter = Some(event.filter.take().map_or(filter.to_owned(), |earlier| {
            format!("({earlier}) && ({filter})")
        }));
    }
    Ok(())
}

/// Names pair with events by position, an empty one means no cgroup, and a lone one covers all.
fn assign_cgroups(entries: &mut [Entry], list: &str) -> Result<()> {
    let names = Vec::from_iter(list.split(',').map(str::trim));
    let members = Vec::from_iter(entries.iter_mut().flat_map(|entry| &mut entry.members));
    if names.len() > members.len() {
        return Err(Diagnostic::new(format!(
            "-G {list} names more cgroups than there are events in front of it"
        ))
        .hint("to count every event in each of them, use --for-each-cgroup"));
    }
    for (position, member) in members.into_iter().enumerate() {
        let name = names.get(if names.len() == 1 { 0 } else { position });
        member.cgroup = name
            .filter(|name| !name.is_empty())
            .map(|name| name.to_string());
    }
    Ok(())
}

impl PlanBuilder<'_> {
    pub(super) fn add_listed(&mut self, entries: Vec<Entry>) -> Result<()> {
        let mut loose_topdown = Vec::new();
        for entry in entries {
            let first = self.plan.groups.len();
            let mut members = Vec::new();
            for member in &entry.members {
                members.extend(self.add_member(member)?);
            }
            let keep = entry.members.iter().any(|member| member.request.keep_group);
            self.add_groups(members, keep, entry.group.unwrap_or_default().weak);
            for index in first..self.plan.groups.len() {
                match entry.group {
                    Some(modifiers) => self.arrange(index, keep, modifiers),
                    None if !keep => {
                        loose_topdown.extend(self.holds_topdown(index).then_some(index))
                    }
                    None => {}
                }
            }
        }
        self.gather_topdown(&loose_topdown);
        self.plan.groups.retain(|group| !group.members.is_empty());
        let misfits = Vec::from_iter(
            self.plan
                .groups
                .iter()
                .filter_map(|group| self.fit.objection(&self.plan, group)),
        );
        self.plan.notes.extend(
            misfits
                .into_iter()
                .map(|text| Note::new(NoteCode::GroupTooLarge, text)),
        );
        Ok(())
    }

    fn add_member(&mut self, Member { request, cgroup }: &Member) -> Result<Vec<(EventId, Lane)>> {
        let placed = self.place(request)?;
        if placed.is_empty() {
            return Err(nowhere(request));
        }
        let (mut parts, mut members) = (Vec::new(), Vec::new());
        for Placed { event, placement } in placed {
            let takes_counter =
                *event.pmu.scope()? != PmuScope::Anywhere || !joins_any_group(&event);
            let id = self.add_event(request, event);
            let kind = match self.plan.event(id) {
                event if event.tool().is_some() => LaneKind::Tool(id),
                event if takes_counter => LaneKind::Pmu(event.pmu.name.clone()),
                _ => LaneKind::Software,
            };
            parts.push(part(id, self.plan.event(id)));
            members.push((
                id,
                Lane {
                    kind,
                    placement,
                    cgroup: cgroup.clone(),
                },
            ));
        }
        self.add_series(request, parts);
        Ok(members)
    }

    fn add_groups(&mut self, members: Vec<(EventId, Lane)>, keep: bool, weak: bool) {
        // Software events go with the first PMU that is everywhere they are. On a part of the CPUs,
        // or on one type of core, they would miss counts.
        let is_everywhere =
            |id: EventId| !self.plan.event(id).pmu.is_core() || !self.resolver.machine.is_hybrid();
        let can_host = |(id, lane): &&(EventId, Lane)| {
            matches!(lane.kind, LaneKind::Pmu(_)) && is_everywhere(*id)
        };
        let hosts = Vec::from_iter(
            members
                .iter()
                .filter(can_host)
                .map(|(_, lane)| lane.clone()),
        );
        let opened = members
            .iter()
            .map(|(_, lane)| lane)
            .find(|lane| !matches!(lane.kind, LaneKind::Tool(_)));
        let kept = opened.filter(|_| keep).cloned();
        let mut groups = HashMap::new();
        for (id, own) in members {
            let is_beside =
                |host: &&Lane| host.placement == own.placement && host.cgroup == own.cgroup;
            let lane = match (&own.kind, &kept) {
                (LaneKind::Tool(_), _) | (LaneKind::Pmu(_), None) => &own,
                (_, Some(kept)) => kept,
                (LaneKind::Software, None) => hosts.iter().find(is_beside).unwrap_or(&own),
            }
            .clone();
            let index = *groups.entry(lane.clone()).or_insert_with(|| {
                self.plan.groups.push(Group {
                    members: Vec::new(),
                    placement: lane.placement,
                    cgroup: lane.cgroup,
                    weak,
                });
                self.plan.groups.len() - 1
            });
            self.plan.groups[index].members.push(id);
        }
    }

    fn holds_topdown(&self, group: usize) -> bool {
        let mut events = self.plan.groups[group]
            .members
            .iter()
            .map(|&id| self.plan.event(id));
        events.any(|event| event.is_topdown())
    }

    /// Gives a typed group its leader, and the leader the group's own modifiers.
    fn arrange(&mut self, group: usize, keep: bool, modifiers: Modifiers) {
        if !keep {
            self.lead_with_slots(group);
        }
        let leader = self.plan.groups[group].members[0];
        let attr = &mut self.plan.events[leader.0].event.attr;
        attr.pinned |= modifiers.pinned;
        attr.exclusive |= modifiers.exclusive;
    }

    fn lead_with_slots(&mut self, group: usize) {
        let members = &self.plan.groups[group].members;
        if let Some(slots) = members
            .iter()
            .position(|&id| self.plan.event(id).is_slots())
        {
            self.plan.groups[group].members[..=slots].rotate_right(1);
        } else if let Some(&fraction) = members
            .iter()
            .find(|&&id| self.plan.event(id).is_topdown_fraction())
        {
            let request = self
                .plan
                .event(fraction)
                .slots_leader(self.resolver.machine.is_hybrid());
            let id = self.add_event(&request, request.events[0].clone());
            self.add_series(&request, vec![part(id, &request.events[0])]);
            // Its row stands in front of the first row that it leads.
            let led = self
                .plan
                .series
                .iter()
                .position(|series| series.parts.iter().any(|part| part.event == fraction));
            self.plan.series[led.unwrap_or(0)..].rotate_right(1);
            self.plan.groups[group].members.insert(0, id);
        }
    }

    /// Moves each lone topdown event into the first group that has a `slots` for it, or starts one.
    fn gather_topdown(&mut self, loose: &[usize]) {
        for &index in loose {
            let Group {
                members,
                placement,
                cgroup,
                ..
            } = self.plan.groups[index].clone();
            let event = self.plan.event(members[0]);
            if !event.is_topdown_fraction() {
                continue;
            }
            let leads = |group: &Group| {
                let leader = group.members.first().map(|&id| self.plan.event(id));
                let same = |leader: &Event| {
                    leader.pmu.name == event.pmu.name
                        && (leader.attr.exclude, leader.attr.inherit)
                            == (event.attr.exclude, event.attr.inherit)
                };
                // The hardware has one place for each fraction.
                let is_taken = group
                    .members
                    .iter()
                    .any(|&id| self.plan.event(id).attr.config == event.attr.config);
                leader.is_some_and(|leader| leader.is_slots() && same(leader))
                    && !is_taken
                    && group.placement == placement
                    && group.cgroup == cgroup
            };
            let mut hosts = loose.iter().copied().chain(0..self.plan.groups.len());
            match hosts.find(|&host| leads(&self.plan.groups[host])) {
                Some(host) => {
                    self.plan.groups[host].members.extend(members);
                    self.plan.groups[index].members.clear();
                }
                None => self.lead_with_slots(index),
            }
        }
    }
}

/// The kernel lets these PMUs' events into a group of any other.
pub(super) fn joins_any_group(event: &Event) -> bool {
    matches!(
        event.attr.kind,
        PmuType::SOFTWARE | PmuType::TRACEPOINT | PmuType::BREAKPOINT
    ) || matches!(event.pmu.name.as_str(), "msr" | "uprobe" | "kprobe")
}
