//! Translates a perfmon metric into the kernel's formula language, names and groups.
//!
//! A percentage becomes a fraction with the unit `100%`, as in the kernel's tables, so that a
//! formula that refers to a metric means the same under either layout.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::operand;
use crate::tables::definitions::{MetricDef, ScaleUnit};
use crate::tables::load::fields;
use crate::tables::load::json::JsonEntry;
use crate::tables::table::LoadedTable;

const MAX_FORMULA_KIB: usize = 256;

/// The text that replaces each alias in a formula.
type Substitutions = BTreeMap<String, String>;

/// Translates the metrics of one perfmon file.
pub struct MetricTranslator {
    core_pmu: Option<&'static str>,
    /// For each `LegacyName`, by which thresholds refer to metrics, the value in perfmon's scale.
    scaled_values: Substitutions,
}

impl MetricTranslator {
    /// Prepares for a file's `entries`. `core_pmu` is the file's core type, on a hybrid CPU.
    ///
    /// All names are read first, because a threshold may refer to a later metric.
    pub fn new(core_pmu: Option<&'static str>, entries: &[&RawValue]) -> Self {
        let mut scaled_values = Substitutions::new();

        for entry in entries.iter().flat_map(|raw| JsonEntry::parse(raw.get())) {
            if let (Ok(legacy_name), Ok(name)) = (entry.name("LegacyName"), metric_name(&entry)) {
                let value = if is_percentage(&entry) {
                    format!("(100 * {name})")
                } else {
                    name
                };
                scaled_values.insert(legacy_name, value);
            }
        }

        Self {
            core_pmu,
            scaled_values,
        }
    }

    /// Converts an entry. `table` holds the CPU's events, and gains those that the entry redefines.
    pub fn read(&self, entry: &JsonEntry, table: &mut LoadedTable) -> Result<MetricDef, String> {
        let mut formula = substitute(&entry.required("Formula")?, &self.operands(entry, table)?)?;
        let (description, long_description) = fields::descriptions(entry)?;

        let scale_unit = if is_percentage(entry) {
            formula = format!("({formula}) / 100");
            let unit = "%".to_owned();
            Some(ScaleUnit { scale: 100.0, unit })
        } else {
            let unit = entry.text("UnitOfMeasure")?;
            unit.map(|unit| ScaleUnit { scale: 1.0, unit })
        };

        Ok(MetricDef {
            name: metric_name(entry)?,
            pmu: self.core_pmu.map(str::to_owned),
            formula,
            threshold: self.threshold(&entry.object("Threshold")?)?,
            scale_unit,
            groups: groups(entry)?,
            description,
            long_description,
            ..MetricDef::default()
        })
    }

    fn operands(
        &self,
        entry: &JsonEntry,
        table: &mut LoadedTable,
    ) -> Result<Substitutions, String> {
        let mut operands = Substitutions::new();

        for event in entry.objects("Events")? {
            let alias = event.name("Alias")?;
            let operand = operand::translate(&event.name("Name")?, self.core_pmu, table)?;
            operands.insert(alias, operand);
        }
        for constant in entry.objects("Constants")? {
            let alias = constant.name("Alias")?;
            let operand = translate_constant(&constant.name("Name")?, is_tma(entry))?;
            operands.insert(alias, operand);
        }
        Ok(operands)
    }

    fn threshold(&self, threshold: &JsonEntry) -> Result<Option<String>, String> {
        let Some(formula) = threshold.text("Formula")? else {
            return Ok(None);
        };

        let mut operands = Substitutions::new();
        for metric in threshold.objects("ThresholdMetrics")? {
            let name = metric.name("Value")?;
            let Some(value) = self.scaled_values.get(&name) else {
                return Err(format!(
                    "the threshold refers to '{name}', which is no metric's LegacyName"
                ));
            };
            operands.insert(metric.name("Alias")?, value.clone());
        }
        substitute(&formula, &operands).map(Some)
    }
}

fn has_value(entry: &JsonEntry, key: &str, value: &str) -> bool {
    matches!(entry.text(key), Ok(Some(text)) if text.eq_ignore_ascii_case(value))
}

/// Whether the metric belongs to Intel's topdown method.
fn is_tma(entry: &JsonEntry) -> bool {
    has_value(entry, "Category", "TMA")
}

fn is_percentage(entry: &JsonEntry) -> bool {
    has_value(entry, "UnitOfMeasure", "percent")
}

fn metric_name(entry: &JsonEntry) -> Result<String, String> {
    let name = entry.name("MetricName")?;
    if is_tma(entry) {
        return Ok(format!("tma_{}", name.to_lowercase()));
    }
    Ok(name)
}

/// The entry's own groups, and those by which the kernel's tables express the topdown tree.
fn groups(entry: &JsonEntry) -> Result<Vec<String>, String> {
    let mut groups = entry.list("MetricGroup")?;

    let name = metric_name(entry)?;
    if is_tma(entry) && !name.starts_with("tma_info_") && !name.starts_with("tma_bottleneck_") {
        let level = entry.integer("Level")?;
        groups.push(format!("TopdownL{level}"));
        groups.push(format!("tma_L{level}_group"));
        if let Some(parent) = entry.text("ParentCategory")? {
            groups.push(format!("tma_{}_group", parent.to_lowercase()));
        }
    }

    for issue in entry.object("Threshold")?.list("ThresholdIssues")? {
        if let Some(issue) = issue.strip_prefix('$') {
            groups.push(format!("tma_{issue}"));
        }
    }

    groups.sort();
    groups.dedup();
    Ok(groups)
}

fn translate_constant(name: &str, in_tma: bool) -> Result<String, String> {
    let formula = match name {
        "HYPERTHREADING_ON" => "#smt_on",
        "THREADS_PER_CORE" => "(#num_cpus_online / #num_cores)",
        "CORES_PER_SOCKET" => "(#num_cores / #num_packages)",
        "SOCKET_COUNT" => "#num_packages",
        "CHAS_PER_SOCKET" => "source_count(UNC_CHA_CLOCKTICKS)",
        // The TMA formulas use this name for the ticks that have passed, not for their rate.
        "SYSTEM_TSC_FREQ" if in_tma => "(#system_tsc_freq * duration_time)",
        "SYSTEM_TSC_FREQ" => "#system_tsc_freq",
        "DURATIONTIMEINSECONDS" => "duration_time",
        "DURATIONTIMEINMILLISECONDS" => "(duration_time * 1000)",
        "system.sockets[0].cpus.count * system.socket_count" => "#num_cpus_online",
        _ if name.parse::<f64>().is_ok() => name,
        _ => return Err(format!("the constant '{name}' is unknown")),
    };
    Ok(formula.to_owned())
}

/// Replaces each word of `formula` with its translation, and copies the operators.
fn substitute(formula: &str, operands: &Substitutions) -> Result<String, String> {
    let formula = formula.replace("> =", ">=").replace("< =", "<=");
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "_.#".contains(c);

    let mut translated = String::new();
    let mut rest = formula.as_str();
    while let Some(start) = rest.find(is_in_word) {
        translated += &rest[..start];
        rest = &rest[start..];

        let length = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
        let mut word = translate_word(&rest[..length], operands)?;
        rest = &rest[length..];

        // `a[0]` is the count of the first instance of an uncore PMU.
        if let Some(after_index) = rest.strip_prefix("[0]") {
            word = operand::mean_of_instances(&word);
            rest = after_index;
        }

        translated += &word;
        if translated.len() > MAX_FORMULA_KIB * 1024 {
            return Err(format!(
                "the formula grows past the limit of {MAX_FORMULA_KIB} KiB"
            ));
        }
    }
    Ok(translated + rest)
}

fn translate_word(word: &str, operands: &Substitutions) -> Result<String, String> {
    if let Some(operand) = operands.get(word) {
        return Ok(operand.clone());
    }

    match word {
        "#NA" => Ok("NaN".to_owned()),
        "if" | "else" | "min" | "max" | "d_ratio" => Ok(word.to_owned()),
        _ if word.starts_with(|c: char| c.is_ascii_digit() || c == '.') => Ok(word.to_owned()),
        _ => translate_constant(word, false)
            .map_err(|_| format!("'{word}' is the alias of no event or constant")),
    }
}
