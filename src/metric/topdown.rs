//! Places a metric in the topdown tree.
//!
//! Tables describe the tree through groups: `TopdownL2` holds a level, and `x_group` holds the
//! children of the metric `x`.

use super::catalog::{Catalog, SelectedMetric, has_name};
use crate::spec::with_modifiers;
use crate::stream::Topdown;
use crate::tables::MetricDef;

/// How the vendors' names for the group of a level begin, in lower case.
const LEVEL_PREFIXES: [&str; 4] = ["topdownl", "tmal", "pipelinel", "topdown_l"];

/// Groups that hold whole levels, among other metrics.
const GROUPS_WITH_WHOLE_LEVELS: [&str; 2] = ["all", "Default"];

/// The parent and children of `selected`, or `None` if it is not to be drawn in the tree.
///
/// A group on some topic, such as `Mem`, takes nodes from all over the tree. They form no tree of
/// their own, so none is placed.
pub fn position(catalog: &Catalog, selected: &SelectedMetric) -> Option<Topdown> {
    let SelectedMetric {
        definition,
        modifiers,
        group,
    } = selected;

    let has_level = definition.groups.iter().any(|group| is_level(group));
    let is_selected_as_node = match group {
        Some(group) if !has_name(&GROUPS_WITH_WHOLE_LEVELS, group) => {
            is_level(group) || group.to_ascii_lowercase().ends_with("_group")
        }
        _ => has_level,
    };
    if !is_selected_as_node {
        return None;
    }

    let parent = parent_of(catalog, definition);
    if !has_level && parent.is_none() {
        return None;
    }

    let children = catalog.children_group(&definition.name);
    Some(Topdown {
        parent: parent.map(|parent| with_modifiers(parent, modifiers)),
        children: children.map(|children| with_modifiers(&children, modifiers)),
        useful_work: is_useful_work(catalog, definition),
    })
}

fn parent_of<'d>(catalog: &Catalog, definition: &'d MetricDef) -> Option<&'d str> {
    definition
        .groups
        .iter()
        .filter_map(|group| group.strip_suffix("_group"))
        .find(|parent| !catalog.named(parent).is_empty())
}

/// Whether `definition` is Retiring or lies below it, whether or not its ancestors were selected.
fn is_useful_work(catalog: &Catalog, definition: &MetricDef) -> bool {
    // Vendors' trees have six levels. The limit ends a cycle in a user's table.
    const MAX_DEPTH: usize = 8;

    let ancestry = std::iter::successors(Some(definition.clone()), |child| {
        catalog.named(parent_of(catalog, child)?).into_iter().next()
    });
    ancestry
        .take(MAX_DEPTH)
        .any(|node| Topdown::names_retiring(&node.name))
}

fn is_level(group: &str) -> bool {
    let group = group.to_ascii_lowercase();
    LEVEL_PREFIXES.iter().any(|start| group.starts_with(start))
}
