//! The provenance of a run in words, for pages and comparisons.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::stream::Provenance;

/// The facts that are known, as in `Linux 6.12.0` and `commit=1a2b`. The host is left out.
pub(super) fn facts(provenance: &Provenance) -> Vec<String> {
    let labelled = [
        ("", provenance.cpu()),
        ("Linux ", &provenance.kernel_release),
        ("evstat ", &provenance.evstat_version),
        ("tables: ", &provenance.tables),
    ];

    let mut facts = Vec::new();
    for (label, value) in labelled {
        if !value.is_empty() {
            facts.push(format!("{label}{value}"));
        }
    }
    for (key, value) in &provenance.tags {
        facts.push(format!("{key}={value}"));
    }
    facts
}

/// `time` in UTC, to the second.
pub(super) fn date_and_time(time: SystemTime) -> humantime::Rfc3339Timestamp {
    // A recording may hold any time, and humantime refuses those outside the years 1970 to 9999.
    let latest = UNIX_EPOCH + Duration::from_secs(u32::MAX.into());
    humantime::format_rfc3339_seconds(time.clamp(UNIX_EPOCH, latest))
}
