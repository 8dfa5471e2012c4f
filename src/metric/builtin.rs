//! The built-in metrics, from the files under `pmu-events/metrics`.
//!
//! `metrics.json` defines each metric once, over *terms* such as `_slots`. The other files say what
//! each term is on each core. A core has the metrics all of whose terms are defined for it.

use foldhash::{HashMap, HashMapExt};
use serde::Deserialize;

use crate::machine::{Machine, Pmu, pmu_base_name};
use crate::tables::{MetricDef, ScaleUnit, Tables};

const METRICS: &str = include_str!("../../pmu-events/metrics/metrics.json");
const GENERIC_TERMS: &str = include_str!("../../pmu-events/metrics/generic.json");
const INTEL_TERMS: &str = include_str!("../../pmu-events/metrics/intel.json");
const AMD_TERMS: &str = include_str!("../../pmu-events/metrics/amd.json");
const ARM_TERMS: &str = include_str!("../../pmu-events/metrics/arm.json");

/// The model of a CPU that the built-in event tables do not know.
const UNKNOWN_MODEL: &str = "unknown";

/// The built-in metrics of one machine, and the names of their groups.
pub struct BuiltInMetrics {
    /// On a hybrid CPU, a name comes once for each core type, unless all have the same definition.
    pub metrics: Vec<MetricDef>,
    /// For each other name of a metric, in lower case, the metric's own name.
    pub aliases: HashMap<String, String>,
    /// Whether each metric is optional, by name, also for those that this machine lacks.
    pub optional: HashMap<String, bool>,
    pub groups: Vec<BuiltInGroup>,
}

/// A group of built-in metrics.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct BuiltInGroup {
    pub name: &'static str,
    /// The vendors' names for the same group.
    #[serde(default)]
    pub aliases: Vec<&'static str>,
    pub brief_description: &'static str,
}

/// `metrics.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
#[serde(bound(deserialize = "'de: 'static"))]
struct MetricsFile {
    metrics: Vec<MetricTemplate>,
    groups: Vec<BuiltInGroup>,
}

/// A metric whose formula may still hold terms. The fields are named as in the kernel's tables.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct MetricTemplate {
    metric_name: &'static str,
    metric_expr: String,
    #[serde(default)]
    metric_group: &'static str,
    scale_unit: &'static str,
    metric_threshold: Option<String>,
    #[serde(default)]
    aliases: Vec<&'static str>,
    brief_description: &'static str,
    /// If there are any, the entry stands for a metric for each, in which it replaces `{}`.
    #[serde(default)]
    for_each: Vec<u8>,
    #[serde(default)]
    optional: bool,
}

/// One vendor's file of terms.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
#[serde(bound(deserialize = "'de: 'static"))]
struct TermsFile {
    /// For each core design, the models that have it: `MODEL`, or `MODEL/CORE_PMU` on a hybrid CPU.
    #[serde(default)]
    models: HashMap<&'static str, Vec<&'static str>>,
    sections: Vec<TermsSection>,
}

/// Terms for some cores. A later section replaces the terms of an earlier one.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct TermsSection {
    /// For the reader of the file.
    #[serde(rename = "About")]
    _about: &'static str,
    /// Core designs or models. If there are none, the section is for every core.
    #[serde(default)]
    cores: Vec<&'static str>,
    if_sysfs_has: Option<&'static str>,
    if_sysfs_lacks: Option<&'static str>,
    /// The base name of a PMU that the machine must have.
    if_machine_has: Option<&'static str>,
    /// `None` takes a term away.
    terms: HashMap<&'static str, Option<String>>,
    /// By metric, where the core counts something other than the usual description says.
    #[serde(default)]
    descriptions: HashMap<&'static str, &'static str>,
}

impl BuiltInMetrics {
    /// The metrics for the cores of `machine`, whose models `tables` knows.
    pub fn new(machine: &Machine, tables: &Tables) -> Self {
        let file: MetricsFile = parse(METRICS);
        let mut terms_files: Vec<TermsFile> = vec![parse(GENERIC_TERMS)];
        terms_files.extend(vendor_terms(machine).map(parse));

        let mut cores: Vec<Option<&Pmu>> = machine.cores().iter().map(|pmu| Some(&**pmu)).collect();
        if cores.is_empty() {
            cores.push(None);
        }
        let core_terms: Vec<CoreTerms> = cores
            .into_iter()
            .map(|pmu| CoreTerms::new(machine, &terms_files, model_of(pmu, tables), pmu))
            .collect();

        let mut metrics = Vec::new();
        let mut aliases = HashMap::new();
        let mut optional = HashMap::new();
        for template in &file.metrics {
            let definitions = definitions(template, &core_terms);
            let mut add_name = |fill_in: &dyn Fn(&str) -> String| {
                let name = fill_in(template.metric_name);
                for alias in &template.aliases {
                    aliases.insert(fill_in(alias).to_lowercase(), name.clone());
                }
                optional.insert(name, template.optional);
            };

            if template.for_each.is_empty() {
                add_name(&str::to_owned);
                metrics.extend(definitions);
                continue;
            }

            for number in template.for_each.iter().map(u8::to_string) {
                let fill_in = |text: &str| text.replace("{}", &number);
                add_name(&fill_in);
                metrics.extend(definitions.iter().map(|definition| MetricDef {
                    name: fill_in(&definition.name),
                    formula: fill_in(&definition.formula),
                    description: fill_in(&definition.description),
                    ..definition.clone()
                }));
            }
        }

        Self {
            metrics,
            aliases,
            optional,
            groups: file.groups,
        }
    }
}

fn parse<T: Deserialize<'static>>(json: &'static str) -> T {
    serde_json::from_str(json).expect("the tests parse every built-in file")
}

/// The file of terms for this CPU's vendor, by the form of its `PERF_CPUID`.
fn vendor_terms(machine: &Machine) -> Option<&'static str> {
    let models = machine.models();
    let cpuid = models.first()?.cpuid.trim();
    let is_midr = cpuid.starts_with("0x00000000") && !cpuid.contains('-');
    let has_arm_pmu = || {
        machine
            .cores()
            .iter()
            .any(|pmu| pmu.name.starts_with("arm"))
    };

    if cpuid.starts_with("GenuineIntel") {
        Some(INTEL_TERMS)
    } else if cpuid.starts_with("AuthenticAMD") || cpuid.starts_with("HygonGenuine") {
        Some(AMD_TERMS)
    } else if is_midr || has_arm_pmu() {
        Some(ARM_TERMS)
    } else {
        None
    }
}

/// The directory of the kernel's tables that serves the core PMU `pmu`.
fn model_of<'t>(pmu: Option<&Pmu>, tables: &'t Tables) -> &'t str {
    let pmu_name = pmu.map(|pmu| pmu.name.as_str());
    tables
        .models()
        .find(|(core, _)| core.is_none() || *core == pmu_name)
        .and_then(|(_, model)| model)
        .unwrap_or(UNKNOWN_MODEL)
}

/// The definitions of one metric: one for all cores if they agree, else one for each that has it.
fn definitions(template: &MetricTemplate, cores: &[CoreTerms]) -> Vec<MetricDef> {
    let mut by_core: Vec<Option<MetricDef>> =
        cores.iter().map(|core| core.define(template)).collect();
    if by_core.windows(2).all(|pair| pair[0] == pair[1]) {
        return by_core.swap_remove(0).into_iter().collect();
    }

    let mut definitions = Vec::new();
    for (core, definition) in cores.iter().zip(by_core) {
        if let Some(mut definition) = definition {
            definition.pmu = core.pmu.map(|pmu| pmu.name.clone());
            definitions.push(definition);
        }
    }
    definitions
}

/// The terms and descriptions that hold for one core PMU.
struct CoreTerms<'a> {
    pmu: Option<&'a Pmu>,
    terms: HashMap<&'a str, Option<&'a str>>,
    descriptions: HashMap<&'a str, &'a str>,
}

impl<'a> CoreTerms<'a> {
    fn new(machine: &Machine, files: &'a [TermsFile], model: &str, pmu: Option<&'a Pmu>) -> Self {
        // Without a hybrid PMU, as in some guests, a hybrid model is taken to have its big cores.
        let core_type = match pmu.map(|pmu| pmu.name.as_str()) {
            None | Some("cpu") => "cpu_core",
            Some(name) => name,
        };
        let model_and_type = format!("{model}/{core_type}");
        let is_this_model = |name: &&str| *name == model || *name == model_and_type;
        let has_alias = |alias| pmu.is_some_and(|pmu| pmu.has_alias(alias));
        let has_pmu = |base_name| {
            let mut names = machine.pmu_names().iter();
            names.any(|name| pmu_base_name(name) == base_name)
        };

        let mut terms = HashMap::new();
        let mut descriptions = HashMap::new();
        for file in files {
            let is_this_core = |name: &&str| match file.models.get(name) {
                Some(models) => models.iter().any(is_this_model),
                None => is_this_model(name),
            };

            for section in &file.sections {
                let applies = (section.cores.is_empty() || section.cores.iter().any(is_this_core))
                    && section.if_sysfs_has.is_none_or(has_alias)
                    && !section.if_sysfs_lacks.is_some_and(has_alias)
                    && section.if_machine_has.is_none_or(has_pmu);
                if !applies {
                    continue;
                }

                for (&term, formula) in &section.terms {
                    terms.insert(term, formula.as_deref());
                }
                descriptions.extend(&section.descriptions);
            }
        }

        Self {
            pmu,
            terms,
            descriptions,
        }
    }

    /// The metric on this core, or `None` if one of its terms is not defined here.
    fn define(&self, template: &MetricTemplate) -> Option<MetricDef> {
        let mut formula = String::new();
        self.expand(&template.metric_expr, &mut formula)?;

        let unit_start = template.scale_unit.find(|c: char| !c.is_ascii_digit())?;
        let (scale, unit) = template.scale_unit.split_at(unit_start);
        let description = self.descriptions.get(template.metric_name);
        let groups = template.metric_group.split_terminator(';');

        Some(MetricDef {
            name: template.metric_name.to_owned(),
            formula,
            threshold: template.metric_threshold.clone(),
            scale_unit: Some(ScaleUnit {
                scale: scale.parse().ok()?,
                unit: unit.to_owned(),
            }),
            groups: groups.map(str::to_owned).collect(),
            description: (*description.unwrap_or(&template.brief_description)).to_owned(),
            ..MetricDef::default()
        })
    }

    /// Appends `formula` to `out`, with each term replaced by its own formula.
    fn expand(&self, formula: &str, out: &mut String) -> Option<()> {
        let is_separator = |c: char| " (),".contains(c);

        for piece in formula.split_inclusive(is_separator) {
            let word = piece.trim_end_matches(is_separator);
            if !word.starts_with('_') {
                out.push_str(piece);
                continue;
            }

            let term = (*self.terms.get(word)?)?;
            if term.contains(' ') {
                out.push('(');
                self.expand(term, out)?;
                out.push(')');
            } else {
                self.expand(term, out)?;
            }
            out.push_str(&piece[word.len()..]);
        }
        Some(())
    }
}
