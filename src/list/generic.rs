//! The entries that are the same on every machine: generic events, and the ways to spell one out.

use super::{Category, Entry, EventOrigin, Survey};
use crate::resolve::Generic;
use crate::resolve::generic::{NAMED, cache_names};

impl Survey<'_> {
    pub(super) fn generic_events(&self) -> Vec<Entry> {
        let named = NAMED.iter().map(|known| Entry {
            origin: match known.event {
                Generic::Hardware(_) => EventOrigin::Hardware,
                Generic::Cache(_) => EventOrigin::Cache,
                Generic::Software(_) => EventOrigin::Software,
                Generic::Tool(_) => EventOrigin::Tool,
            },
            name: known.names[0].to_owned(),
            other_name: known.names.get(1).map(|&name| name.to_owned()),
            description: known.description.to_owned(),
            ..Entry::default()
        });
        let caches = cache_names().map(|name| Entry {
            origin: EventOrigin::Cache,
            name,
            ..Entry::default()
        });
        let is_wanted = |entry: &Entry| {
            let kind = match entry.origin {
                EventOrigin::Hardware => Category::Hardware,
                EventOrigin::Cache => Category::Cache,
                _ => Category::Software,
            };
            self.query.wants(kind) && entry.matches(self.query)
        };
        named
            .chain(caches)
            .filter(is_wanted)
            .filter_map(|entry| self.on_this_machine(entry))
            .collect()
    }

    /// On a hybrid CPU, one core type that has the event is enough.
    fn on_this_machine(&self, entry: Entry) -> Option<Entry> {
        let mut events = self.resolver.lookup(&entry.name)?.events;
        events.retain(|event| self.query.wants_unit(&event.pmu.name));
        let (event, lack) = events
            .iter()
            .map(|event| (event, self.lack(event)))
            .min_by_key(|(_, lack)| lack.is_some())?;
        let attr = event.generic?.attr();
        let encoding = match entry.origin {
            EventOrigin::Tool => format!("tool/{}/", entry.name),
            _ => format!("{}:{:#x}", attr.kind.0, attr.config[0]),
        };
        Some(Entry {
            unit: event.pmu.name.clone(),
            encoding,
            lack,
            ..entry
        })
    }

    pub(super) fn templates(&self) -> Vec<Entry> {
        let template = |origin, unit: &str, name: &str, description: &str| Entry {
            origin,
            name: name.to_owned(),
            is_template: true,
            unit: unit.to_owned(),
            description: description.to_owned(),
            ..Entry::default()
        };
        let cores = self.resolver.machine.cores_or_stand_in();
        let mut all = vec![template(
            EventOrigin::Raw,
            &cores[0].name,
            "rNNN",
            "A core event by its hexadecimal code",
        )];
        all.extend(cores.iter().map(|core| {
            let name = format!("{}/t1=v1[,t2=v2,t3 ...]/modifier", core.name);
            let mut description = "Any PMU's event by the fields of its encoding".to_owned();
            let fields = core.field_names();
            if !fields.is_empty() {
                description += &format!("; here {}", fields.join(", "));
            }
            template(EventOrigin::Raw, &core.name, &name, &description)
        }));
        all.extend([
            template(
                EventOrigin::Breakpoint,
                "breakpoint",
                "mem:<addr>[/len][:access]",
                "Accesses to an address",
            ),
            template(
                EventOrigin::Function,
                "uprobe",
                "uprobe:<path>:<symbol>",
                "Entries to a function of a program or library",
            ),
        ]);
        all.retain(|entry| self.query.wants_unit(&entry.unit) && entry.matches(self.query));
        all
    }
}
