//! Finds the places in an ELF program or library where a uprobe can be set.
//!
//! [`search`] finds the file. [`functions`] finds a function in it by the names of [`names`], and
//! [`sdt`] finds a static probe. Both give a [`ProbeTarget`].

mod errors;
mod file;
mod functions;
mod inlining;
mod names;
mod sdt;
mod search;
mod symbols;
mod target;

pub use functions::{FunctionTable, NamedFunction};
pub use sdt::StaticProbes;
pub use search::ProgramSearch;
pub use target::ProbeTarget;
