//! The command's process. It is parked between fork and exec, so that counters can be opened on it
//! first. This is the only place that waits for a child.

use std::ffi::{CString, OsString, c_char};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, getpgid, getpgrp, set_parent_process_death_signal, waitid,
};

use super::errno::checked;
use super::exec_usage::UsageAtExec;
use super::inherited_fd::InheritedFd;
use super::rusage::duration;
use crate::diag::{Diagnostic, FailureKind, Result};
use crate::stream::{Exit, Status, Tid, UsageCounts};

/// A command to start, and the descriptors to give it.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The program and its arguments; empty if there is no command.
    pub argv: Vec<OsString>,
    /// Whether its standard input, output and error are `/dev/null`.
    pub silent: bool,
    /// Descriptors of ours that replace its standard input, output and error.
    pub streams: [Option<RawFd>; 3],
    /// For region marks: a descriptor of ours, which it inherits under the number in `EVSTAT_FD`,
    /// and the address of a socket, which it finds in `EVSTAT_SOCKET`.
    pub marks: Option<(RawFd, String)>,
    /// Whether its [`Exit`] is to say if it had children, which takes a read of procfs.
    pub detect_children: bool,
}

/// A child process that has not been reaped.
pub(super) struct Child {
    pub pid: Tid,
    program: String,
    detects_children: bool,
    usage_at_exec: UsageAtExec,
    /// One byte from us releases the child. It answers with an errno if the exec fails; otherwise
    /// the exec closes its end.
    socket: UnixStream,
}

/// All that the child needs for its exec, prepared before the fork.
struct ExecArgs {
    /// Terminated strings, ending with a null pointer.
    argv: Vec<*const c_char>,
    streams: [Option<RawFd>; 3],
    marks: Option<InheritedFd>,
    usage: UsageAtExec,
}

impl Child {
    /// Forks a child that waits for [`Self::release`].
    ///
    /// # Safety
    /// `before_exec` runs in the child, so it must be async-signal-safe: see signal-safety(7).
    pub unsafe fn park(launch: &Launch, before_exec: impl Fn()) -> io::Result<Self> {
        let program = launch.argv.first().ok_or(io::ErrorKind::InvalidInput)?;
        let arguments = launch
            .argv
            .iter()
            .map(|argument| CString::new(argument.as_bytes()))
            .collect::<Result<Vec<_>, _>>()?;
        let mut argv: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
        argv.push(std::ptr::null());

        let null;
        let mut streams = launch.streams;
        if launch.silent {
            null = File::options().read(true).write(true).open("/dev/null")?;
            streams = [Some(null.as_raw_fd()); 3];
        }

        let (socket, child_socket) = UnixStream::pair()?;
        let marks = launch
            .marks
            .as_ref()
            .map(|(fd, address)| InheritedFd::new(*fd, address, child_socket.as_raw_fd()))
            .transpose()?;
        let exec_args = ExecArgs {
            argv,
            streams,
            marks,
            usage: UsageAtExec::new()?,
        };

        // SAFETY: until it execs or exits, the child makes only async-signal-safe calls.
        let pid = checked(unsafe { libc::fork() })?;
        if pid == 0 {
            drop(socket);
            // If evstat is killed, the command gets SIGTERM. A parked child sees the socket close.
            let _ = set_parent_process_death_signal(Some(Signal::TERM));
            exec_when_released(child_socket, &exec_args, before_exec);
        }

        Ok(Self {
            pid: Tid(pid),
            program: program.to_string_lossy().into_owned(),
            detects_children: launch.detect_children,
            usage_at_exec: exec_args.usage,
            socket,
        })
    }

    /// Lets the child exec the command, and returns once it has done so or has failed to.
    pub fn release(&mut self) -> Result<()> {
        let mut errno = [0; size_of::<i32>()];
        let answer = self
            .socket
            .write_all(b"!")
            .and_then(|()| self.socket.read_exact(&mut errno));
        if answer.is_err() {
            // The exec closed the socket, or the child was killed, which its exit status will show.
            return Ok(());
        }

        let error = io::Error::from_raw_os_error(i32::from_ne_bytes(errno));
        let kind = match error.kind() {
            io::ErrorKind::NotFound => FailureKind::CommandMissing,
            _ => FailureKind::CommandUnusable,
        };
        Err(Diagnostic::new(format!("cannot run `{}`: {error}", self.program)).of_kind(kind))
    }

    /// Sends the child a signal.
    pub fn signal(&self, signal: i32) {
        // SAFETY: kill(2) touches no memory. The child is not reaped, so the pid is still its own.
        unsafe { libc::kill(self.pid.0, signal) };
    }

    /// Reaps the child if it has ended. A child that is only stopped has not.
    pub fn try_reap(&self) -> Option<Exit> {
        // While one of our threads traces it, any wait also reports its stops, which are the
        // tracer's to take (`wait_consider_task`).
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(Pid::from_raw(self.pid.0)?), peek).ok()??;
        if status.trapped() {
            return None;
        }

        let mut had_children = None;
        if self.detects_children {
            had_children = self.has_reaped_any();
        }

        let exit = self.wait4().ok()??;
        Some(Exit {
            had_children,
            ..exit
        })
    }

    /// Whether the child, now a zombie, has reaped a process: no process runs without a page fault.
    fn has_reaped_any(&self) -> Option<bool> {
        /// `cminflt` is field 11 in proc_pid_stat(5), and the state after the name is field 3.
        const CHILDREN_MINOR_FAULTS: usize = 11 - 3;

        let stat = std::fs::read(format!("/proc/{}/stat", self.pid)).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (_, fields) = stat.rsplit_once(") ")?;
        // In the procfs of another PID namespace, this id is another process.
        if !fields.starts_with('Z') {
            return None;
        }
        Some(fields.split(' ').nth(CHILDREN_MINOR_FAULTS)? != "0")
    }

    /// Whether the child is still in our process group.
    pub fn shares_our_group(&self) -> bool {
        getpgid(Pid::from_raw(self.pid.0)) == Ok(getpgrp())
    }

    /// Kills the child and reaps it.
    pub fn kill(self) {
        self.signal(libc::SIGKILL);

        // If it is traced, it stops once more on its way, until the tracer lets it go on.
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let Some(pid) = Pid::from_raw(self.pid.0) else {
            return;
        };
        while retry_on_intr(|| waitid(WaitId::Pid(pid), peek)).is_ok() && self.try_reap().is_none()
        {
            std::thread::yield_now();
        }
    }

    fn wait4(&self) -> Result<Option<Exit>, Errno> {
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: both pointers are to locals.
        let reaped =
            checked(unsafe { libc::wait4(self.pid.0, &mut status, libc::WNOHANG, &mut usage) })?;

        let exit = || exit_from(status, &usage, self.usage_at_exec.counts_since(&usage));
        Ok((reaped == self.pid.0).then(exit))
    }
}

fn exit_from(wait_status: i32, usage: &libc::rusage, counts: UsageCounts) -> Exit {
    let status = if libc::WIFSIGNALED(wait_status) {
        Status::Signal(libc::WTERMSIG(wait_status))
    } else {
        Status::Code(libc::WEXITSTATUS(wait_status) as u8)
    };

    Exit {
        status,
        user: duration(usage.ru_utime),
        system: duration(usage.ru_stime),
        peak_bytes: usage.ru_maxrss as u64 * 1024,
        had_children: None,
        counts,
    }
}

/// The child's side of the fork.
fn exec_when_released(mut socket: UnixStream, args: &ExecArgs, before_exec: impl Fn()) -> ! {
    if socket.read_exact(&mut [0]).is_ok() {
        before_exec();

        for (number, replacement) in (0..).zip(args.streams) {
            if let Some(replacement) = replacement {
                // SAFETY: this replaces a standard stream, which nothing in the child owns.
                unsafe { libc::dup2(replacement, number) };
            }
        }

        args.usage.record();

        let (program, argv) = (args.argv[0], args.argv.as_ptr());
        // SAFETY: this is a child about to exec. `argv` is a null-terminated array of terminated
        // strings, which the caller keeps alive.
        unsafe {
            match &args.marks {
                Some(marks) => libc::execvpe(program, argv, marks.install()),
                None => libc::execvp(program, argv),
            }
        };

        let errno = io::Error::last_os_error().raw_os_error().unwrap_or(0);
        let _ = socket.write_all(&errno.to_ne_bytes());
    }

    // SAFETY: this exits without running the parent's exit handlers or destructors.
    unsafe { libc::_exit(127) }
}
