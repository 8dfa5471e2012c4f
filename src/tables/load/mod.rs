//! Loads tables in the kernel's or Intel's JSON layout, and makes an index of them.
//!
//! A bad file or entry is reported and left out. Only a limit or an unusable source stops a load.

mod event;
mod fields;
pub mod files;
mod json;
mod kernel;
mod loader;
mod mapfile;
mod metric;
pub mod metrics_file;
mod paths;
mod perfmon;
pub mod report;

use super::index::format::TableScope;
use files::TableFiles;
use loader::TableLoader;
use report::{LoadProblem, LoadReport};

/// The two ways in which vendors' tables are published.
#[derive(Clone, Copy, PartialEq)]
pub enum TableLayout {
    /// The kernel's `pmu-events`: a map file for each architecture, whose rows name directories.
    Kernel,
    /// Intel's perfmon: one map file, whose rows name files.
    Perfmon,
}

impl TableLayout {
    /// The name under which such tables are installed by default.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "linux",
            Self::Perfmon => "perfmon",
        }
    }
}

/// Selects the tables to load. It is asked about map file rows in their order.
pub type ScopeFilter<'a> = &'a mut dyn FnMut(&TableScope) -> bool;

/// The result of a load.
pub struct LoadedIndex {
    /// The bytes of the index.
    pub index: Vec<u8>,
    /// The layout that the files had.
    pub layout: TableLayout,
    /// What was loaded and what was skipped.
    pub report: LoadReport,
}

/// Makes an index of those tables in `files` whose scope `is_wanted`.
pub fn build_index(files: &TableFiles, is_wanted: ScopeFilter) -> Result<LoadedIndex, LoadProblem> {
    let mut loader = TableLoader::new(files);

    let (layout, mapfiles) = mapfile::find(&mut loader)?;
    match layout {
        TableLayout::Kernel => kernel::load(&mapfiles, is_wanted, &mut loader)?,
        TableLayout::Perfmon => perfmon::load(&mapfiles[0], is_wanted, &mut loader)?,
    }

    let (index, report) = loader.finish()?;
    Ok(LoadedIndex {
        index,
        layout,
        report,
    })
}
