//! How specs are encoded, named, grouped and placed, seen through `explain` on made-up machines.

use serde_json::{Value, json};

use crate::support::plans::{event_fields, groups};
use crate::support::{FakeMachine, Run};

/// The PMU of each event of `spec`, without `uncore_`.
fn pmus(machine: &FakeMachine, spec: &str) -> String {
    let plan = machine.plan(&format!("-a -e {spec}"));
    event_fields(&plan, "/pmu").join(" ").replace("uncore_", "")
}

/// The config of the first event of `spec`.
fn config(machine: &FakeMachine, spec: &str) -> String {
    let plan = machine.plan(&format!("-a -e {spec}"));
    event_fields(&plan, "/attr/config").remove(0)
}

#[test]
fn terms_are_encoded() {
    let machine = FakeMachine::named("seed");

    for (spec, attr) in [
        (
            "cpu/config=1,config1=2,config2=3/",
            json!({"type": 4, "config": "0x1", "config1": "0x2", "config2": "0x3"}),
        ),
        (
            "split/event=0xabc,third=1,fourth=0x81/",
            json!({"type": 50, "config": "0xa000000bc", "config3": "0x10", "config4": "0x8100"}),
        ),
        (
            "cpu/event=0xa8,umask=1,inv,edge=0/",
            json!({"type": 4, "config": "0x8001a8"}),
        ),
        ("cpu/event=1,event=2/", json!({"type": 4, "config": "0x2"})),
        (
            "cpu/config=0x101,event=2/",
            json!({"type": 4, "config": "0x103"}),
        ),
        (
            "cpu/ldlat=30,MEM-LOADS/",
            json!({"type": 4, "config": "0x1cd", "config1": "0x1e"}),
        ),
        (
            "cpu/mem-loads,config1=4/",
            json!({"type": 4, "config": "0x1cd", "config1": "0x7"}),
        ),
        (
            "cpu/event=mem-loads/",
            json!({"type": 4, "config": "0x1cd", "config1": "0x3"}),
        ),
        (
            "cpu/mem-loads=1,period=5/",
            json!({"type": 4, "config": "0x1cd", "config1": "0x3"}),
        ),
        (
            "split/whole,config=5/",
            json!({"type": 50, "config": "0x5", "config1": "0x56"}),
        ),
        (
            "split/flagged/",
            json!({"type": 50, "config": "0x8000000000000002"}),
        ),
        (
            "shadow/config=0x12,period=9/",
            json!({"type": 51, "config": "0x12"}),
        ),
        (
            "param/core_cycles,core=5/",
            json!({"type": 52, "config": "0xe000050002"}),
        ),
        ("cycles/cmask=1/", json!({"type": 4, "config": "0x100003c"})),
        ("cycles/config=2/", json!({"type": 4, "config": "0x3e"})),
        (
            "cycles/config1=2/",
            json!({"type": 0, "config": "0x0", "config1": "0x2"}),
        ),
        (
            "cpu/LLC-store-misses/",
            json!({"type": 3, "config": "0x10102"}),
        ),
        ("l1d-miss-prefetch", json!({"type": 3, "config": "0x10200"})),
        ("software/faults/", json!({"type": 1, "config": "0x2"})),
        ("r1a8/cmask=1/", json!({"type": 4, "config": "0x10001a8"})),
        ("cpu/rface/", json!({"type": 4, "config": "0xface"})),
        ("ddr_cf/read/", json!({"type": 36, "config": "0x35"})),
        ("ddr_cf/r0xead/", json!({"type": 36, "config": "0xead"})),
        ("50:0x12", json!({"type": 50, "config": "0x12"})),
        (
            "mem:0x1000/2:w",
            json!({"type": 5, "config": "0x0", "bp_addr": "0x1000", "bp_len": 2, "bp_type": 2}),
        ),
        (
            "cs:kIDpp",
            json!({"type": 1, "config": "0x3", "precise_ip": 2, "exclude_user": true, "exclude_hv": true, "exclude_idle": true, "pinned": true}),
        ),
        (
            "cycles:PG",
            json!({"type": 0, "config": "0x0", "precise_ip": 3, "exclude_host": true}),
        ),
    ] {
        assert_eq!(
            machine.plan(&format!("-a -e {spec}"))["groups"][0]["events"][0]["attr"],
            attr,
            "{spec}"
        );
    }
}

#[test]
fn inheritance_follows_the_term_then_the_option() {
    let plan = FakeMachine::named("seed")
        .plan("-i -e cs/inherit/,cs/no-inherit=0/,cs/no-inherit/,cs/inherit=0/,cs true");

    let inherits = event_fields(&plan, "/attr/inherit");
    assert_eq!(inherits, ["true", "true", "null", "null", "null"]);
}

#[test]
fn a_pmu_name_is_exact_then_instances_then_a_prefix() {
    let machine = FakeMachine::named("seed");

    for (spec, wanted) in [
        ("bus/beats/", "bus"),
        ("bus/stalls/", "bus_0 bus_1"),
        ("bus/crossings/", "bus_bridge"),
        ("imc/event=1/", "imc_0 imc_1 imc_2 imc_10"),
        ("*imc*/dclk/", "imc_free_running_0 imc_free_running_1"),
        ("mypmu_[!0]/ticks/", "mypmu_1 mypmu_2 mypmu_4"),
        ("uncore_mypmu/drops/", "mypmu_4"),
        ("ddr/write/", "ddr_1f000 ddr_a0c00"),
        ("drops", "mypmu_4"),
    ] {
        assert_eq!(pmus(&machine, spec), wanted, "{spec}");
    }
    assert_eq!(
        pmus(
            &FakeMachine::named("spr"),
            "uncore_type_6_1/cas_count_read/"
        ),
        "imc_1"
    );
}

#[test]
fn the_alias_gives_the_unit_and_scale() {
    let event = &FakeMachine::named("spr").plan("-e imc*/cas_count_read/ -a -I 1000")["groups"][0]
        ["events"][0];
    assert_eq!(
        [&event["name"], &event["unit"], &event["scale"]],
        [
            &json!("imc*/cas_count_read/"),
            &json!("MiB"),
            &json!(1.0 / 16384.0)
        ]
    );
}

#[test]
fn times_have_a_unit_and_counts_have_none() {
    let machine = FakeMachine::named("seed");
    machine.write("sys/kernel/tracing/events/sched/sched_stat_runtime/id", "1");
    machine.write("sys/kernel/tracing/events/sched/sched_switch/id", "2");

    for (spec, unit, scale) in [
        ("sched:sched_stat_runtime", "ns", 1.0),
        ("sched:sched_switch", "", 1.0),
        ("task-clock", "msec", 1e-6),
        ("duration_time", "ns", 1.0),
        ("cs", "", 1.0),
    ] {
        let event = &machine.plan(&format!("-e {spec} true"))["groups"][0]["events"][0];
        assert_eq!(
            (
                event["unit"].as_str().unwrap_or(""),
                event["scale"].as_f64().unwrap_or(1.0)
            ),
            (unit, scale)
        );
    }
}

#[test]
fn a_generic_event_carries_its_core_type_only_on_a_hybrid_cpu() {
    let (hybrid, plain) = (FakeMachine::named("adl"), FakeMachine::named("spr"));

    assert_eq!(config(&hybrid, "cpu_atom/instructions/"), "0x800000001");
    assert_eq!(config(&hybrid, "cpu_core/LLC-loads/"), "0x400000002");
    assert_eq!(config(&hybrid, "cs"), "0x3");
    assert_eq!(config(&plain, "cpu/instructions/"), "0x1");
}

#[test]
fn a_metric_counts_a_generic_event_and_its_native_code_once() {
    let plan = FakeMachine::named("spr").plan("-a --formula x=instructions/cpu@event=0xc0@");
    assert_eq!(groups(&plan), ["0-15: cpu instructions"]);
}

#[test]
fn groups_follow_the_kernels_rules() {
    for (machine, options, wanted) in [
        (
            "seed",
            "-e {imc_[01]/clockticks/,cs,cycles,imc_2/clockticks,name=x/} -a --no-merge",
            &[
                "0,2: uncore_imc_0 uncore_imc_0/clockticks/",
                "0,2: uncore_imc_1 uncore_imc_1/clockticks/",
                "0-7: software cs, cpu cycles",
                "0,2: uncore_imc_2 x",
            ][..],
        ),
        (
            "spr",
            "-e {instructions,topdown-retiring,slots} true",
            &["task: cpu slots, cpu instructions, cpu topdown-retiring"],
        ),
        (
            "spr",
            "-e topdown-fe-bound,cycles,topdown-be-bound true",
            &[
                "task: cpu slots, cpu topdown-fe-bound, cpu topdown-be-bound",
                "task: cpu cycles",
            ],
        ),
        (
            "spr",
            "-e {topdown-retiring,slots}:X true",
            &["task: cpu topdown-retiring, cpu slots"],
        ),
        // With one type of core, `cs` would miss the switches on the other.
        (
            "adl",
            "-e {cycles:u,cs} -C 6-9",
            &[
                "8-9: cpu_atom cpu_atom/cycles/u",
                "6-7: cpu_core cpu_core/cycles/u",
                "6-9: software cs",
            ],
        ),
        (
            "adl",
            "--cputype atom -e cycles --hybrid-merge true",
            &["task: cpu_atom cycles"],
        ),
    ] {
        assert_eq!(
            groups(&FakeMachine::named(machine).plan(options)),
            wanted,
            "{options}"
        );
    }
}

#[test]
fn an_uncore_pmu_is_counted_once_in_each_domain_that_holds_a_chosen_cpu() {
    for (machine, options, cpus) in [
        ("spr", "-e imc_0/cas_count_read/ -C 0-3", "0"),
        ("spr", "-e imc_0/cas_count_read/ -C 5,6,9", "5,9"),
        ("spr", "-e imc_0/cas_count_read/ true", "0,4"),
        ("spr", "-e cstate_core/c6-residency/ -C 1,9,10", "1,10"),
        ("zen4", "-e amd_l3/event=4/ -C 13-15", "13"),
        ("seed", "-e mypmu_0/ticks/ -C 3", "0"),
        ("seed", "-e cycles/cpu=0-1,cpu=5/ -C 1-7", "1,5"),
        ("adl", "-e cs/cpu=cpu_atom/ -a", "8-15"),
        ("spr", "-e cs/cpu=uncore_imc_0/ -a", "0,4"),
    ] {
        assert_eq!(
            FakeMachine::named(machine).plan(options)["groups"][0]["cpus"],
            cpus,
            "{options}"
        );
    }
}

#[test]
fn unlike_pmus_that_share_an_event_name_are_not_summed() {
    let plan = FakeMachine::named("spr").plan("-a -e c6-residency");
    assert_eq!(
        groups(&plan),
        [
            "0-7: cstate_core cstate_core/c6-residency/",
            "0,4: cstate_pkg cstate_pkg/c6-residency/"
        ]
    );
}

#[test]
fn table_events_keep_the_vendors_encoding() {
    let machine = FakeMachine::named("spr");

    assert_eq!(config(&machine, "MEM_LOAD_RETIRED.l3_miss"), "0x20d1");
    assert_eq!(
        config(&machine, "cpu/mem_load_retired.l3_miss,umask=1,cmask=2/"),
        "0x20001d1"
    );
    assert_eq!(
        pmus(&machine, "unc_m_cas_count.rd"),
        "imc_0 imc_1 imc_2 imc_3"
    );
}

#[test]
fn a_bad_spec_gets_its_cause_and_the_nearest_names() {
    let machine = FakeMachine::named("spr");
    machine.write("sys/kernel/tracing/events/sched/sched_switch/id", "1");

    for (spec, cause) in [
        (
            "cs,task-clok",
            "    cs,task-clok\n       ^^^^^^^^^\n  did you mean task-clock?",
        ),
        ("msr/evnt=1/", "the fields of msr are: event"),
        ("cpu/event=256/", "its maximum is 255 (0xff)"),
        ("cpu/event=zz/", "no field or event called `zz`"),
        ("cpu/umask/", "`umask` needs a value"),
        ("cpu/percore=2/", "either 0 or 1"),
        ("cpu/mem-loads,mem-stores/", "are two events"),
        ("imc/cas_count_raed/", "did you mean cas_count_read?"),
        ("imc/cycles/", "no field or event called `cycles`"),
        ("cpu/cs/", "no field or event called `cs`"),
        ("imc_0/read/", "no field or event called `read`"),
        ("cycles/call-graph=dwarf/", "a term for sampling"),
        ("LLC-loads/cmask=1/", "needs a native event"),
        ("cycles/cpu=99/", "CPU 99 is not online"),
        ("cycles:z", "unknown modifiers `z`"),
        ("amd_l3/event=1/", "amd_uncore, which is for other CPUs"),
        ("uncore_cxlcm/event=1/", "modprobe intel_uncore"),
        ("iTLB-stores", "unknown event"),
        ("INST_RETIRED:ANY_P", "write inst_retired.any_p"),
        ("inst_retired:any:u", "write inst_retired.any"),
        ("INST_RETIRED:ANX", "did you mean inst_retired.any?"),
        ("ipc", "use -M ipc"),
        ("sched_switch", "did you mean sched:sched_switch?"),
        ("no.such_event", "`evstat list` shows"),
        (&"x".repeat(5000), "unknown event"),
    ] {
        machine
            .evstat(["explain", "-a", "-e", spec])
            .is_refused(cause);
    }
    FakeMachine::named("seed")
        .evstat(["explain", "-e", "param/core_cycles/"])
        .is_refused("add core=N");
    FakeMachine::named("adl")
        .evstat(["explain", "-C0", "-e", "cpu_atom/cycles/"])
        .is_refused("its CPUs are: 8-15");
}

#[test]
fn a_definition_that_the_driver_cannot_encode_is_refused() {
    let machine = FakeMachine::described(
        "package 0\npmu box 9\nformat event=config:0-3\nevent wide event=0x10\nevent odd event=1,port=2\nevent fine event=1,port=0,period=7",
    );
    machine
        .evstat(["explain", "-e", "box/wide/"])
        .is_refused("does not fit the field");
    machine
        .evstat(["explain", "-e", "box/odd/"])
        .is_refused("has no field `port`");
    assert_eq!(
        machine.plan("-e box/fine/")["groups"][0]["events"][0]["attr"]["config"],
        "0x1"
    );
}

#[test]
fn a_group_that_cannot_count_is_reported_with_the_event_that_does_not_fit() {
    let machine = FakeMachine::named("skx");
    let notes = |spec: &str| machine.plan(&format!("-a -e {spec}"))["notes"].to_string();
    assert!(notes("{r11,r12,r13,r14,r15}").contains("r15 does not fit its group"));
    assert_eq!(
        [
            notes("{r11,r12,r13,r14,r15}:W"),
            notes("{cycles,r11,r12,r13,r14}")
        ],
        ["[]", "[]"]
    );
    machine.write("proc/sys/kernel/nmi_watchdog", "1");
    assert!(notes("{cycles,r11,r12,r13,r14}").contains("will open and never run"));
}

#[test]
fn a_time_in_a_group_takes_no_software_event_away_from_it() {
    let plan = FakeMachine::named("skx").plan("-e {duration_time,cs,cycles} true");

    assert_eq!(
        groups(&plan),
        ["task: tool duration_time", "task: software cs, cpu cycles"]
    );
}

#[test]
fn each_arm_core_type_takes_its_codes_from_its_own_table() {
    let (machine, tables) = (FakeMachine::named("little"), tempfile::tempdir().unwrap());
    let arm = tables.path().join("arm64");

    for (directory, json) in [
        (
            "small",
            r#"[{"EventName": "both", "EventCode": 1}, {"EventName": "small", "EventCode": 2}]"#,
        ),
        (
            "big",
            r#"[{"EventName": "both", "EventCode": 3}, {"MetricName": "wide", "MetricExpr": "both"}]"#,
        ),
    ] {
        std::fs::create_dir_all(arm.join(directory)).unwrap();
        std::fs::write(arm.join(directory).join("all.json"), json).unwrap();
    }
    std::fs::write(
        arm.join("mapfile.csv"),
        "0x410fd0c0,v1,small,core\n0x410fd4f0,v1,big,core",
    )
    .unwrap();

    for (option, wanted) in [
        ("-eboth", &["armv8_pmuv3_0 0x1", "armv8_pmuv3_1 0x3"][..]),
        ("-esmall", &["armv8_pmuv3_0 0x2"]),
        ("-Mwide", &["armv8_pmuv3_1 0x3"]),
    ] {
        let mut explain = machine.evstat(["explain", "--json", option]);
        let printed = explain
            .env("EVSTAT_PMU_EVENTS", tables.path())
            .succeeds()
            .stdout;
        let plan: Value = serde_json::from_str(&printed).unwrap();

        let pmus = event_fields(&plan, "/pmu");
        let configs = event_fields(&plan, "/attr/config");
        let found: Vec<_> = pmus
            .iter()
            .zip(configs)
            .map(|(pmu, config)| format!("{pmu} {config}"))
            .collect();
        assert_eq!(found, wanted, "{option}");
    }
}

#[test]
fn a_core_type_without_a_table_keeps_the_generic_metrics() {
    let machine = FakeMachine::named("little");
    let identify = |cpu: u32, id| {
        machine.write(
            &format!("sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1"),
            id,
        )
    };
    let pmus = |metric: &str| {
        let plan = machine.plan(&format!("-M {metric} true"));
        let metrics = plan["metrics"].as_array().unwrap().iter();
        metrics
            .map(|metric| metric["pmu"].clone())
            .collect::<Vec<_>>()
    };

    for id in ["0x00000000410fd050", ""] {
        identify(0, id);
        identify(1, id);

        assert_eq!(
            [pmus("branch_mpki"), pmus("ipc")],
            [["armv8_pmuv3_0", "armv8_pmuv3_1"]; 2],
            "{id}"
        );
    }
}

#[test]
fn a_topdown_event_that_is_given_twice_gets_a_group_of_its_own() {
    let plan = FakeMachine::named("spr").plan("-e topdown-retiring,topdown-retiring true");
    assert_eq!(groups(&plan), ["task: cpu slots, cpu topdown-retiring"; 2]);
}

#[test]
fn messages_keep_the_digits_that_are_part_of_a_pmus_name() {
    for (name, base_name) in [
        ("amd_l3", "amd_l3"),
        ("i915", "i915"),
        ("smmuv3_pmcg_ff88840", "smmuv3_pmcg"),
        ("hisi_sccl1_l3c2", "hisi_sccl_l3c"),
        ("uncore_m2m_10", "uncore_m2m"),
    ] {
        let machine = FakeMachine::described(&format!("package 0\npmu {name} 20\ncpumask 0"));
        let plan = machine.plan(&format!("-e cs,{name}/config=1/ true"));
        assert!(
            plan["notes"][0]
                .as_str()
                .unwrap()
                .starts_with(&format!("{base_name} cannot")),
            "{plan}"
        );
    }
}

#[test]
fn the_spec_that_explain_prints_keeps_the_modifiers_of_groups_and_options() {
    let machine = FakeMachine::named("seed");
    let attrs = |plan: &Value| event_fields(plan, "/attr");

    for options in [
        "-e {cs,faults:k,software/config=5/}:uD",
        "--all-user -e cs:k,mem:0x10:w,cycles",
        "-e cs:,faults:S",
    ] {
        let plan = machine.plan(options);
        let spec = plan["spec"].as_str().unwrap();
        assert_eq!(
            attrs(&machine.plan(&format!("-e {spec}"))),
            attrs(&plan),
            "{spec}"
        );
    }
}

#[test]
fn the_number_of_an_instance_selects_that_instance_alone() {
    let machine = FakeMachine::named("gnr-snc");

    assert_eq!(pmus(&machine, "imc_1/clockticks/"), "imc_1");
    assert_eq!(pmus(&machine, "clockticks --pmu-filter imc_1"), "imc_1");
}

#[test]
fn a_base_name_selects_every_instance_however_they_are_numbered() {
    for (machine, spec, count) in [
        ("yitian", "dwc_rootport/tx_pcie_tlp_data_payload/", 4),
        ("yitian", "ali_drw/hif_rd/", 4),
        ("kunpeng", "hisi_sccl_ddrc/flux_rd/", 4),
        ("arl-h", "xe/gt-c6-residency/", 1),
    ] {
        let found = pmus(&FakeMachine::named(machine), spec);
        assert_eq!(found.split(' ').count(), count, "{found}");
    }
}

#[test]
fn a_glob_gives_a_row_for_each_kind_of_pmu() {
    let machine = FakeMachine::named("spr");
    let rows = |spec: &str| {
        let mut names = event_fields(&machine.plan(&format!("-a -e {spec}")), "/name");
        names.dedup();
        names
    };

    assert_eq!(
        rows("cstate_*/c6-residency/"),
        ["cstate_core/c6-residency/", "cstate_pkg/c6-residency/"]
    );
    assert_eq!(
        rows("m[23]*/event=1/"),
        [
            "uncore_m2m/event=1/",
            "uncore_m2pcie/event=1/",
            "uncore_m3upi/event=1/"
        ]
    );
}

#[test]
fn a_glob_passes_over_free_running_counters_that_lack_the_code() {
    let machine = FakeMachine::named("spr");

    assert_eq!(
        pmus(&machine, "imc*/event=0x5,umask=0xcf/"),
        "imc_0 imc_1 imc_2 imc_3"
    );
    machine
        .evstat(["explain", "-e", "imc_free_running/event=5/"])
        .is_refused("has fixed counters");
}

#[test]
fn a_raw_code_needs_no_decimal_digit() {
    let machine = FakeMachine::named("spr");

    assert_eq!(config(&machine, "msr/rdeadbeef/"), "0xdeadbeef");
    assert_eq!(config(&machine, "imc/rface/"), "0xface");
    machine
        .evstat(["explain", "-e", "cpu/read/"])
        .is_refused("no field or event called `read`");
}

#[test]
fn default_core_names_the_core_pmus() {
    for (machine, wanted) in [
        ("spr", "cpu"),
        ("adl", "cpu_atom cpu_core"),
        ("z16", "cpum_cf"),
    ] {
        let machine = FakeMachine::named(machine);

        assert_eq!(pmus(&machine, "default_core/event=0x3c/u"), wanted);
        assert_eq!(config(&machine, "default_core/event=0x3c/u"), "0x3c");
    }
}

#[test]
fn an_alias_that_sysfs_explains_opens_no_table() {
    let machine = FakeMachine::named("spr");

    machine
        .evstat(["explain", "-e", "imc*/cas_count_read/"])
        .env("EVSTAT_PMU_EVENTS", "/nonexistent")
        .succeeds();
}

#[test]
fn raw_bits_that_an_uncore_driver_would_drop_are_refused() {
    let entry =
        r#"[{"EventName": "lost", "Unit": "IIO", "EventCode": "1", "Filter": "config1=0x3"}]"#;
    let machine = FakeMachine::named("skx").with_table(entry);

    for (spec, bits) in [
        (
            "cha/event=0x35,umask=0x21,config1=0x40433/",
            "0x400 of config1",
        ),
        ("cha/config=0x100000035/", "0x100000000 of config"),
        ("cha/r100000035/", "0x100000000 of config"),
        ("lost", "0x3 of config1"),
    ] {
        machine.evstat(["explain", "-e", spec]).is_refused(bits);
    }

    let with_enable_bit = "cha/config=0x402135,config1=0x4043300000000/";
    assert_eq!(config(&machine, with_enable_bit), "0x402135");
}

#[test]
fn an_events_own_mode_wins_over_all_user() {
    let plan =
        FakeMachine::named("seed").plan("--all-user -e faults:k,faults:ukh,{faults}:k,faults true");

    assert_eq!(
        event_fields(&plan, "/attr/exclude_user"),
        ["true", "null", "true", "null"]
    );
    assert_eq!(
        event_fields(&plan, "/attr/exclude_kernel"),
        ["null", "null", "null", "true"]
    );
}

#[test]
fn a_glob_in_the_events_place_gives_what_its_matches_would() {
    let machine = FakeMachine::named("spr");
    let ports: Vec<_> = (0..8)
        .map(|port| format!("iio*/bw_in_port{port}/"))
        .collect();

    for (glob, spelled_out) in [
        (
            "imc/cas_count_*/",
            "imc/cas_count_read/,imc/cas_count_write/",
        ),
        ("iio*/bw_in_port*/", &ports.join(",")),
        (
            "imc_1/CAS_*_READ,thresh=1/",
            "imc_1/cas_count_read,thresh=1/",
        ),
        ("imc/event=cas*write/", "imc/event=cas_count_write/"),
        ("imc/?pq_cycles/", "imc/rpq_cycles/,imc/wpq_cycles/"),
        ("{m??or-faults}:u", "{major-faults,minor-faults}:u"),
        ("*cpu-migr*:k", "cpu-migrations:k"),
        (
            "mem_load_retired.l[12]_hit/cmask=1/",
            "mem_load_retired.l1_hit/cmask=1/,mem_load_retired.l2_hit/cmask=1/",
        ),
    ] {
        let plan = |events: &str| machine.plan(&format!("-a -e {events}"));

        assert_eq!(plan(glob), plan(spelled_out), "{glob}");
    }
}

#[test]
fn a_glob_of_events_that_cannot_work_says_why() {
    let machine = FakeMachine::named("spr");

    for (spec, cause) in [
        ("imc/nothing*/", "no event of `imc` matches `nothing*`"),
        ("nothing*", "no event matches `nothing*`"),
        ("icm/cas*/", "no PMU matches `icm`"),
        ("imc/cas*,odd=1/", "no field or event called `odd`"),
        ("imc/cas*,name=x/", "`name=` names one row"),
    ] {
        machine.evstat(["explain", "-e", spec]).is_refused(cause);
    }
}
