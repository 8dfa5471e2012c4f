//! Which counters each kind of PMU has, and which of them an event may use.

use super::*;
use crate::schedule::constraint::SharedRegister;
use crate::schedule::counter::CounterSet;

/// The event's counters in short: `01F` is general 0 and 1 and a fixed one, whose number follows.
fn choices(model: &PmuModel, event: EventFacts) -> String {
    let name = |counter| match counter {
        Counter::General(number) => number.to_string(),
        Counter::Fixed(number) => format!("F{number}"),
        Counter::Topdown(number) => format!("T{number}"),
    };
    model.constraint(&event).counters.iter().map(name).collect()
}

#[test]
fn the_vendor_comes_from_the_cpu_id() {
    for (cpuid, vendor) in [
        (" genuineIntel-6-8F-8\n", Vendor::Intel),
        ("AuthenticAMD-25-11-1", Vendor::Amd),
        ("HygonGenuine-24-0-1", Vendor::Amd),
        ("0x00000000410FD0C0", Vendor::Arm),
        ("0x00800200", Vendor::Other),
        ("0x004f0100", Vendor::Other),
        ("0x41000100", Vendor::Other),
        ("0x489-0x8000000000000007-0x0", Vendor::Other),
        ("", Vendor::Other),
    ] {
        assert_eq!(Vendor::of(cpuid), vendor, "{cpuid}");
    }
}

#[test]
fn some_pmus_have_no_limit() {
    for name in [
        "software",
        "msr",
        "power",
        "power_core",
        "cstate_pkg",
        "uncore_iio_free_running_3",
    ] {
        assert_eq!(PmuModel::new(&uncore(name)), None, "{name}");
    }
}

#[test]
fn without_a_table_the_count_is_a_guess() {
    for (pmu, general) in [
        (core(Vendor::Intel, None), 4),
        (
            PmuFacts {
                has_slots: true,
                ..core(Vendor::Intel, None)
            },
            8,
        ),
        (
            PmuFacts {
                name: "cpu_atom",
                ..core(Vendor::Intel, None)
            },
            6,
        ),
        (core(Vendor::Amd, None), 6),
        (core(Vendor::Arm, None), 6),
        (core(Vendor::Other, None), 4),
        (uncore("uncore_imc_11"), 4),
        (uncore("uncore_irp_0"), 2),
        (uncore("uncore_clock"), 0),
        (
            PmuFacts {
                vendor: Vendor::Amd,
                ..uncore("amd_l3")
            },
            6,
        ),
        (
            PmuFacts {
                vendor: Vendor::Amd,
                ..uncore("amd_df")
            },
            16,
        ),
        (
            PmuFacts {
                vendor: Vendor::Amd,
                ..uncore("amd_umc_2")
            },
            4,
        ),
    ] {
        let model = build(pmu);
        assert_eq!(
            (model.general_counters(), model.is_guess()),
            (general, true),
            "{pmu:?}"
        );
    }
}

#[test]
fn a_trial_overrules_the_table() {
    let guest = golden_cove(false).with_general_counters(3);
    assert_eq!((guest.general_counters(), guest.is_guess()), (3, false));
    assert_eq!(choices(&guest, only_on(0xfe)), "12");
    assert_eq!(choices(&guest, only_on(0xf0)), "");
    assert_eq!(
        choices(&zen(false).with_general_counters(5), raw(0x03)),
        "02"
    );
    assert!(!zen(false).with_general_counters(5).is_guess());
    assert_eq!(
        build(core(Vendor::Intel, Some(200)))
            .with_general_counters(255)
            .general_counters(),
        32
    );
}

#[test]
fn a_lone_thread_may_have_its_siblings_counters() {
    let without_smt = |vendor, general| {
        build(PmuFacts {
            smt_on: false,
            ..core(vendor, Some(general))
        })
    };
    assert!(without_smt(Vendor::Intel, 4).is_guess());
    assert!(!without_smt(Vendor::Intel, 8).is_guess());
    assert!(!without_smt(Vendor::Amd, 4).is_guess());
    assert!(!skylake(false).is_guess());

    let allowed = Some(AllowedCounters::General {
        mask: 0xf,
        mask_without_smt: Some(0xff),
    });
    let event = EventFacts {
        allowed,
        ..raw(BRANCHES)
    };
    assert_eq!(choices(&without_smt(Vendor::Intel, 4), event), "0123");
    assert_eq!(
        choices(
            &without_smt(Vendor::Intel, 4).with_general_counters(8),
            event
        ),
        "01234567"
    );
    assert_eq!(
        choices(&without_smt(Vendor::Intel, 8), only_on(0xf)),
        "0123"
    );
    assert_eq!(
        choices(&skylake(false).with_general_counters(8), event),
        "0123"
    );
}

#[test]
fn intel_cores_go_by_encoding_then_by_table() {
    let fixed_in_table = |config| EventFacts {
        allowed: Some(AllowedCounters::Fixed(1)),
        ..raw(config)
    };
    for (event, expected) in [
        (fixed_in_table(INSTRUCTIONS), "01234567F0"),
        (
            EventFacts {
                code: EventCode::Native(CYCLES),
                ..only_on(0xf)
            },
            "01234567F1",
        ),
        (raw(CYCLES | 1 << 21), "01234567F1"),
        (fixed_in_table(CYCLES | 1 << 24), "01234567"),
        (raw(CYCLES | 1 << 18), "01234567"),
        (raw(CYCLES | 1 << 33), "2"),
        (raw(0x100), "F0"),
        (raw(SLOTS), "F3"),
        (raw(RETIRING), "T0"),
        (raw(0x8700), "T7"),
        (coded(EventCode::Generic(0)), "01234567F1"),
        (coded(EventCode::Generic(1)), "01234567F0"),
        (coded(EventCode::Generic(9)), "F2"),
        (coded(EventCode::Generic(4)), "01234567"),
        (coded(EventCode::Cache), "0123"),
        (raw(0x412e), "01234567"),
        (raw(0x0148), "0123"),
        (raw(0x20d1), "0123"),
        (raw(BRANCHES), "01234567"),
        (only_on(0xfe), "1234567"),
    ] {
        assert_eq!(choices(&golden_cove(false), event), expected, "{event:x?}");
    }
}

#[test]
fn other_intel_cores_have_equal_counters() {
    let without_slots = build(core(Vendor::Intel, Some(8)));
    let lion_cove = build(PmuFacts {
        has_slots: true,
        ..core(Vendor::Intel, Some(10))
    });
    for event in [raw(0x20d1), coded(EventCode::Cache)] {
        assert_eq!(choices(&without_slots, event), "01234567");
        assert_eq!(choices(&lion_cove, event), "0123456789");
    }
    assert_eq!(choices(&without_slots, raw(RETIRING)), "01234567");
}

#[test]
fn shared_registers_are_known_by_address_or_by_encoding() {
    let addressed = |address| EventFacts {
        shared_register: Some(address),
        ..raw(0x77)
    };
    for (event, register) in [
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
        assert_eq!(
            skylake(false)
                .constraint(&event)
                .register
                .map(|setting| setting.register),
            register,
            "{event:x?}"
        );
    }
}

#[test]
fn uncore_boxes_have_their_own_limits() {
    for (name, event, expected) in [
        ("uncore_cha_7", raw(0x2136), "0"),
        ("uncore_cha_7", raw(0x2135), "0123"),
        ("uncore_imc_0", raw(0x2136), "0123"),
        ("uncore_imc_0", only_on(0b0110), "12"),
        ("uncore_imc_0", raw(0xff), "F0"),
        (
            "uncore_imc_0",
            EventFacts {
                allowed: Some(AllowedCounters::Fixed(0)),
                ..raw(0)
            },
            "F0",
        ),
        ("uncore_iio_1", raw(0x83), "01"),
        ("uncore_iio_1", raw(0xc0), "23"),
        ("uncore_arb", raw(0x80), "0"),
    ] {
        assert_eq!(
            choices(&build(uncore(name)), event),
            expected,
            "{name} {event:x?}"
        );
    }
}

#[test]
fn amd_and_arm_pair_some_events() {
    for (model, event, expected) in [
        (zen(false), raw(0xff03), "024"),
        (zen(false), raw(0x1_0000_0003), "012345"),
        (zen(false), coded(EventCode::Generic(0)), "012345"),
        (arm(false), raw(0x11), "012345F0"),
        (arm(false), with_config1(0x08, 1), "024"),
        (arm(false), with_config1(0x08, 2), "012345"),
        (arm(false), with_config1(0x11, 1), "024F0"),
    ] {
        assert_eq!(choices(&model, event), expected, "{event:x?}");
    }
}

#[test]
fn sets_of_counters_may_overlap() {
    assert_eq!(
        CounterSet::general(0b011) | CounterSet::general(0b110),
        CounterSet::general(0b111)
    );
}
