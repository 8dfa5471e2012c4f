//! Frames as bytes. A format sees labels and values, never an option of the run, and computes nothing.

pub mod comparison;
mod footer;
pub mod html;
mod human;
mod json;
pub mod number;

mod region;
mod separated;
pub mod spelling;
mod text;
pub mod tidy;
mod topdown;

use std::collections::HashMap;
use std::hash::Hash;

pub use human::{Human, Style};
pub use json::Json;
pub use separated::Separated;
pub use text::Text;

use crate::aggregate::Frame;

pub trait Format {
    fn frame(&mut self, frame: &Frame, out: &mut Text);
}

/// The items that share a key, in the order in which the keys first appear.
fn gather<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}
