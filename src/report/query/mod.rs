//! Asks a recording something new: other rows, further formulas, longer intervals.
//!
//! A recording holds raw cumulative readings, so none of them has to change. New rows and formulas
//! are edits of each run's manifest, and a longer interval is a choice among the ticks.

mod formulas;
mod intervals;
mod names;
mod rows;
mod symbols;

use std::time::Duration;

use intervals::{HeldRecord, TickMerger};

use crate::diag::Result;
use crate::stream::{Change, Level, Manifest, Mark, Note, Outcome, Sink, Snapshot, Tags};

/// What `stat report` is asked. The default leaves the recording as it is.
#[derive(Default)]
pub struct Query {
    /// The lists of `-e`.
    pub rows: Vec<String>,
    /// Each as `NAME=FORMULA`.
    pub formulas: Vec<String>,
    /// A multiple of the recorded interval.
    pub interval: Option<Duration>,
    /// They join the recorded tags, and replace those of the same key.
    pub tags: Tags,
    /// How the rows will be grouped.
    pub level: Level,
}

impl Query {
    /// Calls `feed` with a sink that answers the query and passes the result to `consumer`.
    pub fn apply(
        &self,
        consumer: &mut dyn Sink,
        feed: impl FnOnce(&mut dyn Sink) -> Result<()>,
    ) -> Result<()> {
        let mut sink = QuerySink {
            query: self,
            consumer,
            merger: None,
        };

        // What came before a damaged line is still reported.
        let fed = feed(&mut sink);
        let flushed = sink.flush();
        fed.and(flushed)
    }

    fn edit(&self, manifest: &mut Manifest) -> Result<()> {
        let recorded_metrics = manifest.metrics.len();
        for assignment in &self.formulas {
            formulas::add(manifest, assignment, self.level)?;
        }
        if !self.rows.is_empty() {
            rows::choose(manifest, &self.rows, recorded_metrics)?;
        }

        if !self.tags.is_empty() {
            let provenance = manifest.provenance.get_or_insert_default();
            provenance.tags.extend(self.tags.clone());
        }
        Ok(())
    }
}

/// Stands between a recording and its consumer.
struct QuerySink<'a> {
    query: &'a Query,
    consumer: &'a mut dyn Sink,
    /// Present during a run whose intervals are made longer.
    merger: Option<TickMerger>,
}

impl QuerySink<'_> {
    fn flush(&mut self) -> Result<()> {
        match self.merger.take() {
            Some(merger) => merger.finish(self.consumer),
            None => Ok(()),
        }
    }
}

impl Sink for QuerySink<'_> {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        let mut manifest = manifest.clone();
        self.query.edit(&mut manifest)?;

        if let Some(interval) = self.query.interval {
            self.merger = Some(TickMerger::new(manifest.interval, interval)?);
            manifest.interval = Some(interval);
        }
        self.consumer.begin(&manifest)
    }

    fn started(&mut self) -> Result<()> {
        self.consumer.started()
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        match &mut self.merger {
            Some(merger) => merger.push(HeldRecord::Change(change.clone()), self.consumer),
            None => self.consumer.change(change),
        }
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        match &mut self.merger {
            Some(merger) => merger.push(HeldRecord::Snapshot(snapshot.clone()), self.consumer),
            None => self.consumer.snapshot(snapshot),
        }
    }

    fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) -> Result<()> {
        match &mut self.merger {
            Some(merger) => {
                let record = HeldRecord::Mark(mark.clone(), snapshot.clone());
                merger.push(record, self.consumer)
            }
            None => self.consumer.mark(mark, snapshot),
        }
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        self.consumer.note(note)
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        self.flush()?;
        self.consumer.end(outcome)
    }
}
