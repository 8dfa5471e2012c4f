//! The lines of `--regions`, and the mistakes in them.

use crate::stream::{Edge, Mark, Note, NoteCode, Tid};

pub(super) const MAX_LINE_LENGTH: usize = 1024;
const MAX_NAME_LENGTH: usize = 200;
const MAX_QUOTED_LINES: u64 = 5;
const MAX_QUOTED_CHARACTERS: usize = 40;

/// A thread as it names itself: by its id in its own PID namespace, within the process that connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::run) struct ThreadClaim {
    pub process: Tid,
    pub thread: Tid,
}

/// A mark as it was written, before any counter is read for it.
#[derive(Debug, PartialEq)]
pub(in crate::run) struct WrittenMark {
    pub mark: Mark,
    pub claim: Option<ThreadClaim>,
}

/// The command's mistakes, which are reported at the end of the run.
#[derive(Default)]
pub(super) struct MarkProblems {
    has_any_mark: bool,
    malformed_lines: u64,
    messages: Vec<String>,
}

impl MarkProblems {
    /// Parses `line`, and records it if it is malformed. `peer` is the process that connected.
    pub fn parse(&mut self, line: &[u8], peer: Option<Tid>) -> Option<WrittenMark> {
        let cause = match parse_line(line, peer) {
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
fn parse_line(line: &[u8], peer: Option<Tid>) -> Result<Option<WrittenMark>, String> {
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
    if line.is_empty() {
        return Ok(None);
    }

    let (claim, line) = split_claim(line, peer)?;
    let (verb, name) = split_word(line);
    let edge = match verb.to_ascii_lowercase().as_str() {
        "begin" => Edge::Begin,
        "end" => Edge::End,
        _ => return Err("expected `begin NAME` or `end NAME`".to_owned()),
    };

    let region = name.to_owned();
    if region.is_empty() {
        return Err("it names no region".to_owned());
    }
    if region.len() > MAX_NAME_LENGTH {
        return Err(format!("its name is longer than {MAX_NAME_LENGTH} bytes"));
    }

    let mark = Mark {
        edge,
        region,
        thread: None,
    };
    Ok(Some(WrittenMark { mark, claim }))
}

/// Takes `thread TID` off the start of `line`, if it is there.
fn split_claim(line: &str, peer: Option<Tid>) -> Result<(Option<ThreadClaim>, &str), String> {
    let (first, rest) = split_word(line);
    if !first.eq_ignore_ascii_case("thread") {
        return Ok((None, line));
    }

    let (id, rest) = split_word(rest);
    let Ok(id @ 1..) = id.parse() else {
        return Err("expected a thread's id after `thread`".to_owned());
    };
    let process = peer.ok_or("a thread must connect to $EVSTAT_SOCKET")?;

    let thread = Tid(id);
    Ok((Some(ThreadClaim { process, thread }), rest))
}

fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_as_people_type_it() {
        let parse_line =
            |line: &[u8]| Ok::<_, String>(parse_line(line, None)?.map(|line| line.mark));
        let expected = Ok(Some(Mark {
            edge: Edge::Begin,
            region: "a b".into(),
            thread: None,
        }));

        assert_eq!(parse_line(b"begin a b\n"), expected);
        assert_eq!(parse_line("\u{feff}BEGIN\ta b \r\n".as_bytes()), expected);
        assert_eq!(parse_line(b"\0  Begin   a b\n"), expected);
        assert_eq!(parse_line(b" \r\n"), Ok(None));
        assert!(parse_line(b"end \xff\n").is_err());
    }

    #[test]
    fn a_thread_names_itself_within_the_process_that_connected() {
        let claim = |line: &[u8], peer| Ok::<_, String>(parse_line(line, peer)?.unwrap().claim);
        let (process, thread) = (Tid(7), Tid(9));

        let expected = Ok(Some(ThreadClaim { process, thread }));
        assert_eq!(claim(b" Thread  9 end x\r\n", Some(process)), expected);
        assert_eq!(claim(b"begin thread 9\n", Some(process)), Ok(None));

        for line in ["thread 0 end x\n", "thread end x\n", "thread 9\n"] {
            assert!(claim(line.as_bytes(), Some(process)).is_err(), "{line}");
        }
        assert!(claim(b"thread 9 end x\n", None).is_err());
    }
}
