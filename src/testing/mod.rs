//! What the unit tests share.

mod capture;
mod loads;
#[path = "../../tests/program/support/machine.rs"]
pub mod machine;
mod scenario;
mod scenarios;
mod simulator;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// Checks a property on the same few hundred cases every time.
pub fn seeded<S: Strategy>(cases: S, property: impl Fn(S::Value)) {
    let config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&cases, |case| {
        property(case);
        Ok(())
    });
    outcome.unwrap();
}
