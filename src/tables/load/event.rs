//! Reads one event entry, of either layout.

use super::json::{JsonEntry, parse_integer};
use super::{TableLayout, fields};
use crate::tables::definitions::{AllowedCounters, EventDef};

/// The fields that select an event, and their terms. An entry with none of them has `event=0`.
const CODE_FIELDS: [(&str, &str); 3] = [
    ("ConfigCode", "config"),
    ("EventidCode", "eventid"),
    ("EventCode", "event"),
];

/// The fields that become one term each, unless they are zero.
const QUALIFIER_FIELDS: [(&str, &str); 13] = [
    ("CounterMask", "cmask"),
    ("EdgeDetect", "edge"),
    ("Invert", "inv"),
    ("AnyThread", "any"),
    ("Equal", "eq"),
    ("PortMask", "ch_mask"),
    ("FCMask", "fc_mask"),
    ("NodeType", "type"),
    ("RdWrMask", "rdwrmask"),
    ("EnAllCores", "enallcores"),
    ("EnAllSlices", "enallslices"),
    ("SliceId", "sliceid"),
    ("ThreadMask", "threadmask"),
];

/// Intel's enable bit of fixed counter 0 in `IA32_PERF_GLOBAL_CTRL`.
const FIRST_FIXED_BIT: u64 = 32;
const MAX_FIXED_COUNTERS: u64 = 32;

/// Every field that goes into an event's encoding.
pub fn encoding_fields() -> impl Iterator<Item = &'static str> {
    let others = [
        "UMask", "UMaskExt", "ExtSel", "MSRIndex", "MSRValue", "Filter",
    ];
    CODE_FIELDS
        .into_iter()
        .chain(QUALIFIER_FIELDS)
        .map(|(field, _)| field)
        .chain(others)
}

/// Whether the entry is a software, tool or legacy event, which evstat knows without tables.
pub fn is_generic(entry: &JsonEntry) -> bool {
    let pmu = fields::pmu(entry).ok().flatten();

    entry.has("LegacyConfigCode")
        || entry.has("LegacyCacheCode")
        || matches!(pmu.as_deref(), Some("software" | "tool"))
}

/// Converts an entry to a definition.
pub fn read(entry: &JsonEntry, layout: TableLayout, topic: &str) -> Result<EventDef, String> {
    let name = entry.name("EventName")?.to_lowercase();
    let pmu = fields::pmu(entry)?;
    let (description, long_description) = fields::descriptions(entry)?;
    let register = u32::try_from(entry.integer("MSRIndex")?).ok();

    let terms = match architectural_terms(&name) {
        Some(terms) => terms.to_owned(),
        None => terms(entry, layout)?,
    };
    let is_perfmon_uncore = layout == TableLayout::Perfmon && pmu.is_some();

    Ok(EventDef {
        name,
        pmu,
        compat: fields::compat(entry)?,
        terms,
        scale_unit: fields::scale_unit(entry)?,
        per_package: entry.integer("PerPkg")? != 0 || is_perfmon_uncore,
        counters: allowed_counters(entry)?,
        shared_register: register.filter(|&address| address != 0),
        retirement_latency: entry.real("RetirementLatencyMean")?,
        deprecated: entry.integer("Deprecated")? != 0,
        topic: topic.to_owned(),
        description,
        long_description,
    })
}

/// The encodings that perf substitutes for Intel's fixed-counter events.
///
/// Intel's own codes for them mean nothing to a general counter. The driver puts these on either
/// kind: see the `FIXED_EVENT_CONSTRAINT` rows in `arch/x86/events/intel/core.c`.
fn architectural_terms(name: &str) -> Option<&'static str> {
    match name {
        "inst_retired.any" | "inst_retired.any_p" => Some("event=0xc0"),
        "cpu_clk_unhalted.thread" | "cpu_clk_unhalted.core" => Some("event=0x3c"),
        "cpu_clk_unhalted.thread_any" => Some("event=0x3c,any=0x1"),
        "cpu_clk_unhalted.ref" => Some("event=0x0,umask=0x3"),
        _ => None,
    }
}

fn terms(entry: &JsonEntry, layout: TableLayout) -> Result<String, String> {
    if layout == TableLayout::Perfmon && entry.has("Unit") {
        let counter_type = entry.text("CounterType")?.unwrap_or_default();
        let counter = entry.text("Counter")?.unwrap_or_default();
        if counter_type == "FREERUN" {
            return Err("perfmon gives no code for a free-running counter".to_owned());
        }
        if counter_type == "FIXED" || counter == "FIXED" {
            // `UNCORE_FIXED_EVENT` in `arch/x86/events/intel/uncore.h`.
            return Ok("event=0xff".to_owned());
        }
    }

    let (code_field, code_term) = CODE_FIELDS
        .into_iter()
        .find(|(field, _)| entry.has(field))
        .unwrap_or(("EventCode", "event"));
    let code = entry.integer(code_field)? | entry.integer("ExtSel")? << 8;

    let mut qualifiers = vec![("umask", unit_mask(entry)?)];
    for (field, term) in QUALIFIER_FIELDS {
        qualifiers.push((term, entry.integer(field)?));
    }
    let register_value = entry.integer("MSRValue")?;
    if let Some(term) = register_term(entry.integer("MSRIndex")?)? {
        qualifiers.push((term, register_value));
    }
    if layout == TableLayout::Perfmon {
        qualifiers.push(("config1", cha_filter1(entry.integer("FILTER_VALUE")?)));
    }

    let mut terms = vec![format!("{code_term}={code:#x}")];
    for (term, value) in qualifiers {
        if value != 0 {
            terms.push(format!("{term}={value:#x}"));
        }
    }
    if layout == TableLayout::Kernel {
        terms.extend(entry.text("Filter")?);
    }
    Ok(terms.join(","))
}

/// The term through which the driver programs the MSR at `address`.
fn register_term(address: u64) -> Result<Option<&'static str>, String> {
    match address {
        0 => Ok(None),
        0x1a6 | 0x1a7 | 0x3e0..=0x3e3 => Ok(Some("offcore_rsp")),
        0x3f6 => Ok(Some("ldlat")),
        0x3f7 => Ok(Some("frontend")),
        _ => Err(format!(
            "MSRIndex {address:#x} is a register that evstat has no term for"
        )),
    }
}

/// The `config1` that sets a CHA's second filter register to `value`.
///
/// `hswep_cbox_enable_event()` writes the upper half of `config1` to that register.
pub fn cha_filter1(value: u64) -> u64 {
    value << 32
}

fn unit_mask(entry: &JsonEntry) -> Result<u64, String> {
    let unit_mask = entry.integer("UMask")?;

    // The port and class masks are the same bits as the extension, under other names.
    if entry.integer("PortMask")? != 0 || entry.integer("FCMask")? != 0 {
        return Ok(unit_mask);
    }
    Ok(unit_mask | entry.integer("UMaskExt")? << 8)
}

fn allowed_counters(entry: &JsonEntry) -> Result<Option<AllowedCounters>, String> {
    let Some(text) = entry.text("Counter")?.map(|text| text.to_lowercase()) else {
        return Ok(None);
    };
    let invalid = || format!("Counter '{text}' must be like '0,1,2,3' or 'Fixed counter 1'");

    let fixed = match text.strip_prefix("fixed") {
        Some("") => Some(0),
        Some(rest) => {
            let number = rest.trim().trim_start_matches("counter");
            Some(parse_integer(number).ok_or_else(invalid)?)
        }
        // Some perfmon files number the fixed counters by their enable bits.
        None => parse_integer(&text).and_then(|number| number.checked_sub(FIRST_FIXED_BIT)),
    };

    let allowed = match fixed {
        Some(number) if number < MAX_FIXED_COUNTERS => AllowedCounters::Fixed(number as u8),
        Some(_) => return Err(invalid()),
        None => AllowedCounters::General {
            mask: counter_mask(&text).ok_or_else(invalid)?,
            mask_without_smt: entry.text("CounterHTOff")?.and_then(|l| counter_mask(&l)),
        },
    };
    Ok(Some(allowed))
}

/// The mask of a list such as `0,1,2,3`.
fn counter_mask(list: &str) -> Option<u32> {
    let mut mask = 0;
    for number in list.split(',') {
        mask |= 1u32.checked_shl(number.trim().parse().ok()?)?;
    }
    Some(mask)
}
