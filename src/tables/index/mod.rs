//! The index: the binary form of a vendor's tables, which a run reads without parsing any JSON.

pub mod format;
pub mod reader;
pub mod writer;
