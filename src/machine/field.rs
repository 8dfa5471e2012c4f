//! A field from a PMU's `format/` folder, such as `config:8-15,32-55`: where a term's bits go.

use std::str::FromStr;

use crate::attr::{CONFIG_WORDS, ConfigWords};
use crate::diag::{Diagnostic, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    word: usize,
    /// Never empty. The value's lowest bit goes to the lowest bit set here.
    mask: u64,
}

impl Field {
    /// The whole of `config`, `config1` and so on.
    pub fn whole_word(name: &str) -> Option<Self> {
        CONFIG_WORDS
            .iter()
            .position(|word| *word == name)
            .map(|word| Self {
                word,
                mask: u64::MAX,
            })
    }

    pub fn maximum(self) -> u64 {
        u64::MAX >> self.mask.count_zeros()
    }

    pub fn clear(self, config: &mut ConfigWords) {
        config[self.word] &= !self.mask;
    }

    /// Adds the bits of `value`, which is at most the maximum.
    pub fn deposit(self, mut value: u64, config: &mut ConfigWords) {
        let mut free = self.mask;
        while free != 0 {
            config[self.word] |= (value & 1) << free.trailing_zeros();
            (value, free) = (value >> 1, free & (free - 1));
        }
    }
}

impl FromStr for Field {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self> {
        let bits = |range: &str| {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            let (low, high) = (
                low.trim().parse::<u32>().ok()?,
                high.trim().parse::<u32>().ok()?,
            );
            (low <= high && high < 64).then(|| u64::MAX >> (63 - high) & u64::MAX << low)
        };
        let field = text.split_once(':').and_then(|(word, ranges)| {
            let mask = ranges
                .split(',')
                .try_fold(0, |mask, range| Some(mask | bits(range)?))?;
            Some(Self {
                mask,
                ..Self::whole_word(word.trim())?
            })
        });
        field.ok_or_else(|| {
            Diagnostic::new(format!("`{text}` is not a bit field such as config:8-15"))
        })
    }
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
            let (field, mut words) = (format.parse::<Field>().unwrap(), ConfigWords::default());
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
