//! `-L NAME a,b,c`: parameters, and how their values get into commands.
//!
//! A value stays one word whatever it holds. Without a shell it is put into the words after they
//! are split, and for a shell it is quoted to suit the place where it lands.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::diag::{Diagnostic, Result};

/// The most commands that one comparison may have.
const MAX_COMMANDS: usize = 1000;

/// A parameter and the values that it takes.
pub struct Parameter {
    name: String,
    values: Vec<OsString>,
}

impl Parameter {
    /// The parameter `name` with the values in `list`. As in hyperfine, `\,` is a comma within one.
    pub fn new(name: &OsStr, list: &OsStr) -> Result<Self> {
        let name = name.to_string_lossy().trim().to_owned();
        let is_allowed = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        if name.is_empty() || !name.chars().all(is_allowed) {
            let error = Diagnostic::usage(format!("`{name}` cannot be the name of a parameter"));
            return Err(error
                .hint("give a name and then its values: -L level 1,6,9 'gzip -{level} -k big'"));
        }

        let mut values = Vec::new();
        let mut value = Vec::new();
        let mut bytes = list.as_bytes().iter().copied().peekable();
        while let Some(byte) = bytes.next() {
            match byte {
                b',' => values.push(OsString::from_vec(std::mem::take(&mut value))),
                b'\\' => value.push(bytes.next_if(|next| b",\\".contains(next)).unwrap_or(byte)),
                _ => value.push(byte),
            }
        }
        values.push(OsString::from_vec(value));
        Ok(Self { name, values })
    }

    /// Refuses the parameter unless one of `texts` has its placeholder.
    pub(super) fn check_is_used(&self, texts: &[&OsStr]) -> Result<()> {
        let placeholder = format!("{{{}}}", self.name);
        if texts
            .iter()
            .any(|text| text.to_string_lossy().contains(&placeholder))
        {
            return Ok(());
        }
        Err(Diagnostic::usage(format!(
            "-L {} has no effect: no command has {placeholder}",
            self.name
        )))
    }
}

/// One value for each parameter.
#[derive(Clone, Default)]
pub(super) struct Assignment<'p>(Vec<(&'p str, &'p OsStr)>);

/// Where in a shell script a byte stands.
#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    /// At the top, or inside parentheses.
    Bare,
    Single,
    Double,
    Backquotes,
}

impl<'p> Assignment<'p> {
    /// Every combination of the values, for each of `templates` commands. As in hyperfine, the first
    /// parameter changes fastest.
    pub fn all(parameters: &'p [Parameter], templates: usize) -> Result<Vec<Self>> {
        let counts = parameters.iter().map(|parameter| parameter.values.len());
        if counts.fold(templates, usize::saturating_mul) > MAX_COMMANDS {
            let message = format!("there are more than {MAX_COMMANDS} commands to compare");
            return Err(Diagnostic::usage(message));
        }

        let mut assignments = vec![Self::default()];
        for Parameter { name, values } in parameters {
            if assignments[0].0.iter().any(|(earlier, _)| earlier == name) {
                return Err(Diagnostic::usage(format!("-L {name} is given twice")));
            }

            let earlier = std::mem::take(&mut assignments);
            for value in values {
                for mut assignment in earlier.iter().cloned() {
                    assignment.0.push((name, value));
                    assignments.push(assignment);
                }
            }
        }
        Ok(assignments)
    }

    /// The names and values, for reports.
    pub fn to_pairs(&self) -> Vec<(String, String)> {
        let pair = |&(name, value): &(&str, &OsStr)| (name.to_owned(), value.display().to_string());
        self.0.iter().map(pair).collect()
    }

    /// `word` with the values in place of their placeholders.
    pub fn fill_word(&self, word: &OsStr) -> OsString {
        let mut filled = Vec::new();
        let mut rest = word.as_bytes();

        while let [byte, after @ ..] = rest {
            let (bytes, after) = self
                .value_at(rest)
                .unwrap_or((std::slice::from_ref(byte), after));
            filled.extend_from_slice(bytes);
            rest = after;
        }
        OsString::from_vec(filled)
    }

    /// `script` with the values in place of their placeholders, each quoted if it has to be.
    pub fn fill_script(&self, script: &OsStr) -> Result<OsString> {
        use Quoting::{Backquotes, Bare, Double, Single};

        let mut filled = Vec::new();
        let mut open = Vec::new();
        let mut rest = script.as_bytes();

        while !rest.is_empty() {
            let quoting = open.last().copied().unwrap_or(Bare);
            if let Some((value, after)) = self.value_at(rest) {
                if open.contains(&Backquotes) && !is_plain(value) {
                    let value = String::from_utf8_lossy(value);
                    let message = format!("the value `{value}` cannot be quoted within backquotes");
                    return Err(Diagnostic::usage(message).hint("write $(…) in their place"));
                }
                push_quoted(value, quoting, &mut filled);
                rest = after;
                continue;
            }

            let mut length = 1;
            match (quoting, rest) {
                (Single, [b'\'', ..])
                | (Double, [b'"', ..])
                | (Backquotes, [b'`', ..])
                | (Bare, [b')', ..]) => {
                    open.pop();
                }
                (Single, _) => {}
                // `${NAME}` is the shell's own variable.
                (_, [b'\\', _, ..] | [b'$', b'{', ..]) => length = 2,
                (_, [b'$', b'(', ..]) => {
                    open.push(Bare);
                    length = 2;
                }
                (_, [b'`', ..]) => open.push(Backquotes),
                (Bare, [b'(', ..]) => open.push(Bare),
                (Bare, [b'\'', ..]) => open.push(Single),
                (Bare, [b'"', ..]) => open.push(Double),
                _ => {}
            }
            filled.extend_from_slice(&rest[..length]);
            rest = &rest[length..];
        }
        Ok(OsString::from_vec(filled))
    }

    /// If `text` begins with a placeholder: its value, and the text after it.
    fn value_at<'t>(&self, text: &'t [u8]) -> Option<(&'p [u8], &'t [u8])> {
        let text = text.strip_prefix(b"{")?;

        self.0.iter().find_map(|(name, value)| {
            let after = text.strip_prefix(name.as_bytes())?.strip_prefix(b"}")?;
            Some((value.as_bytes(), after))
        })
    }
}

/// Whether a shell takes `value` as it is, in any place. Arithmetic allows no quotes.
fn is_plain(value: &[u8]) -> bool {
    let is_ordinary = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+./:,@%".contains(byte);
    !value.is_empty() && value.iter().all(is_ordinary)
}

/// Appends `value` in single quotes, for which any open quotes are closed and then opened again.
fn push_quoted(value: &[u8], quoting: Quoting, script: &mut Vec<u8>) {
    if is_plain(value) {
        return script.extend_from_slice(value);
    }

    let (before, after): (&[u8], &[u8]) = match quoting {
        Quoting::Single => (b"", b""),
        Quoting::Double => (b"\"'", b"'\""),
        Quoting::Bare | Quoting::Backquotes => (b"'", b"'"),
    };
    script.extend_from_slice(before);
    for &byte in value {
        match byte {
            b'\'' => script.extend_from_slice(br"'\''"),
            _ => script.push(byte),
        }
    }
    script.extend_from_slice(after);
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_sees_a_value_as_one_word_wherever_it_lands() {
        for value in [
            "a b",
            "",
            "it's",
            "\"$HOME\"",
            "`x`;$(y)",
            "*",
            "a\nb",
            "\\",
            "{v}",
        ] {
            let assignment = Assignment(vec![("v", OsStr::new(value))]);

            for word in [
                "{v}",
                "'{v}'",
                "\"{v}\"",
                "\"$(printf %s {v})\"",
                "\"$(printf %s \"{v}\")\"",
            ] {
                let script = format!("printf '[%s]' \\' \"')\" {word} ${{v}}");
                let script = assignment.fill_script(OsStr::new(&script)).unwrap();
                let output = Command::new("sh").arg("-c").arg(&script).output().unwrap();

                let printed = String::from_utf8(output.stdout).unwrap();
                assert_eq!(printed, format!("['][')][{value}]"), "{script:?}");
            }
        }
    }

    #[test]
    fn values_are_split_at_commas_that_are_not_escaped() {
        let parameter = Parameter::new("v".as_ref(), r"a\,b,,c\\,\d".as_ref()).unwrap();
        assert_eq!(parameter.values, ["a,b", "", r"c\", r"\d"]);
    }
}
