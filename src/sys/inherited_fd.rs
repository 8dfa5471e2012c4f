//! Descriptors that are passed by number: from our parent to us, and from us to the command.

use std::ffi::{CString, c_char};
use std::fs::File;
use std::io;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering};

use super::errno::checked;

/// The environment variable that tells the command the number of its descriptor.
const VARIABLE: &str = "EVSTAT_FD";
/// The environment variable with the address of a socket that serves the same purpose.
const SOCKET_VARIABLE: &str = "EVSTAT_SOCKET";
/// The numbers to try, in order. `sh` can name only one digit, and scripts often use 3, 4 and 9.
const PREFERRED_NUMBERS: [RawFd; 7] = [8, 7, 6, 5, 9, 4, 3];

/// For standard input, output and error, whether it was closed when the process started.
static CLOSED_AT_START: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

/// Runs before `main`, since Rust's runtime then opens `/dev/null` on any closed standard stream.
#[cfg(feature = "cli")]
#[used]
#[unsafe(link_section = ".init_array")]
static FIND_CLOSED_STREAMS: extern "C" fn() = find_closed_streams;

extern "C" fn find_closed_streams() {
    let mut streams = [0, 1, 2].map(|fd| libc::pollfd {
        fd,
        events: 0,
        revents: 0,
    });
    // SAFETY: the pointer and the length are those of the array.
    unsafe { libc::poll(streams.as_mut_ptr(), streams.len() as _, 0) };

    for (stream, closed) in streams.iter().zip(&CLOSED_AT_START) {
        closed.store(stream.revents & libc::POLLNVAL != 0, Ordering::Relaxed);
    }
}

/// Whether `number` is a standard stream that was closed when the process started, as by `>&-`.
pub fn was_closed_at_start(number: RawFd) -> bool {
    CLOSED_AT_START
        .get(number as usize)
        .is_some_and(|closed| closed.load(Ordering::Relaxed))
}

/// Duplicates a descriptor that our parent opened for us. The command does not inherit the copy.
pub fn inherited_file(number: RawFd) -> io::Result<File> {
    // SAFETY: duplicating any number is harmless.
    let copy = checked(unsafe { libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 3) })?;
    // SAFETY: the copy is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(copy) })
}

/// A descriptor for the command to inherit, with an environment that gives its number.
///
/// It is prepared before the fork, because the child must not allocate.
pub(super) struct InheritedFd {
    fd: RawFd,
    number_in_child: RawFd,
    /// Pointers into `_entries`, ending with a null, as execve(2) takes them.
    envp: Vec<*const c_char>,
    _entries: Vec<CString>,
}

impl InheritedFd {
    /// Chooses a number for `fd` in the child. `in_use` is needed until the exec, so it is avoided.
    pub fn new(fd: RawFd, socket_address: &str, in_use: RawFd) -> io::Result<Self> {
        let number_in_child = PREFERRED_NUMBERS
            .into_iter()
            .find(|&number| number != in_use && !survives_exec(number))
            .unwrap_or(fd);

        let entries = std::env::vars_os()
            .filter(|(name, _)| name != VARIABLE && name != SOCKET_VARIABLE)
            .chain([
                (VARIABLE.into(), number_in_child.to_string().into()),
                (SOCKET_VARIABLE.into(), socket_address.into()),
            ])
            .map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()))
            .collect::<Result<Vec<_>, _>>()?;
        let mut envp: Vec<_> = entries.iter().map(|entry| entry.as_ptr()).collect();
        envp.push(std::ptr::null());

        Ok(Self {
            fd,
            number_in_child,
            envp,
            _entries: entries,
        })
    }

    /// Gives the descriptor its number, and returns the environment for the exec.
    ///
    /// # Safety
    /// Only a child that is about to exec may call this: it closes whatever had the number.
    pub unsafe fn install(&self) -> *const *const c_char {
        // SAFETY: both calls are async-signal-safe, and the exec would have closed that descriptor.
        unsafe {
            libc::dup2(self.fd, self.number_in_child);
            libc::fcntl(self.number_in_child, libc::F_SETFD, 0);
        }
        self.envp.as_ptr()
    }
}

/// Whether `number` is open and lacks `FD_CLOEXEC`, so that the command would inherit it.
fn survives_exec(number: RawFd) -> bool {
    // SAFETY: asking for the flags of any number is harmless. A closed one gives -1.
    unsafe { libc::fcntl(number, libc::F_GETFD) == 0 }
}
