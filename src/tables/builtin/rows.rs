//! Parses the rows of the tab-separated files under `pmu-events`, whose README describes them.
//!
//! `build.rs` includes this file and parses every row, so a row that is built in cannot be bad.

use crate::tables::definitions::{AllowedCounters, CounterCounts, EventDef, ScaleUnit};

/// What the PMU column says for every core PMU.
const CORE: &str = "core";

/// Whether a line is a row, and neither blank nor a comment.
pub fn is_row(line: &str) -> bool {
    !line.is_empty() && !line.starts_with('#')
}

/// The rows of a file.
pub fn rows(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| is_row(line))
}

/// The first column of a row, by which its file is sorted or searched.
pub fn first_column(row: &str) -> &str {
    row.split_once('\t').map_or(row, |(first, _)| first)
}

/// The columns of a row that must have exactly `N`.
pub fn columns<const N: usize>(row: &str) -> Result<[&str; N], String> {
    let mut rest = row.split('\t');
    let columns = std::array::from_fn(|_| rest.next().unwrap_or_default());

    if columns.contains(&"") || rest.next().is_some() {
        return Err(format!("expected {N} columns, separated by tabs"));
    }
    Ok(columns)
}

/// Parses a row of `counters.tsv` into the table, the PMU and its counters.
pub fn parse_counters(row: &str) -> Result<(&str, Option<&str>, CounterCounts), String> {
    let [table, pmu, general, fixed] = columns(row)?;
    let counts = CounterCounts {
        general: number(general)?,
        fixed: number(fixed)?,
    };
    Ok((table, parse_pmu(pmu), counts))
}

/// Parses a row of an event table: name, PMU, topic, terms, and any number of attributes.
pub fn parse_event(row: &str) -> Result<EventDef, String> {
    let mut columns = row.split('\t');
    let mut next = || match columns.next() {
        None | Some("") => Err("expected a name, a PMU, a topic and terms, separated by tabs"),
        Some(column) => Ok(column),
    };

    let mut event = EventDef {
        name: next()?.to_owned(),
        pmu: parse_pmu(next()?).map(str::to_owned),
        topic: next()?.to_owned(),
        terms: next()?.to_owned(),
        ..EventDef::default()
    };
    for attribute in columns {
        set_attribute(&mut event, attribute)?;
    }
    Ok(event)
}

fn set_attribute(event: &mut EventDef, attribute: &str) -> Result<(), String> {
    match attribute.split_once('=').unwrap_or((attribute, "")) {
        ("counters", list) => {
            event.counters = Some(AllowedCounters::General {
                mask: counter_mask(list)?,
                mask_without_smt: None,
            });
        }
        ("fixed", counter) => event.counters = Some(AllowedCounters::Fixed(number(counter)?)),
        ("msr", address) => {
            let parsed = u32::from_str_radix(address.trim_start_matches("0x"), 16);
            event.shared_register = Some(parsed.map_err(|_| not_a_number(address))?);
        }
        ("compat", pattern) => event.compat = Some(pattern.to_owned()),
        ("scale", text) => {
            let (scale, unit) = text.split_once(' ').unwrap_or((text, ""));
            event.scale_unit = Some(ScaleUnit {
                scale: number(scale)?,
                unit: unit.to_owned(),
            });
        }
        ("latency", cycles) => event.retirement_latency = Some(number(cycles)?),
        ("per-package", "") => event.per_package = true,
        ("deprecated", "") => event.deprecated = true,
        _ => return Err(format!("the attribute '{attribute}' is unknown")),
    }
    Ok(())
}

fn parse_pmu(column: &str) -> Option<&str> {
    (column != CORE).then_some(column)
}

/// The mask of a list such as `0,2-3`.
fn counter_mask(list: &str) -> Result<u32, String> {
    let mut mask = 0;

    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        for counter in number::<u32>(first)?..=number(last)? {
            let bit = 1u32.checked_shl(counter);
            mask |= bit.ok_or_else(|| format!("there is no counter {counter}"))?;
        }
    }
    Ok(mask)
}

fn number<T: std::str::FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| not_a_number(text))
}

fn not_a_number(text: &str) -> String {
    format!("'{text}' is not a valid number")
}
