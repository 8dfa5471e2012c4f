//! What a spec resolves to: a request, with one encoded event for each PMU that answers it.

use std::rc::Rc;

use super::{Generic, Tool};
use crate::attr::{Attr, Exclude};
use crate::cpus::CpuSet;
use crate::machine::{Function, Pmu};
use crate::spec::Modifiers;
use crate::stream::Merging;
use crate::tables::EventDef;

const SLOTS: u64 = 0x400;
const TOPDOWN_FRACTIONS: std::ops::RangeInclusive<u64> = 0x80..=0x87;

/// One event as the user named it.
#[derive(Clone, Debug)]
pub struct ResolvedSpec {
    pub name: String,
    /// The spec, which a `name=` term keeps out of `name`.
    pub typed: String,
    /// Never empty.
    pub events: Vec<Event>,
    pub merging: Merging,
    /// The `X` modifier: stay in the group as typed.
    pub keep_group: bool,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub pmu: Rc<Pmu>,
    /// The row's name when PMUs are shown apart.
    pub label: String,
    pub attr: Attr,
    pub quantity: Quantity,
    pub generic: Option<Generic>,
    /// The table entry that gave the encoding.
    pub definition: Option<Rc<EventDef>>,
    /// A probe on this function stands in for `attr.config`.
    pub function: Option<Function>,
    /// From `cpu=` terms.
    pub cpus: Option<CpuSet>,
    /// From an `inherit` or `no-inherit` term.
    pub inherit: Option<bool>,
    pub filter: Option<String>,
    /// The precision may be lowered until the kernel accepts it.
    pub highest_precision: bool,
}

/// What a count means.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantity {
    pub unit: String,
    pub scale: f64,
    /// A level, such as a temperature, and not a running total.
    pub gauge: bool,
    /// Every CPU of a package reports the same count.
    pub per_package: bool,
    /// The threads of a core share a row.
    pub per_core: bool,
}

impl Default for Quantity {
    fn default() -> Self {
        Self {
            unit: String::new(),
            scale: 1.0,
            gauge: false,
            per_package: false,
            per_core: false,
        }
    }
}

impl Event {
    pub(super) fn new(pmu: &Rc<Pmu>, attr: Attr) -> Self {
        Self {
            pmu: pmu.clone(),
            label: String::new(),
            attr,
            quantity: Quantity::default(),
            generic: None,
            definition: None,
            function: None,
            cpus: None,
            inherit: None,
            filter: None,
            highest_precision: false,
        }
    }

    pub fn tool(&self) -> Option<Tool> {
        match self.generic {
            Some(Generic::Tool(tool)) => Some(tool),
            _ => None,
        }
    }

    fn native_code(&self) -> Option<u64> {
        (self.attr.kind == self.pmu.kind && self.pmu.is_core()).then_some(self.attr.config[0])
    }

    pub fn is_slots(&self) -> bool {
        self.native_code() == Some(SLOTS) && self.pmu.has_alias("slots")
    }

    /// `slots`, or an event that cannot leave its group.
    pub fn is_topdown(&self) -> bool {
        self.is_slots() || self.is_topdown_fraction()
    }

    /// A share of the pipeline slots, which Intel's cores report only in a group that `slots` leads.
    pub fn is_topdown_fraction(&self) -> bool {
        let is_fraction = |code: u64| code & 0xff == 0 && TOPDOWN_FRACTIONS.contains(&(code >> 8));
        self.native_code().is_some_and(is_fraction) && self.pmu.has_alias("slots")
    }

    /// The `slots` event that can lead this one.
    pub fn slots_leader(&self, hybrid: bool) -> ResolvedSpec {
        let attr = Attr {
            exclude: self.attr.exclude,
            inherit: self.attr.inherit,
            ..Attr::new(self.pmu.kind, SLOTS)
        };
        let label = if hybrid {
            format!("{}/slots/", self.pmu.name)
        } else {
            "slots".to_owned()
        };
        let event = Self {
            label,
            cpus: self.cpus.clone(),
            inherit: self.inherit,
            ..Self::new(&self.pmu, attr)
        };
        let merging = if hybrid {
            Merging::ByCoreType
        } else {
            Merging::Summed
        };
        ResolvedSpec {
            name: "slots".to_owned(),
            typed: event.label.clone(),
            events: vec![event],
            merging,
            keep_group: false,
        }
    }

    pub(super) fn apply(&mut self, modifiers: &Modifiers) {
        let any_ring = modifiers.user || modifiers.kernel || modifiers.hypervisor;
        self.attr.exclude = Exclude {
            user: any_ring && !modifiers.user,
            kernel: any_ring && !modifiers.kernel,
            hypervisor: any_ring && !modifiers.hypervisor,
            idle: modifiers.non_idle,
            host: modifiers.guest && !modifiers.host,
            guest: modifiers.host && !modifiers.guest,
        };
        (self.attr.pinned, self.attr.exclusive) = (modifiers.pinned, modifiers.exclusive);
        self.highest_precision = modifiers.highest_precision;
        self.attr.precision = match modifiers.highest_precision {
            true => self
                .pmu
                .attribute("caps/max_precise")
                .and_then(|most| most.parse().ok())
                .unwrap_or(0)
                .min(3),
            false => modifiers.precision,
        };
    }
}
