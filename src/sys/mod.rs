//! The system calls, with no policy. This is the only module that may use `unsafe`.
//!
//! Everything above it talks to two narrow traits, so that tests can stand in a simulated kernel.
#![allow(unsafe_code)]

mod affinity;
mod bequest;
mod child;
pub mod known_work;
mod libc_state;
mod linux;
mod perf;
mod signals;
mod slow_close;
mod stop_requests;
mod terminal;

use std::ffi::OsString;
use std::os::fd::{OwnedFd, RawFd};
use std::time::{Duration, SystemTime};

pub use libc_state::{inherited_file, local_time, locale_digits};
pub use linux::Linux;
pub use perf::probe;
pub use rustix::io::Errno;
pub use signals::{die_by, signal_name};
pub use slow_close::close_in_background;
pub use terminal::Terminal;

use crate::attr::Attr;
use crate::cpus::Cpu;
use crate::diag::Result;
use crate::stream::{Exit, Tid};

/// An open counter, until it is given to [`Kernel::close`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counter(pub RawFd);

#[derive(Clone, Copy, Debug)]
pub struct OpenArgs {
    pub attr: Attr,
    pub watched: PidArg,
    pub cpu: Option<Cpu>,
    pub leader: Option<Counter>,
    pub start: Start,
    /// Reading the leader gives the whole group.
    pub read_as_group: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PidArg {
    Thread(Tid),
    Everything,
    /// By the descriptor of its folder.
    Cgroup(RawFd),
}

impl PidArg {
    pub const OURSELVES: Self = Self::Thread(Tid(0));
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    Now,
    WhenSwitchedOn,
    AtExec,
}

impl OpenArgs {
    /// A counter that is opened only to see whether the kernel takes it.
    pub fn trial(attr: Attr, cpu: Option<Cpu>) -> Self {
        let watched = if cpu.is_some() {
            PidArg::Everything
        } else {
            PidArg::OURSELVES
        };
        Self {
            attr,
            watched,
            cpu,
            leader: None,
            start: Start::WhenSwitchedOn,
            read_as_group: false,
        }
    }
}

pub trait Kernel {
    fn open(&self, opening: &OpenArgs) -> Result<Counter, Errno>;
    fn filter(&self, counter: Counter, filter: &str) -> Result<(), Errno>;
    fn switch(&self, leader: Counter, on: bool) -> Result<(), Errno>;
    /// Fills `words` with `value, enabled, running`, or for a group with `members, enabled, running,
    /// values…`, and returns how many it filled: none for a pinned counter that lost its place.
    fn read(&self, counter: Counter, words: &mut [u64]) -> Result<usize, Errno>;
    fn close(&self, counter: Counter);
    /// Runs this thread on `cpu`, or with `None` wherever it could run before.
    fn move_to(&self, cpu: Option<Cpu>);
    fn descriptor_limit(&self) -> u64;

    /// Opens a counter only to see whether it opens.
    fn try_open(&self, opening: &OpenArgs) -> Result<(), Errno> {
        self.open(opening).map(|counter| self.close(counter))
    }
}

/// A command to start.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The program and its arguments; empty if there is no command.
    pub words: Vec<OsString>,
    /// Its standard streams go to `/dev/null`.
    pub silent: bool,
    /// Descriptors of ours that take the place of its standard input, output and error.
    pub streams: [Option<RawFd>; 3],
    /// A descriptor of ours that it inherits, under the number in `EVSTAT_FD`.
    pub marks: Option<RawFd>,
}

/// Why [`Host::wait`] returned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wake {
    Deadline,
    Readable(RawFd),
    ChildEnded(Exit),
    /// `from_terminal`: the child got it too.
    Signal {
        number: i32,
        from_terminal: bool,
    },
    TerminalResized,
}

/// Time, signals, and one child process at a time.
pub trait Host {
    /// On a clock that never jumps.
    fn now(&self) -> Duration;
    fn wall_clock(&self) -> SystemTime;
    /// Starts a child that waits to be released before it runs the command.
    fn park(&self, launch: &Launch) -> Result<Tid>;
    /// Returns once the command is running. If it cannot start, the child is gone.
    fn release(&self) -> Result<()>;
    /// Ends a child that was never released.
    fn abandon(&self);
    fn signal_child(&self, signal: i32);
    /// Becomes readable when the process ends. `None` where the kernel has no such descriptor.
    fn watch_exit(&self, process: Tid) -> Option<OwnedFd>;
    fn wait(&self, deadline: Option<Duration>, descriptors: &[RawFd]) -> Result<Wake>;
}
