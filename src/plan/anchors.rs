//! Chooses each metric's anchor: the input beside whose row the report prints it.
//!
//! A reader takes a metric to be about the event on its line. So the anchor is an event that the
//! metric rises with, never one that it subtracts or divides by: `1 - frontend / slots` stands
//! beside `slots`.

use crate::expr::{Operator, Program, Step};

/// How a formula's value depends on one use of an input.
#[derive(Clone, Copy)]
struct InputUse {
    input: usize,
    /// Whether the value rises with the count, as far as signs and divisions tell.
    rises: bool,
}

/// The input of `program` to print it beside; `None` if it reads no event.
///
/// An uncore input comes before all others, because the metric has a value only where that counts.
pub(super) fn choose(program: &Program, is_uncore: impl Fn(usize) -> bool) -> Option<usize> {
    let mut uses = input_uses(program);
    if uses.iter().any(|used| is_uncore(used.input)) {
        uses.retain(|used| is_uncore(used.input));
    }

    // The numerator that a formula starts with is its subject, even if it is in the divisor too.
    let first = *uses.first()?;
    if first.rises {
        return Some(first.input);
    }

    let mut falling: Vec<usize> = Vec::new();
    falling.extend(
        uses.iter()
            .filter(|used| !used.rises)
            .map(|used| used.input),
    );
    falling.sort_unstable();
    let only_rising = uses
        .iter()
        .find(|used| falling.binary_search(&used.input).is_err());
    let chosen = only_rising.or_else(|| uses.iter().find(|used| used.rises));
    Some(chosen.unwrap_or(&first).input)
}

/// Every use of an input, in the order of the formula's text.
fn input_uses(program: &Program) -> Vec<InputUse> {
    let mut uses = Vec::new();

    // Walking postfix steps backwards meets each operator before its operands, the last one first.
    // The stack holds the direction of each operand that is still to come.
    let mut pending = vec![true];
    for step in program.steps().iter().rev() {
        let rises = pending.pop().unwrap_or(true);
        match *step {
            Step::Apply(Operator::Subtract | Operator::Divide | Operator::Ratio) => {
                pending.extend([rises, !rises]);
            }
            _ => pending.extend(std::iter::repeat_n(rises, step.arity())),
        }
        uses.extend(step.input().map(|input| InputUse { input, rises }));
    }

    uses.reverse();
    uses
}
