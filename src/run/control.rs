//! perf's `--control` channel, through which another process enables and disables counting.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::diag::{Diagnostic, Result};
use crate::sys::inherited_file;

/// perf's acknowledgement includes the terminating NUL, and clients wait for all five bytes.
const ACK: &[u8] = b"ack\n\0";
/// The default capacity of a pipe, so that one read takes all pending commands; see pipe(7).
const READ_SIZE: usize = 64 << 10;

type OpenFile = fn(&OsStr) -> io::Result<File>;

/// The open files of `--control`.
#[derive(Debug)]
pub struct Control {
    commands: File,
    acks: Option<File>,
}

/// One line from the client.
#[derive(Debug, PartialEq)]
pub(super) enum ControlCommand {
    /// `enable [EVENT]` or `disable [EVENT]`.
    SetEnabled {
        enabled: bool,
        event: Option<String>,
    },
    /// A command that is acknowledged and does nothing, as in `perf stat`.
    Ping,
    Unknown(String),
}

impl Control {
    /// Opens the files that `fd:CTL[,ACK]` or `fifo:CTL[,ACK]` names.
    pub fn open(spec: &(impl AsRef<OsStr> + ?Sized)) -> Result<Self> {
        let (open_file, names) = parse_spec(spec.as_ref())?;

        let open = |name: &OsStr| {
            open_file(name).map_err(|error| {
                let name = name.display();
                Diagnostic::new(format!("cannot use `{name}` for --control: {error}"))
            })
        };
        let (commands, acks) = split_at(names, b',');
        Ok(Self {
            commands: open(commands)?,
            acks: acks.map(open).transpose()?,
        })
    }

    /// Fails if `spec` has the wrong form. Its files need not exist yet.
    pub fn check(spec: &OsStr) -> Result<()> {
        parse_spec(spec).map(drop)
    }

    /// The descriptor that is readable when there are commands.
    pub(super) fn descriptor(&self) -> RawFd {
        self.commands.as_raw_fd()
    }

    /// Reads the pending commands. Returns `None` once the client has closed the channel.
    pub(super) fn receive(&self) -> Option<Vec<ControlCommand>> {
        let mut bytes = vec![0; READ_SIZE];
        match (&self.commands).read(&mut bytes) {
            Ok(length @ 1..) => Some(parse(&String::from_utf8_lossy(&bytes[..length]))),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Some(Vec::new()),
            Ok(0) | Err(_) => None,
        }
    }

    /// Tells the client that a command has taken effect, unless that would block: a client that
    /// does not read its acknowledgements must not stop the counting.
    pub(super) fn acknowledge(&self) {
        let Some(mut acks) = self.acks.as_ref() else {
            return;
        };

        let no_wait = Timespec::default();
        if poll(&mut [PollFd::new(acks, PollFlags::OUT)], Some(&no_wait)) == Ok(1) {
            let _ = acks.write_all(ACK);
        }
    }
}

/// How the files of `spec` are opened, and their names.
fn parse_spec(spec: &OsStr) -> Result<(OpenFile, &OsStr)> {
    match split_at(spec, b':') {
        (kind, Some(names)) if kind == "fd" => Ok((open_descriptor, names)),
        (kind, Some(names)) if kind == "fifo" => Ok((open_fifo, names)),
        _ => Err(Diagnostic::new(format!(
            "--control takes fd:CTL[,ACK] or fifo:CTL[,ACK], not `{}`",
            spec.display()
        ))),
    }
}

/// Splits `text` at its first `separator`, if it has one.
fn split_at(text: &OsStr, separator: u8) -> (&OsStr, Option<&OsStr>) {
    let mut parts = text
        .as_bytes()
        .splitn(2, |&byte| byte == separator)
        .map(OsStr::from_bytes);
    (parts.next().unwrap_or_default(), parts.next())
}

fn open_descriptor(number: &OsStr) -> io::Result<File> {
    inherited_file(number.to_string_lossy().parse().map_err(io::Error::other)?)
}

/// Opened for both directions, a FIFO neither waits for a peer nor ends when one leaves; see fifo(7).
fn open_fifo(path: &OsStr) -> io::Result<File> {
    let file = File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;

    if !file.metadata()?.file_type().is_fifo() {
        return Err(io::Error::other("it is not a FIFO; make one with mkfifo"));
    }
    Ok(file)
}

fn parse(text: &str) -> Vec<ControlCommand> {
    text.split(['\n', '\0'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(parse_line)
        .collect()
}

fn parse_line(line: &str) -> ControlCommand {
    let (verb, event) = match line.split_once(char::is_whitespace) {
        Some((verb, event)) => (verb, Some(event.trim().to_owned())),
        None => (line, None),
    };

    let enabled = match verb.to_ascii_lowercase().as_str() {
        "enable" => true,
        "disable" => false,
        "ping" | "stop" | "snapshot" => return ControlCommand::Ping,
        _ => return ControlCommand::Unknown(line.to_owned()),
    };
    ControlCommand::SetEnabled { enabled, event }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_ends_at_a_newline_a_nul_or_the_last_byte() {
        let set_enabled = |enabled, event: Option<&str>| ControlCommand::SetEnabled {
            enabled,
            event: event.map(str::to_owned),
        };

        assert_eq!(
            parse("enable\r\n\0ping\0go\ndisable  cs"),
            [
                set_enabled(true, None),
                ControlCommand::Ping,
                ControlCommand::Unknown("go".into()),
                set_enabled(false, Some("cs")),
            ]
        );
    }
}
