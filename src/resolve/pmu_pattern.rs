//! Which PMUs a name in front of `/…/` stands for. A leading `uncore_` is ignored on both sides.

use crate::machine::{is_instance_number, pmu_base_name};
use crate::text::Glob;

/// The ways in which a typed name can match, in the order in which they are tried.
#[derive(Clone, Copy, PartialEq)]
pub enum PmuMatch {
    /// The whole name as a glob, or the name without its instance numbers.
    Instances,
    /// The start of the PMU's name.
    Prefix,
}

/// A typed name of PMUs, ready for matching.
pub struct PmuPattern<'a> {
    /// What was typed, without `uncore_`.
    stem: &'a str,
    how: PmuMatch,
    /// `None` if the name has no wildcard.
    glob: Option<Glob>,
}

impl<'a> PmuPattern<'a> {
    /// The pattern for `typed`, which matches in the way `how`.
    pub fn new(typed: &'a str, how: PmuMatch) -> Self {
        let stem = without_uncore(typed);
        let glob = Glob::is_pattern(stem).then(|| match how {
            PmuMatch::Instances => Glob::new(stem),
            PmuMatch::Prefix => Glob::new(&format!("{stem}*")),
        });
        Self { stem, how, glob }
    }

    /// Whether the PMU called `pmu_name` is meant.
    pub fn matches(&self, pmu_name: &str) -> bool {
        let name = without_uncore(pmu_name);
        if let Some(glob) = &self.glob {
            return glob.matches(name) || glob.matches(pmu_name);
        }

        let suffix = name
            .strip_prefix(self.stem)
            .filter(|suffix| !splits_a_number(self.stem, suffix));
        match self.how {
            PmuMatch::Prefix => suffix.is_some(),
            PmuMatch::Instances => {
                suffix.is_some_and(is_instance_suffix) || self.is_base_of(pmu_name)
            }
        }
    }

    /// Whether `hisi_sccl_ddrc` was typed for `hisi_sccl1_ddrc0`, say.
    fn is_base_of(&self, pmu_name: &str) -> bool {
        // The first test spares hundreds of PMUs the second.
        pmu_name.get(..2) == self.stem.get(..2) && pmu_base_name(pmu_name) == self.stem
    }
}

fn without_uncore(name: &str) -> &str {
    name.strip_prefix("uncore_").unwrap_or(name)
}

/// Whether a name that is `stem` and then `suffix` is cut inside a number: `imc_1` is not `imc_10`.
fn splits_a_number(stem: &str, suffix: &str) -> bool {
    let before = stem.rsplit('_').next().unwrap_or(stem);
    let after = suffix.split('_').next().unwrap_or(suffix);
    if before.is_empty() || after.is_empty() {
        return false;
    }

    let is_digit = |c: char| c.is_ascii_digit();
    (before.ends_with(is_digit) && after.starts_with(is_digit))
        || (before.len() < stem.len() && is_instance_number(&[before, after].concat()))
}

/// Nothing, or an optional `_` and the number of an instance.
fn is_instance_suffix(suffix: &str) -> bool {
    let number = suffix.strip_prefix('_').unwrap_or(suffix);
    number.is_empty() || is_instance_number(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_in_a_name_is_matched_whole() {
        for (typed, name, is_instance, is_prefix) in [
            ("imc_1", "uncore_imc_1", true, true),
            ("imc_1", "uncore_imc_10", false, false),
            ("imc_1*", "uncore_imc_10", true, true),
            ("imc_", "uncore_imc_10", true, true),
            ("imc", "uncore_imc_free_running_0", false, true),
            ("type_1", "uncore_type_14_0", false, false),
            ("pciex", "uncore_pciex16_0", false, true),
            ("hisi_sccl1", "hisi_sccl11_ddrc0", false, false),
            ("hisi_sccl1_ddrc", "hisi_sccl1_ddrc0", true, true),
            ("hisi_sccl_ddrc", "hisi_sccl3_ddrc0", true, false),
            ("ddr_1f", "ddr_1f000", false, false),
            ("dwc_rootport", "dwc_rootport_e8", true, true),
        ] {
            let matches = |how| PmuPattern::new(typed, how).matches(name);

            assert_eq!(matches(PmuMatch::Instances), is_instance, "{typed} {name}");
            assert_eq!(matches(PmuMatch::Prefix), is_prefix, "{typed} {name}");
        }
    }
}
