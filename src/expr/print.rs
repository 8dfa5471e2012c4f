//! Writes a formula's tree as text that parses back to the same tree.

use std::fmt::{self, Display, Formatter, Write};

use super::ast::{Expr, NameFunction, Operator};

impl Display for Expr {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Number(value) => write!(out, "{value}"),
            Self::Name(name) => write_name(out, name),
            Self::Literal(name) => write!(out, "#{name}"),
            Self::Call(function, name) => {
                write!(out, "{}(", function_name(*function))?;
                write_name(out, name)?;
                out.write_char(')')
            }
            Self::Binary(operator, left, right) if is_function(*operator) => {
                write!(out, "{}({left}, {right})", symbol(*operator))
            }
            Self::Binary(operator, left, right) => {
                write_operand(out, left)?;
                write!(out, " {} ", symbol(*operator))?;
                write_operand(out, right)
            }
            Self::Conditional {
                then,
                condition,
                otherwise,
            } => {
                write_operand(out, then)?;
                out.write_str(" if ")?;
                write_operand(out, condition)?;
                out.write_str(" else ")?;
                write_operand(out, otherwise)
            }
        }
    }
}

fn write_operand(out: &mut Formatter, operand: &Expr) -> fmt::Result {
    match operand {
        Expr::Binary(operator, ..) if is_function(*operator) => write!(out, "{operand}"),
        Expr::Binary(..) | Expr::Conditional { .. } => write!(out, "({operand})"),
        _ => write!(out, "{operand}"),
    }
}

fn write_name(out: &mut Formatter, name: &str) -> fmt::Result {
    for c in name.chars() {
        if !c.is_ascii_alphanumeric() && !"_.:@?".contains(c) {
            out.write_char('\\')?;
        }
        out.write_char(c)?;
    }
    Ok(())
}

fn is_function(operator: Operator) -> bool {
    matches!(operator, Operator::Min | Operator::Max | Operator::Ratio)
}

fn symbol(operator: Operator) -> &'static str {
    match operator {
        Operator::Or => "|",
        Operator::Xor => "^",
        Operator::And => "&",
        Operator::Less => "<",
        Operator::LessOrEqual => "<=",
        Operator::Greater => ">",
        Operator::GreaterOrEqual => ">=",
        Operator::Add => "+",
        Operator::Subtract => "-",
        Operator::Multiply => "*",
        Operator::Divide => "/",
        Operator::Remainder => "%",
        Operator::Min => "min",
        Operator::Max => "max",
        Operator::Ratio => "d_ratio",
    }
}

fn function_name(function: NameFunction) -> &'static str {
    match function {
        NameFunction::SourceCount => "source_count",
        NameFunction::AggrNr => "aggr_nr",
        NameFunction::TimeEnabled => "time_enabled",
        NameFunction::Scaled => "scaled",
        NameFunction::HasEvent => "has_event",
        NameFunction::StrcmpCpuidStr => "strcmp_cpuid_str",
    }
}
