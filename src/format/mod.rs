//! Turns frames and comparisons into bytes. A format sees labels and values, never an option of the
//! run, and computes nothing.

pub mod comparison;
pub mod html;
mod human;
pub mod number;
mod perf_csv;
mod perf_json;
mod provenance;
mod records;
pub mod spelling;
mod status;
mod text;
pub mod tidy;
mod topdown;

use std::collections::HashMap;
use std::hash::Hash;

pub use human::{Human, HumanDiagnosis, Style};
pub use perf_csv::PerfCsv as Separated;
pub use perf_json::PerfJson as Json;
pub use text::Text;

use crate::aggregate::Frame;
use crate::stream::Manifest;

/// One of the formats of `stat`.
pub trait Format {
    /// The frames that follow are of the run that this manifest begins.
    fn begin_run(&mut self, _: &Manifest) {}

    /// The line that starts a file of this format, if it has one. It is known once a run has begun.
    fn header(&self) -> Option<String> {
        None
    }

    /// Appends the text of `frame` to `out`. It is called at every tick, so it does not allocate
    /// while the frames have the same rows, unless it lays out a table for a terminal.
    fn frame(&mut self, frame: &Frame, out: &mut Text);
}

/// The items that share a key, in the order in which the keys first appear.
fn group_by_key<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    let mut group_indexes = HashMap::new();

    for item in items {
        let index = *group_indexes.entry(key(&item)).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[index].push(item);
    }
    groups
}
