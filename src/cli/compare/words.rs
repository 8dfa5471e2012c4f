//! A command as typed, in one word, and the words that are run. Only `--shell` expands anything.

use std::ffi::OsString;
use std::path::Path;

use crate::diag::{Diagnostic, Result};
use crate::session::{RecordingInput, did_not_start, hint_for_local_file};

/// Splits a command as a shell would, but expands nothing.
pub fn split(text: &str, shell: bool) -> Result<Vec<OsString>> {
    let words = match shell {
        _ if text.trim().is_empty() => {
            return Err(Diagnostic::usage("one of the commands is empty"));
        }
        true => return Ok(["/bin/sh", "-c", text].map(OsString::from).into()),
        false => shlex::split(text).filter(|words| !words.is_empty()),
    };
    let words = words.ok_or_else(|| {
        Diagnostic::usage(format!("`{text}` has an unclosed quote, or no program"))
    })?;
    let is_syntax = |word: &&str| {
        word.trim_start_matches(['1', '2'])
            .starts_with(['|', '&', '<', '>', '$'])
            || word.ends_with(';')
    };
    let assignment = words
        .first()
        .filter(|first| first.contains('=') && !first.contains('/'));
    match unquoted(text)
        .find(is_syntax)
        .or(assignment.map(String::as_str))
    {
        Some(word) => Err(
            Diagnostic::usage(format!("`{word}` in `{text}` needs a shell"))
                .hint("add --shell, or quote the word to pass it on as it is"),
        ),
        None => Ok(words.into_iter().map(OsString::from).collect()),
    }
}

/// The words of `text` that have no quote or backslash in them and stand within none.
fn unquoted(text: &str) -> impl Iterator<Item = &str> {
    let (mut quote, mut is_escaped) = (None, false);
    let ends_a_word = move |c: char| {
        let is_bare = !std::mem::take(&mut is_escaped);
        match (c, quote) {
            _ if !is_bare => {}
            ('\\', None | Some('"')) => is_escaped = true,
            ('\'' | '"', None) => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            _ => {}
        }
        is_bare && quote.is_none() && c.is_whitespace()
    };
    text.split(ends_a_word)
        .take_while(|word| !word.starts_with('#'))
        .filter(|word| !word.contains(['\'', '"', '\\']))
}

/// For a command that is run without a shell, and has a word that one would have acted on.
pub fn caveat(text: &str) -> Option<String> {
    let word =
        unquoted(text).find(|word| word.contains(['*', '|', '<', '>']) || word.starts_with('~'))?;
    Some(format!(
        "`{word}` is passed on as it is; only --shell has patterns, pipes and redirections"
    ))
}

/// Says what `text` may have been meant as, if it could not be started.
pub fn explain_misfire(error: Diagnostic, text: &str) -> Diagnostic {
    let program = text.split_whitespace().next().unwrap_or_default();
    let is_recording =
        || Path::new(program).is_file() && RecordingInput::open(Path::new(program)).is_ok();
    if !did_not_start(&error) {
        error
    } else if is_recording() {
        error.hint("that is a recording: put -i before each")
    } else {
        error.hint_each(caveat(text).or(hint_for_local_file(program)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_shell_would_act_on_is_refused() {
        for (text, words) in [
            (
                r"find . -exec ls ';'",
                &["find", ".", "-exec", "ls", ";"][..],
            ),
            (r#"sh -c 'a ; b' ";" \;"#, &["sh", "-c", "a ; b", ";", ";"]),
            (r#"echo "a \" | b""#, &["echo", "a \" | b"]),
        ] {
            assert_eq!(split(text, false).unwrap(), words, "{text}");
            assert_eq!(caveat(text), None);
        }
        for text in [
            "a | b",
            "a 'x' > b",
            "a; b",
            "a 2>/dev/null",
            "A=1 b",
            "echo $HOME",
        ] {
            assert!(
                split(text, false)
                    .unwrap_err()
                    .message()
                    .contains("needs a shell"),
                "{text}"
            );
        }
    }

    #[test]
    fn a_pattern_that_stays_unexpanded_is_pointed_out() {
        assert!(caveat("wc -l *.c").unwrap().starts_with("`*.c`"));
        assert_eq!(caveat("find -name '*.c'"), None);
    }
}
