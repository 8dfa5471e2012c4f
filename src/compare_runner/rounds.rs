//! How many rounds a comparison has, and in which order the commands run within each.

use std::time::Duration;

use crate::compare::MIN_RUNS;

/// However small or large a budget is, it gives this many rounds at the least and at the most.
const MIN_ROUNDS: u64 = 10;
const MAX_ROUNDS: u64 = 100_000;

/// When a comparison ends.
#[derive(Clone, Copy, Debug)]
pub enum Rounds {
    /// After this many rounds.
    Exactly(u64),
    /// When the time is used up.
    Budget(Duration),
    /// When a signal comes.
    UntilInterrupted,
}

impl Rounds {
    /// How many rounds there will be, as far as can be told once `done` have taken `elapsed`.
    pub(super) fn expected(self, done: u64, elapsed: Duration) -> Option<u64> {
        match self {
            Self::Exactly(rounds) => Some(rounds),
            Self::UntilInterrupted => None,
            Self::Budget(budget) => {
                let affordable = budget.div_duration_f64(elapsed) * done as f64;
                Some((affordable as u64).clamp(MIN_ROUNDS, MAX_ROUNDS))
            }
        }
    }
}

/// Draws a random order for each round. The test of the rounds' differences rests on that: neither a
/// drifting machine nor a cache that one run leaves warm for the next can then favour a command.
pub struct RoundOrder {
    random: fastrand::Rng,
    previous: Vec<usize>,
    /// How many rounds in a row have had the `previous` order.
    repeats: usize,
}

impl RoundOrder {
    /// Orders that are drawn from `random`.
    pub fn new(random: fastrand::Rng) -> Self {
        Self {
            random,
            previous: Vec::new(),
            repeats: 0,
        }
    }

    /// Puts `jobs` in the order of the next round.
    pub fn arrange(&mut self, jobs: &mut [usize]) {
        self.random.shuffle(jobs);

        // If one order held for all of a short comparison, an effect of going first could not be
        // told from a difference between the commands.
        if self.previous == jobs && self.repeats + 1 == MIN_RUNS {
            jobs.reverse();
        }

        if self.previous == jobs {
            self.repeats += 1;
        } else {
            self.previous = jobs.to_vec();
            self.repeats = 1;
        }
    }
}
