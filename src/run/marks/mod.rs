//! The channel of `--regions`: the command writes `begin NAME` and `end NAME`, and gets one byte in
//! reply to every line. A line that starts with `thread TID` counts that thread alone. Nothing that
//! the command does with its end can stall the run.
//!
//! A program connects to the socket that `EVSTAT_SOCKET` names. A shell cannot, so it inherits a
//! connected socket in `EVSTAT_FD`. That number is unsafe for others, because a descriptor can be
//! closed and its number used again while the variable lives on.

mod connection;
#[cfg(any(fuzzing, test))]
pub(super) mod fuzzing;
mod parse;
mod threads;

use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use connection::MarkConnection;
use parse::MarkProblems;
pub(super) use parse::WrittenMark;
pub(super) use threads::MarkingThreads;

use crate::diag::{Diagnostic, Result};
use crate::machine::Machine;
use crate::stream::{Note, Tid};
use crate::sys::peer_of;

/// Our side of the channel.
pub(super) struct MarkChannel {
    /// The name of the listener in the abstract namespace, which leaves no file behind; see unix(7).
    name: String,
    listener: Option<UnixListener>,
    /// The one that was served last is last, so that a flood on one starves no other.
    connections: Vec<MarkConnection>,
    /// The inherited socket's other end. It is kept to see which replies were never read.
    command_end: UnixStream,
    /// The replies that were still owed on connections that have closed.
    unsent_replies: u64,
    problems: MarkProblems,
}

/// A line from the command. It is owed a reply whether or not it holds a mark.
pub(super) struct ReceivedLine {
    pub mark: Option<WrittenMark>,
    /// The index of its connection, until the next call of [`MarkChannel::receive`].
    connection: usize,
}

impl MarkChannel {
    pub fn open() -> Result<Self> {
        Self::open_sockets().map_err(|error| {
            Diagnostic::new(format!("cannot make a socket for --regions: {error}"))
        })
    }

    fn open_sockets() -> io::Result<Self> {
        let name = format!("evstat-{}-{:016x}", std::process::id(), fastrand::u64(..));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        listener.set_nonblocking(true)?;
        let (our_end, command_end) = UnixStream::pair()?;

        Ok(Self {
            name,
            listener: Some(listener),
            connections: vec![MarkConnection::new(our_end, None)?],
            command_end,
            unsent_replies: 0,
            problems: MarkProblems::default(),
        })
    }

    /// The descriptor that the command inherits, and the listener's address. As in systemd's
    /// `NOTIFY_SOCKET`, an `@` stands for the NUL that begins an abstract name.
    pub fn for_command(&self) -> (RawFd, String) {
        (self.command_end.as_raw_fd(), format!("@{}", self.name))
    }

    /// The descriptors on which there may be more to receive.
    pub fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        let connections = self.connections.iter();
        let listener = self.listener.iter().map(AsRawFd::as_raw_fd);
        listener.chain(connections.filter_map(MarkConnection::descriptor))
    }

    pub fn owns(&self, descriptor: RawFd) -> bool {
        self.descriptors().any(|own| own == descriptor)
    }

    /// When [`Self::receive`] has work to do even if nothing has been written.
    pub fn deadline(&self) -> Option<Duration> {
        let connections = self.connections.iter();
        connections.filter_map(MarkConnection::deadline).min()
    }

    /// Returns the lines that have been completed on the descriptor `ready`, or without one on a
    /// connection whose deadline has passed. Each line needs a call of [`Self::reply`].
    pub fn receive(
        &mut self,
        ready: Option<RawFd>,
        now: Duration,
        machine: &Machine,
    ) -> Vec<ReceivedLine> {
        let is_closed = |connection: &mut MarkConnection| connection.descriptor().is_none();
        for closed in self.connections.extract_if(.., is_closed) {
            self.unsent_replies += closed.replies_owed as u64;
        }

        // A new connection usually has its line already.
        let mut ready = ready;
        if ready.is_some() && ready == self.listener.as_ref().map(AsRawFd::as_raw_fd) {
            let known = self.connections.len();
            self.accept(machine);
            match self.connections.get(known) {
                Some(new) => ready = new.descriptor(),
                None => return Vec::new(),
            }
        }

        let is_due = |connection: &MarkConnection| match ready {
            Some(_) => connection.descriptor() == ready,
            None => connection.deadline().is_some_and(|at| at <= now),
        };
        let Some(index) = self.connections.iter().position(is_due) else {
            return Vec::new();
        };

        self.connections[index..].rotate_left(1);
        let connection = self.connections.len() - 1;
        let lines = self.connections[connection].receive(now);
        let peer = self.connections[connection].peer;
        lines
            .iter()
            .map(|line| ReceivedLine {
                mark: self.problems.parse(line, peer),
                connection,
            })
            .collect()
    }

    /// Accepts one connection, and returns whether there was one.
    fn accept(&mut self, machine: &Machine) -> bool {
        let Some(listener) = &self.listener else {
            return false;
        };

        match listener.accept() {
            Ok((socket, _)) => match trusted_peer(&socket, machine) {
                Some(peer) => self
                    .connections
                    .extend(MarkConnection::new(socket, Some(peer))),
                None => {
                    let message = "marks from another user's process were refused";
                    self.problems.add(message.to_owned());
                }
            },
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            // The connection would stay pending for ever. Without a listener, its mark does nothing.
            Err(error) => {
                self.listener = None;
                self.problems
                    .add(format!("later marks were left out: {error}"));
            }
        }
        true
    }

    /// Lets the command go on past `line`, and perhaps asks it for an empty region first.
    pub fn reply(&mut self, line: &ReceivedLine, wants_empty_region: bool) {
        let connection = &mut self.connections[line.connection];
        if wants_empty_region {
            connection.reply_and_ask();
        } else {
            connection.reply();
        }
    }

    /// Refuses further lines, which only the command's orphans could write. Those that are already
    /// written can still be received.
    pub fn shut_down(&mut self, machine: &Machine) {
        /// The default of `net.core.somaxconn`, which limits the connections that can be pending.
        const MAX_PENDING: usize = 4096;

        for _ in 0..MAX_PENDING {
            if !self.accept(machine) {
                break;
            }
        }
        self.listener = None;

        for connection in &mut self.connections {
            connection.shut_down();
        }
    }

    /// Closes the channel, and returns a note for each mistake that the command made.
    pub fn into_notes(self) -> Vec<Note> {
        let mut unread = rustix::io::ioctl_fionread(&self.command_end).unwrap_or(0);
        unread += self.unsent_replies;
        for connection in &self.connections {
            unread += connection.replies_owed as u64;
        }
        self.problems.into_notes(unread)
    }
}

/// Anyone can connect to an abstract socket, so the peer must be our user's or our descendant.
fn trusted_peer(socket: &UnixStream, machine: &Machine) -> Option<Tid> {
    let (peer, uid) = peer_of(socket).ok()?;

    let mut ancestors = std::iter::successors(Some(peer), |&id| machine.tasks().parent_of(id));
    let is_trusted = uid == rustix::process::geteuid().as_raw()
        || ancestors.any(|ancestor| ancestor.0 as u32 == std::process::id());
    is_trusted.then_some(peer)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Writes `text` as the command would, and returns the region of each line that arrives.
    fn send(channel: &mut MarkChannel, text: &str, second: u64) -> Vec<Option<String>> {
        channel.command_end.write_all(text.as_bytes()).unwrap();

        let ready = channel.connections[0].descriptor();
        let lines = channel.receive(ready, Duration::from_secs(second), &Machine::default());
        lines
            .into_iter()
            .map(|line| Some(line.mark?.mark.region))
            .collect()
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
