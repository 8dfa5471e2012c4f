//! The lines of `--regions`, and the mistakes in them.

use crate::stream::{Edge, Mark, Note, NoteCode};

pub(super) const MAX_LINE_LENGTH: usize = 1024;
const MAX_NAME_LENGTH: usize = 200;
const MAX_QUOTED_LINES: u64 = 5;
const MAX_QUOTED_CHARACTERS: usize = 40;

/// The command's mistakes, which are reported at the end of the run.
#[derive(Default)]
pub(super) struct MarkProblems {
    has_any_mark: bool,
    malformed_lines: u64,
    messages: Vec<String>,
}

impl MarkProblems {
    /// Parses `line`, and records it if it is malformed.
    pub fn parse(&mut self, line: &[u8]) -> Option<Mark> {
        let cause = match parse_line(line) {
            Ok(mark) => {
                self.has_any_mark |= mark.is_some();
                return mark;
            }
            Err(cause) => cause,
        };

        self.malformed_lines += 1;
        if self.malformed_lines <= MAX_QUOTED_LINES {
            let text = String::from_utf8_lossy(line.trim_ascii());
            let start: String = text.chars().take(MAX_QUOTED_CHARACTERS).collect();
            self.messages
                .push(format!("the line `{start}` was left out: {cause}"));
        }
        None
    }

    /// Records a problem of the channel itself.
    pub fn add(&mut self, message: String) {
        if !self.messages.contains(&message) {
            self.messages.push(message);
        }
    }

    pub fn into_notes(self, unread_replies: u64) -> Vec<Note> {
        let mut messages = self.messages;
        if self.malformed_lines > MAX_QUOTED_LINES {
            let count = self.malformed_lines;
            messages.push(format!("{count} malformed lines were left out in all"));
        }

        if !self.has_any_mark {
            messages.push(
                "the command marked no region; it should write `begin NAME` to the socket \
                 $EVSTAT_SOCKET or to descriptor $EVSTAT_FD"
                    .to_owned(),
            );
        } else if unread_replies > 0 {
            messages.push(format!(
                "the command left {unread_replies} of its answers unread, so counts may be in the \
                 wrong region; it should read one byte after each line"
            ));
        }

        messages
            .iter()
            .map(|message| Note::new(NoteCode::RegionMarks, format!("--regions: {message}")))
            .collect()
    }
}

/// Returns the mark, `None` for a blank line, or what is wrong with the line.
fn parse_line(line: &[u8]) -> Result<Option<Mark>, String> {
    if line.len() > MAX_LINE_LENGTH {
        return Err(format!("it is longer than {MAX_LINE_LENGTH} bytes"));
    }
    if !line.ends_with(b"\n") {
        return Err("it does not end in a newline".to_owned());
    }
    let (line, is_malformed) = encoding_rs::UTF_8.decode_with_bom_removal(line);
    if is_malformed {
        return Err("it is not UTF-8".to_owned());
    }

    let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\0');
    let (verb, name) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let edge = match verb.to_ascii_lowercase().as_str() {
        "" => return Ok(None),
        "begin" => Edge::Begin,
        "end" => Edge::End,
        _ => return Err("expected `begin NAME` or `end NAME`".to_owned()),
    };

    let region = name.trim_start().to_owned();
    if region.is_empty() {
        return Err("it names no region".to_owned());
    }
    if region.len() > MAX_NAME_LENGTH {
        return Err(format!("its name is longer than {MAX_NAME_LENGTH} bytes"));
    }
    Ok(Some(Mark { edge, region }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_as_people_type_it() {
        let expected = Ok(Some(Mark {
            edge: Edge::Begin,
            region: "a b".into(),
        }));

        assert_eq!(parse_line(b"begin a b\n"), expected);
        assert_eq!(parse_line("\u{feff}BEGIN\ta b \r\n".as_bytes()), expected);
        assert_eq!(parse_line(b"\0  Begin   a b\n"), expected);
        assert_eq!(parse_line(b" \r\n"), Ok(None));
        assert!(parse_line(b"end \xff\n").is_err());
    }
}
