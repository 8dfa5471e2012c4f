//! Formulas, one a line: parsed, compiled and planned.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| evstat::fuzzing::formulas(&evstat_fuzz::SEED, text));
