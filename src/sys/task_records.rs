//! The records in which the kernel reports the forks, execs and exits of counted tasks.
//!
//! A `dummy` event writes them to a ring buffer; see "MMAP layout" in perf_event_open(2).

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use perf_event_open_sys::{bindings as abi, perf_event_open};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::errno::checked;
use super::mapping::Mapping;
use super::perf::Start;
use crate::cpus::Cpu;
use crate::stream::Tid;

/// The size of a ring buffer's data, unless a page is larger. It holds some fifty execs.
const DATA_SIZE: usize = 32 << 10;
/// The most that one record takes: a `PERF_RECORD_MMAP` with a path of `PATH_MAX` bytes.
const MAX_RECORD_SIZE: usize = 4096 + 64;
const HEADER_SIZE: usize = size_of::<abi::perf_event_header>();

/// Whose records a [`RecordBuffer`] gets.
#[derive(Clone, Copy)]
pub struct RecordArgs {
    /// The thread to follow.
    pub thread: Tid,
    /// With a CPU, the buffer gets what the thread and all that it starts do on that CPU. Without,
    /// it gets what the thread alone does anywhere: `perf_mmap` refuses an inherited event then.
    pub cpu: Option<Cpu>,
    /// When the records start.
    pub start: Start,
    /// Without records, the buffer serves only for [`RecordBuffer::has_hung_up`].
    pub with_records: bool,
}

/// What a task did. Times are nanoseconds on `CLOCK_MONOTONIC`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TaskRecord {
    /// A thread or a process was started.
    Fork,
    /// `thread` passed the point of no return in execve(2).
    Exec { thread: Tid, time: u64 },
    /// `thread` mapped executable memory.
    Map {
        thread: Tid,
        time: u64,
        address: u64,
        is_vdso: bool,
    },
    /// The kernel took its counters off `thread` (`perf_event_exit_task`).
    Exit { thread: Tid },
    /// The buffer was full, so records may be missing.
    Lost,
}

/// A `dummy` event and its ring buffer. The descriptor is readable when that is a quarter full.
pub struct RecordBuffer {
    /// A `perf_event_mmap_page`, then `data_size` bytes of records.
    mapping: Mapping,
    data_size: usize,
    fd: OwnedFd,
}

impl RecordBuffer {
    pub(super) fn open(args: &RecordArgs) -> io::Result<Self> {
        let mut attr = abi::perf_event_attr {
            size: size_of::<abi::perf_event_attr>() as u32,
            type_: abi::PERF_TYPE_SOFTWARE,
            config: abi::PERF_COUNT_SW_DUMMY.into(),
            ..Default::default()
        };

        attr.set_exclude_kernel(1);
        attr.set_exclude_hv(1);
        attr.set_inherit(args.cpu.is_some().into());
        attr.set_disabled((args.start != Start::Now).into());
        attr.set_enable_on_exec((args.start == Start::OnExec).into());

        // This clock is the same on all CPUs. A kernel that knows it also reports hang-ups.
        attr.set_use_clockid(1);
        attr.clockid = libc::CLOCK_MONOTONIC;

        let page_size = rustix::param::page_size();
        let mut data_size = 0;
        if args.with_records {
            data_size = DATA_SIZE.max(page_size);
            attr.set_task(1);
            attr.set_comm(1);
            attr.set_comm_exec(1);
            attr.set_mmap(1);
            attr.set_sample_id_all(1);
            attr.sample_type = abi::PERF_SAMPLE_TIME.into();
            attr.set_watermark(1);
            attr.wakeup_watermark = (data_size / 4) as u32;
        }

        let cpu = args.cpu.map_or(-1, |cpu| cpu.0 as i32);
        let flags = abi::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: `attr` is valid for the size that it states.
        let number = checked(unsafe { perf_event_open(&mut attr, args.thread.0, cpu, -1, flags) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        let fd = unsafe { OwnedFd::from_raw_fd(number) };

        // With `PROT_WRITE`, the kernel drops new records rather than overwrite unread ones.
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let mapping = Mapping::new(number, page_size + data_size, protection, libc::MAP_SHARED)?;
        Ok(Self {
            mapping,
            data_size,
            fd,
        })
    }

    /// Whether the thread and all that inherited the event have lost their counters (`is_event_hup`).
    pub fn has_hung_up(&self) -> bool {
        let mut fds = [PollFd::new(&self.fd, PollFlags::empty())];
        let _ = poll(&mut fds, Some(&Timespec::default()));
        fds[0].revents().contains(PollFlags::HUP)
    }

    /// Passes each new record to `consume`, oldest first. This makes no system call.
    pub fn drain(&mut self, mut consume: impl FnMut(TaskRecord)) {
        let page = self.mapping.address().cast::<abi::perf_event_mmap_page>();
        // SAFETY: the mapping starts with this page. Both words are aligned, and the kernel reads
        // and writes them whole.
        let (head, tail) = unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*page).data_head),
                AtomicU64::from_ptr(&raw mut (*page).data_tail),
            )
        };
        let end = head.load(Ordering::Acquire);
        let mut position = tail.load(Ordering::Relaxed);
        if position == end {
            return;
        }

        // `PERF_RECORD_LOST` is written only with the next record that fits, which may never come.
        let was_nearly_full = (end - position) as usize + MAX_RECORD_SIZE > self.data_size;
        while position < end {
            let record = RecordView {
                buffer: self,
                position,
            };
            if let Some(parsed) = record.parse() {
                consume(parsed);
            }
            position += record.size().max(HEADER_SIZE) as u64;
        }
        tail.store(end, Ordering::Release);

        if was_nearly_full {
            consume(TaskRecord::Lost);
        }
    }
}

impl AsRawFd for RecordBuffer {
    fn as_raw_fd(&self) -> RawFd {
        self.fd.as_raw_fd()
    }
}

/// One record in a ring buffer, whose end it may wrap around.
struct RecordView<'a> {
    buffer: &'a RecordBuffer,
    position: u64,
}

impl RecordView<'_> {
    fn bytes<const N: usize>(&self, offset: usize) -> [u8; N] {
        let RecordBuffer {
            mapping, data_size, ..
        } = self.buffer;
        let data = rustix::param::page_size();

        std::array::from_fn(|index| {
            let wrapped = (self.position + (offset + index) as u64) % *data_size as u64;
            // SAFETY: `wrapped` is within the data, which follows the first page of the mapping.
            unsafe {
                mapping
                    .address()
                    .add(data + wrapped as usize)
                    .read_volatile()
            }
        })
    }

    fn size(&self) -> usize {
        u16::from_ne_bytes(self.bytes(6)).into()
    }

    fn tid_at(&self, offset: usize) -> Tid {
        Tid(i32::from_ne_bytes(self.bytes(offset)))
    }

    /// With `sample_id_all` and `PERF_SAMPLE_TIME`, every record ends with its time.
    fn time(&self) -> u64 {
        u64::from_ne_bytes(self.bytes(self.size() - size_of::<u64>()))
    }

    fn parse(&self) -> Option<TaskRecord> {
        let misc = u32::from(u16::from_ne_bytes(self.bytes(4)));

        let record = match u32::from_ne_bytes(self.bytes(0)) {
            abi::PERF_RECORD_FORK => TaskRecord::Fork,
            // After the header: pid, ppid, tid, ptid.
            abi::PERF_RECORD_EXIT => TaskRecord::Exit {
                thread: self.tid_at(16),
            },
            // After the header: pid, tid, comm.
            abi::PERF_RECORD_COMM if misc & abi::PERF_RECORD_MISC_COMM_EXEC != 0 => {
                TaskRecord::Exec {
                    thread: self.tid_at(12),
                    time: self.time(),
                }
            }
            // After the header: pid, tid, addr, len, pgoff, filename.
            abi::PERF_RECORD_MMAP => TaskRecord::Map {
                thread: self.tid_at(12),
                time: self.time(),
                address: u64::from_ne_bytes(self.bytes(16)),
                is_vdso: &self.bytes(40) == b"[vdso]\0",
            },
            abi::PERF_RECORD_LOST => TaskRecord::Lost,
            _ => return None,
        };
        Some(record)
    }
}
