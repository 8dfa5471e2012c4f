//! Which events a PMU can count at once, and how to group many so that few turns are needed.
//!
//! Everything here is arithmetic on facts that the caller gathered: nothing reads or opens anything.

mod demand;
mod hardware;
mod intel;
mod load;
mod pieces;
mod placement;
mod rotation;
mod search;
#[cfg(test)]
mod tests;

pub use demand::{Code, Constraint, Counter, EventFacts};
pub use hardware::{Hardware, PmuFacts, Vendor};
pub use pieces::{Packing, Strategy, pack};

pub use rotation::GroupDemand;
