//! `--html`: one page of inline SVG, with no script and nothing fetched.
//!
//! Every section draws a bounded number of things, and says so when it leaves some out. Values
//! appear on hover through `title` elements, which browsers show without a script.

mod comparison;
mod counts;
mod data;
mod diagnosis;
mod document;
mod heat;
mod plot;
mod regions;
mod series;
mod shares;
mod sink;
mod sweep;
mod time_chart;
mod totals;

pub use comparison::comparison_page;
pub use sink::PageSink;
