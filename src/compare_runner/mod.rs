//! The front end of `evstat compare`: gathers the runs of commands or recordings for
//! [`crate::compare`], and adds the notes that depend on where the runs came from.

mod commands;
mod criteria;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod outputs;
mod parameters;
mod recordings;
mod rounds;
mod runner;
mod shell_words;
#[cfg(test)]
mod tests;

pub use commands::TypedCommands;
pub use criteria::Criteria;
pub use outputs::{CompareOutputConfig, CompareOutputs, ComparisonFormat};
pub use parameters::Parameter;
pub use recordings::compare_recordings;
pub use rounds::Rounds;
pub use runner::{CompareRunner, RunnerConfig};
