use super::*;
use crate::diag::{Diagnostic, Result};

/// The events that test formulas may name, with their counts.
const EVENTS: [(&str, f64); 4] = [("a", 6.0), ("b", 3.0), ("zero", 0.0), ("lost", f64::NAN)];

/// A machine that has [`EVENTS`], SMT and two packages.
struct FixedCounts;

impl SymbolTable for FixedCounts {
    fn name(&mut self, name: &str) -> Result<Program> {
        match EVENTS.iter().position(|(known, _)| *known == name) {
            Some(input) => Ok(Step::Count(input).into()),
            None => Err(Diagnostic::new(format!("no event {name}"))),
        }
    }

    fn literal(&mut self, literal: &str) -> Result<Program> {
        Ok(match literal {
            "num_packages" => Step::RowSize(TopologyUnit::Package, 2).into(),
            _ => f64::from(literal == "smt_on").into(),
        })
    }

    fn call(&mut self, _: NameFunction, name: &str) -> Result<Program> {
        Ok(f64::from(self.name(name).is_ok()).into())
    }
}

impl Inputs for FixedCounts {
    fn elapsed(&self) -> f64 {
        1.0
    }

    fn count(&self, input: usize) -> f64 {
        EVENTS[input].1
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
    let program = Program::compile(&parse(formula).unwrap(), &mut FixedCounts).unwrap();
    assert!(program.is_sound(EVENTS.len()), "{formula}");
    program.evaluate(&FixedCounts, &mut Vec::new())
}

#[test]
fn operators_have_perfs_precedence_and_associativity() {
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
fn the_events_of_a_branch_that_is_not_taken_need_not_exist() {
    assert_eq!(value("a if #SMT_on else absent"), 6.0);
    assert_eq!(value("absent if has_event(absent) & absent else b"), 3.0);
    assert_eq!(
        value("a if (#num_packages if #smt_on else 1) > 1 else absent"),
        6.0
    );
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
    let deep = "(".repeat(20_000);
    let long = "a+".repeat(20_000) + "a";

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

#[test]
fn a_stored_program_is_checked_before_it_runs() {
    for (json, is_sound) in [
        (r#"[{"count":0},{"constant":2.0},{"apply":"divide"}]"#, true),
        (r#"[{"count":1}]"#, false),
        (r#"[{"count":0},{"apply":"add"}]"#, false),
        (r#"["elapsed","elapsed","choose"]"#, false),
        (r#"["elapsed","elapsed"]"#, false),
        ("[]", false),
    ] {
        let program: Program = serde_json::from_str(json).unwrap();
        assert_eq!(program.is_sound(1), is_sound, "{json}");
    }
}

#[test]
fn a_printed_formula_parses_to_the_same_tree() {
    for formula in [
        r"a - (b - 1e-9) / -cpu@x\,cmask\=1@k",
        r"(a if b else 1) if #smt_on & (a | b) else min(page\-faults, d_ratio(a, b) % 2)",
        "time_enabled(msr@tsc@) * NaN >= source_count(a)",
    ] {
        let printed = parse(formula).unwrap().to_string();
        let reparsed = parse(&printed).unwrap();

        // NaN is not equal to itself, so the trees are compared as text.
        let original = parse(formula).unwrap();
        assert_eq!(format!("{reparsed:?}"), format!("{original:?}"));
    }
}

#[test]
fn a_star_is_part_of_a_pmus_name_only_where_no_factor_can_follow() {
    for (formula, names) in [
        ("imc*@cas_count_read@", &["imc*@cas_count_read@"][..]),
        ("a*imc*@x@*b", &["a", "imc*@x@", "b"]),
        ("a*cpu@x@", &["a", "cpu@x@"]),
        ("2 * *imc*@x@", &["*imc*@x@"]),
        (
            "sccl*_ddrc*@x@-imc_[0-3]@x@",
            &["sccl*_ddrc*@x@", "imc_[0-3]@x@"],
        ),
        (r"imc\*@x@", &["imc*@x@"]),
    ] {
        assert_eq!(parse(formula).unwrap().names(), names, "{formula}");
    }
}
