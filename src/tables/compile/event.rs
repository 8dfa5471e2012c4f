//! One event entry of either layout, as an `EventDef`.

use super::def::{AllowedCounters, EventDef, ScaleUnit};
use super::json::{self, Entry};
use super::mapfile::Layout;
use super::pattern;

/// Fields that say which event it is, and their terms. The last stands if none is given.
const CODES: [(&str, &str); 3] = [
    ("ConfigCode", "config"),
    ("EventidCode", "eventid"),
    ("EventCode", "event"),
];

/// Fields that are one term each, left out when zero.
const QUALIFIERS: [(&str, &str); 13] = [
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

/// Every field that goes into the encoding.
pub fn encoding_fields() -> impl Iterator<Item = &'static str> {
    let others = [
        "UMask", "UMaskExt", "ExtSel", "MSRIndex", "MSRValue", "Filter",
    ];
    CODES
        .into_iter()
        .chain(QUALIFIERS)
        .map(|(field, _)| field)
        .chain(others)
}

/// Software, tool and legacy events are in the kernel's tables, but evstat knows them itself.
pub fn is_native(entry: &Entry) -> bool {
    let is_native_unit = |unit: String| unit == "software" || unit == "tool";
    entry.has("LegacyConfigCode")
        || entry.has("LegacyCacheCode")
        || unit(entry).ok().flatten().is_some_and(is_native_unit)
}

pub fn read(entry: &Entry, layout: Layout, topic: &str) -> Result<EventDef, String> {
    let name = entry.name("EventName")?.to_lowercase();
    let pmu = unit(entry)?;
    let (description, long_description) = descriptions(entry)?;
    let register = entry.integer("MSRIndex")?;
    Ok(EventDef {
        terms: fixed_terms(&name)
            .map_or_else(|| terms(entry, layout), |terms| Ok(terms.to_owned()))?,
        name,
        compat: compat(entry)?,
        scale_unit: scale_unit(entry)?,
        per_package: entry.integer("PerPkg")? != 0 || (layout == Layout::Perfmon && pmu.is_some()),
        pmu,
        counters: counters(entry)?,
        shared_register: u32::try_from(register).ok().filter(|&address| address != 0),
        retirement_latency: entry.real("RetirementLatencyMean")?,
        deprecated: entry.integer("Deprecated")? != 0,
        topic: topic.to_owned(),
        description,
        long_description,
    })
}

/// Intel gives its fixed-counter events codes that no general counter knows; these work on both.
fn fixed_terms(name: &str) -> Option<&'static str> {
    match name {
        "inst_retired.any" | "inst_retired.any_p" => Some("event=0xc0"),
        "cpu_clk_unhalted.thread" | "cpu_clk_unhalted.core" => Some("event=0x3c"),
        "cpu_clk_unhalted.thread_any" => Some("event=0x3c,any=0x1"),
        "cpu_clk_unhalted.ref" => Some("event=0x0,umask=0x3"),
        _ => None,
    }
}

fn terms(entry: &Entry, layout: Layout) -> Result<String, String> {
    if layout == Layout::Perfmon && entry.has("Unit") {
        match (
            entry.text("CounterType")?.as_deref(),
            entry.text("Counter")?.as_deref(),
        ) {
            (Some("FREERUN"), _) => {
                return Err("perfmon gives no code for a free-running counter".to_owned());
            }
            (Some("FIXED"), _) | (_, Some("FIXED")) => return Ok("event=0xff".to_owned()),
            _ => {}
        }
    }
    let (field, term) = CODES
        .into_iter()
        .find(|(field, _)| entry.has(field))
        .unwrap_or(CODES[2]);
    let mut terms = vec![format!(
        "{term}={:#x}",
        entry.integer(field)? | entry.integer("ExtSel")? << 8
    )];
    let mut qualify =
        |term: &str, value: u64| terms.extend((value != 0).then(|| format!("{term}={value:#x}")));
    qualify("umask", unit_mask(entry)?);
    for (field, term) in QUALIFIERS {
        qualify(term, entry.integer(field)?);
    }
    match (entry.integer("MSRIndex")?, entry.integer("MSRValue")?) {
        (0x1a6 | 0x1a7 | 0x3e0..=0x3e3, value) => qualify("offcore_rsp", value),
        (0x3f6, value) => qualify("ldlat", value),
        (0x3f7, value) => qualify("frontend", value),
        (0, _) => {}
        (address, _) => {
            return Err(format!(
                "MSRIndex {address:#x} is a register that evstat has no term for"
            ));
        }
    }
    match layout {
        Layout::Kernel => terms.extend(entry.text("Filter")?),
        Layout::Perfmon => qualify("config1", second_filter(entry.integer("FILTER_VALUE")?)),
    }
    Ok(terms.join(","))
}

/// The driver takes a CHA's second filter register from the upper half of `config1`.
pub fn second_filter(value: u64) -> u64 {
    value << 32
}

fn unit_mask(entry: &Entry) -> Result<u64, String> {
    // The port and class masks are the same bits as the extension, under other names.
    let is_spelled_out = entry.integer("PortMask")? != 0 || entry.integer("FCMask")? != 0;
    let extension = if is_spelled_out {
        0
    } else {
        entry.integer("UMaskExt")?
    };
    Ok(entry.integer("UMask")? | extension << 8)
}

/// The PMU that `Unit` names; `None` is the core's.
pub fn unit(entry: &Entry) -> Result<Option<String>, String> {
    let unit = entry.text("Unit")?.unwrap_or_default().to_lowercase();
    let pmu = match unit.as_str() {
        "" | "core" | "cpu" | "default_core" => return Ok(None),
        "cbo" => "uncore_cbox",
        "sbo" => "uncore_sbox",
        "qpi ll" => "uncore_qpi",
        "upi ll" => "uncore_upi",
        "imph-u" => "uncore_arb",
        "ncu" => "uncore_clock",
        "l3pmc" => "amd_l3",
        "dfpmc" => "amd_df",
        "umcpmc" => "amd_umc",
        "cpu-m-cf" => "cpum_cf",
        "cpu-m-sf" => "cpum_sf",
        "pai-crypto" => "pai_crypto",
        "pai-ext" => "pai_ext",
        "software" | "tool" | "ali_drw" | "imx8_ddr" | "imx9_ddr" => &unit,
        _ if ["cpu_", "hisi_", "arm_", "amd_", "uncore_"]
            .iter()
            .any(|start| unit.starts_with(start)) =>
        {
            &unit
        }
        _ => return Ok(Some(format!("uncore_{unit}"))),
    };
    Ok(Some(pmu.to_owned()))
}

pub fn compat(entry: &Entry) -> Result<Option<String>, String> {
    let Some(compat) = entry.text("Compat")? else {
        return Ok(None);
    };
    pattern::compile(&compat).map_err(|cause| format!("Compat: {cause}"))?;
    Ok(Some(compat))
}

/// The brief description, and the long one if it says more.
pub fn descriptions(entry: &Entry) -> Result<(String, String), String> {
    Ok(
        match (
            entry.text("BriefDescription")?,
            entry.text("PublicDescription")?,
        ) {
            (Some(brief), Some(long)) if brief != long => (brief, long),
            (brief, long) => (brief.or(long).unwrap_or_default(), String::new()),
        },
    )
}

pub fn scale_unit(entry: &Entry) -> Result<Option<ScaleUnit>, String> {
    let Some(text) = entry.text("ScaleUnit")? else {
        return Ok(None);
    };
    // The longest start that is a number: the `e` of `1events` belongs to the unit.
    let numeric = text
        .bytes()
        .take(64)
        .take_while(|byte| b"0123456789.eE+-".contains(byte))
        .count();
    let split = (1..=numeric)
        .rev()
        .find_map(|end| Some((text[..end].parse::<f64>().ok()?, text[end..].trim())));
    let is_decimal_comma = |unit: &str| unit.starts_with(',');
    match split
        .filter(|(scale, unit)| scale.is_finite() && *scale != 0.0 && !is_decimal_comma(unit))
    {
        Some((scale, unit)) => Ok(Some(ScaleUnit {
            scale,
            unit: unit.to_owned(),
        })),
        None => Err(format!(
            "ScaleUnit '{text}' must be a factor and then a unit, as in 100% or 0.001MB"
        )),
    }
}

fn counters(entry: &Entry) -> Result<Option<AllowedCounters>, String> {
    let Some(text) = entry.text("Counter")?.map(|text| text.to_lowercase()) else {
        return Ok(None);
    };
    let invalid = || format!("Counter '{text}' must be like '0,1,2,3' or 'Fixed counter 1'");
    let fixed = match text.strip_prefix("fixed") {
        Some("") => Some(0),
        Some(rest) => {
            Some(json::integer(rest.trim().trim_start_matches("counter")).ok_or_else(invalid)?)
        }
        // Some perfmon files number the fixed counters from 32, as the hardware's enable bits do.
        None => json::integer(&text).and_then(|number| number.checked_sub(32)),
    };
    if let Some(number) = fixed {
        return (number < 32)
            .then_some(Some(AllowedCounters::Fixed(number as u8)))
            .ok_or_else(invalid);
    }
    let mask = counter_mask(&text).ok_or_else(invalid)?;
    let mask_without_smt = entry
        .text("CounterHTOff")?
        .as_deref()
        .and_then(counter_mask);
    Ok(Some(AllowedCounters::General {
        mask,
        mask_without_smt,
    }))
}

fn counter_mask(list: &str) -> Option<u32> {
    list.split(',').try_fold(0, |mask, number| {
        Some(mask | 1u32.checked_shl(number.trim().parse().ok()?)?)
    })
}
