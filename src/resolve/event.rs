//! What a spec resolves to: one encoded event for each PMU that it matches.

use std::ops::RangeInclusive;
use std::rc::Rc;

use super::definition::{encode_definition, native_alias};
use super::generic::{Generic, Tool};
use crate::attr::{Attr, Exclude, PmuType};
use crate::cpus::CpuSet;
use crate::diag::Result;
use crate::machine::{Pmu, ProbeTarget, Sensor};
use crate::spec::{MAX_PRECISION, Modifiers};
use crate::stream::Merging;
use crate::tables::EventDef;

/// The config of Intel's `slots` event: `INTEL_TD_SLOTS`.
const SLOTS_CONFIG: u64 = 0x400;
/// The umasks of the `topdown-*` events, from `INTEL_TD_METRIC_RETIRING` on. Their event code is 0.
const TOPDOWN_UMASKS: RangeInclusive<u64> = 0x80..=0x87;

/// One event as the user named it, on all the PMUs that it matches.
#[derive(Clone, Debug)]
pub struct ResolvedSpec {
    /// The name of the row that sums the events.
    pub name: String,
    /// The spec as typed. It differs from `name` if it has a `name=` term.
    pub typed: String,
    /// Never empty.
    pub events: Vec<Event>,
    pub merging: Merging,
    /// The `X` modifier: stay in the group as typed.
    pub keep_group: bool,
}

/// An event of one PMU, ready to be opened.
#[derive(Clone, Debug)]
pub struct Event {
    pub pmu: Rc<Pmu>,
    /// The row's name when PMUs are shown apart.
    pub label: String,
    pub attr: Attr,
    pub quantity: Quantity,
    /// The generic event that the spec named, if it named one.
    pub generic: Option<Generic>,
    /// The table entry that gave the encoding.
    pub definition: Option<Rc<EventDef>>,
    /// The function or static probe whose hits are counted. The id of a uprobe on it will replace `attr.config`.
    pub probe: Option<ProbeTarget>,
    /// From `cpu=` terms.
    pub cpus: Option<CpuSet>,
    /// From an `inherit` or `no-inherit` term.
    pub inherit: Option<bool>,
    /// A tracepoint's `--filter`.
    pub filter: Option<String>,
    /// The spec or its group has `u`, `k` or `h`, which `--all-user` and `--all-kernel` must not undo.
    pub has_own_mode: bool,
    /// The `P` modifier: the precision may be lowered until the kernel accepts it.
    pub highest_precision: bool,
}

/// What a count means.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantity {
    /// Empty for a plain count.
    pub unit: String,
    /// A count times `scale` is in `unit`.
    pub scale: f64,
    /// A level, such as a temperature, and not a running total.
    pub gauge: bool,
    /// Every CPU of a package reports the same count.
    pub per_package: bool,
    /// The `percore` term: the threads of a core share a row.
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
            probe: None,
            cpus: None,
            inherit: None,
            filter: None,
            has_own_mode: false,
            highest_precision: false,
        }
    }

    /// What evstat measures itself for this event, if the kernel does not count it.
    pub fn tool(&self) -> Option<Tool> {
        match self.generic {
            Some(Generic::Tool(tool)) => Some(tool),
            _ => self.pmu.sensor_chip().map(|_| Tool::Sensor),
        }
    }

    /// Whether its PMU is in the kernel's software context, and so takes no hardware counter and
    /// may join a group of any other PMU (`is_software_event` in include/linux/perf_event.h).
    pub fn is_software(&self) -> bool {
        matches!(
            self.attr.kind,
            PmuType::SOFTWARE | PmuType::TRACEPOINT | PmuType::BREAKPOINT
        ) || matches!(self.pmu.name.as_str(), "msr" | "uprobe" | "kprobe")
    }

    /// Whether it can be limited to a privilege level. Uncore, `msr` and `power` PMUs refuse the
    /// `exclude_*` bits (`PERF_PMU_CAP_NO_EXCLUDE`).
    pub fn takes_exclude_bits(&self) -> bool {
        self.pmu.is_core() || self.attr.kind <= PmuType::BREAKPOINT
    }

    /// The hwmon sensor that it reads, if it reads one.
    pub fn sensor(&self) -> Option<&Sensor> {
        self.pmu.sensor_chip()?.sensor(self.attr.config[0])
    }

    /// Gives a generic hardware event its PMU's own code, if sysfs publishes that, so that equal
    /// events have equal encodings. Other events are unchanged.
    pub fn into_native(mut self) -> Result<Self> {
        if self.attr.kind == PmuType::HARDWARE
            && let Some(generic) = self.generic
            && let Some(alias) = native_alias(&self.pmu, generic)?
        {
            self.attr.kind = self.pmu.kind;
            self.attr.config[0] = encode_definition(&self.pmu, &alias.terms, &[])?[0];
        }
        Ok(self)
    }

    /// Whether this is Intel's `slots` event.
    pub fn is_slots(&self) -> bool {
        self.core_config() == Some(SLOTS_CONFIG) && self.pmu.has_alias("slots")
    }

    /// Whether this is one of Intel's `topdown-*` events, a fraction of the slots.
    /// `intel_pmu_hw_config` accepts those only in a group that `slots` leads.
    pub fn is_topdown_fraction(&self) -> bool {
        let is_fraction =
            |config: u64| config & 0xff == 0 && TOPDOWN_UMASKS.contains(&(config >> 8));
        self.core_config().is_some_and(is_fraction) && self.pmu.has_alias("slots")
    }

    /// Whether this is `slots` or a fraction of them.
    pub fn is_topdown(&self) -> bool {
        self.is_slots() || self.is_topdown_fraction()
    }

    /// The `slots` event that can lead this one. On a `hybrid` CPU its label names the PMU.
    pub fn slots_leader(&self, hybrid: bool) -> ResolvedSpec {
        let (label, merging) = if hybrid {
            (format!("{}/slots/", self.pmu.name), Merging::ByCoreType)
        } else {
            ("slots".to_owned(), Merging::Summed)
        };

        let mut slots = Self::new(&self.pmu, Attr::new(self.pmu.kind, SLOTS_CONFIG));
        slots.label = label.clone();
        slots.attr.exclude = self.attr.exclude;
        slots.attr.inherit = self.attr.inherit;
        slots.has_own_mode = self.has_own_mode;
        slots.cpus = self.cpus.clone();
        slots.inherit = self.inherit;

        ResolvedSpec {
            name: "slots".to_owned(),
            typed: label,
            events: vec![slots],
            merging,
            keep_group: false,
        }
    }

    pub(super) fn apply_modifiers(&mut self, modifiers: &Modifiers) {
        // Naming any mode excludes those that are not named.
        let names_mode = modifiers.user || modifiers.kernel || modifiers.hypervisor;
        self.has_own_mode = names_mode;
        self.attr.exclude = Exclude {
            user: names_mode && !modifiers.user,
            kernel: names_mode && !modifiers.kernel,
            hypervisor: names_mode && !modifiers.hypervisor,
            idle: modifiers.non_idle,
            host: modifiers.guest && !modifiers.host,
            guest: modifiers.host && !modifiers.guest,
        };

        self.attr.pinned = modifiers.pinned;
        self.attr.exclusive = modifiers.exclusive;

        self.highest_precision = modifiers.highest_precision;
        self.attr.precision = if modifiers.highest_precision {
            self.max_precision()
        } else {
            modifiers.precision
        };
    }

    fn max_precision(&self) -> u8 {
        let stated = self.pmu.attribute("caps/max_precise");
        let precision = stated.and_then(|text| text.parse().ok()).unwrap_or(0);
        MAX_PRECISION.min(precision)
    }

    /// `config`, if this is a core event in its PMU's own encoding.
    fn core_config(&self) -> Option<u64> {
        (self.attr.kind == self.pmu.kind && self.pmu.is_core()).then_some(self.attr.config[0])
    }
}
