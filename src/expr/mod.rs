//! Metric formulas: parsed to a tree that knows no machine, then compiled once to a flat program.

mod parse;
mod program;

use serde::{Deserialize, Serialize};

pub use parse::parse;
pub use program::{Inputs, Program, Scope, Step};

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Number(f64),
    /// An event or another metric, with its escapes removed.
    Name(String),
    /// A fact about the machine, such as `#smt_on`, in lower case and without the `#`.
    Literal(String),
    Query(Query, String),
    Binary(Operator, Box<Expr>, Box<Expr>),
    Choice {
        then: Box<Expr>,
        condition: Box<Expr>,
        otherwise: Box<Expr>,
    },
}

impl Expr {
    /// In `… if has_event(a) & has_event(b) else …`, the events `a` and `b`.
    pub fn guarding_events(&self) -> Vec<&str> {
        match self {
            Self::Choice { condition, .. } => condition.guarding_events(),
            Self::Binary(Operator::And, left, right) => {
                [left.guarding_events(), right.guarding_events()].concat()
            }
            Self::Query(Query::HasEvent, name) => vec![name],
            _ => Vec::new(),
        }
    }
}

/// A function of a name rather than of a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Query {
    SourceCount,
    SummedCount,
    HasEvent,
    CpuIs,
}

/// Recordings store these names.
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
    /// Division that gives 0 for a zero divisor.
    Ratio,
}

impl Operator {
    /// NaN stands for "no value" and survives every operator, so that it never turns into a number.
    fn apply(self, a: f64, b: f64) -> f64 {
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
            Self::Remainder => a.trunc() % b.trunc(),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }
}

#[cfg(test)]
mod tests;
