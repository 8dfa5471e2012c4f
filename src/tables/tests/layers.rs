//! What hides what.

use super::*;

fn own(name: &str, groups: &[&str]) -> MetricDef {
    let groups = groups.iter().map(|&group| group.to_owned()).collect();
    MetricDef {
        name: name.to_owned(),
        formula: "42".to_owned(),
        groups,
        ..MetricDef::default()
    }
}

fn built_in() -> Stack {
    let layer = Layer::open(Origin::BuiltIn, Storage::Static(BUILT_IN), SAPPHIRE_RAPIDS).unwrap();
    let mut stack = Stack::default();
    stack.layers.push(layer);
    stack
}

/// The built-in tables with a vendor's on top, whatever this build embeds.
fn over_built_in(json: &str) -> Stack {
    let mut tables = open_folder(vendor_folder(json).path(), SAPPHIRE_RAPIDS);
    tables
        .layers
        .retain(|layer| !matches!(layer.origin, Origin::Embedded));
    tables
}

#[test]
fn the_built_in_tables_are_not_a_vendors() {
    let tables = built_in();
    assert!(!tables.has_vendor_tables() && over_built_in("[]").has_vendor_tables());
    assert!(tables.origin().contains("built in"), "{}", tables.origin());
    assert_eq!(
        terms(&tables, "MEM_LOAD_RETIRED.L3_MISS"),
        ["event=0xd1,umask=0x20"]
    );
}

#[test]
fn a_vendor_event_hides_the_built_in_one_of_any_unit() {
    let tables = over_built_in(
        r#"[{"EventName": "Mem_Load_Retired.L3_Miss", "EventCode": 1, "Unit": "CHA"}]"#,
    );
    assert_eq!(terms(&tables, "mem_load_retired.l3_miss"), ["event=0x1"]);
    assert_eq!(tables.events().len(), built_in().events().len());
}

#[test]
fn a_vendor_group_replaces_the_built_in_one_whole() {
    let tables = over_built_in(
        r#"[{"MetricName": "theirs", "MetricExpr": "1", "MetricGroup": "TOPDOWNL1"}]"#,
    );
    assert_eq!(members(&tables, "TopdownL1"), ["theirs"]);
    let ousted = tables
        .metrics_named(&members(&built_in(), "TopdownL1")[0])
        .remove(0);
    assert!(!ousted.groups.contains(&"TopdownL1".to_owned()));
    assert_eq!(
        members(&tables, "No_group"),
        members(&built_in(), "No_group")
    );
    assert_eq!(members(&tables, "Cache"), members(&built_in(), "Cache"));
}

#[test]
fn a_vendor_metric_takes_the_place_of_its_namesake_in_built_in_groups() {
    let name = members(&built_in(), "Cache").remove(0);
    let tables = over_built_in(&format!(
        r#"[{{"MetricName": "{name}", "MetricExpr": "7"}}]"#
    ));
    assert_eq!(members(&tables, "Cache"), members(&built_in(), "Cache"));
    assert_eq!(tables.metrics_in_group("Cache")[0].formula, "7");
}

#[test]
fn own_metrics_join_groups_and_replace_namesakes() {
    let mut tables = open_folder(&fixture("kernel"), TOY);
    tables.add_metrics(vec![
        own("mine", &["toy", "New"]),
        own("TOY_RATIO", &[]),
        own("bare", &[]),
    ]);
    assert_eq!(members(&tables, "Toy"), ["mine", "TOY_RATIO", "toy_shared"]);
    assert_eq!(formula(&tables, "toy_ratio"), "42");
    assert_eq!(members(&tables, "new"), ["mine"]);
    assert!(members(&tables, "no_group").contains(&"bare".to_owned()));
}

#[test]
fn declared_counters_beat_those_inferred_in_a_higher_layer() {
    let tables = over_built_in(r#"[{"EventName": "a", "Counter": "0,1"}]"#);
    assert_eq!(
        tables.counters("cpu", true),
        Some(CounterCounts {
            general: 8,
            fixed: 4
        })
    );
}
