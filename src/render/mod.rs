//! Frames as bytes. A format sees labels and values, never an option of the run, and computes nothing.

mod base_unit;
pub mod comparison;
mod footer;
pub mod html;
mod human;
mod json;
pub mod live;
pub mod prometheus;
mod quantity;
mod region;
mod separated;
pub mod spelling;
mod text;
pub mod tidy;
mod topdown;

pub use human::{Human, Style};
pub use json::Json;
pub use separated::Separated;
pub use text::Text;

use crate::tally::Frame;

pub trait Format {
    fn frame(&mut self, frame: &Frame, out: &mut Text);
}
