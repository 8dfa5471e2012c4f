//! `stat report -e`: keeps some of a recording's rows, in the order in which they are named.
//!
//! Only series and metrics are dropped. The events stay, so a metric may read one that has no row.

use std::collections::HashSet;

use super::names::{RecordedEvent, events_where, find_events, not_recorded};
use crate::aggregate::modifiers_agree;
use crate::diag::{Diagnostic, Result};
use crate::stream::{Manifest, Metric, Series, SeriesId};
use crate::text::Glob;

/// The most commas within one name, as in `cpu/event=1,umask=2/`.
const MAX_COMMAS: usize = 32;

/// Keeps the events and metrics that `lists` name. Metrics from the index `first_new` on are kept in
/// any case. A metric brings along the event beside which it is printed.
pub(super) fn choose(manifest: &mut Manifest, lists: &[String], first_new: usize) -> Result<()> {
    let mut events = Vec::new();
    let mut metrics: HashSet<usize> = (first_new..manifest.metrics.len()).collect();
    let names: Vec<String> = lists
        .iter()
        .flat_map(|list| split(manifest, list))
        .collect();
    if names.is_empty() {
        return Err(Diagnostic::usage("-e names no event"));
    }

    for name in &names {
        let (named_events, named_metrics) = find(manifest, name);
        if named_events.is_empty() && named_metrics.is_empty() {
            return Err(not_recorded(manifest, name));
        }
        events.extend(named_events);
        metrics.extend(named_metrics);
    }

    for (index, metric) in manifest.metrics.iter().enumerate() {
        let series = metric.anchor.0;
        if metrics.contains(&index) {
            events.push(RecordedEvent { series, part: None });
        }
    }

    let mut seen = HashSet::new();
    events.retain(|event| seen.insert(*event));
    keep(manifest, &events, &metrics);
    Ok(())
}

/// The names in `list`. A comma separates them unless it is part of a recorded name.
fn split(manifest: &Manifest, list: &str) -> Vec<String> {
    let pieces: Vec<&str> = list.split(',').collect();
    let tidy = |pieces: &[&str]| {
        let is_padding = |c: char| c.is_whitespace() || "{}".contains(c);
        pieces.join(",").trim_matches(is_padding).to_owned()
    };

    let mut names = Vec::new();
    let mut rest = &pieces[..];
    while !rest.is_empty() {
        let is_name = |&length: &usize| !find_events(manifest, &tidy(&rest[..length])).is_empty();
        let has_terms = rest[0].contains('/');
        let longest = if has_terms {
            rest.len().min(MAX_COMMAS)
        } else {
            1
        };
        let length = (2..=longest).find(is_name).unwrap_or(1);

        names.push(tidy(&rest[..length]));
        rest = &rest[length..];
    }
    names.retain(|name| !name.is_empty());
    names
}

/// The events and the indexes of the metrics that `name` stands for. It may be a pattern.
fn find(manifest: &Manifest, name: &str) -> (Vec<RecordedEvent>, Vec<usize>) {
    let pattern = Glob::new(&name.to_lowercase());
    let matches = |recorded: &str| {
        pattern.matches(&recorded.to_lowercase()) && modifiers_agree(name, recorded)
    };

    let mut events = find_events(manifest, name);
    if events.is_empty() {
        events = events_where(manifest, matches);
    }

    // A `#` comment comes with its event, and no pattern is meant for it.
    let is_named =
        |metric: &Metric| matches(&metric.name) && !(metric.comment && Glob::is_pattern(name));
    let metrics = (0..manifest.metrics.len()).filter(|&index| is_named(&manifest.metrics[index]));
    (events, metrics.collect())
}

fn keep(manifest: &mut Manifest, events: &[RecordedEvent], named_metrics: &HashSet<usize>) {
    let mut new_ids = vec![None; manifest.series.len()];
    let mut series = Vec::new();

    for event in events {
        let recorded = &manifest.series[event.series];
        let parts = event.parts(manifest).to_vec();
        let name = event.part.map_or(&recorded.name, |_| &parts[0].label);

        // A metric of the whole series does not describe one part of it.
        if event.part.is_none() {
            new_ids[event.series] = Some(SeriesId(series.len()));
        }
        series.push(Series {
            name: name.clone(),
            parts,
            ..recorded.clone()
        });
    }
    manifest.series = series;

    let recorded_metrics = std::mem::take(&mut manifest.metrics);
    for (index, metric) in recorded_metrics.into_iter().enumerate() {
        let is_named = named_metrics.contains(&index);
        if let Some(anchor) = new_ids[metric.anchor.0]
            && (is_named || metric.comment)
        {
            manifest.metrics.push(Metric {
                anchor,
                comment: !is_named,
                ..metric
            });
        }
    }
}
