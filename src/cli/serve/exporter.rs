//! The consumer behind `serve`. Ticks close intervals; a scrape asks for a reading of its own.
//!
//! Prometheus stamps a sample with the time of its scrape, so a count as of the latest tick would
//! make `rate()` wrong by up to an interval. Timestamps on the page would cure that too, but then
//! removed cgroups linger in queries and the host's clock has to agree with the server's.

use std::net::TcpListener;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::desk::{Desk, Page};
use super::ledger::Ledger;
use super::server;
use crate::aggregate::View;
use crate::diag::{Diagnostic, Result};
use crate::format::Text;
use crate::output::NotePrinter;
use crate::stream::{
    Change, InputResponse, Interactive, Manifest, Note, NoteCode, Sink, Snapshot, SnapshotKind,
};

/// A page serves for this many times as long as it took to make, and at least for
/// `SHORTEST_PAGE_LIFE`, so that no number of scrapes can keep the counting thread busy.
const PAGE_LIFE_PER_COST: u32 = 4;
const SHORTEST_PAGE_LIFE: Duration = Duration::from_millis(10);

pub struct Exporter {
    view: View,
    /// Until the counters are open.
    listener: Option<TcpListener>,
    desk: Arc<Desk>,
    ledger: Option<Ledger>,
    /// When work began on the page that a client is waiting for.
    page_begun: Option<Instant>,
    text: Text,
    notes: NotePrinter,
}

fn cannot_serve(error: std::io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot start the server: {error}"))
}

impl Exporter {
    pub fn new(listener: TcpListener, view: View) -> Result<Self> {
        Ok(Self {
            view,
            listener: Some(listener),
            desk: Arc::new(Desk::new().map_err(cannot_serve)?),
            ledger: None,
            page_begun: None,
            text: Text::default(),
            notes: NotePrinter::new(false),
        })
    }
}

impl Sink for Exporter {
    /// By now the command is forked, and the signals are blocked, which the new thread inherits.
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.ledger = Some(Ledger::new(manifest, self.view));
        let Some(listener) = self.listener.take() else {
            return Ok(());
        };
        let address = listener.local_addr().map_err(cannot_serve)?;
        server::start(listener, self.desk.clone()).map_err(cannot_serve)?;
        self.note(&Note::new(
            NoteCode::Serving,
            format!("serving http://{address}/metrics"),
        ))
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        if let Some(ledger) = &mut self.ledger {
            ledger.change(change);
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        let Some(ledger) = &mut self.ledger else {
            return Ok(());
        };
        if snapshot.kind == SnapshotKind::Tick {
            ledger.close_interval(snapshot);
        }
        if let Some(begun) = self.page_begun.take() {
            self.text.clear();
            ledger.write_page(snapshot, &mut self.text);
            let life = (begun.elapsed() * PAGE_LIFE_PER_COST).max(SHORTEST_PAGE_LIFE);
            self.desk.publish(Page {
                text: self.text.bytes().into(),
                good_until: begun + life,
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

    fn shows_error_bars(&self) -> bool {
        false
    }
}

impl Interactive for Exporter {
    fn descriptor(&self) -> RawFd {
        self.desk.page_wanted.as_fd().as_raw_fd()
    }

    fn on_input(&mut self) -> Result<InputResponse> {
        let (is_wanted, now) = (self.desk.page_wanted.silence(), Instant::now());
        // A client that rang while the latest page was being made is served with that.
        self.page_begun = (is_wanted && self.desk.page_for(now).is_none()).then_some(now);
        Ok(if self.page_begun.is_some() {
            InputResponse::ReadNow
        } else {
            InputResponse::Continue
        })
    }
}
