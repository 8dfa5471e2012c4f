//! The stream as a file: a line with the version, then one JSON object a line.
//!
//! A line is written whole and never revisited, so a recording that was cut off is intact up to
//! its last line end. `docs/recording.md` describes the format.

mod footprint;
mod reader;
mod record;
mod replay;
mod version1;
mod writer;

pub use reader::{Recording, is_recording};
pub use writer::Recorder;

/// The start of the first line. The version follows it.
const SIGNATURE: &str = "evstat recording ";
/// The version that is written. Every earlier one is still read.
const VERSION: u32 = 2;
const MAX_LINE_LENGTH: u64 = 128 << 20;
