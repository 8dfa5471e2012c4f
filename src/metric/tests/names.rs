//! Which metrics a word of `-M` selects, before and after tables are installed.

use super::TestHost;
use crate::testing::machine::FakeMachine;

const LEVEL_1: [&str; 4] = [
    "backend_bound",
    "bad_speculation",
    "frontend_bound",
    "retiring",
];

const VENDOR_METRICS: &str = r#"[
    {"MetricName": "tma_backend_bound", "MetricExpr": "r1", "MetricGroup": "TopdownL1;TmaL1"},
    {"MetricName": "tma_memory_bound", "MetricExpr": "r2",
     "MetricGroup": "TopdownL2;tma_backend_bound_group"},
    {"MetricName": "tma_l1_bound", "MetricExpr": "r3",
     "MetricGroup": "TopdownL3;tma_memory_bound_group"},
    {"MetricName": "tma_info_system_gflops", "MetricExpr": "r4", "MetricGroup": "Flops;Power"},
    {"MetricName": "tma_bottleneck_data_cache_memory_bandwidth", "MetricExpr": "r5"},
    {"MetricName": "retiring", "MetricExpr": "100 * r6", "MetricGroup": "Flops"},
    {"MetricName": "not_retiring", "MetricExpr": "100 - retiring"}
]"#;

fn server() -> TestHost {
    TestHost::new(FakeMachine::named("spr"))
}

fn server_with_tables() -> TestHost {
    let host = server();
    host.install(VENDOR_METRICS);
    host
}

#[test]
fn the_vendors_names_select_the_built_in_metrics() {
    let host = server();

    assert_eq!(host.names("pipelinel1"), LEVEL_1);
    assert_eq!(
        host.names("tma_retiring,CoreIPC,DRAM_BW_Use,Frontend_Bound_SMT"),
        ["tma_retiring", "CoreIPC", "dram_bw_use", "frontend_bound"]
    );
    assert_eq!(
        host.names("tma_backend_bound_group"),
        ["tma_core_bound", "tma_memory_bound"]
    );
}

#[test]
fn a_metric_is_repeated_only_with_other_modifiers() {
    assert_eq!(
        server().names("cs_per_second:h,cs_per_second:H,CS_PER_SECOND:h"),
        ["cs_per_second:h", "cs_per_second:H"]
    );
}

#[test]
fn an_install_changes_no_name_formula_or_member_of_a_group() {
    let words = "TopdownL1,TopdownL2,MemoryBW,Power,tma_backend_bound_group,retiring";
    let definitions = |host: TestHost| -> Vec<_> {
        let formulas = host.compile(words).unwrap().list;
        formulas
            .into_iter()
            .map(|metric| metric.definition)
            .collect()
    };

    assert_eq!(definitions(server_with_tables()), definitions(server()));
}

#[test]
fn an_installed_formula_reads_the_metrics_of_its_own_table() {
    let formulas = server_with_tables().compile("not_retiring").unwrap();

    assert_eq!(formulas.operands[0].name, "r6");
}

#[test]
fn installed_levels_continue_the_built_in_tree() {
    let host = server_with_tables();
    let formulas = host.compile("TopdownL2,TopdownL3").unwrap().list;
    let node = |name: &str| {
        let formula = formulas.iter().find(|formula| formula.name == name);
        formula.unwrap().topdown.clone().unwrap()
    };

    assert_eq!(node("tma_l1_bound").parent.unwrap(), "memory_bound");
    assert_eq!(
        node("memory_bound").children.unwrap(),
        "tma_memory_bound_group"
    );
}

#[test]
fn the_names_of_older_perf_select_todays_installed_metrics() {
    assert_eq!(
        server_with_tables().names("GFLOPs,L1_Bound,Memory_Bandwidth"),
        [
            "tma_info_system_gflops",
            "tma_l1_bound",
            "tma_bottleneck_data_cache_memory_bandwidth"
        ]
    );
}

#[test]
fn a_name_whose_meaning_changed_is_an_error_that_names_the_nearest_metric() {
    let error = |name| server().compile(name).err().unwrap().to_string();

    assert!(error("Average_Frequency").contains("-M awake_frequency"));
    assert!(error("tma_backend_bound_aux").contains("-M backend_bound"));
    assert!(error("GFLOPs").contains("evstat tables install --download"));
    assert!(error("smt_contention").contains("lacks the PMU"));
}

#[test]
fn the_idle_states_are_those_that_sysfs_names() {
    let formulas = server().compile("CStates").unwrap();
    let names: Vec<_> = formulas.list.iter().map(|metric| &metric.name).collect();

    assert_eq!(
        names,
        [
            "awake_share",
            "core_c1_residency",
            "core_c6_residency",
            "package_c2_residency",
            "package_c6_residency"
        ]
    );
    assert_eq!(formulas.notes, []);
}
