//! Numbers for the eye: four digits, in a unit of a fitting size.

/// Steps of a unit, smallest first: each one's size, and what follows a number in it.
type Ladder = &'static [(f64, &'static str)];

const SECONDS: Ladder = &[(1e-9, " ns"), (1e-6, " µs"), (1e-3, " ms"), (1.0, " s")];
const BYTES: Ladder = &[
    (1.0, " B"),
    (1024.0, " KiB"),
    (1_048_576.0, " MiB"),
    (1_073_741_824.0, " GiB"),
];
const PLAIN: Ladder = &[(1.0, ""), (1e6, " M"), (1e9, " G"), (1e12, " T")];

pub struct Scale {
    /// One step, in the measure's own unit.
    pub step: f64,
    pub suffix: String,
}

impl Scale {
    pub fn fitting(value: f64, unit: &str) -> Self {
        let (ladder, size, unit) = match unit {
            "s" => (SECONDS, 1.0, ""),
            "msec" => (SECONDS, 1e-3, ""),
            "ns" => (SECONDS, 1e-9, ""),
            "B" => (BYTES, 1.0, ""),
            other => (PLAIN, 1.0, other),
        };
        let (step, prefix) = ladder
            .iter()
            .rfind(|(step, _)| *step <= value.abs() * size)
            .unwrap_or(&ladder[0]);
        let gap = if unit.is_empty() || unit.starts_with('%') {
            ""
        } else {
            " "
        };
        Self {
            step: step / size,
            suffix: format!("{prefix}{gap}{unit}"),
        }
    }
}

pub fn quantity(value: f64, unit: &str) -> String {
    let scale = Scale::fitting(value, unit);
    digits(value / scale.step) + &scale.suffix
}

/// At least four significant digits, and every digit of a whole number.
pub fn digits(value: f64) -> String {
    let decimals = if value.fract() == 0.0 {
        0.0
    } else {
        3.0 - value.abs().log10().floor()
    };
    grouped(value, decimals.clamp(0.0, 9.0) as usize)
}

pub fn grouped(value: f64, decimals: usize) -> String {
    let mut text = format!("{value:.decimals$}");
    let (first, point) = (
        usize::from(text.starts_with('-')),
        text.find('.').unwrap_or(text.len()),
    );
    (first + 1..=point)
        .rev()
        .skip(3)
        .step_by(3)
        .for_each(|at| text.insert(at, ','));
    text
}

/// A share as a signed percentage. One that is not zero never looks so.
pub fn change(share: f64) -> String {
    let percent = 100.0 * share;
    let decimals = (1.0 - percent.abs().log10().floor()).clamp(1.0, 9.0) as usize;
    if percent == 0.0 {
        "0%".to_owned()
    } else {
        format!("{percent:+.decimals$}%")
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
        assert_eq!(
            [0.01, -0.000_012, 0.0].map(change),
            ["+1.0%", "-0.0012%", "0%"]
        );
    }
}
