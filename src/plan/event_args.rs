//! Resolves the `-e` arguments, and applies each `--filter` and `-G` to the events in front of it.

use super::check_event_count;
use crate::attr::PmuType;
use crate::diag::{Diagnostic, Result};
use crate::metric::with_metric_hint;
use crate::resolve::{ResolvedSpec, Resolver};
use crate::spec::{self, Head, Item, Modifiers};

/// An argument that names events, or that applies to the events named before it.
#[derive(Clone, Debug)]
pub enum EventArg {
    /// The specs of one `-e`.
    Events(String),
    /// The tracepoint filter of one `--filter`.
    Filter(String),
    /// The comma-separated cgroups of one `-G`.
    Cgroups(String),
    /// `-g`: all events so far form one weak group.
    OneGroup,
}

/// An ungrouped event or a `{…}` group, as the user typed it.
pub(super) struct UserItem {
    pub members: Vec<UserEvent>,
    /// The modifiers after the closing brace; `None` for an ungrouped event.
    pub group: Option<Modifiers>,
}

/// One event that the user named.
pub(super) struct UserEvent {
    pub spec: ResolvedSpec,
    pub cgroup: Option<String>,
}

/// Resolves `args` to items, in the order of the command line.
pub(super) fn resolve(args: &[EventArg], resolver: &Resolver) -> Result<Vec<UserItem>> {
    let mut items = Vec::new();
    let mut event_count = 0;
    let mut start_of_last_list = 0;
    let mut first_without_cgroup = 0;

    for arg in args {
        match arg {
            EventArg::Events(text) => {
                start_of_last_list = items.len();
                for item in spec::parse(text)? {
                    items.extend(resolve_item(text, &item, resolver, &mut event_count)?);
                }
            }
            EventArg::Filter(filter) => add_filter(&mut items[start_of_last_list..], filter)?,
            EventArg::Cgroups(names) => {
                assign_cgroups(&mut items[first_without_cgroup..], names)?;
                first_without_cgroup = items.len();
            }
            EventArg::OneGroup => {
                items = vec![as_one_group(items)];
                (start_of_last_list, first_without_cgroup) = (0, 0);
            }
        }
    }
    Ok(items)
}

/// Resolves one item of the list `text`. An ungrouped glob gives an item for each match.
fn resolve_item(
    text: &str,
    item: &Item,
    resolver: &Resolver,
    event_count: &mut usize,
) -> Result<Vec<UserItem>> {
    let (parsed, group) = match item {
        Item::Event(event) => (std::slice::from_ref(event), None),
        Item::Group { members, modifiers } => (&members[..], Some(*modifiers)),
    };

    let mut members = Vec::new();
    for event in parsed {
        let specs = resolver
            .resolve(text, event)
            .map_err(|error| match event.head {
                Head::Name(name) if event.terms.is_none() => {
                    with_metric_hint(resolver, name, error)
                }
                _ => error,
            })?;

        for spec in specs {
            *event_count += spec.events.len();
            members.push(UserEvent { spec, cgroup: None });
        }
        check_event_count(*event_count)?;
    }

    if group.is_some() {
        return Ok(vec![UserItem { members, group }]);
    }
    let ungrouped = members.into_iter().map(|member| UserItem {
        members: vec![member],
        group: None,
    });
    Ok(ungrouped.collect())
}

/// The members of all `items` in one weak group. It is pinned or exclusive if any of them was.
fn as_one_group(items: Vec<UserItem>) -> UserItem {
    let mut modifiers = Modifiers {
        weak: true,
        ..Modifiers::default()
    };
    for typed in items.iter().filter_map(|item| item.group) {
        modifiers.pinned |= typed.pinned;
        modifiers.exclusive |= typed.exclusive;
    }

    // `perf_event_open` lets only a leader have these flags.
    let mut members: Vec<_> = items.into_iter().flat_map(|item| item.members).collect();
    for event in members
        .iter_mut()
        .flat_map(|member| &mut member.spec.events)
    {
        modifiers.pinned |= std::mem::take(&mut event.attr.pinned);
        modifiers.exclusive |= std::mem::take(&mut event.attr.exclusive);
    }

    UserItem {
        members,
        group: Some(modifiers),
    }
}

/// Adds `filter` to every tracepoint among `items`.
fn add_filter(items: &mut [UserItem], filter: &str) -> Result<()> {
    let members = items.iter_mut().flat_map(|item| &mut item.members);
    let mut tracepoints = members
        .flat_map(|member| &mut member.spec.events)
        .filter(|event| event.attr.kind == PmuType::TRACEPOINT)
        .peekable();
    if tracepoints.peek().is_none() {
        return Err(Diagnostic::new(
            "--filter must follow an -e that names a tracepoint",
        ));
    }

    for event in tracepoints {
        event.filter = Some(match &event.filter {
            Some(earlier) => format!("({earlier}) && ({filter})"),
            None => filter.to_owned(),
        });
    }
    Ok(())
}

/// Pairs the cgroups of `list` with the events of `items` by position. An empty name means no
/// cgroup, and a list of one name applies to all the events.
fn assign_cgroups(items: &mut [UserItem], list: &str) -> Result<()> {
    let names: Vec<&str> = list.split(',').map(str::trim).collect();
    let members: Vec<_> = items
        .iter_mut()
        .flat_map(|item| &mut item.members)
        .collect();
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
