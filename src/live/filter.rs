//! The text by which the user narrows the rows of the live view.

use std::borrow::Cow;

use super::keys::FilterEdit;
use crate::aggregate::Trend;

const MAX_BYTES: usize = 256;

/// Words that a row must all have, in any case, in its name, place or cgroup.
#[derive(Default)]
pub struct RowFilter {
    /// Bytes, since a character may arrive in pieces.
    typed: Vec<u8>,
    /// Whether keys go to the filter.
    pub is_being_edited: bool,
}

impl RowFilter {
    /// The filter as it was typed.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.typed)
    }

    /// Applies one key.
    pub fn edit(&mut self, edit: FilterEdit) {
        match edit {
            FilterEdit::Insert(byte) if self.typed.len() < MAX_BYTES => self.typed.push(byte),
            FilterEdit::Insert(_) => {}
            FilterEdit::Backspace => {
                let mut text = self.text().into_owned();
                text.pop();
                self.typed = text.into_bytes();
            }
            FilterEdit::Accept => self.is_being_edited = false,
        }
    }

    /// Removes the rows that do not match.
    pub fn apply(&self, rows: &mut Vec<&Trend>) {
        if self.typed.is_empty() {
            return;
        }

        let words = self.text().to_lowercase();
        rows.retain(|row| {
            let cgroup = row.key.cgroup.as_deref().unwrap_or_default();
            let text = format!("{} {cgroup} {}", row.key.label, row.name).to_lowercase();
            words.split_whitespace().all(|word| text.contains(word))
        });
    }
}
