//! Verdicts, warnings and limits, on made-up runs.

use super::*;
use crate::aggregate::{MeasureKind, Measurement, Value};

fn figure(value: f64) -> Measurement {
    Measurement {
        value: Value::Real(value),
        ..Measurement::default()
    }
}

fn compare_figures(kind: MeasureKind, name: &str, sides: [Vec<Measurement>; 2]) -> Comparison {
    let samples = sides.map(|figures| {
        let mut sample = Sample::default();
        figures
            .into_iter()
            .for_each(|figure| sample.add([(Measure::new(kind, name, ""), figure)]));
        sample
    });
    Comparison::new(&samples, false)
}

fn compare(kind: MeasureKind, name: &str, sides: [&[f64]; 2]) -> Comparison {
    compare_figures(
        kind,
        name,
        sides.map(|values| values.iter().copied().map(figure).collect()),
    )
}

fn verdict(comparison: &Comparison) -> Verdict {
    comparison.lines[0].changes[0].verdict
}

#[test]
fn only_costs_get_better_or_worse() {
    for (kind, name, rise, fall) in [
        (MeasureKind::Run, WALL_TIME, Verdict::Worse, Verdict::Better),
        (
            MeasureKind::Event,
            "cycles:u",
            Verdict::Worse,
            Verdict::Better,
        ),
        (
            MeasureKind::Event,
            "cpu_core/LLC-load-misses/",
            Verdict::Worse,
            Verdict::Better,
        ),
        (
            MeasureKind::Event,
            "mem_load_retired.l1_hit",
            Verdict::Higher,
            Verdict::Lower,
        ),
        (
            MeasureKind::Metric,
            "insn_per_cycle",
            Verdict::Higher,
            Verdict::Lower,
        ),
    ] {
        assert_eq!(
            verdict(&compare(kind, name, [&[1.0; 5], &[2.0; 5]])),
            rise,
            "{name}"
        );
        assert_eq!(
            verdict(&compare(kind, name, [&[2.0; 5], &[1.0; 5]])),
            fall,
            "{name}"
        );
    }
}

#[test]
fn four_runs_give_a_change_but_no_verdict() {
    let comparison = compare(MeasureKind::Event, "cs", [&[1.0; 4], &[2.0; 9]]);
    assert_eq!(
        (
            verdict(&comparison),
            comparison.lines[0].changes[0].relative
        ),
        (Verdict::TooFewRuns, Some(1.0))
    );
    assert!(comparison.warnings[0].contains("5 runs"));
}

#[test]
fn twenty_measures_of_noise_rarely_give_any_verdict() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut has_verdict = || {
        let mut samples = [Sample::default(), Sample::default()];
        for run in 0..20 {
            samples[run % 2].add((0..20).map(|index| {
                let value = if index % 2 == 0 {
                    random.f64() + random.f64()
                } else {
                    f64::from(random.u8(0..2))
                };
                (
                    Measure::new(MeasureKind::Event, &index.to_string(), ""),
                    figure(value),
                )
            }));
        }
        Comparison::new(&samples, false)
            .lines
            .iter()
            .any(|line| line.changes[0].verdict != Verdict::Undetected)
    };
    let false_verdicts = (0..400).filter(|_| has_verdict()).count();
    assert!(
        (1..=32).contains(&false_verdicts),
        "{false_verdicts} of 400"
    );
}

#[test]
fn doubtful_counts_are_named() {
    for (odd, warning, expected) in [
        (
            Measurement {
                gaps: crate::stream::GapCause::Evicted.into(),
                ..figure(9.0)
            },
            "not judged",
            Verdict::Partial,
        ),
        (
            Measurement {
                enabled: 2,
                running: 1,
                ..figure(9.0)
            },
            "multiplexed",
            Verdict::Undetected,
        ),
        (Measurement::default(), "in some runs", Verdict::Undetected),
        (figure(90.0), "outliers", Verdict::Undetected),
    ] {
        let usual = vec![figure(9.0); 8];
        let comparison = compare_figures(
            MeasureKind::Event,
            "cs",
            [usual.clone(), [usual, vec![odd]].concat()],
        );
        assert!(
            matches!(&comparison.warnings[..], [only] if only.contains(warning)),
            "{warning}"
        );
        assert_eq!(verdict(&comparison), expected);
    }
}

#[test]
fn a_limit_is_passed_only_with_confidence() {
    let noisy = [80.0, 130.0, 90.0, 140.0, 110.0];
    for (from, to, side, percent, is_passed) in [
        ([100.0; 5], [110.0; 5], Side::Above, 9.0, true),
        ([100.0; 5], [110.0; 5], Side::Above, 10.0, false),
        ([100.0; 5], [110.0; 5], Side::Below, 0.0, false),
        ([100.0; 5], [90.0; 5], Side::Below, 9.0, true),
        ([100.0; 5], noisy, Side::Above, 5.0, false),
        ([0.0; 5], [3.0; 5], Side::Above, 50.0, true),
        ([0.0; 5], [0.0; 5], Side::Above, 0.0, false),
    ] {
        let limit = Limit {
            measure: "Cycles".to_owned(),
            side,
            percent,
        };
        let breaches = compare(MeasureKind::Event, "cycles:u", [&from, &to])
            .breaches(&[limit])
            .unwrap();
        assert_eq!(
            breaches.len(),
            usize::from(is_passed),
            "{from:?} {to:?} {side:?} {percent}"
        );
    }
}

#[test]
fn a_limit_on_what_was_not_counted_is_an_error() {
    let comparison = compare_figures(
        MeasureKind::Event,
        "cycles",
        [(); 2].map(|()| vec![Measurement::default(); 5]),
    );
    let limit = Limit {
        measure: "cycles".to_owned(),
        side: Side::Above,
        percent: 1.0,
    };
    assert!(
        comparison
            .breaches(&[limit])
            .unwrap_err()
            .message()
            .contains("not counted")
    );
}
