//! From a parsed spec to encoded events: finds the PMUs that a name stands for and asks each to
//! encode the terms. Tables are opened only for a name that sysfs does not explain.

mod direct;
mod encode;
mod event;
mod explain;
pub mod generic;
mod pmus;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;

pub use encode::BUILT_IN_TERMS;
use encode::{Base, Encoded, Reason, Refusal, blame, raw_code};
pub use event::{Event, Quantity, ResolvedSpec};
pub use explain::NO_HARDWARE_PMU;
pub use generic::{Generic, Tool};
pub use pmus::{PmuMatch, PmuPattern};

use crate::attr::PmuType;
use crate::diag::{Diagnostic, Result};
use crate::machine::{Machine, Pmu};
use crate::spec::{self, EventSpec, Head, Item, Term};
use crate::stream::Merging;
use crate::tables::{self, EventDef, MetricDef, Sources, Tables};

/// The number that perf gives to the PMU of the times it measures itself.
const TOOL_TYPE: PmuType = PmuType(0xffff_fffe);

pub struct Resolver<'m> {
    pub machine: &'m Machine,
    sources: &'m Sources,
    tables: OnceCell<Result<Tables>>,
    definitions: RefCell<HashMap<String, Rc<[EventDef]>>>,
    only: Option<PmuFilter>,
}

/// Narrows the names that match several PMUs.
#[derive(Clone, Debug)]
pub enum PmuFilter {
    /// Of the core PMUs, only this one.
    CoreType(String),
    /// Of the hardware PMUs, only those that match this pattern.
    Pattern(String),
}

/// The events that answer a name, and how they were found.
struct Found {
    events: Vec<Event>,
    /// The name was an event's, not a PMU's.
    by_event_name: bool,
}

pub fn defines(definition: &EventDef, pmu: &Pmu) -> bool {
    applies_to(definition.pmu.as_deref(), definition.compat.as_deref(), pmu)
}

/// Whether a table entry with this `Unit` and `Compat` is meant for `pmu`.
pub fn applies_to(unit: Option<&str>, compat: Option<&str>, pmu: &Pmu) -> bool {
    unit.map_or_else(
        || pmu.is_core(),
        |unit| tables::unit_covers(unit, &pmu.name),
    ) && compat.is_none_or(|pattern| {
        pmu.attribute("identifier")
            .is_some_and(|id| tables::compat_matches(pattern, &id))
    })
}

impl<'m> Resolver<'m> {
    pub fn new(machine: &'m Machine, sources: &'m Sources) -> Self {
        Self {
            machine,
            sources,
            tables: OnceCell::new(),
            definitions: RefCell::default(),
            only: None,
        }
    }

    pub fn set_pmu_filter(&mut self, filter: PmuFilter) -> Result<()> {
        let (typed, candidates) = match &filter {
            PmuFilter::CoreType(typed) => (typed, self.machine.cores().to_vec()),
            PmuFilter::Pattern(typed) => (typed, self.machine.pmus().collect()),
        };
        let names = Vec::from_iter(candidates.iter().map(|pmu| pmu.name.as_str()));
        let none = Diagnostic::new(match names.is_empty() {
            true => format!("no PMU matches `{typed}`: this machine has no core PMU"),
            false => format!("no PMU matches `{typed}`; there are: {}", names.join(", ")),
        });
        self.only = Some(filter);
        if candidates.iter().any(|pmu| self.passes_filter(pmu)) {
            Ok(())
        } else {
            Err(none)
        }
    }

    pub fn passes_filter(&self, pmu: &Pmu) -> bool {
        match &self.only {
            None => true,
            Some(PmuFilter::CoreType(kind)) => {
                !pmu.is_core() || pmu.name == *kind || pmu.name.strip_prefix("cpu_") == Some(kind)
            }
            Some(PmuFilter::Pattern(pattern)) => {
                PmuPattern::new(pattern, PmuMatch::Instances).matches(&pmu.name)
            }
        }
    }

    pub fn tables(&self) -> Result<&Tables> {
        self.tables
            .get_or_init(|| Tables::open(self.sources, &self.machine.models()))
            .as_ref()
            .map_err(Clone::clone)
    }

    /// The entries that had to be skipped in the tables, if these were opened.
    pub fn table_problems(&self) -> Vec<Diagnostic> {
        self.tables
            .get()
            .into_iter()
            .flatten()
            .flat_map(Tables::problems)
            .collect()
    }

    pub fn add_metrics(&mut self, metrics: &[MetricDef]) -> Result<()> {
        self.tables()?;
        if let Some(Ok(tables)) = self.tables.get_mut() {
            tables.add_metrics(metrics);
        }
        Ok(())
    }

    fn definitions(&self, name: &str) -> Result<Rc<[EventDef]>> {
        if let Some(known) = self.definitions.borrow().get(name) {
            return Ok(known.clone());
        }
        let found: Rc<[EventDef]> = self.tables()?.events_named(name).into();
        self.definitions
            .borrow_mut()
            .insert(name.to_owned(), found.clone());
        Ok(found)
    }

    /// Resolves one event of `source`. A tracepoint pattern gives a request for each match.
    pub fn resolve(&self, source: &str, spec: &EventSpec) -> Result<Vec<ResolvedSpec>> {
        self.requests(spec)
            .map_err(|refusal| self.explain(source, spec, refusal))
    }

    /// Resolves text that holds a single event, or says nothing of why it cannot.
    pub fn lookup(&self, text: &str) -> Option<ResolvedSpec> {
        match &spec::parse(text).ok()?[..] {
            [Item::Event(spec)] => self
                .requests(spec)
                .ok()
                .filter(|found| found.len() == 1)?
                .pop(),
            _ => None,
        }
    }

    fn requests<'a>(&self, spec: &EventSpec<'a>) -> Encoded<'a, Vec<ResolvedSpec>> {
        let found = match spec.head {
            Head::Name(name) => self.named(name, spec)?,
            Head::Tracepoint { system, event } => return self.tracepoints(system, event, spec),
            _ => Found {
                events: vec![self.spelled_out(spec)?],
                by_event_name: false,
            },
        };
        Ok(vec![self.request(spec, spec.text, found)])
    }

    /// The first reading of `name` under which some PMU accepts the terms wins.
    fn named<'a>(&self, name: &'a str, spec: &EventSpec<'a>) -> Encoded<'a, Found> {
        let terms = spec.term_list();
        if spec.terms.is_none() {
            return self.as_event(name, terms)?.ok_or(Refusal {
                culprit: name,
                reason: Reason::NoSuchEvent,
            });
        }
        let mut refusal = None;
        let mut attempt = |pmus: Vec<Rc<Pmu>>| {
            let events = accepted(
                pmus.iter().map(|pmu| self.encode(pmu, None, terms)),
                &mut refusal,
            );
            (!events.is_empty()).then_some(Found {
                events,
                by_event_name: false,
            })
        };
        let exact = if name == "tool" {
            Some(Pmu::built_in(name, TOOL_TYPE))
        } else {
            self.machine.pmu(name)
        };
        let by_name = attempt(Vec::from_iter(exact))
            .or_else(|| attempt(self.matching(name, PmuMatch::Instances)));
        let is_generic = Generic::named(name).is_some();
        if let Some(found) = by_name.or_else(|| {
            if is_generic {
                None
            } else {
                attempt(self.by_other_name(name))
            }
        }) {
            return Ok(found);
        }
        let as_event = match self.as_event(name, terms) {
            Ok(Some(found)) => return Ok(found),
            other => other.err(),
        };
        let by_prefix = attempt(self.matching(name, PmuMatch::Prefix));
        by_prefix.ok_or_else(|| {
            as_event.or(refusal).unwrap_or(Refusal {
                culprit: name,
                reason: Reason::NoSuchPmu,
            })
        })
    }

    fn matching(&self, name: &str, how: PmuMatch) -> Vec<Rc<Pmu>> {
        let pattern = PmuPattern::new(name, how);
        let names = self
            .machine
            .pmu_names()
            .iter()
            .filter(|name| pattern.matches(name));
        names
            .filter_map(|name| self.machine.pmu(name))
            .filter(|pmu| self.passes_filter(pmu))
            .collect()
    }

    /// PMUs also answer to the name in their `alias` file.
    fn by_other_name(&self, name: &str) -> Vec<Rc<Pmu>> {
        let pattern = PmuPattern::new(name, PmuMatch::Instances);
        let others = self
            .machine
            .pmus()
            .filter_map(|pmu| Some((pmu.attribute("alias")?, pmu)));
        let (exact, instances): (Vec<_>, Vec<_>) = others
            .filter(|(other, pmu)| pattern.matches(other) && self.passes_filter(pmu))
            .partition(|(other, _)| other == name);
        (if exact.is_empty() { instances } else { exact })
            .into_iter()
            .map(|(_, pmu)| pmu)
            .collect()
    }

    /// `name` as an event, on every PMU that has it. `None` if none has.
    fn as_event<'a>(&self, name: &'a str, terms: &[Term<'a>]) -> Encoded<'a, Option<Found>> {
        let homes = self.homes(name).map_err(blame(name))?;
        let mut refusal = None;
        let events = accepted(
            homes
                .into_iter()
                .map(|(pmu, base)| self.encode(&pmu, Some((name, base)), terms)),
            &mut refusal,
        );
        if events.is_empty() {
            refusal.map_or(Ok(None), Err)
        } else {
            Ok(Some(Found {
                events,
                by_event_name: true,
            }))
        }
    }

    /// The PMUs that have an event called `name`, each with what it is there.
    fn homes(&self, name: &str) -> Result<Vec<(Rc<Pmu>, Base)>> {
        let cores = || {
            self.machine
                .cores_or_stand_in()
                .into_iter()
                .filter(|pmu| self.passes_filter(pmu))
        };
        let raw = |code| {
            // The bare raw type belongs to one core PMU, if any has it.
            let owned = cores().any(|pmu| pmu.kind == PmuType::RAW);
            cores()
                .filter(|pmu| !owned || pmu.kind == PmuType::RAW)
                .map(|pmu| (pmu, Base::Raw(code)))
                .collect()
        };
        if let Some(generic) = Generic::named(name) {
            let pmus = match generic {
                Generic::Software(_) => vec![Pmu::built_in("software", PmuType::SOFTWARE)],
                Generic::Tool(_) => vec![Pmu::built_in("tool", TOOL_TYPE)],
                _ => cores().collect(),
            };
            return Ok(pmus
                .into_iter()
                .map(|pmu| (pmu, Base::Generic(generic)))
                .collect());
        }
        if let Some(code) = raw_code(name).filter(|_| name.contains(|c: char| c.is_ascii_digit())) {
            return Ok(raw(code));
        }
        let homes = self.published(name)?;
        Ok(raw_code(name)
            .filter(|_| homes.is_empty())
            .map_or(homes, raw))
    }

    fn published(&self, name: &str) -> Result<Vec<(Rc<Pmu>, Base)>> {
        let definitions = self.definitions(name)?;
        let cores = self.machine.cores();
        // Some names are the cores' alone, and need no look at hundreds of other PMUs: drivers put no
        // dot in an alias, and only on Arm, where aliases have underscores, do caches share the cores'.
        let on_cores = match name.contains('.') {
            true => {
                !definitions.is_empty()
                    && definitions
                        .iter()
                        .all(|definition| definition.pmu.is_none())
            }
            false => !name.contains('_') && cores.iter().any(|pmu| pmu.has_alias(name)),
        };
        let pmus = if on_cores {
            cores.to_vec()
        } else {
            self.machine.pmus().collect()
        };
        let mut homes = Vec::new();
        for pmu in pmus.into_iter().filter(|pmu| self.passes_filter(pmu)) {
            let defined = definitions
                .iter()
                .find(|definition| defines(definition, &pmu))
                .cloned()
                .map(Base::Table);
            let base = match defined {
                None if definitions.is_empty() || !name.contains('.') => {
                    pmu.alias(name)?.map(Base::Alias)
                }
                defined => defined,
            };
            homes.extend(base.map(|base| (pmu, base)));
        }
        Ok(homes)
    }

    /// Names the request and its events, and decides whether they may be summed.
    fn request(
        &self,
        spec: &EventSpec,
        typed: &str,
        Found {
            mut events,
            by_event_name,
        }: Found,
    ) -> ResolvedSpec {
        let given = spec
            .term_list()
            .iter()
            .rev()
            .find(|term| term.key == "name")
            .and_then(|term| term.value);
        let on_core_types =
            events.iter().all(|event| event.pmu.is_core()) && self.machine.is_hybrid();
        let alike = |a: &Event, b: &Event| {
            (&a.quantity.unit, a.quantity.scale) == (&b.quantity.unit, b.quantity.scale)
                && (!by_event_name || a.pmu.base_name() == b.pmu.base_name())
        };
        let merging = if on_core_types {
            Merging::ByCoreType
        } else if events.windows(2).all(|pair| alike(&pair[0], &pair[1])) {
            Merging::Summed
        } else {
            Merging::Never
        };
        let is_qualified = events.len() > 1 || (on_core_types && by_event_name);
        let head = match spec.head {
            Head::Name(name) if by_event_name => name,
            _ => "",
        };
        let inside = [head, spec.terms.as_ref().map_or("", |terms| terms.text)];
        let inside = Vec::from_iter(inside.into_iter().filter(|part| !part.is_empty())).join(",");
        let name = given.unwrap_or(typed).to_owned();
        for event in &mut events {
            event.apply(&spec.modifiers);
            event.label = match is_qualified && given.is_none() {
                true => format!("{}/{inside}/{}", event.pmu.name, spec.modifier_text),
                false => name.clone(),
            };
        }
        ResolvedSpec {
            name,
            typed: typed.to_owned(),
            events,
            merging,
            keep_group: spec.modifiers.keep_group,
        }
    }
}

/// The events that were encoded. Of the refusals, keeps the first from a PMU that knew the names.
fn accepted<'a>(
    attempts: impl Iterator<Item = Encoded<'a, Event>>,
    kept: &mut Option<Refusal<'a>>,
) -> Vec<Event> {
    let is_unknown = |refusal: &Refusal| matches!(refusal.reason, Reason::Unknown(_));
    let mut events = Vec::new();
    for attempt in attempts {
        match attempt {
            Ok(event) => events.push(event),
            Err(refusal)
                if kept
                    .as_ref()
                    .is_none_or(|kept| is_unknown(kept) && !is_unknown(&refusal)) =>
            {
                *kept = Some(refusal);
            }
            Err(_) => {}
        }
    }
    events
}
