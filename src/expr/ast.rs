//! The syntax tree of a formula, and what its operators compute.
//!
//! `build.rs` includes this file and the parser, to check the built-in formulas.

use serde::{Deserialize, Serialize};

/// The syntax tree of a formula.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Number(f64),
    /// An event or another metric, with its escapes removed.
    Name(String),
    /// A constant of the machine, such as `#smt_on`, in lower case and without the `#`.
    Literal(String),
    /// A call such as `has_event(cycles)`.
    Call(NameFunction, String),
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// `then if condition else otherwise`.
    Conditional {
        then: Box<Expr>,
        condition: Box<Expr>,
        otherwise: Box<Expr>,
    },
}

impl Expr {
    fn children(&self) -> Vec<&Self> {
        match self {
            Self::Binary(_, left, right) => vec![left, right],
            Self::Conditional {
                then,
                condition,
                otherwise,
            } => vec![then, condition, otherwise],
            _ => Vec::new(),
        }
    }

    /// A copy of this node whose operands are replaced by what `replace` returns for them.
    pub fn map_children(&self, replace: impl Fn(&Self) -> Self) -> Self {
        let replace = |child: &Self| Box::new(replace(child));
        match self {
            Self::Binary(operator, left, right) => {
                Self::Binary(*operator, replace(left), replace(right))
            }
            Self::Conditional {
                then,
                condition,
                otherwise,
            } => Self::Conditional {
                then: replace(then),
                condition: replace(condition),
                otherwise: replace(otherwise),
            },
            leaf => leaf.clone(),
        }
    }

    /// The events and metrics whose values the formula reads, from left to right.
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Name(name) => vec![name],
            _ => self.children().into_iter().flat_map(Self::names).collect(),
        }
    }

    /// Whether `number` occurs in the formula.
    pub fn has_number(&self, number: f64) -> bool {
        *self == Self::Number(number)
            || self.children().iter().any(|child| child.has_number(number))
    }

    /// The events that the outermost condition tests for: `a` and `b` in
    /// `… if has_event(a) & has_event(b) else …`.
    pub fn required_events(&self) -> Vec<&str> {
        match self {
            Self::Conditional { condition, .. } => condition.required_events(),
            Self::Binary(Operator::And, left, right) => {
                [left.required_events(), right.required_events()].concat()
            }
            Self::Call(NameFunction::HasEvent, name) => vec![name],
            _ => Vec::new(),
        }
    }
}

/// A function whose argument is a name and not a value. Each is named as formulas spell it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NameFunction {
    /// The number of PMUs that are summed into an event's count.
    SourceCount,
    /// The number of CPUs or threads that are summed into an event's count.
    AggrNr,
    /// The seconds for which an event was enabled, summed over its counters as its count is.
    TimeEnabled,
    /// An event's count in the unit in which it is printed.
    Scaled,
    /// 1 if the machine has the event, else 0.
    HasEvent,
    /// 1 if the CPU's id matches, by the rules of `mapfile.csv`, else 0.
    StrcmpCpuidStr,
}

/// An operator or function of two values.
///
/// Recordings store the variants by name, so a name never changes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    Or,
    Xor,
    And,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    /// `d_ratio`: a division that gives 0 for a zero divisor.
    Ratio,
}

impl Operator {
    /// Computes `a operator b`.
    ///
    /// NaN means "no value". Every operator passes it on, so a missing count never becomes a number.
    #[inline]
    pub(super) fn apply(self, a: f64, b: f64) -> f64 {
        if a.is_nan() || b.is_nan() {
            return f64::NAN;
        }

        match self {
            Self::Or => (a != 0.0 || b != 0.0).into(),
            Self::Xor => ((a != 0.0) != (b != 0.0)).into(),
            Self::And => (a != 0.0 && b != 0.0).into(),
            Self::Less => (a < b).into(),
            Self::LessOrEqual => (a <= b).into(),
            Self::Greater => (a > b).into(),
            Self::GreaterOrEqual => (a >= b).into(),
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide if b == 0.0 => f64::NAN,
            Self::Ratio if b == 0.0 => 0.0,
            Self::Divide | Self::Ratio => a / b,
            // perf's `%` works on integers.
            Self::Remainder => a.trunc() % b.trunc(),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }
}
