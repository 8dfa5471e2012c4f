//! Numbers as people read them: grouped digits, a few significant figures, and a unit of a fitting
//! size. The human report, comparisons, the page and the live view all format them here.

use super::Text;

/// The multiples of a unit, smallest first: the size of each, and the suffix of a number in it.
type Multiples = &'static [(f64, &'static str)];

const SECONDS: Multiples = &[(1e-9, " ns"), (1e-6, " µs"), (1e-3, " ms"), (1.0, " s")];
const BYTES: Multiples = &[
    (1.0, " B"),
    (1024.0, " KiB"),
    (1_048_576.0, " MiB"),
    (1_073_741_824.0, " GiB"),
];
const COUNTS: Multiples = &[(1.0, ""), (1e6, " M"), (1e9, " G"), (1e12, " T")];

const MAX_DECIMALS: f64 = 9.0;

/// A multiple of a measure's unit in which its values are easy to read, such as µs for `msec`.
pub struct DisplayUnit {
    /// The size of the multiple, in the measure's own unit.
    pub size: f64,
    /// The text that follows a number, with any space before it.
    pub suffix: String,
}

impl DisplayUnit {
    /// The largest multiple of `unit` that is no larger than `value`.
    pub fn fitting(value: f64, unit: &str) -> Self {
        let (multiples, unit_size, unit_name) = match unit {
            "s" => (SECONDS, 1.0, ""),
            "msec" => (SECONDS, 1e-3, ""),
            "ns" => (SECONDS, 1e-9, ""),
            "B" => (BYTES, 1.0, ""),
            other => (COUNTS, 1.0, other),
        };

        let magnitude = value.abs() * unit_size;
        let (size, prefix) = multiples
            .iter()
            .rfind(|(size, _)| *size <= magnitude)
            .unwrap_or(&multiples[0]);

        let is_attached = unit_name.is_empty() || unit_name.starts_with('%');
        let space = if is_attached { "" } else { " " };
        Self {
            size: size / unit_size,
            suffix: format!("{prefix}{space}{unit_name}"),
        }
    }
}

/// `value` with four significant digits in a fitting multiple of `unit`, as in `1.500 MiB`.
pub fn quantity(value: f64, unit: &str) -> String {
    let display = DisplayUnit::fitting(value, unit);
    significant(value / display.size) + &display.suffix
}

/// `value` with at least four significant digits, and with every digit before the point.
pub fn significant(value: f64) -> String {
    if value.fract() == 0.0 {
        return grouped(value, 0);
    }
    let decimals = 3.0 - value.abs().log10().floor();
    grouped(value, decimals.clamp(0.0, MAX_DECIMALS) as usize)
}

/// `value` with a fixed number of `decimals` and commas between the thousands.
pub fn grouped(value: f64, decimals: usize) -> String {
    let mut out = Text::default();
    write!(out, "{value:.decimals$}");
    localise(&mut out, 0, ",", ".");
    out.as_str().to_owned()
}

/// Changes the punctuation of the number that `out` holds from `start` on, in the C locale's form.
/// Text without digits, such as `<not counted>`, stays as it is.
pub(super) fn localise(
    out: &mut Text,
    start: usize,
    thousands_separator: &str,
    decimal_point: &str,
) {
    let number = &out.bytes()[start..];
    let point = number.iter().position(|&byte| byte == b'.');
    let whole = &number[..point.unwrap_or(number.len())];
    let digits = whole.iter().filter(|byte| byte.is_ascii_digit()).count();
    let whole_end = start + whole.len();

    // From right to left, so that the positions stay valid.
    if point.is_some() {
        out.replace(whole_end..whole_end + 1, decimal_point);
    }
    for digits_behind in (3..digits).step_by(3) {
        let at = whole_end - digits_behind;
        out.replace(at..at, thousands_separator);
    }
}

/// A share as a signed percentage, as in `+1.0%`. It has enough decimals never to look like zero.
pub fn signed_percent(share: f64) -> String {
    if share == 0.0 {
        return "0%".to_owned();
    }
    signed(100.0 * share) + "%"
}

/// `value` with its sign, at least one decimal and at least two significant digits.
pub fn signed(value: f64) -> String {
    let decimals = (1.0 - value.abs().log10().floor()).clamp(1.0, MAX_DECIMALS) as usize;
    format!("{value:+.decimals$}")
}

/// `value` in three or four digits, for a narrow column that changes at every tick.
///
/// With `takes_prefix`, large values get an SI prefix, as in `1.23M`. That suits a bare count, but
/// not a unit that has a prefix already.
pub fn abbreviated(mut value: f64, takes_prefix: bool) -> String {
    let mut prefix = "";
    if takes_prefix {
        for larger in ["k", "M", "G", "T", "P"] {
            if value.abs() >= 999.95 {
                value /= 1000.0;
                prefix = larger;
            }
        }
    }

    match value.abs() {
        0.0 => "0".to_owned(),
        ..0.0095 | 1e12.. => format!("{value:.1e}{prefix}"),
        ..9.995 => format!("{value:.2}{prefix}"),
        ..999.95 => format!("{value:.1}{prefix}"),
        _ => format!("{value:.0}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_fit_their_values() {
        for (value, unit, text) in [
            (1010.0, "", "1,010"),
            (-123_456.4, "", "-123,456"),
            (2.5e9, "", "2.500 G"),
            (0.25, "msec", "250 µs"),
            (1.5 * 1024.0 * 1024.0, "B", "1.500 MiB"),
            (12.345_6, "%", "12.35%"),
            (0.0, "Joules", "0 Joules"),
        ] {
            assert_eq!(quantity(value, unit), text);
        }
    }

    #[test]
    fn a_small_change_does_not_look_like_zero() {
        assert_eq!(signed_percent(0.01), "+1.0%");
        assert_eq!(signed_percent(-0.000_012), "-0.0012%");
        assert_eq!(signed_percent(0.0), "0%");
    }

    #[test]
    fn abbreviations_keep_three_or_four_digits() {
        for (value, takes_prefix, text) in [
            (0.0, true, "0"),
            (999.96, true, "1.00k"),
            (123_456_789.0, true, "123.5M"),
            (6000.4, false, "6000"),
            (0.000_12, false, "1.2e-4"),
        ] {
            assert_eq!(abbreviated(value, takes_prefix), text);
        }
    }
}
