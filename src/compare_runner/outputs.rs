//! Writes a comparison: the result in its format, the page, and the notes.

use std::path::PathBuf;

use crate::compare::{Comparison, LimitResult};
use crate::diag::{Diagnostic, Result};
use crate::format::comparison::wording::limit_sentence;
use crate::format::comparison::{
    write_markdown, write_markdown_failure, write_records, write_table,
};
use crate::format::tidy::Syntax;
use crate::format::{Text, html};
use crate::output::{NotePrinter, Output, OutputGuard, WriteMode, named_file};
use crate::report::open_page_file;
use crate::session::did_not_start;
use crate::stream::{Note, NoteCode};

/// How and where a comparison is written.
pub struct CompareOutputConfig {
    /// The format of the result.
    pub format: ComparisonFormat,
    /// The file for the result; without one it goes to standard output.
    pub file: Option<PathBuf>,
    /// The file for a page.
    pub page: Option<PathBuf>,
    /// The page's heading.
    pub title: Option<String>,
}

/// The formats of `compare`.
#[derive(Clone, Copy)]
pub enum ComparisonFormat {
    /// Aligned text, which may have colours on a terminal.
    Table { allow_colour: bool },
    /// For a pull request.
    Markdown,
    /// For programs.
    Records { syntax: Syntax, per_run: bool },
}

/// The open destinations of a comparison.
pub struct CompareOutputs {
    config: CompareOutputConfig,
    result: Output,
    page: Option<Output>,
}

impl CompareOutputs {
    /// Opens the destinations. No file loses its content before [`Self::write`].
    pub fn open(config: CompareOutputConfig, guard: &mut OutputGuard) -> Result<Self> {
        let page = match &config.page {
            Some(path) => Some(open_page_file(path, guard)?),
            None => None,
        };
        let result = match named_file(config.file.as_deref()) {
            Some(path) => guard.open("-o", path, WriteMode::Replace)?,
            None => Output::stdout(),
        };
        result.check_open()?;

        Ok(Self {
            config,
            result,
            page,
        })
    }

    /// Says in Markdown that `error` ended the runs, so that no earlier "Passed" is left in the file.
    pub fn write_failure(mut self, error: &Diagnostic) {
        if matches!(self.config.format, ComparisonFormat::Markdown) && !did_not_start(error) {
            let mut text = Text::default();
            write_markdown_failure(error.message(), &mut text);
            // The caller reports `error`, which matters more than one of this write.
            let _ = self.result.write(text.bytes());
        }
    }

    /// Writes `comparison` to each destination, even if another fails.
    pub fn write(mut self, comparison: &Comparison) -> Result<()> {
        let mut page_written = Ok(());
        if let Some(page) = &mut self.page {
            let html = html::comparison_page(comparison, self.config.title.as_deref());
            page_written = page.write(html.bytes());
        }

        let is_on_terminal = self.result.is_terminal();
        let mut text = Text::default();
        match self.config.format {
            ComparisonFormat::Table { allow_colour } => {
                write_table(comparison, is_on_terminal && allow_colour, &mut text);
            }
            ComparisonFormat::Markdown => write_markdown(comparison, &mut text),
            ComparisonFormat::Records { syntax, per_run } => {
                write_records(comparison, syntax, per_run, &mut text)
            }
        }
        self.result.write(text.bytes())?;

        let is_table = matches!(self.config.format, ComparisonFormat::Table { .. });
        let has_shown_limits = is_table && is_on_terminal && Output::stderr().is_terminal();
        print_notes(comparison, !has_shown_limits);
        page_written
    }
}

fn print_notes(comparison: &Comparison, with_limits: bool) {
    let mut printer = NotePrinter::new(false);
    for note in &comparison.notes {
        printer.add(note);
    }
    printer.flush();

    if !with_limits {
        return;
    }
    for check in comparison.limit_checks() {
        let code = match check.result {
            LimitResult::Held => continue,
            LimitResult::Exceeded => NoteCode::LimitExceeded,
            LimitResult::Undecided | LimitResult::Unchecked => NoteCode::Comparison,
        };
        printer.add(&Note::new(code, limit_sentence(check)));
    }
}
