//! Translates a perfmon metric into the kernel's formula language, names and groups.
//!
//! A percentage becomes a fraction with the unit `100%`, as in the kernel's tables, so that a
//! formula that refers to a metric means the same under either layout.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::def::{MetricDef, ScaleUnit};
use super::event;
use super::json::Entry;
use super::perfmon_event::{one_box, operand};
use super::table::Table;

const MAX_FORMULA_LENGTH: usize = 256 * 1024;

/// What each alias in a formula stands for.
type Aliases = BTreeMap<String, String>;

pub struct Translator {
    core_pmu: Option<&'static str>,
    /// For each `LegacyName`, by which thresholds refer to metrics, the value as perfmon scales it.
    scaled_values: Aliases,
}

impl Translator {
    /// `core_pmu` is the kind of core that the file is for, on a hybrid CPU. A threshold may refer to
    /// a later metric, so the names of all the file's `entries` are read first.
    pub fn new(core_pmu: Option<&'static str>, entries: &[&RawValue]) -> Self {
        let scaled_value = |entry: Entry| {
            let (legacy_name, name) = (entry.name("LegacyName").ok()?, name(&entry).ok()?);
            Some((
                legacy_name,
                if is_percentage(&entry) {
                    format!("(100 * {name})")
                } else {
                    name
                },
            ))
        };
        let entries = entries.iter().flat_map(|raw| Entry::parse(raw.get()));
        Self {
            core_pmu,
            scaled_values: entries.filter_map(scaled_value).collect(),
        }
    }

    /// `table` holds the CPU's events, and gains those that the metric redefines.
    pub fn read(&self, entry: &Entry, table: &mut Table) -> Result<MetricDef, String> {
        let formula = substitute(&entry.required("Formula")?, &self.operands(entry, table)?)?;
        let (description, long_description) = event::descriptions(entry)?;
        let (formula, scale_unit) = if is_percentage(entry) {
            (
                format!("({formula}) / 100"),
                Some(ScaleUnit {
                    scale: 100.0,
                    unit: "%".to_owned(),
                }),
            )
        } else {
            (
                formula,
                entry
                    .text("UnitOfMeasure")?
                    .map(|unit| ScaleUnit { scale: 1.0, unit }),
            )
        };
        Ok(MetricDef {
            name: name(entry)?,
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

    fn operands(&self, entry: &Entry, table: &mut Table) -> Result<Aliases, String> {
        let mut aliases = Aliases::new();
        for event in entry.objects("Events")? {
            aliases.insert(
                event.name("Alias")?,
                operand(&event.name("Name")?, self.core_pmu, table)?,
            );
        }
        for alias in entry.objects("Constants")? {
            aliases.insert(
                alias.name("Alias")?,
                constant(&alias.name("Name")?, is_tma(entry))?,
            );
        }
        Ok(aliases)
    }

    fn threshold(&self, threshold: &Entry) -> Result<Option<String>, String> {
        let Some(formula) = threshold.text("Formula")? else {
            return Ok(None);
        };
        let mut aliases = Aliases::new();
        for metric in threshold.objects("ThresholdMetrics")? {
            let name = metric.name("Value")?;
            let unknown =
                || format!("the threshold refers to '{name}', which is no metric's LegacyName");
            aliases.insert(
                metric.name("Alias")?,
                self.scaled_values.get(&name).ok_or_else(unknown)?.clone(),
            );
        }
        substitute(&formula, &aliases).map(Some)
    }
}

fn has_value(entry: &Entry, key: &str, value: &str) -> bool {
    entry
        .text(key)
        .ok()
        .flatten()
        .is_some_and(|text| text.eq_ignore_ascii_case(value))
}

fn is_tma(entry: &Entry) -> bool {
    has_value(entry, "Category", "TMA")
}

fn is_percentage(entry: &Entry) -> bool {
    has_value(entry, "UnitOfMeasure", "percent")
}

fn name(entry: &Entry) -> Result<String, String> {
    let name = entry.name("MetricName")?;
    Ok(if is_tma(entry) {
        format!("tma_{}", name.to_lowercase())
    } else {
        name
    })
}

fn groups(entry: &Entry) -> Result<Vec<String>, String> {
    let mut groups = entry.list("MetricGroup")?;
    let name = name(entry)?;
    if is_tma(entry) && !name.starts_with("tma_info_") && !name.starts_with("tma_bottleneck_") {
        let level = entry.integer("Level")?;
        groups.extend([format!("TopdownL{level}"), format!("tma_L{level}_group")]);
        groups.extend(
            entry
                .text("ParentCategory")?
                .map(|parent| format!("tma_{}_group", parent.to_lowercase())),
        );
    }
    let issues = entry.object("Threshold")?.list("ThresholdIssues")?;
    groups.extend(
        issues
            .iter()
            .filter_map(|issue| Some(format!("tma_{}", issue.strip_prefix('$')?))),
    );
    groups.sort();
    groups.dedup();
    Ok(groups)
}

fn constant(name: &str, in_tma: bool) -> Result<String, String> {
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

fn substitute(formula: &str, aliases: &Aliases) -> Result<String, String> {
    let formula = formula.replace("> =", ">=").replace("< =", "<=");
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_.#".contains(c);
    let (mut rest, mut translated) = (formula.as_str(), String::new());
    while let Some(start) = rest.find(is_word) {
        translated += &rest[..start];
        let end = rest[start..]
            .find(|c| !is_word(c))
            .map_or(rest.len(), |length| start + length);
        let word = translate_word(&rest[start..end], aliases)?;
        rest = &rest[end..];
        match rest.strip_prefix("[0]") {
            Some(after) => {
                translated += &one_box(&word);
                rest = after;
            }
            None => translated += &word,
        }
        if translated.len() > MAX_FORMULA_LENGTH {
            return Err(format!(
                "the formula grows past the limit of {} KiB",
                MAX_FORMULA_LENGTH / 1024
            ));
        }
    }
    Ok(translated + rest)
}

fn translate_word(word: &str, aliases: &Aliases) -> Result<String, String> {
    match (aliases.get(word), word) {
        (Some(meaning), _) => Ok(meaning.clone()),
        (None, "#NA") => Ok("NaN".to_owned()),
        (None, "if" | "else" | "min" | "max" | "d_ratio") => Ok(word.to_owned()),
        _ if word.starts_with(|c: char| c.is_ascii_digit() || c == '.') => Ok(word.to_owned()),
        _ => constant(word, false)
            .map_err(|_| format!("'{word}' is the alias of no event or constant")),
    }
}
