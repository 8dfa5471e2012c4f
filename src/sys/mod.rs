//! The system calls that need `unsafe`, and the state that belongs to the whole process.
//!
//! The engine sees two traits, so that tests can run it on a simulated kernel. [`Kernel`] opens and
//! reads counters and changes nothing else. [`Host`] gives time, signals and the child process; the
//! real one takes over the process's signals and raises its descriptor limit.
#![allow(unsafe_code)]

mod affinity;
mod child;
mod cleanup;
mod deferred_close;
mod deferred_stop;
mod errno;
mod exec_usage;
mod group_watcher;
mod host;
mod inherited_fd;
mod kernel;
pub mod known_work;
mod locale;
mod mapping;
mod peer;
mod perf;
mod progress;
mod ptrace;
mod rusage;
mod sigmask;
mod signals;
mod task_records;
mod terminal;
mod thread;
mod tracer;
mod undo_list;

pub use affinity::leave_this_cpu;
pub use child::Launch;
pub use cleanup::Cleanup;
pub use deferred_close::close_in_background;
pub use deferred_stop::DeferredStop;
pub use host::{Host, LinuxHost, Wake};
pub use inherited_fd::{inherited_file, was_closed_at_start};
pub use kernel::{Kernel, LinuxKernel};
pub use locale::{local_time, locale_digits};
pub use mapping::Mapping;
pub use peer::peer_of;
pub use perf::{CounterFd, OpenArgs, PidArg, Start, read_counter};
pub use ptrace::share_memory;
pub use rusage::own_thread_times;
pub use rustix::io::Errno;
pub use signals::{die_by, signal_name};
pub use task_records::{RecordArgs, RecordBuffer, TaskRecord};
pub use terminal::{Claim, Terminal};
pub use thread::spawn_thread;
pub use tracer::{Release, TraceeEvent, TraceeNotice, Tracer};
