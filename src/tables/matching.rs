//! Which CPUs and PMUs a table entry is for: the rules of `mapfile.csv`, `Unit` and `Compat`.

use super::compile;

/// The variant and revision fields of an Arm MIDR.
const MIDR_REVISION: u64 = 0x00f0_000f;

/// The kernel's name for the architecture whose CPU ids look like this one.
pub fn architecture(cpuid: &str) -> &'static str {
    match hexadecimal(cpuid) {
        Some(id) if id >> 24 != 0 || cpuid.len() > "0x00000000".len() => "arm64",
        Some(0) => "nds32",
        Some(_) => "powerpc",
        None if cpuid.starts_with("0x") => "riscv",
        None if cpuid.starts_with("IBM") => "s390",
        None => "x86",
    }
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x").or(text.strip_prefix("0X"))?, 16).ok()
}

/// Whether a row of `mapfile.csv` with this pattern serves the CPU.
pub fn cpuid_matches(pattern: &str, cpuid: &str) -> bool {
    match architecture(cpuid) {
        "arm64" => hexadecimal(pattern)
            .zip(hexadecimal(cpuid))
            .is_some_and(|(row, cpu)| {
                row & !MIDR_REVISION == cpu & !MIDR_REVISION
                    && row & MIDR_REVISION <= cpu & MIDR_REVISION
            }),
        "x86" if !names_stepping(pattern) => {
            let model_end = cpuid
                .match_indices('-')
                .nth(2)
                .map_or(cpuid.len(), |(at, _)| at);
            matches_whole(pattern, &cpuid[..model_end])
        }
        _ => matches_whole(pattern, cpuid),
    }
}

fn names_stepping(pattern: &str) -> bool {
    let (mut depth, mut dashes) = (0, 0);
    for byte in pattern.bytes() {
        match byte {
            b'[' => depth += 1,
            b']' => depth -= 1,
            b'-' if depth == 0 => dashes += 1,
            _ => {}
        }
    }
    dashes >= 3
}

/// Whether a `Compat` pattern matches the content of a PMU's `identifier` file.
pub fn compat_matches(pattern: &str, identifier: &str) -> bool {
    matches_whole(pattern, identifier.trim())
}

fn matches_whole(pattern: &str, text: &str) -> bool {
    decide_without_regex(pattern, text).unwrap_or_else(|| {
        compile::pattern::compile(pattern).is_ok_and(|regex| regex.is_match(text))
    })
}

/// Settles `stem`, `stem(A|B)` and any `stem[…` whose stem differs, which is nearly every row.
fn decide_without_regex(pattern: &str, text: &str) -> Option<bool> {
    let is_literal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let (stem, tail) = pattern.split_at(pattern.find(|c| !is_literal(c)).unwrap_or(pattern.len()));
    let rest = text
        .split_at_checked(stem.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(stem));
    let rest = rest.map(|(_, rest)| rest);
    let choices = tail
        .strip_prefix('(')
        .and_then(|tail| tail.strip_suffix(')'));
    match choices.or(tail.is_empty().then_some("")) {
        Some(choices) if choices.chars().all(|c| is_literal(c) || c == '|') => {
            Some(rest.is_some_and(|rest| {
                choices
                    .split('|')
                    .any(|choice| choice.eq_ignore_ascii_case(rest))
            }))
        }
        Some(choices) if !choices.contains(')') => rest.is_none().then_some(false),
        _ => (rest.is_none() && tail.starts_with('[') && !tail.contains('|')).then_some(false),
    }
}

/// Whether the sysfs PMU `pmu_name` is `unit` or one of its boxes. A comma in `unit` stands for a number.
pub fn unit_covers(unit: &str, pmu_name: &str) -> bool {
    let [unit, name] = [unit, pmu_name].map(|name| name.strip_prefix("uncore_").unwrap_or(name));
    let Some((first, second)) = unit.split_once(',') else {
        return name
            .strip_prefix(unit)
            .is_some_and(|suffix| is_box_suffix(unit, suffix));
    };
    let is_number = |c: char| c.is_ascii_digit() || c == '_';
    let rest = name
        .strip_prefix(first)
        .and_then(|rest| rest.trim_start_matches(is_number).strip_prefix(second));
    rest.is_some_and(|suffix| suffix.chars().all(is_number))
}

fn is_box_suffix(unit: &str, suffix: &str) -> bool {
    let is_decimal = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    match suffix.strip_prefix('_') {
        // Some drivers name a box by its address; `_df` and `_cf` are words.
        Some(number) if number.len() > 2 => number.bytes().all(|byte| byte.is_ascii_hexdigit()),
        Some(number) => !number.is_empty() && is_decimal(number),
        None => {
            suffix.is_empty()
                || (is_decimal(suffix) && !unit.ends_with(|c: char| c.is_ascii_digit()))
        }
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
    fn a_unit_covers_its_boxes_and_no_other_pmu() {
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
