//! The regular expressions in `mapfile.csv` and `Compat`.

use regex_lite::{Regex, RegexBuilder};

const LARGEST_PROGRAM: usize = 1 << 16;

/// Matches a whole text, in any case.
pub fn compile(pattern: &str) -> Result<Regex, String> {
    let mut builder = RegexBuilder::new(&format!("^(?:{pattern})$"));
    let regex = builder
        .case_insensitive(true)
        .size_limit(LARGEST_PROGRAM)
        .build();
    regex.map_err(|error| format!("the pattern is no regular expression: {error}"))
}
