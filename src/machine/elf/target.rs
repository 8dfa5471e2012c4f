//! What one uprobe event watches.

use std::path::PathBuf;

/// The places in one file whose hits add up to one count.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProbeTarget {
    /// The program or library.
    pub path: PathBuf,
    /// Never empty. A function has one for each copy that the compiler made of it.
    pub sites: Vec<ProbeSite>,
    /// Whether the compiler has inlined some calls of the function, which then pass no probe.
    pub is_partly_inlined: bool,
    /// Whether the file has the same word size as this program.
    pub has_our_word_size: bool,
}

/// One instruction. Offsets count from the start of the file, as `uprobe_events` wants them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProbeSite {
    pub offset: u64,
    /// The counter of a static probe. The program skips the probe until the kernel has raised it.
    pub semaphore: Option<u64>,
}
