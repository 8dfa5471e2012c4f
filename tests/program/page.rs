//! `--html`: what the page holds, and that its size does not follow the recording's.

use serde_json::json;
use tempfile::tempdir;

use crate::formats::topdown;
use crate::needs;
use crate::support::made_up::{EVERY_CPU, MadeUp, report_of};
use crate::support::shell::Shell;
use crate::support::{CALL_A, Run, WORK, count, evstat};

fn page_of(recording: &MadeUp, options: &str) -> String {
    let directory = tempdir().unwrap();
    recording
        .command(&format!("--quiet --html page {options}"))
        .current_dir(&directory)
        .succeeds();
    std::fs::read_to_string(directory.path().join("page")).unwrap()
}

fn headings(page: &str) -> Vec<&str> {
    page.lines()
        .filter_map(|line| line.strip_prefix("<h2>")?.strip_suffix("</h2>"))
        .collect()
}

fn cycles() -> MadeUp {
    MadeUp::new().event("cycles", "cpu", &EVERY_CPU)
}

#[test]
fn sections_follow_the_data() {
    assert_eq!(headings(&page_of(&cycles(), "")), ["By CPU", "Totals"]);
    assert_eq!(
        headings(&page_of(&cycles().intervals(&[1, 3]), "")),
        ["Over time", "By CPU", "Totals"]
    );
    let runs = page_of(
        &MadeUp::new()
            .event("cycles", "cpu", &[(0, 100)])
            .runs(&[9, 11]),
        "",
    );
    assert_eq!(headings(&runs), ["Mean of the runs"]);
    assert!(
        runs.contains("<td>1,000<") && runs.contains("± 10.00%"),
        "{runs}"
    );
}

#[test]
fn merged_intervals_keep_the_rate_and_the_page_small() {
    let page = page_of(
        &cycles().intervals(&Vec::from_iter(1..=4001)),
        "--per-socket",
    );
    assert!(page.len() < 70_000, "{}", page.len());
    for text in [
        "merges 32 readings",
        "</i>128 per second of wall time",
        "S1 cycles<td>800,200<",
    ] {
        assert!(page.contains(text), "{text}: {page}");
    }
}

#[test]
fn what_is_left_out_is_said() {
    let many = (0..70).fold(MadeUp::new(), |made, index| {
        made.event(&format!("e{index}"), "cpu", &EVERY_CPU)
    });
    let page = page_of(&many.intervals(&[1, 2]), "-A");
    for text in [
        "first 24 of 70 measures",
        "first 12 of 70 measures",
        "first 500 of 560 rows",
    ] {
        assert!(page.contains(text), "{text}");
    }
}

#[test]
fn topdown_shares_are_stacked() {
    let made = topdown(&[("retiring", None, 25), ("bound", None, 75)]);
    let page = page_of(&made.intervals(&[1, 2]), "");
    assert!(
        page.contains("<i class=c0 style='width:25.00%'></i><i class=c1 style='width:75.00%'>"),
        "{page}"
    );
    assert!(page.contains("% of slots"));
}

#[test]
fn names_stay_text_and_nothing_is_fetched() {
    let made = MadeUp::new()
        .event("<script>", "cpu", &EVERY_CPU)
        .with("/series/0/parts/0/unit", "<img>");
    let page = page_of(
        &made
            .with("/subject", json!({"command": "</title><a href=x>"}))
            .intervals(&[1, 2]),
        "-A",
    );
    assert!(page.contains("&lt;script&gt;") && page.contains("<h1>&lt;/title&gt;"));
    for text in ["<script", "<img", "<a ", "://", "url(", "NaN"] {
        assert!(!page.contains(text), "{text}");
    }
}

#[test]
fn a_run_and_its_recording_give_the_same_page() {
    needs!(tracepoints);
    let directory = tempdir().unwrap();
    count(
        &format!("stat record -e {CALL_A} -I 10 --html live"),
        "a 1234 sleep 30",
    )
    .current_dir(&directory)
    .succeeds();
    evstat(["stat", "report", "--html", "replayed"])
        .current_dir(&directory)
        .succeeds();
    let [live, replayed] = ["live", "replayed"]
        .map(|name| std::fs::read_to_string(directory.path().join(name)).unwrap());
    assert!(live.contains("<td>1,234<"), "{live}");
    assert_eq!(live, replayed);
    evstat(["stat", "report", "--html", "./perf.data"])
        .current_dir(&directory)
        .is_refused("would be lost");
    count("--html no/page", "say ran")
        .current_dir(&directory)
        .is_refused("no/page");
}

#[test]
fn a_run_that_cannot_start_leaves_the_page_of_the_one_before() {
    needs!(tracepoints);
    let directory = tempdir().unwrap();
    std::os::unix::fs::symlink(&*WORK, directory.path().join("once")).unwrap();
    let mut runs = evstat([
        "-r", "2", "--html", "page", "--post", "rm once", "-e", CALL_A, "./once", "a", "1234",
    ]);
    assert_eq!(runs.current_dir(&directory).finished().status, 127);
    let page = std::fs::read_to_string(directory.path().join("page")).unwrap();
    assert!(page.contains("<td>1,234<"), "{page}");
}

#[test]
fn a_report_that_cannot_be_written_leaves_the_page_of_what_was_counted() {
    let directory = tempdir().unwrap();
    let mut report = cycles()
        .intervals(&[1, 3])
        .command("--html page -j -o /dev/full");
    report.current_dir(&directory).is_refused("/dev/full");
    let page = std::fs::read_to_string(directory.path().join("page")).unwrap();
    assert!(page.contains("<td>255 <b class=doubtful>partial"), "{page}");
    assert!(
        page.contains("Counting ended early: cannot write"),
        "{page}"
    );
}

#[test]
fn a_comment_that_repeats_the_chart_of_its_event_is_not_drawn() {
    needs!(counting);
    let directory = tempdir().unwrap();
    count("-e task-clock -I 10 --html page", "spin 30")
        .current_dir(&directory)
        .succeeds();

    let page = std::fs::read_to_string(directory.path().join("page")).unwrap();
    let (charts, totals) = page.split_once("<h2>Totals").unwrap();
    assert!(charts.contains("<figcaption>task-clock") && !charts.contains("CPUs_utilized"));
    assert!(totals.contains("CPUs_utilized"), "{page}");
}

/// The page of a recording's `text`, whether or not all of it can be read.
fn page_of_text(text: &str) -> String {
    let directory = tempdir().unwrap();
    report_of(text.as_bytes(), "--quiet --html page")
        .current_dir(&directory)
        .finished();
    std::fs::read_to_string(directory.path().join("page")).unwrap()
}

#[test]
fn a_total_that_a_damaged_line_cut_short_is_marked() {
    let text = cycles().intervals(&[1, 2, 3]).text();
    let mut lines: Vec<&str> = text.lines().collect();
    lines[4] = "damaged";

    let page = page_of_text(&(lines.join("\n") + "\n"));
    assert!(page.contains("<td>510 <b class=doubtful>partial"), "{page}");
    assert!(page.contains("Counting ended early") && page.contains("line 5 is damaged"));
}

#[test]
fn notes_that_are_left_out_are_counted() {
    let mut text = cycles().text();
    for index in 0..60 {
        let note = json!({"note": {"kind": "remark", "text": format!("note {index}")}});
        text += &format!("{note}\n");
    }

    let page = page_of_text(&text);
    assert!(
        page.contains("note 49<") && page.contains("10 more notes"),
        "{page}"
    );
}

#[test]
fn a_command_that_failed_is_named_first() {
    needs!(counting);
    let directory = tempdir().unwrap();
    count("--html page", "exit 7")
        .current_dir(&directory)
        .finished();

    let page = std::fs::read_to_string(directory.path().join("page")).unwrap();
    let (top, _) = page.split_once("<h2>").unwrap();
    assert!(top.contains("The command failed with status 7."), "{page}");
}

#[test]
fn a_page_has_a_title_clock_times_and_values_on_hover() {
    let page = page_of(&cycles().intervals(&[1, 3, 4, 5]), "--title Nightly");

    for text in [
        "<h1>Nightly</h1>",
        ">01:46:43</text>",
        "<title>2 s, 01:46:42.000 UTC\n510/s</title>",
        "\nCPU7: 256/s</title>",
    ] {
        assert!(page.contains(text), "{text}: {page}");
    }
}

#[test]
fn the_columns_on_multiplexing_are_there_only_for_estimates() {
    assert!(!page_of(&cycles(), "").contains("multiplexing"));
    assert!(page_of(&cycles().running(0, 50), "").contains("multiplexing"));
}

#[test]
fn a_partial_interval_is_shaded() {
    let page = page_of(&cycles().running(0, 0).intervals(&[1, 2]), "");
    assert!(page.contains("<g class=partial>") && page.contains("shaded: partial"));
}

#[test]
fn stacks_follow_the_tree_and_keep_the_bottleneck() {
    let mut nodes = Vec::new();
    for (name, share) in [("a", 5), ("b", 10), ("c", 15), ("d", 20), ("e", 50)] {
        nodes.push((name.to_owned(), None, share));
        nodes.push((format!("{name}1"), Some(name.to_owned()), share));
    }
    nodes.push(("e11".to_owned(), Some("e1".to_owned()), 40));
    let nodes: Vec<_> = nodes
        .iter()
        .map(|(name, parent, share)| (&**name, parent.as_deref(), *share))
        .collect();

    let page = page_of(&topdown(&nodes).intervals(&[1, 2]), "");
    let (stacks, charts) = page.split_once("<div class=grid>").unwrap();
    let positions = ["all slots", "e", "e1", "d", "a"]
        .map(|title| stacks.find(&format!(">{title}<td")).unwrap());
    assert!(positions.is_sorted(), "{page}");
    assert!(stacks.contains("e11 <b>40.0%</b> <b class=worse>bottleneck"));
    assert!(charts.contains("<figcaption>e1 <small>% of slots"));
}

#[test]
fn a_page_is_private_and_a_report_is_not() {
    needs!(counting);
    let script = "set -e; umask 022; echo earlier > old.html
        evstat stat record -e faults --html new.html true
        evstat stat report --html old.html -o report
        evstat compare -e faults -r 2 --html compared.html true true > /dev/null
        stat -c %a new.html old.html compared.html report";

    assert_eq!(Shell::new().succeeds(script).stdout, "600\n600\n600\n644\n");
}
