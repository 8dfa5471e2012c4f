//! The cells and sentences of a comparison, which its text, its Markdown and its page share.

use crate::aggregate::Measure;
use crate::compare::{
    ComparedMeasure, Comparison, Contrast, LimitCheck, LimitResult, RunSummary, letter,
};
use crate::format::number::{quantity, signed, signed_percent};

/// One line of a comparison's table.
pub struct TableRow {
    /// The first column, which is left-aligned.
    pub measure: String,
    /// Each side's mean and spread, the change and its interval. They are right-aligned.
    pub numbers: [String; 6],
    /// The last column, which is left-aligned.
    pub verdict: String,
}

impl TableRow {
    /// The headings of the table of `contender`.
    pub fn headings(contender: usize) -> Self {
        let label = letter(contender);
        let numbers = ["A", "± sd", &label, "± sd", "change", "95% interval"];

        Self {
            measure: "measure".to_owned(),
            numbers: numbers.map(str::to_owned),
            verdict: "verdict".to_owned(),
        }
    }

    /// The line for one `contrast` of `row`.
    pub fn new(row: &ComparedMeasure, contrast: &Contrast) -> Self {
        let unit = &row.measure.unit;
        let (change, interval) = change_cells(&row.measure, contrast);

        let mut verdict = contrast.verdict.words().to_owned();
        match contrast.limit_result() {
            None | Some(LimitResult::Held) => {}
            Some(result) => verdict += &format!(", limit {}", result.word()),
        }

        Self {
            measure: row.measure.title(),
            numbers: [
                mean_cell(&row.baseline, unit),
                spread_cell(&row.baseline),
                mean_cell(&contrast.summary, unit),
                spread_cell(&contrast.summary),
                change.unwrap_or_default(),
                interval.map(|ends| ends.join(" to ")).unwrap_or_default(),
            ],
            verdict,
        }
    }
}

fn mean_cell(summary: &RunSummary, unit: &str) -> String {
    match summary.mean() {
        Some(mean) if summary.is_partial => quantity(mean, unit) + " [partial]",
        Some(mean) => quantity(mean, unit),
        None => "-".to_owned(),
    }
}

fn spread_cell(summary: &RunSummary) -> String {
    match (summary.deviation(), summary.mean()) {
        (Some(0.0), _) => "0%".to_owned(),
        (Some(deviation), Some(mean)) if mean != 0.0 => {
            format!("{:.1}%", 100.0 * deviation / mean.abs())
        }
        _ => String::new(),
    }
}

/// A percentage changes by points. A percentage of a percentage would be misread.
fn changes_by_points(measure: &Measure) -> bool {
    measure.unit.starts_with('%')
}

/// The change and the ends of its interval.
fn change_cells(measure: &Measure, contrast: &Contrast) -> (Option<String>, Option<[String; 2]>) {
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

    if has_percent && !changes_by_points(measure) {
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
    }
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

    (tests > 1).then(|| {
        format!("The intervals are widened for {tests} comparisons, so that the chance of any false verdict is at most 5%.")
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

    match check.result {
        LimitResult::Exceeded => format!("limit exceeded: {subject} is more than {bound}"),
        LimitResult::Held => format!("limit held: {subject} is at most {bound}"),
        LimitResult::Undecided => format!(
            "limit undecided: {subject} may or may not be more than {bound}; more runs would narrow its interval"
        ),
        LimitResult::Unchecked => format!(
            "limit cannot be checked: whether {subject} is more than {bound} is unknown ({})",
            check.obstacle.unwrap_or_default()
        ),
    }
}
