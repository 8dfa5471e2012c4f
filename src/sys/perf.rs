//! perf_event_open(2): its arguments, the descriptor that it returns, and the calls on that.

use std::ffi::CString;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use perf_event_open_sys::{bindings as abi, ioctls, perf_event_open};
use rustix::io::Errno;

use super::errno::checked;
use crate::attr::{Attr, PmuType};
use crate::cpus::Cpu;
use crate::stream::Tid;

/// The arguments of perf_event_open(2).
#[derive(Clone, Copy, Debug)]
pub struct OpenArgs {
    /// What to count.
    pub attr: Attr,
    /// Whose events to count.
    pub pid: PidArg,
    /// The CPU to count on, or `None` for wherever the task runs.
    pub cpu: Option<Cpu>,
    /// The descriptor of the group's leader (`group_fd`), or `None` to start a group.
    pub leader: Option<RawFd>,
    /// When counting starts.
    pub start: Start,
    /// Whether reading the leader returns every member's value (`PERF_FORMAT_GROUP`).
    pub read_as_group: bool,
}

/// The `pid` argument of perf_event_open(2).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PidArg {
    /// One thread.
    Thread(Tid),
    /// Every task on the CPU: `pid` is -1.
    AllTasks,
    /// The tasks of a cgroup, given by a descriptor of its directory (`PERF_FLAG_PID_CGROUP`).
    Cgroup(RawFd),
}

impl PidArg {
    /// The thread that opens the counter: `pid` is 0.
    pub const CALLING_THREAD: Self = Self::Thread(Tid(0));
}

/// When a new counter starts: the `disabled` and `enable_on_exec` bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// At once, or with its leader if it is in a group.
    Now,
    /// When it is enabled with an ioctl.
    Disabled,
    /// When the task next calls execve(2).
    OnExec,
}

impl OpenArgs {
    /// Arguments for a disabled counter, to see whether the kernel accepts `attr`.
    ///
    /// It is on all tasks of `cpu`, or without one on the calling thread.
    pub fn trial(attr: Attr, cpu: Option<Cpu>) -> Self {
        let pid = match cpu {
            Some(_) => PidArg::AllTasks,
            None => PidArg::CALLING_THREAD,
        };
        Self {
            attr,
            pid,
            cpu,
            leader: None,
            start: Start::Disabled,
            read_as_group: false,
        }
    }

    fn to_perf_event_attr(self) -> abi::perf_event_attr {
        let attr = self.attr;
        let mut raw = abi::perf_event_attr {
            size: size_of::<abi::perf_event_attr>() as u32,
            type_: attr.kind.0,
            bp_type: attr.breakpoint_access,
            ..Default::default()
        };

        [
            raw.config,
            raw.config1,
            raw.config2,
            raw.config3,
            raw.config4,
        ] = attr.config;

        let mut read_format =
            abi::PERF_FORMAT_TOTAL_TIME_ENABLED | abi::PERF_FORMAT_TOTAL_TIME_RUNNING;
        if self.read_as_group {
            read_format |= abi::PERF_FORMAT_GROUP;
        }
        raw.read_format = read_format.into();

        raw.set_disabled((self.start != Start::Now).into());
        raw.set_enable_on_exec((self.start == Start::OnExec).into());
        raw.set_inherit(attr.inherit.into());
        raw.set_pinned(attr.pinned.into());
        raw.set_exclusive(attr.exclusive.into());
        raw.set_precise_ip(attr.precision.into());

        raw.set_exclude_user(attr.exclude.user.into());
        raw.set_exclude_kernel(attr.exclude.kernel.into());
        raw.set_exclude_hv(attr.exclude.hypervisor.into());
        raw.set_exclude_idle(attr.exclude.idle.into());
        raw.set_exclude_host(attr.exclude.host.into());
        raw.set_exclude_guest(attr.exclude.guest.into());
        raw
    }
}

/// The descriptor of an open counter, which this value owns.
///
/// Dropping it closes the counter. [`Kernel::close`](super::Kernel::close) does that too, and
/// avoids the wait that closing a tracepoint has.
#[derive(Debug)]
pub struct CounterFd(Descriptor);

#[derive(Debug)]
enum Descriptor {
    Real {
        fd: OwnedFd,
        /// The id of the tracepoint, if it counts one.
        tracepoint: Option<u64>,
    },
    #[cfg(test)]
    Simulated(RawFd),
}

impl CounterFd {
    /// A counter of a simulated kernel, which knows it by `number`. It owns no real descriptor.
    #[cfg(test)]
    pub fn simulated(number: RawFd) -> Self {
        Self(Descriptor::Simulated(number))
    }

    pub(super) fn open(args: &OpenArgs) -> Result<Self, Errno> {
        let (pid, flags) = match args.pid {
            PidArg::Thread(thread) => (thread.0, 0),
            PidArg::AllTasks => (-1, 0),
            PidArg::Cgroup(directory) => (directory, abi::PERF_FLAG_PID_CGROUP),
        };
        let cpu = args.cpu.map_or(-1, |cpu| cpu.0 as i32);
        let leader = args.leader.unwrap_or(-1);
        let flags = (flags | abi::PERF_FLAG_FD_CLOEXEC).into();
        let mut attr = args.to_perf_event_attr();

        // SAFETY: `attr` is valid for the size that it states; the kernel checks any address in it.
        let number = checked(unsafe { perf_event_open(&mut attr, pid, cpu, leader, flags) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        let fd = unsafe { OwnedFd::from_raw_fd(number) };

        let tracepoint = (args.attr.kind == PmuType::TRACEPOINT).then_some(args.attr.config[0]);
        Ok(Self(Descriptor::Real { fd, tracepoint }))
    }

    pub(super) fn set_enabled(&self, enabled: bool) -> Result<(), Errno> {
        let ioctl = if enabled {
            ioctls::ENABLE
        } else {
            ioctls::DISABLE
        };
        // SAFETY: neither request takes a pointer.
        checked(unsafe { ioctl(self.as_raw_fd(), 0) }).map(drop)
    }

    pub(super) fn set_filter(&self, filter: &str) -> Result<(), Errno> {
        let filter = CString::new(filter).map_err(|_| Errno::INVAL)?;
        // SAFETY: the kernel only reads the string, which outlives the call.
        let returned = unsafe { ioctls::SET_FILTER(self.as_raw_fd(), filter.as_ptr().cast_mut()) };
        checked(returned).map(drop)
    }

    pub(super) fn read(&self, words: &mut [u64]) -> Result<usize, Errno> {
        read_counter(self.as_raw_fd(), words)
    }

    /// The id of the tracepoint that it counts, if it counts one.
    pub(super) fn tracepoint(&self) -> Option<u64> {
        match self.0 {
            Descriptor::Real { tracepoint, .. } => tracepoint,
            #[cfg(test)]
            Descriptor::Simulated(_) => None,
        }
    }
}

/// Reads the counter `descriptor` into `words`, and returns how many of them it filled.
#[inline]
pub fn read_counter(descriptor: RawFd, words: &mut [u64]) -> Result<usize, Errno> {
    let size = size_of_val(words);
    // SAFETY: the buffer is writable for `size` bytes, and any bytes make a valid `u64`.
    let bytes = unsafe { libc::read(descriptor, words.as_mut_ptr().cast(), size) };
    Ok(checked(bytes)? as usize / size_of::<u64>())
}

impl AsRawFd for CounterFd {
    fn as_raw_fd(&self) -> RawFd {
        match &self.0 {
            Descriptor::Real { fd, .. } => fd.as_raw_fd(),
            #[cfg(test)]
            Descriptor::Simulated(number) => *number,
        }
    }
}
