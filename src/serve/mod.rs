//! `evstat serve`: a consumer that answers Prometheus's scrapes.
//!
//! Ticks close intervals, and each scrape asks for a reading of its own. Prometheus stamps a sample
//! with the time of its scrape, so a count as of the latest tick would make `rate()` wrong by up to
//! an interval. Timestamps in the exposition would cure that too, but then removed cgroups linger in
//! queries, and the two hosts' clocks have to agree.

mod allowed_hosts;
mod base_unit;
mod connection;
mod http;
mod labels;
mod prometheus;
mod scrape_cache;
mod server;
mod totals;

use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use scrape_cache::{Exposition, ScrapeCache};
use totals::Totals;

use crate::aggregate::View;
use crate::diag::{Diagnostic, Result};
use crate::format::Text;
use crate::output::NotePrinter;
use crate::stream::{
    Change, InputResponse, Interactive, Manifest, Note, NoteCode, Sink, Snapshot, SnapshotKind,
};

/// An exposition is served for this many times as long as it took to make, so that no number of
/// scrapes can keep the counting thread busy.
const FRESH_TIME_PER_COST: u32 = 4;
const MIN_FRESH_TIME: Duration = Duration::from_millis(10);

/// The consumer that keeps running totals and serves them over HTTP.
pub struct Exporter {
    view: View,
    /// Present until the counters are open and the HTTP thread takes it.
    listener: Option<TcpListener>,
    cache: Arc<ScrapeCache>,
    totals: Option<Totals>,
    /// When work began on the exposition that a client is waiting for.
    scrape_began: Option<Instant>,
    text: Text,
    notes: NotePrinter,
}

impl Exporter {
    /// An exporter of the rows of `view`. It accepts connections once the run has begun.
    pub fn new(listener: TcpListener, view: View) -> Result<Self> {
        Ok(Self {
            view,
            listener: Some(listener),
            cache: Arc::new(ScrapeCache::new().map_err(cannot_start)?),
            totals: None,
            scrape_began: None,
            text: Text::default(),
            notes: NotePrinter::new(false),
        })
    }
}

fn cannot_start(error: io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot start the server: {error}"))
}

impl Sink for Exporter {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.totals = Some(Totals::new(manifest, self.view));

        if let Some(listener) = self.listener.take() {
            let address = listener.local_addr().map_err(cannot_start)?;
            server::start(listener, self.cache.clone()).map_err(cannot_start)?;

            let text = format!("serving http://{address}/metrics");
            self.note(&Note::new(NoteCode::Serving, text))?;
        }
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        if let Some(totals) = &mut self.totals {
            totals.change(change);
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        let Some(totals) = &mut self.totals else {
            return Ok(());
        };
        if snapshot.kind == SnapshotKind::Tick {
            totals.close_interval(snapshot);
        }

        if let Some(began) = self.scrape_began.take() {
            self.text.clear();
            totals.write_exposition(snapshot, &mut self.text);

            let fresh_time = (began.elapsed() * FRESH_TIME_PER_COST).max(MIN_FRESH_TIME);
            self.cache.publish(Exposition {
                text: self.text.bytes().into(),
                fresh_until: began + fresh_time,
            });
        }
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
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
        let is_requested = self.cache.requested.take();
        let now = Instant::now();

        // A client that asked while the latest exposition was being made is served with that.
        if !is_requested || self.cache.get(now).is_some() {
            return Ok(InputResponse::Continue);
        }
        self.scrape_began = Some(now);
        Ok(InputResponse::ReadNow)
    }
}
