//! `evstat compare`: gathers runs from commands or recordings, prints how they differ, and holds
//! the changes against the user's limits.

mod collector;
mod options;
mod race;
mod words;

use std::ffi::OsString;
use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

use clap::CommandFactory;
use collector::Collector;
pub use options::Args;
use options::Format;
use race::Race;

use super::args::{self, Operands};
use super::environment::Environment;
use super::page::open_page;
use crate::aggregate::View;
use crate::compare::Comparison;
use crate::diag::{Diagnostic, Result};
use crate::format::tidy::Syntax;
use crate::format::{Text, comparison, html};
use crate::output::{self, NotePrinter, Output, OutputGuard, WriteMode};
use crate::session::{RecordingInput, interrupted_by};
use crate::stream::{Note, NoteCode, Status};

const LIMIT_EXCEEDED: Status = Status::Code(3);

pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let args: Args = args::parse_with(command(), words, Operands::Separate)?;
    let names = match &args.input[..] {
        [] => args.commands.clone(),
        paths => paths
            .iter()
            .map(|path| path.display().to_string())
            .collect(),
    };
    if names.len() < 2 {
        let refusal = Diagnostic::usage(
            "compare needs two or more commands, or -i for each of two or more recordings",
        );
        return Err(refusal
            .hint("quote each command: evstat compare 'gzip -1 -k big' 'gzip -9 -k big'")
            .into());
    }
    let view = args.view();
    let machine = environment.machine();
    let race = args
        .input
        .is_empty()
        .then(|| Race::prepare(&args, view, &machine, environment))
        .transpose()?;
    let mut collectors = Vec::from_iter(names.into_iter().map(|name| Collector::new(name, view)));
    // A bad recording must not cost an earlier result, nor a bad destination a measurement.
    read_recordings(&args.input, view, &mut collectors)?;
    let mut destinations = Destinations::open(&args)?;
    let interrupt = match &race {
        Some(race) => race.run(&mut collectors)?,
        None => None,
    };
    let mut comparison = conclude(collectors, view);
    race.as_ref()
        .and_then(Race::memory_floor)
        .inspect(|&floor| comparison.mind_memory_floor(floor));
    comparison
        .warnings
        .extend(race.iter().flat_map(Race::caveats));
    destinations.write(&comparison, args.format, environment)?;
    let mut notes = NotePrinter::new(false);
    comparison
        .warnings
        .iter()
        .for_each(|warning| notes.add(&Note::new(NoteCode::Comparison, warning)));
    if let Some(signal) = interrupt {
        return Ok(interrupted_by(signal));
    }
    let breaches = comparison.breaches(&args.limits())?;
    breaches.iter().for_each(|breach| {
        notes.add(&Note::new(
            NoteCode::LimitExceeded,
            format!("limit exceeded: {breach}"),
        ))
    });
    Ok(if breaches.is_empty() {
        Status::SUCCESS
    } else {
        LIMIT_EXCEEDED
    })
}

/// A recording has settled what is counted, so all options under that heading conflict with `-i`.
pub fn command() -> clap::Command {
    let command = Args::command();
    let counting = command
        .get_arguments()
        .filter(|option| option.get_help_heading() == Some("What to count"));
    let counting = Vec::from_iter(counting.map(|option| option.get_id().clone()));
    command.mut_arg("input", |input| input.conflicts_with_all(counting))
}

fn read_recordings(paths: &[PathBuf], view: View, collectors: &mut [Collector]) -> Result<()> {
    for (path, collector) in paths.iter().zip(collectors) {
        RecordingInput::open(path)?.replay(view.level, collector)?;
        let (name, spoiled) = (path.display(), collector.spoiled);
        if collector.sample.runs == 0 {
            return Err(Diagnostic::new(format!(
                "every run in {name} failed, was interrupted or was cut off"
            )));
        }
        collector.notes.extend((spoiled > 0).then(|| {
            format!("{name}: left out {spoiled} of its runs, which failed, were interrupted or were cut off")
        }));
        let caveat = "recordings are not interleaved, so a change may be the machine's and not the command's";
        collector.notes.push(caveat.to_owned());
    }
    Ok(())
}

fn conclude(collectors: Vec<Collector>, view: View) -> Comparison {
    let (samples, notes): (Vec<_>, Vec<_>) = collectors
        .into_iter()
        .map(|collector| (collector.sample, collector.notes))
        .unzip();
    let mut comparison = Comparison::new(&samples, view.hide_zeros);
    for note in notes.into_iter().flatten() {
        if !comparison.warnings.contains(&note) {
            comparison.warnings.push(note);
        }
    }
    comparison
}

struct Destinations {
    /// `None` for standard output.
    file: Option<Output>,
    page: Option<Output>,
}

impl Destinations {
    fn open(args: &Args) -> Result<Self> {
        let file = output::named_file(args.output.as_deref());
        let mut guard = OutputGuard::default();
        for input in &args.input {
            guard.protect(RecordingInput::location(input));
        }
        Ok(Self {
            page: args
                .html
                .as_deref()
                .map(|path| open_page(path, &mut guard))
                .transpose()?,
            file: file
                .map(|path| guard.open("-o", path, WriteMode::Replace))
                .transpose()?,
        })
    }

    fn write(
        &mut self,
        result: &Comparison,
        format: Option<Format>,
        environment: &Environment,
    ) -> Result<()> {
        let colour = self.file.is_none() && stdout().is_terminal() && environment.colour_allowed;
        let mut text = Text::default();
        match format {
            None => comparison::human(result, colour, &mut text),
            Some(Format::Markdown) => comparison::markdown(result, &mut text),
            Some(Format::Csv) => comparison::records(result, Syntax::Csv, &mut text),
            Some(Format::Jsonl) => comparison::records(result, Syntax::JsonLines, &mut text),
        }
        // Each is written even if the other cannot be.
        let drawn = self
            .page
            .as_mut()
            .map_or(Ok(()), |page| page.write(html::comparison(result).bytes()));
        match &mut self.file {
            Some(file) => file.write(text.bytes()).and(drawn),
            None => output::print(text.bytes()).and(drawn),
        }
    }
}
