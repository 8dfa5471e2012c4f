//! Writes frames in the chosen format, with one write for each frame.

use super::caveats::Caveats;
use super::legend::Legend;
use super::notes::ReportNotes;
use super::options::{HumanOptions, ReportFormat, ReportOptions};
use crate::aggregate::Frame;
use crate::diag::Result;
use crate::format::tidy::{Syntax, Tidy};
use crate::format::{Format, Human, HumanDiagnosis, Json, Separated, Style, Text};
use crate::output::Output;
use crate::stream::Manifest;
use crate::sys::locale_digits;

/// The format, the output and the notes of a report.
pub(super) struct Printer {
    /// `None` if the report is quiet.
    format: Option<Box<dyn Format>>,
    /// `None` if the format marks its rows itself.
    caveats: Option<Caveats>,
    /// Only for the human format on a terminal.
    legend: Option<Legend>,
    output: Output,
    /// Reused, so that an interval allocates nothing.
    buffer: Text,
    /// The next frame begins with the header of a CSV file.
    is_header_due: bool,
    /// The frames are added to a file whose header has not been checked yet.
    is_header_unchecked: bool,
    /// The notes, which follow the frames.
    pub notes: ReportNotes,
}

impl Printer {
    /// A printer that writes to `output`.
    pub fn new(options: &ReportOptions, output: Output) -> Self {
        let is_tidy = matches!(options.format, ReportFormat::Tidy(_));
        let is_json_lines = matches!(options.format, ReportFormat::Tidy(Syntax::JsonLines));
        let is_human = matches!(options.format, ReportFormat::Human(_));
        let has_marks = is_human && options.diagnoser.is_none();

        Self {
            format: (!options.quiet).then(|| new_format(options, &output)),
            caveats: (!is_tidy).then(Caveats::default),
            legend: (has_marks && output.is_terminal()).then(Legend::new),
            notes: ReportNotes::new(options.quiet, output.is_shared_with_stderr(), is_json_lines),
            is_header_due: matches!(options.format, ReportFormat::Tidy(Syntax::Csv)),
            is_header_unchecked: options.append,
            output,
            buffer: Text::default(),
        }
    }

    /// Prepares for the frames of a run. It fails if they would go below another table's header.
    pub fn begin_run(&mut self, manifest: &Manifest) -> Result<()> {
        self.notes.begin_run(manifest);
        let Some(format) = &mut self.format else {
            return Ok(());
        };
        format.begin_run(manifest);

        if std::mem::take(&mut self.is_header_unchecked)
            && let Some(header) = format.header()
        {
            self.output.check_header(&header)?;
        }
        Ok(())
    }

    /// Writes `frame`, and then the notes that were waiting for it.
    pub fn print(&mut self, frame: &Frame) -> Result<()> {
        let Some(format) = &mut self.format else {
            return Ok(());
        };

        self.buffer.clear();
        format.frame(frame, &mut self.buffer);
        self.notes.add_to_record(&mut self.buffer);

        if std::mem::take(&mut self.is_header_due) {
            self.output.write_with_header(self.buffer.bytes())?;
        } else {
            self.output.write(self.buffer.bytes())?;
        }

        if let Some(caveats) = &mut self.caveats {
            caveats.add_notes(frame, &mut self.notes);
        }
        if let Some(legend) = &mut self.legend {
            legend.add_notes(frame, &mut self.notes);
        }
        self.notes.flush();
        Ok(())
    }
}

fn new_format(options: &ReportOptions, output: &Output) -> Box<dyn Format> {
    let diagnoser = options.diagnoser.clone();

    match &options.format {
        ReportFormat::Human(options) => match diagnoser {
            Some(diagnoser) => Box::new(HumanDiagnosis::new(diagnoser, style(options, output))),
            None => Box::new(Human::new(style(options, output))),
        },
        ReportFormat::Separated {
            separator,
            label_summary,
        } => Box::new(Separated::new(separator, *label_summary)),
        ReportFormat::Json => Box::new(Json),
        ReportFormat::Tidy(syntax) => Box::new(Tidy::new(*syntax, options.per_run, diagnoser)),
    }
}

fn style(options: &HumanOptions, output: &Output) -> Style {
    let terminal = output.is_terminal();

    Style {
        digits: options.use_locale.then(locale_digits),
        terminal,
        width: terminal.then(|| output.terminal_width()).flatten(),
        colour: terminal && options.allow_colour,
        clear_screen: options.clear_screen,
        table: options.run_table,
        subject: options.subject,
    }
}
