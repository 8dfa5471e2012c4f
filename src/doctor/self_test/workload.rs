//! The work that the self-test counts. evstat runs itself as the command that does it.

use std::fmt;
use std::hint::black_box;
use std::io;
use std::num::NonZeroU64;
use std::str::FromStr;
use std::time::{Duration, Instant};

use crate::sys::known_work::{COUNT_DOWN, touch_pages};

/// Long enough for some dozens of turns on the counters.
const LOOP_TIME: Duration = Duration::from_millis(300);
const CALIBRATION_ROUNDS: NonZeroU64 = NonZeroU64::new(2_000_000).unwrap();

/// No cache has shorter lines.
const CACHE_LINE: usize = 64;

/// Work of known cost. Its text form is the value of `doctor --workload`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Workload {
    /// This many rounds of two instructions, one of them a branch.
    Loop(u64),
    /// A page fault on each of this many pages.
    Faults(usize),
    /// Fills a buffer, and then reads it from end to end in each pass.
    Read { bytes: usize, passes: usize },
    /// Nothing, for this many milliseconds.
    Sleep(u64),
}

impl Workload {
    /// Does the work on the calling thread.
    pub fn run(self) -> io::Result<()> {
        match self {
            Self::Loop(rounds) => {
                let count_down = COUNT_DOWN.ok_or(io::ErrorKind::Unsupported)?;
                if let Some(rounds) = NonZeroU64::new(rounds) {
                    count_down(rounds);
                }
            }
            Self::Faults(0) => {}
            Self::Faults(pages) => touch_pages(pages)?,
            Self::Read { bytes, passes } => read_buffer(bytes, passes)?,
            Self::Sleep(milliseconds) => std::thread::sleep(Duration::from_millis(milliseconds)),
        }
        Ok(())
    }
}

fn read_buffer(bytes: usize, passes: usize) -> io::Result<()> {
    // Pages that were never written would all be the kernel's one page of zeros.
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(bytes)?;
    buffer.resize(bytes, 1_u8);

    for _ in 0..passes {
        for &byte in black_box(&buffer).iter().step_by(CACHE_LINE) {
            black_box(byte);
        }
    }
    Ok(())
}

/// How many rounds of the loop take `LOOP_TIME` on this CPU; `None` if there is no loop for it.
pub(super) fn loop_rounds() -> Option<u64> {
    let count_down = COUNT_DOWN?;
    let time_once = |_| {
        let start = Instant::now();
        count_down(CALIBRATION_ROUNDS);
        start.elapsed()
    };

    // The shortest of several is one that was not preempted. A coarse clock may show no time at all.
    let shortest = (0..5).map(time_once).min()?;
    let factor = LOOP_TIME.div_duration_f64(shortest).clamp(1.0, 1000.0);
    Some(CALIBRATION_ROUNDS.get() * factor as u64)
}

impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Loop(rounds) => write!(out, "loop:{rounds}"),
            Self::Faults(pages) => write!(out, "faults:{pages}"),
            Self::Read { bytes, passes } => write!(out, "read:{bytes}:{passes}"),
            Self::Sleep(milliseconds) => write!(out, "sleep:{milliseconds}"),
        }
    }
}

impl FromStr for Workload {
    type Err = Box<dyn std::error::Error + Send + Sync>;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.split(':').collect::<Vec<_>>()[..] {
            ["loop", rounds] => Self::Loop(rounds.parse()?),
            ["faults", pages] => Self::Faults(pages.parse()?),
            ["read", bytes, passes] => Self::Read {
                bytes: bytes.parse()?,
                passes: passes.parse()?,
            },
            ["sleep", milliseconds] => Self::Sleep(milliseconds.parse()?),
            _ => return Err("expected loop:N, faults:N, read:BYTES:PASSES or sleep:MS".into()),
        })
    }
}
