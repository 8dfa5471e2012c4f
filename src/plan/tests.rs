//! Plans for the made-up machines of `tests/machines`.

use super::*;
use crate::machine::{Machine, Roots};
use crate::stream::NoteCode;
use crate::tables::{Sources, read_metrics_file};
use crate::testing::machine::FakeMachine;

fn options(events: &str, metrics: &str) -> PlanOptions {
    let lists = events.split_whitespace();
    PlanOptions {
        target: Target::Command,
        event_args: lists.map(|list| EventArg::Events(list.into())).collect(),
        defaults: false,
        detail: 0,
        metrics: metrics.split_whitespace().map(String::from).collect(),
        thresholds: false,
        shadow_metrics: true,
        has_row_per_cpu: false,
        grouping: Grouping::Coherent,
        inherit: true,
        mode: None,
        each_cgroup: None,
        cgroup_root: None,
        root_ports: Vec::new(),
    }
}

fn machine_of(files: &FakeMachine) -> Machine {
    let root = files.root.path();
    Machine::new(Roots {
        sysfs: root.join("sys"),
        procfs: root.join("proc"),
        cpuid: Some(files.cpuid.clone()),
    })
}

fn try_plan(files: &FakeMachine, options: &PlanOptions) -> Result<Plan> {
    let machine = machine_of(files);
    Plan::new(options, &Resolver::new(&machine, &Sources::default()), None)
}

fn plan(machine: &str, events: &str, metrics: &str) -> Plan {
    try_plan(&FakeMachine::named(machine), &options(events, metrics)).unwrap()
}

fn rows(plan: &Plan) -> Vec<&str> {
    plan.series.iter().map(|series| &*series.name).collect()
}

fn metric<'p>(plan: &'p Plan, name: &str) -> &'p Metric {
    let mut metrics = plan.metrics.iter();
    metrics.find(|metric| metric.name == name).unwrap()
}

/// The name of the row beside which the metric is printed, in lower case.
fn anchor(plan: &Plan, name: &str) -> String {
    plan.series[metric(plan, name).anchor.0].name.to_lowercase()
}

#[test]
fn a_listed_event_that_a_metric_reads_is_one_row_and_one_counter() {
    for (machine, events, metrics, expected) in [
        (
            "skx",
            "faults,task-clock",
            "page_faults_per_second",
            vec!["faults", "task-clock"],
        ),
        (
            "skx",
            "cycles",
            "insn_per_cycle",
            vec!["cycles", "instructions"],
        ),
        (
            "skx",
            "{cycles,branches}:D",
            "insn_per_cycle",
            vec!["cycles", "branches", "instructions"],
        ),
        (
            "zen4",
            "duration_time",
            "CPUs_utilized",
            vec!["duration_time", "task-clock"],
        ),
    ] {
        let plan = plan(machine, events, metrics);

        assert_eq!(rows(&plan), expected);
        assert_eq!(plan.events.len(), expected.len(), "{events}");
        let named = plan.metrics.iter().filter(|metric| metric.name == metrics);
        assert_eq!(named.count(), 1, "{events}");
    }
}

#[test]
fn a_listed_event_serves_the_metrics_of_every_core_type() {
    let plan = plan("adl", "cycles,instructions", "insn_per_cycle");

    assert_eq!(rows(&plan), ["cycles", "instructions"]);
    assert_eq!(plan.events.len(), 4);
}

#[test]
fn a_listed_event_is_not_added_again_by_the_detailed_defaults() {
    let options = PlanOptions {
        detail: 1,
        ..options("LLC-loads", "")
    };
    let plan = try_plan(&FakeMachine::named("spr"), &options).unwrap();

    let expected = [
        "LLC-loads",
        "L1-dcache-loads",
        "L1-dcache-load-misses",
        "LLC-load-misses",
    ];
    assert_eq!(rows(&plan), expected);
    assert_eq!(plan.events.len(), 4);
    assert_eq!(anchor(&plan, "llc_miss_rate"), "llc-load-misses");
}

#[test]
fn a_listed_event_in_another_mode_is_not_the_metrics_event() {
    let plan = plan("skx", "cycles:u", "insn_per_cycle");

    assert_eq!(rows(&plan), ["cycles:u", "instructions", "cycles"]);
    assert_eq!(plan.events.len(), 3);
}

#[test]
fn under_multiplexing_a_metric_reads_one_group_and_adds_no_second_row() {
    let others = "r101,r102,r103,r104";
    for (events, copies) in [("branches", 2), ("{branches,branch-misses}", 0)] {
        let listed = plan("skx", &format!("{events} {others}"), "");
        let plan = plan("skx", &format!("{events} {others}"), "branch_miss_rate");

        assert_eq!(plan.events.len(), listed.events.len() + copies);
        assert_eq!(plan.series.len(), 6);
        let asked = plan.metrics.iter().find(|metric| !metric.comment).unwrap();
        let has_all = |group: &Group| asked.events().all(|id| group.members.contains(id));
        assert!(plan.groups.iter().any(has_all), "{events}");
    }
}

#[test]
fn a_listed_topdown_event_leaves_the_metrics_group_its_leader() {
    let plan = plan("spr", "topdown-retiring", "TopdownL1");

    for group in &plan.groups {
        if group.members.iter().any(|&id| plan.event(id).is_topdown()) {
            assert!(plan.event(group.members[0]).is_slots());
        }
    }
    let slots_rows = rows(&plan).into_iter().filter(|row| row.contains("slots"));
    assert_eq!(slots_rows.count(), 1);
}

#[test]
fn a_metric_stands_beside_an_event_that_it_rises_with() {
    let skylake = plan("skx", "", "TopdownL1");
    assert_eq!(
        anchor(&skylake, "frontend_bound"),
        "idq_uops_not_delivered.core"
    );
    assert_eq!(anchor(&skylake, "retiring"), "uops_retired.retire_slots");
    assert_eq!(anchor(&skylake, "bad_speculation"), "uops_issued.any");
    let backend = anchor(&skylake, "backend_bound");
    assert!(
        backend.contains("clk") || backend.contains("cycles"),
        "{backend}"
    );

    let golden_cove = plan("spr", "", "TopdownL1");
    assert_eq!(anchor(&golden_cove, "frontend_bound"), "topdown-fe-bound");
    assert_eq!(anchor(&golden_cove, "backend_bound"), "topdown-be-bound");
    assert_eq!(anchor(&golden_cove, "retiring"), "topdown-retiring");
    assert_eq!(anchor(&golden_cove, "bad_speculation"), "topdown-bad-spec");
}

#[test]
fn offline_cpus_are_left_out_of_a_list_and_absent_ones_are_refused() {
    let files = FakeMachine::named("skx");
    files.write("sys/devices/system/cpu/online", "0-1");
    let on_cpus = |list: &str| {
        let options = PlanOptions {
            target: Target::Cpus(list.parse().unwrap()),
            ..options("cs", "")
        };
        try_plan(&files, &options)
    };

    let plan = on_cpus("0-3").unwrap();
    assert_eq!(
        plan.groups[0].placement,
        Placement::Cpus("0-1".parse().unwrap())
    );
    assert_eq!(plan.notes[0].code, NoteCode::CpuListOffline);

    let message = |list| on_cpus(list).unwrap_err().to_string();
    assert!(message("2-3").contains("CPU 2-3 is not online"));
    assert!(message("0,999").contains("CPU 999 does not exist"));
}

#[test]
fn uncore_events_imply_all_cpus_unless_an_event_measures_the_command() {
    for (other, target) in [
        ("duration_time", Target::System),
        ("num_cpus", Target::System),
        ("faults", Target::Command),
        ("user_time", Target::Command),
        ("runnable_time", Target::Command),
        ("peak_memory", Target::Command),
    ] {
        let plan = plan("spr", &format!("imc/cas_count_read/ {other}"), "");
        assert_eq!(plan.target, target, "{other}");
    }
}

#[test]
fn a_term_that_would_be_ignored_is_refused() {
    let files = FakeMachine::named("skx");

    for (spec, cause) in [
        ("user_time/cpu=0/", "cannot take `cpu=`"),
        ("tool/system_time,cpu=0/", "cannot take `cpu=`"),
        ("on_cpu_time/no-inherit/", "cannot take `inherit`"),
        ("cs/cpu=0,cpu=','/", "names no CPU"),
    ] {
        let error = try_plan(&files, &options(spec, "")).unwrap_err();
        assert!(error.message().contains(cause), "{spec}: {error}");
    }
}

#[test]
fn a_shadow_metric_divides_only_counts_of_the_same_tasks() {
    for (events, name, is_shown) in [
        ("task-clock faults", "page_faults_per_second", true),
        (
            "task-clock/no-inherit/ faults",
            "page_faults_per_second",
            false,
        ),
        (
            "cycles/no-inherit/ instructions/no-inherit/",
            "insn_per_cycle",
            true,
        ),
        ("cycles/no-inherit/ instructions", "insn_per_cycle", false),
    ] {
        let plan = plan("skx", events, "");

        let mut names = plan.metrics.iter().map(|metric| &metric.name);
        assert_eq!(names.any(|own| own == name), is_shown, "{events}");
    }
}

#[test]
fn a_metric_that_the_chosen_cpus_leave_out_is_named() {
    let files = FakeMachine::named("skx");
    let definitions = r#"[
        {"MetricName": "anywhere", "MetricExpr": "cs"},
        {"MetricName": "elsewhere", "MetricExpr": "software@cs,cpu=1@"}
    ]"#;
    files.write("metrics.json", definitions);
    let definitions = read_metrics_file(&files.root.path().join("metrics.json")).unwrap();

    let (machine, sources) = (machine_of(&files), Sources::default());
    let mut resolver = Resolver::new(&machine, &sources);
    resolver.add_metrics(&definitions).unwrap();
    let options = PlanOptions {
        target: Target::Cpus("0".parse().unwrap()),
        ..options("", "anywhere elsewhere")
    };
    let plan = Plan::new(&options, &resolver, None).unwrap();

    assert_eq!(plan.metrics.len(), 1);
    assert_eq!(plan.notes[0].code, NoteCode::MetricSkipped);
    assert!(plan.notes[0].text.starts_with("skipped elsewhere,"));
}
