//! Finds metric definitions by name and by group: those of the tables, and the common ones.

use super::common;
use crate::diag::{Diagnostic, Result};
use crate::resolve::Resolver;
use crate::tables::{MetricDef, Tables};

/// The modifiers that may follow a metric's name. They choose privilege levels, as for an event.
const MODIFIERS: &str = "ukhIGH";

/// Every metric definition for this machine.
pub struct Catalog<'a> {
    tables: &'a Tables,
    common: Vec<MetricDef>,
}

/// A metric that `-M` asked for.
pub struct SelectedMetric {
    pub definition: MetricDef,
    /// The letters after the colon in `-M ipc:u`.
    pub modifiers: String,
    /// The group through which it was selected, or `None` if it was named itself.
    pub group: Option<String>,
}

impl<'a> Catalog<'a> {
    /// Opens the tables of the resolver's machine.
    pub fn new(resolver: &'a Resolver) -> Result<Self> {
        Ok(Self {
            tables: resolver.tables()?,
            common: common::definitions(),
        })
    }

    /// Adds the common metrics that are `wanted` and that no table replaces.
    fn with_common(
        &self,
        mut found: Vec<MetricDef>,
        wanted: impl Fn(&MetricDef) -> bool,
    ) -> Vec<MetricDef> {
        for metric in &self.common {
            if wanted(metric) && self.tables.metrics_named(&metric.name).is_empty() {
                found.push(metric.clone());
            }
        }
        found
    }

    /// Every definition, whether or not its events exist here.
    pub fn all(&self) -> Vec<MetricDef> {
        self.with_common(self.tables.metrics(), |_| true)
    }

    /// The definitions of `name`, in any letter case. A hybrid CPU has one for each core type.
    pub fn named(&self, name: &str) -> Vec<MetricDef> {
        self.with_common(self.tables.metrics_named(name), |metric| {
            metric.name.eq_ignore_ascii_case(name)
        })
    }

    /// The members of `group`, in any letter case.
    pub fn in_group(&self, group: &str) -> Vec<MetricDef> {
        self.with_common(self.tables.metrics_in_group(group), |metric| {
            has_name(&metric.groups, group)
        })
    }

    /// The metrics of one word of `-M`: a metric, a group or `all`, with any modifiers after a colon.
    pub fn select(&self, word: &str) -> Result<Vec<SelectedMetric>> {
        let (name, modifiers) = word.split_once(':').unwrap_or((word, ""));
        let name = name.trim();
        let modifiers = modifiers.trim();
        if let Some(letter) = modifiers
            .chars()
            .find(|&letter| !MODIFIERS.contains(letter))
        {
            return Err(Diagnostic::new(format!(
                "a metric takes the modifiers u k h I G H, and not `{letter}`"
            )));
        }

        let members = if name.eq_ignore_ascii_case("all") {
            self.all()
        } else {
            self.in_group(name)
        };

        let mut selection = Vec::new();
        for (definitions, group) in [(self.named(name), None), (members, Some(name))] {
            selection.extend(definitions.into_iter().map(|definition| SelectedMetric {
                definition,
                modifiers: modifiers.to_owned(),
                group: group.map(str::to_owned),
            }));
        }
        Ok(selection)
    }

    /// The error for a word of `-M` that selects nothing.
    pub fn unknown(&self, name: &str) -> Diagnostic {
        let names = self
            .all()
            .into_iter()
            .flat_map(|metric| metric.groups.into_iter().chain([metric.name]));

        Diagnostic::new(format!("unknown metric or metric group `{name}`"))
            .suggest(name, names)
            .hint("`evstat list metric` shows those of this machine")
    }
}

/// Whether `names` holds `name`, in any letter case.
pub fn has_name(names: &[impl AsRef<str>], name: &str) -> bool {
    names
        .iter()
        .any(|known| known.as_ref().eq_ignore_ascii_case(name))
}
