//! Recordings: replayed in every format.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| evstat::fuzzing::recording(bytes));
