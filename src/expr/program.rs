//! A formula compiled to postfix steps for a stack machine.
//!
//! Constants are folded while compiling. The branch of a condition that this machine never takes
//! is not compiled at all, so its events need not exist.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::ast::{Expr, NameFunction, Operator};
use crate::diag::{Diagnostic, Result};

/// The largest vendor metric has about 10,000 steps once the metrics that it names are inlined.
const MAX_PROGRAM_LENGTH: usize = 200_000;

/// One instruction of a [`Program`]. Each pushes one value. A `usize` is the index of an input.
///
/// Recordings store the variants by name, so a name never changes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Constant(f64),
    /// The constant NaN, which JSON cannot hold.
    Undefined,
    /// A constant that was guessed, and that makes the result an estimate.
    Assumed(f64),
    /// How many of a unit the row spans, and how many the whole machine has.
    RowSize(TopologyUnit, u32),
    /// The seconds for which counting was enabled: `duration_time`.
    Elapsed,
    /// The input's count.
    Count(usize),
    /// The number of PMUs that are summed into the input.
    Sources(usize),
    /// The number of CPUs or threads that are summed into the input.
    Summed(usize),
    /// The input's `time_enabled`, in nanoseconds.
    Enabled(usize),
    /// Pops the right operand and then the left one.
    Apply(Operator),
    /// Pops `otherwise`, `condition` and `then`.
    Choose,
}

/// What `#num_cpus`, `#num_cores`, `#num_dies` and `#num_packages` count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TopologyUnit {
    Cpu,
    Core,
    Die,
    Package,
}

impl Step {
    fn input_mut(&mut self) -> Option<&mut usize> {
        match self {
            Self::Count(input)
            | Self::Sources(input)
            | Self::Summed(input)
            | Self::Enabled(input) => Some(input),
            _ => None,
        }
    }

    /// The input that the step reads, if it reads one.
    pub fn input(mut self) -> Option<usize> {
        self.input_mut().copied()
    }

    /// How many values the step pops.
    pub fn arity(self) -> usize {
        match self {
            Self::Apply(_) => 2,
            Self::Choose => 3,
            _ => 0,
        }
    }
}

/// What the compiler asks about the names in a formula.
pub trait SymbolTable {
    /// The program that computes an event or another metric.
    fn name(&mut self, name: &str) -> Result<Program>;
    /// The program that computes `#literal`.
    fn literal(&mut self, literal: &str) -> Result<Program>;
    /// The program that computes `function(name)`.
    fn call(&mut self, function: NameFunction, name: &str) -> Result<Program>;
}

/// The values that a running program reads, as its [`Step`]s describe them. A missing one is NaN.
pub trait Inputs {
    /// See [`Step::Elapsed`].
    fn elapsed(&self) -> f64;
    /// See [`Step::RowSize`]. `None` if the row spans the whole machine.
    fn row_size(&self, _unit: TopologyUnit) -> Option<u32> {
        None
    }
    /// See [`Step::Count`].
    fn count(&self, input: usize) -> f64;
    /// See [`Step::Sources`].
    fn sources(&self, input: usize) -> f64;
    /// See [`Step::Summed`].
    fn summed(&self, input: usize) -> f64;
    /// See [`Step::Enabled`].
    fn enabled(&self, input: usize) -> f64;
}

/// A compiled formula. It holds no names, so a recording can be evaluated on any machine.
///
/// The three steps of a `#` comment are held inline, as a tick runs one for nearly every row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program(SmallVec<[Step; 3]>);

impl From<Step> for Program {
    fn from(step: Step) -> Self {
        Self(smallvec![step])
    }
}

impl From<f64> for Program {
    fn from(value: f64) -> Self {
        if value.is_finite() {
            Step::Constant(value).into()
        } else {
            Step::Undefined.into()
        }
    }
}

impl Program {
    /// Compiles `expr`, asking `symbols` what its names mean.
    pub fn compile(expr: &Expr, symbols: &mut impl SymbolTable) -> Result<Self> {
        Self::compile_node(expr, symbols, false)
    }

    /// Compiles one node and its operands.
    ///
    /// A condition decides which events are opened, before there are rows. So if the node is
    /// `in_condition`, `#num_packages` and its kind are those of the whole machine.
    fn compile_node(
        expr: &Expr,
        symbols: &mut impl SymbolTable,
        in_condition: bool,
    ) -> Result<Self> {
        let program = match expr {
            Expr::Number(value) => Self::from(*value),
            Expr::Name(name) => symbols.name(name)?,
            Expr::Literal(literal) => {
                let program = symbols.literal(literal)?;
                match program.0[..] {
                    [Step::RowSize(_, whole)] if in_condition => f64::from(whole).into(),
                    _ => program,
                }
            }
            Expr::Call(function, name) => symbols.call(*function, name)?,
            Expr::Binary(operator, left, right) => {
                let left = Self::compile_node(left, symbols, in_condition)?;
                match left.short_circuit(*operator) {
                    Some(value) => value.into(),
                    None => {
                        left.combine(*operator, Self::compile_node(right, symbols, in_condition)?)
                    }
                }
            }
            Expr::Conditional {
                then,
                condition,
                otherwise,
            } => Self::compile_conditional(then, condition, otherwise, symbols, in_condition)?,
        };

        if program.len() > MAX_PROGRAM_LENGTH {
            return Err(Diagnostic::new(format!(
                "the formula expands to more than {MAX_PROGRAM_LENGTH} steps"
            )));
        }
        Ok(program)
    }

    fn compile_conditional(
        then: &Expr,
        condition: &Expr,
        otherwise: &Expr,
        symbols: &mut impl SymbolTable,
        in_condition: bool,
    ) -> Result<Self> {
        let condition = Self::compile_node(condition, symbols, true)?;
        if let Some(value) = condition.constant() {
            let taken = if value != 0.0 { then } else { otherwise };
            return Self::compile_node(taken, symbols, in_condition);
        }

        let mut steps = Self::compile_node(then, symbols, in_condition)?.0;
        steps.extend(condition.0);
        steps.extend(Self::compile_node(otherwise, symbols, in_condition)?.0);
        steps.push(Step::Choose);
        Ok(Self(steps))
    }

    /// The program for `self operator right`, folded to a constant where that is possible.
    pub fn combine(mut self, operator: Operator, right: Self) -> Self {
        if let (Some(a), Some(b)) = (self.constant(), right.constant()) {
            return operator.apply(a, b).into();
        }
        if let Some(value) = right.short_circuit(operator) {
            return value.into();
        }

        self.0.extend(right.0);
        self.0.push(Step::Apply(operator));
        self
    }

    /// The program's value, if it is a constant.
    pub fn constant(&self) -> Option<f64> {
        match self.0[..] {
            [Step::Constant(value)] => Some(value),
            _ => None,
        }
    }

    /// The result of `&` or `|`, if this operand alone decides it.
    fn short_circuit(&self, operator: Operator) -> Option<f64> {
        let is_true = self.constant()? != 0.0;
        match operator {
            Operator::And if !is_true => Some(0.0),
            Operator::Or if is_true => Some(1.0),
            _ => None,
        }
    }

    /// The steps, in postfix order.
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// The number of steps.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the program reads `duration_time`.
    pub fn uses_elapsed(&self) -> bool {
        self.0.contains(&Step::Elapsed)
    }

    /// Whether the program reads `#num_packages` or its kind.
    pub fn uses_row_size(&self) -> bool {
        self.0.iter().any(|step| matches!(step, Step::RowSize(..)))
    }

    /// Whether the program rests on a guessed constant.
    pub fn is_estimate(&self) -> bool {
        self.0.iter().any(|step| matches!(step, Step::Assumed(_)))
    }

    /// Whether the program calls `d_ratio`, which gives 0 even if nothing was counted.
    pub fn hides_zero_divisors(&self) -> bool {
        self.0.contains(&Step::Apply(Operator::Ratio))
    }

    /// The inputs that the program reads, in order and once for each use.
    pub fn inputs(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().filter_map(|step| step.input())
    }

    /// Replaces each [`Step::Count`] for whose input `replacement` gives another step.
    pub fn replace_counts(&mut self, replacement: impl Fn(usize) -> Option<Step>) {
        for step in &mut self.0 {
            if let Step::Count(input) = *step {
                *step = replacement(input).unwrap_or(*step);
            }
        }
    }

    /// Gives every input the index that `renumber` returns for it.
    pub fn renumber_inputs(&mut self, mut renumber: impl FnMut(usize) -> usize) {
        for input in self.0.iter_mut().filter_map(Step::input_mut) {
            *input = renumber(*input);
        }
    }

    /// Whether the program leaves exactly one value and reads only the first `inputs` inputs.
    ///
    /// A program from a recording must pass this check before it is evaluated.
    pub fn is_sound(&self, inputs: usize) -> bool {
        let mut depth = 0;
        for step in &self.0 {
            if depth < step.arity() || step.input().is_some_and(|input| input >= inputs) {
                return false;
            }
            depth = depth - step.arity() + 1;
        }
        depth == 1
    }

    /// Computes the formula's value, which is NaN if it has none.
    ///
    /// `stack` is scratch space that the caller keeps, so that a tick allocates nothing.
    #[inline]
    pub fn evaluate(&self, inputs: &impl Inputs, stack: &mut Vec<f64>) -> f64 {
        use Operator::{Divide, Multiply};
        use Step::{Apply, Constant, Count, Elapsed};

        // Every row may have a `#` comment, and nearly all of those divide a count by another, or
        // by the time.
        match self.0[..] {
            [Count(left), Count(right), Apply(Divide)] => {
                Divide.apply(inputs.count(left), inputs.count(right))
            }
            [
                Count(input),
                Elapsed,
                Constant(unit),
                Apply(Multiply),
                Apply(Divide),
            ] => Divide.apply(inputs.count(input), inputs.elapsed() * unit),
            _ => self.interpret(inputs, stack),
        }
    }

    fn interpret(&self, inputs: &impl Inputs, stack: &mut Vec<f64>) -> f64 {
        let pop = |stack: &mut Vec<f64>| stack.pop().unwrap_or(f64::NAN);
        for step in &self.0 {
            let value = match *step {
                Step::Constant(value) | Step::Assumed(value) => value,
                Step::RowSize(unit, whole) => inputs.row_size(unit).unwrap_or(whole).into(),
                Step::Undefined => f64::NAN,
                Step::Elapsed => inputs.elapsed(),
                Step::Count(input) => inputs.count(input),
                Step::Sources(input) => inputs.sources(input),
                Step::Summed(input) => inputs.summed(input),
                Step::Enabled(input) => inputs.enabled(input),
                Step::Apply(operator) => {
                    let right = pop(stack);
                    let left = pop(stack);
                    operator.apply(left, right)
                }
                Step::Choose => {
                    let otherwise = pop(stack);
                    let condition = pop(stack);
                    let then = pop(stack);
                    choose(condition, then, otherwise)
                }
            };
            stack.push(value);
        }
        pop(stack)
    }
}

fn choose(condition: f64, then: f64, otherwise: f64) -> f64 {
    if condition.is_nan() {
        f64::NAN
    } else if condition != 0.0 {
        then
    } else {
        otherwise
    }
}
