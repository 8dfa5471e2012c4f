//! Runs the target of `src/fuzzing` that `FUZZ_TARGET` names. One program for all saves linking.

#![no_main]

use std::sync::LazyLock;

use evstat::fuzzing::{FuzzTarget, TARGETS};

static TARGET: LazyLock<FuzzTarget> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.into_iter().find(|(name, _)| *name == wanted);
    target.expect("FUZZ_TARGET names a directory of tools/fuzz/seeds")
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| (TARGET.1)(bytes));
