//! The output buffer that all formats write to.
//!
//! It is reused from tick to tick. A tick with many rows spends most of its time here, so counts and
//! fixed-point numbers are written without `std::fmt`.

use std::ops::Range;
use std::time::Duration;
use std::{fmt, io};

use crate::text::printable;

/// A growing buffer of UTF-8 text. Writing to it cannot fail, and its methods can be chained.
#[derive(Default)]
pub struct Text(Vec<u8>);

impl fmt::Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}

impl Text {
    /// The contents as bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The contents, without a copy.
    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    /// The contents as a string.
    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).unwrap_or_default()
    }

    /// Empties the buffer and keeps its memory.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The current end of the text, for [`Self::pad_to`] and [`Self::repeat`].
    pub fn mark(&self) -> usize {
        self.0.len()
    }

    /// Appends `text` as it is.
    #[inline]
    pub fn push(&mut self, text: &str) -> &mut Self {
        // Separators are empty or one byte long, and do not need a call of memcpy.
        match text.as_bytes() {
            [] => {}
            &[byte] => self.0.push(byte),
            bytes => self.0.extend_from_slice(bytes),
        }
        self
    }

    /// Appends `text` if `condition` holds.
    #[inline]
    pub fn push_if(&mut self, condition: bool, text: &str) -> &mut Self {
        if condition { self.push(text) } else { self }
    }

    /// Appends formatted text. It lets `write!` be used without a result to check.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments) {
        let _ = fmt::Write::write_fmt(self, arguments);
    }

    /// Appends a name from the user or the machine, with its control characters escaped, so that it
    /// cannot break a line or control a terminal.
    #[inline]
    pub fn name(&mut self, name: &str) -> &mut Self {
        self.push(&printable(name))
    }

    /// Appends `value` as JSON.
    pub fn json(&mut self, value: &(impl serde::Serialize + ?Sized)) -> &mut Self {
        let mut serializer = serde_json::Serializer::with_formatter(&mut self.0, TerminalSafeJson);
        let _ = value.serialize(&mut serializer);
        self
    }

    /// Appends an integer.
    #[inline]
    pub fn integer(&mut self, value: u64) -> &mut Self {
        self.push(itoa::Buffer::new().format(value))
    }

    /// Appends `units` divided by 10 to the power of `decimals`: 5 with 2 decimals is `0.05`.
    pub fn scaled(&mut self, units: u64, decimals: usize) -> &mut Self {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(units).as_bytes();
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(decimals));

        if whole.is_empty() {
            self.0.push(b'0');
        } else {
            self.0.extend_from_slice(whole);
        }

        if decimals > 0 {
            self.0.push(b'.');
            for _ in fraction.len()..decimals {
                self.0.push(b'0');
            }
            for &digit in fraction {
                self.0.push(digit);
            }
        }
        self
    }

    /// Appends `value` with a fixed number of `decimals`, which is at most six.
    pub fn fixed(&mut self, value: f64, decimals: usize) -> &mut Self {
        const POWERS_OF_TEN: [f64; 7] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6];
        const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;

        let units = value * POWERS_OF_TEN[decimals];
        if (0.0..MAX_EXACT_INTEGER).contains(&units) {
            return self.scaled((units + 0.5) as u64, decimals);
        }

        write!(self, "{value:.decimals$}");
        self
    }

    /// Appends `time` in seconds, with nine decimals.
    pub fn seconds(&mut self, time: Duration) -> &mut Self {
        self.scaled(time.as_nanos() as u64, 9)
    }

    /// Appends spaces until the text after `mark` is `width` characters long.
    pub fn pad_to(&mut self, mark: usize, width: usize) -> &mut Self {
        let is_continuation = |byte: u8| byte & 0b1100_0000 == 0b1000_0000;
        let written = &self.0[mark..];
        let mut characters = written.len();
        if !written.is_ascii() {
            characters -= written
                .iter()
                .filter(|&&byte| is_continuation(byte))
                .count();
        }

        let padding = width.saturating_sub(characters);
        self.0.resize(self.0.len() + padding, b' ');
        self
    }

    /// Ends the line, without the spaces at its end.
    pub fn end_line(&mut self) -> &mut Self {
        while self.0.last() == Some(&b' ') {
            self.0.pop();
        }
        self.push("\n")
    }

    /// Appends a [name](Self::name), left-aligned in a column of `width`.
    pub fn left(&mut self, width: usize, name: &str) -> &mut Self {
        let start = self.mark();
        self.name(name).pad_to(start, width)
    }

    /// Appends what `write` writes, right-aligned in a column of `width`.
    pub fn right(&mut self, width: usize, write: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start = self.mark();
        let end = write(self).mark();

        let padding = self.pad_to(start, width).mark() - end;
        self.0[start..].rotate_right(padding);
        self
    }

    /// Puts `text` in place of what lies between two marks.
    pub(super) fn replace(&mut self, range: Range<usize>, text: &str) {
        self.0.splice(range, text.bytes());
    }

    /// Appends a copy of the text between two marks.
    #[inline]
    pub fn repeat(&mut self, range: Range<usize>) -> &mut Self {
        self.0.extend_from_within(range);
        self
    }
}

/// Compact JSON that also escapes DEL and the C1 controls. JSON allows them unescaped, but a
/// terminal obeys some of them.
struct TerminalSafeJson;

impl serde_json::ser::Formatter for TerminalSafeJson {
    fn write_string_fragment<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.bytes().all(|byte| byte <= b'~') {
            return out.write_all(text.as_bytes());
        }

        for c in text.chars() {
            if c.is_control() {
                write!(out, "\\u{:04x}", u32::from(c))?;
            } else {
                write!(out, "{c}")?;
            }
        }
        Ok(())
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
