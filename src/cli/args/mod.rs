//! The options as typed, and their translation into plain configuration.
//!
//! Each file has one group of options that commands share. Help, man pages and completion all come
//! from these definitions. No clap type leaves `cli`.

mod compare;
mod event_list;
mod events;
mod iostat;
mod output;
mod output_template;
mod perf_args;
mod repeat;
mod short_help;
mod stat;
mod tags;
mod target;
mod timing;
mod view;

pub use compare::CompareArgs;
pub use events::EventArgs;
pub use output::OutputArgs;
pub use perf_args::{Operands, PERF, first_operand, needs_value, parse, parse_with};
pub use short_help::shorten_help;
pub use stat::StatArgs;
pub use target::TargetArgs;
pub use timing::TimingArgs;
pub use view::ViewArgs;

use crate::aggregate::View;
use crate::diag::{Diagnostic, Result};
use crate::session::Config;
use crate::stream::{Note, NoteCode};

/// The configuration that the options of every counting command give. The caller adds the jobs.
pub fn config(events: &EventArgs, target: &TargetArgs, view: View) -> Result<Config> {
    let config = Config {
        events: events.config()?,
        target: target.config(),
        level: view.level,
        metrics_only: view.metrics_only,
        notes: [target.notes(), events.notes()].concat(),
        ..Config::default()
    };

    target.check_cgroups(config.events.names_cgroups())?;
    Ok(config)
}

/// Refuses `option` if it is given beside `mode`.
pub fn forbid(mode: &str, is_given: bool, option: &str, reason: &str) -> Result<()> {
    if is_given {
        return Err(Diagnostic::usage(format!(
            "{mode} does not go with {option}: {reason}"
        )));
    }
    Ok(())
}

/// A note for each text whose condition holds.
///
/// perf accepts some combinations of options and drops a part of them, so scripts have them, and
/// they cannot be refused.
fn notes_on_ignored(cases: &[(bool, &str)]) -> Vec<Note> {
    cases
        .iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, text)| Note::new(NoteCode::OptionWithoutEffect, text))
        .collect()
}
