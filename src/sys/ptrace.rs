//! The requests of ptrace(2) that following tasks takes. Only the thread that seized a task may
//! make them.

use std::ffi::{c_long, c_void};
use std::ptr;

use rustix::io::Errno;

use super::errno::checked;
use crate::stream::Tid;

/// Why a traced thread waits for its tracer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TraceeReport {
    /// This signal is about to be delivered to it.
    Signal(i32),
    /// A signal has stopped its process.
    GroupStop,
    /// It has just completed execve(2).
    Exec,
    /// It is at the beginning of `do_exit`, and still has its memory.
    Exit,
    /// It is new, has started another task, or was continued.
    Other,
    /// It has ended. Its parent learns of that once the tracer has reaped it.
    Zombie,
}

/// Makes the calling thread the tracer of `thread`, without stopping that. With `births`, all that
/// it starts is traced too.
pub(super) fn seize(thread: Tid, births: bool) -> Result<(), Errno> {
    let mut options = libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACEEXIT;
    if births {
        options |= libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK | libc::PTRACE_O_TRACECLONE;
    }
    request(libc::PTRACE_SEIZE.into(), thread, options as usize)
}

/// Sleeps until a thread that the caller traces has something to report.
///
/// The report is left in place. So if evstat is killed now, a signal is still delivered.
pub(super) fn next_report() -> Result<(Tid, TraceeReport), Errno> {
    let options = libc::WEXITED | libc::WNOWAIT | libc::__WALL | libc::__WNOTHREAD;
    // SAFETY: all zeros is a valid `siginfo_t`, and after a wait it has the fields of SIGCHLD.
    let (thread, code, status) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        checked(libc::waitid(libc::P_ALL, 0, &mut info, options))?;
        (Tid(info.si_pid()), info.si_code, info.si_status())
    };

    let (event, signal) = (status >> 8, status & 0xff);
    let report = match event {
        _ if code != libc::CLD_TRAPPED => TraceeReport::Zombie,
        0 => TraceeReport::Signal(signal),
        libc::PTRACE_EVENT_EXEC => TraceeReport::Exec,
        libc::PTRACE_EVENT_EXIT => TraceeReport::Exit,
        libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => TraceeReport::GroupStop,
        _ => TraceeReport::Other,
    };

    // After an exec that has changed a thread's id, `ptrace_check_attach` refuses every request
    // until the report is taken.
    if report == TraceeReport::Exec {
        let options = libc::WSTOPPED | libc::WNOHANG | libc::__WALL;
        // SAFETY: the pointer is to a local, for which all zeros is valid.
        unsafe { libc::waitid(libc::P_PID, thread.0 as _, &mut std::mem::zeroed(), options) };
    }
    Ok((thread, report))
}

/// Lets `thread` do what it would have done without a tracer.
///
/// This fails only if it was killed meanwhile, and then it reports again.
pub(super) fn resume(thread: Tid, report: TraceeReport) {
    let _ = match report {
        TraceeReport::Signal(signal) => request(libc::PTRACE_CONT.into(), thread, signal as usize),
        TraceeReport::GroupStop => request(libc::PTRACE_LISTEN.into(), thread, 0),
        TraceeReport::Exec | TraceeReport::Exit | TraceeReport::Other => {
            request(libc::PTRACE_CONT.into(), thread, 0)
        }
        TraceeReport::Zombie => {
            // SAFETY: no status is asked for.
            checked(unsafe { libc::waitpid(thread.0, ptr::null_mut(), libc::__WALL) }).map(drop)
        }
    };
}

/// Stops tracing `thread`, which must be waiting for its tracer.
pub(super) fn detach(thread: Tid) {
    let _ = request(libc::PTRACE_DETACH.into(), thread, 0);
}

/// After [`TraceeReport::Exec`]: the id that `thread` had before, if it was not its process's first.
/// `de_thread` has then given it the id of the first.
pub(super) fn id_before_exec(thread: Tid) -> Option<Tid> {
    let mut message: libc::c_ulong = 0;
    let (request, data) = (libc::PTRACE_GETEVENTMSG, &raw mut message);
    // SAFETY: the kernel writes one long, to a local.
    checked(unsafe { libc::ptrace(request, thread.0, ptr::null_mut::<c_void>(), data) }).ok()?;

    Some(Tid(message as i32)).filter(|&former| former != thread)
}

/// A request whose `data` is a number.
fn request(request: c_long, thread: Tid, data: usize) -> Result<(), Errno> {
    // SAFETY: none of the callers' requests touches our memory.
    checked(unsafe { libc::syscall(libc::SYS_ptrace, request, thread.0, 0_usize, data) }).map(drop)
}

/// Whether two processes have one address space, as they do between vfork(2) and the exec.
pub fn share_memory(a: Tid, b: Tid) -> bool {
    /// `KCMP_VM` in kcmp(2).
    const ADDRESS_SPACE: i32 = 1;

    // SAFETY: the call touches no memory.
    unsafe { libc::syscall(libc::SYS_kcmp, a.0, b.0, ADDRESS_SPACE, 0_usize, 0_usize) == 0 }
}
