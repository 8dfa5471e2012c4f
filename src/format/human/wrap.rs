//! Fits text into a width: wraps headings and sentences, and shortens labels.

use crate::text::printable;

/// A longer word in a heading is cut into pieces.
const MAX_WORD_WIDTH: usize = 16;

/// The pieces of `heading` between which a line may end.
pub(super) fn words_of(heading: &str) -> Vec<String> {
    let mut words = Vec::new();
    for word in heading.split_inclusive([' ', '-', '_', '/', '.', ':', ',']) {
        let characters: Vec<char> = word.chars().collect();
        words.extend(characters.chunks(MAX_WORD_WIDTH).map(String::from_iter));
    }
    words
}

/// `words` in lines of at most `width`, or longer for a single word.
pub(super) fn wrapped(words: &[String], width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if width_of(line) + width_of(word.trim_end()) <= width => *line += word,
            _ => lines.push(word.clone()),
        }
    }

    for line in &mut lines {
        line.truncate(line.trim_end().len());
    }
    lines
}

/// `label` without its middle, if it is wider than `width`. Paths and names differ at either end.
pub(super) fn shortened(label: &str, width: usize) -> String {
    let characters: Vec<char> = printable(label).chars().collect();
    if characters.len() <= width {
        return characters.into_iter().collect();
    }

    let head = &characters[..(width - 1) / 2];
    let tail = &characters[characters.len() - width / 2..];
    head.iter().chain(&['…']).chain(tail).collect()
}

/// The number of characters that `text` is printed as.
pub(super) fn width_of(text: &str) -> usize {
    printable(text).chars().count()
}
