//! The metrics of `-M Waits`: where the lives of the counted tasks went. They need no table.

use crate::tables::{MetricDef, ScaleUnit};

/// Each metric with its event and its description.
#[rustfmt::skip]
const SHARES: [(&str, &str, &str); 4] = [
    ("time_on_cpu", "on_cpu_time", "The share of the tasks' lives spent on a CPU"),
    ("time_runnable", "runnable_time", "The share spent ready to run while other tasks had the CPU"),
    ("time_asleep", "asleep_time", "The share spent waiting for a timer, a lock, the network or another task"),
    ("time_on_disk", "on_disk_time", "The share spent waiting for block I/O"),
];

/// The definitions of the group `Waits`.
pub fn definitions() -> impl Iterator<Item = MetricDef> {
    SHARES.into_iter().map(|(name, event, text)| MetricDef {
        name: name.to_owned(),
        formula: format!("{event} / life_time"),
        scale_unit: Some(ScaleUnit {
            scale: 100.0,
            unit: "%".to_owned(),
        }),
        groups: vec!["Waits".to_owned()],
        description: text.to_owned(),
        ..MetricDef::default()
    })
}
