//! The channel of `--regions`: the command writes `begin NAME` and `end NAME`, and gets a byte for
//! every line. Nothing that the command does with its end can stall the run.

use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use crate::diag::{Diagnostic, Result};
use crate::stream::{Edge, Mark, Note, NoteCode};

const MAX_NAME_LENGTH: usize = 200;
const MAX_LINE_LENGTH: usize = 1024;
/// Small, so that ticks and signals get their turn during a flood.
const BYTES_AT_ONCE: usize = 512;
/// Newlines, so that a shell's plain `read` takes one.
const ANSWERS: [u8; 4096] = [b'\n'; 4096];
/// How soon answers that found no room are offered again.
const RETRY_GAP: Duration = Duration::from_millis(20);
/// A command that has forgotten its newline is waiting for us as we wait for it.
const PATIENCE: Duration = Duration::from_secs(2);
const FAULTS_QUOTED: u64 = 5;
const CHARACTERS_QUOTED: usize = 40;

pub(super) struct Marks {
    ours: UnixStream,
    /// Kept, to see at the end which answers were never read.
    theirs: UnixStream,
    is_open: bool,
    unfinished: Vec<u8>,
    last_activity: Duration,
    answers_owed: usize,
    any_marks: bool,
    faults: u64,
    notes: Vec<Note>,
}

/// Each line is owed an answer, whether or not it holds a mark.
pub(super) struct Line(pub Option<Mark>);

impl Marks {
    pub fn open() -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()
            .and_then(|(ours, theirs)| ours.set_nonblocking(true).map(|()| (ours, theirs)))
            .map_err(|error| {
                Diagnostic::new(format!("cannot make a socket for --regions: {error}"))
            })?;
        Ok(Self {
            ours,
            theirs,
            is_open: true,
            unfinished: Vec::new(),
            last_activity: Duration::ZERO,
            answers_owed: 0,
            any_marks: false,
            faults: 0,
            notes: Vec::new(),
        })
    }

    pub fn commands_end(&self) -> RawFd {
        self.theirs.as_raw_fd()
    }

    /// Until all that the command can write has been received.
    pub fn descriptor(&self) -> Option<RawFd> {
        self.is_open.then(|| self.ours.as_raw_fd())
    }

    /// When [`Self::receive`] has work even though nothing has been written.
    pub fn deadline(&self) -> Option<Duration> {
        let wait = match self.answers_owed {
            0 if self.unfinished.is_empty() => return None,
            0 => PATIENCE,
            _ => RETRY_GAP,
        };
        Some(self.last_activity + wait)
    }

    pub fn receive(&mut self, now: Duration) -> Vec<Line> {
        let (mut bytes, mut lines) = ([0; BYTES_AT_ONCE], Vec::new());
        let is_overdue = self.answers_owed == 0 && now >= self.last_activity + PATIENCE;
        self.last_activity = now;
        self.send_answers();
        match self.ours.read(&mut bytes) {
            Ok(length @ 1..) => {
                for piece in bytes[..length].split_inclusive(|&byte| byte == b'\n') {
                    let room = (MAX_LINE_LENGTH + 1).saturating_sub(self.unfinished.len());
                    self.unfinished.extend(piece.iter().take(room));
                    if piece.ends_with(b"\n") {
                        lines.push(self.finish_line(parse(&self.unfinished)));
                    }
                }
                return lines;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => self.is_open = false,
        }
        if !self.unfinished.is_empty() && (is_overdue || !self.is_open) {
            lines.push(self.finish_line(Err("it does not end in a newline".to_owned())));
        }
        lines
    }

    fn finish_line(&mut self, parsed: Result<Option<Mark>, String>) -> Line {
        self.faults += u64::from(parsed.is_err());
        if let (Err(cause), ..=FAULTS_QUOTED) = (&parsed, self.faults) {
            let text = String::from_utf8_lossy(self.unfinished.trim_ascii());
            let start = String::from_iter(text.chars().take(CHARACTERS_QUOTED));
            self.notes.push(Note::new(
                NoteCode::RegionMarks,
                format!("--regions: the line `{start}` was left out: {cause}"),
            ));
        }
        self.unfinished.clear();
        let mark = parsed.unwrap_or_default();
        self.any_marks |= mark.is_some();
        Line(mark)
    }

    pub fn answer(&mut self) {
        self.answers_owed += 1;
        self.send_answers();
    }

    fn send_answers(&mut self) {
        if self.answers_owed > 0 {
            match self
                .ours
                .write(&ANSWERS[..self.answers_owed.min(ANSWERS.len())])
            {
                Ok(sent) => self.answers_owed -= sent,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(_) => self.answers_owed = 0,
            }
        }
    }

    /// What has been written can still be received, but the command's orphans can add no more.
    pub fn seal(&mut self) {
        self.is_open &= self.ours.shutdown(Shutdown::Read).is_ok();
    }

    /// What went wrong in the conversation.
    pub fn into_notes(mut self) -> Vec<Note> {
        let mut remark = |text: String| {
            self.notes.push(Note::new(
                NoteCode::RegionMarks,
                format!("--regions: {text}"),
            ))
        };
        if self.faults > FAULTS_QUOTED {
            remark(format!(
                "{} malformed lines were left out in all",
                self.faults
            ));
        }
        let unread =
            rustix::io::ioctl_fionread(&self.theirs).unwrap_or(0) + self.answers_owed as u64;
        if !self.any_marks {
            remark(
                "the command marked no region; it should write `begin NAME` to descriptor $EVSTAT_FD".into(),
            );
        } else if unread > 0 {
            remark(format!(
                "the command left {unread} of its answers unread, so counts may be in the wrong region; \
                 it should read one byte after each line"
            ));
        }
        self.notes
    }
}

/// `None` for a blank line.
fn parse(line: &[u8]) -> Result<Option<Mark>, String> {
    if line.len() > MAX_LINE_LENGTH {
        return Err(format!("it is longer than {MAX_LINE_LENGTH} bytes"));
    }
    let line = std::str::from_utf8(line).map_err(|_| "it is not UTF-8")?;
    let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}');
    let (verb, name) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let edge = match verb {
        "" => return Ok(None),
        _ if verb.eq_ignore_ascii_case("begin") => Edge::Begin,
        _ if verb.eq_ignore_ascii_case("end") => Edge::End,
        _ => return Err("expected `begin NAME` or `end NAME`".to_owned()),
    };
    match name.trim_start() {
        "" => Err("it names no region".to_owned()),
        name if name.len() > MAX_NAME_LENGTH => {
            Err(format!("its name is longer than {MAX_NAME_LENGTH} bytes"))
        }
        name => Ok(Some(Mark {
            edge,
            region: name.to_owned(),
        })),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn regions(marks: &mut Marks, written: &str, second: u64) -> Vec<Option<String>> {
        marks.theirs.write_all(written.as_bytes()).unwrap();
        let lines = marks.receive(Duration::from_secs(second));
        lines
            .into_iter()
            .map(|Line(mark)| mark.map(|mark| mark.region))
            .collect()
    }

    #[test]
    fn a_line_is_read_as_people_type_it() {
        for line in [
            "begin a b\n",
            "\u{feff}BEGIN\ta b \r\n",
            "\0  Begin   a b\n",
        ] {
            assert_eq!(
                parse(line.as_bytes()),
                Ok(Some(Mark {
                    edge: Edge::Begin,
                    region: "a b".into()
                }))
            );
        }
        assert_eq!(parse(b" \r\n"), Ok(None));
        assert!(parse(b"end \xff\n").is_err());
    }

    #[test]
    fn a_line_may_come_in_pieces() {
        let mut marks = Marks::open().unwrap();
        assert_eq!(regions(&mut marks, "beg", 10), []);
        assert_eq!(regions(&mut marks, "in x\nend", 11), [Some("x".into())]);
        assert_eq!(regions(&mut marks, " y\n", 12), [Some("y".into())]);
        assert_eq!(marks.deadline(), None);
    }

    #[test]
    fn a_forgotten_newline_is_not_waited_for_for_ever() {
        let mut marks = Marks::open().unwrap();
        assert_eq!(regions(&mut marks, "begin x", 10), []);
        assert_eq!(marks.deadline(), Some(Duration::from_secs(12)));
        assert_eq!(regions(&mut marks, "", 12), [None]);
        assert!(
            marks.into_notes()[0]
                .text
                .contains("`begin x` was left out: it does not end in a newline")
        );
    }
}
