//! Error bars against the truth, over seeded loads. `--nocapture` prints the manual's figures.

use super::{ms, raw};
use crate::aggregate::ErrorBar;
use crate::cli::environment::Environment;
use crate::tables::Sources;
use crate::testing::capture::{Capture, CapturedFrame, Entry};
use crate::testing::loads::{Load, Trace};
use crate::testing::machine::FakeMachine;
use crate::testing::scenario::{Scenario, simulate};
use crate::testing::simulator::{Pmu, World};

/// For each of the three machines.
const BUILT_IN_METRICS: [&str; 3] = ["TopdownL1,Summary,Branch,Cache,TLB"; 3];
const VENDOR_METRICS: [&str; 3] = [
    "TopdownL2,TopdownL3",
    "TopdownL2,TopdownL3",
    "PipelineL1,PipelineL2",
];
const LOADS: [Load; 3] = [Load::Steady, Load::Phased, Load::Bursty];
const RUNS: u64 = 12;
const RUN_MS: u64 = 4000;

/// Estimates beside their true values.
#[derive(Default)]
struct Score {
    /// In percent.
    errors: Vec<f64>,
    bars: Vec<f64>,
    covered: usize,
}

impl Score {
    fn add(&mut self, found: &[Entry], truth: &[Entry]) {
        for entry in found
            .iter()
            .filter(|entry| entry.measurement.error != ErrorBar::Exact)
        {
            let truth = truth
                .iter()
                .find(|other| other.name == entry.name)
                .unwrap()
                .measurement
                .value
                .number();
            // A formula that is clamped at zero has no relative error.
            let Some(truth) = truth.filter(|&truth| truth != 0.0) else {
                continue;
            };
            let value = entry.measurement.value.number().unwrap_or(f64::INFINITY);
            self.errors.push(100.0 * ((value - truth) / truth).abs());
            if let ErrorBar::Percent(bar) = entry.measurement.error {
                self.bars.push(bar);
                self.covered += usize::from((value - truth).abs() <= value.abs() * bar / 100.0);
            }
        }
    }

    /// An unknown bar counts as a miss.
    fn coverage(&self) -> f64 {
        100.0 * self.covered as f64 / self.errors.len() as f64
    }
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

struct Testbed {
    scenario: Scenario,
    pmu: Pmu,
}

fn testbeds(metrics: [&str; 3], tables: &Sources, options: &str) -> [Testbed; 3] {
    let machines = [
        ("skx", Pmu::core(4)),
        ("spr", Pmu::core_with_topdown(8)),
        (
            "zen4",
            Pmu {
                fixed: &[],
                ..Pmu::core(6)
            },
        ),
    ];
    std::array::from_fn(|index| {
        let ((name, pmu), line) = (
            machines[index].clone(),
            format!("-M {} {options} app", metrics[index]),
        );
        let world = World {
            pmus: vec![pmu.clone()],
            ..World::default()
        };
        Testbed {
            scenario: Scenario::with_tables(FakeMachine::named(name), world, &line, tables.clone()),
            pmu,
        }
    })
}

fn world(load: Load, seed: u64, pmu: Pmu) -> World {
    let trace = Trace::new(load, seed, ms(RUN_MS));
    let rate = Box::new(move |moment| trace.rate(moment));
    World {
        pmus: vec![pmu],
        rate,
        lifetime: ms(RUN_MS),
        ..World::default()
    }
}

impl Testbed {
    fn estimate(&mut self, load: Load, seed: u64) -> Capture {
        self.scenario
            .enter(world(load, seed, self.pmu.clone()))
            .capture()
    }

    /// With so many counters nothing takes turns.
    fn truth(&mut self, load: Load, seed: u64) -> Capture {
        self.scenario
            .enter(world(load, seed, Pmu::core(1000)))
            .capture()
    }
}

/// Each machine has seeds of its own.
fn runs(each: u64) -> impl Iterator<Item = (usize, u64)> {
    (0..3 * each).map(|seed| (seed as usize % 3, seed))
}

#[derive(Default)]
struct Scores {
    counts: Score,
    metrics: Score,
}

impl Scores {
    fn add(&mut self, found: &CapturedFrame, truth: &CapturedFrame) {
        self.counts.add(&found.rows, &truth.rows);
        self.metrics.add(&found.metrics, &truth.metrics);
    }

    fn print(&self, title: &str) {
        for (kind, score) in [("counts", &self.counts), ("metrics", &self.metrics)] {
            let (coverage, error, bar) =
                (score.coverage(), median(&score.errors), median(&score.bars));
            let size = score.errors.len();
            println!(
                "{title}: {coverage:.1}% of {size} {kind} covered; median error {error:.2}%, bar {bar:.2}%"
            );
        }
    }
}

#[track_caller]
fn assert_calibrated(by_load: &[Scores]) {
    let kinds: [fn(&Scores) -> &Score; 2] = [|scores| &scores.counts, |scores| &scores.metrics];
    for kind in kinds {
        let coverages = Vec::from_iter(by_load.iter().map(|scores| kind(scores).coverage()));
        let pooled = coverages.iter().sum::<f64>() / coverages.len() as f64;
        assert!(
            coverages.iter().all(|&coverage| coverage >= 90.0) && pooled <= 99.5,
            "{coverages:?}"
        );
    }
}

/// By load: the median error of a metric with `coherent` over that with `per-metric`, and `coherent`'s scores.
fn compare_groupings(
    metrics: [&str; 3],
    tables: &Sources,
    runs_each: u64,
) -> (Vec<f64>, Vec<Scores>) {
    let [mut coherent, mut per_metric] =
        ["", "--grouping per-metric"].map(|mode| testbeds(metrics, tables, mode));
    let results = LOADS.map(|load| {
        let (mut ours, mut theirs) = <(Scores, Scores)>::default();
        for (machine, seed) in runs(runs_each) {
            let truth = coherent[machine].truth(load, seed).total("");
            ours.add(&coherent[machine].estimate(load, seed).total(""), &truth);
            theirs.add(&per_metric[machine].estimate(load, seed).total(""), &truth);
        }
        ours.print(&format!("{load:?}, coherent"));
        theirs.print(&format!("{load:?}, per-metric"));
        (
            median(&ours.metrics.errors) / median(&theirs.metrics.errors),
            ours,
        )
    });
    let (ratios, scores): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    println!("median metric error, coherent over per-metric: {ratios:.2?}");
    (ratios, scores)
}

#[test]
fn bars_cover_the_truth_and_coherent_groups_err_less() {
    let (ratios, scores) = compare_groupings(BUILT_IN_METRICS, &Sources::default(), RUNS);
    assert_calibrated(&scores);
    // These metrics are small enough to be one group in either mode, where bursts cancel alike.
    assert!(ratios[1] <= 0.6 && ratios[2] <= 0.9, "{ratios:?}");
}

#[test]
#[ignore = "a measurement, which needs the kernel's tables in EVSTAT_PMU_EVENTS"]
fn groupings_of_vendor_metrics() {
    compare_groupings(VENDOR_METRICS, &Environment::read().sources, RUNS / 3);
}

#[test]
fn each_interval_has_a_bar_of_its_own() {
    let mut testbeds = testbeds(BUILT_IN_METRICS, &Sources::default(), "-I 1000");
    let scores = LOADS.map(|load| {
        let mut scores = Scores::default();
        for (machine, seed) in runs(RUNS / 3) {
            let truth = testbeds[machine].truth(load, seed).intervals("");
            let found = testbeds[machine].estimate(load, seed).intervals("");
            for (found, truth) in found.iter().zip(&truth) {
                scores.add(found, truth);
            }
        }
        scores.print(&format!("{load:?}, -I 1000"));
        scores
    });
    assert_calibrated(&scores);
}

#[test]
fn too_little_evidence_reads_unknown() {
    let bars = |world, options: &str| {
        let capture = simulate(world, &format!("-e {} {options} app", raw(1..=8)));
        capture.intervals("")[0].each(|measurement| measurement.error)
    };
    let noisy = || world(Load::Steady, 0, Pmu::core(4));
    assert!(
        bars(noisy(), "")
            .iter()
            .all(|bar| matches!(bar, ErrorBar::Percent(0.01..)))
    );
    assert_eq!(
        bars(
            World {
                lifetime: ms(200),
                ..noisy()
            },
            ""
        ),
        [ErrorBar::Unknown; 8]
    );
    assert_eq!(bars(noisy(), "-I 200"), [ErrorBar::Unknown; 8]);
    assert_eq!(
        bars(
            World {
                rate: Box::new(|_| 0),
                ..noisy()
            },
            ""
        ),
        [ErrorBar::Unknown; 8]
    );
}
