//! The one list of changes to the terminal and the machine that must be undone at the end.
//!
//! Signal handlers walk the list, so it takes no lock and only grows: an entry is never freed, only
//! marked as done. Undoing an entry twice is harmless.

use std::fs::File;
use std::io::Write;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{self, Mode, OFlags, RawDir};
use rustix::io::Errno;
use rustix::termios::{OptionalActions, Termios, tcsetattr};

use super::sigmask::SignalSet;

/// How long to wait for a terminal to accept output, since nobody may be reading it.
const TERMINAL_TIMEOUT: Timespec = Timespec {
    tv_sec: 1,
    tv_nsec: 0,
};

static FIRST: OnceLock<&'static UndoEntry> = OnceLock::new();

/// How to undo one change.
pub(super) enum Undo {
    /// Write `text` to a control file of the kernel.
    Write { file: Arc<File>, text: String },
    /// Set a terminal's modes, and send it `escapes`. The file must be non-blocking.
    Terminal {
        file: Arc<File>,
        modes: Termios,
        escapes: &'static [u8],
    },
}

/// An entry of the list.
pub(super) struct UndoEntry {
    undo: Undo,
    is_pending: AtomicBool,
    next: OnceLock<&'static UndoEntry>,
}

impl UndoEntry {
    /// Appends an entry to the list.
    pub fn add(undo: Undo) -> &'static Self {
        let entry: &'static Self = Box::leak(Box::new(Self {
            undo,
            is_pending: AtomicBool::new(true),
            next: OnceLock::new(),
        }));

        let mut link = &FIRST;
        loop {
            let linked = *link.get_or_init(|| entry);
            if std::ptr::eq(linked, entry) {
                return entry;
            }
            link = &linked.next;
        }
    }

    /// Whether the change is still in effect.
    pub fn is_pending(&self) -> bool {
        self.is_pending.load(SeqCst)
    }

    /// Undoes the change, unless that has been done. There is nobody to tell of a failure.
    pub fn run(&self) {
        if !self.is_pending() {
            return;
        }

        match &self.undo {
            Undo::Write { file, text } => _ = (&**file).write_all(text.as_bytes()),
            Undo::Terminal {
                file,
                modes,
                escapes,
            } => {
                // With SIGTTOU blocked, a background process may do this too (`tty_check_change`).
                SignalSet::of(&[libc::SIGTTOU]).blocked_during(|| {
                    let _ = tcsetattr(file, OptionalActions::Now, modes);
                    let _ = write_with_timeout(file, escapes);
                });
            }
        }

        // Marked last, so that a signal that interrupts the above does it again.
        self.is_pending.store(false, SeqCst);
    }
}

fn pending_entries() -> impl Iterator<Item = &'static UndoEntry> {
    std::iter::successors(FIRST.get().copied(), |entry| entry.next.get().copied())
        .filter(|entry| entry.is_pending())
}

/// Restores the terminal, and leaves the other changes in effect.
pub(super) fn restore_terminal() {
    for entry in pending_entries() {
        if matches!(entry.undo, Undo::Terminal { .. }) {
            entry.run();
        }
    }
}

/// Undoes every change.
///
/// # Safety
/// The process must end without using a counter again: this closes their descriptors.
pub(super) unsafe fn undo_all() {
    restore_terminal();

    if pending_entries().next().is_some() {
        // The kernel refuses to remove a probe that is being counted (`unregister_trace_uprobe`).
        // SAFETY: the caller promises that no counter is used again.
        let _ = unsafe { close_all_counters() };
    }
    for entry in pending_entries() {
        entry.run();
    }
}

/// Closes every perf event descriptor of the process, without allocating.
///
/// # Safety
/// Their owners must not use or close them afterwards.
unsafe fn close_all_counters() -> Result<(), Errno> {
    let directory = fs::open(c"/proc/self/fd", OFlags::DIRECTORY, Mode::empty())?;
    let mut buffer = [MaybeUninit::uninit(); 512];
    let mut entries = RawDir::new(&directory, &mut buffer);

    while let Some(entry) = entries.next() {
        let entry = entry?;
        let name = entry.file_name();

        let mut target = [0; 32];
        let length = fs::readlinkat_raw(&directory, name, &mut target).unwrap_or(0);
        if target[..length] == *b"anon_inode:[perf_event]"
            && let Some(number) = name.to_str().ok().and_then(|name| name.parse().ok())
        {
            // SAFETY: the caller promises that the owner is finished with it.
            unsafe { libc::close(number) };
        }
    }
    Ok(())
}

fn write_with_timeout(file: &File, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match rustix::io::write(file, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN) => {
                let mut polled = [PollFd::new(file, PollFlags::OUT)];
                if poll(&mut polled, Some(&TERMINAL_TIMEOUT)) == Ok(0) {
                    return Err(Errno::TIMEDOUT);
                }
            }
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}
