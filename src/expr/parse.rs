//! Parses a formula by precedence climbing.
//!
//! The language is that of the `MetricExpr` fields in the kernel's tables. The limits on length
//! and depth keep a user's file from overflowing the stack, here or when the tree is compiled.

use nom::Parser;
use nom::combinator::eof;
use nom::number::complete::recognize_float;

use super::ast::{Expr, NameFunction, Operator};
use crate::diag::{Diagnostic, Result};
use crate::syntax::{Parsed, SyntaxError, expect, fail, finish, first_char, token};

const MAX_FORMULA_LENGTH: usize = 256 * 1024;
const MAX_NESTING: usize = 100;
/// A chain such as `a + b + c` nests nothing, but each operator adds a level to the tree.
const MAX_TREE_HEIGHT: usize = 1000;

/// Symbol, operator and precedence. `||` comes before `|`, so that the longer symbol matches first.
const OPERATORS: [(&str, Operator, u8); 14] = [
    ("||", Operator::Or, 1),
    ("|", Operator::Or, 1),
    ("^", Operator::Xor, 2),
    ("&&", Operator::And, 3),
    ("&", Operator::And, 3),
    ("<=", Operator::LessOrEqual, 4),
    (">=", Operator::GreaterOrEqual, 4),
    ("<", Operator::Less, 4),
    (">", Operator::Greater, 4),
    ("+", Operator::Add, 5),
    ("-", Operator::Subtract, 5),
    ("*", Operator::Multiply, 6),
    ("/", Operator::Divide, 6),
    ("%", Operator::Remainder, 6),
];

/// A parsed expression and the height of its tree.
struct Subtree {
    expr: Expr,
    height: usize,
}

impl Subtree {
    fn leaf(expr: Expr) -> Self {
        Self { expr, height: 0 }
    }

    fn binary(operator: Operator, left: Self, right: Self) -> Self {
        Self {
            height: 1 + left.height.max(right.height),
            expr: Expr::Binary(operator, Box::new(left.expr), Box::new(right.expr)),
        }
    }
}

/// Parses a whole formula. An error points at the text that is wrong.
pub fn parse(formula: &str) -> Result<Expr> {
    if formula.len() > MAX_FORMULA_LENGTH {
        return Err(Diagnostic::new(format!(
            "the formula is longer than {MAX_FORMULA_LENGTH} bytes"
        )));
    }

    finish(formula, whole_formula(formula))
}

fn whole_formula(input: &str) -> Parsed<'_, Expr> {
    let (rest, tree) = conditional(input, 0)?;
    let (rest, _) = expect("an operator", eof)(rest.trim_start())?;
    Ok((rest, tree.expr))
}

/// `a`, or `a if condition else b`.
fn conditional(input: &str, depth: usize) -> Parsed<'_, Subtree> {
    let (rest, then) = binary(input, 0, depth)?;
    let Ok((rest, ())) = keyword("if", rest) else {
        return Ok((rest, then));
    };

    let (rest, condition) = binary(rest, 0, depth)?;
    let (rest, ()) = expect("`else`", |input| keyword("else", input))(rest)?;
    let (rest, otherwise) = conditional(rest, depth + 1)?;

    let tree = Subtree {
        height: 1 + then.height.max(condition.height).max(otherwise.height),
        expr: Expr::Conditional {
            then: Box::new(then.expr),
            condition: Box::new(condition.expr),
            otherwise: Box::new(otherwise.expr),
        },
    };
    Ok((rest, tree))
}

/// Operands joined by operators whose precedence is above `outer_precedence`.
fn binary(input: &str, outer_precedence: u8, depth: usize) -> Parsed<'_, Subtree> {
    let (mut rest, mut left) = operand(input, depth)?;

    loop {
        let ahead = rest.trim_start();
        let next = OPERATORS
            .iter()
            .find(|(symbol, ..)| ahead.starts_with(symbol));
        let Some(&(symbol, operator, precedence)) = next else {
            return Ok((rest, left));
        };
        if precedence <= outer_precedence {
            return Ok((rest, left));
        }

        let (after, right) = binary(&ahead[symbol.len()..], precedence, depth)?;
        rest = after;
        left = Subtree::binary(operator, left, right);

        if left.height > MAX_TREE_HEIGHT {
            return fail(
                first_char(ahead),
                format!("the formula chains more than {MAX_TREE_HEIGHT} operators"),
            );
        }
    }
}

/// A negation, a formula in parentheses, a literal, a number, a call or a name.
fn operand(input: &str, depth: usize) -> Parsed<'_, Subtree> {
    let input = input.trim_start();
    if depth > MAX_NESTING {
        return fail(
            first_char(input),
            format!("the formula nests deeper than {MAX_NESTING} levels"),
        );
    }

    if let Some(rest) = input.strip_prefix('-') {
        let (rest, negated) = operand(rest, depth + 1)?;
        let zero = Subtree::leaf(Expr::Number(0.0));
        return Ok((rest, Subtree::binary(Operator::Subtract, zero, negated)));
    }

    if let Some(rest) = input.strip_prefix('(') {
        let (rest, inner) = conditional(rest, depth + 1)?;
        let (rest, _) = expect("`)`", token(")"))(rest)?;
        return Ok((rest, inner));
    }

    if let Some(rest) = input.strip_prefix('#') {
        let (rest, literal) = expect("a name such as smt_on", name)(rest)?;
        let literal = Expr::Literal(literal.to_ascii_lowercase());
        return Ok((rest, Subtree::leaf(literal)));
    }

    let (rest, word) = expect("a number, a name or `(`", name)(input)?;
    let as_typed = &input[..input.len() - rest.len()];

    // The longer match wins: `1e-3` is a number, and `0x410fd493` is a name.
    match number(input) {
        Some((after, value)) if after.len() <= rest.len() => {
            return Ok((after, Subtree::leaf(Expr::Number(value))));
        }
        _ => {}
    }

    match token("(")(rest) {
        Ok((arguments, _)) => call(as_typed, arguments, depth + 1),
        Err(_) if word == "NaN" => Ok((rest, Subtree::leaf(Expr::Number(f64::NAN)))),
        Err(_) => Ok((rest, Subtree::leaf(Expr::Name(word)))),
    }
}

fn number(input: &str) -> Option<(&str, f64)> {
    let (rest, digits) = recognize_float::<_, SyntaxError>(input).ok()?;
    Some((rest, digits.parse().ok()?))
}

/// The arguments of `function` and the closing parenthesis.
fn call<'a>(function: &'a str, input: &'a str, depth: usize) -> Parsed<'a, Subtree> {
    let (rest, tree) = match function.to_ascii_lowercase().as_str() {
        "min" => two_values(Operator::Min, input, depth),
        "max" => two_values(Operator::Max, input, depth),
        "d_ratio" => two_values(Operator::Ratio, input, depth),
        "source_count" => one_name(NameFunction::SourceCount, input),
        "aggr_nr" => one_name(NameFunction::AggrNr, input),
        "time_enabled" => one_name(NameFunction::TimeEnabled, input),
        "scaled" => one_name(NameFunction::Scaled, input),
        "has_event" => one_name(NameFunction::HasEvent, input),
        "strcmp_cpuid_str" => one_name(NameFunction::StrcmpCpuidStr, input),
        _ => fail(
            function,
            "unknown function; there are min, max, d_ratio, scaled, source_count, aggr_nr, \
             time_enabled and has_event",
        ),
    }?;

    let (rest, _) = expect("`)`", token(")"))(rest)?;
    Ok((rest, tree))
}

fn two_values(operator: Operator, input: &str, depth: usize) -> Parsed<'_, Subtree> {
    let (rest, left) = conditional(input, depth)?;
    let (rest, _) = expect("`,`", token(","))(rest)?;
    let (rest, right) = conditional(rest, depth)?;
    Ok((rest, Subtree::binary(operator, left, right)))
}

fn one_name(function: NameFunction, input: &str) -> Parsed<'_, Subtree> {
    let (rest, argument) = expect("a name", name)(input.trim_start())?;
    Ok((rest, Subtree::leaf(Expr::Call(function, argument))))
}

fn keyword<'a>(wanted: &str, input: &'a str) -> Parsed<'a, ()> {
    match name(input.trim_start())? {
        (rest, word) if word == wanted => Ok((rest, ())),
        _ => nom::combinator::fail().parse(input),
    }
}

/// The name of an event or a metric.
///
/// A backslash makes the next character part of the name. Between the two `@` of `pmu@terms@`,
/// the punctuation of terms needs no backslash.
fn name(input: &str) -> Parsed<'_, String> {
    let (pattern, mut rest) = input.split_at(pmu_pattern_length(input));
    let mut word = pattern.to_owned();
    let mut in_terms = false;
    let mut chars = rest.chars();

    while let Some(c) = chars.next() {
        match c {
            '\\' => word.extend(chars.next()),
            '-' | ',' | '=' | '*' if in_terms => word.push(c),
            _ if c.is_ascii_alphanumeric() || "_.:@?".contains(c) => word.push(c),
            _ => break,
        }
        if c == '@' {
            in_terms = !in_terms;
        }
        rest = chars.as_str();
    }

    if word.is_empty() {
        return nom::combinator::fail().parse(input);
    }
    Ok((rest, word))
}

/// The length of the glob in front of `@terms@` that `input` starts with, or 0.
///
/// A `*` belongs to a glob where no factor can follow it: `imc*@…@` and `hisi_sccl*_ddrc*@…@` are
/// names, and `2*imc@…@` is a product.
fn pmu_pattern_length(input: &str) -> usize {
    let bytes = input.as_bytes();
    let mut in_brackets = false;

    for (index, &byte) in bytes.iter().enumerate() {
        let next = bytes.get(index + 1);
        match byte {
            b'@' => return index,
            b'[' | b']' => in_brackets = byte == b'[',
            b'-' | b'!' if in_brackets => {}
            b'*' if index == 0 || matches!(next, Some(b'@' | b'_' | b'[')) => {}
            _ if byte.is_ascii_alphanumeric() || byte == b'_' => {}
            _ => break,
        }
    }
    0
}
