//! Plans against simulated PMUs that have the rules of particular drivers.
//!
//! A plan is right if each of its groups runs whole, and if it needs no more groups than the PMU does.

use crate::aggregate::Value;
use crate::attr::PmuType;
use crate::testing::machine::FakeMachine;
use crate::testing::scenario::Scenario;
use crate::testing::simulator::{Needs, Pmu, World};

const UNCORE_TYPE: u32 = 20;

/// A machine of one core with a core PMU called `core`, then the directives of `rest`.
fn machine(cpuid: &str, smt: bool, core: &str, rest: &str) -> FakeMachine {
    let threads = if smt { "0,1" } else { "0 1" };
    let files = FakeMachine::described(&format!(
        "cpuid {cpuid}
        package {threads}
        pmu {core} 4
        cpus 0-1
        format event=config:0-31 long=config1:0 threshold=config1:5-16
        {rest}"
    ));
    files.write(
        "sys/devices/system/cpu/smt/active",
        if smt { "1" } else { "0" },
    );
    files
}

fn with_uncore(cpuid: &str, name: &str) -> FakeMachine {
    let uncore = format!(
        "pmu {name} {UNCORE_TYPE}\ncpumask 0\nformat event=config:0-31 filter=config1:0-63"
    );
    machine(cpuid, false, "cpu", &uncore)
}

fn world(pmu: Pmu) -> World {
    let mut pmus = vec![pmu];
    if pmus[0].kind != PmuType::RAW {
        pmus.insert(0, Pmu::core(4));
    }
    World {
        pmus,
        ..World::default()
    }
}

/// Counts a formula over events of `pmu`, given as their terms, and returns the size of each group.
/// Every group must have run, and with all its members at once.
#[track_caller]
fn group_sizes(files: FakeMachine, world: World, pmu: &str, events: &str) -> Vec<usize> {
    group_sizes_with("coherent", files, world, pmu, events)
}

#[track_caller]
fn group_sizes_with(
    grouping: &str,
    files: FakeMachine,
    world: World,
    pmu: &str,
    events: &str,
) -> Vec<usize> {
    let names: Vec<String> = events
        .split_whitespace()
        .map(|terms| {
            format!("{pmu}@event={terms}@")
                .replace('=', r"\=")
                .replace(',', r"\,")
        })
        .collect();
    let scenario = Scenario::new(
        files,
        world,
        &format!(
            "-C 0 --grouping {grouping} --formula sum={} app",
            names.join("+")
        ),
    );

    let sizes: Vec<usize> = scenario
        .plan
        .groups
        .iter()
        .map(|group| group.members.len())
        .collect();
    let total = scenario.capture().total("");
    assert!(
        matches!(total.metric("sum").value, Value::Real(_)),
        "{sizes:?}: {:?}",
        total.values()
    );
    sizes
}

fn haswell() -> World {
    world(Pmu {
        needs: |code, _| Needs {
            halves_counters: (0xd0..=0xd3).contains(&(code & 0xff)),
            ..Needs::ANY
        },
        ..Pmu::core(4)
    })
}

#[test]
fn haswell_with_smt_gets_groups_that_fit_half_its_counters() {
    let files = machine("GenuineIntel-6-3F-2", true, "cpu", "");

    assert_eq!(
        group_sizes(files, haswell(), "cpu", "0x81d0 0xc4 0xc5 0x10e"),
        [2, 2]
    );
}

#[test]
fn skylake_without_smt_uses_eight_counters_but_four_for_loads() {
    let skylake = || {
        world(Pmu {
            needs: |code, _| Needs::only(if code & 0xff == 0xd1 { 0xf } else { u32::MAX }),
            ..Pmu::core(8)
        })
    };
    let files = || machine("GenuineIntel-6-55-4", false, "cpu", "");

    assert_eq!(
        group_sizes(files(), skylake(), "cpu", "1 2 3 4 5 6 7 8"),
        [8]
    );
    assert_eq!(
        group_sizes(files(), skylake(), "cpu", "0x1d1 0x2d1 0x4d1 0x8d1 0x10d1"),
        [4, 1]
    );
}

#[test]
fn ice_lake_restricts_other_raw_events_than_golden_cove() {
    let ice_lake = || {
        world(Pmu {
            needs: |code, _| {
                Needs::only(if (0xa8..=0xb0).contains(&code) {
                    0xf
                } else {
                    u32::MAX
                })
            },
            ..Pmu::core(8)
        })
    };
    let files = || {
        machine(
            "GenuineIntel-6-6A-6",
            true,
            "cpu",
            "event slots event=0x400",
        )
    };

    assert_eq!(
        group_sizes(files(), ice_lake(), "cpu", "0x10 0x11 0x12 0x13 0x14"),
        [5]
    );
    assert_eq!(
        group_sizes(files(), ice_lake(), "cpu", "0xa8 0xa9 0xaa 0xab 0xac"),
        [4, 1]
    );
}

#[test]
fn a_driver_that_checks_no_group_gets_none_larger_than_its_counters() {
    // Zen 2, a Zen 4 whose fabric has fewer counters than its table says, and an unknown PMU.
    for (cpuid, name, general) in [
        ("AuthenticAMD-23-31-0", "amd_df", 4),
        ("AuthenticAMD-25-61-2", "amd_df", 4),
        ("0x00000000410fd0c0", "mesh_0", 3),
    ] {
        let pmu = Pmu {
            general,
            checks_groups: false,
            ..Pmu::uncore(UNCORE_TYPE)
        };
        let sizes = group_sizes(with_uncore(cpuid, name), world(pmu), name, "1 2 3 4 5 6");
        assert_eq!(sizes, [general, 6 - general], "{cpuid}");
    }
}

#[test]
fn riscv_gets_as_many_events_in_a_group_as_its_firmware_runs() {
    for (general, expected) in [(2, vec![2, 2, 1]), (6, vec![5])] {
        let pmu = Pmu {
            checks_groups: false,
            ..Pmu::core(general)
        };
        let files = machine("0x489-0x8000000000000007-0x0", false, "cpu", "");
        assert_eq!(group_sizes(files, world(pmu), "cpu", "1 2 3 4 5"), expected);
    }
}

#[test]
fn the_imx8_memory_controller_has_three_counters_beside_cycles() {
    let pmu = Pmu {
        general: 3,
        fixed: &[0],
        checks_groups: false,
        ..Pmu::uncore(UNCORE_TYPE)
    };
    let files = with_uncore("0x00000000410fd030", "imx8_ddr0");

    assert_eq!(
        group_sizes(files, world(pmu), "imx8_ddr0", "1 2 3 4"),
        [3, 1]
    );
}

#[test]
fn an_arm_core_is_asked_whether_it_uses_its_cycle_counter() {
    let name = "armv8_pmuv3_0";
    let with_cycle_counter = Pmu {
        fixed: &[0x11],
        needs: |_, config1| Needs {
            may_be_fixed: config1 >> 5 == 0,
            ..Needs::ANY
        },
        ..Pmu::core(6)
    };
    let without = Pmu {
        fixed: &[],
        ..Pmu::core(6)
    };

    for (pmu, cycles, expected) in [
        (with_cycle_counter.clone(), "0x11", vec![7]),
        (with_cycle_counter, "0x11,threshold=2", vec![6, 1]),
        (without, "0x11", vec![6, 1]),
    ] {
        let files = machine("0x00000000410fd0c0", false, name, "");
        let events = format!("{cycles} 1 2 3 4 5 6");
        assert_eq!(group_sizes(files, world(pmu), name, &events), expected);
    }
}

#[test]
fn an_arm_core_is_asked_whether_a_long_event_takes_two_counters() {
    let name = "armv8_pmuv3_0";
    let chained = Pmu {
        needs: |_, config1| Needs {
            paired: config1 & 1 == 1,
            ..Needs::ANY
        },
        ..Pmu::core(6)
    };

    for (pmu, expected) in [(chained, vec![3, 1]), (Pmu::core(6), vec![4])] {
        let files = machine("0x00000000c00fac30", false, name, "");
        let events = "1,long=1 2,long=1 3,long=1 4,long=1";
        assert_eq!(group_sizes(files, world(pmu), name, events), expected);
    }
}

#[test]
fn a_core_that_restricts_branch_misses_is_not_taken_to_have_only_their_counters() {
    let apple = Pmu {
        needs: |code, _| Needs::only(if code == 0xc5 { 0b11_1000 } else { u32::MAX }),
        ..Pmu::core(8)
    };
    let name = "apple_firestorm_pmu";
    let files = machine("0x00000000610f0230", false, name, "");
    assert_eq!(
        group_sizes(files, world(apple), name, "4 5 7 8 0xa 0xb 0xd 0x52"),
        [8]
    );

    let power = Pmu {
        needs: |code, _| {
            Needs::only(if code == 0xc5 {
                0b1000
            } else {
                1 << ((code >> 16) - 1)
            })
        },
        ..Pmu::core(4)
    };
    let files = machine("0x00800200", true, "cpu", "");
    let events = "0x100fc 0x2f04a 0x3e054 0x400f0 0x400f6";
    assert_eq!(group_sizes(files, world(power), "cpu", events), [4, 1]);
}

#[test]
fn a_watchdog_that_holds_no_counter_is_left_none() {
    for (holds_counter, expected) in [(true, vec![5, 1]), (false, vec![6])] {
        let world = World {
            watchdog: holds_counter,
            buddy_watchdog: !holds_counter,
            ..world(Pmu {
                fixed: &[],
                ..Pmu::core(6)
            })
        };
        let files = machine("AuthenticAMD-25-11-1", true, "cpu", "");
        assert_eq!(
            group_sizes(files, world, "cpu", "0x11 0x12 0x13 0x14 0x15 0x16"),
            expected
        );
    }
}

#[test]
fn skylake_uncore_events_that_exclude_each_other_get_passes_of_their_own() {
    let cha = Pmu {
        needs: |_, config1| Needs {
            filter: Some(config1),
            ..Needs::ANY
        },
        ..Pmu::uncore(UNCORE_TYPE)
    };
    let iio = Pmu {
        needs: |code, _| Needs::only(if code == 1 { u32::MAX } else { 0b1100 }),
        ..Pmu::uncore(UNCORE_TYPE)
    };

    for (name, pmu, events) in [
        (
            "uncore_cha_0",
            cha,
            "cha/event=0x334,filter=0x20000/,cha/event=0x334,filter=0x40000/",
        ),
        (
            "uncore_iio_0",
            iio,
            "iio/event=0x95/,iio/event=0xc0/,iio/event=0xd4/",
        ),
    ] {
        let files = with_uncore("GenuineIntel-6-55-4", name);
        let scenario = Scenario::new(
            files,
            world(pmu),
            &format!("--no-multiplex -a -e {events} app"),
        );

        assert_eq!(scenario.passes().list.len(), 2, "{name}");
        assert!(
            scenario
                .capture()
                .total("")
                .counts()
                .iter()
                .all(|&count| count > 0)
        );
    }
}

#[test]
fn golden_cove_counts_reference_cycles_on_general_counters_too() {
    let golden_cove = world(Pmu {
        fixed: &[0x13c],
        ..Pmu::core(8)
    });
    let files = machine(
        "GenuineIntel-6-8F-8",
        true,
        "cpu",
        "event slots event=0x400\nevent ref-cycles event=0x13c",
    );
    let options = "--no-multiplex -e ref-cycles:u,ref-cycles:k,ref-cycles app";

    let scenario = Scenario::new(files, golden_cove, options);
    assert_eq!(scenario.passes().list.len(), 1);
}

#[test]
fn later_uncore_boxes_get_groups_that_their_few_counters_run() {
    let first_two = Pmu {
        needs: |_, _| Needs::only(0b11),
        ..Pmu::uncore(UNCORE_TYPE)
    };
    let upper_four = Pmu {
        general: 8,
        needs: |_, _| Needs::only(0xf0),
        ..Pmu::uncore(UNCORE_TYPE)
    };
    let plain = Pmu::uncore(UNCORE_TYPE);

    #[rustfmt::skip]
    let cases = [
        ("6-6A-6", "uncore_iio_0", &first_two, "0x102 0x202 0x402", [2, 1]),
        ("6-6A-6", "uncore_m2pcie_0", &first_two, "0x123 0x223 0x423", [2, 1]),
        ("6-8F-8", "uncore_cxlcm_0", &upper_four, "0x40 0x41 0x42 0x43 0x4b", [4, 1]),
        ("6-3F-2", "uncore_cbox_0", &plain, "2 3 4 5 6", [4, 1]),
    ];
    for (cpu, name, pmu, events, expected) in cases {
        let files = with_uncore(&format!("GenuineIntel-{cpu}"), name);
        let sizes = group_sizes(files, world(pmu.clone()), name, events);
        assert_eq!(sizes, expected, "{name}");
    }
}

#[test]
fn a_group_for_one_metric_is_not_opened_if_it_would_never_run() {
    let beside_watchdog = World {
        watchdog: true,
        ..world(Pmu {
            fixed: &[],
            ..Pmu::core(6)
        })
    };
    let fabric = world(Pmu {
        checks_groups: false,
        ..Pmu::uncore(UNCORE_TYPE)
    });
    let core = |cpuid| machine(cpuid, true, "cpu", "");

    #[rustfmt::skip]
    let cases = [
        (core("GenuineIntel-6-3F-2"), haswell(), "cpu", "0x81d0 0xc4 0xc5"),
        (core("AuthenticAMD-25-11-1"), beside_watchdog, "cpu", "0x11 0x12 0x13 0x14 0x15 0x16"),
        (with_uncore("AuthenticAMD-23-31-0", "amd_df"), fabric, "amd_df", "1 2 3 4 5"),
    ];
    for (files, world, pmu, events) in cases {
        let sizes = group_sizes_with("per-metric", files, world, pmu, events);
        assert_eq!(sizes, vec![1; events.split(' ').count()]);
    }
}
