//! What the user asked to count, as validated settings.

use std::borrow::Cow;

use regex_lite::Regex;

use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::machine::{Cgroups, Machine};
use crate::stream::Tid;

#[derive(Clone, Debug)]
pub struct PlanOptions {
    pub target: Target,
    /// In command-line order, which gives filters and cgroups their events.
    pub picks: Vec<EventArg>,
    /// Count the default events.
    pub defaults: bool,
    /// How many times `-d` was given.
    pub detail: u8,
    /// The words of `-M`.
    pub metrics: Vec<String>,
    pub thresholds: bool,
    /// Derive rates and ratios from the listed and default events.
    pub comments: bool,
    pub grouping: Grouping,
    pub inherit: bool,
    pub mode: Option<Mode>,
    pub each_cgroup: Option<CgroupChoice>,
}

#[derive(Clone, Debug)]
pub enum EventArg {
    Events(String),
    Filter(String),
    Cgroups(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Command,
    /// Every CPU, also those that come online later.
    System,
    Cpus(CpuSet),
    Processes(Vec<Tid>),
    Threads(Vec<Tid>),
    /// Every thread that exists when counting starts.
    AllThreads,
}

/// How the events of metrics are put into groups.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grouping {
    Coherent,
    Tight,
    /// A group for each metric. With `share`, a metric uses a larger one's group if that has all its events.
    PerMetric {
        share: bool,
    },
    Ungrouped {
        share: bool,
    },
}

/// The only privilege level to count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    User,
    Kernel,
}

#[derive(Clone, Debug, Default)]
pub struct CgroupChoice {
    names: Vec<String>,
    patterns: Vec<Regex>,
}

impl PlanOptions {
    /// With no `-e` in front of it, a `-G` of one name can only mean the metrics or the default events.
    pub(super) fn settled(&self) -> Cow<'_, Self> {
        match &self.picks[..] {
            [EventArg::Cgroups(name)] if !name.contains(',') => {
                let only = CgroupChoice {
                    names: vec![name.trim().to_owned()],
                    patterns: Vec::new(),
                };
                Cow::Owned(Self {
                    picks: Vec::new(),
                    each_cgroup: Some(only),
                    ..self.clone()
                })
            }
            _ => Cow::Borrowed(self),
        }
    }
}

impl Target {
    /// `None` if it is tasks that are watched.
    pub fn cpus(&self, machine: &Machine) -> Result<Option<CpuSet>> {
        match self {
            Self::System => Ok(Some(machine.online()?.clone())),
            Self::Cpus(cpus) => {
                let online = machine.online()?;
                match cpus.difference(online) {
                    absent if absent.is_empty() => Ok(Some(cpus.clone())),
                    absent => Err(Diagnostic::new(format!(
                        "CPU {absent} is not online; those online are {online}"
                    ))),
                }
            }
            _ => Ok(None),
        }
    }
}

impl CgroupChoice {
    /// A word with a character that only a pattern would hold is a regular expression, anchored at
    /// the start of the path.
    pub fn parse(list: &str) -> Result<Self> {
        let mut choice = Self::default();
        for word in list
            .split(',')
            .map(str::trim)
            .filter(|word| !word.is_empty())
        {
            if !word.contains(['*', '+', '?', '[', '^', '$', '(', '|']) {
                choice.names.push(word.to_owned());
                continue;
            }
            // perf's syntax wants a backslash in front of these operators; both spellings work here.
            let extended = ["(", ")", "|", "+", "?", "{", "}"]
                .iter()
                .fold(word.to_owned(), |text, op| {
                    text.replace(&format!("\\{op}"), op)
                });
            let bad =
                |error| Diagnostic::new(format!("`{word}` is not a regular expression: {error}"));
            choice.patterns.push(
                Regex::new(&format!(
                    "^/?(?:{})",
                    extended.trim_start_matches(['^', '/'])
                ))
                .map_err(bad)?,
            );
        }
        if choice.names.is_empty() && choice.patterns.is_empty() {
            return Err(Diagnostic::new("--for-each-cgroup names no cgroup"));
        }
        Ok(choice)
    }

    pub(super) fn check(&self, cgroups: &Cgroups) -> Result<()> {
        self.names
            .iter()
            .try_for_each(|name| cgroups.require(name))?;
        match self.patterns.first() {
            Some(pattern) if self.present(cgroups).is_empty() => {
                let typed = pattern
                    .as_str()
                    .trim_start_matches("^/?(?:")
                    .strip_suffix(')')
                    .unwrap_or_default();
                Err(Diagnostic::new(format!(
                    "no cgroup under {} matches `{typed}`",
                    cgroups.root.display()
                )))
            }
            _ => Ok(()),
        }
    }

    /// The chosen cgroups that exist now, each once.
    pub fn present(&self, cgroups: &Cgroups) -> Vec<String> {
        let named = self
            .names
            .iter()
            .filter(|name| cgroups.inode(name).is_some())
            .cloned();
        let mut seen = std::collections::HashSet::new();
        let all = named.chain(
            self.patterns
                .iter()
                .flat_map(|pattern| cgroups.matching(pattern)),
        );
        all.filter(|name| seen.insert(name.clone())).collect()
    }
}
