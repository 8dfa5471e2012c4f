//! From snapshots to rows: subtract, scale, group by a key, evaluate metrics.
//!
//! This module sees only the stream, which is why a recording reports exactly as the live run did.
//! Start at [`Aggregator`].

mod aggregator;
mod binding;
mod evaluate;
mod extremes;
mod frame;
mod grouping;
mod history;
mod layout;
mod measure;
mod measurement;
mod modifiers;
mod pivot;
mod place;
mod ranking;
mod rates;
mod readings;
mod regions;
mod remainder;
mod rows;
mod runs;
mod slices;
mod sum;
#[cfg(test)]
mod tests;
mod timeline;
mod trends;
mod view;

pub use aggregator::Aggregator;
pub use extremes::ExtremesByMeasure;
pub use frame::*;
pub use history::History;
pub use measure::{Measure, MeasureKind, Position};
pub use measurement::{ErrorBar, Measurement, Value};
pub use modifiers::{modifiers_agree, split_modifiers};
pub use rates::rate_unit;
pub use regions::Regions;
pub use runs::Runs;
pub use timeline::{Point, Timeline, Track};
#[cfg(test)]
pub use trends::TrendPoint;
pub use trends::{Trend, TrendKind, Trends};
pub use view::{Ranking, View};

pub use crate::stream::Level;
