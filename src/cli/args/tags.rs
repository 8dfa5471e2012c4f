//! `--tag`, which `stat` and `compare` share.

use crate::diag::{Diagnostic, Result};
use crate::stream::Tags;

/// Parses one `KEY=VALUE`. The key becomes part of a column's name.
pub(super) fn parse_tag(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once('=')
        .ok_or("expected KEY=VALUE, as in commit=1a2b3c")?;

    let key = key.trim();
    let is_allowed = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    if key.is_empty() || !key.chars().all(is_allowed) {
        return Err("a key has only letters, digits, `_`, `-` and `.`");
    }
    Ok((key.to_owned(), value.trim().to_owned()))
}

/// Refuses a key that has two values.
pub(super) fn collect(pairs: &[(String, String)]) -> Result<Tags> {
    let mut tags = Tags::new();

    for (key, value) in pairs {
        if let Some(earlier) = tags.insert(key.clone(), value.clone())
            && earlier != *value
        {
            return Err(Diagnostic::usage(format!(
                "--tag gives {key} two values: `{earlier}` and `{value}`"
            )));
        }
    }
    Ok(tags)
}
