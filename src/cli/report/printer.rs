//! Prints frames in the format and to the place that the options choose, one write a frame.

use super::caveats::Caveats;
use super::legend::Legend;
use crate::aggregate::Frame;
use crate::cli::environment::Environment;
use crate::cli::habits::usage;
use crate::cli::options::{Printing, TidyFormat};
use crate::cli::output::{Notes, Output};
use crate::diag::Result;
use crate::format::tidy::{Syntax, Tidy};
use crate::format::{Format, Human, Json, Separated, Style, Text};
use crate::stream::{Note, NoteCode};
use crate::sys::locale_digits;

pub struct Printer {
    /// `None` with `--quiet`.
    format: Option<Box<dyn Format>>,
    /// `None` if the format marks its rows itself.
    caveats: Option<Caveats>,
    /// Only for the human report on a terminal.
    legend: Option<Legend>,
    output: Output,
    text: Text,
    pub notes: Notes,
}

impl Printer {
    pub fn open(printing: &Printing, environment: &Environment) -> Result<Self> {
        if printing.field_separator.as_deref() == Some("") {
            return Err(usage("-x needs a separator, as in -x,"));
        }
        let holds_only_records = printing.json_output || printing.format.is_some();
        let is_human = !holds_only_records && printing.field_separator.is_none();
        let mut notes = Notes::new(printing.quiet);
        idle_options(printing, is_human).for_each(|note| notes.add(&note));
        let mut output =
            Output::open(printing.output.as_deref(), printing.append, printing.log_fd)?;
        let format = (!printing.quiet).then(|| format(printing, &output, environment));
        let is_named_file = printing
            .output
            .as_ref()
            .is_some_and(|path| path.as_os_str() != "-");
        if is_named_file && !holds_only_records && !printing.quiet {
            output.write_start()?;
        }
        let caveats = printing.format.is_none().then(Caveats::default);
        let legend = (is_human && output.is_terminal()).then(Legend::new);
        Ok(Self {
            format,
            caveats,
            legend,
            output,
            text: Text::default(),
            notes,
        })
    }

    pub fn print(&mut self, frame: &Frame) -> Result<()> {
        let Some(format) = &mut self.format else {
            return Ok(());
        };
        self.text.clear();
        format.frame(frame, &mut self.text);
        self.output.write(self.text.bytes())?;
        if let Some(caveats) = &mut self.caveats {
            caveats.note(frame, &mut self.notes);
        }
        if let Some(legend) = &mut self.legend {
            legend.note(frame, &mut self.notes);
        }
        self.notes.flush();
        Ok(())
    }
}

/// perf accepts these in silence, so scripts have them.
fn idle_options(printing: &Printing, is_human: bool) -> impl Iterator<Item = Note> {
    let remarks = [
        (
            (printing.table || printing.interval_clear) && !is_human,
            "--table and --interval-clear affect only the human report",
        ),
        (
            printing.append && printing.output.is_none() && printing.log_fd.is_none(),
            "--append has no effect without -o",
        ),
        (
            printing.says_csv && is_human,
            "--csv does not choose CSV; use -x, or --format csv",
        ),
    ];
    remarks
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, text)| Note::new(NoteCode::OptionWithoutEffect, text))
}

fn format(printing: &Printing, output: &Output, environment: &Environment) -> Box<dyn Format> {
    match (&printing.field_separator, printing.format) {
        (Some(separator), _) => Box::new(Separated::new(
            separator,
            printing.summary && !printing.no_csv_summary,
        )),
        (_, Some(format)) => Box::new(Tidy::new(format.into(), output.is_a_file_with_content())),
        _ if printing.json_output => Box::new(Json),
        _ => Box::new(Human::new(style(
            printing,
            output.is_terminal(),
            environment,
        ))),
    }
}

impl From<TidyFormat> for Syntax {
    fn from(format: TidyFormat) -> Self {
        match format {
            TidyFormat::Csv => Self::Csv,
            TidyFormat::Jsonl => Self::JsonLines,
        }
    }
}

fn style(printing: &Printing, terminal: bool, environment: &Environment) -> Style {
    Style {
        digits: (environment.has_locale && !printing.no_big_num).then(locale_digits),
        terminal,
        colour: terminal && environment.colour_allowed,
        clear_screen: printing.interval_clear,
        table: printing.table,
    }
}
