//! Turns the terms of one spec into an event of one PMU.
//!
//! The user's terms and those of the alias they name are encoded apart and then joined, so that a
//! field that the user gives replaces the alias's value for it.

use std::rc::Rc;

use super::{Event, Generic, Quantity, Resolver};
use crate::attr::{Attr, ConfigWords, PmuType};
use crate::cpus::{Cpu, CpuSet};
use crate::diag::{Diagnostic, Result};
use crate::machine::{Alias, Field, Pmu, PmuScope};
use crate::spec::{Term, parse_number, parse_terms};
use crate::tables::EventDef;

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

/// Why a PMU does not take a spec.
pub(super) struct Refusal<'a> {
    pub culprit: &'a str,
    pub reason: Reason,
}

pub(super) enum Reason {
    /// The PMU has no field or event of the culprit's name.
    Unknown(Rc<Pmu>),
    NoSuchEvent,
    NoSuchPmu,
    Invalid(Diagnostic),
}

pub(super) type Encoded<'a, T> = std::result::Result<T, Refusal<'a>>;

fn invalid(culprit: &str, message: String) -> Refusal<'_> {
    blame(culprit)(Diagnostic::new(message))
}

pub(super) fn blame<'a>(culprit: &'a str) -> impl Fn(Diagnostic) -> Refusal<'a> {
    move |error| Refusal {
        culprit,
        reason: Reason::Invalid(error),
    }
}

/// The event that the terms refine.
pub(super) enum Base {
    Generic(Generic),
    Alias(Alias),
    Table(EventDef),
    Raw(u64),
    /// Fully described by the spec's head, like a tracepoint or a breakpoint.
    Fixed(Attr),
}

struct Setting<'a> {
    key: &'a str,
    field: Field,
    value: u64,
}

/// The terms of a spec, sorted by what they do.
struct Draft<'a> {
    event: Event,
    base: Option<(&'a str, Base)>,
    settings: Vec<Setting<'a>>,
}

/// `r1a8` or `r0x1a8`.
pub(super) fn raw_code(name: &str) -> Option<u64> {
    let digits = name.strip_prefix('r')?;
    parse_number(&format!(
        "0x{}",
        digits.strip_prefix("0x").unwrap_or(digits)
    ))
}

impl Resolver<'_> {
    /// `base` is the event named in front of the terms, if one was.
    pub(super) fn encode<'a>(
        &self,
        pmu: &Rc<Pmu>,
        base: Option<(&'a str, Base)>,
        terms: &[Term<'a>],
    ) -> Encoded<'a, Event> {
        let mut draft = Draft {
            event: Event::new(pmu, Attr::new(pmu.kind, 0)),
            base,
            settings: Vec::new(),
        };
        for term in terms {
            if !self.take_built_in(&mut draft.event, term)? {
                self.take_encoding(&mut draft, term)?;
            }
        }
        let Draft {
            mut event,
            base,
            settings,
        } = draft;
        if let Some((name, base)) = base {
            self.start_from(&mut event, base, &settings)
                .map_err(blame(name))?;
        }
        for setting in &settings {
            setting.field.deposit(setting.value, &mut event.attr.config);
        }
        Ok(event)
    }

    /// Applies a term that is the same on every PMU and sets no bits. False if `term` is not one.
    fn take_built_in<'a>(&self, event: &mut Event, term: &Term<'a>) -> Encoded<'a, bool> {
        match term.key {
            "name" | "metric-id" => drop(required(term)?),
            // A sampling period does not change a count.
            "period" => drop(number(required(term)?)?),
            "percore" => event.quantity.per_core = flag(term)?,
            "inherit" => event.inherit = Some(flag(term)?),
            "no-inherit" => event.inherit = Some(!flag(term)?),
            "cpu" => {
                let value = required(term)?;
                let added = self.cpus_named(value).map_err(blame(value))?;
                event.cpus = Some(
                    added
                        .iter()
                        .chain(event.cpus.iter().flat_map(CpuSet::iter))
                        .collect(),
                );
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn cpus_named(&self, value: &str) -> Result<CpuSet> {
        let online = self.machine.online()?;
        if let Some(pmu) = self.machine.pmu(value) {
            return Ok(match pmu.scope()? {
                PmuScope::Core(Some(cpus)) | PmuScope::Uncore(cpus) => cpus.clone(),
                _ => online.clone(),
            });
        }
        let cpus: CpuSet = value.parse()?;
        match cpus.difference(online).first() {
            Some(Cpu(cpu)) => Err(Diagnostic::new(format!(
                "CPU {cpu} is not online; those online are {online}"
            ))),
            None => Ok(cpus),
        }
    }

    fn take_encoding<'a>(&self, draft: &mut Draft<'a>, term: &Term<'a>) -> Encoded<'a, ()> {
        let pmu = draft.event.pmu.clone();
        // `event=NAME` is another way to name an alias.
        let named = term.value.filter(|value| {
            term.key == "event" && !value.starts_with(|c: char| c.is_ascii_digit())
        });
        if let Some(field) = field_of(&pmu, term.key)
            .map_err(blame(term.key))?
            .filter(|_| named.is_none())
        {
            let value = field_value(field, term)?;
            draft.settings.retain(|earlier| earlier.key != term.key);
            draft.settings.push(Setting {
                key: term.key,
                field,
                value,
            });
            return Ok(());
        }
        let name = named.unwrap_or(term.key);
        let may_be_event = named.is_some() || term.value.is_none_or(|value| value == "1");
        let base = may_be_event
            .then(|| self.base_on(&pmu, name))
            .transpose()
            .map_err(blame(name))?
            .flatten();
        match (base, &draft.base) {
            (Some(_), Some((first, _))) => Err(invalid(
                name,
                format!("`{first}` and `{name}` are two events"),
            )),
            (Some(base), None) => {
                draft.base = Some((name, base));
                Ok(())
            }
            (None, _) if SAMPLING_TERMS.contains(&name) => Err(invalid(
                name,
                format!("`{name}` is a term for sampling, and evstat counts"),
            )),
            (None, _) => Err(Refusal {
                culprit: name,
                reason: Reason::Unknown(pmu),
            }),
        }
    }

    /// What `name` means inside `PMU/…/`.
    fn base_on(&self, pmu: &Pmu, name: &str) -> Result<Option<Base>> {
        let at_home = |generic: &Generic| {
            if generic.needs_core() {
                pmu.is_core()
            } else {
                generic.attr().kind == pmu.kind
            }
        };
        if let Some(generic) = Generic::named(name).filter(at_home) {
            return Ok(Some(Base::Generic(generic)));
        }
        if let Some(alias) = pmu.alias(name)? {
            return Ok(Some(Base::Alias(alias)));
        }
        // `read` is also hexadecimal, so on other PMUs a raw code must hold a digit.
        if let Some(code) =
            raw_code(name).filter(|_| pmu.is_core() || name.contains(|c: char| c.is_ascii_digit()))
        {
            return Ok(Some(Base::Raw(code)));
        }
        Ok(self
            .definitions(name)?
            .iter()
            .find(|definition| super::defines(definition, pmu))
            .cloned()
            .map(Base::Table))
    }

    fn start_from(&self, event: &mut Event, base: Base, settings: &[Setting]) -> Result<()> {
        let per_core = event.quantity.per_core;
        match base {
            Base::Generic(generic) => return self.start_from_generic(event, generic, settings),
            Base::Raw(code) => event.attr.config[0] = code,
            Base::Fixed(attr) => event.attr = attr,
            Base::Alias(Alias {
                terms,
                scale,
                unit,
                per_package,
                gauge,
            }) => {
                event.attr.config = defined_config(&event.pmu, &terms, settings)?;
                event.quantity = Quantity {
                    unit,
                    scale,
                    gauge,
                    per_package,
                    per_core,
                };
            }
            Base::Table(definition) => {
                event.attr.config = defined_config(&event.pmu, &definition.terms, settings)?;
                event.quantity.per_package = definition.per_package;
                if let Some(scaled) = &definition.scale_unit {
                    (event.quantity.scale, event.quantity.unit) =
                        (scaled.scale, scaled.unit.clone());
                }
                event.definition = Some(Rc::new(definition));
            }
        }
        Ok(())
    }

    fn start_from_generic(
        &self,
        event: &mut Event,
        generic: Generic,
        settings: &[Setting],
    ) -> Result<()> {
        // Only the extra config words mean the same beside a generic code as beside a native one.
        if let Some(setting) = settings
            .iter()
            .find(|s| s.key == "config" || Field::whole_word(s.key).is_none())
        {
            let alias = native_alias(&event.pmu, generic)?.ok_or_else(|| {
                Diagnostic::new(format!(
                    "`{}` needs a native event, and this one is generic",
                    setting.key
                ))
            })?;
            return self.start_from(event, Base::Alias(alias), settings);
        }
        (event.attr, event.generic) = (generic.attr(), Some(generic));
        if generic.needs_core() && self.machine.is_hybrid() {
            event.attr = event.attr.aimed_at(event.pmu.kind);
        }
        match generic {
            Generic::Tool(_) => event.quantity.unit = "ns".to_owned(),
            _ if generic.is_clock() => {
                (event.quantity.scale, event.quantity.unit) = (1e-6, "msec".to_owned())
            }
            _ => {}
        }
        Ok(())
    }
}

impl Event {
    /// A generic hardware event under its PMU's own code, if that is published, so that equal events look equal.
    pub fn into_native(mut self) -> Result<Self> {
        let generic = self.generic.filter(|_| self.attr.kind == PmuType::HARDWARE);
        if let Some(alias) = generic
            .map(|generic| native_alias(&self.pmu, generic))
            .transpose()?
            .flatten()
        {
            self.attr.kind = self.pmu.kind;
            self.attr.config[0] = defined_config(&self.pmu, &alias.terms, &[])?[0];
        }
        Ok(self)
    }
}

fn native_alias(pmu: &Pmu, generic: Generic) -> Result<Option<Alias>> {
    generic
        .native_aliases()
        .find(|name| pmu.has_alias(name))
        .map_or(Ok(None), |name| pmu.alias(name))
}

/// The bits of an alias or table entry, less the fields that the user's `settings` replace.
fn defined_config(pmu: &Pmu, definition: &str, settings: &[Setting]) -> Result<ConfigWords> {
    let in_definition =
        |error: Diagnostic| error.context(format_args!("its definition on {}", pmu.name));
    let mut config = ConfigWords::default();
    for term in parse_terms(definition).map_err(in_definition)? {
        if term.key == "period" || settings.iter().any(|setting| setting.key == term.key) {
            continue;
        }
        if term.value == Some("?") {
            return Err(Diagnostic::new(format!(
                "this event needs a value for `{0}`: add {0}=N to its terms",
                term.key
            )));
        }
        match field_of(pmu, term.key)? {
            Some(field) => field.deposit(
                defined_value(field, &term).map_err(in_definition)?,
                &mut config,
            ),
            None if term.value.and_then(parse_number) == Some(0) => {}
            None => {
                return Err(in_definition(Diagnostic::new(format!(
                    "the kernel's driver has no field `{}`",
                    term.key
                ))));
            }
        }
    }
    let fields = settings
        .iter()
        .filter(|setting| Field::whole_word(setting.key).is_none());
    fields.for_each(|setting| setting.field.clear(&mut config));
    Ok(config)
}

fn defined_value(field: Field, term: &Term) -> Result<u64> {
    let value = term
        .value
        .map_or(Some(1), parse_number)
        .filter(|&value| value <= field.maximum());
    value.ok_or_else(|| {
        Diagnostic::new(format!(
            "the value of `{}` does not fit the field",
            term.key
        ))
    })
}

fn field_of(pmu: &Pmu, key: &str) -> Result<Option<Field>> {
    Field::whole_word(key).map_or_else(|| pmu.field(key), |word| Ok(Some(word)))
}

fn field_value<'a>(field: Field, term: &Term<'a>) -> Encoded<'a, u64> {
    let maximum = field.maximum();
    if maximum == 1 && term.value.is_none() {
        return Ok(1);
    }
    let text = required(term)?;
    let too_big = || {
        invalid(
            text,
            format!(
                "the value of `{}` is too big: its maximum is {maximum} ({maximum:#x})",
                term.key
            ),
        )
    };
    Some(number(text)?)
        .filter(|&value| value <= maximum)
        .ok_or_else(too_big)
}

fn required<'a>(term: &Term<'a>) -> Encoded<'a, &'a str> {
    term.value.ok_or_else(|| {
        invalid(
            term.key,
            format!("`{0}` needs a value, as in {0}=1", term.key),
        )
    })
}

fn number(text: &str) -> Encoded<'_, u64> {
    let cause = || format!("`{text}` is not a decimal or 0x number of at most 64 bits");
    parse_number(text).ok_or_else(|| invalid(text, cause()))
}

fn flag<'a>(term: &Term<'a>) -> Encoded<'a, bool> {
    match term.value.map_or(Ok(1), number)? {
        value @ (0 | 1) => Ok(value == 1),
        _ => Err(invalid(
            term.key,
            format!("`{}` is either 0 or 1", term.key),
        )),
    }
}
