//! Spells an event of a perfmon metric, such as `UOPS_RETIRED.MS:c1:e1`, as the kernel's formulas do.

use super::def::EventDef;
use super::table::{Identity, Table};
use super::{event, json};

/// Events that the kernel offers through sysfs, under other names.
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

struct Term {
    name: &'static str,
    value: u64,
}

#[derive(Default)]
struct Suffixes {
    terms: Vec<Term>,
    modifiers: String,
    one_box: bool,
}

impl Suffixes {
    fn parse<'a>(suffixes: impl Iterator<Item = &'a str>, is_uncore: bool) -> Result<Self, String> {
        let mut parsed = Self::default();
        for suffix in suffixes.map(str::to_lowercase) {
            match suffix.as_str() {
                "sup" => parsed.modifiers.push('k'),
                "user" => parsed.modifiers.push('u'),
                "retire_latency" => parsed.modifiers.push('R'),
                "percore" => parsed.terms.push(Term {
                    name: "percore",
                    value: 1,
                }),
                "one_unit" => parsed.one_box = true,
                "perf_metrics" => {}
                _ => parsed.terms.push(
                    term(&suffix, is_uncore).ok_or(format!("the suffix :{suffix} is unknown"))?,
                ),
            }
        }
        Ok(parsed)
    }
}

fn term(suffix: &str, is_uncore: bool) -> Option<Term> {
    let (key, value) = suffix
        .split_once('=')
        .or_else(|| Some(suffix.split_at(suffix.find(char::is_numeric)?)))?;
    let value = json::integer(value)?;
    let name = match key {
        "c" if is_uncore => "thresh",
        "c" => "cmask",
        "e" => "edge",
        "i" => "inv",
        "eq" => "eq",
        "u" => "umask",
        "ocr_msr_val" => "offcore_rsp",
        "filter1" => {
            return Some(Term {
                name: "config1",
                value: event::second_filter(value),
            });
        }
        _ => return None,
    };
    Some(Term { name, value })
}

/// The count of one box in each package, as their mean.
pub fn one_box(event: &str) -> String {
    format!("({event} / source_count({event}))")
}

pub fn operand(text: &str, core_pmu: Option<&str>, table: &mut Table) -> Result<String, String> {
    let mut parts = text.split(':');
    let name = parts.next().unwrap_or_default().to_uppercase();
    let is_uncore = name.starts_with("UNC_");
    let Suffixes {
        mut terms,
        modifiers,
        one_box: is_one_box,
    } = Suffixes::parse(parts, is_uncore)?;
    let mut name = sysfs_name(&name).map_or_else(|| name.replace('-', r"\-"), str::to_owned);
    let pmu = core_pmu.filter(|_| !is_uncore && !name.contains('@'));
    if let Some(variant) = redefine(&name, pmu, &terms, text, table) {
        name = variant.name.to_uppercase();
        terms.clear();
        table.add_event(variant)?;
    }
    let terms: Vec<_> = terms
        .iter()
        .map(|term| format!(r"{}\={:#x}", term.name, term.value))
        .collect();
    let terms = terms.join(r"\,");
    let event = match pmu {
        Some(pmu) if terms.is_empty() => format!("{pmu}@{name}@{modifiers}"),
        None if terms.is_empty() && modifiers.is_empty() => name,
        None if terms.is_empty() => format!("{name}:{modifiers}"),
        None if is_uncore => format!("{name}@{terms}@{modifiers}"),
        _ => format!(r"{}@{name}\,{terms}@{modifiers}", pmu.unwrap_or("cpu")),
    };
    Ok(if is_one_box { one_box(&event) } else { event })
}

/// A suffix that replaces a field of the event makes an event of its own, with the new value. The
/// formula then means the same to perf, which would OR a term into the field.
fn redefine(
    name: &str,
    core_pmu: Option<&str>,
    terms: &[Term],
    text: &str,
    table: &Table,
) -> Option<EventDef> {
    let first = Identity {
        name: name.to_lowercase(),
        pmu: core_pmu.map(str::to_owned),
        compat: None,
    };
    let base = table
        .events
        .range(&first..)
        .next()
        .map(|(_, event)| event)
        .filter(|event| event.name == first.name)?;
    let is_replaced = |own: &&str| {
        terms
            .iter()
            .any(|term| own.split('=').next() == Some(term.name))
    };
    base.terms.split(',').find(is_replaced)?;
    let kept = base
        .terms
        .split(',')
        .filter(|own| !is_replaced(own))
        .map(str::to_owned);
    let added = terms
        .iter()
        .map(|term| format!("{}={:#x}", term.name, term.value));
    let ending: String = terms
        .iter()
        .map(|term| format!(".{}_{:#x}", term.name, term.value))
        .collect();
    Some(EventDef {
        name: format!("{}{ending}", base.name),
        terms: kept.chain(added).collect::<Vec<_>>().join(","),
        description: format!("{text}, as perfmon's metrics use it"),
        long_description: String::new(),
        ..base.clone()
    })
}
