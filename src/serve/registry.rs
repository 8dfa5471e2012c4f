//! All the series that are served, and what each scraper has seen of them.
//!
//! Nothing that happens between two scrapes may go unseen. So a metric covers the time since its
//! scraper's previous scrape, and so does the mark on a total that is partial. A first scrape covers
//! the last interval.

use std::collections::HashMap;
use std::time::Duration;

use super::info::HostInfo;
use super::metrics::MetricSeries;
use super::prometheus::{write_exposition, write_family};
use super::scrape_cache::{SCRAPER_TIMEOUT, ScraperId};
use super::totals::Totals;
use crate::aggregate::{Aggregator, View};
use crate::format::Text;
use crate::stream::{Change, Manifest, Slot, Snapshot, SnapshotKind};

/// How many cgroups or threads that have ended are kept for a scraper. One that falls further behind
/// is forgotten, so that memory stays flat however many pass.
const MAX_UNSEEN_ENDINGS: u64 = 2000;

/// The state behind the expositions of one run.
pub struct SeriesRegistry {
    /// With every change so far, for the aggregator of a new scraper.
    manifest: Manifest,
    view: View,
    host: HostInfo,
    totals: Totals,
    /// How many cgroups or threads have ended.
    endings: u64,
    /// The slot that was retired last. Those of one cgroup or thread are retired together.
    last_retired: Option<Slot>,
    /// How many scrapers have been forgotten for [`MAX_UNSEEN_ENDINGS`].
    overruns: u64,
    scrapers: HashMap<ScraperId, ScraperState>,
}

struct ScraperState {
    /// The time of its previous scrape, since the run began.
    last_scrape: Duration,
    /// How many intervals had ended by then.
    intervals_seen: u64,
    /// How many cgroups or threads had ended by then.
    endings_seen: u64,
    /// An aggregator whose ticks are its scrapes; `None` if no metric is served.
    aggregator: Option<Aggregator>,
    metrics: MetricSeries,
}

impl SeriesRegistry {
    /// The registry of the run that `manifest` begins.
    pub fn new(manifest: &Manifest, view: View, host: HostInfo) -> Self {
        Self {
            manifest: manifest.clone(),
            view,
            host,
            endings: 0,
            last_retired: None,
            overruns: 0,
            totals: Totals::new(manifest, view),
            scrapers: HashMap::new(),
        }
    }

    /// Takes in a change of the run's slots.
    pub fn change(&mut self, change: &Change) {
        if let Change::RetireSlot { id, .. } = change
            && let Some(slot) = self.manifest.slots.get(*id)
        {
            let previous = self.last_retired.replace(slot.clone());
            let is_same_owner =
                |other: Slot| other.cgroup == slot.cgroup && other.thread == slot.thread;
            self.endings += u64::from(!previous.is_some_and(is_same_owner));
        }

        self.manifest.apply(change);
        self.totals.change(change);

        for scraper in self.scrapers.values_mut() {
            if let Some(aggregator) = &mut scraper.aggregator {
                aggregator.change(change);
            }
        }
    }

    /// Ends an interval at `tick`, and forgets what no scraper needs any longer.
    pub fn close_interval(&mut self, tick: &Snapshot) {
        self.scrapers
            .retain(|_, scraper| tick.time < scraper.last_scrape + SCRAPER_TIMEOUT);

        let is_behind =
            |scraper: &ScraperState| self.endings - scraper.endings_seen > MAX_UNSEEN_ENDINGS;
        self.overruns += self
            .scrapers
            .extract_if(|_, scraper| is_behind(scraper))
            .count() as u64;

        let seen = self.scrapers.values().map(|scraper| scraper.intervals_seen);

        self.totals.close_interval(tick, seen.min());
    }

    /// Writes the exposition for a scrape at `now`, which is no older than the latest tick.
    pub fn scrape(&mut self, id: ScraperId, now: &Snapshot, out: &mut Text) {
        let intervals = self.totals.intervals();
        let is_first = !self.scrapers.contains_key(&id);
        let scraper = self.scrapers.entry(id).or_insert_with(|| {
            let mut metrics = self.manifest.metrics.iter();
            let has_metrics = self.view.metrics_only || metrics.any(|metric| !metric.comment);

            ScraperState {
                last_scrape: Duration::ZERO,
                intervals_seen: intervals.saturating_sub(1),
                endings_seen: self.endings,
                aggregator: has_metrics
                    .then(|| Aggregator::for_intervals(&self.manifest, self.view)),
                metrics: MetricSeries::default(),
            }
        });

        let mut metrics = Vec::new();
        if let Some(aggregator) = &mut scraper.aggregator {
            aggregator.observe(&Snapshot {
                kind: SnapshotKind::Tick,
                ..now.clone()
            });

            let frame = if is_first && intervals > 0 {
                self.totals.last_interval()
            } else {
                aggregator.interval()
            };
            metrics = scraper.metrics.samples(frame);
        }
        let events = self.totals.samples(now, scraper.intervals_seen);
        write_exposition(&events, &metrics, out);
        self.host.write(events.iter().chain(&metrics), out);
        write_family(
            "evstat_scraper_overruns_total",
            "How often a scraper came too late for the last counts of removed cgroups.",
            [("", self.overruns as f64)],
            out,
        );

        scraper.last_scrape = now.time;
        scraper.intervals_seen = intervals;
        scraper.endings_seen = self.endings;
    }
}
