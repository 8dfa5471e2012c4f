//! The fields that event entries and metric entries have in common.

use super::json::JsonEntry;
use crate::tables::definitions::ScaleUnit;
use crate::tables::pattern;

/// Units that start like this are the names of their PMUs already.
const PMU_PREFIXES: [&str; 5] = ["cpu_", "hisi_", "arm_", "amd_", "uncore_"];
const MAX_SCALE_LENGTH: usize = 64;

/// The sysfs name of the PMU that `Unit` stands for; `None` for every core PMU.
///
/// `tools/import-events` applies the same mapping to the built-in tables.
pub fn pmu(entry: &JsonEntry) -> Result<Option<String>, String> {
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
        _ if PMU_PREFIXES.iter().any(|prefix| unit.starts_with(prefix)) => &unit,
        _ => return Ok(Some(format!("uncore_{unit}"))),
    };
    Ok(Some(pmu.to_owned()))
}

/// The `Compat` pattern, which must be a valid regular expression.
pub fn compat(entry: &JsonEntry) -> Result<Option<String>, String> {
    let compat = entry.text("Compat")?;
    if let Some(compat) = &compat {
        pattern::compile(compat).map_err(|cause| format!("Compat: {cause}"))?;
    }
    Ok(compat)
}

/// The brief description, and the long one if it differs.
pub fn descriptions(entry: &JsonEntry) -> Result<(String, String), String> {
    let brief = entry.text("BriefDescription")?;
    let long = entry.text("PublicDescription")?;

    Ok(match (brief, long) {
        (Some(brief), Some(long)) if brief != long => (brief, long),
        (brief, long) => (brief.or(long).unwrap_or_default(), String::new()),
    })
}

/// `ScaleUnit`: a factor and a unit, with nothing between them.
pub fn scale_unit(entry: &JsonEntry) -> Result<Option<ScaleUnit>, String> {
    let Some(text) = entry.text("ScaleUnit")? else {
        return Ok(None);
    };

    // The factor is the longest start that is a number: the `e` of `1events` belongs to the unit.
    let numeric_length = text
        .bytes()
        .take(MAX_SCALE_LENGTH)
        .take_while(|byte| b"0123456789.eE+-".contains(byte))
        .count();
    let split = (1..=numeric_length)
        .rev()
        .find_map(|end| Some((text[..end].parse::<f64>().ok()?, text[end..].trim())));

    match split {
        // In `1,5MB` the comma is a decimal mark, and not the start of the unit.
        Some((scale, unit)) if scale.is_finite() && scale != 0.0 && !unit.starts_with(',') => {
            let unit = unit.to_owned();
            Ok(Some(ScaleUnit { scale, unit }))
        }
        _ => Err(format!(
            "ScaleUnit '{text}' must be a factor and then a unit, as in 100% or 0.001MB"
        )),
    }
}
