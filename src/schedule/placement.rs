//! Puts events on counters the way the kernel does: those with the fewest choices first, each on
//! the first counter that is free, and never a second attempt.

use std::fmt;

use super::demand::{Constraint, Counter, CounterSet, Register};
use super::hardware::Hardware;

/// Why a group cannot be counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Misfit {
    /// The first member that does not fit beside those before it.
    pub member: usize,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reason(Shortage);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shortage {
    Counters(Constraint),
    Register(Register),
    SlotsLeader,
    Watchdog,
}

impl Misfit {
    /// The kernel checks a new group against an empty PMU, so it opens this one and never runs it.
    pub fn only_beside_watchdog(&self) -> bool {
        self.reason.0 == Shortage::Watchdog
    }
}

impl Hardware {
    /// The counter that each member gets when the group has the PMU to itself and the watchdog.
    pub fn place(&self, group: &[Constraint]) -> Result<Vec<Counter>, Misfit> {
        let misfit = |member, shortage| Misfit {
            member,
            reason: Reason(shortage),
        };
        for member in 0..group.len() {
            if let Some(shortage) = refusal(&group[..member], group[member]) {
                return Err(misfit(member, shortage));
            }
        }
        let mut all: Vec<Constraint> = self.watchdog().into_iter().collect();
        let held = all.len();
        let mut counters = Vec::new();
        for (member, &demand) in group.iter().enumerate() {
            all.push(demand);
            counters = vec![Counter::SLOTS; all.len()];
            if !assign(&all, |index, counter| counters[index] = counter) {
                return Err(misfit(member, Shortage::Watchdog));
            }
        }
        Ok(counters.into_iter().skip(held).collect())
    }
}

/// Why the kernel would refuse to add `newcomer` to a group that it has accepted.
fn refusal(accepted: &[Constraint], newcomer: Constraint) -> Option<Shortage> {
    if newcomer.needs_slots() && !accepted.first().is_some_and(Constraint::is_slots) {
        return Some(Shortage::SlotsLeader);
    }
    let group = [accepted, &[newcomer]].concat();
    match overbooked_register(&group) {
        Some(register) => Some(Shortage::Register(register)),
        None => (!assign(&group, |_, _| ())).then_some(Shortage::Counters(newcomer)),
    }
}

/// Whether all of these can be on the PMU at once. Allocates nothing.
pub(super) fn fit(demands: &[Constraint]) -> bool {
    demands.len() <= CounterSet::CAPACITY
        && overbooked_register(demands).is_none()
        && assign(demands, |_, _| ())
}

fn overbooked_register(demands: &[Constraint]) -> Option<Register> {
    let settings = || demands.iter().filter_map(|demand| demand.setting);
    let distinct = || {
        let firsts = settings()
            .enumerate()
            .filter(|&(seen, new)| settings().take(seen).all(|old| old != new));
        firsts.map(|(_, setting)| setting.register)
    };
    settings()
        .map(|setting| setting.register)
        .find(|&register| distinct().filter(|&other| other == register).count() > register.copies())
}

/// Tells `placed` of each index and its counter; false if an event finds none.
fn assign(demands: &[Constraint], mut placed: impl FnMut(usize, Counter)) -> bool {
    // Bit n: some event has n choices. Walking the bits sorts the events stably and in place.
    let mut choices = demands
        .iter()
        .fold(0_u64, |bits, demand| bits | (1 << demand.counters.len()));
    let mut taken = CounterSet::default();
    while choices != 0 {
        let fewest = choices.trailing_zeros() as u8;
        choices &= choices - 1;
        for (index, demand) in demands
            .iter()
            .enumerate()
            .filter(|(_, demand)| demand.counters.len() == fewest)
        {
            let Some(counter) = demand.counters.without(taken).preferred() else {
                return false;
            };
            taken = taken
                | Constraint {
                    counters: counter.into(),
                    ..*demand
                }
                .reach();
            placed(index, counter);
        }
    }
    true
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.reason.fmt(f)
    }
}

/// A clause about the event, to follow its name and a colon.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Shortage::Counters(demand) => describe_counters(demand, f),
            Shortage::Register(register) => {
                let name = register.name();
                match register.copies() {
                    1 => write!(
                        f,
                        "it needs the {name} register, which another member sets to a different value"
                    ),
                    n => write!(
                        f,
                        "it needs one of the {n} {name} registers, which other members set to different values"
                    ),
                }
            }
            Shortage::SlotsLeader => {
                f.write_str("a topdown event needs `slots` as the first event of its group")
            }
            Shortage::Watchdog => {
                f.write_str("it needs one more counter than the NMI watchdog leaves free")
            }
        }
    }
}

fn describe_counters(demand: Constraint, f: &mut fmt::Formatter) -> fmt::Result {
    let names: Vec<String> = demand
        .counters
        .iter()
        .map(|counter| counter.to_string())
        .collect();
    match names.as_slice() {
        [] => f.write_str("this PMU has none of the counters that can count it"),
        _ if demand.needs_slots() => f.write_str("the group already has this topdown event"),
        _ if demand.paired => {
            f.write_str("it takes two adjacent counters, and the group leaves too few")
        }
        [only] => write!(
            f,
            "it can use only counter {only}, which the rest of the group needs"
        ),
        _ => write!(
            f,
            "the rest of the group needs all {} counters that it can use ({})",
            names.len(),
            names.join(", ")
        ),
    }
}
