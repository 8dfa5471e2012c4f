//! Which CPUs and PMUs a table entry is for: the rules of `mapfile.csv`, `Unit` and `Compat`.

use super::pattern::matches_whole;

/// The variant and revision fields of Arm's MIDR_EL1 register.
const MIDR_REVISION: u64 = 0x00f0_000f;

/// The kernel's name for the architecture whose CPU ids look like this one.
pub fn architecture(cpuid: &str) -> &'static str {
    match parse_hex(cpuid) {
        // A MIDR has its implementer in bits 24-31, where POWER's PVR has zeros.
        Some(id) if id >> 24 != 0 || cpuid.len() > "0x00000000".len() => "arm64",
        Some(0) => "nds32",
        Some(_) => "powerpc",
        None if cpuid.starts_with("0x") => "riscv",
        None if cpuid.starts_with("IBM") => "s390",
        None => "x86",
    }
}

fn parse_hex(text: &str) -> Option<u64> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X"))?;
    u64::from_str_radix(digits, 16).ok()
}

/// Whether a row of `mapfile.csv` with this pattern applies to the CPU, by perf's rules.
pub fn cpuid_matches(pattern: &str, cpuid: &str) -> bool {
    match architecture(cpuid) {
        "arm64" => midr_matches(pattern, cpuid),
        "x86" if !has_stepping(pattern) => matches_whole(pattern, without_stepping(cpuid)),
        _ => matches_whole(pattern, cpuid),
    }
}

/// A row applies to the same part, from the row's revision on.
fn midr_matches(pattern: &str, cpuid: &str) -> bool {
    let (Some(row), Some(cpu)) = (parse_hex(pattern), parse_hex(cpuid)) else {
        return false;
    };
    row & !MIDR_REVISION == cpu & !MIDR_REVISION && row & MIDR_REVISION <= cpu & MIDR_REVISION
}

/// Whether an x86 pattern has a fourth part. A dash in `[0-9]` separates nothing.
fn has_stepping(pattern: &str) -> bool {
    let mut bracket_depth = 0;
    let mut dashes = 0;
    for byte in pattern.bytes() {
        match byte {
            b'[' => bracket_depth += 1,
            b']' => bracket_depth -= 1,
            b'-' if bracket_depth == 0 => dashes += 1,
            _ => {}
        }
    }
    dashes >= 3
}

fn without_stepping(cpuid: &str) -> &str {
    match cpuid.match_indices('-').nth(2) {
        Some((end, _)) => &cpuid[..end],
        None => cpuid,
    }
}

/// Whether a `Compat` pattern matches the content of a PMU's `identifier` file.
pub fn compat_matches(pattern: &str, identifier: &str) -> bool {
    matches_whole(pattern, identifier.trim())
}

/// Whether the sysfs PMU `pmu_name` is `unit` or one of its numbered instances.
///
/// A comma in `unit` stands for a number: `hisi_sccl,ddrc` covers `hisi_sccl1_ddrc2`.
pub fn unit_covers(unit: &str, pmu_name: &str) -> bool {
    let unit = unit.strip_prefix("uncore_").unwrap_or(unit);
    let name = pmu_name.strip_prefix("uncore_").unwrap_or(pmu_name);

    let Some((outer, inner)) = unit.split_once(',') else {
        let suffix = name.strip_prefix(unit);
        return suffix.is_some_and(|suffix| is_instance_suffix(unit, suffix));
    };

    let is_number = |c: char| c.is_ascii_digit() || c == '_';
    name.strip_prefix(outer)
        .and_then(|rest| rest.trim_start_matches(is_number).strip_prefix(inner))
        .is_some_and(|suffix| suffix.chars().all(is_number))
}

fn is_instance_suffix(unit: &str, suffix: &str) -> bool {
    let is_decimal = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());

    match suffix.strip_prefix('_') {
        // Some drivers name an instance by its address in hexadecimal; `_df` and `_cf` are words.
        Some(number) if number.len() > 2 => number.bytes().all(|byte| byte.is_ascii_hexdigit()),
        Some(number) => !number.is_empty() && is_decimal(number),
        None if suffix.is_empty() => true,
        None => is_decimal(suffix) && !unit.ends_with(|c: char| c.is_ascii_digit()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_match_whole_cpu_ids() {
        for (pattern, cpuid, matches) in [
            ("GenuineIntel-6-8F", "GenuineIntel-6-8F-8", true),
            ("GenuineIntel-6-8F", "genuineintel-6-8f", true),
            ("GenuineIntel-6-8", "GenuineIntel-6-8F-8", false),
            ("GenuineIntel-6-(97|9A)", "GenuineIntel-6-9A-3", true),
            ("GenuineIntel-6-(97|9A)", "GenuineIntel-6-9-3", false),
            ("GenuineIntel-6-55-[01234]", "GenuineIntel-6-55-4", true),
            ("GenuineIntel-6-55-[01234]", "GenuineIntel-6-55-7", false),
            ("GenuineIntel-6-55-[01234]", "GenuineIntel-6-55", false),
            (
                "AuthenticAMD-23-([12][0-9A-F]|[0-9A-F])",
                "AuthenticAMD-23-18-1",
                true,
            ),
            (
                "AuthenticAMD-25-[[:xdigit:]]+",
                "AuthenticAMD-25-11-1",
                true,
            ),
            ("0x00000000410fd490", "0x00000000410fd493", true),
            ("0x410fd493", "0x00000000410fd492", false),
            ("0x410fd493", "0x00000000411fd490", true),
            ("0x00000000410fd490", "0x00000000410fd4f0", false),
            ("0x00000000410fd490", "GenuineIntel-6-8F-8", false),
            ("0x004e[[:xdigit:]]{4}", "0x004e1202", true),
            ("^IBM.393[12].*$", "IBM,3931,704,A01,3.7,002f", true),
            ("0x5b7-0x0-0x0", "0x5b7-0x0-0x0", true),
            ("Genuine(", "GenuineIntel-6-8F-8", false),
        ] {
            assert_eq!(
                cpuid_matches(pattern, cpuid),
                matches,
                "{pattern} on {cpuid}"
            );
        }
    }

    #[test]
    fn compat_is_a_whole_match() {
        for (pattern, identifier, matches) in [
            ("(434|436).*", "43602\n", true),
            ("(434|436).*", "14360", false),
            ("imx9", "imx95", false),
            ("imx95?", "imx9", true),
            ("a[0]|b", "b", true),
            ("a(0)|(b)", "b", true),
        ] {
            assert_eq!(
                compat_matches(pattern, identifier),
                matches,
                "{pattern} on {identifier}"
            );
        }
    }

    #[test]
    fn a_unit_covers_its_instances_and_no_other_pmu() {
        for (unit, pmu, covers) in [
            ("uncore_imc", "uncore_imc", true),
            ("uncore_imc", "uncore_imc_11", true),
            ("uncore_imc", "uncore_imc_free_running_0", false),
            ("uncore_cha", "uncore_chacms_0", false),
            (
                "uncore_imc_free_running_1",
                "uncore_imc_free_running_10",
                false,
            ),
            ("imx8_ddr", "imx8_ddr0", true),
            ("ali_drw", "ali_drw_4002a080", true),
            ("amd", "amd_df", false),
            ("hisi_sccl,ddrc", "hisi_sccl1_ddrc2", true),
            ("hisi_sccl,ddrc", "hisi_sccl1_l3c2", false),
        ] {
            assert_eq!(unit_covers(unit, pmu), covers, "{unit} on {pmu}");
        }
    }
}
