//! A formula as postfix steps. Constants are folded while compiling, so the side of a condition
//! that this machine never takes is never looked at, and its events need not exist.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::{Expr, Operator, Query};
use crate::diag::{Diagnostic, Result};

/// The largest vendor metric has about 10,000 steps once its references are inlined.
const MAX_PROGRAM_LENGTH: usize = 200_000;

/// Recordings store these names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Constant(f64),
    /// NaN, which JSON cannot hold.
    Undefined,
    /// Seconds for which counting was on.
    Elapsed,
    Count(usize),
    /// How many PMUs feed that input.
    Sources(usize),
    /// How many CPUs or threads feed that input.
    Summed(usize),
    /// The nanoseconds for which that input was enabled.
    Enabled(usize),
    Apply(Operator),
    /// Takes `then`, `condition` and `otherwise` off the stack.
    Choose,
}

/// A plain ratio, as most are, needs no memory of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program(SmallVec<[Step; 3]>);

/// Gives the names in a formula their meaning.
pub trait Scope {
    fn name(&mut self, name: &str) -> Result<Program>;
    fn literal(&mut self, literal: &str) -> Result<f64>;
    fn query(&mut self, query: Query, name: &str) -> Result<Program>;
}

/// What a running program reads. A count that is missing is NaN.
pub trait Inputs {
    fn elapsed(&self) -> f64;
    fn count(&self, input: usize) -> f64;
    fn sources(&self, input: usize) -> f64;
    fn summed(&self, input: usize) -> f64;
    fn enabled(&self, input: usize) -> f64;
}

impl Step {
    fn input(&mut self) -> Option<&mut usize> {
        match self {
            Self::Count(input)
            | Self::Sources(input)
            | Self::Summed(input)
            | Self::Enabled(input) => Some(input),
            _ => None,
        }
    }
}

impl From<Step> for Program {
    fn from(step: Step) -> Self {
        Self(smallvec![step])
    }
}

impl From<f64> for Program {
    fn from(value: f64) -> Self {
        if value.is_finite() {
            Step::Constant(value)
        } else {
            Step::Undefined
        }
        .into()
    }
}

impl Program {
    pub fn compile(expr: &Expr, scope: &mut impl Scope) -> Result<Self> {
        let program = match expr {
            Expr::Number(value) => Self::from(*value),
            Expr::Name(name) => scope.name(name)?,
            Expr::Literal(literal) => scope.literal(literal)?.into(),
            Expr::Query(query, name) => scope.query(*query, name)?,
            Expr::Binary(operator, left, right) => {
                let left = Self::compile(left, scope)?;
                match left.decides(*operator) {
                    Some(value) => value.into(),
                    None => left.combine(*operator, Self::compile(right, scope)?),
                }
            }
            Expr::Choice {
                then,
                condition,
                otherwise,
            } => Self::choice(then, condition, otherwise, scope)?,
        };
        if program.0.len() > MAX_PROGRAM_LENGTH {
            return Err(Diagnostic::new(format!(
                "the formula expands to more than {MAX_PROGRAM_LENGTH} steps"
            )));
        }
        Ok(program)
    }

    fn choice(
        then: &Expr,
        condition: &Expr,
        otherwise: &Expr,
        scope: &mut impl Scope,
    ) -> Result<Self> {
        let condition = Self::compile(condition, scope)?;
        if let Some(value) = condition.constant() {
            return Self::compile(if value != 0.0 { then } else { otherwise }, scope);
        }
        let (then, otherwise) = (
            Self::compile(then, scope)?,
            Self::compile(otherwise, scope)?,
        );
        Ok(Self(
            [&then.0[..], &condition.0, &otherwise.0, &[Step::Choose]]
                .concat()
                .into(),
        ))
    }

    pub fn combine(mut self, operator: Operator, right: Self) -> Self {
        if let (Some(a), Some(b)) = (self.constant(), right.constant()) {
            return operator.apply(a, b).into();
        }
        if let Some(value) = right.decides(operator) {
            return value.into();
        }
        self.0.extend_from_slice(&right.0);
        self.0.push(Step::Apply(operator));
        self
    }

    fn constant(&self) -> Option<f64> {
        match self.0[..] {
            [Step::Constant(value)] => Some(value),
            _ => None,
        }
    }

    /// The result of a logical operator, if this operand alone settles it.
    fn decides(&self, operator: Operator) -> Option<f64> {
        match (operator, self.constant()? != 0.0) {
            (Operator::And, false) => Some(0.0),
            (Operator::Or, true) => Some(1.0),
            _ => None,
        }
    }

    pub fn uses_elapsed(&self) -> bool {
        self.0.contains(&Step::Elapsed)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Every use of an input, in order.
    pub fn inputs(&self) -> impl Iterator<Item = usize> + '_ {
        self.0
            .iter()
            .filter_map(|&(mut step)| step.input().copied())
    }

    /// Replaces each count for which `stand_in` has another step.
    pub fn replace_counts(&mut self, stand_in: impl Fn(usize) -> Option<Step>) {
        for step in &mut self.0 {
            if let Step::Count(input) = *step {
                *step = stand_in(input).unwrap_or(*step);
            }
        }
    }

    /// With `d_ratio`, which makes a 0 out of no counts at all.
    pub fn hides_zero_divisors(&self) -> bool {
        self.0.contains(&Step::Apply(Operator::Ratio))
    }

    pub fn renumber_inputs(&mut self, mut renumber: impl FnMut(usize) -> usize) {
        for input in self.0.iter_mut().filter_map(Step::input) {
            *input = renumber(*input);
        }
    }

    /// Whether a program read from a file leaves one value and stays within `inputs`.
    pub fn is_sound(&self, inputs: usize) -> bool {
        let depth_after = |depth: usize, mut step: Step| match step {
            Step::Apply(_) => (depth >= 2).then(|| depth - 1),
            Step::Choose => (depth >= 3).then(|| depth - 2),
            _ => step
                .input()
                .is_none_or(|input| *input < inputs)
                .then_some(depth + 1),
        };
        self.0.iter().copied().try_fold(0, depth_after) == Some(1)
    }

    /// `stack` is scratch space, lent so that a tick allocates nothing.
    #[inline]
    pub fn evaluate(&self, inputs: &impl Inputs, stack: &mut Vec<f64>) -> f64 {
        // Every row may carry a comment, and nearly all of those are one count over another.
        if let [Step::Count(left), Step::Count(right), Step::Apply(operator)] = self.0[..] {
            return operator.apply(inputs.count(left), inputs.count(right));
        }
        let pop = |stack: &mut Vec<f64>| stack.pop().unwrap_or(f64::NAN);
        for step in &self.0 {
            let value = match *step {
                Step::Constant(value) => value,
                Step::Undefined => f64::NAN,
                Step::Elapsed => inputs.elapsed(),
                Step::Count(input) => inputs.count(input),
                Step::Sources(input) => inputs.sources(input),
                Step::Summed(input) => inputs.summed(input),
                Step::Enabled(input) => inputs.enabled(input),
                Step::Apply(operator) => {
                    let right = pop(stack);
                    operator.apply(pop(stack), right)
                }
                Step::Choose => match (pop(stack), pop(stack), pop(stack)) {
                    (_, condition, _) if condition.is_nan() => f64::NAN,
                    (otherwise, 0.0, _) => otherwise,
                    (_, _, then) => then,
                },
            };
            stack.push(value);
        }
        pop(stack)
    }
}
