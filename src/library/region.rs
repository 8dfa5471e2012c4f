//! The sender of a thread's marks. `include/evstat.h` does the same for C.
//!
//! Each mark has a connection of its own. So no descriptor is held that the program could close
//! and use again, or that a child could inherit, and a thread leaves nothing behind.

use std::io::Read;
use std::marker::PhantomData;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::LazyLock;

use rustix::io::retry_on_intr;
use rustix::net::{SendFlags, send};

use crate::stream::EMPTY_REGION;

/// The reply with which evstat asks for an empty region.
const WANTS_EMPTY_REGION: u8 = b'?';

/// Where evstat listens, if this process runs under `--regions`.
static ADDRESS: LazyLock<Option<SocketAddr>> = LazyLock::new(|| {
    let address = std::env::var("EVSTAT_SOCKET").ok()?;
    SocketAddr::from_abstract_name(address.strip_prefix('@')?).ok()
});

/// Enters the region `name` on the calling thread, until the guard is dropped.
///
/// `evstat --regions` reports what the threads counted inside each region. In any other run this
/// does nothing, at the cost of a load and a branch.
///
/// ```
/// fn parse(text: &str) -> Vec<&str> {
///     let _guard = evstat::region("parse");
///     text.split(',').collect()
/// }
///
/// assert_eq!(parse("a,b").len(), 2);
/// ```
#[inline]
pub fn region(name: &str) -> RegionGuard {
    RegionGuard {
        end: ADDRESS.as_ref().and_then(|address| begin(address, name)),
        _stays_on_its_thread: PhantomData,
    }
}

/// A region that the calling thread is in. Dropping it leaves the region.
///
/// It is not `Send`, because a region ends on the thread that began it.
///
/// ```
/// let loading = evstat::region("load");
/// let numbers: Vec<u32> = (0..1000).collect();
/// drop(loading);
/// ```
#[derive(Debug)]
#[must_use = "the region ends when the guard is dropped"]
pub struct RegionGuard {
    end: Option<Box<EndMark>>,
    _stays_on_its_thread: PhantomData<*const ()>,
}

impl Drop for RegionGuard {
    #[inline]
    fn drop(&mut self) {
        if let Some(mark) = self.end.take() {
            end(*mark);
        }
    }
}

/// The mark that will end a region. It is made beforehand, so that the region does not count that.
#[derive(Debug)]
struct EndMark {
    address: &'static SocketAddr,
    line: String,
}

#[cold]
fn begin(address: &'static SocketAddr, name: &str) -> Option<Box<EndMark>> {
    let thread = rustix::thread::gettid().as_raw_pid();
    let name = name.replace('\n', " ");
    let end = Box::new(EndMark {
        address,
        line: format!("thread {thread} end {name}\n"),
    });

    exchange(address, &format!("thread {thread} begin {name}\n"))?;
    Some(end)
}

#[cold]
fn end(mut mark: EndMark) {
    while exchange(mark.address, &mark.line) == Some(WANTS_EMPTY_REGION)
        && let Some(empty) = begin(mark.address, EMPTY_REGION)
    {
        mark = *empty;
    }
}

/// Sends `line` and waits for the reply, which comes once the counters are read.
fn exchange(address: &SocketAddr, line: &str) -> Option<u8> {
    let mut socket = loop {
        match UnixStream::connect_addr(address) {
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            connected => break connected.ok()?,
        }
    };

    let mut rest = line.as_bytes();
    while !rest.is_empty() {
        let sent = retry_on_intr(|| send(&socket, rest, SendFlags::NOSIGNAL)).ok()?;
        rest = &rest[sent..];
    }

    let mut reply = [0];
    socket.read_exact(&mut reply).ok()?;
    Some(reply[0])
}
