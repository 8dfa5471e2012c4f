//! The events of PMUs: those that drivers publish in sysfs, and those that tables define.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Entry, EventOrigin, ListQuery, Survey};
use crate::diag::{Diagnostic, Result};
use crate::machine::{Machine, Pmu};
use crate::resolve::{Generic, PmuMatch, PmuPattern, defines};
use crate::spec::{self, Item, parse_terms};
use crate::tables::EventDef;

/// PMUs that one name in front of `/…/` stands for.
pub struct Unit {
    pub name: String,
    instances: Vec<Rc<Pmu>>,
}

/// A family is merged only if its name finds all of its instances again.
pub fn units(machine: &Machine, query: &ListQuery) -> Vec<Unit> {
    let mut families = BTreeMap::<String, Vec<Rc<Pmu>>>::new();
    for pmu in machine.pmus().filter(|pmu| query.wants_unit(&pmu.name)) {
        families.entry(pmu.base_name()).or_default().push(pmu);
    }
    let mut units = Vec::new();
    for (name, instances) in families {
        let pattern = PmuPattern::new(&name, PmuMatch::Instances);
        let is_one = instances.len() > 1 && instances.iter().all(|pmu| pattern.matches(&pmu.name));
        if is_one && !query.instances && machine.pmu(&name).is_none() {
            units.push(Unit { name, instances });
        } else {
            units.extend(instances.into_iter().map(|pmu| Unit {
                name: pmu.name.clone(),
                instances: vec![pmu],
            }));
        }
    }
    units
}

impl Survey<'_> {
    pub(super) fn published_events(&self) -> Result<Vec<Entry>> {
        let (units, tables) = (
            units(self.resolver.machine, self.query),
            self.resolver.tables()?,
        );
        let mut entries = Vec::new();
        for unit in &units {
            let names = unit
                .instances
                .iter()
                .rev()
                .flat_map(|pmu| pmu.alias_names().map(move |name| (name, pmu)));
            for (name, pmu) in BTreeMap::from_iter(names) {
                if !tables
                    .events_named(name)
                    .iter()
                    .any(|definition| defines(definition, pmu))
                {
                    entries.extend(self.alias(unit, pmu, name));
                }
            }
        }
        let mut definitions = tables.events();
        definitions.retain(|event| {
            (self.query.deprecated || !event.deprecated) && Generic::named(&event.name).is_none()
        });
        definitions.sort_by(|a, b| a.topic.cmp(&b.topic));
        entries.extend(
            definitions
                .iter()
                .flat_map(|definition| self.defined(&units, definition)),
        );
        Ok(entries)
    }

    fn alias(&self, unit: &Unit, pmu: &Pmu, name: &str) -> Option<Entry> {
        let qualified = format!("{}/{name}/", unit.name);
        let mut entry = Entry {
            origin: EventOrigin::Driver,
            name: qualified,
            unit: unit.name.clone(),
            ..Entry::default()
        };
        if !entry.matches(self.query) {
            return None;
        }
        let alias = match pmu.alias(name) {
            Ok(alias) => alias?,
            Err(error) => {
                return Some(Entry {
                    lack: Some(error.message().to_owned()),
                    ..entry
                });
            }
        };
        let open = parse_terms(&alias.terms)
            .into_iter()
            .flatten()
            .filter(|term| term.value == Some("?"));
        let parameters = String::from_iter(open.map(|term| format!(",{}=?", term.key)));
        entry.lack = self.refusal(&format!(
            "{}/{name}{}/",
            pmu.name,
            parameters.replace('?', "0")
        ));
        if !parameters.is_empty() {
            (entry.name, entry.is_template) = (format!("{}/{name}{parameters}/", unit.name), true);
        } else if pmu.is_core() && Generic::named(name).is_none() {
            entry.other_name = Some(std::mem::replace(&mut entry.name, name.to_owned()));
        }
        if !alias.unit.is_empty() {
            entry.scale_unit = format!("{}{}", alias.scale, alias.unit);
        }
        Some(Entry {
            encoding: format!("{}/{}/", unit.name, alias.terms),
            ..entry
        })
    }

    /// One entry for each unit that has the event.
    fn defined(&self, units: &[Unit], definition: &EventDef) -> Vec<Entry> {
        let EventDef {
            name,
            topic,
            description,
            long_description,
            ..
        } = definition;
        if !self
            .query
            .matches(&[name], &[topic, description, long_description])
        {
            return Vec::new();
        }
        let entry = |unit: &str, lack| Entry {
            origin: EventOrigin::Table,
            name: name.clone(),
            unit: unit.to_owned(),
            topic: topic.clone(),
            description: description.clone(),
            long_description: long_description.clone(),
            encoding: format!("{unit}/{}/", definition.terms),
            scale_unit: definition
                .scale_unit
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
            deprecated: definition.deprecated,
            lack,
            ..Entry::default()
        };
        let on_unit = |unit: &Unit| {
            let pmu = unit.instances.iter().find(|pmu| defines(definition, pmu))?;
            Some(entry(
                &unit.name,
                self.refusal(&format!("{}/{name}/", pmu.name)),
            ))
        };
        let mut entries = Vec::from_iter(units.iter().filter_map(on_unit));
        // An entry with a `Compat` that no PMU matches is about another chip altogether.
        if entries.is_empty() && definition.compat.is_none() && self.query.unit.is_none() {
            let unit = definition.pmu.as_deref().unwrap_or("cpu");
            entries.push(entry(unit, Some(format!("this machine has no PMU {unit}"))));
        }
        entries
    }

    /// Why `-e` would not take this spec.
    fn refusal(&self, text: &str) -> Option<String> {
        let resolved = spec::parse(text).and_then(|items| match &items[..] {
            [Item::Event(event)] => self.resolver.resolve(text, event).map(drop),
            _ => Err(Diagnostic::new("its name cannot be written in a spec")),
        });
        resolved.err().map(|error| error.message().to_owned())
    }
}
