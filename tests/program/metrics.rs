//! Which events `-M` opens and how it groups them, and metrics' values on the real kernel.

use std::io::Write;

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::needs;
use crate::support::{CALL_A, CALL_B, FakeMachine, Run, count, evstat};

/// The elements of the array `key` of `object`.
fn each<'a>(object: &'a Value, key: &'a str) -> impl Iterator<Item = &'a Value> {
    object[key].as_array().unwrap().iter()
}

/// For each group on the PMU `cpu`, the names of its events.
fn core_groups(plan: &Value) -> Vec<String> {
    let mut groups = Vec::new();
    for group in each(plan, "groups") {
        if group["events"][0]["pmu"] == "cpu" {
            let names = each(group, "events").map(|event| event["name"].as_str().unwrap());
            groups.push(names.collect::<Vec<_>>().join(" "));
        }
    }
    groups
}

/// The name of each metric, followed by its core type on a hybrid CPU.
fn metric_names(plan: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for metric in each(plan, "metrics") {
        let name = metric["name"].as_str().unwrap();
        names.push(match metric["pmu"].as_str() {
            Some(pmu) => format!("{name} {pmu}"),
            None => name.to_owned(),
        });
    }
    names
}

/// The records of `--format jsonl` that are metrics.
fn metric_records(mut records: Vec<Value>) -> Vec<Value> {
    records.retain(|record| record["kind"] == "metric");
    records
}

/// A temporary file for `--metrics-file`.
fn file(json: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(json.as_bytes()).unwrap();
    file
}

/// Metrics that together read more events than Skylake has counters.
const WIDE: &str = "-a --formula abc=r11+r12+r13 --formula def=r14+r15+r16 --formula af=r11/r16 --formula ab=r11/r12";

#[test]
fn each_mode_groups_the_same_events_in_its_own_way() {
    let machine = FakeMachine::named("skx");
    let groups = |mode: &str| core_groups(&machine.plan(&format!("{WIDE} {mode}")));
    assert_eq!(
        groups("--grouping per-metric"),
        ["r11 r12 r13", "r14 r15 r16", "r11 r16"]
    );
    assert_eq!(
        groups("--metric-no-merge"),
        ["r11 r12 r13", "r14 r15 r16", "r11 r16", "r11 r12"]
    );
    assert_eq!(
        groups("--metric-no-group"),
        ["r11", "r12", "r13", "r14", "r15", "r16"]
    );
    assert_eq!(
        groups("--grouping tight")
            .iter()
            .map(|group| group.split(' ').count())
            .sum::<usize>(),
        6
    );

    let coherent = machine.plan(WIDE);
    assert_eq!(core_groups(&coherent).len(), 2);
    for metric in each(&coherent, "metrics") {
        assert!(
            each(metric, "events").all(|event| event[0] == metric["events"][0][0]),
            "{metric}"
        );
    }
    assert!(each(&coherent, "groups").all(|group| group["share"] == 0.5));
}

#[test]
fn equal_encodings_are_opened_once() {
    let plan = FakeMachine::named("spr")
        .plan("-a --formula x=cycles+cpu_clk_unhalted.thread+r3c+instructions");
    assert_eq!(core_groups(&plan)[0].split(' ').count(), 2);
}

#[test]
fn slots_leads_topdown_events_in_every_mode() {
    for mode in [
        "",
        "--grouping tight",
        "--grouping per-metric",
        "--metric-no-group",
    ] {
        let plan = FakeMachine::named("spr").plan(&format!(
            "-a --formula x=topdown-retiring/topdown-bad-spec {mode}"
        ));
        assert_eq!(
            core_groups(&plan),
            ["slots topdown-retiring topdown-bad-spec"],
            "{mode}"
        );
    }
}

#[test]
fn the_spec_of_a_plan_parses_back_to_the_same_groups() {
    let shape = |plan: &Value| {
        let mut groups = Vec::new();
        for group in each(plan, "groups") {
            let attrs: Vec<Value> = each(group, "events")
                .map(|event| event["attr"].clone())
                .collect();
            groups.push((group["cpus"].clone(), attrs));
        }
        groups
    };

    for name in ["spr", "skx", "adl", "zen4", "arm"] {
        let machine = FakeMachine::named(name);
        for options in ["-a -M all", "-a -ddd", "-a -M Branch:u"] {
            let plan = machine.plan(options);
            let spec = plan["spec"].as_str().unwrap();
            let replanned = machine.plan(&format!("-a -e {spec}"));
            assert_eq!(shape(&replanned), shape(&plan), "{name} {options}");
        }
    }
}

#[test]
fn a_hybrid_cpu_has_a_metric_for_each_core_type_that_is_watched() {
    let machine = FakeMachine::named("adl");
    let names = |options: &str| metric_names(&machine.plan(options));
    assert_eq!(
        names("-a -M insn_per_cycle,CPUs_utilized"),
        [
            "insn_per_cycle cpu_atom",
            "insn_per_cycle cpu_core",
            "CPUs_utilized"
        ]
    );
    assert_eq!(names("-C 0 -M IPC"), ["ipc cpu_core"]);
    assert_eq!(names("-a --cputype atom -M ipc:u"), ["ipc:u cpu_atom"]);
}

#[test]
fn only_the_branch_of_a_condition_that_is_taken_is_opened() {
    let formula = "x=(r11 if #SMT_on & #num_packages > 1 & #num_cores < 9 else absent) + (r12 if has_event(absent) else r13)";
    let plan = FakeMachine::named("skx")
        .evstat(["explain", "--json", "-a", "--formula", formula])
        .succeeds();
    assert_eq!(
        core_groups(&serde_json::from_str(&plan.stdout).unwrap()),
        ["r11 r13"]
    );
}

#[test]
fn thresholds_add_their_events_unless_nothing_shows_them() {
    let metrics =
        file(r#"[{"MetricName": "x", "MetricExpr": "r11", "MetricThreshold": "x > r12"}]"#);
    let groups = |options| {
        core_groups(&FakeMachine::named("skx").plan(&format!(
            "-a --metrics-file {} {options}",
            metrics.path().display()
        )))
    };
    assert_eq!(
        [groups(""), groups("--metric-no-threshold"), groups("-x,")],
        [["r11 r12"], ["r11"], ["r11"]]
    );
}

#[test]
fn a_metric_is_ungrouped_with_a_hint_while_the_watchdog_holds_a_counter() {
    let metrics = file(
        r#"[{"MetricName": "x", "MetricExpr": "r11 / r12", "MetricConstraint": "NO_GROUP_EVENTS_NMI"}]"#,
    );
    let machine = FakeMachine::named("skx");
    let path = metrics.path().display();
    let options = format!("-a --grouping per-metric --metrics-file {path}");
    assert_eq!(core_groups(&machine.plan(&options)), ["r11 r12"]);

    machine.write("proc/sys/kernel/nmi_watchdog", "1");
    let plan = machine.plan(&options);
    assert_eq!(core_groups(&plan), ["r11", "r12"]);
    assert!(plan["notes"].to_string().contains("kernel.nmi_watchdog=0"));
}

#[test]
fn a_question_mark_gives_a_metric_for_each_chip() {
    let plan = FakeMachine::named("seed").plan(r"-a --formula x=param@core_cycles,core=?@");
    assert_eq!(metric_names(&plan), ["x_0", "x_1"]);
    assert_eq!(
        plan["groups"][0]["events"][1]["attr"]["config"],
        "0xe000010002"
    );
}

#[test]
fn a_metric_that_cannot_work_says_why() {
    let machine = FakeMachine::named("spr");
    for (options, cause) in [
        ("-M TopdwnL1", "did you mean TopdownL1?"),
        ("-M nothing_like_it", "evstat tables install"),
        ("-M ipc:q", "not `q`"),
        (
            "--formula a=b --formula b=c --formula c=a",
            "in a cycle: a -> b -> c -> a",
        ),
        (
            "--formula x=cycles/instrucitons",
            "did you mean instructions?",
        ),
        ("--formula x=cycles/#num_cpu", "did you mean num_cpus?"),
        ("--formula x=scaled(ipc)", "`ipc` is a metric"),
        ("--formula x=source_count(ipc)", "`ipc` is a metric"),
        ("--formula x=aggr_nr(ipc)", "`ipc` is a metric"),
        (
            "--formula x=faults/cs --formula y=time_enabled(x)",
            "time_enabled(x) needs an event, and `x` is a metric",
        ),
        ("--formula x=cstate_*@c6-residency@", "several rows"),
        ("--formula x=(cycles", "expected `)`"),
        ("--formula cycles/2", "does not start with a name"),
        (
            "--topdown --td-level 3",
            "the deepest topdown level here is 2",
        ),
    ] {
        machine
            .evstat(["explain", "-a"].into_iter().chain(options.split(' ')))
            .is_refused(cause);
    }
}

#[test]
fn a_hardware_metric_on_a_machine_without_a_pmu_says_that() {
    let machine = FakeMachine::described("cpuid GenuineIntel-6-6A-6\npackage 0");
    machine
        .evstat(["explain", "-M", "TopdownL1"])
        .is_refused("no hardware PMU");
}

#[test]
fn a_group_goes_on_without_the_metrics_that_cannot_work() {
    let metrics = file(
        r#"[{"MetricName": "a", "MetricExpr": "r11", "MetricGroup": "G"}, {"MetricName": "b", "MetricExpr": "absent", "MetricGroup": "G"}]"#,
    );
    let plan = FakeMachine::named("skx").plan(&format!(
        "-a -M g --metrics-file {}",
        metrics.path().display()
    ));
    assert_eq!(metric_names(&plan), ["a"]);
    assert!(
        plan["notes"].to_string().contains("left out the metric b"),
        "{plan}"
    );
}

#[test]
fn smi_cost_puts_its_setting_back_even_if_the_command_cannot_start() {
    let machine = FakeMachine::named("spr");
    let setting = "sys/bus/event_source/devices/cpu/freeze_on_smi";
    machine.write(setting, "0");
    let path = machine.root.path().join(setting);
    assert_ne!(
        machine
            .evstat(["--smi-cost", "/nonexistent"])
            .finished()
            .status,
        0
    );
    assert_eq!(std::fs::read_to_string(&path).unwrap().trim(), "0");

    needs!(root);
    assert_eq!(
        machine
            .evstat(["--smi-cost".as_ref(), "cat".as_ref(), path.as_os_str()])
            .succeeds()
            .stdout,
        "1"
    );
    assert_eq!(std::fs::read_to_string(&path).unwrap().trim(), "0");
}

#[test]
fn formulas_are_computed_from_exact_counts() {
    needs!(tracepoints);
    let options = format!(
        "--format jsonl --formula ratio={CALL_A}/{CALL_B} --formula twice=2*ratio --formula none=1/({CALL_B}-8) --formula lost=software@config=9999@"
    );
    let finished = count(&options, "a 100 b 8").succeeds();

    let mut metrics: Vec<String> = metric_records(finished.objects())
        .iter()
        .map(|row| format!("{} {} {}", row["name"], row["value"], row["status"]).replace('"', ""))
        .collect();
    metrics.sort();
    assert_eq!(
        metrics,
        [
            "lost null not supported",
            "none null undefined",
            "ratio 12.5 counted",
            "twice 25.0 counted"
        ]
    );
}

#[test]
fn a_tables_zero_for_a_missing_event_is_no_value() {
    needs!(counting);
    let metrics = r#"[{"MetricName": "guarded", "MetricExpr": "absent / cs if has_event(cs) & has_event(absent) else 0"},
        {"MetricName": "user", "MetricExpr": "guarded + 2"}, {"MetricName": "plain", "MetricExpr": "cs if #has_pmem else 0"}]"#;
    let machine = FakeMachine::named("skx").with_table(metrics);
    let run = |words: &str| machine.evstat(words.split(' ')).succeeds();
    let finished = run(
        "--format jsonl --log-fd 1 -M guarded,user,plain --formula own=absent\tif\thas_event(absent)\telse\t0 true",
    );

    let finished = finished.merged();
    let records = metric_records(finished.objects());
    let values: Vec<_> = records
        .iter()
        .map(|record| record["value"].as_f64())
        .collect();
    assert_eq!(values, [None, Some(2.0), Some(0.0), Some(0.0)]);
    assert!(
        finished
            .stderr
            .contains("guarded has no value: it needs the event absent"),
        "{finished:?}"
    );
    assert!(!run("list metric").stdout.contains("guarded"));
}

#[test]
fn a_metric_that_needs_a_missing_pmu_says_that_first() {
    let mut machine = FakeMachine::described("package 0");
    machine.cpuid = "GenuineIntel-6-6A-6".to_owned();
    let refused = machine
        .evstat(["explain", "-M", "TopdownL1"])
        .is_refused("doctor");
    assert!(
        refused
            .stderr
            .starts_with("evstat: cannot compute TopdownL1: this machine has no hardware PMU")
    );

    let mine = file(r#"[{"MetricName": "m", "MetricExpr": "fautls", "MetricGroup": "Mine"}]"#);
    machine
        .evstat(["explain", "-M", "Mine", "--metrics-file"])
        .arg(mine.path())
        .is_refused("did you mean faults?");
    machine
        .evstat(["explain", "-M", "page-faults"])
        .is_refused("use -e page-faults");
}

#[test]
fn explain_warns_of_what_stat_would_refuse_or_misread() {
    let machine = FakeMachine::described("package 0");
    for (words, doubt) in [
        (
            "-e cs,cycles true",
            "stat could not count cycles: this machine has no hardware PMU",
        ),
        ("page-faults", "`page-faults` is taken as the command"),
        ("Summary", "`Summary` is taken as the command"),
    ] {
        let stderr = machine
            .evstat(["explain"])
            .args(words.split(' '))
            .succeeds()
            .stderr;
        assert!(stderr.contains(doubt), "{words}: {stderr}");
    }
    assert_eq!(
        machine
            .evstat(["explain", "-e", "cs", "true"])
            .succeeds()
            .stderr,
        ""
    );
}

#[test]
fn a_metric_that_reads_the_kernel_is_refused_in_user_mode() {
    let metrics = r#"[{"MetricName": "kernel_share", "MetricExpr": "cycles:k / cycles"}]"#;
    let machine = FakeMachine::named("spr").with_table(metrics);

    for options in ["-M kernel_share:u", "--all-user -M kernel_share"] {
        machine
            .evstat(["explain"])
            .args(options.split(' '))
            .is_refused("reads cycles:k in kernel mode");
    }
    assert_eq!(core_groups(&machine.plan("-M kernel_share:k")).len(), 1);
}

#[test]
fn idle_cpus_are_not_utilized() {
    needs!(root);
    let busy_seconds = || -> f64 {
        let stat = std::fs::read_to_string("/proc/stat").unwrap();
        let user_nice_system = stat.split_whitespace().skip(1).take(3);
        user_nice_system
            .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
            .sum()
    };

    for options in ["-a", "-a -M CPUs_utilized"] {
        let before = busy_seconds();
        let finished = evstat(["-j"])
            .args(options.split(' '))
            .args(["sleep", "0.5"])
            .succeeds();
        let busy = busy_seconds() - before;

        let objects = finished.objects();
        let row = objects
            .iter()
            .find(|row| row["metric-unit"] == "CPUs  CPUs_utilized");
        let utilized: f64 = row.unwrap()["metric-value"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        assert!(utilized * 0.5 <= busy + 0.05, "{utilized} CPUs, {busy} s");
    }
}

#[test]
fn a_hundred_thousand_metrics_are_planned() {
    let entries: Vec<String> = (0..99_000)
        .map(|number| format!(r#"{{"MetricName": "m{number}", "MetricExpr": "cs + {number}"}}"#))
        .collect();
    let metrics = file(&format!("[{}]", entries.join(",")));

    let options = format!("--metrics-file {}", metrics.path().display());
    assert_eq!(
        metric_names(&FakeMachine::named("skx").plan(&options)).len(),
        99_000
    );
}

#[test]
fn iostat_lists_the_root_ports_and_refuses_what_has_none() {
    let machine = FakeMachine::named("spr");
    machine.evstat(["--iostat", "true"]).is_refused("-M IO");

    let devices = "sys/bus/event_source/devices";
    machine.write(&format!("{devices}/uncore_iio_0/die0"), "0000:00\n");
    machine.write(&format!("{devices}/uncore_iio_1/die1"), "0001:e2\n");
    assert_eq!(
        machine.evstat(["--iostat=list"]).succeeds().stderr,
        "S0-uncore_iio_0<0000:00>\nS1-uncore_iio_1<0001:e2>\n"
    );
    assert_eq!(metric_names(&machine.plan("--iostat=0001:E2")).len(), 4);

    for (options, cause) in [
        ("--iostat=0000:17", "no root port 0000:17"),
        ("--iostat=17", "not a PCI domain and bus"),
        ("--iostat -e cycles", "belong to no root port"),
        ("--iostat --per-socket", "its rows are the root ports"),
        ("--iostat -p 1", "cannot tell them apart"),
    ] {
        machine
            .evstat(["explain"])
            .args(options.split(' '))
            .is_refused(cause);
    }
}

#[test]
fn a_metrics_modifier_reaches_a_breakpoint() {
    let plan = FakeMachine::named("adl").plan(r"--formula m=mem\:0x1000 -M m:u true");

    let excluded = crate::support::plans::event_fields(&plan, "/attr/exclude_kernel");
    assert!(excluded.contains(&"true".to_owned()), "{plan}");
}
