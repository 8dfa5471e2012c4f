//! The exact text of each format, from recordings with made-up numbers.

use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::needs;
use crate::support::made_up::{MadeUp, report_of};
use crate::support::{Run, count};

const HEADER: &str = "time,elapsed,duration,period,level,place,cgroup,pmu,kind,name,value,unit,status,\
    running_percent,accuracy,error_percent,runs,spread_percent,region,entries\r\n";

/// A count with two metrics, a clock, a multiplexed count, one that never ran and one that was refused.
fn varied() -> MadeUp {
    MadeUp::new()
        .event("ops", "cpu", &[(0, 1_234_567)])
        .event("clock", "cpu", &[(0, 2_500_000)])
        .event("shared", "cpu", &[(0, 100)])
        .event("starved", "cpu", &[(0, 0)])
        .event("absent", "cpu", &[(0, 0)])
        .with("/series/1/parts/0/unit", "msec")
        .with("/series/1/parts/0/scale", 1e-6)
        .running(2, 25)
        .running(3, 0)
        .with("/slots/4/supported", false)
        .ratio("busy", &[0], &[1])
        .with("/metrics/0/unit", "%")
        .with("/metrics/0/scale", 100.0)
        .with("/metrics/0/threshold", json!([{"constant": 1.0}]))
        .ratio("lost", &[0], &[3])
}

fn plain() -> MadeUp {
    MadeUp::new().event("ops", "cpu", &[(0, 100)])
}

fn of_a_thread(name: &str) -> MadeUp {
    let recording = plain()
        .with("/subject", json!({"processes": "7"}))
        .with("/thread_names", json!({"7": name}));
    recording
        .with("/slots/0/cpu", ())
        .with("/slots/0/thread", 7)
}

/// A recording of topdown metrics, each given as its name, its parent and its percentage.
pub fn topdown(nodes: &[(&str, Option<&str>, i32)]) -> MadeUp {
    let mut made_up = MadeUp::new().event("slots", "cpu", &[(0, 100)]);

    for (index, &(name, parent, percent)) in nodes.iter().enumerate() {
        let field = |name: &str| format!("/metrics/{index}/{name}");
        made_up = made_up
            .ratio(name, &[0], &[0])
            .with(&field("unit"), "%")
            .with(&field("scale"), percent)
            .with(
                &field("topdown"),
                json!({"parent": parent, "children": null}),
            );
    }
    made_up
}

fn trimmed(text: &str) -> Vec<&str> {
    text.lines().map(str::trim_end).collect()
}

#[test]
fn the_human_report_has_perfs_columns() {
    let wanted = "
 Performance counter stats for 'system wide':

           1234567      ops                              #     49.4 %  busy
                                                         # <not counted> lost
              2.50 msec clock
               400      shared                                                                     (25.00%)  ±unknown
     <not counted>      starved
   <not supported>      absent

       1.000000000 seconds time elapsed

";
    assert_eq!(trimmed(&varied().report("").stderr), trimmed(wanted));
}

#[test]
fn separated_rows_always_have_seven_fields() {
    let wanted = "\
1234567;;ops;1000000000;100.00;49.4;%  busy
;;;;;<not counted>;lost
2.50;msec;clock;1000000000;100.00;;
400;;shared;250000000;25.00;;
<not counted>;;starved;0;100.00;;
<not supported>;;absent;0;100.00;;
";
    assert_eq!(varied().report("-x;").stderr, wanted);
    assert_eq!(varied().report(r"-x\t").stderr, wanted.replace(';', "\t"));
    assert_eq!(varied().report("-x ::").stderr, wanted.replace(';', "::"));
}

#[test]
fn json_has_perfs_keys_spacing_and_types() {
    let wanted = r#"{"counter-value" : "1234567.000000", "unit" : "", "event" : "ops", "event-runtime" : 1000000000, "pcnt-running" : 100.00, "metric-value" : "49.382680", "metric-unit" : "%  busy", "metric-threshold" : "bad"}
{"metric-value" : "<not counted>", "metric-unit" : "lost"}
{"counter-value" : "2.500000", "unit" : "msec", "event" : "clock", "event-runtime" : 1000000000, "pcnt-running" : 100.00}
{"counter-value" : "400.000000", "unit" : "", "event" : "shared", "event-runtime" : 250000000, "pcnt-running" : 25.00}
{"counter-value" : "<not counted>", "unit" : "", "event" : "starved", "event-runtime" : 0, "pcnt-running" : 100.00}
{"counter-value" : "<not supported>", "unit" : "", "event" : "absent", "event-runtime" : 0, "pcnt-running" : 100.00}
"#;
    assert_eq!(varied().report("-j").stderr, wanted);
}

#[test]
fn tidy_csv_tells_zero_from_not_counted_from_not_supported() {
    let rows = [
        "cpu,event,ops,1234567,,counted,100.0,exact,,1,",
        ",metric,busy,49.38268,%,counted,100.0,exact,,1,",
        ",metric,lost,,,not counted,,,,1,",
        "cpu,event,clock,2.5,msec,counted,100.0,exact,,1,",
        "cpu,event,shared,400,,counted,25.0,unknown,,1,",
        "cpu,event,starved,,,not counted,,,,1,",
        "cpu,event,absent,,,not supported,,,,1,",
    ];
    let rows =
        rows.map(|row| format!("2001-09-09T01:46:41.000000Z,1.0,1.0,total,all,,,{row},,\r\n"));
    assert_eq!(
        varied().report("--format csv").stderr,
        HEADER.to_owned() + &rows.concat()
    );
}

#[test]
fn tidy_records_have_the_same_columns_in_every_mode() {
    let mut columns = Vec::from_iter(HEADER.trim_end().split(','));
    columns.sort_unstable();
    for recording in [
        varied(),
        varied().intervals(&[1, 2]),
        varied().runs(&[1, 2]),
    ] {
        for options in ["", "-A", "--per-core --summary", "--metric-only"] {
            let records = recording
                .report(&format!("--format jsonl {options}"))
                .objects();
            assert!(!records.is_empty());
            for record in records {
                let mut keys = Vec::from_iter(record.as_object().unwrap().keys());
                keys.sort_unstable();
                assert_eq!(keys, columns);
            }
        }
    }
}

#[test]
fn intervals_carry_their_time_in_each_format() {
    let recording = plain().intervals(&[1, 3]);
    let wanted = [
        "#           time             counts unit events",
        "     1.000000000                100      ops",
        "     2.000000000                200      ops",
    ];
    assert_eq!(trimmed(&recording.report("").stderr), wanted);
    assert_eq!(
        recording.rows("--summary", 2),
        ["1.000000000,100", "2.000000000,200", "summary,300"]
    );
    assert_eq!(recording.rows("--summary --no-csv-summary", 2)[2], "300,");
    let objects = recording.report("-j --summary").objects();
    assert_eq!(
        Vec::from_iter(objects.iter().map(|row| row["interval"].as_f64())),
        [Some(1.0), Some(2.0), None]
    );
    let records = recording.report("--format jsonl --summary").objects();
    let windows = records
        .iter()
        .map(|row| json!([row["period"], row["elapsed"], row["duration"], row["time"]]));
    let wanted = [
        json!(["interval", 1.0, 1.0, "2001-09-09T01:46:41.000000Z"]),
        json!(["interval", 2.0, 1.0, "2001-09-09T01:46:42.000000Z"]),
        json!(["total", 2.0, 2.0, "2001-09-09T01:46:42.000000Z"]),
    ];
    assert_eq!(Vec::from_iter(windows), wanted);
}

#[test]
fn a_summary_is_marked_even_without_intervals() {
    assert_eq!(plain().rows("--summary", 2), ["summary,100"]);
}

#[test]
fn the_heading_of_intervals_repeats_and_the_screen_clears_on_request() {
    let recording = plain().intervals(&Vec::from_iter(1..=27));
    assert_eq!(
        recording
            .report("")
            .stderr
            .matches("counts unit events")
            .count(),
        2
    );
    assert_eq!(
        recording
            .report("--interval-clear")
            .stderr
            .matches("\x1b[2J#")
            .count(),
        27
    );
}

#[test]
fn repeats_add_the_spread_in_each_format() {
    let recording = plain().runs(&[1, 2, 3]);
    assert_eq!(recording.rows("", 6), ["200,,ops,28.87%,1000000000,100.00"]);
    assert_eq!(recording.report("-j").objects()[0]["variance"], 28.87);
    let record = &recording.report("--format jsonl").objects()[0];
    assert_eq!(
        (
            &record["runs"],
            record["spread_percent"].as_f64().unwrap().round()
        ),
        (&json!(3), 29.0)
    );
    let human = recording.report("--table").stderr;
    assert!(
        human.contains("'system wide' (3 runs):") && human.contains("  ( +- 28.87% )\n"),
        "{human}"
    );
    assert_eq!(
        human
            .matches("       1.000000000 (+0.000000000) #\n")
            .count(),
        3,
        "{human}"
    );
}

#[test]
fn metric_only_is_a_table() {
    assert_eq!(
        varied().report("-x, --metric-only").stderr,
        "%  busy,lost,\n49.4,<not counted>,\n"
    );
    assert_eq!(
        varied().report("-j --metric-only").stderr,
        "{\"%  busy\" : \"49.4\", \"lost\" : \"none\"}\n"
    );
    let human = varied().report("--metric-only").stderr;
    assert_eq!(
        trimmed(&human)[3..5],
        [
            "             %  busy                 lost",
            "                49.4        <not counted>"
        ]
    );
}

#[test]
fn a_sum_that_lacks_a_counter_is_marked_in_each_format() {
    let recording = MadeUp::new()
        .event("ops", "cpu", &[(0, 5), (1, 0)])
        .running(1, 0);
    assert!(recording.report("").stderr.contains("[partial]"));
    assert_eq!(recording.rows("", 5), ["5,,ops,1000000000,0.00"]);
    assert_eq!(recording.report("-j").objects()[0]["pcnt-running"], 0.0);
    let record = &recording.report("--format jsonl").objects()[0];
    assert_eq!(
        [&record["status"], &record["accuracy"]],
        ["partial", "unknown"]
    );
}

#[test]
fn a_partial_metric_beside_a_whole_count_is_marked_or_withheld() {
    let recording = plain()
        .event("short", "cpu", &[(0, 5), (1, 0)])
        .running(2, 0)
        .ratio("ratio", &[0], &[1]);

    let human = recording.report("").stderr;
    assert!(
        human.contains(" 20.00 ratio  metric ±unknown  [metric partial]\n"),
        "{human}"
    );
    assert!(recording.report("--metric-only").stderr.contains(" 20.00!"));
    assert_eq!(
        recording.rows("", 7)[0],
        "100,,ops,1000000000,100.00,<not counted>,ratio"
    );
    assert_eq!(
        recording.rows("--metric-only", 1),
        ["ratio", "<not counted>"]
    );
    assert_eq!(
        recording.report("-j").objects()[0]["metric-value"],
        "<not counted>"
    );
    assert_eq!(
        recording.report("-j --metric-only").objects()[0]["ratio"],
        "none"
    );
    assert_eq!(
        recording.report("--format jsonl").objects()[1]["status"],
        "partial"
    );
}

#[test]
fn the_zero_of_an_event_that_user_mode_cannot_see_is_marked_in_each_format() {
    let text = MadeUp::new()
        .event("switches:u", "cpu", &[(0, 0)])
        .event("ops", "cpu", &[(0, 100)])
        .ratio("ratio", &[0], &[1])
        .text()
        .replacen(r#""gauge":"#, r#""blind":true,"gauge":"#, 1);
    let report = |format| report_of(text.as_bytes(), format).succeeds();

    let human = report("").stderr;
    assert!(
        human.contains("# <not counted> ratio  [kernel only]\n"),
        "{human}"
    );
    let separated = report("-x,");
    let row = &separated.rows()[0];
    assert_eq!([row[0], row[4], row[5]], ["0", "0.00", "<not counted>"]);
    assert_eq!(report("-j").objects()[0]["pcnt-running"], 0.0);
    let record = &report("--format jsonl").objects()[0];
    assert!(record["value"].is_null() && record["status"] == "not counted");
}

#[test]
fn json_lines_write_a_whole_real_with_its_point() {
    let line = plain().report("--format jsonl").stderr;
    assert!(
        line.contains(r#""value":100,"#) && line.contains(r#""running_percent":100.0,"#),
        "{line}"
    );
}

#[test]
fn names_of_threads_and_cgroups_shift_no_field_and_start_no_formula() {
    for (name, field) in [
        ("a,b", r"a\u{2c}b"),
        ("=1+1", r"\u{3d}1+1"),
        (" @x", r" \u{40}x"),
        ("#a\"", r"\u{23}a\u{22}"),
        ("kworker/0:1-events", "kworker/0:1-events"),
    ] {
        assert_eq!(
            of_a_thread(name).rows("--per-thread", 2),
            [format!("{field}-7,100")]
        );

        let of_a_cgroup = plain()
            .with("/cgroups", json!([{"name": name, "removed": false}]))
            .with("/slots/0/cgroup", 0)
            .ratio("one", &[0], &[0]);
        assert_eq!(
            of_a_cgroup.rows("", 5),
            [format!("100,,ops,{field},1000000000")]
        );
        assert_eq!(
            of_a_cgroup.rows("--metric-only", 2)[1],
            format!("{field},1.00")
        );
    }
}

/// Three levels of topdown metrics, in which Retiring and its children are the largest.
fn three_levels(memory_bound: i32) -> MadeUp {
    let mut nodes = vec![
        ("tma_retiring", None, 70),
        ("tma_light_operations", Some("tma_retiring"), 65),
        ("tma_fp_arith", Some("tma_light_operations"), 60),
        ("tma_backend_bound", None, 20),
        ("tma_memory_bound", Some("tma_backend_bound"), memory_bound),
        ("tma_core_bound", Some("tma_backend_bound"), -12),
    ];
    for leaf in ["l1", "l2", "l3", "dram", "store", "cxl", "pmm"] {
        nodes.push((leaf, Some("tma_memory_bound"), 1));
    }
    topdown(&nodes)
}

#[test]
fn deep_topdown_metrics_are_a_tree_even_in_a_pipe() {
    for recording in [three_levels(15), three_levels(15).intervals(&[1, 2])] {
        let report = recording.report("--metric-only").stderr;

        assert!(
            report.lines().all(|line| line.chars().count() <= 80),
            "{report}"
        );
        assert!(report.contains("\n       tma_fp_arith  "), "{report}");
    }
}

#[test]
fn only_a_sound_loss_of_slots_is_called_a_bottleneck() {
    let marked = |memory_bound, mark| -> Vec<String> {
        let report = three_levels(memory_bound).report("--metric-only").stderr;
        let lines = report.lines().filter(|line| line.contains(mark));
        lines
            .map(|line| line.split_whitespace().next().unwrap().to_owned())
            .collect()
    };

    assert_eq!(
        marked(15, "<== bottleneck"),
        ["tma_backend_bound", "tma_memory_bound", "l1"]
    );
    assert_eq!(marked(106, "<== bottleneck"), ["tma_backend_bound"]);
    assert_eq!(
        marked(106, "[outside 0-100%]"),
        ["tma_memory_bound", "tma_core_bound"]
    );
}

#[test]
fn a_threads_name_stays_text() {
    let place = |name| {
        let text = of_a_thread(name).report("--per-thread --format csv").stderr;
        csv::Reader::from_reader(text.as_bytes())
            .records()
            .next()
            .unwrap()
            .unwrap()[5]
            .to_owned()
    };
    assert_eq!([place("=1+1"), place("a,\"b\"")], ["'=1+1-7", "a,\"b\"-7"]);
    let awkward = of_a_thread("a\"\\\n\x1b[2J");
    assert_eq!(
        awkward.report("--per-thread -j").objects()[0]["thread"],
        "a\"\\\n\x1b[2J-7"
    );
    for format in ["", "-x,", "--format csv"] {
        let text = awkward.report(&format!("--per-thread {format}")).stderr;
        assert!(!text.contains('\x1b') && !text.contains("\\\n"), "{text:?}");
    }
}

#[test]
fn a_file_starts_as_perfs_does_and_tidy_csv_gets_one_header() {
    let directory = TempDir::new().unwrap();
    let twice = |format: &str| {
        for options in ["-o out", "-o out --append"] {
            assert_eq!(
                plain()
                    .command(&format!("{format} {options}"))
                    .current_dir(&directory)
                    .succeeds()
                    .stderr,
                ""
            );
        }
        std::fs::read_to_string(directory.path().join("out")).unwrap()
    };
    let separated = twice("-x,");
    let starts = Vec::from_iter(
        separated
            .lines()
            .map(|line| line.get(..12).unwrap_or_default()),
    );
    assert_eq!(starts, ["# started on", "", "100,,ops,100"].repeat(2));
    assert_eq!(twice("-j"), plain().report("-j").stderr.repeat(2));
    let once = plain().report("--format csv").stderr;
    assert_eq!(
        twice("--format csv"),
        once.clone() + once.strip_prefix(HEADER).unwrap()
    );
}

#[test]
fn only_the_human_report_follows_the_locale() {
    needs!(locale_sources);
    let directory = TempDir::new().unwrap();
    let mut compile = Command::new("localedef");
    let compiled = compile
        .args(["-i", "de_DE", "-f", "UTF-8"])
        .arg(directory.path().join("de_DE.UTF-8"))
        .output();
    assert!(compiled.unwrap().status.success());
    let german = |options| {
        varied()
            .command(options)
            .env("LOCPATH", directory.path())
            .env("LC_ALL", "de_DE.UTF-8")
            .succeeds()
            .stderr
    };
    let human = german("");
    assert!(
        human.contains("\n         1.234.567      ops") && human.contains(" 2,50 msec"),
        "{human}"
    );
    for text in [" 49,4 %", "(25,00%)", " 1,000000000 seconds"] {
        assert!(human.contains(text), "{text}: {human}");
    }
    for options in [
        "--no-big-num",
        "-x,",
        "-j",
        "--format csv",
        "--format jsonl",
    ] {
        assert_eq!(german(options), varied().report(options).stderr);
    }
}

#[test]
fn tidy_records_of_no_events_still_have_the_time() {
    needs!(counting);
    let records = count("-n --format jsonl", "sleep 10").succeeds().objects();
    assert!(
        records[0]["name"] == "duration_time" && records[0]["value"].as_u64() >= Some(10_000_000),
        "{records:?}"
    );
    let records = count("-n --format jsonl --formula x=faults", "")
        .succeeds()
        .objects();
    assert!(
        records
            .iter()
            .all(|record| record["name"] != "duration_time"),
        "{records:?}"
    );
}

#[test]
fn a_small_metric_does_not_look_like_zero_to_people() {
    let made = MadeUp::new()
        .event("a", "cpu", &[(0, 1)])
        .event("b", "cpu", &[(0, 3000)])
        .ratio("small", &[0], &[1]);
    assert!(made.report("").stderr.contains(" 0.00033 "));
    assert_eq!(made.report("-x,").rows()[0][5], "0.00");
}
