//! Checks the counts of one type of core against a loop of two instructions.

use super::counting::{CountRequest, Counting, RunTotals};
use super::verdict::{
    MAX_ATTEMPTS, against_arithmetic, judged, or_skipped, whole_number, with_retries,
};
use super::workload::Workload;
use crate::diag::{Diagnostic, Result};
use crate::doctor::finding::{Finding, Grade};

/// Judges a count of an event by the number of the loop's rounds.
type Judge = fn(counted: f64, rounds: f64) -> Finding;

/// The name of each check, its event and its judge.
const EXACT_CHECKS: [(&str, &str, Judge); 4] = [
    ("instructions", "instructions", |counted, rounds| {
        against_arithmetic(counted, 2.0 * rounds)
    }),
    ("branches", "branches", against_arithmetic),
    ("branch_misses", "branch-misses", few_misses),
    ("cycles", "cycles", plausible_cycles),
];

/// An estimate rests on a part of the run, in which the CPU's speed may have differed.
const ESTIMATE_TOLERANCE: f64 = 0.05;

/// The checks of one type of core, on which the caller is running.
pub(super) struct CoreTest<'a> {
    pub counting: &'a dyn Counting,
    /// The PMU's name, if the CPU has several types of core.
    pub core_type: Option<&'a str>,
    /// The length of the loop.
    pub rounds: u64,
}

impl CoreTest<'_> {
    /// Counts the loop on this type of core.
    pub fn count(&self, request: CountRequest, rounds: u64) -> Result<RunTotals> {
        let request = CountRequest {
            core_type: self.core_type,
            ..request
        };
        self.counting.count(request, Workload::Loop(rounds))
    }

    /// Checks each of the generic events that the loop has a known number of.
    pub fn exact_counts(&self) -> Vec<(&'static str, Finding)> {
        let mut findings = self.exact_counts_once();
        for _ in 1..MAX_ATTEMPTS {
            if findings.iter().any(|found| found.grade == Grade::Wrong) {
                for (finding, again) in findings.iter_mut().zip(self.exact_counts_once()) {
                    if again.grade == Grade::Ok {
                        *finding = again;
                    }
                }
            }
        }

        let names = EXACT_CHECKS.map(|(name, ..)| name);
        names.into_iter().zip(findings).collect()
    }

    /// Checks the estimates of more copies of `instructions` than `general` counters hold, against
    /// one copy that has a counter to itself.
    pub fn multiplexing(&self, general: u8) -> Finding {
        // One more copy may be on a fixed counter.
        let copies = 2 * (usize::from(general) + 1);
        let events = format!("instructions:D{}", ",instructions".repeat(copies));
        let request = CountRequest {
            events: Some(&events),
            ..CountRequest::default()
        };

        with_retries(|| judge_estimates(&self.count(request, self.rounds)?))
    }

    /// A finding for each of `EXACT_CHECKS`.
    ///
    /// An empty loop gives the cost of starting the process, which is subtracted.
    fn exact_counts_once(&self) -> Vec<Finding> {
        let events = EXACT_CHECKS.map(|(_, event, _)| event).join(",");
        let request = CountRequest {
            events: Some(&events),
            exact: true,
            ..CountRequest::default()
        };
        let (empty, full) = (self.count(request, 0), self.count(request, self.rounds));

        let exact_count = |run: &Result<RunTotals>, index: usize| {
            let measurement = run.as_ref().map_err(Diagnostic::clone)?.events.get(index);
            if measurement.is_some_and(|measurement| measurement.is_multiplexed()) {
                return Err(Diagnostic::new("another program holds counters"));
            }
            whole_number(measurement)
        };
        let check = |index: usize, judge: Judge| {
            let counted = exact_count(&full, index)? - exact_count(&empty, index)?;
            Ok(judge(counted, self.rounds as f64))
        };

        let judges = EXACT_CHECKS.iter().enumerate();
        judges
            .map(|(index, &(.., judge))| or_skipped(check(index, judge)))
            .collect()
    }
}

/// The loop's branch goes the same way in every round but the last.
fn few_misses(counted: f64, rounds: f64) -> Finding {
    let counted = counted.max(0.0);
    let summary = format!("{counted:.0} in {rounds:.0} branches that all go one way");
    judged(counted < 0.01 * rounds, summary).fact("counted", counted)
}

/// No core takes more than a few branches in a cycle, or dozens of cycles for two instructions.
fn plausible_cycles(counted: f64, rounds: f64) -> Finding {
    let per_round = counted / rounds;
    let summary = format!("{per_round:.2} for each round of the loop");
    judged((0.2..=20.0).contains(&per_round), summary).fact("counted", counted)
}

/// The first event of `run` is the exact count, and the others are its estimates.
fn judge_estimates(run: &RunTotals) -> Result<Finding> {
    let exact = whole_number(run.events.first())?;
    let estimates = &run.events[1..];
    if !estimates.iter().any(|estimate| estimate.is_multiplexed()) {
        return Err(Diagnostic::new("the kernel did not multiplex"));
    }

    let mut largest_error = 0.0_f64;
    for estimate in estimates {
        let difference = whole_number(Some(estimate))? - exact;
        largest_error = largest_error.max(difference.abs() / exact.max(1.0));
    }

    let percent = 100.0 * largest_error;
    let summary = format!(
        "{} estimates are within {percent:.2}% of the exact count",
        estimates.len()
    );
    let is_right = exact > 0.0 && largest_error <= ESTIMATE_TOLERANCE;
    Ok(judged(is_right, summary).fact("error_percent", percent))
}
