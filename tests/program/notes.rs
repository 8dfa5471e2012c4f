//! Notes reach people, and break no script that reads the report.

use serde_json::{Value, json};

use crate::needs;
use crate::support::made_up::{MadeUp, report_of};
use crate::support::shell::Shell;
use crate::support::{Run, count};

/// Options that give a piece of advice on any machine.
const WITH_ADVICE: &str = "-e page-faults:u --td-level 2";
const ADVICE: &str = "--td-level has no effect";

/// A recording of the event `ops`, with a warning that names it.
fn recording_with_warning() -> String {
    let note =
        json!({"note": {"code": "cpu-offline", "kind": "warning", "text": "ops: a CPU left"}});
    let text = MadeUp::new().event("ops", "cpu", &[(0, 100)]).text();

    text.replacen('\n', &format!("\n{note}\n"), 1)
}

#[test]
fn advice_stays_out_of_a_pipe_that_carries_the_report() {
    needs!(counting);

    for format in ["", "-x,", "-j", "--format csv", "--format jsonl"] {
        for redirection in ["", "--log-fd 1", "-o /dev/stderr"] {
            let script = format!("evstat {format} {WITH_ADVICE} {redirection} true 2>&1");
            let output = Shell::new().succeeds(&script).stdout;

            assert!(
                output.contains("page-faults") && !output.contains(ADVICE),
                "{output}"
            );
        }
    }
}

#[test]
fn json_on_a_pipe_is_all_json_without_a_hardware_pmu() {
    needs!(counting, no_core_pmu);

    for format in ["-j", "--format jsonl"] {
        let finished = count(&format!("{format} -e cycles,page-faults"), "").succeeds();
        assert_eq!(finished.objects().len(), finished.stderr.lines().count());
    }
}

#[test]
fn advice_is_given_once_where_the_report_goes_elsewhere() {
    needs!(counting);
    let finished = count(&format!("{WITH_ADVICE} -r 3 --log-fd 1"), "").succeeds();

    assert_eq!(finished.stderr.matches(ADVICE).count(), 1, "{finished:?}");
    assert!(!finished.stdout.contains(ADVICE), "{finished:?}");
}

#[test]
fn a_search_for_an_event_finds_its_row_and_no_warning() {
    let recording = recording_with_warning();

    for format in ["", "-x,", "-j"] {
        let shared = report_of(recording.as_bytes(), format).succeeds().stderr;
        assert_eq!(shared.matches("ops").count(), 1, "{shared}");
        assert!(shared.contains("# <name>: a CPU left\n"), "{shared}");

        let apart = report_of(recording.as_bytes(), &format!("{format} --log-fd 1")).succeeds();
        assert_eq!(apart.stderr, "# ops: a CPU left\n");
    }
}

#[test]
fn json_lines_carry_each_note_once_with_its_code() {
    let recording = recording_with_warning();
    let wanted = json!([{"code": "cpu-offline", "kind": "warning", "text": "ops: a CPU left"}]);

    let shared = report_of(recording.as_bytes(), "--format jsonl").succeeds();
    let apart = report_of(recording.as_bytes(), "--format jsonl --log-fd 1").succeeds();
    for output in [shared.stderr, apart.stdout] {
        let record: Value = serde_json::from_str(&output).expect(&output);
        assert_eq!(
            (&record["name"], &record["notes"]),
            (&json!("ops"), &wanted)
        );
    }
    assert_eq!(apart.stderr, "# [cpu-offline] ops: a CPU left\n");
}

#[test]
fn the_manual_lists_every_code_and_no_other() {
    let source = include_str!("../../src/stream/note.rs");
    let (_, variants) = source.split_once("pub enum NoteCode {").unwrap();
    let (variants, _) = variants.split_once("\n}").unwrap();
    let mut defined: Vec<_> = variants
        .lines()
        .filter_map(|line| line.trim().strip_suffix(','))
        .filter(|name| name.chars().all(char::is_alphanumeric))
        .map(kebab_case)
        .collect();

    let (_, codes) = include_str!("../../docs/notes.md")
        .split_once("## Codes")
        .unwrap();
    let mut listed: Vec<_> = codes
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next())
        .collect();

    defined.sort();
    listed.sort_unstable();
    assert_eq!(listed, defined);
}

fn kebab_case(name: &str) -> String {
    let mut result = String::new();

    for letter in name.chars() {
        if letter.is_uppercase() && !result.is_empty() {
            result.push('-');
        }
        result.push(letter.to_ascii_lowercase());
    }
    result
}

#[test]
fn control_does_not_deny_that_a_tool_event_exists() {
    needs!(counting);

    let script = "echo disable duration_time | \
                  evstat --control fd:3 -e duration_time -o report -- sleep 0.5 3<&0";
    let finished = Shell::new().succeeds(script);

    let note = "`duration_time` is not an event that can be enabled or disabled by name";
    assert!(finished.stderr.contains(note), "{finished:?}");
}
