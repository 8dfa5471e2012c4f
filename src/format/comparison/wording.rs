//! The words and sentences of a comparison, which its text, its Markdown and its page share.

use crate::aggregate::Measure;
use crate::compare::{
    Comparison, Contender, Contrast, LimitCheck, LimitResult, changes_by_points, letter,
};
use crate::format::number::{quantity, signed, signed_percent};
use crate::format::provenance::{date_and_time, facts};
use crate::stream::Subject;

/// How a row names one of several contenders: by its letter, and its parameters or a short name.
pub(in crate::format) fn contender_label(comparison: &Comparison, index: usize) -> String {
    const MAX_NAME_LENGTH: usize = 24;

    let contender = &comparison.contenders[index];
    let is_short = |other: &Contender| other.name.chars().count() <= MAX_NAME_LENGTH;
    let mut label = letter(index);

    if comparison.contenders.iter().all(is_short) && contender.parameters.is_empty() {
        label += &format!(" {}", contender.name);
    }
    for (name, value) in &contender.parameters {
        label += &format!(" {name}={value}");
    }
    label
}

/// What a contender's runs were of, and where they were made. The commands of one call share all
/// that, so it is `None` unless some contender is a recording.
pub(in crate::format) fn origin(comparison: &Comparison, contender: &Contender) -> Option<String> {
    if !comparison.contenders.iter().any(|any| any.is_recording) {
        return None;
    }

    let mut parts = vec![match contender.subject.as_ref()? {
        Subject::Command(command) => format!("'{command}'"),
        Subject::System => "all CPUs".to_owned(),
        Subject::Cpus(cpus) => format!("CPUs {cpus}"),
        Subject::Processes(ids) => format!("processes {ids}"),
        Subject::Threads(ids) => format!("threads {ids}"),
    }];
    parts.extend(
        contender
            .started
            .map(|time| date_and_time(time).to_string()),
    );
    parts.extend(contender.provenance.iter().flat_map(facts));
    Some(parts.join(" · "))
}

/// The change, and its interval.
pub(super) fn change_cells(measure: &Measure, contrast: &Contrast) -> [String; 2] {
    let in_own_unit = |value: f64| {
        if !changes_by_points(measure) {
            let sign = if value > 0.0 { "+" } else { "" };
            format!("{sign}{}", quantity(value, &measure.unit))
        } else if value == 0.0 {
            "0 pt".to_owned()
        } else {
            signed(value) + " pt"
        }
    };

    // A change from about zero has no size in percent.
    let has_percent = match &contrast.estimate {
        Some(estimate) => estimate.relative.is_some(),
        None => contrast.relative_change.is_some(),
    };

    let (change, interval) = if has_percent && !changes_by_points(measure) {
        let interval = contrast.estimate.and_then(|estimate| estimate.relative);
        (
            contrast.relative_change.map(signed_percent),
            interval.map(|ends| [ends.low, ends.high].map(signed_percent)),
        )
    } else {
        let interval = contrast.estimate.map(|estimate| estimate.absolute);
        (
            contrast.change.map(in_own_unit),
            interval.map(|ends| [ends.low, ends.high].map(in_own_unit)),
        )
    };
    [change, interval.map(|ends| ends.join(" to "))].map(Option::unwrap_or_default)
}

/// A change and its interval as the table gives them, in percent or in points.
pub struct ShownChange {
    /// The lower end of the interval.
    pub low: f64,
    /// The change.
    pub centre: f64,
    /// The upper end of the interval.
    pub high: f64,
}

impl ShownChange {
    /// `None` if the change has no interval, or is given in some other unit.
    pub fn in_percent(measure: &Measure, contrast: &Contrast) -> Option<Self> {
        let estimate = contrast.estimate?;
        let (interval, centre, scale) = if changes_by_points(measure) {
            (estimate.absolute, contrast.change?, 1.0)
        } else {
            (estimate.relative?, contrast.relative_change?, 100.0)
        };

        Some(Self {
            low: scale * interval.low,
            centre: scale * centre,
            high: scale * interval.high,
        })
    }
}

/// `1 run` or `20 runs`.
pub fn runs_phrase(runs: usize) -> String {
    if runs == 1 {
        "1 run".to_owned()
    } else {
        format!("{runs} runs")
    }
}

/// The sentence that explains why the intervals are wider than each would be alone.
pub fn correction_sentence(comparison: &Comparison) -> Option<String> {
    let contrasts = comparison.measures.iter().flat_map(|row| &row.contrasts);
    let tests = contrasts
        .filter(|contrast| contrast.estimate.is_some())
        .count();

    let has_recording = comparison.contenders.iter().any(|any| any.is_recording);
    let condition = if has_recording {
        ", if the machine stayed the same"
    } else {
        ""
    };

    (tests > 1).then(|| {
        format!("The intervals are widened for {tests} comparisons, so that the chance of any false verdict is at most 5%{condition}.")
    })
}

/// The result of a limit as a sentence. Scripts search standard error for its first words.
pub fn limit_sentence(check: &LimitCheck) -> String {
    let subject = format!("{} of {}", check.measure, letter(check.contender));
    let bound = format!(
        "{}% {} that of A",
        check.limit.percent,
        check.limit.side.word()
    );

    let change = match check.relative_change {
        Some(share) => format!(" (it changed by {})", signed_percent(share)),
        None => String::new(),
    };

    match check.result {
        LimitResult::Exceeded => format!("limit exceeded: {subject} is more than {bound}{change}"),
        LimitResult::Held => format!("limit held: {subject} is at most {bound}{change}"),
        LimitResult::Undecided => format!(
            "limit undecided: {subject} may or may not be more than {bound}{change}; more runs would narrow its interval"
        ),
        LimitResult::Unchecked => format!(
            "limit cannot be checked: whether {subject} is more than {bound} is unknown ({})",
            check.obstacle.unwrap_or_default()
        ),
    }
}

/// `Passed` or `Failed` as the exit status has it, and the reason. `None` unless the comparison is
/// a gate: one with limits, or of a command against a baseline.
pub(super) fn gate_sentence(comparison: &Comparison) -> Option<String> {
    let checks = comparison.limit_checks();
    let Some(worst) = checks.first() else {
        let is_recording = |index: usize| Some(comparison.contenders.get(index)?.is_recording);
        let has_baseline = is_recording(0)? && !is_recording(1)?;
        return has_baseline.then(|| "Passed: no limit was set".to_owned());
    };

    let outcome = match worst.result {
        LimitResult::Held | LimitResult::Undecided => "Passed",
        LimitResult::Exceeded | LimitResult::Unchecked => "Failed",
    };
    if worst.result == LimitResult::Held && checks.len() > 1 {
        return Some(format!("{outcome}: all {} limits held", checks.len()));
    }
    Some(format!("{outcome}: {}", limit_sentence(worst)))
}
