//! Finds out what this host can count, why not the rest, and how to fix it.
//!
//! It only reads files and opens counters of its own, so it changes nothing.

mod access;
mod accuracy;
mod finding;
mod hardware;

use std::collections::HashSet;

use finding::Finding;
pub use finding::Grade;
use serde_json::{Map, json};

use crate::format::Text;
use crate::machine::Machine;
use crate::source::permission::{Permission, Privilege};
use crate::sys::Kernel;
use crate::tables::Sources;

/// The version of the JSON document, which goes up if a key changes its meaning.
const JSON_VERSION: u32 = 1;
const GRADE_WIDTH: usize = 9;

/// The findings of all checks, each under the name that is its key in JSON.
pub struct Checkup(Vec<(&'static str, Finding)>);

impl Checkup {
    /// Runs every check.
    pub fn run(machine: &Machine, kernel: &dyn Kernel, sources: &Sources) -> Self {
        let permission = Permission { machine, kernel };

        Self(vec![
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
        ])
    }

    /// The worst grade of the checks that could be made.
    pub fn grade(&self) -> Grade {
        self.0
            .iter()
            .map(|(_, finding)| finding.grade)
            .filter(|&grade| grade != Grade::Skipped)
            .max()
            .unwrap_or(Grade::Ok)
    }

    /// A line for each check, and a verdict. A fix that several findings share is given once.
    pub fn to_text(&self) -> Text {
        let names = self.0.iter().map(|(name, _)| name.len() + 2);
        let name_width = names.max().unwrap_or(0);
        let mut fixes_given = HashSet::new();
        let mut out = Text::default();

        for (name, finding) in &self.0 {
            out.left(GRADE_WIDTH, finding.grade.word());
            out.left(name_width, &name.replace('_', " "));
            out.name(&finding.summary).push("\n");

            for fix in &finding.fixes {
                if fixes_given.insert(fix) {
                    out.left(GRADE_WIDTH + name_width, "");
                    out.push("-> ").name(fix).push("\n");
                }
            }
        }

        out.push(match self.grade() {
            Grade::Ok | Grade::Skipped => "\nNothing stands in the way of counting.\n",
            Grade::Limited => "\nCounting works, within the limits above.\n",
            Grade::Blocked => "\nNothing can be counted.\n",
            Grade::Wrong => "\nSome counters open and give false counts: do not trust them.\n",
        });
        out
    }

    /// One line of JSON.
    pub fn to_json(&self) -> Text {
        let mut checks = Map::new();
        for (name, finding) in &self.0 {
            let entry = json!({
                "status": finding.grade.word(),
                "summary": finding.summary,
                "fixes": finding.fixes,
                "facts": finding.facts,
            });
            checks.insert((*name).to_owned(), entry);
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
