//! The messages for specs that do not resolve. Only this path lists every name on the machine.

use super::encode::{Reason, Refusal, blame};
use super::generic::{NAMED, cache_names};
use super::{BUILT_IN_TERMS, Resolver, defines};
use crate::diag::Diagnostic;
use crate::machine::Pmu;
use crate::spec::{EventSpec, MODIFIER_LIST, Term};
use crate::syntax::span_of;

/// Parts of the names of PMUs that people ask for, and the kernel module that provides each.
const DRIVERS: [(&str, &str); 11] = [
    ("cstate", "intel_cstate"),
    ("amd_", "amd_uncore"),
    ("power", "rapl"),
    ("imc", "intel_uncore"),
    ("cha", "intel_uncore"),
    ("upi", "intel_uncore"),
    ("uncore", "intel_uncore"),
    ("arm_cmn", "arm_cmn"),
    ("arm_dsu", "arm_dsu_pmu"),
    ("arm_spe", "arm_spe_pmu"),
    ("smmuv3", "arm_smmuv3_pmu"),
];

pub const NO_HARDWARE_PMU: &str =
    "this machine has no hardware PMU, as is usual in a virtual machine";

impl Resolver<'_> {
    pub(super) fn explain(&self, source: &str, spec: &EventSpec, refusal: Refusal) -> Diagnostic {
        let culprit = refusal.culprit;
        let error = match refusal.reason {
            Reason::Unknown(pmu) => self.unknown_term(&pmu, culprit, spec),
            Reason::NoSuchEvent => self.unknown_event(culprit),
            Reason::NoSuchPmu => self.unknown_pmu(culprit, spec.term_list()),
            Reason::Invalid(error) => error,
        };
        error.at(source, span_of(source, culprit))
    }

    fn unknown_term(&self, pmu: &Pmu, culprit: &str, spec: &EventSpec) -> Diagnostic {
        let error = Diagnostic::new(format!(
            "{} has no field or event called `{culprit}`",
            pmu.name
        ));
        let fields = pmu.field_names();
        let has_value = spec
            .term_list()
            .iter()
            .any(|term| term.key == culprit && term.value.is_some());
        let events = if has_value {
            Vec::new()
        } else {
            self.event_names_on(pmu)
        };
        let terms = fields.iter().map(String::as_str).chain(BUILT_IN_TERMS);
        let error = error.suggest(culprit, terms.chain(events.iter().map(String::as_str)));
        let error = match fields.is_empty() {
            true => error.hint(format!("every event takes: {}", BUILT_IN_TERMS.join(", "))),
            false => error.hint(format!(
                "the fields of {} are: {}",
                pmu.name,
                fields.join(", ")
            )),
        };
        if has_value {
            error
        } else {
            error.hint(format!(
                "`evstat list --unit {}` shows its events",
                pmu.name
            ))
        }
    }

    fn event_names_on(&self, pmu: &Pmu) -> Vec<String> {
        let defined = self
            .tables()
            .map(|tables| tables.events())
            .unwrap_or_default();
        let defined = defined
            .into_iter()
            .filter(|definition| defines(definition, pmu))
            .map(|definition| definition.name);
        pmu.alias_names()
            .map(str::to_owned)
            .chain(defined)
            .collect()
    }

    fn unknown_event(&self, name: &str) -> Diagnostic {
        if let Some(definition) = self
            .definitions(name)
            .ok()
            .as_deref()
            .and_then(<[_]>::first)
        {
            let pmu = definition.pmu.as_deref().unwrap_or("cpu");
            let error = Diagnostic::new(format!(
                "`{name}` is an event of the PMU {pmu}, which is not available"
            ));
            return self.why_absent(pmu, error);
        }
        if self.machine.pmu(name).is_some() {
            return Diagnostic::new(format!("`{name}` is a PMU, not an event"))
                .hint(format!("write {name}/EVENT/"));
        }
        let is_meant = |tracepoint: &String| {
            tracepoint
                .split_once(':')
                .is_some_and(|(_, own)| own == name)
        };
        if let Some(tracepoint) = self
            .machine
            .tracefs()
            .ok()
            .and_then(|tracefs| tracefs.names().find(is_meant))
        {
            return Diagnostic::new(format!("unknown event `{name}`"))
                .hint(format!("did you mean {tracepoint}?"));
        }
        let generic = NAMED
            .iter()
            .flat_map(|known| known.names)
            .map(|name| name.to_string())
            .chain(cache_names());
        let aliases = self
            .machine
            .pmus()
            .flat_map(|pmu| Vec::from_iter(pmu.alias_names().map(str::to_owned)));
        let defined = self
            .tables()
            .map(|tables| tables.events())
            .unwrap_or_default()
            .into_iter()
            .map(|event| event.name);
        let error = Diagnostic::new(format!("unknown event `{name}`"))
            .suggest(name, generic.chain(aliases).chain(defined));
        match self
            .tables()
            .is_ok_and(|tables| !tables.metrics_named(name).is_empty())
        {
            true => error.hint(format!("it is a metric: use -M {name}")),
            // A near miss of a name that exists needs no word about missing hardware.
            false if error.has_hints() && self.machine.cores().is_empty() => error,
            false => {
                self.with_table_advice(error.hint("`evstat list` shows the events of this machine"))
            }
        }
    }

    /// A table's formula names events that the user never typed, so a missing PMU is named first.
    pub fn blame_missing_pmu(&self, error: Diagnostic, metric: &str) -> Diagnostic {
        if !error.hints().iter().any(|hint| hint == NO_HARDWARE_PMU) {
            return error;
        }
        Diagnostic::new(format!("cannot compute {metric}: {NO_HARDWARE_PMU}"))
            .hint(error.message())
            .hint("software events and tracepoints need none; `evstat doctor` says what can be counted")
    }

    /// Adds why a hardware name may be unknown: there is no PMU, or only the built-in tables.
    pub fn with_table_advice(&self, error: Diagnostic) -> Diagnostic {
        if self.machine.cores().is_empty() {
            return error.hint(NO_HARDWARE_PMU);
        }
        if self.tables().is_ok_and(|tables| tables.has_vendor_tables()) {
            return error;
        }
        error.hint("for all of this CPU's names, install the tables of a Linux source archive: evstat tables install linux-X.Y.tar.xz")
    }

    fn unknown_pmu(&self, name: &str, terms: &[Term]) -> Diagnostic {
        if terms
            .iter()
            .all(|term| term.key != "event" && term.value.is_some())
            && !name.contains(['*', '?', '['])
        {
            let as_event = self.unknown_event(name).context("no such PMU");
            return self.why_absent(name, as_event.suggest(name, self.machine.pmu_names()));
        }
        let families = self
            .machine
            .pmus()
            .map(|pmu| pmu.base_name().trim_start_matches("uncore_").to_owned());
        let error = Diagnostic::new(format!("no PMU matches `{name}`"));
        self.why_absent(
            name,
            error.suggest(
                name,
                families.chain(self.machine.pmu_names().iter().cloned()),
            ),
        )
    }

    fn why_absent(&self, pmu: &str, error: Diagnostic) -> Diagnostic {
        let driver = DRIVERS
            .iter()
            .find(|(part, _)| pmu.contains(part))
            .map(|(_, driver)| driver);
        match driver {
            _ if self.only.is_some() => {
                error.hint("--cputype or --pmu-filter may have left it out")
            }
            _ if self.machine.cores().is_empty()
                && (driver.is_some() || pmu.starts_with("cpu")) =>
            {
                error.hint(NO_HARDWARE_PMU)
            }
            Some(driver) => error.hint(format!(
                "if the hardware has it, load its driver: sudo modprobe {driver}"
            )),
            None => error,
        }
    }

    pub(super) fn unknown_tracepoint<'a>(
        &self,
        system: &'a str,
        event: &'a str,
        spec: &EventSpec<'a>,
        tracefs_error: Option<Diagnostic>,
    ) -> Refusal<'a> {
        if event.len() <= 4 && self.homes(system).is_ok_and(|homes| !homes.is_empty()) {
            let cause = format!("unknown modifiers `{event}`; there are {MODIFIER_LIST}");
            return blame(event)(Diagnostic::new(cause));
        }
        blame(spec.text)(tracefs_error.unwrap_or_else(|| {
            let name = format!("{system}:{event}");
            let names = self
                .machine
                .tracefs()
                .into_iter()
                .flat_map(|tracefs| tracefs.names());
            Diagnostic::new(format!("no tracepoint matches `{name}`")).suggest(&name, names)
        }))
    }
}
