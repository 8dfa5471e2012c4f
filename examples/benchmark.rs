//! A criterion benchmark that measures an event in place of the time.
//!
//! ```sh
//! cargo run --release --features criterion --example benchmark -- --bench
//! ```
//!
//! `EVENT=page-faults` chooses another event, as a machine without a hardware PMU needs.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use evstat::EventMeasurement;

/// Large enough that the allocator maps fresh pages each time.
const LENGTH: usize = 64 << 20;

fn main() -> Result<(), evstat::Error> {
    let event = std::env::var("EVENT").unwrap_or_else(|_| "instructions".to_owned());
    let mut criterion = Criterion::default()
        .with_measurement(EventMeasurement::open(&event)?)
        .sample_size(10)
        .configure_from_args();

    let mut group = criterion.benchmark_group("allocate");
    group.throughput(Throughput::Elements(LENGTH as u64 / 4096));
    group.bench_function("zeros", |b| b.iter(|| vec![black_box(0_u8); LENGTH]));
    group.bench_function("ones", |b| b.iter(|| vec![black_box(1_u8); LENGTH]));
    group.finish();

    criterion.final_summary();
    Ok(())
}
