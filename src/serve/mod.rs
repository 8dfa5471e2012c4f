//! `evstat serve`: a consumer that answers Prometheus's scrapes.
//!
//! Ticks close intervals, and each scrape asks for a reading of its own. Prometheus stamps a sample
//! with the time of its scrape, so a count as of the latest tick would make `rate()` wrong by up to
//! an interval. Timestamps in the exposition would cure that too, but then removed cgroups linger in
//! queries, and the two hosts' clocks have to agree.

mod allowed_hosts;
mod base_unit;
mod cgroup_info;
mod connection;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod http;
mod info;
mod labels;
mod metrics;
mod prometheus;
mod registry;
mod scrape_cache;
mod server;
#[cfg(test)]
mod tests;
mod totals;

use std::collections::HashSet;
use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use info::HostInfo;
use registry::SeriesRegistry;
use scrape_cache::{Exposition, ScrapeCache, ScraperId};

use crate::aggregate::View;
use crate::diag::{Diagnostic, Result};
use crate::format::Text;
use crate::output::NotePrinter;
use crate::stream::{
    Change, InputResponse, Interactive, Manifest, Note, NoteCode, Sink, Snapshot, SnapshotKind,
};

/// An exposition is served for this many times as long as it took to make, for each known
/// scraper. So no number of scrapes can keep the counting thread busy.
const FRESH_TIME_PER_COST: u32 = 4;
const MIN_FRESH_TIME: Duration = Duration::from_millis(10);

/// These would come for every container of a node's life. The series say the same of each.
const NOTED_ONCE: [NoteCode; 3] = [
    NoteCode::CgroupAdded,
    NoteCode::CgroupMissed,
    NoteCode::CgroupNoLongerLeaf,
];

/// The consumer that keeps running totals and serves them over HTTP.
pub struct Exporter {
    view: View,
    host: HostInfo,
    /// Present until the counters are open and the HTTP thread takes it.
    listener: Option<TcpListener>,
    cache: Arc<ScrapeCache>,
    registry: Option<SeriesRegistry>,
    /// The scrapers that the next snapshot is for.
    waiting: Vec<ScraperId>,
    /// When that snapshot was asked for.
    asked: Instant,
    notes: NotePrinter,
    /// Which of [`NOTED_ONCE`] have been printed.
    noted: HashSet<NoteCode>,
}

impl Exporter {
    /// An exporter of the rows of `view`. It accepts connections once the run has begun.
    pub fn new(listener: TcpListener, view: View, host: HostInfo) -> Result<Self> {
        Ok(Self {
            view,
            host,
            listener: Some(listener),
            cache: Arc::new(ScrapeCache::new().map_err(cannot_start)?),
            registry: None,
            waiting: Vec::new(),
            asked: Instant::now(),
            noted: HashSet::new(),
            notes: NotePrinter::new(false),
        })
    }
}

fn cannot_start(error: io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot start the server: {error}"))
}

impl Sink for Exporter {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.registry = Some(SeriesRegistry::new(manifest, self.view, self.host.clone()));

        if let Some(listener) = self.listener.take() {
            let address = listener.local_addr().map_err(cannot_start)?;
            server::start(listener, self.cache.clone()).map_err(cannot_start)?;

            let text = format!("serving http://{address}/metrics");
            self.note(&Note::new(NoteCode::Serving, text))?;
        }
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        if let Some(registry) = &mut self.registry {
            registry.change(change);
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        let Some(registry) = &mut self.registry else {
            return Ok(());
        };
        if snapshot.kind == SnapshotKind::Tick {
            registry.close_interval(snapshot);
        }

        for scraper in self.waiting.drain(..) {
            let mut text = Text::default();
            registry.scrape(scraper, snapshot, &mut text);

            let fresh_time =
                self.asked.elapsed() * FRESH_TIME_PER_COST * self.cache.scraper_count();
            let exposition = Exposition {
                text: Arc::new(text.into_bytes()),
                fresh_until: self.asked + fresh_time.max(MIN_FRESH_TIME),
            };
            self.cache.publish(scraper, exposition);
        }
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        let is_repeat = NOTED_ONCE.contains(&note.code) && !self.noted.insert(note.code);
        if is_repeat || note.code == NoteCode::CgroupRemoved {
            return Ok(());
        }

        self.notes.add(note);
        self.notes.flush();
        Ok(())
    }

    fn interactive(&mut self) -> Option<&mut dyn Interactive> {
        Some(self)
    }
}

impl Interactive for Exporter {
    fn descriptor(&self) -> RawFd {
        self.cache.requested.as_fd().as_raw_fd()
    }

    fn on_input(&mut self) -> Result<InputResponse> {
        self.cache.requested.clear();
        self.cache.acknowledge();
        self.waiting = self.cache.waiting_scrapers();
        self.asked = Instant::now();

        Ok(if self.waiting.is_empty() {
            InputResponse::Continue
        } else {
            InputResponse::ReadNow
        })
    }
}
