//! Where results, notes and progress are written.
//!
//! Every file that a command writes is opened through an [`OutputGuard`], before anything runs, so
//! that a bad path costs no measurement, and a slip or a run that never starts costs no file.

mod destination;
mod file;
mod guard;
mod notes;
mod progress;
mod write;

use std::path::Path;

pub use destination::Output;
pub use file::WriteMode;
pub use guard::{OutputGuard, REPORT_START};
pub use notes::{NotePrinter, SeenNotes};
pub use progress::ProgressBar;

use crate::diag::Result;

/// `path`, unless it is `-`, which stands for the command's usual stream.
pub fn named_file(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| *path != Path::new("-"))
}

/// Writes a command's whole answer to standard output.
pub fn print(bytes: &[u8]) -> Result<()> {
    Output::stdout().write(bytes)
}
