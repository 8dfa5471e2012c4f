//! What a report shows, and in which format.

use crate::aggregate::View;
use crate::diagnose::Diagnoser;
use crate::format::tidy::Syntax;
use crate::stream::Requirements;

/// The choices that shape a report.
#[derive(Clone)]
pub struct ReportOptions {
    /// How counts become rows.
    pub view: View,
    /// How rows become bytes.
    pub format: ReportFormat,
    /// Print a diagnosis of the total, and no intervals.
    pub diagnoser: Option<Diagnoser>,
    /// After the intervals, print their total.
    pub summary: bool,
    /// Print neither the report nor any note.
    pub quiet: bool,
    /// Print the total of each run, and not their mean.
    pub per_run: bool,
    /// The output is added to a file, whose header must then be that of the report.
    pub append: bool,
}

/// The formats of `stat`.
#[derive(Clone)]
pub enum ReportFormat {
    /// perf's table for people.
    Human(HumanOptions),
    /// perf's `-x`.
    Separated {
        /// What stands between fields.
        separator: String,
        /// The rows of the total start with the word `summary`.
        label_summary: bool,
    },
    /// perf's `-j`.
    Json,
    /// Records with the same columns in every mode.
    Tidy(Syntax),
}

/// The choices that only the human format has.
#[derive(Clone, Copy, Debug)]
pub struct HumanOptions {
    /// Write numbers as the user's locale does.
    pub use_locale: bool,
    /// Use colour if the output is a terminal.
    pub allow_colour: bool,
    /// Clear the screen before each interval.
    pub clear_screen: bool,
    /// List the time of each run.
    pub run_table: bool,
    /// What the title says was counted, in place of what the stream says.
    pub subject: Option<&'static str>,
}

impl ReportOptions {
    /// What a run must provide for this report.
    pub fn requirements(&self) -> Requirements {
        Requirements {
            error_bars: true,
            thresholds: matches!(self.format, ReportFormat::Human(_) | ReportFormat::Json),
            // Tidy records have no footer to show the time in.
            elapsed_time_event: matches!(self.format, ReportFormat::Tidy(_)),
            command_usage: self.diagnoser.is_some(),
            ..self.view.requirements()
        }
    }
}
