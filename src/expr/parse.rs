//! The formula grammar of the kernel's metric tables, by precedence climbing.

use nom::Parser;
use nom::combinator::eof;
use nom::number::complete::recognize_float;

use super::{Expr, Operator, Query};
use crate::diag::{Diagnostic, Result};
use crate::syntax::{Parsed, SyntaxError, expect, fail, finish, first_char, token};

const MAX_FORMULA_LENGTH: usize = 256 * 1024;
const DEEPEST_NESTING: usize = 100;
/// A chain such as `a + b + c` grows the tree by a level for each operator.
const TALLEST_TREE: usize = 1000;

/// Symbol, operator and binding strength. A symbol stands before any that it starts with.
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

struct Tree {
    expr: Expr,
    height: usize,
}

pub fn parse(formula: &str) -> Result<Expr> {
    if formula.len() > MAX_FORMULA_LENGTH {
        return Err(Diagnostic::new(format!(
            "the formula is longer than {MAX_FORMULA_LENGTH} bytes"
        )));
    }
    let whole = choice(formula, 0).and_then(|(rest, tree)| {
        expect("an operator", eof)(rest.trim_start()).map(|(rest, _)| (rest, tree.expr))
    });
    finish(formula, whole)
}

fn choice(input: &str, depth: usize) -> Parsed<'_, Tree> {
    let (rest, then) = chain(input, 0, depth)?;
    let Ok((rest, ())) = keyword("if", rest) else {
        return Ok((rest, then));
    };
    let (rest, condition) = chain(rest, 0, depth)?;
    let (rest, ()) = expect("`else`", |input| keyword("else", input))(rest)?;
    let (rest, otherwise) = choice(rest, depth + 1)?;
    let height = 1 + then.height.max(condition.height).max(otherwise.height);
    let [then, condition, otherwise] = [then, condition, otherwise].map(|tree| Box::new(tree.expr));
    Ok((
        rest,
        Tree {
            expr: Expr::Choice {
                then,
                condition,
                otherwise,
            },
            height,
        },
    ))
}

/// Operands joined by operators that bind more strongly than `floor`.
fn chain(input: &str, floor: u8, depth: usize) -> Parsed<'_, Tree> {
    let (mut rest, mut left) = operand(input, depth)?;
    loop {
        let ahead = rest.trim_start();
        let next = OPERATORS
            .iter()
            .find(|(symbol, ..)| ahead.starts_with(symbol));
        let Some(&(symbol, operator, strength)) = next.filter(|(.., strength)| *strength > floor)
        else {
            return Ok((rest, left));
        };
        let (after, right) = chain(&ahead[symbol.len()..], strength, depth)?;
        (rest, left) = (after, join(operator, left, right));
        if left.height > TALLEST_TREE {
            return fail(
                first_char(ahead),
                format!("the formula chains more than {TALLEST_TREE} operators"),
            );
        }
    }
}

fn join(operator: Operator, left: Tree, right: Tree) -> Tree {
    let height = 1 + left.height.max(right.height);
    Tree {
        expr: Expr::Binary(operator, Box::new(left.expr), Box::new(right.expr)),
        height,
    }
}

fn leaf(expr: Expr) -> Tree {
    Tree { expr, height: 0 }
}

fn operand(input: &str, depth: usize) -> Parsed<'_, Tree> {
    let input = input.trim_start();
    if depth > DEEPEST_NESTING {
        return fail(
            first_char(input),
            format!("the formula nests deeper than {DEEPEST_NESTING} levels"),
        );
    }
    if let Some(rest) = input.strip_prefix('-') {
        let (rest, negated) = operand(rest, depth + 1)?;
        return Ok((
            rest,
            join(Operator::Subtract, leaf(Expr::Number(0.0)), negated),
        ));
    }
    if let Some(rest) = input.strip_prefix('(') {
        let (rest, inner) = choice(rest, depth + 1)?;
        return expect("`)`", token(")"))(rest).map(|(rest, _)| (rest, inner));
    }
    if let Some(rest) = input.strip_prefix('#') {
        let (rest, literal) = expect("a name such as smt_on", name)(rest)?;
        return Ok((rest, leaf(Expr::Literal(literal.to_ascii_lowercase()))));
    }
    let (rest, word) = expect("a number, a name or `(`", name)(input)?;
    // The longer reading wins: `1e-3` is a number and `0x410fd493` a name.
    let number = recognize_float::<_, SyntaxError>(input)
        .ok()
        .filter(|(after, _)| after.len() <= rest.len());
    if let Some((rest, value)) =
        number.and_then(|(rest, _)| Some((rest, input[..input.len() - rest.len()].parse().ok()?)))
    {
        return Ok((rest, leaf(Expr::Number(value))));
    }
    match token("(")(rest) {
        Ok((arguments, _)) => call(&input[..input.len() - rest.len()], arguments, depth + 1),
        Err(_) if word == "NaN" => Ok((rest, leaf(Expr::Number(f64::NAN)))),
        Err(_) => Ok((rest, leaf(Expr::Name(word)))),
    }
}

fn call<'a>(function: &'a str, input: &'a str, depth: usize) -> Parsed<'a, Tree> {
    let of_values = |operator| {
        let arguments = (
            |i| choice(i, depth),
            expect("`,`", token(",")),
            |i| choice(i, depth),
        );
        arguments
            .map(|(left, _, right)| join(operator, left, right))
            .parse(input)
    };
    let of_name = |query| {
        expect("a name", name)
            .map(|name| leaf(Expr::Query(query, name)))
            .parse(input.trim_start())
    };
    let (rest, tree) = match function.to_ascii_lowercase().as_str() {
        "min" => of_values(Operator::Min),
        "max" => of_values(Operator::Max),
        "d_ratio" => of_values(Operator::Ratio),
        "source_count" => of_name(Query::SourceCount),
        "aggr_nr" => of_name(Query::SummedCount),
        "has_event" => of_name(Query::HasEvent),
        "strcmp_cpuid_str" => of_name(Query::CpuIs),
        _ => fail(
            function,
            "unknown function; there are min, max, d_ratio, source_count, aggr_nr and has_event",
        ),
    }?;
    expect("`)`", token(")"))(rest).map(|(rest, _)| (rest, tree))
}

fn keyword<'a>(wanted: &str, input: &'a str) -> Parsed<'a, ()> {
    match name(input.trim_start())? {
        (rest, word) if word == wanted => Ok((rest, ())),
        _ => nom::combinator::fail().parse(input),
    }
}

/// A backslash makes the next character part of the name. Between two `@`, the characters of
/// terms need none.
fn name(input: &str) -> Parsed<'_, String> {
    let (mut word, mut in_terms) = (String::new(), false);
    let mut chars = input.chars();
    let mut rest = input;
    while let Some(c) = chars.next() {
        match c {
            '\\' => word.extend(chars.next()),
            '-' | ',' | '=' | '*' if in_terms => word.push(c),
            _ if c.is_ascii_alphanumeric() || "_.:@?".contains(c) => word.push(c),
            _ => break,
        }
        in_terms ^= c == '@';
        rest = chars.as_str();
    }
    if word.is_empty() {
        nom::combinator::fail().parse(input)
    } else {
        Ok((rest, word))
    }
}
