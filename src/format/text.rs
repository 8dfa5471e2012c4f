//! An output buffer with the few ways in which formats write numbers and names. It is reused, and
//! a large tick spends most of its time here, so common numbers bypass the formatting machinery.

use std::time::Duration;
use std::{fmt, io};

use crate::text::{is_plain, printable};

#[derive(Default)]
pub struct Text(Vec<u8>);

impl fmt::Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}

/// JSON allows the control characters from DEL up, but a terminal obeys some of them.
struct Harmless;

impl serde_json::ser::Formatter for Harmless {
    fn write_string_fragment<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.bytes().all(|byte| byte <= b'~') {
            return out.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|c| match c.is_control() {
            true => write!(out, "\\u{:04x}", u32::from(c)),
            false => write!(out, "{c}"),
        })
    }
}

impl Text {
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).unwrap_or_default()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// A position to measure from.
    pub fn mark(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn push(&mut self, text: &str) -> &mut Self {
        match text.as_bytes() {
            [] => {}
            &[byte] => self.0.push(byte),
            bytes => self.0.extend_from_slice(bytes),
        }
        self
    }

    #[inline]
    pub fn push_if(&mut self, wanted: bool, text: &str) -> &mut Self {
        if wanted { self.push(text) } else { self }
    }

    /// Lets `write!` be used without a result, since writing to memory cannot fail.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments) {
        let _ = fmt::Write::write_fmt(self, arguments);
    }

    /// Text from users or the machine, which must not break a line or drive a terminal.
    #[inline]
    pub fn name(&mut self, name: &str) -> &mut Self {
        if is_plain(name) {
            self.push(name)
        } else {
            self.push(&printable(name))
        }
    }

    pub fn json(&mut self, value: &(impl serde::Serialize + ?Sized)) -> &mut Self {
        let _ = value.serialize(&mut serde_json::Serializer::with_formatter(
            &mut self.0,
            Harmless,
        ));
        self
    }

    pub fn integer(&mut self, value: u64) -> &mut Self {
        self.push(itoa::Buffer::new().format(value))
    }

    /// `units` of 10^-`decimals`.
    pub fn scaled(&mut self, units: u64, decimals: usize) -> &mut Self {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(units).as_bytes();
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(decimals));
        self.0
            .extend_from_slice(if whole.is_empty() { b"0" } else { whole });
        if decimals > 0 {
            self.0.push(b'.');
            (fraction.len()..decimals).for_each(|_| self.0.push(b'0'));
            fraction.iter().for_each(|&digit| self.0.push(digit));
        }
        self
    }

    /// With at most six `decimals`.
    pub fn fixed(&mut self, value: f64, decimals: usize) -> &mut Self {
        const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;
        let units = value * [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6][decimals];
        if (0.0..EXACT_INTEGERS).contains(&units) {
            return self.scaled((units + 0.5) as u64, decimals);
        }
        write!(self, "{value:.decimals$}");
        self
    }

    pub fn seconds(&mut self, time: Duration) -> &mut Self {
        self.scaled(time.as_nanos() as u64, 9)
    }

    fn width_since(&self, mark: usize) -> usize {
        const CONTINUATION: u8 = 0b10;
        self.0[mark..]
            .iter()
            .filter(|&&byte| byte >> 6 != CONTINUATION)
            .count()
    }

    /// Pads what was written since `mark` on its right.
    pub fn pad_to(&mut self, mark: usize, width: usize) -> &mut Self {
        self.0.resize(
            self.0.len() + width.saturating_sub(self.width_since(mark)),
            b' ',
        );
        self
    }

    pub fn left(&mut self, width: usize, name: &str) -> &mut Self {
        let mark = self.mark();
        self.name(name).pad_to(mark, width)
    }

    pub fn right(&mut self, width: usize, write: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let mark = self.mark();
        let end = write(self).mark();
        let padding = self.pad_to(mark, width).mark() - end;
        self.0[mark..].rotate_right(padding);
        self
    }

    /// Writes again what lies in `range`.
    pub fn repeat(&mut self, range: std::ops::Range<usize>) -> &mut Self {
        self.0.extend_from_within(range);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;

    #[test]
    fn fixed_agrees_with_the_standard_library() {
        seeded(
            (-40..60_i32, 1.0..2.0_f64, 0..=6_usize),
            |(exponent, mantissa, decimals)| {
                let value = mantissa * 2_f64.powi(exponent);
                let ours: f64 = Text::default()
                    .fixed(value, decimals)
                    .as_str()
                    .parse()
                    .unwrap();
                let theirs: f64 = format!("{value:.decimals$}").parse().unwrap();
                assert!(
                    (ours - theirs).abs() <= value * 1e-15,
                    "{value} to {decimals}"
                );
            },
        );
    }

    #[test]
    fn columns_count_characters() {
        let mut text = Text::default();
        text.right(6, |text| text.scaled(5, 2))
            .push("|")
            .left(3, "é")
            .push("|");
        assert_eq!(text.as_str(), "  0.05|é  |");
    }
}
