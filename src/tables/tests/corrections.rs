//! Entries of the kernel's tables that its drivers contradict.

use super::*;

const SKYLAKE_X: &str = "GenuineIntel-6-55-4";
const CASCADE_LAKE: &str = "GenuineIntel-6-55-7";

#[test]
fn a_skylake_cha_filter_is_in_the_half_of_config1_that_the_driver_reads() {
    for cpuid in [SKYLAKE_X, CASCADE_LAKE] {
        assert_eq!(
            terms(&built_in(cpuid), "unc_cha_tor_inserts.ia_miss_drd"),
            ["event=0x35,umask=0x21,config1=0x4043300000000"]
        );
    }
}

#[test]
fn a_cha_filter_is_moved_only_where_it_would_be_lost() {
    for (cpuid, code, filter, expected) in [
        (
            SKYLAKE_X,
            "0x36",
            "config1=0x43C33",
            "config1=0x43c3300000000",
        ),
        (
            SKYLAKE_X,
            "0x35",
            "config1=0x3300000000",
            "config1=0x3300000000",
        ),
        (
            SKYLAKE_X,
            "0x35",
            "config1=0x3e,tid_en=1",
            "config1=0x3e,tid_en=1",
        ),
        (SKYLAKE_X, "0x34", "config1=0x20000", "config1=0x20000"),
        (SAPPHIRE_RAPIDS, "0x35", "config1=0x33", "config1=0x33"),
    ] {
        let json = serde_json::json!([
            {"EventName": "e", "Unit": "CHA", "EventCode": code, "Filter": filter}
        ]);
        let tables = open(tables_with(&json.to_string()).path(), cpuid);

        assert_eq!(terms(&tables, "e"), [format!("event={code},{expected}")]);
    }
}

#[test]
fn a_cha_filter_in_an_installed_formula_is_moved_too() {
    let formula = |local: &str, remote: &str| {
        let operand = r"cha@UNC_CHA_TOR_INSERTS.IA_MISS\,config1\=";
        format!("{operand}{local}@ / {operand}{remote}@")
    };
    let json =
        serde_json::json!([{"MetricName": "m", "MetricExpr": formula("0x40432", "0x40431")}]);
    let home = TestHome::with_installed("GenuineIntel-6-55,v1,skylakex,core", &json.to_string());

    let expected = formula("0x4043200000000", "0x4043100000000");
    assert_eq!(metric(&home.open(SKYLAKE_X), "m").formula, expected);
}

#[test]
fn units_have_the_names_that_the_drivers_register() {
    for (cpuid, name, pmu) in [
        ("GenuineIntel-6-2A-7", "unc_clock.socket", "uncore_cbox_0"),
        ("GenuineIntel-6-57-1", "unc_m_cas_count.rd", "uncore_imc"),
        (
            "GenuineIntel-6-AD-1",
            "unc_mdf_clockticks",
            "uncore_mdf_sbo",
        ),
        (
            SAPPHIRE_RAPIDS,
            "unc_mdf_crs_txr_inserts.ad_bnc",
            "uncore_mdf",
        ),
        (
            "GenuineIntel-6-AA-4",
            "unc_hac_cbo_tor_allocation.all",
            "uncore_hac_cbox",
        ),
    ] {
        assert_eq!(event(&built_in(cpuid), name).pmu.unwrap(), pmu);
    }
}

#[test]
fn fixed_counters_are_numbered_from_zero_on_the_oldest_cores() {
    let nehalem = built_in("GenuineIntel-6-1A-5");

    for (name, number) in [("inst_retired.any", 0), ("cpu_clk_unhalted.ref", 2)] {
        assert_eq!(
            event(&nehalem, name).counters,
            Some(AllowedCounters::Fixed(number))
        );
    }
    assert_eq!(nehalem.counters("cpu", true), counts(4, 3));
}
