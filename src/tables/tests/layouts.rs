//! What the two layouts load as.

use super::*;

#[test]
fn the_kernels_layout_loads_from_any_level_above_it() {
    for folder in ["kernel", "kernel/arch", "kernel/arch/x86"] {
        let tables = open_folder(&fixture(folder), TOY);
        assert_holds_the_toy(&tables);
        assert_eq!(tables.problems(), []);
    }
}

#[test]
fn kernel_fields_become_terms() {
    let tables = open_folder(&fixture("kernel"), TOY);
    assert_eq!(
        terms(&tables, "toy.stalls"),
        ["event=0xa3,cmask=0xc,inv=0x1"]
    );
    assert_eq!(terms(&tables, "inst_retired.any"), ["event=0xc0"]);
    assert_eq!(
        terms(&tables, "unc_toy.reads"),
        ["event=0x5", "event=0x4,config1=0x33"]
    );
    assert_eq!(
        tables.counters("uncore_imc_3", false),
        Some(CounterCounts {
            general: 2,
            fixed: 0
        })
    );
    assert_eq!(tables.counters("msr", false), None);
}

#[test]
fn a_shared_entry_gives_its_encoding_if_it_has_one() {
    let tables = open_folder(&fixture("kernel"), TOY);
    assert_eq!(terms(&tables, "toy.coded"), ["event=0x11"]);
    assert_eq!(
        tables.events_named("toy.coded")[0].description,
        "Local text"
    );
    assert_eq!(terms(&tables, "toy.uncoded"), ["event=0x22,umask=0x3"]);
    assert_eq!(
        tables.events_named("toy.uncoded")[0].description,
        "Shared text"
    );
}

#[test]
fn the_first_matching_row_and_the_form_of_the_id_choose_the_tables() {
    let has = |cpuid, event| {
        !open_folder(&fixture("kernel"), cpuid)
            .events_named(event)
            .is_empty()
    };
    assert!(!has(TOY, "other.only") && has("ToyVendor-6-F2-1", "other.only"));
    assert!(has("0x00000000411fff02", "toy_arm") && !has(TOY, "toy_arm") && !has(TOY, "toy_mesh"));
    let unlisted_arm = open_folder(&fixture("kernel"), "0x00000000410fee00");
    assert!(!unlisted_arm.has_vendor_tables());
    assert_eq!(terms(&unlisted_arm, "toy_mesh"), ["eventid=0x3,type=0x5"]);
    assert_eq!(
        unlisted_arm.events_named("toy_mesh")[0].compat.as_deref(),
        Some("(434|436).*")
    );
}

#[test]
fn common_metrics_yield_to_the_models_and_native_events_stay_hidden() {
    let tables = open_folder(&fixture("kernel"), TOY);
    assert_eq!(formula(&tables, "toy_generic"), "2");
    assert_eq!(
        formula(
            &open_folder(&fixture("kernel"), "Nobody-1-1-1"),
            "toy_generic"
        ),
        "3"
    );
    assert!(
        tables
            .events()
            .iter()
            .all(|event| !event.name.starts_with("toy-"))
    );
    assert!(
        tables
            .metric_groups()
            .iter()
            .all(|group| group.name != "Empty")
    );
    assert!(members(&tables, "No_group").contains(&"toy_lonely".to_owned()));
}

#[test]
fn a_bad_entry_is_named_and_spoils_nothing_else() {
    let folder = vendor_folder(
        r#"[{"EventName": "bad.code", "EventCode": "zz"}, 7, {"ArchStdEvent": "absent"},
            {"MetricName": "bad_formula", "MetricExpr": "1 +"}, {"EventName": "good", "EventCode": 2},
            {"EventName": "GOOD", "EventCode": 3}]"#,
    );
    fs::write(folder.path().join("arch/x86/any/torn.json"), "[{").unwrap();
    let tables = open_folder(folder.path(), TOY);
    assert_eq!(terms(&tables, "good"), ["event=0x2"]);
    let expected = [
        "all.json: entry 1 (bad.code): EventCode 'zz' is not a whole number",
        "all.json: entry 2: expected an object",
        "all.json: entry 3 (absent): ArchStdEvent",
        "all.json: entry 4 (bad_formula): the formula:",
        "all.json: entry 6 (GOOD): an earlier entry has the same name",
        "torn.json: not valid JSON",
    ];
    assert_eq!(tables.problems().len(), expected.len());
    for (problem, expected) in tables.problems().iter().zip(expected) {
        assert!(problem.message().contains(expected), "{problem}");
    }
}

#[test]
fn a_mapfile_is_read_as_people_save_it_or_its_fault_is_named() {
    let folder = vendor_folder(r#"[{"EventName": "a"}]"#);
    let open = |mapfile: &str| {
        fs::write(folder.path().join("arch/x86/mapfile.csv"), mapfile).unwrap();
        open_folder(folder.path(), TOY)
    };
    let saved = open(
        "\u{feff}Family-model,Version,Filename,EventType\r\n,,,\r\n\"ToyVendor-6-F0\", v1 , any ,core\r\n",
    );
    assert!(saved.has_vendor_tables() && saved.problems().is_empty());
    for (mapfile, cause) in [
        ("", "names no CPU"),
        ("ToyVendor-6-F0;v1;any;core", "separated by commas"),
        (
            "Filename,Family-model,Version\nany,ToyVendor-6-F0,v1",
            "in this order",
        ),
        ("ToyVendor-6-(F0,v1,any,core", "no regular expression"),
        ("ToyVendor-6-F0,v1,absent,core", "the folder absent"),
    ] {
        assert!(
            open(mapfile).problems()[0].message().contains(cause),
            "{mapfile}"
        );
    }
}

#[test]
fn system_power_is_corrected_only_while_it_is_wrong() {
    let load = |formula: &str| {
        let json =
            serde_json::json!([{"MetricName": "tma_info_system_power", "MetricExpr": formula}]);
        open_folder(vendor_folder(&json.to_string()).path(), TOY)
            .metrics_named("tma_info_system_power")
            .remove(0)
    };
    let corrected = load(r"power@energy\-pkg@ * 61 / 1e6 / duration_time");
    assert_eq!(
        corrected.formula,
        r"power@energy\-pkg@ / 4294967296 / duration_time"
    );
    assert!(corrected.description.contains("corrected"));
    assert_eq!(load("watts").formula, "watts");
}

#[test]
fn perfmon_fields_become_terms() {
    let tables = open_folder(&fixture("perfmon"), TOY);
    assert_eq!(terms(&tables, "toy.uops"), ["event=0xc2,umask=0x2"]);
    assert_eq!(
        terms(&tables, "unc_toy.wide"),
        ["event=0x135,umask=0xc801,config1=0x3300000000"]
    );
    assert_eq!(
        terms(&tables, "unc_toy.port"),
        ["event=0x83,umask=0x4,ch_mask=0x1,fc_mask=0x7"]
    );
    assert_eq!(terms(&tables, "unc_toy.ticks"), ["event=0xff"]);
    assert!(tables.events_named("unc_toy.ticks")[0].per_package);
    assert_eq!(
        tables.events_named("toy.miss")[0].retirement_latency,
        Some(6.5)
    );
    assert_eq!(
        tables.counters("cpu", true),
        Some(CounterCounts {
            general: 5,
            fixed: 0
        })
    );
    assert!(matches!(&tables.problems()[..], [only] if only.message().contains("(UNC_TOY.FREE)")));
    assert!(!open_folder(&fixture("perfmon"), "ToyVendor-6-F2-1").has_vendor_tables());
}

#[test]
fn perfmon_metrics_take_the_kernels_language_names_and_groups() {
    let tables = open_folder(&fixture("perfmon"), TOY);
    assert_eq!(members(&tables, "TopdownL1"), ["tma_toy_root"]);
    assert_eq!(
        formula(&tables, "tma_toy_root"),
        r"(100 * topdown\-retiring / TOPDOWN.SLOTS) / 100"
    );
    let child = tables.metrics_in_group("tma_toy_root_group").remove(0);
    let uops = r"cpu@TOY.UOPS\,cmask\=0x1\,edge\=0x1@k";
    assert_eq!(
        child.formula,
        format!("(100 * {uops} / TOY.MISS.OFFCORE_RSP_0X40 * TOY.MISS:R) / 100")
    );
    assert_eq!(
        terms(&tables, "TOY.MISS.OFFCORE_RSP_0X40"),
        ["event=0x2a,umask=0x1,offcore_rsp=0x40"]
    );
    assert_eq!(
        child.threshold.unwrap(),
        "(100 * tma_toy_child) > 10 & (100 * tma_toy_root) > 15"
    );
    assert_eq!(
        child.groups,
        [
            "TopdownL2",
            "Toy",
            "tma_L2_group",
            "tma_issueToy",
            "tma_toy_root_group"
        ]
    );
    let rate = r"UNC_TOY.WIDE@thresh\=0x1@ / (UNC_TOY.TICKS / source_count(UNC_TOY.TICKS)) / duration_time";
    assert_eq!(
        formula(&tables, "toy_rate"),
        format!("NaN if #num_packages >= 1e9 else {rate}")
    );
}

#[test]
fn perfmon_roles_name_the_hybrid_pmus() {
    let tables = open_folder(&fixture("perfmon"), "ToyVendor-6-F1-0");
    let pmus: Vec<_> = tables
        .events_named("toy.uops")
        .into_iter()
        .flat_map(|event| event.pmu)
        .collect();
    assert_eq!(pmus, ["cpu_atom", "cpu_core"]);
    let child = tables.metrics_named("tma_toy_child").remove(0);
    assert_eq!(child.pmu.as_deref(), Some("cpu_core"));
    assert!(
        child
            .formula
            .contains("cpu_core@TOY.MISS.OFFCORE_RSP_0X40@ * cpu_core@TOY.MISS@R")
    );
}

#[test]
fn a_folder_without_tables_or_with_two_sets_is_an_error() {
    let error = |folder: PathBuf| {
        Stack::open(
            &Sources {
                directory: Some(folder),
                data_home: None,
            },
            TOY,
        )
        .err()
        .unwrap()
        .to_string()
    };
    assert!(error(fixture("absent")).contains("EVSTAT_PMU_EVENTS"));
    assert!(error(fixture("perfmon/TOY")).contains("no mapfile.csv"));
    assert!(error(fixture("")).contains("two sets of tables"));
}

#[test]
fn every_built_in_entry_loads_and_parses() {
    let tree = Tree::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("pmu-events")).unwrap();
    let compiled = compile::compile(&tree, &mut |_| true, check_formula).unwrap();
    assert_eq!(compiled.report.problems, []);
    assert!(
        compiled.index == BUILT_IN,
        "the index that build.rs wrote differs"
    );
}

#[test]
fn no_cut_or_changed_byte_of_a_table_causes_a_panic() {
    for name in [
        "kernel/arch/x86/toy/last-level.json",
        "perfmon/TOY/metrics/metrics.json",
        "version-1.index",
    ] {
        let original = fs::read(fixture(name)).unwrap();
        for at in (0..original.len()).step_by(23) {
            let mut changed = original.clone();
            changed[at] ^= 1 << (at % 8);
            fuzzing::fuzz(&changed);
            fuzzing::fuzz(&original[..at]);
        }
    }
}
