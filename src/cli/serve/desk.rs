//! Where the thread that serves clients and the one that reads counters meet. Each rings for the
//! other and carries on, so neither ever waits for the other.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use rustix::event::{EventfdFlags, eventfd};

#[derive(Clone)]
pub struct Page {
    pub text: Arc<[u8]>,
    /// It is recent enough for a request that arrived before this.
    pub good_until: Instant,
}

pub struct Desk {
    pub page_wanted: Bell,
    pub page_ready: Bell,
    latest: Mutex<Option<Page>>,
}

impl Desk {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            page_wanted: Bell::new()?,
            page_ready: Bell::new()?,
            latest: Mutex::default(),
        })
    }

    pub fn publish(&self, page: Page) {
        *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(page);
        self.page_ready.ring();
    }

    pub fn page_for(&self, arrival: Instant) -> Option<Arc<[u8]>> {
        let latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        latest
            .as_ref()
            .filter(|page| arrival < page.good_until)
            .map(|page| page.text.clone())
    }
}

/// A descriptor that is readable from when it is rung until it is silenced.
pub struct Bell(OwnedFd);

impl Bell {
    fn new() -> io::Result<Self> {
        Ok(Self(eventfd(
            0,
            EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK,
        )?))
    }

    /// It fails only if the bell is ringing already.
    pub fn ring(&self) {
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    /// Whether it was ringing.
    pub fn silence(&self) -> bool {
        rustix::io::read(&self.0, &mut [0; size_of::<u64>()]).is_ok()
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
