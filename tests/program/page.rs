//! `--html`: what the page holds, and that its size does not follow the recording's.

use serde_json::json;
use tempfile::tempdir;

use crate::needs;
use crate::support::made_up::{EVERY_CPU, MadeUp};
use crate::support::{CALL_A, Run, WORK, count, evstat};

fn page_of(recording: &MadeUp, options: &str) -> String {
    let folder = tempdir().unwrap();
    recording
        .command(&format!("--quiet --html page {options}"))
        .current_dir(&folder)
        .succeeds();
    std::fs::read_to_string(folder.path().join("page")).unwrap()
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
    assert!(page.len() < 30_000, "{}", page.len());
    for text in [
        "merges 32 readings",
        "</i>128 per second",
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
    let slots = MadeUp::new()
        .event("slots", "cpu", &[(0, 100)])
        .event("used", "cpu", &[(0, 25)]);
    let mut made = slots
        .event("lost", "cpu", &[(0, 75)])
        .ratio("retiring", &[1], &[0])
        .ratio("bound", &[2], &[0]);
    for metric in ["/metrics/0", "/metrics/1"] {
        made = made
            .with(&format!("{metric}/unit"), "%")
            .with(&format!("{metric}/scale"), 100.0);
        made = made.with(
            &format!("{metric}/topdown"),
            json!({"parent": null, "children": null}),
        );
    }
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
    let folder = tempdir().unwrap();
    count(
        &format!("stat record -e {CALL_A} -I 10 --html live"),
        "a 1234 sleep 30",
    )
    .current_dir(&folder)
    .succeeds();
    evstat(["stat", "report", "--html", "replayed"])
        .current_dir(&folder)
        .succeeds();
    let [live, replayed] =
        ["live", "replayed"].map(|name| std::fs::read_to_string(folder.path().join(name)).unwrap());
    assert!(live.contains("<td>1,234<"), "{live}");
    assert_eq!(live, replayed);
    evstat(["stat", "report", "--html", "./perf.data"])
        .current_dir(&folder)
        .is_refused("would be lost");
    count("--html no/page", "say ran")
        .current_dir(&folder)
        .is_refused("no/page");
}

#[test]
fn a_run_that_cannot_start_leaves_the_page_of_the_one_before() {
    needs!(tracepoints);
    let folder = tempdir().unwrap();
    std::os::unix::fs::symlink(&*WORK, folder.path().join("once")).unwrap();
    let mut runs = evstat([
        "-r", "2", "--html", "page", "--post", "rm once", "-e", CALL_A, "./once", "a", "1234",
    ]);
    assert_eq!(runs.current_dir(&folder).finished().status, 127);
    let page = std::fs::read_to_string(folder.path().join("page")).unwrap();
    assert!(page.contains("<td>1,234<"), "{page}");
}

#[test]
fn a_report_that_cannot_be_written_leaves_the_page_of_what_was_counted() {
    let folder = tempdir().unwrap();
    let mut report = cycles()
        .intervals(&[1, 3])
        .command("--html page -j -o /dev/full");
    report.current_dir(&folder).is_refused("/dev/full");
    let page = std::fs::read_to_string(folder.path().join("page")).unwrap();
    assert!(page.contains("<td>255<"), "{page}");
}

#[test]
fn idle_cpus_are_not_drawn_as_busy() {
    let page = page_of(
        &cycles()
            .ratio("CPUs_utilized", &[0], &[0])
            .intervals(&[1, 2]),
        "",
    );
    let (charts, totals) = page.split_once("<h2>Totals").unwrap();
    assert!(
        !charts.contains("CPUs_utilized") && totals.contains("CPUs_utilized"),
        "{page}"
    );
}
