//! A child process that waits before its exec, so that counters can be attached to it first.

use std::ffi::{CString, c_char};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::process::{Signal, set_parent_process_death_signal};

use super::Launch;
use super::bequest::Bequest;
use super::perf::checked;
use crate::diag::{Diagnostic, FailureKind, Result};
use crate::stream::{Exit, Status, Switches, Tid};

pub(super) struct Child {
    pub id: Tid,
    program: String,
    /// A byte from us releases it. It answers with an errno, or by the exec closing its end.
    gate: UnixStream,
}

impl Child {
    /// `prepare` runs in the child just before the exec, and must not allocate.
    pub fn park(launch: &Launch, prepare: impl Fn()) -> io::Result<Self> {
        let words = launch
            .words
            .iter()
            .map(|word| CString::new(word.as_bytes()))
            .collect::<Result<Vec<_>, _>>()?;
        let program = words
            .first()
            .ok_or(io::ErrorKind::InvalidInput)?
            .to_string_lossy()
            .into_owned();
        let arguments = Vec::from_iter(
            words
                .iter()
                .map(|word| word.as_ptr())
                .chain([std::ptr::null()]),
        );
        let null = launch
            .silent
            .then(|| File::options().read(true).write(true).open("/dev/null"))
            .transpose()?;
        let (gate, childs_gate) = UnixStream::pair()?;
        let streams = null
            .as_ref()
            .map_or(launch.streams, |null| [Some(null.as_raw_fd()); 3]);
        let bequest = launch
            .marks
            .map(|marks| Bequest::new(marks, childs_gate.as_raw_fd()))
            .transpose()?;
        // SAFETY: until it execs or exits, the child makes only calls that are safe after a fork.
        match checked(unsafe { libc::fork() })? {
            0 => {
                drop(gate);
                // For when evstat is killed outright. Until the release, the gate closing does the same.
                let _ = set_parent_process_death_signal(Some(Signal::TERM));
                await_release_and_exec(childs_gate, &arguments, streams, bequest.as_ref(), prepare)
            }
            id => Ok(Self {
                id: Tid(id),
                program,
                gate,
            }),
        }
    }

    pub fn release(&mut self) -> Result<()> {
        let mut errno = [0; size_of::<i32>()];
        if self
            .gate
            .write_all(b"!")
            .and_then(|()| self.gate.read_exact(&mut errno))
            .is_err()
        {
            return Ok(());
        }
        let error = io::Error::from_raw_os_error(i32::from_ne_bytes(errno));
        let kind = if error.kind() == io::ErrorKind::NotFound {
            FailureKind::CommandMissing
        } else {
            FailureKind::CommandUnusable
        };
        Err(Diagnostic::new(format!("cannot run `{}`: {error}", self.program)).of_kind(kind))
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: the child has not been reaped, so its id is still its own.
        unsafe { libc::kill(self.id.0, signal) };
    }

    /// `None` while it is running or only stopped.
    pub fn reap(&self, wait: bool) -> Option<Exit> {
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`, and both pointers are to locals.
        let (reaped, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (
                libc::wait4(
                    self.id.0,
                    &mut status,
                    if wait { 0 } else { libc::WNOHANG },
                    &mut usage,
                ),
                usage,
            )
        };
        let duration =
            |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        (reaped == self.id.0).then(|| Exit {
            status: match libc::WIFSIGNALED(status) {
                true => Status::Signal(libc::WTERMSIG(status)),
                false => Status::Code(libc::WEXITSTATUS(status) as u8),
            },
            user: duration(usage.ru_utime),
            system: duration(usage.ru_stime),
            peak_bytes: usage.ru_maxrss as u64 * 1024,
            switches: Switches {
                waits: usage.ru_nvcsw as u64,
                preemptions: usage.ru_nivcsw as u64,
            },
        })
    }
}

fn await_release_and_exec(
    mut gate: UnixStream,
    arguments: &[*const c_char],
    streams: [Option<RawFd>; 3],
    bequest: Option<&Bequest>,
    prepare: impl Fn(),
) -> ! {
    if gate.read_exact(&mut [0]).is_ok() {
        prepare();
        // SAFETY: `arguments` is a null-terminated array of terminated strings that outlive the call.
        unsafe {
            for (stream, replacement) in (0..).zip(streams) {
                if let Some(replacement) = replacement {
                    libc::dup2(replacement, stream);
                }
            }
            match bequest {
                Some(bequest) => {
                    libc::execvpe(arguments[0], arguments.as_ptr(), bequest.hand_over())
                }
                None => libc::execvp(arguments[0], arguments.as_ptr()),
            };
        }
        let _ = gate.write_all(
            &io::Error::last_os_error()
                .raw_os_error()
                .unwrap_or(0)
                .to_ne_bytes(),
        );
    }
    // SAFETY: leaves without running the parent's exit handlers or destructors.
    unsafe { libc::_exit(127) }
}
