//! All metric definitions: those of the tables, over the common ones.

use super::common;
use crate::diag::{Diagnostic, Result};
use crate::resolve::Resolver;
use crate::spec::with_modifiers;
use crate::stream::Topdown;
use crate::tables::{MetricDef, Tables};

pub struct Catalog<'a> {
    tables: &'a Tables,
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
        Ok(Self {
            tables: resolver.tables()?,
            common: common::definitions(),
        })
    }

    /// The common metrics that are `wanted` and that no table replaces.
    fn common(&self, wanted: impl Fn(&MetricDef) -> bool) -> impl Iterator<Item = MetricDef> {
        self.common
            .iter()
            .filter(move |metric| {
                wanted(metric) && self.tables.metrics_named(&metric.name).is_empty()
            })
            .cloned()
    }

    pub fn all(&self) -> Vec<MetricDef> {
        self.tables
            .metrics()
            .into_iter()
            .chain(self.common(|_| true))
            .collect()
    }

    pub fn named(&self, name: &str) -> Vec<MetricDef> {
        let common = self.common(|metric| metric.name.eq_ignore_ascii_case(name));
        self.tables
            .metrics_named(name)
            .into_iter()
            .chain(common)
            .collect()
    }

    pub fn in_group(&self, group: &str) -> Vec<MetricDef> {
        let common = self.common(|metric| {
            metric
                .groups
                .iter()
                .any(|own| own.eq_ignore_ascii_case(group))
        });
        self.tables
            .metrics_in_group(group)
            .into_iter()
            .chain(common)
            .collect()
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
        let members = if name.eq_ignore_ascii_case("all") {
            self.all()
        } else {
            self.in_group(name)
        };
        let own = self
            .named(name)
            .into_iter()
            .map(|definition| (definition, None));
        let all = own.chain(
            members
                .into_iter()
                .map(|definition| (definition, Some(name.to_owned()))),
        );
        Ok(all
            .map(|(definition, through)| Selected {
                definition,
                modifiers: modifiers.to_owned(),
                through,
            })
            .collect())
    }

    pub fn unknown(&self, name: &str) -> Diagnostic {
        let names = self
            .all()
            .into_iter()
            .flat_map(|metric| metric.groups.into_iter().chain([metric.name]));
        Diagnostic::new(format!("unknown metric or metric group `{name}`"))
            .suggest(name, names)
            .hint("`evstat list metric` shows those of this machine")
    }

    /// Tables tie the tree together by groups: the children of `x` are in `x_group`. A group on some
    /// topic takes nodes from all over the tree, and they make none.
    pub fn topdown(
        &self,
        Selected {
            definition,
            modifiers,
            through,
        }: &Selected,
    ) -> Option<Topdown> {
        let has_whole_levels = |group: &str| {
            ["all", "Default"]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(group))
        };
        let has_a_level = definition.groups.iter().any(|group| is_level(group));
        let is_in_tree = match through.as_deref().filter(|group| !has_whole_levels(group)) {
            Some(group) => is_level(group) || group.to_ascii_lowercase().ends_with("_group"),
            None => has_a_level,
        };
        let mut parents = definition
            .groups
            .iter()
            .filter_map(|group| group.strip_suffix("_group"));
        let parent = parents.find(|parent| is_in_tree && !self.named(parent).is_empty());
        (is_in_tree && (has_a_level || parent.is_some())).then(|| {
            let children = format!("{}_group", definition.name);
            Topdown {
                parent: parent.map(|parent| with_modifiers(parent, modifiers)),
                children: (!self.in_group(&children).is_empty())
                    .then(|| with_modifiers(&children, modifiers)),
            }
        })
    }
}

fn is_level(group: &str) -> bool {
    let group = group.to_ascii_lowercase();
    ["topdownl", "tmal", "pipelinel", "topdown_l"]
        .iter()
        .any(|start| group.starts_with(start))
}
