//! `perf_event_open` and the calls on its descriptors.

use std::ffi::CString;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use perf_event_open_sys::{bindings as abi, ioctls, perf_event_open};

use super::{Errno, OpenArgs, PidArg, Start};

pub(super) fn checked<T: Default + PartialOrd>(returned: T) -> Result<T, Errno> {
    match returned < T::default() {
        true => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
        false => Ok(returned),
    }
}

fn encode(opening: &OpenArgs) -> abi::perf_event_attr {
    let (ours, mut attr) = (&opening.attr, abi::perf_event_attr::default());
    attr.size = size_of::<abi::perf_event_attr>() as u32;
    attr.type_ = ours.kind.0;
    attr.bp_type = ours.breakpoint_access;
    [
        attr.config,
        attr.config1,
        attr.config2,
        attr.config3,
        attr.config4,
    ] = ours.config;
    let group = if opening.read_as_group {
        abi::PERF_FORMAT_GROUP
    } else {
        0
    };
    attr.read_format =
        (abi::PERF_FORMAT_TOTAL_TIME_ENABLED | abi::PERF_FORMAT_TOTAL_TIME_RUNNING | group).into();
    attr.set_disabled((opening.start != Start::Now).into());
    attr.set_enable_on_exec((opening.start == Start::AtExec).into());
    attr.set_inherit(ours.inherit.into());
    attr.set_pinned(ours.pinned.into());
    attr.set_exclusive(ours.exclusive.into());
    attr.set_precise_ip(ours.precision.into());
    attr.set_exclude_user(ours.exclude.user.into());
    attr.set_exclude_kernel(ours.exclude.kernel.into());
    attr.set_exclude_hv(ours.exclude.hypervisor.into());
    attr.set_exclude_idle(ours.exclude.idle.into());
    attr.set_exclude_host(ours.exclude.host.into());
    attr.set_exclude_guest(ours.exclude.guest.into());
    attr
}

pub(super) fn open(opening: &OpenArgs) -> Result<OwnedFd, Errno> {
    let (pid, flags) = match opening.watched {
        PidArg::Thread(thread) => (thread.0, 0),
        PidArg::Everything => (-1, 0),
        PidArg::Cgroup(folder) => (folder, abi::PERF_FLAG_PID_CGROUP),
    };
    let cpu = opening.cpu.map_or(-1, |cpu| cpu.0 as i32);
    let leader = opening.leader.map_or(-1, |leader| leader.0);
    let flags = (flags | abi::PERF_FLAG_FD_CLOEXEC).into();
    // SAFETY: the attr is valid for the size that it states, and the kernel checks any address in it.
    let descriptor =
        checked(unsafe { perf_event_open(&mut encode(opening), pid, cpu, leader, flags) })?;
    // SAFETY: the descriptor is new and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

/// Whether the kernel would open this counter.
pub fn probe(opening: &OpenArgs) -> Result<(), Errno> {
    open(opening).map(drop)
}

pub(super) fn switch(counter: RawFd, on: bool) -> Result<(), Errno> {
    // SAFETY: neither request takes a pointer.
    checked(unsafe {
        if on {
            ioctls::ENABLE(counter, 0)
        } else {
            ioctls::DISABLE(counter, 0)
        }
    })
    .map(drop)
}

pub(super) fn filter(counter: RawFd, filter: &str) -> Result<(), Errno> {
    let filter = CString::new(filter).map_err(|_| Errno::INVAL)?;
    // SAFETY: the kernel only reads the string, which outlives the call.
    checked(unsafe { ioctls::SET_FILTER(counter, filter.as_ptr().cast_mut()) }).map(drop)
}

pub(super) fn read(counter: RawFd, words: &mut [u64]) -> Result<usize, Errno> {
    // SAFETY: the buffer is writable for its whole length, and any bytes make a valid `u64`.
    let bytes =
        checked(unsafe { libc::read(counter, words.as_mut_ptr().cast(), size_of_val(words)) })?;
    Ok(bytes as usize / size_of::<u64>())
}
