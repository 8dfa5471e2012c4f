//! Which counters each kind of PMU has, and which of them an event may use.

use super::*;
use crate::schedule::constraint::SharedRegister;

const APPLE_M1: &str = "0x00000000610f0220";
const POWER_10: &str = "0x00800200";
const SIFIVE_U74: &str = "0x489-0x8000000000000007-0x0";
const UNKNOWN_INTEL: &str = "GenuineIntel-6-FD-1";

/// The event's counters in short: `01F2` is general counters 0 and 1, and fixed counter 2.
fn choices(model: &PmuModel, event: EventFacts) -> String {
    let name = |counter| match counter {
        Counter::General(number) => number.to_string(),
        Counter::Fixed(number) => format!("F{number}"),
        Counter::Topdown(number) => format!("T{number}"),
    };
    model.constraint(&event).counters.iter().map(name).collect()
}

#[track_caller]
fn assert_choices(pmu: PmuFacts, cases: &[(EventFacts, &str)]) {
    for &(event, expected) in cases {
        assert_eq!(choices(&build(pmu), event), expected, "{event:x?}");
    }
}

fn generic(id: u64) -> EventFacts {
    coded(EventCode::Generic(id))
}

fn named(base_name: &'static str, pmu: PmuFacts<'static>) -> PmuFacts<'static> {
    PmuFacts { base_name, ..pmu }
}

#[test]
fn the_processor_comes_from_the_cpu_id() {
    for (cpuid, processor) in [
        (
            " genuineIntel-6-8F-8\n",
            Processor::Intel {
                family: 6,
                model: 0x8f,
            },
        ),
        (
            ZEN_4,
            Processor::Amd {
                family: 25,
                model: 0x11,
            },
        ),
        (
            "HygonGenuine-24-0-1",
            Processor::Amd {
                family: 24,
                model: 0,
            },
        ),
        (
            "0x00000000410FD0C0",
            Processor::Arm {
                implementer: 0x41,
                part: 0xd0c,
            },
        ),
        (
            "0x00000000000f0510",
            Processor::Arm {
                implementer: 0,
                part: 0x051,
            },
        ),
        (POWER_10, Processor::Power),
        ("0x004f0100", Processor::Power),
        ("0x41000100", Processor::Other),
        (SIFIVE_U74, Processor::RiscV),
        ("IBM,3931,704,A01,3.7,002f", Processor::Other),
        ("", Processor::Other),
    ] {
        assert_eq!(Processor::parse(cpuid), processor, "{cpuid}");
    }
}

#[test]
fn some_pmus_have_no_limit() {
    for name in [
        "software",
        "msr",
        "power_core",
        "cstate_pkg",
        "uncore_iio_free_running",
        "nest_mcs_imc",
    ] {
        assert_eq!(PmuModel::new(&uncore(SKYLAKE_X, name)), None, "{name}");
    }
}

#[test]
fn without_a_table_each_pmu_has_its_usual_number_of_counters() {
    for (pmu, general) in [
        (core(UNKNOWN_INTEL), 4),
        (big_core(UNKNOWN_INTEL), 8),
        (named("cpu_atom", core(UNKNOWN_INTEL)), 6),
        (named("cpu_core", big_core(LUNAR_LAKE)), 10),
        (named("cpu_atom", core(LUNAR_LAKE)), 8),
        (core(ZEN_4), 6),
        (core(NEOVERSE_N1), 6),
        (core(SIFIVE_U74), 2),
        (core(""), 4),
        (uncore(SKYLAKE_X, "uncore_irp"), 2),
        (uncore(SKYLAKE_X, "uncore_m3upi"), 3),
        (uncore(ICE_LAKE_X, "uncore_m3upi"), 4),
        (uncore(HASWELL_X, "uncore_cbox"), 4),
        (uncore(LUNAR_LAKE, "uncore_cbox"), 2),
        (uncore(LUNAR_LAKE, "uncore_clock"), 0),
        (uncore(ZEN_4, "amd_l3"), 6),
        (uncore(ZEN_4, "amd_df"), 16),
        (uncore("AuthenticAMD-25-1-1", "amd_df"), 4),
        (uncore("AuthenticAMD-23-31-0", "amd_df"), 4),
        (uncore("HygonGenuine-24-0-1", "amd_df"), 4),
    ] {
        assert_eq!(build(pmu).general_counters(), general, "{pmu:?}");
    }
}

#[test]
fn a_trial_overrules_the_table() {
    let guest = golden_cove(false).with_general_counters(3);
    assert_eq!(choices(&guest, only_on(0xfe)), "12");
    assert_eq!(
        choices(&zen(false).with_general_counters(5), raw(0x03)),
        "02"
    );

    assert!(zen(false).is_guess());
    assert!(!zen(false).with_general_counters(5).is_guess());
    assert!(zen(false).with_at_least(5).is_guess());
    assert_eq!(zen(false).with_general_counters(255).general_counters(), 32);
}

#[test]
fn without_smt_skylake_has_eight_counters_for_most_events() {
    let pmu = PmuFacts {
        table_general: Some(4),
        ..without_smt(SKYLAKE_X)
    };
    assert!(build(pmu).is_guess());
    assert_choices(
        pmu,
        &[
            (only_on(0xf), "01234567"),
            (raw(0x20d1), "0123"),
            (raw(0x01c6), "0123"),
        ],
    );

    assert!(!skylake(false).is_guess());
    assert_choices(core(SKYLAKE_X), &[(only_on(0xf), "0123")]);
    assert_choices(without_smt(SAPPHIRE_RAPIDS), &[(only_on(0xf), "0123")]);
}

#[test]
fn golden_cove_goes_by_encoding_then_by_table() {
    let fixed_in_table = |config| EventFacts {
        allowed: Some(AllowedCounters::Fixed(1)),
        ..raw(config)
    };
    let cycles_on_four = EventFacts {
        code: EventCode::Native(CYCLES),
        ..only_on(0xf)
    };

    assert_choices(
        big_core(SAPPHIRE_RAPIDS),
        &[
            (fixed_in_table(INSTRUCTIONS), "01234567F0"),
            (cycles_on_four, "01234567F1"),
            (raw(CYCLES | 1 << 21), "01234567F1"),
            (fixed_in_table(CYCLES | 1 << 24), "01234567"),
            (raw(CYCLES | 1 << 18), "01234567"),
            (raw(CYCLES | 1 << 33), "2"),
            (raw(0x100), "F0"),
            (raw(SLOTS), "F3"),
            (raw(RETIRING), "T0"),
            (raw(0x8700), "T7"),
            (generic(0), "01234567F1"),
            (generic(1), "01234567F0"),
            (generic(4), "01234567"),
            (coded(EventCode::Cache(0)), "0123"),
            (coded(EventCode::Cache(2)), "0123"),
            (raw(0x412e), "01234567"),
            (raw(0x0148), "0123"),
            (raw(0x20d1), "0123"),
            (raw(0x04a4), "0"),
            (only_on(0xfe), "1234567"),
        ],
    );
}

#[test]
fn reference_cycles_may_use_general_counters_where_the_driver_encodes_them_so() {
    assert_choices(
        big_core(SAPPHIRE_RAPIDS),
        &[(generic(9), "01234567F2"), (raw(0x300), "F2")],
    );
    assert_choices(core(SKYLAKE_X), &[(generic(9), "F2"), (raw(0x13c), "0123")]);

    let older_kernel = PmuFacts {
        ref_cycles: Some(0x300),
        ..big_core(SAPPHIRE_RAPIDS)
    };
    assert_choices(
        older_kernel,
        &[(generic(9), "F2"), (raw(0x13c), "01234567")],
    );
}

#[test]
fn each_generation_restricts_its_own_raw_events() {
    let [all, low] = ["01234567", "0123"];
    assert_choices(
        big_core(ICE_LAKE_X),
        &[
            (raw(0x010e), all),
            (raw(0x01a8), low),
            (raw(0x01e6), low),
            (raw(0x14a3), all),
            (raw(0x01c0), "01234567F0"),
        ],
    );
    assert_choices(
        big_core(SAPPHIRE_RAPIDS),
        &[(raw(0x010e), low), (raw(0x01a8), all), (raw(0x01e6), all)],
    );
    assert_choices(
        big_core(LUNAR_LAKE),
        &[
            (raw(0x010e), "0123456789"),
            (raw(0x20d1), low),
            (raw(0x01b1), "3"),
        ],
    );

    // A guest has no `slots`, and the same restrictions.
    assert_choices(core(SAPPHIRE_RAPIDS), &[(raw(0x010e), low)]);
}

#[test]
fn skymont_has_fixed_counters_for_topdown_but_not_in_a_guest() {
    let skymont = named("cpu_atom", core(LUNAR_LAKE));
    assert_choices(
        skymont,
        &[
            (raw(0x019c), "01234567F5"),
            (raw(0x20d1), "01234567"),
            (raw(RETIRING), "01234567"),
        ],
    );
    assert_choices(
        PmuFacts {
            is_virtual: true,
            ..skymont
        },
        &[(raw(0x019c), "01234567")],
    );
}

#[test]
fn shared_registers_are_known_by_address_or_by_encoding() {
    let addressed = |address| EventFacts {
        shared_register: Some(address),
        ..raw(0x77)
    };

    for (event, expected) in [
        (addressed(0x1a7), Some(SharedRegister::Offcore)),
        (addressed(0x3e2), Some(SharedRegister::OffModule)),
        (addressed(0x3f6), Some(SharedRegister::LoadLatency)),
        (addressed(0x3f7), Some(SharedRegister::Frontend)),
        (with_config1(0x100_012a, 1), Some(SharedRegister::Offcore)),
        (with_config1(0x1cd, 4), Some(SharedRegister::LoadLatency)),
        (with_config1(0x4c2, 8), Some(SharedRegister::Frontend)),
        (raw(0x4c2), None),
        (with_config1(0x77, 8), None),
    ] {
        let value = skylake(false).constraint(&event).register;
        assert_eq!(value.map(|value| value.register), expected, "{event:x?}");
    }
}

#[test]
fn uncore_boxes_have_their_generations_restrictions() {
    let fixed_in_table = EventFacts {
        allowed: Some(AllowedCounters::Fixed(0)),
        ..raw(0)
    };

    for (cpuid, name, event, expected) in [
        (SKYLAKE_X, "uncore_cha", raw(0x2136), "0"),
        (SKYLAKE_X, "uncore_cha", raw(0x2135), "0123"),
        (SKYLAKE_X, "uncore_imc", raw(0x2136), "0123"),
        (SKYLAKE_X, "uncore_imc", only_on(0b0110), "12"),
        (SKYLAKE_X, "uncore_imc", raw(0xff), "F0"),
        (SKYLAKE_X, "uncore_imc", fixed_in_table, "F0"),
        (SKYLAKE_X, "uncore_iio", raw(0x83), "01"),
        (SKYLAKE_X, "uncore_iio", raw(0x95), "23"),
        (SKYLAKE_X, "uncore_iio", raw(0xc0), "23"),
        (SKYLAKE_X, "uncore_iio", raw(0xd4), "23"),
        (SKYLAKE_X, "uncore_iio", raw(0x02), "0123"),
        (ICE_LAKE_X, "uncore_iio", raw(0x02), "01"),
        (ICE_LAKE_X, "uncore_iio", raw(0xd4), "0123"),
        (ICE_LAKE_X, "uncore_m2pcie", raw(0x23), "01"),
        (ICE_LAKE_X, "uncore_m3upi", raw(0x1c), "0"),
        (SAPPHIRE_RAPIDS, "uncore_cxlcm", raw(0x41), "4567"),
        (HASWELL_X, "uncore_cbox", raw(0x38), "01"),
        (LUNAR_LAKE, "uncore_arb", raw(0x80), "0"),
    ] {
        assert_choices(uncore(cpuid, name), &[(event, expected)]);
    }
}

#[test]
fn amd_pairs_its_count_of_flops() {
    assert_choices(
        core(ZEN_4),
        &[
            (raw(0xff03), "024"),
            (raw(0x1_0000_0003), "012345"),
            (generic(0), "012345"),
        ],
    );
}

#[test]
fn arms_cycle_counter_is_not_used_with_smt_on_olympus_or_with_a_threshold() {
    assert_choices(
        without_smt(NEOVERSE_N1),
        &[
            (raw(0x11), "012345F0"),
            (with_config1(0x11, 4 << 5), "012345"),
        ],
    );
    assert_choices(core(NEOVERSE_N1), &[(raw(0x11), "012345")]);
    assert_choices(without_smt("0x000000004e0f0100"), &[(generic(0), "012345")]);
}

#[test]
fn a_long_event_takes_two_counters_only_before_pmuv3p5() {
    let long = |config| with_config1(config, 1);
    assert_choices(
        without_smt(NEOVERSE_N1),
        &[(long(0x08), "024"), (long(0x11), "024F0")],
    );
    assert_choices(without_smt("0x00000000410fd4f0"), &[(long(0x08), "012345")]);
}

#[test]
fn apple_power_and_imx_tie_events_to_counters() {
    assert_choices(
        named("apple_firestorm_pmu", core(APPLE_M1)),
        &[
            (generic(0), "01234567F0"),
            (generic(1), "5F1"),
            (generic(5), "345"),
            (raw(0x52), "01234567"),
        ],
    );
    assert_choices(
        core(POWER_10),
        &[
            (raw(0x400f6), "3"),
            (raw(0x600f4), "F1"),
            (raw(0x1e), "0123"),
        ],
    );
    assert_choices(
        uncore(NEOVERSE_N1, "imx8_ddr"),
        &[(raw(0), "F0"), (raw(0x2a), "012")],
    );
    assert_choices(
        uncore(NEOVERSE_N1, "imx9_ddr"),
        &[(raw(0), "F0"), (raw(0x240), "1")],
    );
}

#[test]
fn powers_watchdog_holds_no_counter() {
    assert!(
        !build(PmuFacts {
            watchdog: true,
            ..core(POWER_10)
        })
        .has_watchdog()
    );
    assert!(zen(true).has_watchdog());
}
