//! One entry of an x86 driver's table of constraints.

/// Restricts a range of events to some general counters, like `EVENT_CONSTRAINT_RANGE`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct CounterRule {
    /// The bits of `config` that are compared.
    compared: u16,
    first: u16,
    last: u16,
    counters: u16,
}

/// The rule for one event select, with any unit mask.
pub(super) const fn event(code: u16, counters: u16) -> CounterRule {
    events(code, code, counters)
}

/// The rule for the event selects from `first` to `last`, with any unit mask.
pub(super) const fn events(first: u16, last: u16, counters: u16) -> CounterRule {
    CounterRule {
        compared: 0xff,
        first,
        last,
        counters,
    }
}

/// The rule for the events whose `compared` bits equal `code`.
pub(super) const fn masked(code: u16, compared: u16, counters: u16) -> CounterRule {
    CounterRule {
        compared,
        ..event(code, counters)
    }
}

/// The rule for one unit mask and event select, written as `0xUUEE`.
pub(super) const fn subevent(code: u16, counters: u16) -> CounterRule {
    masked(code, 0xffff, counters)
}

/// The mask of the counters that the first matching rule allows (`constraint_match`).
pub(super) fn allowed_counters(rules: &[CounterRule], config: u64) -> u32 {
    let matches =
        |rule: &&CounterRule| (rule.first..=rule.last).contains(&(config as u16 & rule.compared));
    rules
        .iter()
        .find(matches)
        .map_or(u32::MAX, |rule| rule.counters.into())
}
