//! Translates an event of a perfmon metric, such as `UOPS_RETIRED.MS:c1:e1`, into an operand of the
//! kernel's formula language.

use std::fmt;

use crate::tables::definitions::EventDef;
use crate::tables::load::{event, json};
use crate::tables::table::{DefinitionKey, LoadedTable};

/// The operand for `text`. `table` gains an event if the suffixes redefine one.
pub fn translate(
    text: &str,
    core_pmu: Option<&str>,
    table: &mut LoadedTable,
) -> Result<String, String> {
    let mut parts = text.split(':');
    let name = parts.next().unwrap_or_default().to_uppercase();
    let is_uncore = name.starts_with("UNC_");
    let mut suffixes = Suffixes::parse(parts, is_uncore)?;

    let mut name = match sysfs_name(&name) {
        Some(name) => name.to_owned(),
        None => name.replace('-', r"\-"),
    };
    let needs_core_pmu = !is_uncore && !name.contains('@');
    let pmu = if needs_core_pmu { core_pmu } else { None };

    if let Some(variant) = redefine(&name, pmu, &suffixes.terms, text, table) {
        name = variant.name.to_uppercase();
        suffixes.terms.clear();
        table.add_event(variant)?;
    }

    let terms: Vec<_> = suffixes.terms.iter().map(SuffixTerm::to_string).collect();
    let terms = terms.join(r"\,").replace('=', r"\=");
    let modifiers = &suffixes.modifiers;
    let operand = match pmu {
        Some(pmu) if terms.is_empty() => format!("{pmu}@{name}@{modifiers}"),
        None if terms.is_empty() && modifiers.is_empty() => name,
        None if terms.is_empty() => format!("{name}:{modifiers}"),
        None if is_uncore => format!("{name}@{terms}@{modifiers}"),
        _ => format!(r"{}@{name}\,{terms}@{modifiers}", pmu.unwrap_or("cpu")),
    };

    if suffixes.one_unit {
        return Ok(mean_of_instances(&operand));
    }
    Ok(operand)
}

/// The operand for the count of one uncore PMU in each package, taken as the mean of them all.
pub fn mean_of_instances(operand: &str) -> String {
    format!("({operand} / source_count({operand}))")
}

/// The kernel's name for an event that it offers through sysfs.
fn sysfs_name(name: &str) -> Option<&'static str> {
    Some(match name {
        "PERF_METRICS.RETIRING" => r"topdown\-retiring",
        "PERF_METRICS.BAD_SPECULATION" => r"topdown\-bad\-spec",
        "PERF_METRICS.FRONTEND_BOUND" => r"topdown\-fe\-bound",
        "PERF_METRICS.BACKEND_BOUND" => r"topdown\-be\-bound",
        "PERF_METRICS.HEAVY_OPERATIONS" => r"topdown\-heavy\-ops",
        "PERF_METRICS.BRANCH_MISPREDICTS" => r"topdown\-br\-mispredict",
        "PERF_METRICS.FETCH_LATENCY" => r"topdown\-fetch\-lat",
        "PERF_METRICS.MEMORY_BOUND" => r"topdown\-mem\-bound",
        "TSC" => "msr@tsc@",
        "FREERUN_PKG_ENERGY_STATUS" | "UNC_PKG_ENERGY_STATUS" => r"power@energy\-pkg@",
        "FREERUN_DRAM_ENERGY_STATUS" => r"power@energy\-ram@",
        _ => return None,
    })
}

/// What follows the event's name, between colons.
#[derive(Default)]
struct Suffixes {
    terms: Vec<SuffixTerm>,
    modifiers: String,
    /// Only one instance of the uncore PMU is meant.
    one_unit: bool,
}

impl Suffixes {
    fn parse<'a>(suffixes: impl Iterator<Item = &'a str>, is_uncore: bool) -> Result<Self, String> {
        let mut parsed = Self::default();

        for suffix in suffixes.map(str::to_lowercase) {
            match suffix.as_str() {
                "sup" => parsed.modifiers.push('k'),
                "user" => parsed.modifiers.push('u'),
                "retire_latency" => parsed.modifiers.push('R'),
                "one_unit" => parsed.one_unit = true,
                "perf_metrics" => {}
                _ => match SuffixTerm::parse(&suffix, is_uncore) {
                    Some(term) => parsed.terms.push(term),
                    None => return Err(format!("the suffix :{suffix} is unknown")),
                },
            }
        }
        Ok(parsed)
    }
}

/// A suffix that sets a field of the encoding.
struct SuffixTerm {
    name: &'static str,
    value: u64,
}

impl SuffixTerm {
    /// Parses `percore`, `c1` or `ocr_msr_val=0x40`.
    fn parse(suffix: &str, is_uncore: bool) -> Option<Self> {
        let (key, value) = match suffix.split_once('=') {
            Some(pair) => pair,
            None if suffix == "percore" => (suffix, "1"),
            None => suffix.split_at(suffix.find(char::is_numeric)?),
        };
        let mut value = json::parse_integer(value)?;

        let name = match key {
            "c" if is_uncore => "thresh",
            "c" => "cmask",
            "e" => "edge",
            "i" => "inv",
            "eq" => "eq",
            "u" => "umask",
            "percore" => "percore",
            "ocr_msr_val" => "offcore_rsp",
            "filter1" => {
                value = event::cha_filter1(value);
                "config1"
            }
            _ => return None,
        };
        Some(Self { name, value })
    }
}

impl fmt::Display for SuffixTerm {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}={:#x}", self.name, self.value)
    }
}

/// A copy of the event `name` with new values, if `terms` replace a field that the event sets.
///
/// A term in the formula would not do, because perf ORs it into the event's own value.
fn redefine(
    name: &str,
    core_pmu: Option<&str>,
    terms: &[SuffixTerm],
    text: &str,
    table: &LoadedTable,
) -> Option<EventDef> {
    let key = DefinitionKey {
        name: name.to_lowercase(),
        pmu: core_pmu.map(str::to_owned),
        compat: None,
    };
    let (_, base) = table.events.range(&key..).next()?;
    if base.name != key.name {
        return None;
    }

    let is_replaced = |own_term: &&str| {
        let own_name = own_term.split('=').next();
        terms.iter().any(|term| own_name == Some(term.name))
    };
    let (replaced, kept): (Vec<_>, Vec<_>) = base.terms.split(',').partition(is_replaced);
    if replaced.is_empty() {
        return None;
    }

    let mut name = base.name.clone();
    let mut new_terms: Vec<String> = kept.into_iter().map(str::to_owned).collect();
    for term in terms {
        name += &format!(".{}_{:#x}", term.name, term.value);
        new_terms.push(term.to_string());
    }

    Some(EventDef {
        name,
        terms: new_terms.join(","),
        description: format!("{text}, as perfmon's metrics use it"),
        long_description: String::new(),
        ..base.clone()
    })
}
