//! Recordings with made-up numbers, so that a report's arithmetic can be checked exactly.
//!
//! The machine has two sockets. No two of its levels group the CPUs alike, and [`EVERY_CPU`] gives
//! CPU n the count 2^n, so a sum shows which CPUs went into it.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{Finished, Run, evstat};

const SECOND: u64 = 1_000_000_000;

/// For each CPU: socket, die, core, cluster, node, L1, L2 and L3.
const TOPOLOGY: [[u32; 8]; 8] = [
    [0, 0, 0, 0, 0, 0, 0, 0],
    [0, 0, 1, 0, 1, 1, 0, 0],
    [0, 1, 2, 1, 1, 2, 1, 1],
    [1, 0, 0, 2, 2, 3, 2, 2],
    [0, 0, 0, 0, 0, 0, 0, 0],
    [0, 0, 1, 0, 1, 1, 0, 0],
    [1, 0, 1, 3, 2, 4, 3, 2],
    [1, 0, 0, 2, 2, 3, 2, 2],
];

pub const EVERY_CPU: [(u32, u64); 8] = [
    (0, 1),
    (1, 2),
    (2, 4),
    (3, 8),
    (4, 16),
    (5, 32),
    (6, 64),
    (7, 128),
];

/// A system-wide recording of one second, which began at 2001-09-09 01:46:40 UTC.
pub struct MadeUp {
    manifest: Value,
    /// For each slot, its count in a second, and the percentage of it for which it had a counter.
    rates: Vec<(u64, u64)>,
    /// For each run and each of its seconds, the multiple of those counts that it has reached.
    runs: Vec<Vec<u64>>,
}

impl MadeUp {
    pub fn new() -> Self {
        let locations = TOPOLOGY.iter().enumerate().map(|(cpu, [socket, die, core, cluster, node, caches @ ..])| {
            let at = json!({"socket": socket, "die": die, "core": core, "cluster": cluster, "node": node, "caches": caches});
            (cpu.to_string(), at)
        });
        let manifest = json!({
            "subject": "system", "started": {"secs_since_epoch": 1_000_000_000, "nanos_since_epoch": 0},
            "interval": null, "repeated": false, "series": [], "events": [], "metrics": [], "slots": [],
            "locations": serde_json::Map::from_iter(locations), "thread_names": {}, "cgroups": [],
            "for_each_cgroup": false,
        });
        Self {
            manifest,
            rates: Vec::new(),
            runs: vec![vec![1]],
        }
    }

    fn list(&mut self, name: &str) -> &mut Vec<Value> {
        self.manifest[name].as_array_mut().unwrap()
    }

    /// Adds an event with a count for each of some CPUs. The same name again adds a PMU to its series.
    pub fn event(mut self, name: &str, pmu: &str, counts: &[(u32, u64)]) -> Self {
        let event = self.list("events").len();
        self.list("events")
            .push(json!({"pmu": pmu, "gauge": false, "per_package": false}));
        let series = self.list("series");
        if series.last().is_none_or(|last| last["name"] != name) {
            series.push(json!({"name": name, "merging": "summed", "parts": []}));
        }
        let label = if pmu == "cpu" {
            name.to_owned()
        } else {
            format!("{pmu}/{name}/")
        };
        let part =
            json!({"event": event, "label": label, "unit": "", "scale": 1.0, "per_core": false});
        series.last_mut().unwrap()["parts"]
            .as_array_mut()
            .unwrap()
            .push(part);
        for &(cpu, count) in counts {
            self.list("slots")
                .push(json!({"event": event, "cpu": cpu, "thread": null, "cgroup": null, "supported": true}));
            self.rates.push((count, 100));
        }
        self
    }

    /// Adds a metric on the first series' row. Events are numbered in the order they were added.
    pub fn ratio(mut self, name: &str, numerator: &[usize], denominator: &[usize]) -> Self {
        self.list("metrics").push(json!({
            "name": name, "unit": null, "scale": 1.0, "pmu": null, "threshold": null, "anchor": 0,
            "formula": [{"count": 0}, {"count": 1}, {"apply": "divide"}], "inputs": [numerator, denominator],
            "topdown": null, "comment": false,
        }));
        self
    }

    /// Sets a field of the manifest, named by its JSON pointer.
    pub fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        *self.manifest.pointer_mut(pointer).expect(pointer) = value.into();
        self
    }

    pub fn running(mut self, slot: usize, percent: u64) -> Self {
        self.rates[slot].1 = percent;
        self
    }

    /// Intervals of a second, after each of which the counts have reached the next multiple.
    pub fn intervals(self, multiples: &[u64]) -> Self {
        Self {
            runs: vec![multiples.to_vec()],
            ..self.with("/interval", json!({"secs": 1, "nanos": 0}))
        }
    }

    /// A run for each multiple of the counts.
    pub fn runs(self, multiples: &[u64]) -> Self {
        Self {
            runs: multiples.iter().map(|&multiple| vec![multiple]).collect(),
            ..self.with("/repeated", true)
        }
    }

    /// The runs so far, `times` over.
    pub fn repeated(self, times: usize) -> Self {
        Self {
            runs: vec![self.runs.clone(); times].concat(),
            ..self.with("/repeated", true)
        }
    }

    pub fn text(&self) -> String {
        let mut lines = vec!["evstat recording 1".to_owned()];
        for run in &self.runs {
            lines.push(json!({"begin": self.manifest}).to_string());
            for (time, multiple) in (1..).map(|seconds| seconds * SECOND).zip(run) {
                let reading = |&(count, percent): &(u64, u64)| {
                    [count * multiple, time, time / 100 * percent, 0, 0]
                };
                let readings = Vec::from_iter(self.rates.iter().map(reading));
                let snapshot = json!({"occasion": "tick", "time": time, "counting": time, "readings": readings});
                lines.push(json!({"snapshot": snapshot}).to_string());
            }
            let outcome = json!({"elapsed": {"secs": run.len(), "nanos": 0}, "exit": null, "interrupt": null, "stopped": false});
            lines.push(json!({"end": outcome}).to_string());
        }
        lines.join("\n") + "\n"
    }

    /// `stat report` with `options`, which are split at spaces, reading this recording.
    pub fn command(&self, options: &str) -> Command {
        report_of(self.text().as_bytes(), options)
    }

    #[track_caller]
    pub fn report(&self, options: &str) -> Finished {
        self.command(options).succeeds()
    }

    /// The first `fields` fields of each row of `-x,`.
    #[track_caller]
    pub fn rows(&self, options: &str, fields: usize) -> Vec<String> {
        self.report(&format!("-x, {options}"))
            .rows()
            .iter()
            .map(|row| row[..fields].join(","))
            .collect()
    }
}

/// `stat report` with `options`, which are split at spaces, with `recording` as its standard input.
pub fn report_of(recording: &[u8], options: &str) -> Command {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, recording).unwrap();
    let mut command = evstat(
        ["stat", "report", "-i", "-"]
            .into_iter()
            .chain(options.split_whitespace()),
    );
    command.stdin(file.reopen().unwrap());
    command
}
