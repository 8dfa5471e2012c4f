//! Loading Intel's perfmon layout.

use super::*;

fn toy() -> TableStack {
    open(&fixture("perfmon"), TOY)
}

#[test]
fn fields_become_terms() {
    let tables = toy();

    for (name, expected) in [
        ("toy.uops", "event=0xc2,umask=0x2"),
        (
            "unc_toy.wide",
            "event=0x135,umask=0xc801,config1=0x3300000000",
        ),
        (
            "unc_toy.port",
            "event=0x83,umask=0x4,ch_mask=0x1,fc_mask=0x7",
        ),
        ("unc_toy.ticks", "event=0xff"),
    ] {
        assert_eq!(terms(&tables, name), [expected]);
    }
    assert!(event(&tables, "unc_toy.ticks").per_package);
    assert_eq!(event(&tables, "toy.miss").retirement_latency, Some(6.5));
    assert_eq!(tables.counters("cpu", true), counts(5, 0));
}

#[test]
fn a_free_running_event_is_skipped() {
    let problems = toy().directory_report.problems;

    assert_eq!(problems.len(), 1);
    assert_contains(&problems[0].to_string(), "(UNC_TOY.FREE)");
}

#[test]
fn a_cpu_whose_files_were_not_copied_has_no_table() {
    assert!(!open(&fixture("perfmon"), "ToyVendor-6-F2-1").has_vendor_tables());
}

#[test]
fn formulas_are_translated_into_the_kernels_language() {
    let tables = toy();

    let root = metric(&tables, "tma_toy_root");
    assert_eq!(
        root.formula,
        r"(100 * topdown\-retiring / TOPDOWN.SLOTS) / 100"
    );

    let child = metric(&tables, "tma_toy_child");
    let uops = r"cpu@TOY.UOPS\,cmask\=0x1\,edge\=0x1@k";
    let formula = format!("(100 * {uops} / TOY.MISS.OFFCORE_RSP_0X40 * TOY.MISS:R) / 100");
    let threshold = "(100 * tma_toy_child) > 10 & (100 * tma_toy_root) > 15";
    assert_eq!(child.formula, formula);
    assert_eq!(child.threshold.unwrap(), threshold);

    let ticks = "(UNC_TOY.TICKS / source_count(UNC_TOY.TICKS))";
    let rate = format!(r"UNC_TOY.WIDE@thresh\=0x1@ / {ticks} / duration_time");
    let formula = format!("NaN if #num_packages >= 1e9 else {rate}");
    assert_eq!(metric(&tables, "toy_rate").formula, formula);
}

#[test]
fn a_suffix_that_replaces_a_field_defines_a_new_event() {
    let expected = ["event=0x2a,umask=0x1,offcore_rsp=0x40"];
    assert_eq!(terms(&toy(), "TOY.MISS.OFFCORE_RSP_0X40"), expected);
}

#[test]
fn topdown_metrics_get_the_kernels_groups() {
    let tables = toy();
    assert_eq!(members(&tables, "TopdownL1"), ["tma_toy_root"]);

    let child = tables.metrics_in_group("tma_toy_root_group").remove(0);
    let expected = "TopdownL2;Toy;tma_L2_group;tma_issueToy;tma_toy_root_group";
    assert_eq!(child.groups.join(";"), expected);
}

#[test]
fn core_roles_name_the_hybrid_pmus() {
    let tables = open(&fixture("perfmon"), "ToyVendor-6-F1-0");

    let events = tables.events_named("toy.uops");
    let pmus: Vec<_> = events.into_iter().flat_map(|event| event.pmu).collect();
    assert_eq!(pmus, ["cpu_atom", "cpu_core"]);

    let child = metric(&tables, "tma_toy_child");
    let operands = "cpu_core@TOY.MISS.OFFCORE_RSP_0X40@ * cpu_core@TOY.MISS@R";
    assert_eq!(child.pmu.as_deref(), Some("cpu_core"));
    assert_contains(&child.formula, operands);
}
