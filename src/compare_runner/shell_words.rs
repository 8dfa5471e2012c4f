//! Turns a command that was typed as one argument into the words that are run.
//!
//! Without `--shell` nothing is expanded, so a command that a shell would treat differently is
//! refused: evstat must not measure something other than what was typed.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::diag::{Diagnostic, Result};
use crate::text::{Glob, single_stars};

/// The operators of the shell's grammar. Any quoting makes them ordinary characters.
const OPERATORS: &[u8] = b"|&;<>()";
const WILDCARDS: &[u8] = b"*?[";

/// The program and arguments for `command`. With `use_shell`, they start `/bin/sh`.
pub fn split(command: &OsStr, use_shell: bool) -> Result<Vec<OsString>> {
    let text = command.as_bytes();
    if text.trim_ascii().is_empty() {
        return Err(Diagnostic::usage("one of the commands is empty"));
    }
    if use_shell {
        return Ok(vec!["/bin/sh".into(), "-c".into(), command.to_owned()]);
    }

    let shown = command.display();
    let words = shlex::bytes::split(text).unwrap_or_default();
    let words: Vec<OsString> = words.into_iter().map(OsString::from_vec).collect();
    if words.is_empty() {
        let message = format!("`{shown}` has an unclosed quote, or no program");
        return Err(Diagnostic::usage(message));
    }

    match shell_syntax(text.trim_ascii(), &words) {
        Some(syntax) => Err(
            Diagnostic::usage(format!("{syntax} in `{shown}` needs a shell"))
                .hint("add --shell, or put it in single quotes to pass it on as it is"),
        ),
        None => Ok(words),
    }
}

/// A warning if `command` has an unquoted `*` that [`split`] accepted because it matches no file.
/// The files may yet be made, by `--pre` for example.
pub fn unexpanded_pattern(command: &OsStr) -> Option<String> {
    let text = command.as_bytes();
    if !has_unquoted(text, |at| text[at] == b'*') {
        return None;
    }

    let words = shlex::bytes::split(text)?;
    let pattern = words.iter().find(|word| word.contains(&b'*'))?;
    Some(format!(
        "`{}` is passed on as it is; only --shell expands patterns",
        String::from_utf8_lossy(pattern)
    ))
}

/// Names the first thing in `text` that a shell would act on. `words` are its words.
fn shell_syntax(text: &[u8], words: &[OsString]) -> Option<String> {
    let quoted = |byte: u8| Some(format!("`{}`", char::from(byte)));

    for &operator in OPERATORS {
        if has_unquoted(text, |at| text[at] == operator) {
            return quoted(operator);
        }
    }
    if has_unquoted_newline(text) {
        return Some("a line break".to_owned());
    }

    let starts_parameter = |at: usize| {
        let is_name = |next: &u8| next.is_ascii_alphanumeric() || b"_{(@*#?$!-".contains(next);
        text[at] == b'$' && text.get(at + 1).is_some_and(is_name)
    };
    if has_expansion(text, starts_parameter) {
        return quoted(b'$');
    }
    if has_expansion(text, |at| text[at] == b'`') {
        return Some("a backquote".to_owned());
    }
    if has_tilde_prefix(text) {
        return quoted(b'~');
    }

    let program = words[0].to_string_lossy();
    if program
        .split_once('=')
        .is_some_and(|(name, _)| !name.contains('/'))
    {
        return Some(format!("`{program}`"));
    }

    // A shell, too, leaves a pattern alone if it matches nothing.
    if has_unquoted(text, |at| WILDCARDS.contains(&text[at])) {
        let pattern = words.iter().find(|word| matches_other_files(word))?;
        return Some(format!("`{}`", pattern.display()));
    }
    None
}

/// Whether any selected byte is outside all quotes.
///
/// shlex does not say what was quoted. But a space in the byte's place splits or shortens its word
/// unless it is quoted, and an underscore never does.
fn has_unquoted(text: &[u8], is_selected: impl Fn(usize) -> bool) -> bool {
    word_lengths(text, &is_selected, b' ') != word_lengths(text, &is_selected, b'_')
}

/// Whether any selected byte is unescaped and outside single quotes, where a shell expands it.
///
/// Only there does a double quote in its place vanish from the word. shlex keeps a `$` everywhere,
/// and escapes it by the same rules.
fn has_expansion(text: &[u8], is_selected: impl Fn(usize) -> bool) -> bool {
    word_lengths(text, &is_selected, b'"') != word_lengths(text, &is_selected, b'$')
}

/// A line break ends a command. One after a backslash is refused too, because shlex makes an empty
/// word of it where a shell makes none.
fn has_unquoted_newline(text: &[u8]) -> bool {
    let is_newline = |at: usize| text[at] == b'\n';
    word_lengths(text, is_newline, b'\n') != word_lengths(text, is_newline, b'_')
}

fn has_tilde_prefix(text: &[u8]) -> bool {
    has_unquoted(text, |at| {
        text[at] == b'~' && (at == 0 || text[at - 1].is_ascii_whitespace())
    })
}

/// The length of each word of `text` once the selected bytes are replaced.
fn word_lengths(
    text: &[u8],
    is_selected: impl Fn(usize) -> bool,
    replacement: u8,
) -> Option<Vec<usize>> {
    let replaced: Vec<u8> = (0..text.len())
        .map(|at| {
            if is_selected(at) {
                replacement
            } else {
                text[at]
            }
        })
        .collect();

    let words = shlex::bytes::split(&replaced)?;
    Some(words.iter().map(Vec::len).collect())
}

/// Whether a shell would replace `word` with the names of files.
fn matches_other_files(word: &OsStr) -> bool {
    let pattern = word.to_string_lossy();
    if !Glob::is_pattern(&pattern) {
        return false;
    }

    let paths = glob::glob(&single_stars(&pattern));
    paths.is_ok_and(|paths| paths.flatten().any(|path| path != word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words_of(command: &str) -> Result<Vec<OsString>> {
        split(OsStr::new(command), false)
    }

    #[test]
    fn quoted_syntax_is_passed_on() {
        for (command, words) in [
            (r"find -exec ls ';'", &["find", "-exec", "ls", ";"][..]),
            (r#"sh -c 'a ; b' ";" \;"#, &["sh", "-c", "a ; b", ";", ";"]),
            (r#"echo "a \" | b""#, &["echo", "a \" | b"]),
            (
                r#"echo '$a' \$b "\$c" '`'"#,
                &["echo", "$a", "$b", "$c", "`"],
            ),
            (r#"grep a$ "b$" a~ ' ~'"#, &["grep", "a$", "b$", "a~", " ~"]),
            ("a 'b\nc' d\n", &["a", "b\nc", "d"]),
            ("a '/*' # b; c", &["a", "/*"]),
            ("./a=b c=d", &["./a=b", "c=d"]),
        ] {
            assert_eq!(words_of(command).unwrap(), words, "{command}");
            assert_eq!(unexpanded_pattern(OsStr::new(command)), None);
        }
    }

    #[test]
    fn whatever_a_shell_would_act_on_is_refused() {
        for command in [
            "a | b",
            "a 5;a 1000",
            "a&&b",
            "a 'x'&",
            "a 'x'>b",
            "a 2>/dev/null",
            "a<b",
            "(a)",
            "a 5\na 1000",
            "a # comment\nb",
            "a \\\n b",
            "a $N",
            r#"a "$N""#,
            r#"a "${N}" "$M""#,
            "a --n=$N",
            "a `b`",
            r#"a "$(b)""#,
            "a ~/b",
            "A=1 b",
            "ls /*",
            "ls /et?",
        ] {
            let refusal = words_of(command).expect_err(command);
            assert!(refusal.message().contains("needs a shell"), "{command}");
        }
    }

    #[test]
    fn a_pattern_without_matches_is_passed_on_with_a_warning() {
        let command = "wc /nonexistent/*.c";

        assert_eq!(words_of(command).unwrap(), ["wc", "/nonexistent/*.c"]);
        let warning = unexpanded_pattern(OsStr::new(command)).unwrap();
        assert!(warning.starts_with("`/nonexistent/*.c`"), "{warning}");
    }

    #[test]
    fn a_command_need_not_be_utf8() {
        let words = split(OsStr::from_bytes(b"cat 'a\xff b'"), false).unwrap();
        assert_eq!(words[1].as_bytes(), b"a\xff b");
    }
}
