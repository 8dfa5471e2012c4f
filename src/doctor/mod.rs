//! Finds out what this host can count, why not the rest, and how to fix it.
//!
//! It only reads files and opens counters of its own, so it changes nothing.

mod access;
mod accuracy;
mod finding;
mod hardware;
mod self_test;

use std::collections::HashSet;

use finding::Finding;
pub use finding::Grade;
pub use self_test::{SessionCounting, Workload};
use serde_json::{Map, json};

use crate::format::Text;
use crate::machine::Machine;
use crate::source::permission::{Permission, Privilege};
use crate::sys::Kernel;
use crate::tables::Sources;

/// The version of the JSON document, which goes up if a key changes its meaning.
const JSON_VERSION: u32 = 1;
const GRADE_WIDTH: usize = 9;

const NOTHING_COUNTS: &str = "Nothing can be counted.";
const FALSE_COUNTS: &str = "Some counters open and give false counts: do not trust them.";

/// The findings of all checks, each under the name that is its key in JSON.
pub struct Checkup {
    findings: Vec<(String, Finding)>,
    /// The last line for people.
    verdict: &'static str,
}

impl Checkup {
    /// Runs every check.
    pub fn run(machine: &Machine, kernel: &dyn Kernel, sources: &Sources) -> Self {
        let permission = Permission { machine, kernel };

        let findings = named([
            ("kernel", hardware::kernel(machine)),
            ("virtualisation", hardware::virtualisation(machine)),
            ("privileges", access::privileges(machine)),
            ("user_mode", access::scope(permission, Privilege::UserMode)),
            (
                "kernel_mode",
                access::scope(permission, Privilege::KernelMode),
            ),
            ("cpu_wide", access::scope(permission, Privilege::WholeCpus)),
            ("pmus", hardware::pmus(machine)),
            ("drivers", hardware::drivers(machine)),
            ("counters", hardware::counters(machine, kernel)),
            ("watchdog", hardware::watchdog(machine)),
            ("software_counts", accuracy::software(kernel)),
            ("hardware_counts", accuracy::hardware(machine, kernel)),
            ("tables", hardware::tables(machine, sources)),
            ("tracefs", access::tracefs(machine)),
            ("cgroups", access::cgroups(permission)),
            ("descriptors", access::descriptors(machine, kernel)),
        ]);

        let verdict = match worst_grade(&findings) {
            Grade::Ok | Grade::Skipped => "Nothing stands in the way of counting.",
            Grade::Limited => "Counting works, within the limits above.",
            Grade::Blocked => NOTHING_COUNTS,
            Grade::Wrong => FALSE_COUNTS,
        };
        Self { findings, verdict }
    }

    /// Counts workloads of known cost. The findings are fit for a bug report: they describe the CPU
    /// and the kernel, and name no host, user or path.
    pub fn self_test(machine: &Machine, kernel: &dyn Kernel, counting: &SessionCounting) -> Self {
        let permission = Permission { machine, kernel };
        let mut findings = named([
            ("evstat", self_test::version()),
            ("kernel", hardware::kernel(machine)),
            ("cpu", self_test::cpu(machine)),
            ("virtualisation", hardware::virtualisation(machine)),
            ("pmus", hardware::pmus(machine)),
            ("counters", hardware::counters(machine, kernel)),
            ("watchdog", hardware::watchdog(machine)),
            ("user_mode", access::scope(permission, Privilege::UserMode)),
            ("page_faults", self_test::software(counting)),
        ]);

        let of_hardware = self_test::hardware(machine, kernel, counting);
        let has_tested_hardware = of_hardware
            .iter()
            .any(|(_, found)| found.grade == Grade::Ok);
        findings.extend(of_hardware);

        let verdict = match worst_grade(&findings) {
            Grade::Wrong => FALSE_COUNTS,
            Grade::Blocked => NOTHING_COUNTS,
            _ if has_tested_hardware => "Every count that could be tested is right.",
            _ => "No hardware counter could be tested.",
        };
        Self { findings, verdict }
    }

    /// The worst grade of the checks that could be made.
    pub fn grade(&self) -> Grade {
        worst_grade(&self.findings)
    }

    /// A line for each check, and a verdict. A fix that several findings share is given once.
    pub fn to_text(&self) -> Text {
        let names = self.findings.iter().map(|(name, _)| name.len() + 2);
        let name_width = names.max().unwrap_or(0);
        let mut fixes_given = HashSet::new();
        let mut out = Text::default();

        for (name, finding) in &self.findings {
            out.left(GRADE_WIDTH, finding.grade.word());
            out.left(name_width, &title(name));
            out.name(&finding.summary).push("\n");

            for fix in &finding.fixes {
                if fixes_given.insert(fix) {
                    out.left(GRADE_WIDTH + name_width, "");
                    out.push("-> ").name(fix).push("\n");
                }
            }
        }

        out.push("\n").push(self.verdict).push("\n");
        out
    }

    /// One line of JSON.
    pub fn to_json(&self) -> Text {
        let mut checks = Map::new();
        for (name, finding) in &self.findings {
            let entry = json!({
                "status": finding.grade.word(),
                "summary": finding.summary,
                "fixes": finding.fixes,
                "facts": finding.facts,
            });
            checks.insert(name.clone(), entry);
        }

        let document = json!({
            "version": JSON_VERSION,
            "status": self.grade().word(),
            "checks": checks,
        });
        let mut out = Text::default();
        out.json(&document).push("\n");
        out
    }
}

fn named<const N: usize>(findings: [(&str, Finding); N]) -> Vec<(String, Finding)> {
    let owned = findings.map(|(name, finding)| (name.to_owned(), finding));
    owned.into()
}

/// A check's name for people. The PMU in front of a slash keeps its spelling.
fn title(name: &str) -> String {
    match name.split_once('/') {
        Some((pmu, check)) => format!("{pmu} {}", title(check)),
        None => name.replace('_', " "),
    }
}

fn worst_grade(findings: &[(String, Finding)]) -> Grade {
    findings
        .iter()
        .map(|(_, finding)| finding.grade)
        .filter(|&grade| grade != Grade::Skipped)
        .max()
        .unwrap_or(Grade::Ok)
}
