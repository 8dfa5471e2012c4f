//! The formula language of perf's metrics.
//!
//! A formula is parsed to an [`Expr`], which depends on no machine, and then compiled once to a
//! [`Program`], which is evaluated for every row and interval.

mod ast;
mod parse;
mod print;
mod program;
#[cfg(test)]
mod tests;

pub use ast::{Expr, NameFunction, Operator};
pub use parse::parse;
pub use program::{Inputs, Program, Step, SymbolTable, TopologyUnit};
