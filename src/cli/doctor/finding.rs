//! The result of one check, and the two ways in which a set of them is printed.

use serde_json::{Map, Value, json};

use crate::diag::Diagnostic;
use crate::format::Text;

const JSON_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    Ok,
    /// An earlier finding makes the check impossible.
    Skipped,
    /// Some things cannot be counted.
    Limited,
    /// Nothing can be counted.
    Blocked,
    /// Counters open, and their counts are false.
    Wrong,
}

impl Grade {
    fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Skipped => "skipped",
            Self::Limited => "limited",
            Self::Blocked => "blocked",
            Self::Wrong => "wrong",
        }
    }
}

pub struct Finding {
    pub grade: Grade,
    summary: String,
    /// Alternatives, the best first.
    fixes: Vec<String>,
    facts: Map<String, Value>,
}

/// A finding under its check's name, which is its key in JSON.
pub struct Check {
    pub name: &'static str,
    pub finding: Finding,
}

impl Finding {
    pub fn new(grade: Grade, summary: impl Into<String>) -> Self {
        Self {
            grade,
            summary: summary.into(),
            fixes: Vec::new(),
            facts: Map::new(),
        }
    }

    pub fn because(grade: Grade, cause: &Diagnostic) -> Self {
        Self {
            fixes: cause.hints().to_vec(),
            ..Self::new(grade, cause.message())
        }
    }

    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fixes.push(fix.into());
        self
    }

    pub fn fact(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.facts.insert(key.to_owned(), value.into());
        self
    }
}

pub fn worst(checks: &[Check]) -> Grade {
    let grades = checks.iter().map(|check| check.finding.grade);
    grades
        .filter(|&grade| grade != Grade::Skipped)
        .max()
        .unwrap_or(Grade::Ok)
}

/// A fix that several findings share is given once.
pub fn write_table(checks: &[Check], out: &mut Text) {
    const GRADE_WIDTH: usize = 9;
    let name_width = checks
        .iter()
        .map(|check| check.name.len() + 2)
        .max()
        .unwrap_or(0);
    let mut given = std::collections::HashSet::new();
    for Check { name, finding } in checks {
        out.left(GRADE_WIDTH, finding.grade.word())
            .left(name_width, &name.replace('_', " "));
        out.name(&finding.summary).push("\n");
        for fix in finding.fixes.iter().filter(|fix| given.insert(*fix)) {
            out.left(GRADE_WIDTH + name_width, "")
                .push("-> ")
                .name(fix)
                .push("\n");
        }
    }
    out.push(match worst(checks) {
        Grade::Ok | Grade::Skipped => "\nNothing stands in the way of counting.\n",
        Grade::Limited => "\nCounting works, within the limits above.\n",
        Grade::Blocked => "\nNothing can be counted.\n",
        Grade::Wrong => "\nSome counters open and give false counts: do not trust them.\n",
    });
}

pub fn write_json(checks: &[Check], out: &mut Text) {
    let entry = |Check { name, finding }: &Check| {
        let Finding {
            grade,
            summary,
            fixes,
            facts,
        } = finding;
        (
            name.to_string(),
            json!({"status": grade.word(), "summary": summary, "fixes": fixes, "facts": facts}),
        )
    };
    let entries = Map::from_iter(checks.iter().map(entry));
    out.json(&json!({"version": JSON_VERSION, "status": worst(checks).word(), "checks": entries}))
        .push("\n");
}
