//! The entries that are the same on every machine: generic events, and the ways to spell one out.

use super::availability::why_unavailable;
use super::entry::{EventEntry, EventOrigin};
use super::query::{Category, ListQuery};
use crate::machine::{Machine, Pmu};
use crate::resolve::generic::{NAMED, NamedEvent};
use crate::resolve::{Generic, Resolver, cache_event_names};

/// The generic events that `query` asks for.
pub(super) fn events(resolver: &Resolver, query: &ListQuery) -> Vec<EventEntry> {
    let caches = cache_event_names().into_iter().map(|name| EventEntry {
        origin: EventOrigin::Cache,
        name,
        ..EventEntry::default()
    });

    // Only `--all` shows those that cannot be counted.
    let shows_hardware = query.unavailable || !resolver.machine.cores().is_empty();
    let is_hardware = |origin| matches!(origin, EventOrigin::Hardware | EventOrigin::Cache);

    NAMED
        .iter()
        .map(named_entry)
        .chain(caches)
        .filter(|entry| shows_hardware || !is_hardware(entry.origin))
        .filter(|entry| is_wanted(query, entry.origin) && entry.matches(query))
        .filter_map(|entry| on_this_machine(resolver, query, entry))
        .collect()
}

/// The forms of spec in which the user fills in a code, an address or a function.
pub(super) fn templates(machine: &Machine, query: &ListQuery) -> Vec<EventEntry> {
    let cores = machine.cores_or_placeholder();

    let mut entries = vec![template(
        EventOrigin::Raw,
        &cores[0].name,
        "rNNN",
        "A core event by its hexadecimal code",
    )];
    entries.extend(cores.iter().map(|core| fields_template(core)));
    entries.push(template(
        EventOrigin::Breakpoint,
        "breakpoint",
        "mem:<addr>[/len][:access]",
        "Accesses to an address",
    ));
    entries.push(template(
        EventOrigin::Function,
        "uprobe",
        "uprobe:<path>:<symbol>",
        "Entries to a function; `evstat list uprobe:PATH` shows those of a file",
    ));
    entries.push(template(
        EventOrigin::StaticProbe,
        "uprobe",
        "sdt:<path>:<provider>:<name>",
        "Hits of a static probe; `evstat list sdt:PATH` shows those of a file",
    ));

    entries.retain(|entry| query.wants_unit(&entry.unit) && entry.matches(query));
    entries
}

fn named_entry(known: &NamedEvent) -> EventEntry {
    EventEntry {
        origin: match known.event {
            Generic::Hardware(_) => EventOrigin::Hardware,
            Generic::Cache(_) => EventOrigin::Cache,
            Generic::Software(_) => EventOrigin::Software,
            Generic::Tool(_) => EventOrigin::Tool,
        },
        name: known.names[0].to_owned(),
        other_name: known.names.get(1).map(|&name| name.to_owned()),
        description: known.description.to_owned(),
        ..EventEntry::default()
    }
}

fn is_wanted(query: &ListQuery, origin: EventOrigin) -> bool {
    match origin {
        EventOrigin::Hardware => query.wants(Category::Hardware),
        EventOrigin::Cache => query.wants(Category::Cache),
        EventOrigin::Tool => query.wants(Category::Tool) || query.wants(Category::Software),
        _ => query.wants(Category::Software),
    }
}

/// Fills in the PMU and the encoding. On a hybrid CPU, one core type that has the event is enough.
fn on_this_machine(
    resolver: &Resolver,
    query: &ListQuery,
    mut entry: EventEntry,
) -> Option<EventEntry> {
    let events = resolver.lookup(&entry.name)?.events;
    let (event, unavailable) = events
        .iter()
        .filter(|event| query.wants_unit(&event.pmu.name))
        .map(|event| (event, why_unavailable(resolver.machine, event)))
        .min_by_key(|(_, unavailable)| unavailable.is_some())?;

    let attr = event.generic?.attr();
    entry.encoding = match entry.origin {
        EventOrigin::Tool => format!("tool/{}/", entry.name),
        _ => format!("{}:{:#x}", attr.kind.0, attr.config[0]),
    };
    entry.unit = event.pmu.name.clone();
    entry.unavailable = unavailable;
    Some(entry)
}

fn fields_template(core: &Pmu) -> EventEntry {
    let description = "Any PMU's event by the fields of its encoding";
    let name = format!("{}/t1=v1[,t2=v2,t3 ...]/modifier", core.name);
    template(EventOrigin::Raw, &core.name, &name, description)
}

fn template(origin: EventOrigin, unit: &str, name: &str, description: &str) -> EventEntry {
    EventEntry {
        origin,
        name: name.to_owned(),
        is_template: true,
        unit: unit.to_owned(),
        description: description.to_owned(),
        ..EventEntry::default()
    }
}
