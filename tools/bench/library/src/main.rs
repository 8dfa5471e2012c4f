//! What the library costs, beside the `perf-event` crate on the same software events.
//!
//! The two take turns in short batches, so that both see the same load, and the medians are compared.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use perf_event::events::Software;
use perf_event::{Builder, Group};

const EVENTS: [(&str, Software); 4] = [
    ("task-clock", Software::TASK_CLOCK),
    ("page-faults", Software::PAGE_FAULTS),
    ("context-switches", Software::CONTEXT_SWITCHES),
    ("cpu-migrations", Software::CPU_MIGRATIONS),
];
const BATCHES: usize = 1001;

/// The nanoseconds for each of `calls` calls of `work`.
fn time(calls: u32, mut work: impl FnMut()) -> f64 {
    let start = Instant::now();
    for _ in 0..calls {
        work();
    }
    start.elapsed().as_nanos() as f64 / f64::from(calls)
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn compare_readings(events: &[(&str, Software)]) -> Result<(), Box<dyn Error>> {
    let names: Vec<&str> = events.iter().map(|(name, _)| *name).collect();
    let counters = evstat::Counters::open(&names.join(","))?;

    let mut group = Group::new()?;
    let mut members = Vec::new();
    for (_, event) in events {
        members.push(Builder::new().group(&mut group).kind(*event).build()?);
    }
    group.enable()?;

    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..BATCHES {
        ours.push(time(200, || _ = black_box(counters.measure(|| ()))));
        theirs.push(time(200, || _ = black_box((group.read(), group.read()))));
    }

    let (ours, theirs) = (median(ours), median(theirs));
    println!(
        "{} events: measure {ours:.0} ns, perf-event's two group reads {theirs:.0} ns, ratio {:.2}",
        events.len(),
        ours / theirs
    );
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    // Under `evstat --regions`, this gives the cost of a region's two marks.
    let is_marking = std::env::var_os("EVSTAT_SOCKET").is_some();
    let calls = if is_marking { 10 } else { 10_000 };
    let batches = (0..BATCHES).map(|_| time(calls, || drop(evstat::region(black_box("empty")))));
    println!("a region: {:.2} ns", median(batches.collect()));

    if !is_marking {
        for count in [1, 2, 4] {
            compare_readings(&EVENTS[..count])?;
        }
    }
    Ok(())
}
