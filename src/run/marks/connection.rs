//! One socket on which marks arrive.

use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::parse::MAX_LINE_LENGTH;
use crate::stream::Tid;

/// Small, so that ticks and signals get their turn during a flood of marks.
const READ_SIZE: usize = 512;
/// Replies are newlines, so that a shell's plain `read` takes one.
const REPLIES: [u8; 4096] = [b'\n'; 4096];
/// The reply with which a thread is asked for an empty region.
const WANTS_EMPTY_REGION: &[u8] = b"?";
/// How soon replies that found the socket full are sent again.
const RETRY_DELAY: Duration = Duration::from_millis(20);
/// How long a line may lack its newline. A command that forgot it is waiting for our reply.
const NEWLINE_TIMEOUT: Duration = Duration::from_secs(2);

/// A socket that is read line by line and never blocks.
pub(super) struct MarkConnection {
    socket: UnixStream,
    /// The process that connected; `None` for the inherited socket, which any process may hold.
    pub peer: Option<Tid>,
    is_open: bool,
    /// The start of a line whose newline has not come. It is cut off just past the longest valid one.
    partial_line: Vec<u8>,
    last_activity: Duration,
    pub replies_owed: usize,
}

impl MarkConnection {
    pub fn new(socket: UnixStream, peer: Option<Tid>) -> std::io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            peer,
            is_open: true,
            partial_line: Vec::new(),
            last_activity: Duration::ZERO,
            replies_owed: 0,
        })
    }

    /// The descriptor to wait on, until everything that the peer can write has been received.
    pub fn descriptor(&self) -> Option<RawFd> {
        self.is_open.then(|| self.socket.as_raw_fd())
    }

    /// When [`Self::receive`] has work to do even if nothing has been written.
    pub fn deadline(&self) -> Option<Duration> {
        if !self.is_open {
            None
        } else if self.replies_owed > 0 {
            Some(self.last_activity + RETRY_DELAY)
        } else if !self.partial_line.is_empty() {
            Some(self.last_activity + NEWLINE_TIMEOUT)
        } else {
            None
        }
    }

    /// Returns complete lines, or one that will never get its newline.
    pub fn receive(&mut self, now: Duration) -> Vec<Vec<u8>> {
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

    pub fn reply(&mut self) {
        self.replies_owed += 1;
        self.send_replies();
    }

    /// Replies, and asks for an empty region if that takes no waiting.
    pub fn reply_and_ask(&mut self) {
        if self.replies_owed > 0 || self.socket.write(WANTS_EMPTY_REGION).is_err() {
            self.reply();
        }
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

    /// Refuses further lines. Those that are already written can still be received.
    pub fn shut_down(&mut self) {
        self.is_open &= self.socket.shutdown(Shutdown::Read).is_ok();
    }
}
