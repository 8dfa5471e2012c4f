//! Which table wins where several define the same name.

use super::*;

fn user_metric(name: &str, groups: &[&str]) -> MetricDef {
    MetricDef {
        name: name.to_owned(),
        formula: "42".to_owned(),
        groups: groups.iter().map(|&group| group.to_owned()).collect(),
        ..MetricDef::default()
    }
}

fn built_in() -> TableStack {
    TableStack::open(&Sources::default(), SAPPHIRE_RAPIDS).unwrap()
}

/// The toy's tables installed, with the entries of `json` in `EVSTAT_PMU_EVENTS`.
fn toy_overridden_by(json: &str) -> TableStack {
    let (mut home, _) = TestHome::with_toy();
    let directory = tables_with(json);
    home.sources.directory = Some(directory.path().to_owned());
    home.open(TOY)
}

#[test]
fn the_directory_beats_the_latest_install_which_beats_the_earlier() {
    let (mut home, _) = TestHome::with_toy();
    home.store.install(&fixture("perfmon"), None).unwrap();

    assert_eq!(home.store.names().unwrap(), ["perfmon", "linux"]);
    assert_contains(&event(&home.open(TOY), "toy.miss").terms, "event=0x2a");
    assert_eq!(terms(&home.open(TOY), "toy.coded"), ["event=0x11"]);

    home.sources.directory = Some(fixture("kernel"));
    assert_contains(&event(&home.open(TOY), "toy.miss").terms, "event=0xb7");
}

#[test]
fn the_built_in_tables_are_not_a_vendors() {
    assert!(!built_in().has_vendor_tables());
    assert_contains(&built_in().origin(), "(built in)");

    assert!(open(tables_with("[]").path(), SAPPHIRE_RAPIDS).has_vendor_tables());
}

#[test]
fn an_event_of_the_directory_hides_the_built_in_one_of_any_unit() {
    let json = r#"[{"EventName": "Mem_Load_Retired.L3_Miss", "EventCode": 1, "Unit": "CHA"}]"#;
    let tables = open(tables_with(json).path(), SAPPHIRE_RAPIDS);

    assert_eq!(terms(&tables, "mem_load_retired.l3_miss"), ["event=0x1"]);
    assert_eq!(tables.events().len(), built_in().events().len());
}

#[test]
fn a_group_of_the_directory_replaces_a_lower_one_whole() {
    let tables =
        toy_overridden_by(r#"[{"MetricName": "new", "MetricExpr": "1", "MetricGroup": "TOY"}]"#);

    assert_eq!(members(&tables, "Toy"), ["new"]);
    assert_eq!(metric(&tables, "toy_ratio").groups, ["Ratios"]);
    assert!(!members(&tables, "No_group").contains(&"toy_shared".to_owned()));
}

#[test]
fn a_metric_takes_the_place_in_groups_of_the_one_that_it_replaces() {
    let tables = toy_overridden_by(r#"[{"MetricName": "Toy_Ratio", "MetricExpr": "7"}]"#);

    assert_eq!(members(&tables, "Toy"), ["Toy_Ratio", "toy_shared"]);
    assert_eq!(tables.metrics_in_group("Toy")[0].formula, "7");
}

#[test]
fn user_metrics_join_groups_and_replace_those_of_the_same_name() {
    let mut tables = open(&fixture("kernel"), TOY);
    tables.user_metrics.add(&[
        user_metric("mine", &["toy", "New"]),
        user_metric("TOY_RATIO", &[]),
        user_metric("bare", &[]),
    ]);

    assert_eq!(members(&tables, "Toy"), ["mine", "TOY_RATIO", "toy_shared"]);
    assert_eq!(metric(&tables, "toy_ratio").formula, "42");
    assert_eq!(members(&tables, "new"), ["mine"]);
    assert!(members(&tables, "no_group").contains(&"bare".to_owned()));
}

#[test]
fn declared_counters_beat_those_that_a_higher_layer_implies() {
    let json = r#"[{"EventName": "a", "Counter": "0,1"}]"#;
    let tables = open(tables_with(json).path(), SAPPHIRE_RAPIDS);

    assert_eq!(tables.counters("cpu", true), counts(8, 4));
}

#[test]
fn no_lower_layer_stands_in_for_a_bad_entry_of_the_directory() {
    let tables = toy_overridden_by(
        r#"[{"EventName": "TOY.MISS", "EventCode": "zz"},
            {"MetricName": "toy_ratio", "MetricExpr": "1 +"}]"#,
    );

    assert_eq!(tables.events_named("toy.miss"), []);
    assert_eq!(tables.metrics_named("toy_ratio"), []);
    assert_eq!(terms(&tables, "toy.coded"), ["event=0x11"]);
}
