//! Event specs: parsed, resolved and planned.
#![no_main]

libfuzzer_sys::fuzz_target!(|spec: &str| evstat::fuzzing::spec(&evstat_fuzz::SEED, spec));
