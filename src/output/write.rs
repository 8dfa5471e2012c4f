//! Writing to a descriptor that other processes may share.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, FlockOperation, OFlags, fcntl_getfl, fcntl_lock, fstat};
use rustix::io::Errno;

/// How much of a file is searched for its header.
const MAX_SEARCH_LENGTH: u64 = 16 << 20;
/// Another evstat holds the lock for one write. One that holds it for a second has been stopped.
const MAX_LOCK_ATTEMPTS: u32 = 1000;
const LOCK_RETRY_GAP: Duration = Duration::from_millis(1);

/// Writes all of `bytes`, even if another process has made the descriptor non-blocking.
pub(super) fn write_all(descriptor: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(descriptor, bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::INTR) => {}
            // If the wait fails, the next write says why.
            Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&descriptor, PollFlags::OUT)], None),
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}

/// Writes `bytes`, less their first line if the file has that line already.
///
/// The file is locked from the search to the write, so of runs that overlap only one writes it.
pub(super) fn write_header_once(descriptor: BorrowedFd, bytes: &[u8]) -> io::Result<()> {
    if !FileType::from_raw_mode(fstat(descriptor)?.st_mode).is_file() {
        return write_all(descriptor, bytes);
    }
    let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let header = lines.next().unwrap_or_default();

    lock(descriptor);
    // Ours is open for writing only. Closing this one releases the lock too (fcntl(2), "Advisory
    // record locking"), so it lives until after the write.
    let reader = reopen_for_reading(descriptor);
    let has_header = match &reader {
        Ok(reader) => has_line(reader, header),
        Err(_) => {
            fstat(descriptor)?.st_size > 0 && fcntl_getfl(descriptor)?.contains(OFlags::APPEND)
        }
    };

    let written = write_all(
        descriptor,
        &bytes[if has_header { header.len() } else { 0 }..],
    );
    let _ = fcntl_lock(descriptor, FlockOperation::Unlock);
    written
}

/// The header of a regular file that lacks `header`: the start of its first line that has a comma
/// and is no comment.
pub(super) fn other_header(descriptor: BorrowedFd, header: &[u8]) -> Option<String> {
    const MAX_SHOWN: usize = 500;

    if !FileType::from_raw_mode(fstat(descriptor).ok()?.st_mode).is_file()
        || has_line(&reopen_for_reading(descriptor).ok()?, header)
    {
        return None;
    }

    let file = reopen_for_reading(descriptor).ok()?;
    let lines = BufReader::new(file.take(MAX_SEARCH_LENGTH)).split(b'\n');
    let line = lines
        .map_while(Result::ok)
        .find(|line| line.contains(&b',') && !line.starts_with(b"#"))?;
    let line = String::from_utf8_lossy(line.trim_ascii());
    Some(line.chars().take(MAX_SHOWN).collect())
}

fn reopen_for_reading(descriptor: BorrowedFd) -> io::Result<File> {
    File::open(format!("/proc/self/fd/{}", descriptor.as_raw_fd()))
}

/// Gives up in the end, because a second header does less harm than a hang.
fn lock(descriptor: BorrowedFd) {
    for _ in 0..MAX_LOCK_ATTEMPTS {
        match fcntl_lock(descriptor, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::AGAIN | Errno::ACCESS) => std::thread::sleep(LOCK_RETRY_GAP),
            _ => return,
        }
    }
}

/// An editor may have changed the line ends, or put a byte-order mark in front.
fn has_line(file: &File, wanted: &[u8]) -> bool {
    let lines = BufReader::new(file.take(MAX_SEARCH_LENGTH)).split(b'\n');

    lines
        .map_while(Result::ok)
        .any(|line| line.trim_ascii_end().ends_with(wanted.trim_ascii_end()))
}
