//! A field from a PMU's `format/` directory, such as `config:8-15,32-55`: where a term's bits go.
//!
//! The notation is that of the kernel's
//! `Documentation/ABI/testing/sysfs-bus-event_source-devices-format`.

use std::str::FromStr;

use crate::attr::{CONFIG_WORDS, ConfigWords};
use crate::diag::{Diagnostic, Result};

/// Some bits of one config word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    /// An index into [`ConfigWords`].
    word: usize,
    /// Never zero. A value's lowest bit goes to the lowest bit that is set here.
    mask: u64,
}

impl Field {
    /// The field that covers all of `config`, `config1` and so on, if `name` is one of those.
    pub fn whole_word(name: &str) -> Option<Self> {
        let word = CONFIG_WORDS.iter().position(|word| *word == name)?;
        let mask = u64::MAX;
        Some(Self { word, mask })
    }

    /// The largest value that fits.
    pub fn maximum(self) -> u64 {
        u64::MAX >> self.mask.count_zeros()
    }

    /// Sets the field's bits to zero.
    pub fn clear(self, config: &mut ConfigWords) {
        config[self.word] &= !self.mask;
    }

    /// Adds the bits of `value`, which is at most the maximum.
    pub fn deposit(self, mut value: u64, config: &mut ConfigWords) {
        let mut remaining = self.mask;
        while remaining != 0 {
            config[self.word] |= (value & 1) << remaining.trailing_zeros();
            value >>= 1;
            remaining &= remaining - 1;
        }
    }
}

impl FromStr for Field {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self> {
        parse_field(text).ok_or_else(|| {
            Diagnostic::new(format!("`{text}` is not a bit field such as config:8-15"))
        })
    }
}

fn parse_field(text: &str) -> Option<Field> {
    let (word, ranges) = text.split_once(':')?;
    let word = Field::whole_word(word.trim())?.word;

    let mut mask = 0;
    for range in ranges.split(',') {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        let low: u32 = low.trim().parse().ok()?;
        let high: u32 = high.trim().parse().ok()?;
        if low > high || high >= u64::BITS {
            return None;
        }
        mask |= (u64::MAX >> (63 - high)) & (u64::MAX << low);
    }

    Some(Field { word, mask })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_spread_over_split_ranges() {
        for (format, value, maximum, config) in [
            (
                "config:0-7,32-35",
                0xabc,
                0xfff,
                [0xa_0000_00bc, 0, 0, 0, 0],
            ),
            (
                "config1:1,6-10,44",
                0x55,
                0x7f,
                [0, 0x1000_0000_0282, 0, 0, 0],
            ),
            ("config4:0-63", u64::MAX, u64::MAX, [0, 0, 0, 0, u64::MAX]),
            ("config:0-3,2-5", 0x3f, 0x3f, [0x3f, 0, 0, 0, 0]),
            ("config2:63", 1, 1, [0, 0, 1 << 63, 0, 0]),
        ] {
            let field: Field = format.parse().unwrap();
            let mut words = ConfigWords::default();

            field.deposit(value, &mut words);
            assert_eq!((field.maximum(), words), (maximum, config), "{format}");

            field.clear(&mut words);
            assert_eq!(words, ConfigWords::default());
        }
    }

    #[test]
    fn malformed_formats_are_refused() {
        for format in [
            "",
            "config",
            "config:",
            "config:64",
            "config:7-3",
            "config9:0",
        ] {
            assert!(format.parse::<Field>().is_err(), "{format}");
        }
    }
}
