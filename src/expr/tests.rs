use super::*;
use crate::diag::{Diagnostic, Result};

/// `a` is 6, `b` is 3, `zero` is 0 and `lost` was not counted.
struct Toy;

const NAMES: [&str; 4] = ["a", "b", "zero", "lost"];

impl Scope for Toy {
    fn name(&mut self, name: &str) -> Result<Program> {
        let input = NAMES.iter().position(|known| *known == name);
        input
            .map(|input| Step::Count(input).into())
            .ok_or_else(|| Diagnostic::new(format!("no {name}")))
    }

    fn literal(&mut self, literal: &str) -> Result<f64> {
        Ok((literal == "smt_on").into())
    }

    fn query(&mut self, _: Query, name: &str) -> Result<Program> {
        Ok(f64::from(NAMES.contains(&name)).into())
    }
}

impl Inputs for Toy {
    fn elapsed(&self) -> f64 {
        1.0
    }
    fn count(&self, input: usize) -> f64 {
        [6.0, 3.0, 0.0, f64::NAN][input]
    }
    fn sources(&self, _: usize) -> f64 {
        1.0
    }
    fn enabled(&self, _: usize) -> f64 {
        1.0
    }
    fn summed(&self, _: usize) -> f64 {
        1.0
    }
}

fn value(formula: &str) -> f64 {
    let program = Program::compile(&parse(formula).unwrap(), &mut Toy).unwrap();
    assert!(program.is_sound(NAMES.len()), "{formula}");
    program.evaluate(&Toy, &mut Vec::new())
}

#[test]
fn operators_bind_and_group_as_in_the_tables() {
    for (formula, wanted) in [
        ("a - b - 1", 2.0),
        ("a / b * 2 + 1", 5.0),
        ("-a * -(b + 1)", 24.0),
        ("7.9 % 2.5", 1.0),
        ("1e-3 * 1E3 + .5", 1.5),
        ("a > b & b > a | 1 ^ zero", 1.0),
        ("a >= 6 && b <= 2", 0.0),
        ("1 if zero else 2 if zero else 3", 3.0),
        ("a if b else lost", 6.0),
        ("min(a, b) + MAX(a, b) + d_ratio(a, zero)", 9.0),
    ] {
        assert_eq!(value(formula), wanted, "{formula}");
    }
}

#[test]
fn a_missing_count_never_becomes_a_number() {
    for formula in [
        "max(lost, 0)",
        "lost > 1",
        "1 if lost else 2",
        "d_ratio(lost, zero)",
        "a / zero",
        "NaN",
    ] {
        assert!(value(formula).is_nan(), "{formula}");
    }
}

#[test]
fn the_side_not_taken_need_not_exist() {
    assert_eq!(value("a if #SMT_on else absent"), 6.0);
    assert_eq!(value("absent if has_event(absent) & absent else b"), 3.0);
}

#[test]
fn names_keep_their_escaped_characters() {
    for (typed, name) in [
        (r"cpu@UOPS\,cmask\=1@k", "cpu@UOPS,cmask=1@k"),
        ("power@energy-pkg@", "power@energy-pkg@"),
        (r"page\-faults:u", "page-faults:u"),
        ("0x410fd493", "0x410fd493"),
    ] {
        assert_eq!(parse(typed).unwrap(), Expr::Name(name.into()));
    }
}

#[test]
fn bad_formulas_name_the_cause() {
    let (deep, long) = ("(".repeat(20_000), "a+".repeat(20_000) + "a");
    for (formula, cause) in [
        ("", "expected a number"),
        ("a b", "expected an operator"),
        ("(a", "expected `)`"),
        ("a if b", "expected `else`"),
        ("sqrt(a)", "unknown function"),
        (&deep, "nests deeper"),
        (&long, "chains more"),
    ] {
        assert!(
            parse(formula).unwrap_err().message().contains(cause),
            "{cause}"
        );
    }
}
