//! The definitions of named events, from sysfs or from a table, and their encoding on a PMU.

use super::generic::Generic;
use crate::attr::{Attr, CONFIG_WORDS, ConfigWords};
use crate::diag::{Diagnostic, Result};
use crate::machine::{Alias, Field, Pmu};
use crate::spec::{Term, parse_number, parse_terms};
use crate::tables::{self, EventDef};

/// The event that a spec starts from, before its other terms are added.
pub(super) enum BaseEvent {
    Generic(Generic),
    Alias(Alias),
    Table(EventDef),
    Raw(u64),
    /// Fully described by the spec's head, like a tracepoint or a breakpoint.
    Fixed(Attr),
}

/// A value that the user gave to a field, or to a whole config word.
pub(super) struct FieldValue<'a> {
    pub key: &'a str,
    pub field: Field,
    pub value: u64,
}

/// Whether the table entry `definition` is meant for `pmu`.
pub fn defines(definition: &EventDef, pmu: &Pmu) -> bool {
    applies_to(definition.pmu.as_deref(), definition.compat.as_deref(), pmu)
}

/// Whether a table entry with this `Unit` and `Compat` is meant for `pmu`. Without a unit it is for
/// the cores; `Compat` is a pattern for the PMU's `identifier` file.
pub fn applies_to(unit: Option<&str>, compat: Option<&str>, pmu: &Pmu) -> bool {
    let is_unit = match unit {
        Some(unit) => tables::unit_covers(unit, &pmu.name),
        None => pmu.is_core(),
    };

    is_unit
        && compat.is_none_or(|pattern| {
            pmu.attribute("identifier")
                .is_some_and(|identifier| tables::compat_matches(pattern, &identifier))
        })
}

/// Whether `pmu` is of a kind that the built-in tables have events for.
pub(super) fn has_built_in_events(pmu: &Pmu) -> bool {
    const IN_SYSFS_ALONE: [&str; 9] = [
        "software",
        "tracepoint",
        "breakpoint",
        "kprobe",
        "uprobe",
        "msr",
        "power",
        "cstate_",
        "hwmon",
    ];
    !IN_SYSFS_ALONE
        .iter()
        .any(|start| pmu.name.starts_with(start))
}

/// Fails if the driver of `pmu` cannot encode the table entry `definition`.
pub fn check_definition(definition: &EventDef, pmu: &Pmu) -> Result<()> {
    check_mesh_node(definition, pmu)?;
    encode_definition(pmu, &definition.terms, &[]).map(drop)
}

/// Fails for an event of a CMN's HN-F nodes on a mesh whose home nodes are HN-S.
///
/// The tables know a mesh only by its identifier, which does not tell. `arm_cmn_event_init` refuses
/// a type of node that is absent, and `arm_cmn_event_attr_is_visible` hides its aliases.
pub(super) fn check_mesh_node(definition: &EventDef, pmu: &Pmu) -> Result<()> {
    let has_nodes = |prefix| pmu.alias_names().any(|alias| alias.starts_with(prefix));
    if definition.name.starts_with("hnf_") && has_nodes("hns_") && !has_nodes("hnf_") {
        let name = &pmu.name;
        return Err(
            Diagnostic::new(format!("the home nodes of {name} are HN-S, not HN-F")).hint(format!(
                "`evstat list --unit {name} hns` shows their events"
            )),
        );
    }
    Ok(())
}

/// Fails if `value`, given for the whole config word `key`, has bits that the driver would drop.
///
/// `uncore_pmu_event_init` and the `hw_config` functions of Intel's uncore mask whatever is in no
/// field of `format/`, and then count another event without a word. Other drivers publish only some
/// of the bits that they take, so they cannot be checked.
pub(super) fn check_raw_bits(pmu: &Pmu, key: &str, value: u64) -> Result<()> {
    /// Reset, overflow and enable. The driver sets them itself, and codes from manuals include them.
    const CONTROL_BITS: u64 = 1 << 17 | 1 << 20 | 1 << 22;

    let Some(word) = CONFIG_WORDS.iter().position(|word| *word == key) else {
        return Ok(());
    };
    if !pmu.name.starts_with("uncore_") {
        return Ok(());
    }

    let names = pmu.field_names();
    let mut dropped = ConfigWords::default();
    dropped[word] = value;
    dropped[0] &= !CONTROL_BITS;
    for name in &names {
        if let Some(field) = pmu.field(name)? {
            field.clear(&mut dropped);
        }
    }

    if names.is_empty() || dropped[word] == 0 {
        return Ok(());
    }
    Err(Diagnostic::new(format!(
        "the driver of {} would ignore the bits {:#x} of {key}, and count another event",
        pmu.name, dropped[word]
    ))
    .hint(format!("its fields are: {}", names.join(", "))))
}

/// The config that `r1a8` or `r0x1a8` stands for.
pub(super) fn raw_code(name: &str) -> Option<u64> {
    // Many memory PMUs have an event `read`. On one that has not, 0xead is not what was meant.
    if name == "read" {
        return None;
    }

    let digits = name.strip_prefix('r')?;
    let digits = digits.strip_prefix("0x").unwrap_or(digits);
    parse_number(&format!("0x{digits}"))
}

/// The bits that the term `key` sets on `pmu`: a whole config word, or a field of `format/`.
pub(super) fn field_of(pmu: &Pmu, key: &str) -> Result<Option<Field>> {
    match Field::whole_word(key) {
        Some(word) => Ok(Some(word)),
        None => pmu.field(key),
    }
}

/// The alias under which `pmu` publishes its own code for a generic event.
pub(super) fn native_alias(pmu: &Pmu, generic: Generic) -> Result<Option<Alias>> {
    match generic.native_aliases().find(|name| pmu.has_alias(name)) {
        Some(name) => pmu.alias(name),
        None => Ok(None),
    }
}

/// Encodes the terms of an alias or a table entry, less the fields that the user's `overrides` replace.
pub(super) fn encode_definition(
    pmu: &Pmu,
    terms: &str,
    overrides: &[FieldValue],
) -> Result<ConfigWords> {
    let in_definition =
        |error: Diagnostic| error.context(format_args!("its definition on {}", pmu.name));

    let mut terms = parse_terms(terms).map_err(in_definition)?;
    terms.retain(|term| term.key != "period" && overrides.iter().all(|own| own.key != term.key));

    let open = terms.iter().filter(|term| term.value == Some("?"));
    let open: Vec<&str> = open.map(|term| term.key).collect();
    if !open.is_empty() {
        return Err(Diagnostic::new(format!(
            "this event needs a value for `{}`: add {}=N to its terms",
            open.join("` and `"),
            open.join("=N,")
        )));
    }

    let mut config = ConfigWords::default();
    for term in &terms {
        add_term(pmu, term, &mut config).map_err(in_definition)?;
    }

    // The definition may have set a field's bits under another name. A whole word only adds bits.
    for own in overrides {
        if Field::whole_word(own.key).is_none() {
            own.field.clear(&mut config);
        }
    }
    Ok(config)
}

fn add_term(pmu: &Pmu, term: &Term, config: &mut ConfigWords) -> Result<()> {
    let key = term.key;
    let value = term.value.map_or(Some(1), parse_number);

    match (field_of(pmu, key)?, value) {
        (Some(field), Some(value)) if value <= field.maximum() => {
            field.deposit(value, config);
            check_raw_bits(pmu, key, value)
        }
        (Some(_), _) => Err(Diagnostic::new(format!(
            "the value of `{key}` does not fit the field"
        ))),
        (None, Some(0)) => Ok(()),
        (None, _) => Err(Diagnostic::new(format!(
            "the kernel's driver has no field `{key}`"
        ))),
    }
}
