//! What the reader of a comparison should know before trusting it, one sentence for each cause.

use super::{Comparison, FEWEST_RUNS, Line, PEAK_MEMORY, Sample, Summary};
use crate::text::some_of;

pub(super) fn about(samples: &[Sample], lines: &[Line]) -> Vec<String> {
    let warn = |text: &str, applies: &dyn Fn(&Line) -> bool| {
        let names = some_of(lines.iter().filter(|line| applies(line)).map(|line| &*line.measure.name));
        (!names.is_empty()).then(|| format!("{text}: {names}"))
    };
    let is_absent = |line: &Line| line.summaries().all(|summary| summary.mean().is_none());
    let has_gaps = |line: &Line| {
        line.summaries().zip(samples).any(|(summary, sample)| summary.moments.count() < sample.runs)
    };
    let is_multiplexed = |summary: &Summary| summary.mean().is_some() && summary.coverage < 100.0;
    let few_runs = samples.iter().any(|sample| sample.runs < FEWEST_RUNS);
    let warnings = [
        few_runs.then(|| format!("an interval and a verdict need {FEWEST_RUNS} runs of each command (-r)")),
        // The run's own note names what is not supported, and says why.
        warn("left out, as they never had a value", &|line| is_absent(line) && !line.baseline.unsupported),
        warn("without a value in some runs, so taken from the others", &|line| {
            has_gaps(line) && !is_absent(line)
        }),
        warn("not judged, because some of their counters failed, stopped or never ran", &|line| {
            line.summaries().any(|summary| summary.partial)
        }),
        warn("multiplexed, so estimated; fewer events at a time give exact counts", &|line| {
            line.summaries().any(is_multiplexed)
        }),
        warn("outliers widen these intervals; try --warmup or a quieter machine", &|line| {
            line.summaries().any(|summary| summary.is_disturbed)
        }),
    ];
    warnings.into_iter().flatten().collect()
}

impl Comparison {
    /// Warns if some command's peak memory may be only the least that can be measured.
    pub fn mind_memory_floor(&mut self, bytes: u64) {
        const MARGIN: f64 = 1.1;
        let peaks =
            self.lines.iter().filter(|line| line.measure.name == PEAK_MEMORY).flat_map(Line::summaries);
        if peaks.filter_map(Summary::mean).any(|peak| peak < MARGIN * bytes as f64) {
            let mebibytes = bytes as f64 / f64::from(1 << 20);
            self.warnings.push(format!(
                "{PEAK_MEMORY} cannot read below about {mebibytes:.1} MiB, which commands inherit from evstat"
            ));
        }
    }
}
