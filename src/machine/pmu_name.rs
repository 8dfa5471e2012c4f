//! The parts of a PMU's name: `uncore_imc_3` is instance 3 of the base name `uncore_imc`.

/// The name that all instances of a PMU share.
pub fn pmu_base_name(name: &str) -> String {
    let stem = match name.rsplit_once('_') {
        Some((stem, last)) if is_address(last) => stem,
        _ => name,
    };

    let words: Vec<&str> = stem
        .split('_')
        .map(without_instance)
        .filter(|word| !word.is_empty())
        .collect();
    words.join("_")
}

/// A sort key that puts `imc_2` before `imc_10`.
pub(super) fn natural_key(name: &str) -> impl Ord {
    (without_digits(name), name.len(), name)
}

/// Some drivers number an instance by its physical address, in hexadecimal.
fn is_address(word: &str) -> bool {
    word.len() >= 3 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn without_digits(word: &str) -> &str {
    word.trim_end_matches(|c: char| c.is_ascii_digit())
}

/// The digits of `l3`, `i915` and `smmuv3` belong to the name, and number no instance.
fn without_instance(word: &str) -> &str {
    let stem = without_digits(word);
    if stem.matches(char::is_alphabetic).count() == 1 || stem.ends_with('v') {
        word
    } else {
        stem
    }
}
