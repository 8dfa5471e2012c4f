//! The consumer behind `stat` and `stat report`: tallies the stream and prints it, one write a frame.

use super::environment::Environment;
use super::habits::usage;
use super::options::{Printing, TidyFormat};
use super::output::{Notes, Output};
use crate::diag::Result;
use crate::kernel::locale_digits;
use crate::render::tidy::{Syntax, Tidy};
use crate::render::{Format, Human, Json, Separated, Style, Text};
use crate::sample::{Manifest, Mark, Note, Occasion, Outcome, Sink, Snapshot};
use crate::tally::{Frame, MetricRow, Period, Regions, Runs, Tally, View};
use crate::text::some_of;

pub struct Report {
    view: View,
    summary: bool,
    printer: Printer,
    tally: Option<Tally>,
    has_intervals: bool,
    /// The totals wait for [`Self::finish`].
    repeated: bool,
    runs: Runs,
    regions: Option<Regions>,
}

struct Printer {
    /// `None` with `--quiet`.
    format: Option<Box<dyn Format>>,
    output: Output,
    text: Text,
    notes: Notes,
    /// The format cannot mark a row itself.
    needs_caveats: bool,
    /// By row, then by metric: whether it had a caveat in the frame before.
    flagged: Vec<bool>,
}

impl Report {
    pub fn new(printing: &Printing, view: View, environment: &Environment) -> Result<Self> {
        if printing.field_separator.as_deref() == Some("") {
            return Err(usage("-x needs a separator, as in -x,"));
        }
        let is_human =
            printing.field_separator.is_none() && !printing.json_output && printing.format.is_none();
        let mut notes = Notes::new(printing.quiet);
        if (printing.table || printing.interval_clear) && !is_human {
            notes.add(&Note::new("--table and --interval-clear affect only the human report"));
        }
        let mut output = Output::open(printing.output.as_deref(), printing.append, printing.log_fd)?;
        let format: Box<dyn Format> = match (&printing.field_separator, printing.format) {
            (Some(separator), _) => {
                Box::new(Separated::new(separator, printing.summary && !printing.no_csv_summary))
            }
            (_, Some(format)) => Box::new(Tidy::new(format.into(), output.is_a_file_with_content())),
            _ if printing.json_output => Box::new(Json),
            _ => Box::new(Human::new(style(printing, output.is_terminal(), environment))),
        };
        let is_named_file = printing.output.as_ref().is_some_and(|path| path.as_os_str() != "-");
        if is_named_file && !printing.json_output && printing.format.is_none() && !printing.quiet {
            output.write_start()?;
        }
        let printer = Printer {
            format: (!printing.quiet).then_some(format),
            output,
            text: Text::default(),
            notes,
            needs_caveats: printing.format.is_none(),
            flagged: Vec::new(),
        };
        Ok(Self {
            view,
            summary: printing.summary,
            printer,
            tally: None,
            has_intervals: false,
            repeated: false,
            runs: Runs::default(),
            regions: None,
        })
    }

    fn period_of_total(&self) -> Option<Period> {
        if self.has_intervals { self.summary.then_some(Period::Summary) } else { Some(Period::Total) }
    }

    /// Prints the mean of the runs, if that is what is wanted, and the notes that are left.
    pub fn finish(&mut self) -> Result<()> {
        if let (Some(period), Some(tally), 1..) = (self.period_of_total(), &mut self.tally, self.runs.count())
        {
            self.printer.print(tally.mean(period, &std::mem::take(&mut self.runs)))?;
            if let Some(regions) = &mut self.regions {
                regions.means(period, |frame| self.printer.print(frame))?;
                regions.caveat_on_means().inspect(|note| self.printer.notes.add(note));
            }
        }
        self.printer.notes.flush();
        Ok(())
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

fn is_suspect(metric: &MetricRow) -> bool {
    metric.is_out_of_range() && !metric.label.comment
}

impl Printer {
    fn print(&mut self, frame: &Frame) -> Result<()> {
        let Some(format) = &mut self.format else { return Ok(()) };
        self.text.clear();
        format.frame(frame, &mut self.text);
        self.output.write(self.text.bytes())?;
        if self.needs_caveats && self.caveats_have_changed(frame) {
            self.add_caveats(frame);
        }
        self.notes.flush();
        Ok(())
    }

    fn caveats_have_changed(&mut self, frame: &Frame) -> bool {
        let flags =
            frame.rows.iter().map(|row| row.figure.partial).chain(frame.metrics.iter().map(is_suspect));
        let changed = !flags.clone().eq(self.flagged.iter().copied());
        if changed {
            self.flagged.clear();
            self.flagged.extend(flags);
        }
        changed
    }

    fn add_caveats(&mut self, frame: &Frame) {
        let partial =
            Vec::from_iter(frame.rows.iter().filter(|row| row.figure.partial).map(|row| &*row.name));
        if !partial.is_empty() {
            self.notes.add(&Note::new(format!(
                "partial, because some of their counters failed, stopped or never ran: {}",
                some_of(partial)
            )));
        }
        let outside = frame.metrics.iter().filter(|metric| is_suspect(metric));
        let outside = Vec::from_iter(outside.map(|metric| &*metric.label.name));
        if !outside.is_empty() {
            self.notes.add(&Note::new(format!(
                "outside 0-100%, so the formula does not hold for these counts: {}",
                some_of(outside)
            )));
        }
    }
}

impl Sink for Report {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        (self.tally, self.has_intervals) =
            (Some(Tally::new(manifest, self.view)), manifest.interval.is_some());
        self.repeated = manifest.repeated;
        if manifest.regions {
            self.regions.get_or_insert_with(|| Regions::new(manifest, self.view)).begin_run(manifest);
        } else {
            self.regions = None;
        }
        Ok(())
    }

    fn revise(&mut self, manifest: &Manifest) -> Result<()> {
        self.tally.iter_mut().for_each(|tally| tally.revise(manifest));
        self.regions.iter_mut().for_each(|regions| regions.revise(manifest));
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        let Some(tally) = &mut self.tally else { return Ok(()) };
        tally.observe(snapshot);
        self.regions.iter_mut().for_each(|regions| regions.observe(snapshot));
        if self.has_intervals && snapshot.occasion == Occasion::Tick {
            self.printer.print(tally.interval())?;
            if let Some(regions) = &mut self.regions {
                regions.intervals(|frame| self.printer.print(frame))?;
            }
        }
        Ok(())
    }

    fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) -> Result<()> {
        self.regions.iter_mut().for_each(|regions| regions.mark(mark, snapshot));
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        self.printer.notes.add(note);
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        match (self.period_of_total(), &mut self.tally) {
            (Some(_), Some(tally)) if self.repeated => tally.add_to(&mut self.runs, outcome),
            (Some(period), Some(tally)) => self.printer.print(tally.total(period, outcome))?,
            _ => {}
        }
        let period = self.period_of_total();
        let Some(regions) = &mut self.regions else { return Ok(()) };
        match period {
            Some(_) if self.repeated => regions.add_run(),
            Some(period) => regions.totals(period, |frame| self.printer.print(frame))?,
            None => {}
        }
        regions.faults().for_each(|note| self.printer.notes.add(&note));
        Ok(())
    }
}
