//! The events of PMUs: those that drivers publish in sysfs, and those that tables define.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::entry::{EventEntry, EventOrigin};
use super::query::ListQuery;
use crate::diag::{Diagnostic, Result};
use crate::machine::{Machine, Pmu};
use crate::resolve::{Generic, PmuMatch, PmuPattern, Resolver, check_definition, defines};
use crate::spec::{self, Head, parse_terms};
use crate::tables::EventDef;

/// The PMUs that one name in front of `/…/` stands for. perf calls that a unit.
pub struct PmuUnit {
    pub name: String,
    /// Never empty.
    pub(super) instances: Vec<Rc<Pmu>>,
}

/// The PMUs that `query` asks for. Instances are merged if their base name selects all of them.
pub fn units(machine: &Machine, query: &ListQuery) -> Vec<PmuUnit> {
    let mut by_base_name = BTreeMap::<String, Vec<Rc<Pmu>>>::new();
    for pmu in machine.pmus().filter(|pmu| query.wants_unit(&pmu.name)) {
        by_base_name.entry(pmu.base_name()).or_default().push(pmu);
    }

    let mut units = Vec::new();
    for (name, instances) in by_base_name {
        let pattern = PmuPattern::new(&name, PmuMatch::Instances);
        let can_merge = instances.len() > 1
            && instances.iter().all(|pmu| pattern.matches(&pmu.name))
            && machine.pmu(&name).is_none();

        if can_merge && !query.instances {
            units.push(PmuUnit { name, instances });
        } else {
            units.extend(instances.into_iter().map(|pmu| PmuUnit {
                name: pmu.name.clone(),
                instances: vec![pmu],
            }));
        }
    }
    units
}

/// The aliases of sysfs, then the tables' events by topic.
pub(super) fn events(
    resolver: &Resolver,
    query: &ListQuery,
    units: &[PmuUnit],
) -> Result<Vec<EventEntry>> {
    // Decoding thousands of events is wasted on a virtual machine, where none can be counted.
    let mut definitions = if query.unavailable || resolver.may_have_table_events()? {
        resolver.tables()?.events()
    } else {
        Vec::new()
    };

    let mut entries = Vec::new();
    for unit in units {
        for (name, pmu) in aliases(unit) {
            if !is_in_tables(&definitions, name, pmu) {
                entries.extend(alias_entry(resolver, query, unit, pmu, name));
            }
        }
    }

    definitions.retain(|definition| is_wanted(query, definition));
    definitions.sort_by(|a, b| a.topic.cmp(&b.topic));
    add_table_entries(units, query, &definitions, &mut entries);
    Ok(entries)
}

/// Each alias of a unit, with the first instance that has it.
fn aliases(unit: &PmuUnit) -> BTreeMap<&str, &Pmu> {
    let mut aliases = BTreeMap::new();
    for pmu in &unit.instances {
        for name in pmu.alias_names() {
            aliases.entry(name).or_insert(&**pmu);
        }
    }
    aliases
}

/// `definitions` are sorted by name.
fn is_in_tables(definitions: &[EventDef], name: &str, pmu: &Pmu) -> bool {
    let name = name.to_lowercase();
    let start = definitions.partition_point(|definition| definition.name < name);

    definitions[start..]
        .iter()
        .take_while(|definition| definition.name == name)
        .any(|definition| defines(definition, pmu))
}

fn alias_entry(
    resolver: &Resolver,
    query: &ListQuery,
    unit: &PmuUnit,
    pmu: &Pmu,
    name: &str,
) -> Option<EventEntry> {
    let mut entry = EventEntry {
        origin: EventOrigin::Driver,
        name: format!("{}/{name}/", unit.name),
        unit: unit.name.clone(),
        ..EventEntry::default()
    };
    if !entry.matches(query) {
        return None;
    }

    let alias = match pmu.alias(name) {
        Ok(alias) => alias?,
        Err(error) => {
            entry.unavailable = Some(error.message().to_owned());
            return Some(entry);
        }
    };
    entry.encoding = format!("{}/{}/", unit.name, alias.terms);
    if !alias.unit.is_empty() {
        entry.scale_unit = format!("{}{}", alias.scale, alias.unit);
    }

    let open_terms = open_terms(&alias.terms);
    let example = format!("{}/{name}{}/", pmu.name, open_terms.replace('?', "0"));
    if let Err(error) = resolve_one(resolver, &example) {
        entry.unavailable = Some(error.message().to_owned());
    }

    if !open_terms.is_empty() {
        entry.name = format!("{}/{name}{open_terms}/", unit.name);
        entry.is_template = true;
    } else if pmu.is_core() && Generic::named(name).is_none() {
        entry.other_name = Some(std::mem::replace(&mut entry.name, name.to_owned()));
    }
    Some(entry)
}

/// `,chip=?` for each term of a definition whose value the user must give.
fn open_terms(definition: &str) -> String {
    let terms = parse_terms(definition).unwrap_or_default();
    let open = terms.iter().filter(|term| term.value == Some("?"));
    open.map(|term| format!(",{}=?", term.key)).collect()
}

fn resolve_one(resolver: &Resolver, text: &str) -> Result<()> {
    let event = spec::parse_event(text).map_err(|_| unspellable())?;
    resolver.resolve(text, &event).map(drop)
}

fn unspellable() -> Diagnostic {
    Diagnostic::new("its name cannot be written in a spec")
}

fn is_wanted(query: &ListQuery, definition: &EventDef) -> bool {
    let descriptions = [
        &*definition.topic,
        &definition.description,
        &definition.long_description,
    ];
    let pmu = definition.pmu.as_deref().unwrap_or_default();

    (query.deprecated || !definition.deprecated)
        && query.matches_on(pmu, &[&definition.name], &descriptions)
        && Generic::named(&definition.name).is_none()
}

/// Adds an entry for each definition on each unit that has it.
fn add_table_entries(
    units: &[PmuUnit],
    query: &ListQuery,
    definitions: &[EventDef],
    entries: &mut Vec<EventEntry>,
) {
    // Thousands of definitions share a few values of `Unit` and `Compat`.
    let mut units_by_target = BTreeMap::new();

    for definition in definitions {
        let own_units = units_by_target
            .entry((&definition.pmu, &definition.compat))
            .or_insert_with(|| units_with(units, definition));

        for (unit, pmu) in own_units.iter() {
            let error = check_table_entry(definition, pmu).err();
            let unavailable = error.map(|error| error.message().to_owned());
            entries.push(table_entry(definition, unit, unavailable));
        }

        // An entry with a `Compat` that no PMU matches is about another chip altogether.
        let lacks_pmu = own_units.is_empty() && definition.compat.is_none();
        if lacks_pmu && query.unavailable && query.unit.is_none() {
            let unit = definition.pmu.as_deref().unwrap_or("cpu");
            let unavailable = format!("this machine has no PMU {unit}");
            entries.push(table_entry(definition, unit, Some(unavailable)));
        }
    }
}

/// The name of each unit that `definition` is for, with its first such instance.
fn units_with<'u>(units: &'u [PmuUnit], definition: &EventDef) -> Vec<(&'u str, &'u Pmu)> {
    let mut found = Vec::new();
    for unit in units {
        if let Some(pmu) = unit.instances.iter().find(|pmu| defines(definition, pmu)) {
            found.push((unit.name.as_str(), &**pmu));
        }
    }
    found
}

fn check_table_entry(definition: &EventDef, pmu: &Pmu) -> Result<()> {
    let name = definition.name.as_str();
    if !spec::parse_event(name).is_ok_and(|event| event.head == Head::Name(name)) {
        return Err(unspellable());
    }
    check_definition(definition, pmu)
}

fn table_entry(definition: &EventDef, unit: &str, unavailable: Option<String>) -> EventEntry {
    let scale_unit = definition.scale_unit.as_ref().map(ToString::to_string);

    EventEntry {
        origin: EventOrigin::Table,
        name: definition.name.clone(),
        unit: unit.to_owned(),
        topic: definition.topic.clone(),
        description: definition.description.clone(),
        long_description: definition.long_description.clone(),
        encoding: format!("{unit}/{}/", definition.terms),
        scale_unit: scale_unit.unwrap_or_default(),
        deprecated: definition.deprecated,
        unavailable,
        ..EventEntry::default()
    }
}
