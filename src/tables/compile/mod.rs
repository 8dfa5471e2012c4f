//! Turns tables in the kernel's or Intel's layout into an index.
//!
//! `build.rs` compiles this module too, for the built-in tables, so it uses nothing of the crate
//! but the record types.

mod archive;
mod event;
pub mod format;
pub mod json;
mod kernel;
mod mapfile;
pub mod metric;
pub mod pattern;
mod perfmon;
mod perfmon_event;
pub mod perfmon_metric;
pub mod table;
pub mod tree;
mod writer;

use std::fmt;
use std::path::{Path, PathBuf};

use super::def;
use format::{Scope, Totals};
use mapfile::Layout;
use table::Loader;
use tree::Tree;
use writer::Writer;

const MIB: u64 = 1 << 20;

/// Says why a formula does not parse.
pub type FormulaCheck = fn(&str) -> Result<(), String>;

/// What is wrong with a file, or with one entry of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub file: PathBuf,
    pub entry: Option<String>,
    pub cause: String,
}

impl Problem {
    pub fn new(file: &Path, cause: impl fmt::Display) -> Self {
        Self {
            file: file.to_owned(),
            entry: None,
            cause: cause.to_string(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.entry {
            Some(entry) => write!(f, "{}: {entry}: {}", self.file.display(), self.cause),
            None => write!(f, "{}: {}", self.file.display(), self.cause),
        }
    }
}

/// What was loaded, and what was left out.
#[derive(Debug, Default)]
pub struct Report {
    pub loaded: Totals,
    pub skipped: Totals,
    /// The first few hundred.
    pub problems: Vec<Problem>,
    pub problem_count: usize,
}

pub struct Compiled {
    pub index: Vec<u8>,
    /// `linux` or `perfmon`.
    pub layout: &'static str,
    pub report: Report,
}

/// Indexes those tables of `tree` whose scope is `wanted`. Bad files and entries are reported and left out.
pub fn compile(
    tree: &Tree,
    wanted: &mut dyn FnMut(&Scope) -> bool,
    check: FormulaCheck,
) -> Result<Compiled, Problem> {
    let mut loader = Loader::new(tree, check);
    let mut writer = Writer::new(tree.root());
    let (layout, mapfiles) = mapfile::find(&mut loader)?;
    match layout {
        Layout::Kernel => kernel::load(&mapfiles, wanted, &mut loader, &mut writer)?,
        Layout::Perfmon => perfmon::load(&mapfiles[0], wanted, &mut loader, &mut writer)?,
    }
    Ok(Compiled {
        index: writer.finish(loader.report.loaded)?,
        layout: layout.name(),
        report: loader.report,
    })
}
