//! `evstat list`, on fake machines and on this one.

use std::fs::File;
use std::process::Stdio;

use serde_json::Value;

use crate::needs;
use crate::support::{FakeMachine, Run, evstat};

const MACHINES: [&str; 6] = ["adl", "arm", "seed", "skx", "spr", "zen4"];

/// The output of `evstat list WORDS`.
fn list(machine: &FakeMachine, words: &[&str]) -> String {
    machine.evstat(["list"]).args(words).succeeds().stdout
}

/// The names that `evstat list --raw-dump WORDS` prints.
fn names(machine: &FakeMachine, words: &[&str]) -> Vec<String> {
    list(machine, &[&["--raw-dump"], words].concat())
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}

fn without_hardware() -> FakeMachine {
    let machine = FakeMachine::named("zen4");
    std::fs::remove_dir_all(machine.root.path().join("sys/bus/event_source/devices/cpu")).unwrap();
    machine
}

#[test]
fn every_listed_name_can_be_planned() {
    for machine in MACHINES
        .map(FakeMachine::named)
        .into_iter()
        .chain([without_hardware()])
    {
        let events = names(&machine, &["hw", "sw", "cache", "pmu", "tracepoint"]);
        assert!(events.len() > 15);
        machine
            .evstat(["explain", "-a", "-e", &events.join(",")])
            .succeeds();

        let metrics = names(&machine, &["metric", "metricgroup"]);
        machine
            .evstat([
                "explain",
                "-a",
                "--metric-no-group",
                "-M",
                &metrics.join(","),
            ])
            .succeeds();

        let mut everything = names(&machine, &[]);
        everything.retain(|name| !events.contains(name) && !metrics.contains(name));
        assert_eq!(everything, [""; 0]);
    }
}

#[test]
fn words_and_patterns_select_in_any_case() {
    let machine = FakeMachine::named("spr");
    let faults = ["page-faults", "faults", "minor-faults", "major-faults"];
    assert_eq!(names(&machine, &["sw", "Page Fault"]), faults);
    assert_eq!(names(&machine, &["SW", "M??OR-*"]), faults[2..]);
    assert_eq!(
        names(&machine, &["sw", "disk", "dummy"]),
        ["major-faults", "dummy"]
    );
    assert_eq!(
        names(&machine, &["metric", "cache"]),
        names(&machine, &["metric", "Cache"])
    );
    assert!(!names(&machine, &["metric", "cache"]).contains(&"LLC-loads".to_owned()));
}

#[test]
fn instances_are_merged_unless_asked_for() {
    let machine = FakeMachine::named("spr");
    assert_eq!(
        names(&machine, &["/cas_count_read/"]),
        ["uncore_imc/cas_count_read/"]
    );
    assert!(
        names(&machine, &["-v", "/cas_count_read/"])
            .contains(&"uncore_imc_1/cas_count_read/".to_owned())
    );
    assert_eq!(
        names(&machine, &["--unit", "imc_1", "/cas_count_read/"]),
        ["uncore_imc_1/cas_count_read/"]
    );
    assert!(!names(&machine, &["--unit", "imc"]).contains(&"instructions".to_owned()));
}

#[test]
fn what_cannot_be_counted_needs_all_and_says_why() {
    let machine = without_hardware();

    for words in [&["hw"][..], &["metric", "insn_per_cycle"]] {
        let plain = machine.evstat(["list"]).args(words).succeeds();
        assert!(
            plain.stdout.is_empty() && plain.stderr.contains("--all shows"),
            "{plain:?}"
        );
        assert!(list(&machine, &[&["--all"], words].concat()).contains("has no hardware PMU"));
    }
}

#[test]
fn a_virtual_machine_lists_just_what_all_calls_available() {
    let machine = FakeMachine::described(
        "cpuid GenuineIntel-6-8F-8\npackage 0\npmu power 11\ncpumask 0\nformat event=config:0-7\n\
         event energy-pkg event=2 unit=Joules",
    );
    let entries =
        |words: &[&str]| -> Vec<Value> { serde_json::from_str(&list(&machine, words)).unwrap() };

    let mut all = entries(&["-j", "--all"]);
    all.retain(|entry| entry.get("NotAvailable").is_none());

    assert!(
        all.iter()
            .any(|entry| entry["MetricName"] == "package_power")
    );
    assert_eq!(entries(&["-j"]), all);
}

#[test]
fn an_alias_with_a_parameter_is_shown_but_not_dumped() {
    let machine = FakeMachine::named("spr");
    machine.write(
        "sys/bus/event_source/devices/cpu/events/open",
        "event=1,umask=?",
    );
    assert!(list(&machine, &["/open"]).starts_with("  cpu/open,umask=?/ "));
    assert_eq!(names(&machine, &["/open"]), [""; 0]);
}

#[test]
fn deprecated_events_and_long_descriptions_are_asked_for() {
    let event = r#"[{"EventName": "OLD.ONE", "EventCode": "0x11", "Deprecated": "1",
        "BriefDescription": "Brief \"text\"", "PublicDescription": "At length"}]"#;
    let machine = FakeMachine::named("spr").with_table(event);
    let list = |options: &str| {
        machine
            .evstat(
                ["list", "old.one"]
                    .into_iter()
                    .chain(options.split_whitespace()),
            )
            .succeeds()
            .stdout
    };

    assert_eq!(list(""), "");
    assert!(list("--deprecated").ends_with("[Brief \"text\". Unit: cpu]\n"));
    assert!(list("--deprecated -v").ends_with("[At length. Unit: cpu]\n"));
    assert!(
        list("--deprecated --no-desc --details")
            .ends_with("[Deprecated]\n        cpu/event=0x11/\n")
    );

    let json: Value = serde_json::from_str(&list("--deprecated -j")).unwrap();
    assert_eq!(json[0]["BriefDescription"], "Brief \"text\"");
}

#[test]
fn the_full_list_shows_how_to_spell_events_out() {
    let text = list(&FakeMachine::named("skx"), &[]);

    for start in [
        "rNNN ",
        "cpu/t1=v1[,t2=v2,t3 ...]/modifier ",
        "mem:<addr>",
        "uprobe:<path>",
        "sdt:<path>",
    ] {
        assert!(text.contains(&format!("\n  {start}")), "{start}");
    }
}

#[test]
fn details_give_a_metrics_formula() {
    let text = list(
        &FakeMachine::named("seed"),
        &["--details", "metric", "insn_per_cycle"],
    );
    assert!(text.contains("\n        instructions / "), "{text}");
}

#[test]
fn no_match_is_said_on_standard_error() {
    for (format, output) in [("--details", ""), ("--raw-dump", ""), ("--json", "[]\n")] {
        let finished = evstat(["list", format, "no such thing"]).succeeds();
        assert_eq!(finished.stdout, output);
        assert!(finished.stderr.contains("matches `no such thing`"));
    }
}

#[test]
fn missing_tracefs_is_said_only_where_it_matters() {
    let machine = FakeMachine::described("cpuid GenuineIntel-6-8F-8\npackage 0");
    assert!(
        machine
            .evstat(["list"])
            .succeeds()
            .stderr
            .contains("tracepoints are not listed")
    );
    assert_eq!(machine.evstat(["list", "sw"]).succeeds().stderr, "");
    assert_eq!(machine.evstat(["list", "faults"]).succeeds().stderr, "");
}

#[test]
fn this_kernels_tracepoints_can_all_be_planned() {
    needs!(tracepoints);
    let names = evstat(["list", "--raw-dump", "tracepoint"])
        .succeeds()
        .stdout;
    let names = names.split_whitespace().collect::<Vec<_>>();
    assert!(names.contains(&"sched:sched_switch"));
    evstat(["explain", "-a"])
        .args(names.iter().flat_map(|name| ["-e", name]))
        .succeeds();
}

#[test]
fn output_goes_where_it_is_sent_or_fails() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(
        evstat(["list", "--raw", "sw", "dummy", "-o"])
            .arg(file.path())
            .succeeds()
            .stdout,
        ""
    );
    assert_eq!(std::fs::read_to_string(file.path()).unwrap(), "dummy\n");

    evstat(["list", "sw"])
        .stdout(File::create("/dev/full").unwrap())
        .is_refused("No space left");

    let (_, closed) = std::io::pipe().unwrap();
    let finished = evstat(["list", "sw"])
        .stdout(Stdio::from(closed))
        .finished();
    assert_eq!(
        (finished.status, finished.stderr.as_str()),
        (128 + libc::SIGPIPE, "")
    );
}

#[test]
fn debug_says_why_entries_are_left_out() {
    let listed = |option| evstat(["list", option, "metric"]).succeeds().stdout;

    assert_eq!(listed("--debug"), listed("--all"));
    assert_ne!(listed("--debug"), listed("--desc"));
}

#[test]
fn a_full_pipe_that_does_not_block_still_gets_the_whole_list() {
    let (machine, (mut reader, writer)) = (FakeMachine::named("spr"), std::io::pipe().unwrap());
    let whole = machine.evstat(["list", "--json"]).succeeds().stdout;
    assert!(whole.len() > rustix::pipe::fcntl_setpipe_size(&writer, 1).unwrap());
    rustix::io::ioctl_fionbio(&writer, true).unwrap();

    let mut child = machine
        .evstat(["list", "--json"])
        .stdout(writer)
        .spawn()
        .unwrap();
    assert_eq!(std::io::read_to_string(&mut reader).unwrap(), whole);
    assert!(child.wait().unwrap().success());
}

#[test]
fn an_unknown_metric_gets_advice_on_tables_and_none_on_tracefs() {
    let finished = FakeMachine::named("spr")
        .evstat(["list", "TopdownL6"])
        .succeeds();

    assert!(
        finished.stderr.contains("evstat tables install"),
        "{finished:?}"
    );
    assert!(!finished.stderr.contains("tracefs"), "{finished:?}");
}

#[test]
fn headings_are_plain_words_and_a_colon() {
    let text = list(&FakeMachine::named("spr"), &["--no-desc"]);
    let headings: Vec<&str> = text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with(' '))
        .collect();

    assert!(headings.contains(&"cache:") && headings.contains(&"Metrics:"));
    for heading in headings {
        let words = heading.strip_suffix(':').unwrap();
        assert!(
            words.chars().all(|c| c.is_alphanumeric() || c == ' '),
            "{heading}"
        );
    }
}

#[test]
fn words_are_found_inside_names_with_any_separator() {
    let entry = r#"[{"EventName": "odd_load_retired.l9_miss", "EventCode": "0x11"}]"#;
    let machine = FakeMachine::named("spr").with_table(entry);

    for words in ["l9 miss load", "L9-miss", "retired_l9"] {
        assert_eq!(names(&machine, &[words]), ["odd_load_retired.l9_miss"]);
    }
    assert!(list(&machine, &["l9"]).ends_with("[cpu/event=0x11/. Unit: cpu]\n"));
}

#[test]
fn a_core_type_selects_its_pmu() {
    let machine = FakeMachine::named("adl");
    let of_atom = names(&machine, &["--cputype", "atom"]);

    assert_eq!(of_atom, names(&machine, &["--unit", "cpu_atom"]));
    assert!(of_atom.contains(&"topdown_fe_bound.all".to_owned()));
}

#[test]
fn a_pmu_is_described_even_if_it_has_no_named_event() {
    let text = list(&FakeMachine::named("gnr-snc"), &["--unit", "type_14"]);
    assert!(
        text.contains("Boxes: 2, uncore_type_14_0 to uncore_type_14_1"),
        "{text}"
    );

    let spr = FakeMachine::named("spr");
    let text = list(&spr, &["--unit", "iio"]);
    for part in [
        "PCIe",
        "on CPUs 0,4",
        "4 general in each box",
        "ch_mask=0..0xfff, edge,",
    ] {
        assert!(text.contains(part), "no {part} in {text}");
    }

    let json: Value = serde_json::from_str(&list(&spr, &["-j", "--unit", "iio"])).unwrap();
    assert_eq!(json[0]["Boxes"], "uncore_iio_0;uncore_iio_1");
    assert!(
        !list(&spr, &["-j"]).contains("Boxes") && !list(&spr, &["--no-desc"]).contains("PMUs:")
    );
}

#[test]
fn an_unknown_unit_gets_the_names_of_the_pmus() {
    let finished = FakeMachine::named("spr")
        .evstat(["list", "--unit", "icm"])
        .succeeds();

    assert!(finished.stderr.contains("uncore_imc, "), "{finished:?}");
}

#[test]
fn ordinary_words_find_what_vendors_call_otherwise() {
    for (machine, words, found, unrelated) in [
        (
            "spr",
            "pcie",
            "uncore_iio_free_running/bw_in_port0/",
            "unc_m_cas_count.rd",
        ),
        ("spr", "Watts", "power/energy-pkg/", "msr/tsc/"),
        (
            "spr",
            "c-state",
            "cstate_pkg/c6-residency/",
            "power/energy-pkg/",
        ),
        (
            "spr",
            "idle states",
            "cstate_core/c1-residency/",
            "msr/tsc/",
        ),
        ("spr", "temperature", "msr/cpu_thermal_margin/", "msr/tsc/"),
        (
            "spr",
            "numa",
            "unc_cha_requests.reads_remote",
            "unc_m_cas_count.rd",
        ),
        (
            "spr",
            "dram read",
            "uncore_imc/cas_count_read/",
            "uncore_imc/cas_count_write/",
        ),
        ("zen4", "dram", "umc_cas_cmd.rd", "ex_ret_instr"),
        (
            "zen4",
            "numa",
            "ls_any_fills_from_sys.dram_io_far",
            "ex_ret_instr",
        ),
        ("spr", "tma_retiring", "retiring", "backend_bound"),
        ("spr", "tool", "duration_time", "page-faults"),
    ] {
        let names = names(&FakeMachine::named(machine), &[words]);

        assert!(names.iter().any(|name| name == found), "{words}: {names:?}");
        assert!(names.iter().all(|name| name != unrelated), "{words}");
    }
}
