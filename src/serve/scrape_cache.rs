//! What the HTTP thread and the counting thread share: each scraper's latest exposition, and an
//! eventfd for each thread to wake the other. Neither ever waits for the other.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::net::IpAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, eventfd};

/// How many scrapers are told apart. Each costs memory in proportion to the number of series.
const MAX_SCRAPERS: usize = 8;
/// A scraper that has been silent for this long is forgotten.
pub const SCRAPER_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// The identity of a client across its connections: a hash of its address and its `User-Agent`.
///
/// A metric covers the time since the previous scrape. That is kept for each client, so that a second
/// Prometheus, or a person with curl, takes nothing away from the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScraperId(Option<u64>);

impl ScraperId {
    /// The identity that all scrapers past [`MAX_SCRAPERS`] share.
    const OTHERS: Self = Self(None);

    /// The identity of the client that sends `user_agent` from `address`.
    pub fn new(address: IpAddr, user_agent: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (address, user_agent).hash(&mut hasher);
        Self(Some(hasher.finish()))
    }
}

/// The body of a response to `GET /metrics`.
pub struct Exposition {
    pub text: Arc<Vec<u8>>,
    /// It is recent enough for a request that arrived before this time.
    pub fresh_until: Instant,
}

/// The latest exposition for each scraper, and the means to ask for a newer one.
pub struct ScrapeCache {
    /// Set by the HTTP thread when a client needs an exposition.
    pub requested: EventFd,
    /// Set by the counting thread when it has published one.
    pub published: EventFd,
    entries: Mutex<HashMap<ScraperId, CacheEntry>>,
    /// When the counting thread last took a request.
    acknowledged: Mutex<Option<Instant>>,
}

struct CacheEntry {
    last_request: Instant,
    exposition: Option<Exposition>,
}

impl CacheEntry {
    fn text_for(&self, arrival: Instant) -> Option<&Arc<Vec<u8>>> {
        let exposition = self.exposition.as_ref()?;
        (arrival < exposition.fresh_until).then_some(&exposition.text)
    }

    fn is_waiting(&self) -> bool {
        self.text_for(self.last_request).is_none()
    }
}

impl ScrapeCache {
    /// An empty cache.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            requested: EventFd::new()?,
            published: EventFd::new()?,
            entries: Mutex::default(),
            acknowledged: Mutex::default(),
        })
    }

    /// Records a request, and wakes the counting thread unless a fresh exposition is there already.
    ///
    /// Returns the identity under which the exposition will be published.
    pub fn request(&self, mut scraper: ScraperId, arrival: Instant) -> ScraperId {
        let mut entries = lock(&self.entries);
        entries.retain(|_, entry| arrival - entry.last_request < SCRAPER_TIMEOUT);
        if entries.len() >= MAX_SCRAPERS && !entries.contains_key(&scraper) {
            scraper = ScraperId::OTHERS;
        }

        let entry = entries.entry(scraper).or_insert(CacheEntry {
            last_request: arrival,
            exposition: None,
        });
        entry.last_request = arrival;
        if entry.is_waiting() {
            // It may be megabytes, which need not be held while the next is made.
            entry.exposition = None;
            self.requested.set();
        }
        scraper
    }

    /// Records that the counting thread is alive, and wakes the HTTP thread.
    pub fn acknowledge(&self) {
        *lock(&self.acknowledged) = Some(Instant::now());
        self.published.set();
    }

    /// Whether the counting thread has taken a request at `time` or later.
    pub fn was_acknowledged_since(&self, time: Instant) -> bool {
        *lock(&self.acknowledged) >= Some(time)
    }

    /// The scrapers whose latest request has no exposition yet.
    pub fn waiting_scrapers(&self) -> Vec<ScraperId> {
        let entries = lock(&self.entries);
        let waiting = entries.iter().filter(|(_, entry)| entry.is_waiting());
        waiting.map(|(&scraper, _)| scraper).collect()
    }

    /// How many scrapers are known.
    pub fn scraper_count(&self) -> u32 {
        lock(&self.entries).len() as u32
    }

    /// Replaces a scraper's exposition, and wakes the HTTP thread.
    pub fn publish(&self, scraper: ScraperId, exposition: Exposition) {
        if let Some(entry) = lock(&self.entries).get_mut(&scraper) {
            entry.exposition = Some(exposition);
        }
        self.published.set();
    }

    /// A scraper's exposition, if it is recent enough for a request that came at `arrival`.
    pub fn get(&self, scraper: ScraperId, arrival: Instant) -> Option<Arc<Vec<u8>>> {
        lock(&self.entries)
            .get(&scraper)?
            .text_for(arrival)
            .cloned()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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

    /// Makes the descriptor unreadable again.
    pub fn clear(&self) {
        let _ = rustix::io::read(&self.0, &mut [0; size_of::<u64>()]);
    }
}

impl AsFd for EventFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn scrapers_past_the_limit_share_an_entry_until_others_fall_silent() {
        let cache = ScrapeCache::new().unwrap();
        let scraper =
            |number: usize| ScraperId::new(Ipv4Addr::LOCALHOST.into(), &number.to_string());
        let now = Instant::now();

        for number in 0..100 {
            cache.request(scraper(number), now);
        }
        assert_eq!(cache.scraper_count() as usize, MAX_SCRAPERS + 1);
        assert_eq!(cache.request(scraper(0), now), scraper(0));
        assert_eq!(cache.request(scraper(99), now), ScraperId::OTHERS);

        assert_eq!(
            cache.request(scraper(99), now + SCRAPER_TIMEOUT),
            scraper(99)
        );
    }
}
