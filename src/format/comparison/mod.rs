//! A comparison as text: one table for people, or tidy records.

mod records;
mod table;
mod text;
pub mod wording;

pub use records::write_records;
pub(super) use table::{ComparisonTable, TableRow};
pub use text::{write_markdown, write_markdown_failure, write_table};
