//! A PMU's files, one a line.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| evstat::fuzzing::sysfs(&evstat_fuzz::SEED, bytes));
