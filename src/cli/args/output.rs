//! The options that say how and where the report is written.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

use clap::{Args, ValueEnum};

use super::perf_args::PERF;
use super::tags::{self, parse_tag};
use super::{forbid, notes_on_ignored, output_template};
use crate::aggregate::View;
use crate::cli::environment::Environment;
use crate::diag::{Diagnostic, Result};
use crate::diagnose::Diagnoser;
use crate::format::tidy::Syntax;
use crate::output::{Output, OutputGuard, REPORT_START, WriteMode, named_file};
use crate::report::{HumanOptions, Report, ReportFormat, ReportOptions};
use crate::stream::{Note, Sink, Tags};
use crate::sys::local_time;

/// The format and the destination of the report.
#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Say why the command or process is slow, and what to run next
    #[arg(long, help_heading = "What to count", conflicts_with_all = ["field_separator", "json_output", "summary", "table"])]
    pub diagnose: bool,
    /// perf's CSV, with this separator
    #[arg(short = 'x', long, value_name = "SEP", conflicts_with_all = ["json_output", "format"], group = PERF)]
    field_separator: Option<String>,
    /// perf's JSON, an object a line
    #[arg(short, long, conflicts_with = "format", group = PERF)]
    pub json_output: bool,
    /// Tidy records with the same columns in every mode
    #[arg(long, value_name = "FORMAT")]
    format: Option<TidyFormat>,
    /// Write the report to a file, and not to standard error
    #[arg(short, long, value_name = "FILE", group = PERF)]
    pub output: Option<PathBuf>,
    /// As -o, with %h, %p, %r and %j for the host, process, MPI rank and job
    #[arg(long, value_name = "TEMPLATE", conflicts_with_all = ["output", "log_fd"])]
    output_template: Option<OsString>,
    /// Also write a self-contained page of charts
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// The heading of the page of --html
    #[arg(long, value_name = "TEXT", requires = "html")]
    pub title: Option<String>,
    /// Add to the file of -o
    #[arg(long, group = PERF)]
    pub append: bool,
    /// Write the report to this descriptor; 1 is standard output
    #[arg(long, value_name = "N", group = PERF)]
    log_fd: Option<i32>,
    /// After the intervals, print their total
    #[arg(long, group = PERF)]
    pub summary: bool,
    /// Do not start the total's rows with the word `summary`
    #[arg(long, alias = "no-csv", group = PERF)]
    no_csv_summary: bool,
    /// To perf, this is short for `--csv-summary`, which undoes the option above
    #[arg(long, hide = true, overrides_with = "no_csv_summary")]
    csv: bool,
    /// Clear the screen before each interval
    #[arg(long, group = PERF)]
    pub interval_clear: bool,
    /// With -r, list the time of each run
    #[arg(long, group = PERF)]
    pub table: bool,
    /// With -r, report each run and not their mean; records get its number and exit status
    #[arg(long, conflicts_with = "table")]
    pub per_run: bool,
    /// A label for recordings, pages and records, as in commit=1a2b3c; it may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_tag)]
    tag: Vec<(String, String)>,
    /// Group digits as the locale does (the default)
    #[arg(short = 'B', long, overrides_with = "no_big_num", group = PERF)]
    big_num: bool,
    /// Do not group digits
    #[arg(long, group = PERF)]
    no_big_num: bool,
    /// Print no report and no notes
    #[arg(long, group = PERF)]
    pub quiet: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum TidyFormat {
    Csv,
    Jsonl,
}

impl OutputArgs {
    /// Turns `--output-template` into the `-o` that it stands for. It comes before all else.
    pub fn fill_template(&mut self, environment: &Environment) -> Result<()> {
        if let Some(template) = self.output_template.take() {
            let variable = |name: &str| environment.launcher_variable(name);
            self.output = Some(output_template::fill(&template, variable)?);
        }
        Ok(())
    }

    /// Refuses the combinations that make no sense.
    pub fn check(&self) -> Result<()> {
        if self.field_separator.as_deref() == Some("") {
            return Err(Diagnostic::usage("-x needs a separator, as in -x,"));
        }
        if named_file(self.output.as_deref()).is_some() && self.descriptor().is_some() {
            return Err(Diagnostic::usage("-o and --log-fd do not go together"));
        }
        Ok(())
    }

    /// The tags. They are refused unless a page, tidy records or a recording will hold them.
    pub fn tags(&self, is_recorded: bool) -> Result<Tags> {
        let has_a_place = is_recorded || self.html.is_some() || self.format.is_some();
        if !self.tag.is_empty() && !has_a_place {
            let error = Diagnostic::usage("perf's formats have no place for --tag");
            return Err(error.hint("tags go into `stat record`, --format csv or jsonl, and --html"));
        }
        tags::collect(&self.tag)
    }

    /// Refuses a diagnosis of anything but the plain total.
    pub fn check_view(&self, view: View) -> Result<()> {
        let is_regrouped = self.diagnose && view != View::default();
        let options = "options that split, merge or rescale rows";
        forbid(
            "--diagnose",
            is_regrouped,
            options,
            "it needs the total of a whole run",
        )
    }

    /// The report that the options ask for.
    pub fn report_options(&self, view: View, environment: &Environment) -> ReportOptions {
        let format = match (&self.field_separator, self.format) {
            (Some(separator), _) => ReportFormat::Separated {
                separator: separator.clone(),
                label_summary: self.summary && !self.no_csv_summary,
            },
            (_, Some(TidyFormat::Csv)) => ReportFormat::Tidy(Syntax::Csv),
            (_, Some(TidyFormat::Jsonl)) => ReportFormat::Tidy(Syntax::JsonLines),
            _ if self.json_output => ReportFormat::Json,
            _ => ReportFormat::Human(HumanOptions {
                use_locale: environment.has_locale && !self.no_big_num,
                allow_colour: environment.colour_allowed,
                clear_screen: self.interval_clear,
                run_table: self.table,
                subject: None,
            }),
        };

        ReportOptions {
            view,
            format,
            diagnoser: self.diagnose.then(Diagnoser::without_command),
            summary: self.summary,
            quiet: self.quiet,
            per_run: self.per_run,
            append: self.append,
        }
    }

    /// Opens the destination, and starts the report there.
    pub fn open_report(&self, options: &ReportOptions, guard: &mut OutputGuard) -> Result<Report> {
        let mut output = self.open_output(guard)?;
        if !self.quiet {
            output.check_open()?;
        }

        let is_named_file = named_file(self.output.as_deref()).is_some();
        let has_comments = !self.json_output && self.format.is_none();
        if is_named_file && has_comments && !self.quiet {
            let now = local_time(SystemTime::now());
            output.write(format!("{REPORT_START}{now}\n\n").as_bytes())?;
        }

        let mut report = Report::new(options, output);
        for note in self.notes() {
            report.note(&note)?;
        }
        Ok(report)
    }

    /// Opens the place that the report goes to.
    pub fn open_output(&self, guard: &mut OutputGuard) -> Result<Output> {
        let mode = if self.append {
            WriteMode::Append
        } else {
            WriteMode::Replace
        };

        match (named_file(self.output.as_deref()), self.descriptor()) {
            (Some(path), _) => guard.open("-o", path, mode),
            (None, Some(descriptor)) => Output::descriptor(descriptor),
            (None, None) => Ok(Output::stderr()),
        }
    }

    /// To perf, `--log-fd 0` means that none was given.
    fn descriptor(&self) -> Option<i32> {
        self.log_fd.filter(|&descriptor| descriptor != 0)
    }

    /// Notes on the options that have no effect.
    fn notes(&self) -> Vec<Note> {
        let is_human = self.field_separator.is_none() && !self.json_output && self.format.is_none();

        notes_on_ignored(&[
            (
                (self.table || self.interval_clear) && !is_human,
                "--table and --interval-clear affect only the human report",
            ),
            (
                self.append && self.output.is_none() && self.log_fd.is_none(),
                "--append has no effect without -o",
            ),
            (
                self.csv && is_human,
                "--csv does not choose CSV; use -x, or --format csv",
            ),
        ])
    }
}
