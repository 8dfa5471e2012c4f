//! Seeded workloads for the simulated kernel: event rates that change from turn to turn.

use std::time::Duration;

use super::simulator::{CYCLES, INSTRUCTIONS, Moment, TURN};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Load {
    /// Every rate jitters by up to 30% in each turn, as it does in the other loads.
    Steady,
    /// In each phase, of 25 turns on average, every event has a rate of its own, from half to twice its mean.
    Phased,
    /// All events together: busy for 5 turns on average, then at a twentieth of the rates for 10.
    Bursty,
}

pub struct Trace {
    load: Load,
    seed: u64,
    /// By turn: the number of the phase or burst.
    stretches: Vec<u64>,
}

/// A number from 0 to 1 that depends on nothing but its arguments.
fn chance(seed: u64, code: u64, index: u64) -> f64 {
    // Neighbouring seeds give related first numbers, so the first only seeds the second.
    fastrand::Rng::with_seed(seed ^ code.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ index << 20)
        .fork()
        .f64()
}

impl Trace {
    pub fn new(load: Load, seed: u64, length: Duration) -> Self {
        let (mut random, mut stretch) = (fastrand::Rng::with_seed(seed), 0);
        let next = |_| {
            let mean_turns = match load {
                Load::Bursty if stretch % 2 == 0 => 5,
                Load::Bursty => 10,
                Load::Steady | Load::Phased => 25,
            };
            stretch += u64::from(random.u32(..mean_turns) == 0);
            stretch
        };
        let stretches = (0..=length.as_nanos() / TURN.as_nanos())
            .map(next)
            .collect();
        Self {
            load,
            seed: random.u64(..),
            stretches,
        }
    }

    pub fn rate(&self, Moment { code, time, .. }: Moment) -> u64 {
        let turn = (time.as_nanos() / TURN.as_nanos()) as usize;
        let mean = match code {
            CYCLES | INSTRUCTIONS => 3e6,
            _ => 1e4 * (1 + code % 61) as f64,
        };
        let level = match (self.load, self.stretches[turn]) {
            (Load::Phased, phase) => 0.5 * 4_f64.powf(chance(!self.seed, code, phase)),
            (Load::Bursty, stretch) if stretch % 2 == 1 => 0.05,
            _ => 1.0,
        };
        (mean * level * (0.7 + 0.6 * chance(self.seed, code, turn as u64))) as u64
    }
}
