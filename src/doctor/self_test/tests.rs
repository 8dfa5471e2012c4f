//! The checks against a made-up PMU, which counts rightly but for the fault that a test gives it.

use std::cell::Cell;

use super::core_counts::CoreTest;
use super::counting::{CountRequest, Counting, RunTotals};
use super::workload::Workload;
use super::{memory, topdown};
use crate::aggregate::{Measurement, Value};
use crate::diag::Result;
use crate::doctor::finding::Grade::{self, Ok as Right, Skipped, Wrong};

const ROUNDS: u64 = 1_000_000;
/// Large enough to make a count wrong unless it is subtracted.
const START_UP: f64 = 500_000.0;

struct MadeUpPmu {
    /// Multiplies the count of an event or the value of a metric; NaN if it is not supported.
    factor: Box<dyn Fn(&str) -> f64>,
    /// The bytes that other programs read in a second.
    background: f64,
}

impl MadeUpPmu {
    fn with(faulty: &'static str, factor: f64) -> Self {
        Self {
            factor: Box::new(move |name| if name == faulty { factor } else { 1.0 }),
            background: 0.0,
        }
    }

    fn measurement(&self, name: &str, value: f64) -> Measurement {
        let value = value * (self.factor)(name);
        Measurement {
            value: if value.is_nan() {
                Value::NotSupported
            } else {
                Value::Real(value)
            },
            enabled: 2,
            running: if name == "estimate" { 1 } else { 2 },
            ..Measurement::default()
        }
    }

    /// The grades of instructions, branches, misses, cycles, multiplexing, topdown and memory.
    fn grades(&self) -> Vec<Grade> {
        let test = CoreTest {
            counting: self,
            core_type: None,
            rounds: ROUNDS,
        };
        let exact = test.exact_counts().into_iter().map(|(_, finding)| finding);
        let others = [
            test.multiplexing(4),
            topdown::shares(&test),
            memory::traffic(self, Some(1 << 28)),
        ];
        exact.chain(others).map(|finding| finding.grade).collect()
    }
}

impl Counting for MadeUpPmu {
    fn count(&self, request: CountRequest, workload: Workload) -> Result<RunTotals> {
        let (rounds, bytes, seconds) = match workload {
            Workload::Loop(rounds) => (rounds as f64, 0, 1.0),
            Workload::Read { bytes, passes } => (0.0, bytes * (passes + 1), passes as f64 + 1.0),
            Workload::Faults(_) | Workload::Sleep(_) => (0.0, 0, 1.0),
        };

        let event = |spec| {
            let (name, per_round) = match spec {
                "instructions" if !request.exact => ("estimate", 2.0),
                "instructions" | "instructions:D" => (spec, 2.0),
                "branch-misses" => (spec, 1e-5),
                _ => (spec, 1.0),
            };
            self.measurement(name, START_UP + per_round * rounds)
        };
        let metrics = match request.metric {
            Some("TopdownL1") => vec![("retiring", 20.0), ("backend_bound", 80.0)],
            Some(name) => vec![(name, (bytes as f64 / seconds + self.background) / 1e6)],
            None => Vec::new(),
        };

        let specs = request
            .events
            .into_iter()
            .flat_map(|specs| specs.split(','));
        let metric = |(name, value): (&str, f64)| (name.to_owned(), self.measurement(name, value));
        Ok(RunTotals {
            events: specs.map(event).collect(),
            metrics: metrics.into_iter().map(metric).collect(),
            seconds,
        })
    }
}

#[test]
fn each_fault_fails_its_own_check_and_no_other() {
    for (name, factor, check, grade) in [
        ("instructions", 1.01, 0, Right),
        ("instructions", 1.03, 0, Wrong),
        ("instructions", 0.0, 0, Wrong),
        ("branches", 0.5, 1, Wrong),
        ("branches", f64::NAN, 1, Skipped),
        ("branch-misses", 1e4, 2, Wrong),
        ("cycles", 0.0, 3, Wrong),
        ("estimate", 0.5, 4, Wrong),
        ("backend_bound", 1.1, 5, Wrong),
        ("retiring", f64::NAN, 5, Skipped),
        ("memory_bandwidth_read", 0.5, 6, Wrong),
        ("memory_bandwidth_read", 2.0, 6, Wrong),
        ("memory_bandwidth_read", f64::NAN, 6, Right),
    ] {
        let mut expected = [Right; 7];
        expected[check] = grade;
        let found = MadeUpPmu::with(name, factor).grades();
        assert_eq!(found, expected, "{name} times {factor}");
    }
}

#[test]
fn a_busy_machine_skips_the_memory_check_unless_the_count_is_too_low() {
    for (background, factor, expected) in
        [(5e7, 1.0, Right), (5e8, 1.0, Skipped), (5e8, 0.1, Wrong)]
    {
        let pmu = MadeUpPmu {
            background,
            ..MadeUpPmu::with("memory_bandwidth_read", factor)
        };
        assert_eq!(pmu.grades()[6], expected, "{background} bytes a second");
    }
}

#[test]
fn one_spoiled_run_is_not_a_fault() {
    for spoiled in ["branches", "estimate", "retiring"] {
        let is_first = Cell::new(true);
        let factor = move |name: &str| {
            if name == spoiled && is_first.take() {
                2.0
            } else {
                1.0
            }
        };
        let pmu = MadeUpPmu {
            factor: Box::new(factor),
            background: 0.0,
        };
        assert_eq!(pmu.grades(), [Right; 7], "{spoiled}");
    }
}

#[test]
fn a_workload_survives_the_command_line() {
    let read = Workload::Read {
        bytes: 64,
        passes: 2,
    };
    for workload in [
        Workload::Loop(7),
        Workload::Faults(0),
        Workload::Sleep(3),
        read,
    ] {
        assert_eq!(workload.to_string().parse::<Workload>().unwrap(), workload);
    }
}
