//! Verdicts, warnings and limits, on made-up runs.

use proptest::collection::vec;

use super::*;
use crate::aggregate::{MeasureKind, Measurement, Value};
use crate::stream::GapCause;
use crate::testing::seeded;

fn whole(value: f64) -> Measurement {
    Measurement {
        value: Value::Real(value),
        ..Measurement::default()
    }
}

fn run_set(kind: MeasureKind, name: &str, runs: &[Measurement]) -> RunSet {
    let mut set = RunSet::default();
    for &measurement in runs {
        set.add([(Measure::new(kind, name, ""), measurement)]);
    }
    set
}

fn of_values(kind: MeasureKind, name: &str, values: &[f64]) -> RunSet {
    let runs: Vec<_> = values.iter().copied().map(whole).collect();
    run_set(kind, name, &runs)
}

fn cycles(values: &[f64]) -> RunSet {
    of_values(MeasureKind::Event, "cycles:u", values)
}

fn compare(run_sets: [RunSet; 2], limits: &[Limit]) -> Comparison {
    let options = CompareOptions {
        limits,
        ..CompareOptions::default()
    };
    Comparison::new(&run_sets, &options).unwrap()
}

fn first_contrast(comparison: &Comparison) -> &Contrast {
    &comparison.measures[0].contrasts[0]
}

fn limit(measure: &str, side: LimitSide, percent: f64) -> Limit {
    Limit {
        measure: measure.to_owned(),
        side,
        percent,
    }
}

#[test]
fn only_costs_get_better_or_worse() {
    use MeasureKind::*;
    use Verdict::*;

    for (kind, name, rise, fall) in [
        (Run, WALL_TIME, Worse, Better),
        (Event, "cycles:u", Worse, Better),
        (Event, "cpu_core/LLC-load-misses/", Worse, Better),
        (Event, "mem_load_retired.l1_hit", Higher, Lower),
        (Metric, "insn_per_cycle", Higher, Lower),
    ] {
        for (levels, expected) in [([1.0, 2.0], rise), ([2.0, 1.0], fall)] {
            let comparison = compare(levels.map(|level| of_values(kind, name, &[level; 5])), &[]);
            assert_eq!(first_contrast(&comparison).verdict, expected, "{name}");
        }
    }
}

#[test]
fn four_runs_give_a_change_but_no_verdict() {
    let comparison = compare([cycles(&[1.0; 4]), cycles(&[2.0; 4])], &[]);

    assert_eq!(first_contrast(&comparison).verdict, Verdict::TooFewRuns);
    assert_eq!(first_contrast(&comparison).relative_change, Some(1.0));
    assert!(comparison.notes[0].text.contains("5 runs"));
}

#[test]
fn twenty_measures_of_noise_in_recordings_rarely_give_any_verdict() {
    let mut random = fastrand::Rng::with_seed(7);
    let options = CompareOptions {
        pairing: Pairing::Independent,
        ..CompareOptions::default()
    };

    let mut false_verdicts = 0;
    for _ in 0..400 {
        let mut run_sets = [RunSet::default(), RunSet::default()];
        for run in 0..20 {
            run_sets[run % 2].add((0..20).map(|index| {
                let value = match index % 2 {
                    0 => random.f64() + random.f64(),
                    _ => f64::from(random.u8(0..2)),
                };
                (
                    Measure::new(MeasureKind::Event, &index.to_string(), ""),
                    whole(value),
                )
            }));
        }

        let measures = Comparison::new(&run_sets, &options).unwrap().measures;
        if measures
            .iter()
            .any(|row| row.contrasts[0].verdict != Verdict::Undetected)
        {
            false_verdicts += 1;
        }
    }
    assert!(
        (1..=28).contains(&false_verdicts),
        "{false_verdicts} of 400"
    );
}

#[test]
fn the_verdict_the_interval_and_the_limit_of_a_row_agree() {
    let runs = || vec(vec(0..40_u8, 4), 5..15);

    seeded(
        (runs(), runs(), 0..60_u8, 0..2_usize),
        |(a, b, shift, pairing)| {
            let run_sets = [(a, 0), (b, shift)].map(|(runs, shift)| {
                let mut set = RunSet::default();
                for run in runs {
                    set.add((0_u8..).zip(run).map(|(index, value)| {
                        let measure = Measure::new(MeasureKind::Event, &index.to_string(), "");
                        (measure, whole(f64::from(value + shift / (1 + index))))
                    }));
                }
                set
            });
            let options = CompareOptions {
                pairing: [Pairing::Rounds, Pairing::Independent][pairing],
                limits: &[limit("1", LimitSide::Above, 0.0)],
                ..CompareOptions::default()
            };

            for row in Comparison::new(&run_sets, &options).unwrap().measures {
                let contrast = &row.contrasts[0];
                let estimate = contrast.estimate.unwrap();
                let is_undetected = contrast.verdict == Verdict::Undetected;

                assert_eq!(estimate.p_value >= 0.05, is_undetected);
                assert_eq!(estimate.absolute.contains(0.0), is_undetected);
                if let Some(relative) = estimate.relative {
                    assert_eq!(relative.contains(0.0), is_undetected);
                    assert!(relative.low >= -1.0);
                }
                if let Some(result) = contrast.limit_result() {
                    assert_eq!(
                        result == LimitResult::Exceeded,
                        contrast.verdict == Verdict::Higher
                    );
                }
            }
        },
    );
}

#[test]
fn a_count_cannot_fall_by_more_than_all_of_it() {
    let comparison = compare(
        [cycles(&[100.0; 5]), cycles(&[1.0, 1.0, 1.0, 1.0, 900.0])],
        &[],
    );
    let estimate = first_contrast(&comparison).estimate.unwrap();

    assert_eq!(estimate.relative.unwrap().low, -1.0);
    assert_eq!(estimate.absolute.low, -100.0);
}

#[test]
fn doubtful_counts_are_named() {
    let partial = Measurement {
        gaps: GapCause::Evicted.into(),
        ..whole(9.0)
    };
    let multiplexed = Measurement {
        enabled: 2,
        running: 1,
        ..whole(9.0)
    };

    for (odd, warning, verdict) in [
        (partial, "not judged", Verdict::Partial),
        (multiplexed, "multiplexed", Verdict::Undetected),
        (Measurement::default(), "only the runs", Verdict::Undetected),
        (whole(90.0), "outliers", Verdict::Undetected),
    ] {
        let mut runs = [whole(9.0); 9];
        let usual = run_set(MeasureKind::Event, "cs", &runs);
        runs[3] = odd;
        let comparison = compare([usual, run_set(MeasureKind::Event, "cs", &runs)], &[]);

        assert_eq!(comparison.notes.len(), 1, "{warning}");
        assert!(comparison.notes[0].text.contains(warning), "{warning}");
        assert_eq!(first_contrast(&comparison).verdict, verdict);
    }
}

#[test]
fn a_round_without_a_value_does_not_shift_the_pairs() {
    let mut runs: Vec<_> = (1..=9)
        .map(|round| whole(f64::from(round * round)))
        .collect();
    let complete = run_set(MeasureKind::Event, "cs", &runs);
    runs[0] = Measurement::default();

    let comparison = compare([complete, run_set(MeasureKind::Event, "cs", &runs)], &[]);
    assert_eq!(first_contrast(&comparison).change, Some(0.0));
}

#[test]
fn a_limit_holds_is_exceeded_or_is_undecided() {
    use LimitResult::*;
    use LimitSide::*;

    let noisy = [80.0, 130.0, 90.0, 140.0, 110.0];
    for (from, to, side, percent, result) in [
        ([100.0; 5], [110.0; 5], Above, 9.0, Exceeded),
        ([100.0; 5], [110.0; 5], Above, 10.0, Held),
        ([100.0; 5], [110.0; 5], Below, 0.0, Held),
        ([100.0; 5], [90.0; 5], Below, 9.0, Exceeded),
        ([100.0; 5], noisy, Above, 5.0, Undecided),
        ([100.0; 5], noisy, Below, 5.0, Undecided),
        ([0.0; 5], [3.0; 5], Above, 50.0, Exceeded),
        ([0.0; 5], [0.0; 5], Above, 0.0, Held),
    ] {
        let comparison = compare(
            [cycles(&from), cycles(&to)],
            &[limit("Cycles", side, percent)],
        );
        assert_eq!(
            comparison.limit_result(),
            Some(result),
            "{to:?} {side:?} {percent}"
        );
    }
}

#[test]
fn a_limit_on_what_was_not_counted_cannot_be_checked() {
    let uncounted = || run_set(MeasureKind::Event, "cycles", &[Measurement::default(); 5]);
    let comparison = compare(
        [uncounted(), uncounted()],
        &[limit("cycles", LimitSide::Above, 1.0)],
    );

    assert_eq!(comparison.limit_result(), Some(LimitResult::Unchecked));
    assert_eq!(comparison.limit_checks()[0].obstacle, Some("not counted"));
}

#[test]
fn a_topdown_metric_is_the_same_with_and_without_its_prefix() {
    let run_sets = [("backend_bound", 40.0), ("tma_backend_bound", 50.0)]
        .map(|(name, share)| of_values(MeasureKind::Metric, name, &[share; 5]));
    let comparison = compare(
        run_sets,
        &[limit("TMA_Backend_Bound", LimitSide::Above, 1.0)],
    );

    assert_eq!(comparison.measures.len(), 1);
    assert_eq!(comparison.limit_result(), Some(LimitResult::Exceeded));
}

#[test]
fn peaks_that_may_both_be_evstats_own_get_no_verdict() {
    for (peaks, verdict) in [
        ([80.0, 70.0], Verdict::AtFloor),
        ([80.0, 200.0], Verdict::Worse),
    ] {
        let run_sets = peaks.map(|peak| {
            let mut set = of_values(MeasureKind::Run, PEAK_MEMORY, &[peak; 5]);
            set.memory_floor = 100.0;
            set
        });
        assert_eq!(first_contrast(&compare(run_sets, &[])).verdict, verdict);
    }
}

#[test]
fn a_limit_tells_the_host_from_the_hypervisor() {
    let limit = Limit {
        measure: "Faults:H".to_owned(),
        side: LimitSide::Above,
        percent: 1.0,
    };

    assert!(limit.applies_to("faults:H"));
    assert!(!limit.applies_to("faults:h"));
}
