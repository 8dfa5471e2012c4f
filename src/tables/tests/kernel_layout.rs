//! Loading the kernel's `pmu-events` layout.

use super::*;

fn toy() -> TableStack {
    open(&fixture("kernel"), TOY)
}

#[test]
fn the_tables_load_from_any_directory_above_them() {
    for directory in ["kernel", "kernel/arch", "kernel/arch/x86"] {
        let tables = open(&fixture(directory), TOY);

        assert_has_toy_tables(&tables);
        assert_eq!(tables.directory_report.problems, []);
    }
}

#[test]
fn fields_become_terms() {
    let tables = toy();

    for (name, expected) in [
        ("toy.stalls", &["event=0xa3,cmask=0xc,inv=0x1"][..]),
        ("inst_retired.any", &["event=0xc0"]),
        ("unc_toy.reads", &["event=0x5", "event=0x4,config1=0x33"]),
    ] {
        assert_eq!(terms(&tables, name), expected);
    }
    assert_eq!(tables.counters("uncore_imc_3", false), counts(2, 0));
    assert_eq!(tables.counters("msr", false), None);
}

#[test]
fn a_standard_entry_gives_its_encoding_if_it_has_one() {
    let coded = event(&toy(), "toy.coded");
    assert_eq!(coded.terms, "event=0x11");
    assert_eq!(coded.description, "Local text");

    let uncoded = event(&toy(), "toy.uncoded");
    assert_eq!(uncoded.terms, "event=0x22,umask=0x3");
    assert_eq!(uncoded.description, "Shared text");
}

#[test]
fn the_first_matching_row_and_the_form_of_the_id_choose_the_tables() {
    for (cpuid, name, is_defined) in [
        (TOY, "other.only", false),
        ("ToyVendor-6-F2-1", "other.only", true),
        ("0x00000000411fff02", "toy_arm", true),
        (TOY, "toy_arm", false),
        (TOY, "toy_mesh", false),
    ] {
        let events = open(&fixture("kernel"), cpuid).events_named(name);
        assert_eq!(!events.is_empty(), is_defined, "{name} on {cpuid}");
    }
}

#[test]
fn system_events_apply_to_every_cpu_of_their_architecture() {
    let unlisted_arm = open(&fixture("kernel"), "0x00000000410fee00");
    assert!(!unlisted_arm.has_vendor_tables());

    let mesh = event(&unlisted_arm, "toy_mesh");
    assert_eq!(mesh.terms, "eventid=0x3,type=0x5");
    assert_eq!(mesh.compat.as_deref(), Some("(434|436).*"));
}

#[test]
fn a_models_metric_replaces_the_common_one() {
    let unlisted = open(&fixture("kernel"), "Nobody-1-1-1");

    assert_eq!(metric(&toy(), "toy_generic").formula, "2");
    assert_eq!(metric(&unlisted, "toy_generic").formula, "3");
}

#[test]
fn generic_events_and_empty_groups_are_left_out() {
    let tables = toy();

    assert!(!tables.events().iter().any(|e| e.name.starts_with("toy-")));
    assert!(!tables.metric_groups().iter().any(|g| g.name == "Empty"));
    assert!(members(&tables, "No_group").contains(&"toy_lonely".to_owned()));
}

#[test]
fn a_bad_entry_is_named_and_the_others_load() {
    let directory = tables_with(
        r#"[{"EventName": "bad.code", "EventCode": "zz"},
            7,
            {"ArchStdEvent": "absent"},
            {"MetricName": "bad_formula", "MetricExpr": "1 +"},
            {"EventName": "good", "EventCode": 2},
            {"EventName": "GOOD", "EventCode": 3}]"#,
    );
    let tables = open(directory.path(), TOY);
    assert_eq!(terms(&tables, "good"), ["event=0x2"]);

    let expected = [
        "all.json: entry 1 (bad.code): EventCode 'zz' is not a whole number",
        "all.json: entry 2: expected an object",
        "all.json: entry 3 (absent): ArchStdEvent",
        "all.json: entry 4 (bad_formula): the formula:",
        "all.json: entry 6 (GOOD): an earlier entry has the same name",
    ];
    assert_eq!(tables.directory_report.problems.len(), expected.len());
    for (problem, expected) in tables.directory_report.problems.iter().zip(expected) {
        assert_contains(&problem.to_string(), expected);
    }
}

#[test]
fn a_mapfile_is_read_as_a_spreadsheet_saves_it() {
    let directory = tables_with(r#"[{"EventName": "a"}]"#);
    let mapfile = "\u{feff}Family-model,Version,Filename,EventType\r\n\
        ,,,\r\n\
        \"ToyVendor-6-F0\", v1 , any ,core\r\n";
    fs::write(directory.path().join("arch/x86/mapfile.csv"), mapfile).unwrap();

    let tables = open(directory.path(), TOY);
    assert_eq!(terms(&tables, "a"), ["event=0x0"]);
    assert_eq!(tables.directory_report.problems, []);
}

#[test]
fn a_broken_file_is_an_error_that_names_it_and_the_cause() {
    for (file, content, cause) in [
        ("any/all.json", r#"[{"EventName": "a"},]"#, "trailing comma"),
        ("any/counter.json", "[{", "not valid JSON"),
        ("mapfile.csv", "", "names no CPU"),
        ("mapfile.csv", "ToyVendor-6-F0;v1;any;core", "by commas"),
        ("mapfile.csv", "Filename,Family-model", "in this order"),
        ("mapfile.csv", "Toy(,v1,any,core", "no regular expression"),
        ("mapfile.csv", "Toy.*,v1,absent", "the directory absent"),
    ] {
        let directory = tables_with(r#"[{"EventName": "a"}]"#);
        fs::write(directory.path().join("arch/x86").join(file), content).unwrap();

        let error = error_text(try_open(directory.path(), TOY));
        assert_contains(&error, file);
        assert_contains(&error, cause);
    }
}

#[test]
fn a_directory_without_tables_or_with_two_sets_is_an_error() {
    for (directory, cause) in [
        ("absent", "EVSTAT_PMU_EVENTS"),
        ("perfmon/TOY", "no mapfile.csv"),
        ("", "two sets of tables"),
    ] {
        assert_contains(&error_text(try_open(&fixture(directory), TOY)), cause);
    }
}
