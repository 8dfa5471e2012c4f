//! The parts of a PMU's name: `uncore_imc_3` is instance 3 of the base name `uncore_imc`.
//!
//! The kernel has no rule for these names, so this goes by what its drivers do.

/// The drivers that end a name with the address of a PCI device, which may be any hexadecimal word.
const NAMED_BY_PCI_ADDRESS: [&str; 3] = ["dwc_rootport_", "i915_", "xe_"];

/// The start of the name of every hwmon chip's PMU.
pub(super) const SENSOR_PMU_PREFIX: &str = "hwmon_";

/// The name that all instances of a PMU share. Only PMUs that share one count the same things.
pub fn pmu_base_name(name: &str) -> String {
    if name.starts_with("uncore_") || name.starts_with(SENSOR_PMU_PREFIX) {
        return without_box_number(name).to_owned();
    }
    if let Some(start) = NAMED_BY_PCI_ADDRESS
        .iter()
        .find(|start| name.starts_with(**start))
    {
        return start.trim_end_matches('_').to_owned();
    }

    let mut words: Vec<&str> = name.split('_').collect();
    let has_several_words = words.len() > 1;
    if has_several_words && words.last().is_some_and(|last| is_address(last)) {
        words.pop();
    }

    // Other numbers give a position, as in `hisi_sccl1_ddrc0`. That of `imx8_ddr0` names a chip.
    for word in &mut words[usize::from(has_several_words)..] {
        *word = without_instance(word);
    }
    words.retain(|word| !word.is_empty());
    words.join("_")
}

/// Whether `word` is the number of an instance: decimal, or an address.
pub fn is_instance_number(word: &str) -> bool {
    is_decimal(word) || is_address(word)
}

/// A sort key that puts `imc_2` before `imc_10`.
pub(super) fn natural_key(name: &str) -> impl Ord {
    (without_digits(name), name.len(), name)
}

/// `uncore_get_pmu_name` adds `_N` to the name of a type of box, if there are several boxes. So other
/// digits belong to the type, as in `uncore_pciex8`. A type without a name is `uncore_type_ID`.
/// Sensor chips are numbered in the same way.
fn without_box_number(name: &str) -> &str {
    match name.rsplit_once('_') {
        Some((stem, last)) if is_decimal(last) && stem != "uncore_type" => stem,
        _ => name,
    }
}

fn is_decimal(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// Some drivers number an instance by its physical address. `df` and `cf` are words.
fn is_address(word: &str) -> bool {
    word.len() >= 3 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Also drops the dot of `cxl_pmu_mem0.1`.
fn without_digits(word: &str) -> &str {
    word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// The digits of `l3`, `i915`, `smmuv3` and `dmc620` belong to the name, and number no instance.
fn without_instance(word: &str) -> &str {
    let stem = without_digits(word);
    let is_part_of_name =
        stem.matches(char::is_alphabetic).count() == 1 || stem.ends_with('v') || word == "dmc620";

    if is_part_of_name { word } else { stem }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_name_lacks_only_the_numbers_of_instances() {
        for (name, base_name) in [
            ("uncore_m2m_10", "uncore_m2m"),
            ("uncore_imc_free_running_0", "uncore_imc_free_running"),
            ("uncore_pciex8_1", "uncore_pciex8"),
            ("uncore_pciex16_1", "uncore_pciex16"),
            ("uncore_type_14_0", "uncore_type_14"),
            ("uncore_type_19", "uncore_type_19"),
            ("hwmon_nct6775_1", "hwmon_nct6775"),
            ("amd_l3", "amd_l3"),
            ("amd_df", "amd_df"),
            ("dsa0", "dsa"),
            ("i915", "i915"),
            ("xe_0000_03_00.0", "xe"),
            ("dwc_rootport_e8", "dwc_rootport"),
            ("smmuv3_pmcg_ff88840", "smmuv3_pmcg"),
            ("arm_dmc620_10008c000", "arm_dmc620"),
            ("hisi_sccl1_l3c2", "hisi_sccl_l3c"),
            ("imx8_ddr0", "imx8_ddr"),
            ("cxl_pmu_mem0.1", "cxl_pmu_mem"),
            ("hv_24x7", "hv_24x7"),
        ] {
            assert_eq!(pmu_base_name(name), base_name);
        }
    }
}
