//! A comparison as text: a table for each contender against the first, or tidy records.

mod records;
mod tables;
pub mod wording;

pub use records::write_records;
pub use tables::{write_markdown, write_table};
