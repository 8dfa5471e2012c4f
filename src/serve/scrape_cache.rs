//! What the HTTP thread and the counting thread share: the latest exposition, and an eventfd for each
//! to wake the other. Neither thread ever waits for the other.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use rustix::event::{EventfdFlags, eventfd};

/// The body of a response to `GET /metrics`.
pub struct Exposition {
    pub text: Arc<[u8]>,
    /// It is recent enough for a request that arrived before this time.
    pub fresh_until: Instant,
}

/// The latest exposition, and the means to ask for a newer one.
pub struct ScrapeCache {
    /// Set by the HTTP thread when a client needs an exposition.
    pub requested: EventFd,
    /// Set by the counting thread when it has published one.
    pub published: EventFd,
    latest: Mutex<Option<Exposition>>,
}

impl ScrapeCache {
    /// An empty cache.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            requested: EventFd::new()?,
            published: EventFd::new()?,
            latest: Mutex::default(),
        })
    }

    /// Replaces the exposition, and wakes the HTTP thread.
    pub fn publish(&self, exposition: Exposition) {
        *self.lock() = Some(exposition);
        self.published.set();
    }

    /// The latest exposition, if it is recent enough for a request that came at `arrival`.
    pub fn get(&self, arrival: Instant) -> Option<Arc<[u8]>> {
        let latest = self.lock();
        let exposition = latest.as_ref()?;
        (arrival < exposition.fresh_until).then(|| exposition.text.clone())
    }

    fn lock(&self) -> MutexGuard<'_, Option<Exposition>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An eventfd(2), used as a flag that poll(2) can wait for.
pub struct EventFd(OwnedFd);

impl EventFd {
    fn new() -> io::Result<Self> {
        let flags = EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK;
        Ok(Self(eventfd(0, flags)?))
    }

    /// Makes the descriptor readable.
    pub fn set(&self) {
        // The write fails only if the count would overflow, and then it is readable already.
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    /// Clears the flag, and returns whether it was set.
    pub fn take(&self) -> bool {
        rustix::io::read(&self.0, &mut [0; size_of::<u64>()]).is_ok()
    }
}

impl AsFd for EventFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
