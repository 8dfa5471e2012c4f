//! Turns the terms of one spec into an event of one PMU.
//!
//! The user's terms and those of the event that they name are encoded apart and then joined, so that
//! a field that the user gives replaces the event's own value for it.

use std::rc::Rc;

use super::Resolver;
use super::definition::{
    BaseEvent, FieldValue, check_mesh_node, check_raw_bits, defines, encode_definition, field_of,
    native_alias, raw_code,
};
use super::event::Event;
use super::generic::{Generic, Tool};
use super::rejection::{Attempt, Rejection, RejectionCause};
use crate::attr::Attr;
use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::machine::{Alias, Field, Machine, Pmu, PmuScope};
use crate::spec::{EventSpec, Term, parse_number};
use crate::tables::EventDef;

/// The terms that every PMU takes. They win over format fields of the same name.
pub const BUILT_IN_TERMS: [&str; 12] = [
    "config",
    "config1",
    "config2",
    "config3",
    "config4",
    "name",
    "metric-id",
    "period",
    "percore",
    "cpu",
    "inherit",
    "no-inherit",
];

/// perf's terms that mean something only to `perf record`.
const SAMPLING_TERMS: [&str; 11] = [
    "freq",
    "time",
    "call-graph",
    "stack-size",
    "max-stack",
    "nr",
    "overwrite",
    "no-overwrite",
    "branch_type",
    "aux-output",
    "aux-sample-size",
];

/// Where a name between the slashes is looked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NameSearch {
    /// Among the generic events and the PMU's aliases. The tables stay unopened.
    Sysfs,
    /// Also as a raw code, and in the tables.
    Everywhere,
}

/// Encodes the terms of `spec` for `pmu`. `base` is the event named in front of the terms, with its name.
pub(super) fn encode<'a>(
    resolver: &Resolver,
    pmu: &Rc<Pmu>,
    base: Option<(&'a str, BaseEvent)>,
    spec: &EventSpec<'a>,
    search: NameSearch,
) -> Attempt<'a, Event> {
    let mut encoder = EventEncoder {
        resolver,
        search,
        event: Event::new(pmu, Attr::new(pmu.kind, 0)),
        base,
        values: Vec::new(),
    };

    for term in spec.term_list() {
        encoder.add_term(term)?;
    }
    encoder.finish(spec.text)
}

/// An event whose terms are being read.
struct EventEncoder<'r, 'a> {
    resolver: &'r Resolver<'r>,
    search: NameSearch,
    event: Event,
    /// The event that the spec names, and the text that names it.
    base: Option<(&'a str, BaseEvent)>,
    /// The fields that the user set.
    values: Vec<FieldValue<'a>>,
}

impl<'a> EventEncoder<'_, 'a> {
    fn add_term(&mut self, term: &Term<'a>) -> Attempt<'a, ()> {
        match term.key {
            // `rows` reads the name. The id and the sampling period do not change a count.
            "name" | "metric-id" => {
                required_value(term)?;
            }
            "period" => {
                number(required_value(term)?)?;
            }
            "percore" => self.event.quantity.per_core = boolean(term)?,
            "inherit" => self.event.inherit = Some(boolean(term)?),
            "no-inherit" => self.event.inherit = Some(!boolean(term)?),
            "cpu" => self.add_cpus(required_value(term)?)?,
            _ => self.add_field_or_event(term)?,
        }
        Ok(())
    }

    fn add_cpus(&mut self, value: &'a str) -> Attempt<'a, ()> {
        let added = cpus_named(self.resolver.machine, value).map_err(Rejection::at(value))?;
        let earlier = self.event.cpus.take().unwrap_or_default();
        self.event.cpus = Some(earlier.iter().chain(added.iter()).collect());
        Ok(())
    }

    fn add_field_or_event(&mut self, term: &Term<'a>) -> Attempt<'a, ()> {
        let key = term.key;

        // `event=NAME` is another way to name an event.
        if let ("event", Some(name)) = (key, term.value)
            && !name.starts_with(|c: char| c.is_ascii_digit())
        {
            return self.set_base(name);
        }

        if let Some(field) = field_of(&self.event.pmu, key).map_err(Rejection::at(key))? {
            let value = field_value(field, term)?;
            check_raw_bits(&self.event.pmu, key, value).map_err(Rejection::at(key))?;

            self.values.retain(|earlier| earlier.key != key);
            self.values.push(FieldValue { key, field, value });
            return Ok(());
        }

        // perf also takes `NAME=1` for `NAME`.
        match term.value {
            None | Some("1") => self.set_base(key),
            Some(_) => Err(self.unknown_term(key)),
        }
    }

    fn set_base(&mut self, name: &'a str) -> Attempt<'a, ()> {
        let Some(base) = self.find_base(name).map_err(Rejection::at(name))? else {
            return Err(self.unknown_term(name));
        };
        if let Some((first, _)) = self.base {
            let message = format!("`{first}` and `{name}` are two events");
            return Err(Rejection::invalid(name, message));
        }

        self.base = Some((name, base));
        Ok(())
    }

    fn unknown_term(&self, name: &'a str) -> Rejection<'a> {
        if SAMPLING_TERMS.contains(&name) {
            let message = format!("`{name}` is a term for sampling, and evstat counts");
            return Rejection::invalid(name, message);
        }
        Rejection::new(name, RejectionCause::UnknownTerm(self.event.pmu.clone()))
    }

    /// The event that `name` stands for between the slashes of this PMU.
    fn find_base(&self, name: &str) -> Result<Option<BaseEvent>> {
        let pmu = &self.event.pmu;

        if let Some(generic) = Generic::named(name)
            && generic.belongs_to(pmu)
        {
            return Ok(Some(BaseEvent::Generic(generic)));
        }

        if let Some(alias) = pmu.alias(name)? {
            return Ok(Some(BaseEvent::Alias(alias)));
        }

        if self.search == NameSearch::Sysfs {
            return Ok(None);
        }

        if let Some(code) = raw_code(name) {
            return Ok(Some(BaseEvent::Raw(code)));
        }

        let definitions = self.resolver.definitions(name)?;
        let own = definitions.iter().find(|entry| defines(entry, pmu));
        Ok(own.cloned().map(BaseEvent::Table))
    }

    /// Joins the named event and the user's fields. An error of the whole is put at `culprit`.
    fn finish(mut self, culprit: &'a str) -> Attempt<'a, Event> {
        if let Some((name, base)) = self.base.take() {
            self.apply_base(base).map_err(Rejection::at(name))?;
        }

        for FieldValue { field, value, .. } in &self.values {
            field.deposit(*value, &mut self.event.attr.config);
        }

        check_free_running(&self.event).map_err(Rejection::at(culprit))?;
        check_tool_terms(&self.event).map_err(Rejection::at(culprit))?;
        self.apply_sensor().map_err(Rejection::at(culprit))?;
        Ok(self.event)
    }

    /// Gives a sensor its unit and scale, even if it was named by its `config`.
    fn apply_sensor(&mut self) -> Result<()> {
        if self.event.pmu.sensor_chip().is_none() {
            return Ok(());
        }

        let Some(alias) = self.event.sensor().map(Alias::from) else {
            let name = &self.event.pmu.name;
            return Err(Diagnostic::new(format!("{name} has no such sensor"))
                .hint(format!("`evstat list --unit {name}` shows its sensors")));
        };
        let quantity = &mut self.event.quantity;
        (quantity.unit, quantity.scale, quantity.gauge) = (alias.unit, alias.scale, alias.gauge);
        Ok(())
    }

    fn apply_base(&mut self, base: BaseEvent) -> Result<()> {
        match base {
            BaseEvent::Generic(generic) => self.apply_generic(generic)?,
            BaseEvent::Alias(alias) => self.apply_alias(alias)?,
            BaseEvent::Table(definition) => self.apply_table_entry(definition)?,
            BaseEvent::Raw(code) => {
                check_raw_bits(&self.event.pmu, "config", code)?;
                self.event.attr.config[0] = code;
            }
            BaseEvent::Fixed(attr) => self.event.attr = attr,
        }
        Ok(())
    }

    fn apply_alias(&mut self, alias: Alias) -> Result<()> {
        let event = &mut self.event;
        event.attr.config = encode_definition(&event.pmu, &alias.terms, &self.values)?;

        event.quantity.unit = alias.unit;
        event.quantity.scale = alias.scale;
        event.quantity.gauge = alias.gauge;
        event.quantity.per_package = alias.per_package;
        Ok(())
    }

    fn apply_table_entry(&mut self, definition: EventDef) -> Result<()> {
        let event = &mut self.event;
        check_mesh_node(&definition, &event.pmu)?;
        event.attr.config = encode_definition(&event.pmu, &definition.terms, &self.values)?;

        event.quantity.per_package = definition.per_package;
        if let Some(scale_unit) = &definition.scale_unit {
            event.quantity.scale = scale_unit.scale;
            event.quantity.unit = scale_unit.unit.clone();
        }
        event.definition = Some(Rc::new(definition));
        Ok(())
    }

    fn apply_generic(&mut self, generic: Generic) -> Result<()> {
        // A generic event's `config` is an index, not a register's value, so no field can be added
        // to it. Only `config1` and the later words mean the same as beside the PMU's own code.
        let needs_native =
            |own: &&FieldValue| own.key == "config" || Field::whole_word(own.key).is_none();
        if let Some(own) = self.values.iter().find(needs_native) {
            let Some(alias) = native_alias(&self.event.pmu, generic)? else {
                return Err(Diagnostic::new(format!(
                    "`{}` needs a native event, and this one is generic",
                    own.key
                )));
            };
            return self.apply_alias(alias);
        }

        if generic == Generic::Tool(Tool::OnDisk) && !self.resolver.machine.accounts_for_delays() {
            return Err(Diagnostic::new(
                "waits for a disk count as sleep, because kernel.task_delayacct is not 1",
            ));
        }

        let event = &mut self.event;
        event.generic = Some(generic);
        event.attr = generic.attr();
        if generic.needs_core() && self.resolver.machine.is_hybrid() {
            event.attr = event.attr.on_core_pmu(event.pmu.kind);
        }

        if let Generic::Tool(tool) = generic {
            event.quantity.unit = tool.unit().to_owned();
            event.quantity.gauge = tool == Tool::PeakMemory || Tool::CONSTANTS.contains(&tool);
        } else if generic.is_clock() {
            event.quantity.scale = 1e-6;
            event.quantity.unit = "msec".to_owned();
        }
        Ok(())
    }
}

/// Fails for an event that a PMU of free-running counters cannot count.
///
/// Intel's free-running counters cannot be programmed: `is_freerunning_event` wants this event code.
/// A glob such as `imc*` matches their PMUs too, and must pass over them with any other code.
fn check_free_running(event: &Event) -> Result<()> {
    const FREE_RUNNING_EVENT: u64 = 0xff;

    let name = &event.pmu.name;
    let is_free_running = name.starts_with("uncore_") && name.contains("_free_running");
    if is_free_running && event.attr.config[0] & 0xff != FREE_RUNNING_EVENT {
        return Err(Diagnostic::new(format!(
            "{name} has fixed counters, which all have event={FREE_RUNNING_EVENT:#x}"
        ))
        .hint(format!("`evstat list --unit {name}` shows its events")));
    }
    Ok(())
}

/// Fails for `user_time/cpu=0/` and the like. These terms act on `perf_event_open`, and a tool event
/// that is read from procfs would give its whole value in spite of them.
fn check_tool_terms(event: &Event) -> Result<()> {
    if !event.tool().is_some_and(Tool::measures_tasks) {
        return Ok(());
    }

    let refusal = |terms: &str| {
        Diagnostic::new(format!(
            "this event is read from procfs, and cannot take {terms}"
        ))
    };
    if event.cpus.is_some() {
        return Err(refusal("`cpu=`").hint("-C and -A give the times of single CPUs"));
    }
    if event.inherit.is_some() {
        return Err(refusal("`inherit` or `no-inherit`")
            .hint("--per-process gives the value of each process"));
    }
    Ok(())
}

/// The CPUs of a `cpu=` term, whose value is a list or the name of a PMU.
fn cpus_named(machine: &Machine, value: &str) -> Result<CpuSet> {
    let online = machine.online()?;

    if let Some(pmu) = machine.pmu(value) {
        return Ok(match pmu.scope()? {
            PmuScope::Core(Some(cpus)) | PmuScope::Uncore(cpus) => cpus.clone(),
            PmuScope::Core(None) | PmuScope::Anywhere => online.clone(),
        });
    }

    let cpus: CpuSet = value.parse()?;
    if cpus.is_empty() {
        return Err(Diagnostic::new(format!("`{value}` names no CPU")));
    }
    match cpus.difference(online).first() {
        Some(cpu) => Err(Diagnostic::new(format!(
            "CPU {cpu} is not online; those online are {online}"
        ))),
        None => Ok(cpus),
    }
}

/// The value of `term`, which must fit `field`. A field of one bit needs none.
fn field_value<'a>(field: Field, term: &Term<'a>) -> Attempt<'a, u64> {
    let maximum = field.maximum();
    if maximum == 1 && term.value.is_none() {
        return Ok(1);
    }

    let key = term.key;
    let text = required_value(term)?;
    if text == "?" {
        let message = format!("this event needs a value for `{key}`: put a number in place of `?`");
        return Err(Rejection::invalid(text, message));
    }

    let value = number(text)?;
    if value > maximum {
        let message =
            format!("the value of `{key}` is too big: its maximum is {maximum} ({maximum:#x})");
        return Err(Rejection::invalid(text, message));
    }
    Ok(value)
}

fn required_value<'a>(term: &Term<'a>) -> Attempt<'a, &'a str> {
    let key = term.key;
    term.value
        .ok_or_else(|| Rejection::invalid(key, format!("`{key}` needs a value, as in {key}=1")))
}

fn number(text: &str) -> Attempt<'_, u64> {
    parse_number(text).ok_or_else(|| {
        let message = format!("`{text}` is not a decimal or 0x number of at most 64 bits");
        Rejection::invalid(text, message)
    })
}

/// The value of a term that is true unless it is given as 0.
fn boolean<'a>(term: &Term<'a>) -> Attempt<'a, bool> {
    let key = term.key;
    match term.value.map_or(Ok(1), number)? {
        0 => Ok(false),
        1 => Ok(true),
        _ => Err(Rejection::invalid(key, format!("`{key}` is either 0 or 1"))),
    }
}
