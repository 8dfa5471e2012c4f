//! perf's `--control` channel, through which another process switches counting on and off.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::diag::{Diagnostic, Result};
use crate::sys::inherited_file;

/// Clients wait for all five bytes.
const ACKNOWLEDGEMENT: &[u8] = b"ack\n\0";

#[derive(Debug)]
pub struct Control {
    commands: File,
    answers: Option<File>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Order {
    Switch {
        on: bool,
        event: Option<String>,
    },
    /// Is answered and does nothing.
    Ping,
    Unknown(String),
}

impl Control {
    /// From `fd:CTL[,ACK]` or `fifo:CTL[,ACK]`.
    pub fn open(text: &OsStr) -> Result<Self> {
        let (open, ends): (fn(&OsStr) -> std::io::Result<File>, _) = match text.as_bytes() {
            [b'f', b'd', b':', ends @ ..] => (open_descriptor, ends),
            [b'f', b'i', b'f', b'o', b':', ends @ ..] => (open_fifo, ends),
            _ => {
                return Err(Diagnostic::new(format!(
                    "--control takes fd:CTL[,ACK] or fifo:CTL[,ACK], not `{}`",
                    text.display()
                )));
            }
        };
        let open = |end: &[u8]| {
            let end = OsStr::from_bytes(end);
            open(end).map_err(|error| {
                Diagnostic::new(format!(
                    "cannot use `{}` for --control: {error}",
                    end.display()
                ))
            })
        };

        let mut ends = ends.splitn(2, |&byte| byte == b',');
        Ok(Self {
            commands: open(ends.next().unwrap_or_default())?,
            answers: ends.next().map(open).transpose()?,
        })
    }

    pub(super) fn descriptor(&self) -> RawFd {
        self.commands.as_raw_fd()
    }

    /// `None` once the other side has closed the channel.
    pub(super) fn receive(&self) -> Option<Vec<Order>> {
        let mut bytes = vec![0; 64 << 10];
        match (&self.commands).read(&mut bytes) {
            Ok(length) if length > 0 => Some(parse(&String::from_utf8_lossy(&bytes[..length]))),
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => Some(Vec::new()),
            _ => None,
        }
    }

    /// A client that does not read its answers must not stop the counting.
    pub(super) fn acknowledge(&self) {
        let has_room = |file: &&File| {
            poll(
                &mut [PollFd::new(file, PollFlags::OUT)],
                Some(&Timespec::default()),
            ) == Ok(1)
        };
        if let Some(mut answers) = self.answers.as_ref().filter(has_room) {
            let _ = answers.write_all(ACKNOWLEDGEMENT);
        }
    }
}

fn open_descriptor(number: &OsStr) -> std::io::Result<File> {
    let number = number.to_string_lossy().parse();
    inherited_file(number.map_err(std::io::Error::other)?)
}

/// Opened for both directions, a FIFO neither waits for a peer nor ends when one leaves.
fn open_fifo(path: &OsStr) -> std::io::Result<File> {
    let file = File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    if file.metadata()?.file_type().is_fifo() {
        Ok(file)
    } else {
        Err(std::io::Error::other(
            "it is not a FIFO; make one with mkfifo",
        ))
    }
}

fn parse(text: &str) -> Vec<Order> {
    let order = |line: &str| {
        let (verb, event) = line
            .split_once(char::is_whitespace)
            .map_or((line, None), |(verb, event)| {
                (verb, Some(event.trim().to_owned()))
            });
        match verb.to_ascii_lowercase().as_str() {
            "enable" => Order::Switch { on: true, event },
            "disable" => Order::Switch { on: false, event },
            "ping" | "stop" | "snapshot" => Order::Ping,
            _ => Order::Unknown(line.to_owned()),
        }
    };
    text.split(['\n', '\0'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(order)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_ends_at_a_newline_a_nul_or_the_last_byte() {
        let switch = |on, event: Option<&str>| Order::Switch {
            on,
            event: event.map(str::to_owned),
        };
        let wanted = [
            switch(true, None),
            Order::Ping,
            Order::Unknown("go".into()),
            switch(false, Some("cs")),
        ];
        assert_eq!(parse("enable\r\n\0ping\0go\ndisable  cs"), wanted);
    }
}
