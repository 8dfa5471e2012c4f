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
    assert!(!built_in(SAPPHIRE_RAPIDS).has_vendor_tables());
    assert_contains(&built_in(SAPPHIRE_RAPIDS).origin(), "(built in)");

    assert!(open(tables_with("[]").path(), SAPPHIRE_RAPIDS).has_vendor_tables());
}

#[test]
fn an_event_of_the_directory_hides_the_built_in_one_of_any_unit() {
    let json = r#"[{"EventName": "Mem_Load_Retired.L3_Miss", "EventCode": 1, "Unit": "CHA"}]"#;
    let tables = open(tables_with(json).path(), SAPPHIRE_RAPIDS);

    assert_eq!(terms(&tables, "mem_load_retired.l3_miss"), ["event=0x1"]);
    assert_eq!(
        tables.events().len(),
        built_in(SAPPHIRE_RAPIDS).events().len()
    );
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

#[test]
fn an_override_with_the_same_encoding_keeps_its_constraint() {
    let json = r#"[{"EventName": "MEM_LOAD_RETIRED.L3_MISS", "EventCode": "0xd1", "UMask": "0x20"},
        {"EventName": "MEM_LOAD_RETIRED.L3_HIT", "EventCode": "0xc4"}]"#;
    let tables = open(tables_with(json).path(), SAPPHIRE_RAPIDS);

    let first_four = AllowedCounters::General {
        mask: 0b1111,
        mask_without_smt: None,
    };
    assert_eq!(
        event(&tables, "mem_load_retired.l3_miss").counters,
        Some(first_four)
    );
    assert_eq!(event(&tables, "mem_load_retired.l3_hit").counters, None);
}

#[test]
fn older_installed_tables_change_no_built_in_encoding_constraint_or_core_type() {
    let alder_lake = "GenuineIntel-6-97-2";
    let home = TestHome::with_installed(
        "GenuineIntel-6-97,v1.15,alderlake,core",
        r#"[{"EventName": "UNC_MC0_RDCAS_COUNT_FREERUN", "Unit": "iMC"},
            {"EventName": "UOPS_ISSUED.ANY", "EventCode": "0xae", "UMask": "1", "Unit": "cpu_core"}]"#,
    );
    let tables = home.open(alder_lake);

    assert_eq!(tables.events(), built_in(alder_lake).events());
    assert_eq!(terms(&tables, "uops_issued.any").len(), 2);
    assert_eq!(
        terms(&tables, "unc_mc0_rdcas_count_freerun"),
        ["event=0xff,umask=0x20"]
    );
    assert_contains(
        &tables.outdated[0],
        "alderlake v1.15 (installed as 'linux') is older",
    );
}

#[test]
fn an_installed_table_of_an_older_cpu_is_not_used() {
    let (zen3, zen4) = ("AuthenticAMD-25-1-1", "AuthenticAMD-25-11-1");
    let home = TestHome::with_installed(
        "AuthenticAMD-25-[[:xdigit:]]+,v1,amdzen3,core",
        r#"[{"EventName": "zen3_only", "EventCode": 1}, {"MetricName": "m", "MetricExpr": "1"}]"#,
    );
    assert_eq!(terms(&home.open(zen3), "zen3_only"), ["event=0x1"]);
    assert!(home.open(zen3).outdated.is_empty());

    let tables = home.open(zen4);
    assert_eq!(tables.events_named("zen3_only"), []);
    assert_eq!(tables.metrics(), []);
    assert_eq!(tables.origin(), "amdzen4 v1 (built in)");
    assert_contains(
        &tables.outdated[0],
        "amdzen3 v1 (installed as 'linux') is for another CPU",
    );
}

#[test]
fn installed_tables_that_know_a_later_model_beat_the_built_in_catch_all_row() {
    let (later, zen6) = ("AuthenticAMD-26-F0-0", "AuthenticAMD-26-50-0");
    let home = TestHome::with_installed(
        "AuthenticAMD-26-F0,v1,later,core\nAuthenticAMD-26-.*,v1,amdzen6,core",
        r#"[{"EventName": "ex_ret_instr", "EventCode": 1}]"#,
    );

    assert_eq!(terms(&home.open(later), "ex_ret_instr"), ["event=0x1"]);
    assert_eq!(terms(&home.open(zen6), "ex_ret_instr"), ["event=0xc0"]);
}

#[test]
fn an_install_adds_names_and_descriptions_to_the_built_in_events() {
    let home = TestHome::with_installed(
        "GenuineIntel-6-8F,v9,sapphirerapids,core",
        r#"[{"EventName": "NEW.EVENT", "EventCode": 1},
            {"EventName": "INST_RETIRED.ANY", "BriefDescription": "Theirs"},
            {"EventName": "ASSISTS.PAGE_FAULT", "BriefDescription": "Brief"}]"#,
    );
    let tables = home.open(SAPPHIRE_RAPIDS);
    assert_eq!(terms(&tables, "new.event"), ["event=0x1"]);
    assert_eq!(event(&tables, "assists.page_fault").description, "Brief");

    let described = event(&tables, "inst_retired.any");
    assert_eq!(
        described.description,
        "Instructions completed, on the fixed counter"
    );
    assert_eq!(described.long_description, "Theirs");
}

#[test]
fn a_second_install_takes_no_member_from_a_group() {
    let (home, _) = TestHome::with_toy();
    let later = tables_with(r#"[{"MetricName": "new", "MetricExpr": "1", "MetricGroup": "TOY"}]"#);
    home.store.install(later.path(), Some("later")).unwrap();

    assert_eq!(
        members(&home.open(TOY), "Toy"),
        ["new", "Toy_Ratio", "toy_shared"]
    );
}

#[test]
fn a_packages_tables_apply_below_the_users_own() {
    let (system, _) = TestHome::with_toy();
    let mut home = TestHome::with_installed("Toy.*,v1,toy,core", r#"[{"EventName": "toy.miss"}]"#);
    let data_dirs = format!(
        "relative:/nonexistent:{}/data",
        system.directory.path().display()
    );
    home.sources.data_dirs = data_dirs.into();

    assert_eq!(terms(&home.open(TOY), "toy.miss"), ["event=0x0"]);
    assert_eq!(terms(&home.open(TOY), "toy.coded"), ["event=0x11"]);
}
