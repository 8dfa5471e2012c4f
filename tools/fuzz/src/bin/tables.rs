//! Every kind of table file, and an index.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| evstat::fuzzing::tables(bytes));
