//! Predicts which events a PMU can count at once, and packs many events into few groups.
//!
//! [`PmuModel`] mirrors what the PMU's driver knows about its counters, [`assign`] how the driver
//! hands them out, and [`running_shares`] how the kernel rotates groups that do not fit together.
//! [`pack`] searches with these for a good grouping. All of it is arithmetic on facts that the
//! caller gathered: nothing here reads a file or opens an event.
//!
//! Kernel functions and tables are cited by their names in Linux 7.3.

mod assignment;
mod constraint;
mod counter;
mod drivers;
mod facts;
mod load;
mod model;
mod packing;
mod processor;
mod rotation;
mod search;
#[cfg(test)]
mod tests;

pub use assignment::{assign, run_together};
pub use constraint::{Constraint, EventCode, EventFacts, share_smt_limit};
pub use counter::Counter;
pub use facts::PmuFacts;
pub use model::{PmuModel, ProbeMethod};
pub use packing::{Packing, Strategy, pack};
pub use processor::Processor;
pub use rotation::{GroupDemand, running_shares};
