//! The units of sysfs and of vendors' tables, as the base units that Prometheus wants.

/// A unit without a prefix, as Prometheus's naming conventions ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BaseUnit {
    Ratio,
    Seconds,
    Bytes,
    BytesPerSecond,
    Joules,
    Watts,
    Hertz,
    Celsius,
}

/// A value in some unit, times `factor`, is in `base`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conversion {
    pub base: BaseUnit,
    pub factor: f64,
}

impl BaseUnit {
    /// The end of the name of a family in this unit.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Ratio => "_ratio",
            Self::Seconds => "_seconds",
            Self::Bytes => "_bytes",
            Self::BytesPerSecond => "_bytes_per_second",
            Self::Joules => "_joules",
            Self::Watts => "_watts",
            Self::Hertz => "_hertz",
            Self::Celsius => "_celsius",
        }
    }
}

/// The conversion of `unit` to its base unit. One such as `cycles` or `MPKI` has none.
pub fn conversion(unit: &str) -> Option<Conversion> {
    use BaseUnit::*;

    let unit = unit.trim();
    let per_second = unit.strip_suffix("/s").or(unit.strip_suffix("/sec"));

    let (base, factor) = match unit {
        _ if unit.starts_with('%') || unit.starts_with("percent") => (Ratio, 1e-2),
        "ns" | "nsec" => (Seconds, 1e-9),
        "us" | "usec" => (Seconds, 1e-6),
        "ms" | "msec" => (Seconds, 1e-3),
        "s" | "sec" | "seconds" => (Seconds, 1.0),
        "J" | "Joules" | "joules" => (Joules, 1.0),
        "W" | "Watts" | "watts" => (Watts, 1.0),
        "Hz" => (Hertz, 1.0),
        "MHz" => (Hertz, 1e6),
        "GHz" => (Hertz, 1e9),
        "C" | "'C" | "°C" => (Celsius, 1.0),
        _ => match per_second {
            Some(size) => (BytesPerSecond, bytes_in(size)?),
            None => (Bytes, bytes_in(unit)?),
        },
    };
    Some(Conversion { base, factor })
}

fn bytes_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "B" | "Bytes" | "bytes" => 1.0,
        "kB" => 1e3,
        "MB" => 1e6,
        "GB" => 1e9,
        // The tables that say `KB` divide by 1024.
        "KB" | "KiB" => 1024.0,
        "MiB" => 1024.0 * 1024.0,
        "GiB" => 1024.0 * 1024.0 * 1024.0,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::{BaseUnit::*, *};

    #[test]
    fn units_of_drivers_and_tables_convert() {
        let cases = [
            ("msec", Seconds, 1e-3),
            ("MiB", Bytes, 1_048_576.0),
            ("MB/s", BytesPerSecond, 1e6),
            ("MiB/sec", BytesPerSecond, 1_048_576.0),
            ("%slots", Ratio, 0.01),
            ("percent of cycles", Ratio, 0.01),
            ("Joules", Joules, 1.0),
            ("GHz", Hertz, 1e9),
        ];
        for (unit, base, factor) in cases {
            assert_eq!(
                conversion(unit),
                Some(Conversion { base, factor }),
                "{unit}"
            );
        }
        for unit in ["", "MPKI", "M/sec", "cycles"] {
            assert_eq!(conversion(unit), None, "{unit}");
        }
    }
}
