//! Every way of adding counts up, on the made-up two-socket machine. CPU n counts 2^n.

use serde_json::json;

use crate::support::Run;
use crate::support::made_up::{EVERY_CPU, MadeUp};

/// Each option, its JSON key, and the label, number of CPUs and sum of each row.
type Domains = &'static [(&'static str, u64, u64)];
const LEVELS: [(&str, &str, Domains); 7] = [
    ("--per-socket", "socket", &[("S0", 5, 55), ("S1", 3, 200)]),
    (
        "--per-die",
        "die",
        &[("S0-D0", 4, 51), ("S0-D1", 1, 4), ("S1-D0", 3, 200)],
    ),
    (
        "--per-cluster",
        "cluster",
        &[
            ("S0-D0-CLS0", 4, 51),
            ("S0-D1-CLS1", 1, 4),
            ("S1-D0-CLS2", 2, 136),
            ("S1-D0-CLS3", 1, 64),
        ],
    ),
    (
        "--per-cache",
        "cache",
        &[
            ("S0-D0-L3-ID0", 4, 51),
            ("S0-D1-L3-ID1", 1, 4),
            ("S1-D0-L3-ID2", 3, 200),
        ],
    ),
    (
        "--per-cache=L2",
        "cache",
        &[
            ("S0-D0-L2-ID0", 4, 51),
            ("S0-D1-L2-ID1", 1, 4),
            ("S1-D0-L2-ID2", 2, 136),
            ("S1-D0-L2-ID3", 1, 64),
        ],
    ),
    (
        "--per-core",
        "core",
        &[
            ("S0-D0-C0", 2, 17),
            ("S0-D0-C1", 2, 34),
            ("S0-D1-C2", 1, 4),
            ("S1-D0-C0", 2, 136),
            ("S1-D0-C1", 1, 64),
        ],
    ),
    (
        "--per-node",
        "node",
        &[("N0", 2, 17), ("N1", 3, 38), ("N2", 3, 200)],
    ),
];

fn ops() -> MadeUp {
    MadeUp::new().event("ops", "cpu", &EVERY_CPU)
}

/// Two memory controllers in each socket.
fn reads() -> MadeUp {
    MadeUp::new()
        .event("reads", "imc_0", &[(0, 1), (3, 10)])
        .event("reads", "imc_1", &[(0, 100), (3, 1000)])
}

fn hybrid() -> MadeUp {
    let ops =
        MadeUp::new()
            .event("ops", "cpu_core", &[(0, 300)])
            .event("ops", "cpu_atom", &[(1, 20)]);
    ops.event("ticks", "cpu_core", &[(0, 100)])
        .event("ticks", "cpu_atom", &[(1, 60)])
        .with("/series/0/merging", "by_core_type")
        .with("/series/1/merging", "by_core_type")
}

#[test]
fn all_cpus_make_one_row_or_one_each() {
    assert_eq!(ops().rows("", 5), ["255,,ops,8000000000,100.00"]);
    assert_eq!(
        ops().rows("-A", 2),
        EVERY_CPU.map(|(cpu, count)| format!("CPU{cpu},{count}"))
    );
}

#[test]
fn every_level_gives_the_same_sums_in_every_format() {
    for (option, key, domains) in LEVELS {
        let each = |text: &dyn Fn(&str, u64, u64) -> String| {
            Vec::from_iter(
                domains
                    .iter()
                    .map(|&(label, cpus, sum)| text(label, cpus, sum)),
            )
        };
        assert_eq!(
            ops().rows(option, 5),
            each(&|label, cpus, sum| format!("{label},{cpus},{sum},,ops"))
        );

        let human = ops().report(option).stderr;
        let rows = human.lines().filter(|line| line.contains("ops"));
        let rows =
            Vec::from_iter(rows.map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
        assert_eq!(
            rows,
            each(&|label, cpus, sum| format!("{label} {cpus} {sum} ops"))
        );

        let fields = |format: &str, keys: [&str; 3]| {
            let objects = ops().report(&format!("{option} {format}")).objects();
            Vec::from_iter(
                objects
                    .iter()
                    .map(|object| keys.map(|key| object[key].to_string()).join(" ")),
            )
        };
        let wanted = each(&|label, cpus, sum| format!("\"{label}\" {cpus} \"{sum}.000000\""));
        assert_eq!(fields("-j", [key, "counters", "counter-value"]), wanted);
        let wanted = each(&|label, _, sum| format!("\"{key}\" \"{label}\" {sum}"));
        assert_eq!(
            fields("--format jsonl", ["level", "place", "value"]),
            wanted
        );
    }
}

#[test]
fn every_level_gives_changes_for_intervals_and_a_total_for_the_summary() {
    for (option, _, domains) in LEVELS {
        let periods = [("1.000000000", 1), ("2.000000000", 2), ("summary", 3)];
        let wanted = periods.iter().flat_map(|(time, multiple)| {
            domains
                .iter()
                .map(move |(label, cpus, sum)| format!("{time},{label},{cpus},{}", sum * multiple))
        });
        assert_eq!(
            ops()
                .intervals(&[1, 3])
                .rows(&format!("{option} --summary"), 4),
            Vec::from_iter(wanted)
        );
    }
}

#[test]
fn every_level_computes_a_metric_from_its_own_sums() {
    let recording = ops()
        .event("ticks", "cpu", &EVERY_CPU.map(|(cpu, _)| (cpu, 10)))
        .ratio("rate", &[0], &[1]);
    for (option, key, domains) in LEVELS {
        let rows = domains.iter().map(|(label, cpus, sum)| {
            format!("{label},{cpus},{:.2},\n", *sum as f64 / (10 * cpus) as f64)
        });
        let wanted = format!("{key},ctrs,rate,\n{}", String::from_iter(rows));
        assert_eq!(
            recording
                .report(&format!("-x, --metric-only {option}"))
                .stderr,
            wanted
        );
    }
    assert_eq!(recording.report("-x,").rows()[0][5..], ["3.19", "rate"]);
}

#[test]
fn places_lead_the_order_but_cpus_follow_events() {
    let two =
        MadeUp::new()
            .event("a", "cpu", &[(0, 1), (3, 2)])
            .event("b", "cpu", &[(0, 3), (3, 4)]);
    assert_eq!(
        two.rows("--per-socket", 5),
        ["S0,1,1,,a", "S0,1,3,,b", "S1,1,2,,a", "S1,1,4,,b"]
    );
    assert_eq!(
        two.rows("-A", 4),
        ["CPU0,1,,a", "CPU3,2,,a", "CPU0,3,,b", "CPU3,4,,b"]
    );
}

#[test]
fn each_cgroup_has_all_its_rows_before_the_next() {
    let cgroups = json!([{"name": "web", "removed": false}, {"name": "db", "removed": false}]);
    let recording = MadeUp::new().event("ops", "cpu", &[(0, 1), (3, 2), (0, 3), (3, 4)]);
    let recording = recording
        .with("/cgroups", cgroups)
        .with("/for_each_cgroup", true);
    let recording = (0..4).fold(recording, |it, slot| {
        it.with(&format!("/slots/{slot}/cgroup"), slot / 2)
    });
    assert_eq!(recording.rows("", 4), ["3,,ops,web", "7,,ops,db"]);
    let wanted = [
        "S0,1,1,,ops,web",
        "S1,1,2,,ops,web",
        "S0,1,3,,ops,db",
        "S1,1,4,,ops,db",
    ];
    assert_eq!(recording.rows("--per-socket", 6), wanted);
}

#[test]
fn of_several_levels_perfs_favourite_holds_in_either_order() {
    let rising = [
        "--per-node",
        "--per-socket",
        "--per-die",
        "--per-cluster",
        "--per-cache",
        "--per-core",
        "-A",
    ];
    for pair in rising.windows(2) {
        let alone = ops().rows(pair[1], 3);
        assert_eq!(ops().rows(&format!("{} {}", pair[0], pair[1]), 3), alone);
        assert_eq!(ops().rows(&format!("{} {}", pair[1], pair[0]), 3), alone);
    }
}

#[test]
fn boxes_are_summed_unless_no_merge() {
    assert_eq!(reads().rows("", 3), ["1111,,reads"]);
    assert_eq!(
        reads().rows("--per-socket", 5),
        ["S0,2,101,,reads", "S1,2,1010,,reads"]
    );
    assert_eq!(
        reads().rows("--no-merge", 3),
        ["11,,imc_0/reads/", "1100,,imc_1/reads/"]
    );
    assert_eq!(
        reads().rows("--no-merge --per-socket", 5),
        [
            "S0,1,1,,imc_0/reads/",
            "S0,1,100,,imc_1/reads/",
            "S1,1,10,,imc_0/reads/",
            "S1,1,1000,,imc_1/reads/"
        ]
    );
    assert_eq!(
        reads().rows("-A", 4),
        [
            "CPU0,1,,imc_0/reads/",
            "CPU3,10,,imc_0/reads/",
            "CPU0,100,,imc_1/reads/",
            "CPU3,1000,,imc_1/reads/"
        ]
    );
}

#[test]
fn parts_that_measure_different_things_never_share_a_row() {
    let apart = reads().with("/series/0/merging", "never");
    assert_eq!(
        apart.rows("--hybrid-merge", 3),
        ["11,,imc_0/reads/", "1100,,imc_1/reads/"]
    );
}

#[test]
fn core_types_stay_apart_unless_hybrid_merge() {
    let recording = hybrid().ratio("rate", &[0], &[2]).ratio("rate", &[1], &[3]);
    let recording = recording
        .with("/metrics/0/pmu", "cpu_core")
        .with("/metrics/1/pmu", "cpu_atom");
    assert_eq!(
        recording.rows("", 7)[..2],
        [
            "300,,cpu_core/ops/,1000000000,100.00,3.00,rate",
            "20,,cpu_atom/ops/,1000000000,100.00,0.33,rate"
        ]
    );
    assert_eq!(
        recording.rows("--hybrid-merge", 7),
        [
            "320,,ops,2000000000,100.00,2.00,rate",
            "160,,ticks,2000000000,100.00,,"
        ]
    );
}

#[test]
fn a_percore_event_sums_the_threads_of_a_core() {
    let recording = ops().with("/series/0/parts/0/per_core", true);
    assert_eq!(
        recording.rows("-A", 2),
        [
            "S0-D0-C0,17",
            "S0-D0-C1,34",
            "S0-D1-C2,4",
            "S1-D0-C0,136",
            "S1-D0-C1,64"
        ]
    );
    assert_eq!(
        recording.rows("-A --percore-show-thread", 2),
        [
            "CPU0,17", "CPU1,34", "CPU2,4", "CPU3,136", "CPU4,17", "CPU5,34", "CPU6,64", "CPU7,136"
        ]
    );
    assert_eq!(recording.rows("--percore-show-thread", 1), ["255"]);
}

#[test]
fn zeros_are_hidden_on_request_but_failures_are_not() {
    let recording = MadeUp::new()
        .event("a", "cpu", &[(0, 0), (3, 5)])
        .event("b", "cpu", &[(0, 0)]);
    let recording = recording
        .event("c", "cpu", &[(0, 0)])
        .with("/slots/3/supported", false);
    assert_eq!(
        recording.rows("--hide-zero-events", 3),
        ["5,,a", "<not supported>,,c"]
    );
    assert_eq!(
        recording.rows("--hide-zero-events -A", 4),
        ["CPU3,5,,a", "CPU0,<not supported>,,c"]
    );
}

#[test]
fn each_counter_is_scaled_by_its_own_coverage() {
    let recording = MadeUp::new()
        .event("ops", "cpu", &[(0, 100), (3, 100)])
        .running(1, 10);
    assert_eq!(recording.rows("", 5), ["1100,,ops,1100000000,55.00"]);
    assert_eq!(
        recording.rows("-A", 6),
        [
            "CPU0,100,,ops,1000000000,100.00",
            "CPU3,1000,,ops,100000000,10.00"
        ]
    );
    assert_eq!(
        recording.rows("--no-scale", 5),
        ["200,,ops,1100000000,55.00"]
    );
}

#[test]
fn a_count_that_every_cpu_of_a_package_repeats_is_taken_once() {
    let counts = [(0, 7), (1, 7), (4, 7), (3, 20), (6, 20)];
    let recording = MadeUp::new()
        .event("energy", "cpu", &counts)
        .with("/events/0/per_package", true);
    assert_eq!(recording.rows("", 1), ["27"]);
    assert_eq!(recording.rows("--per-socket", 3), ["S0,1,7", "S1,1,20"]);
}

#[test]
fn a_gauge_shows_its_level_and_is_neither_subtracted_nor_scaled() {
    let recording = MadeUp::new()
        .event("heat", "cpu", &[(0, 10)])
        .with("/events/0/gauge", true)
        .running(0, 50);
    let wanted = [
        "1.000000000,50",
        "2.000000000,70",
        "3.000000000,40",
        "summary,40",
    ];
    assert_eq!(recording.intervals(&[5, 7, 4]).rows("--summary", 2), wanted);
}

#[test]
fn a_scale_and_unit_apply_after_the_sum() {
    let in_mebibytes = |recording: MadeUp, part| {
        let at = format!("/series/0/parts/{part}");
        recording
            .with(&format!("{at}/scale"), 0.25)
            .with(&format!("{at}/unit"), "MiB")
    };
    assert_eq!(
        (0..2).fold(reads(), in_mebibytes).rows("", 3),
        ["277.75,MiB,reads"]
    );
}

#[test]
fn repeats_give_each_places_mean_and_its_standard_error() {
    let wanted = ["S0,5,110,,ops,28.87%", "S1,3,400,,ops,28.87%"];
    assert_eq!(ops().runs(&[1, 2, 3]).rows("--per-socket", 6), wanted);
}

#[test]
fn a_recording_of_cpus_has_no_threads() {
    ops().command("--per-thread").is_refused("no threads");
}

#[test]
fn of_two_levels_the_unused_one_gets_a_note() {
    let recording = MadeUp::new().event("ops", "cpu", &[(0, 1)]);
    let report = recording.report("--per-socket --per-core --log-fd 1");

    assert!(report.stdout.contains("S0-D0-C0"), "{report:?}");
    assert!(
        report
            .stderr
            .contains("--per-socket has no effect beside --per-core"),
        "{report:?}"
    );
}
