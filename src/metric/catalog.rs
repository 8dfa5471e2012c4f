//! All metric definitions: those of the tables, over the common ones.

use super::common;
use crate::diag::{Diagnostic, Result};
use crate::resolve::Resolver;
use crate::sample::Topdown;
use crate::tables::{MetricDef, Tables};

pub struct Catalog<'a> {
    tables: &'a Tables,
    /// Those that no table replaces.
    common: Vec<MetricDef>,
}

/// A metric that `-M` asked for.
pub struct Selected {
    pub definition: MetricDef,
    pub modifiers: String,
    /// The group through which it was selected; `None` if by its own name.
    pub through: Option<String>,
}

impl<'a> Catalog<'a> {
    pub fn new(resolver: &'a Resolver) -> Result<Self> {
        let tables = resolver.tables()?;
        let mut common = common::definitions();
        common.retain(|metric| tables.metrics_named(&metric.name).is_empty());
        Ok(Self { tables, common })
    }

    pub fn all(&self) -> Vec<MetricDef> {
        [self.tables.metrics(), self.common.clone()].concat()
    }

    pub fn named(&self, name: &str) -> Vec<MetricDef> {
        let mut found = self.tables.metrics_named(name);
        found.extend(self.common.iter().filter(|metric| metric.name.eq_ignore_ascii_case(name)).cloned());
        found
    }

    pub fn in_group(&self, group: &str) -> Vec<MetricDef> {
        let mut found = self.tables.metrics_in_group(group);
        let is_member = |metric: &&MetricDef| metric.groups.iter().any(|own| own.eq_ignore_ascii_case(group));
        found.extend(self.common.iter().filter(is_member).cloned());
        found
    }

    /// One word of `-M`: a metric, a group or `all`, with any modifiers after a colon.
    pub fn select(&self, word: &str) -> Result<Vec<Selected>> {
        let (name, modifiers) = word.split_once(':').unwrap_or((word, ""));
        let (name, modifiers) = (name.trim(), modifiers.trim());
        if let Some(letter) = modifiers.chars().find(|&letter| !"ukhIGH".contains(letter)) {
            return Err(Diagnostic::new(format!(
                "a metric takes the modifiers u k h I G H, and not `{letter}`"
            )));
        }
        let members = if name.eq_ignore_ascii_case("all") { self.all() } else { self.in_group(name) };
        let own = self.named(name).into_iter().map(|definition| (definition, None));
        let all = own.chain(members.into_iter().map(|definition| (definition, Some(name.to_owned()))));
        Ok(all
            .map(|(definition, through)| Selected { definition, modifiers: modifiers.to_owned(), through })
            .collect())
    }

    pub fn unknown(&self, name: &str) -> Diagnostic {
        let names = self.all().into_iter().flat_map(|metric| metric.groups.into_iter().chain([metric.name]));
        Diagnostic::new(format!("unknown metric or metric group `{name}`"))
            .suggest(name, names)
            .hint("`evstat list metric` shows those of this machine")
    }

    /// Tables tie the tree together by groups: the children of `x` are in `x_group`.
    pub fn topdown(&self, metric: &MetricDef) -> Option<Topdown> {
        let is_level = |group: &String| {
            let group = group.to_ascii_lowercase();
            group.starts_with("topdownl") || group.starts_with("pipelinel") || group == "topdown_l1"
        };
        metric.groups.iter().any(is_level).then(|| {
            let mut parents = metric.groups.iter().filter_map(|group| group.strip_suffix("_group"));
            let children = format!("{}_group", metric.name);
            Topdown {
                parent: parents.find(|parent| !self.named(parent).is_empty()).map(str::to_owned),
                children: (!self.in_group(&children).is_empty()).then_some(children),
            }
        })
    }
}
