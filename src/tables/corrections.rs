//! Corrections for entries of the kernel's tables that its own drivers contradict.
//!
//! They are applied on every look-up, so they hold for the built-in tables, for `EVSTAT_PMU_EVENTS`
//! and for indexes that were installed long ago. Each leaves an entry that is right as it is.
//! `model` is the CPU's directory in the kernel's tables.

use super::definitions::{AllowedCounters, EventDef, MetricDef};

/// Corrects an event's PMU, encoding and fixed counter.
pub fn correct_event(model: &str, event: &mut EventDef) {
    if let Some(pmu) = &mut event.pmu {
        *pmu = driver_pmu_name(model, pmu).to_owned();
    }

    // `snb_uncore_arb` has no fixed counter. The first instance of `snb_uncore_cbox` has the clock.
    if matches!(model, "sandybridge" | "ivybridge") && event.name == "unc_clock.socket" {
        event.pmu = Some("uncore_cbox_0".to_owned());
    }

    if has_skylake_cha(model) && is_tor_event(event) {
        event.terms = move_tor_filter(&event.terms, "config1=");
    }

    // The tables of the oldest cores number the fixed counters from 1.
    if let Some(AllowedCounters::Fixed(number)) = &mut event.counters {
        match event.terms.as_str() {
            "event=0xc0" => *number = 0,
            "event=0x3c" | "event=0x3c,any=0x1" => *number = 1,
            "event=0x0,umask=0x3" => *number = 2,
            _ => {}
        }
    }
}

/// Corrects the encodings that a metric's formula spells out.
pub fn correct_operands(model: &str, metric: &mut MetricDef) {
    if !has_skylake_cha(model) {
        return;
    }

    // An operand is `PMU@EVENT\,TERMS@`.
    let is_tor_operand = |part: &str| part.to_ascii_lowercase().starts_with("unc_cha_tor_");
    let mut parts = Vec::new();
    for part in metric.formula.split('@') {
        if is_tor_operand(part) {
            parts.push(move_tor_filter(part, r"config1\="));
        } else {
            parts.push(part.to_owned());
        }
    }
    metric.formula = parts.join("@");
}

/// The name under which the driver registers the PMU that the tables call `pmu`.
pub fn driver_pmu_name<'a>(model: &str, pmu: &'a str) -> &'a str {
    match (model, pmu) {
        // `mtl_uncore_hac_cbox`
        (_, "uncore_hac_cbo") => "uncore_hac_cbox",
        // `knl_uncore_imc_dclk`
        ("knightslanding", "uncore_imc_dclk") => "uncore_imc",
        // `gnr_uncore_mdf_sbo`
        ("graniterapids" | "sierraforest" | "clearwaterforest", "uncore_mdf") => "uncore_mdf_sbo",
        _ => pmu,
    }
}

fn has_skylake_cha(model: &str) -> bool {
    matches!(model, "skylakex" | "cascadelakex")
}

/// Whether the event counts inserts into a CHA's table of requests (TOR), or its occupancy.
fn is_tor_event(event: &EventDef) -> bool {
    let code = event.terms.split(',').next();
    event.pmu.as_deref() == Some("uncore_cha") && matches!(code, Some("event=0x35" | "event=0x36"))
}

/// Moves the value of the term `key` to the upper half of `config1`, if it is all in the lower.
///
/// The tables give the opcode and locality filter as the register holds it, but the driver takes it
/// from bits 32-63. `skx_cha_hw_config()` masks the lower half of a TOR event unless `tid_en` is
/// set, so that no filter at all would apply.
fn move_tor_filter(terms: &str, key: &str) -> String {
    let moved = || {
        let (before, rest) = terms.split_once(key)?;
        let digits = rest.strip_prefix("0x")?;
        let after = digits.trim_start_matches(|c: char| c.is_ascii_hexdigit());
        let filter = u32::from_str_radix(&digits[..digits.len() - after.len()], 16).ok()?;
        Some(format!(
            "{before}{key}{:#x}{after}",
            u64::from(filter) << 32
        ))
    };

    match moved() {
        Some(moved) if !terms.contains("tid_en") => moved,
        _ => terms.to_owned(),
    }
}
