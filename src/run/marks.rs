//! The channel of `--regions`: the command writes `begin NAME` and `end NAME`, and gets one byte in
//! reply to every line. Nothing that the command does with its end can stall the run.

use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use crate::diag::{Diagnostic, Result};
use crate::stream::{Edge, Mark, Note, NoteCode};

const MAX_NAME_LENGTH: usize = 200;
const MAX_LINE_LENGTH: usize = 1024;
/// Small, so that ticks and signals get their turn during a flood of marks.
const READ_SIZE: usize = 512;
/// Replies are newlines, so that a shell's plain `read` takes one.
const REPLIES: [u8; 4096] = [b'\n'; 4096];
/// How soon replies that found the socket full are sent again.
const RETRY_DELAY: Duration = Duration::from_millis(20);
/// How long a line may lack its newline. A command that forgot it is waiting for our reply.
const NEWLINE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_QUOTED_LINES: u64 = 5;
const MAX_QUOTED_CHARACTERS: usize = 40;

/// Our side of the channel.
pub(super) struct MarkChannel {
    connection: MarkConnection,
    /// The command's end of the socket. It is kept to see which replies were never read.
    command_end: UnixStream,
    problems: MarkProblems,
}

/// A line from the command. It is owed a reply whether or not it holds a mark.
pub(super) struct ReceivedLine {
    pub mark: Option<Mark>,
}

impl MarkChannel {
    pub fn open() -> Result<Self> {
        let cannot_open =
            |error| Diagnostic::new(format!("cannot make a socket for --regions: {error}"));
        let (our_end, command_end) = UnixStream::pair().map_err(cannot_open)?;

        Ok(Self {
            connection: MarkConnection::new(our_end).map_err(cannot_open)?,
            command_end,
            problems: MarkProblems::default(),
        })
    }

    /// The descriptor that the command inherits.
    pub fn command_end(&self) -> RawFd {
        self.command_end.as_raw_fd()
    }

    /// The descriptor to wait on, until everything that the command can write has been received.
    pub fn descriptor(&self) -> Option<RawFd> {
        self.connection.descriptor()
    }

    /// Whether there may be more to receive.
    pub fn is_open(&self) -> bool {
        self.connection.is_open
    }

    /// When [`Self::receive`] has work to do even if nothing has been written.
    pub fn deadline(&self) -> Option<Duration> {
        self.connection.deadline()
    }

    /// Returns the lines that have been completed. Each needs a call of [`Self::reply`].
    pub fn receive(&mut self, now: Duration) -> Vec<ReceivedLine> {
        let lines = self.connection.receive(now);
        lines
            .iter()
            .map(|line| ReceivedLine {
                mark: self.problems.parse(line),
            })
            .collect()
    }

    /// Lets the command go on past one line.
    pub fn reply(&mut self) {
        self.connection.reply();
    }

    /// Refuses further lines, which only the command's orphans could write. Those that are already
    /// written can still be received.
    pub fn shut_down(&mut self) {
        self.connection.shut_down();
    }

    /// Closes the channel, and returns a note for each mistake that the command made.
    pub fn into_notes(self) -> Vec<Note> {
        let in_socket = rustix::io::ioctl_fionread(&self.command_end).unwrap_or(0);
        let unread = in_socket + self.connection.replies_owed as u64;
        self.problems.into_notes(unread)
    }
}

/// A socket that is read line by line and never blocks.
struct MarkConnection {
    socket: UnixStream,
    is_open: bool,
    /// The start of a line whose newline has not come. It is cut off just past the longest valid one.
    partial_line: Vec<u8>,
    last_activity: Duration,
    replies_owed: usize,
}

impl MarkConnection {
    fn new(socket: UnixStream) -> std::io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            is_open: true,
            partial_line: Vec::new(),
            last_activity: Duration::ZERO,
            replies_owed: 0,
        })
    }

    fn descriptor(&self) -> Option<RawFd> {
        self.is_open.then(|| self.socket.as_raw_fd())
    }

    fn deadline(&self) -> Option<Duration> {
        if self.replies_owed > 0 {
            Some(self.last_activity + RETRY_DELAY)
        } else if !self.partial_line.is_empty() {
            Some(self.last_activity + NEWLINE_TIMEOUT)
        } else {
            None
        }
    }

    /// Returns complete lines, or one that will never get its newline.
    fn receive(&mut self, now: Duration) -> Vec<Vec<u8>> {
        let is_overdue = self.replies_owed == 0 && now >= self.last_activity + NEWLINE_TIMEOUT;
        self.last_activity = now;
        self.send_replies();

        let mut bytes = [0; READ_SIZE];
        match self.socket.read(&mut bytes) {
            Ok(length @ 1..) => return self.split_lines(&bytes[..length]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => self.is_open = false,
        }

        if self.partial_line.is_empty() || (self.is_open && !is_overdue) {
            return Vec::new();
        }
        vec![std::mem::take(&mut self.partial_line)]
    }

    fn split_lines(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.partial_line.extend(piece);
            self.partial_line.truncate(MAX_LINE_LENGTH + 1);
            if piece.ends_with(b"\n") {
                lines.push(std::mem::take(&mut self.partial_line));
            }
        }
        lines
    }

    fn reply(&mut self) {
        self.replies_owed += 1;
        self.send_replies();
    }

    fn send_replies(&mut self) {
        if self.replies_owed == 0 {
            return;
        }

        let count = self.replies_owed.min(REPLIES.len());
        match self.socket.write(&REPLIES[..count]) {
            Ok(sent) => self.replies_owed -= sent,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(_) => self.replies_owed = 0,
        }
    }

    fn shut_down(&mut self) {
        self.is_open &= self.socket.shutdown(Shutdown::Read).is_ok();
    }
}

/// The command's mistakes, which are reported at the end of the run.
#[derive(Default)]
struct MarkProblems {
    has_any_mark: bool,
    malformed_lines: u64,
    messages: Vec<String>,
}

impl MarkProblems {
    /// Parses `line`, and records it if it is malformed.
    fn parse(&mut self, line: &[u8]) -> Option<Mark> {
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

    fn into_notes(self, unread_replies: u64) -> Vec<Note> {
        let mut messages = self.messages;
        if self.malformed_lines > MAX_QUOTED_LINES {
            let count = self.malformed_lines;
            messages.push(format!("{count} malformed lines were left out in all"));
        }

        if !self.has_any_mark {
            messages.push(
                "the command marked no region; it should write `begin NAME` to descriptor $EVSTAT_FD"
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

    /// Writes `text` as the command would, and returns the region of each line that arrives.
    fn send(channel: &mut MarkChannel, text: &str, second: u64) -> Vec<Option<String>> {
        channel.command_end.write_all(text.as_bytes()).unwrap();

        let lines = channel.receive(Duration::from_secs(second));
        lines
            .into_iter()
            .map(|line| Some(line.mark?.region))
            .collect()
    }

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

    #[test]
    fn a_line_may_come_in_pieces() {
        let mut channel = MarkChannel::open().unwrap();

        assert_eq!(send(&mut channel, "beg", 10), []);
        assert_eq!(send(&mut channel, "in x\nend", 11), [Some("x".into())]);
        assert_eq!(send(&mut channel, " y\n", 12), [Some("y".into())]);
        assert_eq!(channel.deadline(), None);
    }

    #[test]
    fn a_line_without_a_newline_is_given_up_after_a_while() {
        let mut channel = MarkChannel::open().unwrap();

        assert_eq!(send(&mut channel, "begin x", 10), []);
        assert_eq!(channel.deadline(), Some(Duration::from_secs(12)));
        assert_eq!(send(&mut channel, "", 12), [None]);

        let text = &channel.into_notes()[0].text;
        assert!(text.contains("`begin x` was left out: it does not end in a newline"));
    }
}
