//! What the reader of a comparison should know before trusting it, one sentence for each cause.

use super::{Comparison, Line, MIN_RUNS, PEAK_MEMORY, Sample, Summary};
use crate::text::some_of;

pub(super) fn about(samples: &[Sample], lines: &[Line]) -> Vec<String> {
    let warn = |text: &str, applies: &dyn Fn(&Line) -> bool| {
        let names = some_of(
            lines
                .iter()
                .filter(|line| applies(line))
                .map(|line| &*line.measure.name),
        );
        (!names.is_empty()).then(|| format!("{text}: {names}"))
    };
    let is_absent = |line: &Line| line.summaries().all(|summary| summary.mean().is_none());
    let has_gaps = |line: &Line| {
        let is_patchy = |(summary, sample): (&Summary, &Sample)| {
            (1..sample.runs).contains(&summary.moments.count())
        };
        line.summaries().zip(samples).any(is_patchy)
    };
    let has_interval = |line: &Line| {
        line.changes
            .iter()
            .any(|change| change.difference.is_some())
    };
    let is_multiplexed = |summary: &Summary| summary.mean().is_some() && summary.coverage < 100.0;
    let few_runs = samples.iter().any(|sample| sample.runs < MIN_RUNS);
    let warnings = [
        few_runs.then(|| {
            format!("an interval and a verdict need {MIN_RUNS} runs of each command (-r)")
        }),
        // The run's own note names what is not supported, and says why.
        warn("left out, as they never had a value", &|line| {
            is_absent(line) && !line.baseline.unsupported
        }),
        warn(
            "without a value in some runs, so taken from the others",
            &has_gaps,
        ),
        warn("not judged, because one side has no value", &|line| {
            !is_absent(line) && line.summaries().any(|summary| summary.mean().is_none())
        }),
        warn(
            "not judged, because some of their counters failed, stopped or never ran",
            &|line| line.summaries().any(|summary| summary.partial),
        ),
        warn(
            "multiplexed, so estimated; fewer events at a time give exact counts",
            &|line| line.summaries().any(is_multiplexed),
        ),
        warn(
            "outliers widen these intervals; more runs or a quieter machine would help",
            &|line| has_interval(line) && line.summaries().any(|summary| summary.is_disturbed),
        ),
    ];
    warnings.into_iter().flatten().collect()
}

impl Comparison {
    /// Warns if some command's peak memory may be only the least that can be measured.
    pub fn mind_memory_floor(&mut self, bytes: u64) {
        const MARGIN: f64 = 1.1;
        let peaks = self
            .lines
            .iter()
            .filter(|line| line.measure.name == PEAK_MEMORY)
            .flat_map(Line::summaries);
        if peaks
            .filter_map(Summary::mean)
            .any(|peak| peak < MARGIN * bytes as f64)
        {
            let mebibytes = bytes as f64 / f64::from(1 << 20);
            self.warnings.push(format!(
                "{PEAK_MEMORY} is at its floor: even a command that does nothing reads about {mebibytes:.1} MiB"
            ));
        }
    }
}
