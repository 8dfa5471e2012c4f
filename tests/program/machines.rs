//! Servers and boards that differ from the usual ones, seen through `explain`, `list` and `doctor`.

use crate::support::plans::{event_fields, groups};
use crate::support::{FakeMachine, Run};

const MACHINES: [&str; 18] = [
    "altra", "cmn-hns", "rome", "vm-clx", "vm-v2", "apple-m1", "arl-h", "gnr-snc", "grace",
    "hygon", "imx8mp", "kunpeng", "power10", "sifive", "turin", "vm-spr", "yitian", "z16",
];

/// The CPUs on which each group of `options` is opened.
fn cpus(machine: &FakeMachine, options: &str) -> Vec<String> {
    let before_colon = |group: String| group.split(':').next().unwrap().to_owned();
    groups(&machine.plan(options))
        .into_iter()
        .map(before_colon)
        .collect()
}

#[test]
fn sub_numa_boxes_are_counted_on_their_own_node() {
    let machine = FakeMachine::named("gnr-snc");
    let [first, second, third] = ["0,6", "2,8", "4,10"];

    assert_eq!(
        cpus(&machine, "-a -e cha/event=1/"),
        [first, first, second, second, third, third]
    );
    assert_eq!(
        cpus(&machine, "-a -e imc/clockticks/"),
        [second, second, first, first, third, third].repeat(2)
    );
    assert_eq!(cpus(&machine, "-a -e power/energy-pkg/"), [first]);
}

#[test]
fn one_cpu_still_selects_all_boxes_of_its_socket() {
    let machine = FakeMachine::named("gnr-snc");

    assert_eq!(cpus(&machine, "-C 0 -e imc/clockticks/"), ["0"; 12]);
}

#[test]
fn a_cas_count_is_the_sum_of_its_subchannels_where_only_those_exist() {
    let machine = FakeMachine::named("gnr-snc");

    for (spec, configs, controllers) in [
        ("imc*/cas_count_read/", ["0xcf05", "0xcf06"], 12),
        ("CAS_COUNT_WRITE", ["0xf005", "0xf006"], 12),
        (
            "imc_1/cas_count_read,thresh=1/",
            ["0x100cf05", "0x100cf06"],
            1,
        ),
        ("unc_m_cas_count.rd", ["0xcf05", "0xcf06"], 12),
    ] {
        let plan = machine.plan(&format!("-a -e {spec}"));

        assert_eq!(
            event_fields(&plan, "/attr/config"),
            configs.repeat(controllers)
        );
        assert_eq!(event_fields(&plan, "/name"), vec![spec; 2 * controllers]);
    }

    let one_subchannel = machine.plan("-a -e imc_0/cas_count_read,event=6/");
    assert_eq!(event_fields(&one_subchannel, "/attr/config"), ["0xcf06"]);
}

#[test]
fn a_machine_without_cas_counts_names_its_own_command() {
    for (name, equivalent) in [
        ("turin", "amd_umc/event=0x0a,rdwrmask=1/"),
        ("arl-h", "imc_free_running/data_read/"),
        ("yitian", "ali_drw/hif_rd/"),
    ] {
        let machine = FakeMachine::named(name);

        machine
            .evstat(["explain", "-e", "imc*/cas_count_read/", "-a", "-I", "1000"])
            .is_refused(&format!("evstat -a -e '{equivalent}'"));
        machine
            .evstat(["explain", "-a", "-e", equivalent])
            .succeeds();
        machine
            .evstat(["explain", "-a", "-M", "memory_bandwidth_read"])
            .succeeds();
    }
}

#[test]
fn the_cpu_is_identified_from_its_files_as_perf_identifies_it() {
    for machine in MACHINES.map(FakeMachine::named) {
        let mut doctor = machine.evstat(["doctor", "--json"]);
        let report = doctor.env_remove("PERF_CPUID").finished().stdout;

        let id = format!("\"{}\"", machine.cpuid);
        assert!(report.contains(&id), "{id} is not in {report}");
    }
}

#[test]
fn every_term_that_sysfs_leaves_open_is_asked_for_by_name() {
    let machine = FakeMachine::named("power10");

    for (spec, cause) in [
        ("hv_24x7/PM_PAU_CYC/", "add chip=N to its terms"),
        (
            "hv_24x7/CPM_CS_32MHZ_CYC,core=1/",
            "add domain=N,lpar=N to its terms",
        ),
        ("hv_24x7/PM_PAU_CYC,chip=?/", "needs a value for `chip`"),
    ] {
        machine.evstat(["explain", "-e", spec]).is_refused(cause);
    }

    let plan = machine.plan("-e hv_24x7/PM_PAU_CYC,chip=1/");
    assert_eq!(event_fields(&plan, "/attr/config"), ["0x5800010001"]);
}

#[test]
fn fields_reach_config3_and_config4() {
    let machine = FakeMachine::named("grace");
    let plan = machine.plan("-e arm_spe_0/inv_event_filter=3,inv_data_src_filter=4/");

    assert_eq!(event_fields(&plan, "/attr/config3"), ["0x3"]);
    assert_eq!(event_fields(&plan, "/attr/config4"), ["0x4"]);
}

#[test]
fn a_hybrid_cpus_alias_ends_at_its_padding() {
    let machine = FakeMachine::named("arl-h");
    machine.write(
        "sys/bus/event_source/devices/cpu_core/events/topdown-be-bound",
        "event=0x00,umask=0x83\0\0\0\0",
    );

    let plan = machine.plan("-a -e cpu_core/topdown-be-bound/");
    assert_eq!(event_fields(&plan, "/attr/config"), ["0x400", "0x8300"]);
}

#[test]
fn generic_events_that_a_driver_never_maps_are_not_listed() {
    let listed = |machine: &str, kind: &str| {
        let machine = FakeMachine::named(machine);
        machine
            .evstat(["list", "--raw-dump", kind])
            .succeeds()
            .stdout
    };

    assert_eq!(listed("z16", "hw"), "cpu-cycles cycles instructions\n");
    assert_eq!(listed("apple-m1", "cache"), "");
}

#[test]
fn doctor_counts_the_instances_of_a_pmu_together() {
    let report = FakeMachine::named("kunpeng")
        .evstat(["doctor"])
        .finished()
        .stdout;

    assert!(report.contains("hisi_sccl_ddrc (4)"), "{report}");
}

#[test]
fn all_that_is_listed_and_the_default_events_can_be_planned() {
    for machine in MACHINES.map(FakeMachine::named) {
        let listing = machine
            .evstat(["list", "--raw-dump", "hw", "sw", "cache", "pmu"])
            .succeeds();
        let names: Vec<&str> = listing.stdout.split_whitespace().collect();
        for some in names.chunks(500) {
            machine
                .evstat(["explain", "-a", "-e", &some.join(",")])
                .succeeds();
        }

        let defaults = event_fields(&machine.plan("true"), "/name");
        assert!(
            defaults.iter().any(|name| name.contains("instructions")),
            "{defaults:?}"
        );
    }
}

#[test]
fn an_unknown_event_gets_advice_on_tables_only_if_the_cpu_has_none() {
    for (name, has_table) in [("hygon", false), ("turin", true)] {
        let machine = FakeMachine::named(name);
        let finished = machine
            .evstat(["explain", "-e", "no.such"])
            .is_refused("unknown event");

        assert_eq!(finished.stderr.contains("tables install"), !has_table);
    }
}

#[test]
fn a_system_pmu_has_the_events_of_its_identifier() {
    let machine = FakeMachine::named("imx8mp");
    let plan = machine.plan("-a -e imx8mp_ddr.read_cycles");
    assert_eq!(event_fields(&plan, "/pmu"), ["imx8_ddr0"]);
    assert_eq!(event_fields(&plan, "/attr/config"), ["0x2a"]);

    machine
        .evstat(["explain", "-e", "imx8mm_ddr.read_cycles"])
        .is_refused("identifier is `i.MX8MP`");
}

#[test]
fn the_default_events_leave_out_what_the_driver_never_maps() {
    let plan = FakeMachine::named("z16").plan("-d true");

    assert_eq!(
        event_fields(&plan, "/name")[4..],
        ["cycles", "instructions"]
    );
}

#[test]
fn a_mesh_has_no_events_of_the_nodes_that_it_lacks() {
    let (with_hnf, with_hns) = (FakeMachine::named("altra"), FakeMachine::named("cmn-hns"));
    let explain = ["explain", "-a", "-e", "hnf_cache_miss"];

    with_hnf.evstat(explain).succeeds();
    with_hns.evstat(explain).is_refused("HN-S");
    assert_eq!(
        with_hns
            .evstat(["list", "--raw-dump", "pmu", "hnf"])
            .succeeds()
            .stdout,
        ""
    );
}

#[test]
fn the_spec_of_a_plan_keeps_the_terms_that_change_a_count() {
    let machine = FakeMachine::named("rome");

    for term in ["no-inherit", "inherit", "percore", "cpu=1"] {
        let plan = machine.plan(&format!("-e cpu/event=0xc0,{term}/ true"));
        let spec = plan["spec"].as_str().unwrap();
        assert!(spec.contains(&format!(",{term},")), "{spec}");
    }
}
