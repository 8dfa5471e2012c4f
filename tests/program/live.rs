//! `--live` in a real terminal: what it shows, its keys, and the terminal's state however it ends.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::needs;
use crate::support::made_up::MadeUp;
use crate::support::tmux::{Tmux, eventually};
use crate::support::{CALL_A, EVSTAT, Run, evstat};

const TOTAL: &str = "Performance counter stats";

/// Starts the view, and waits for its first rows. evstat's process id is in the file `pid`.
fn start_view(arguments: &str) -> Tmux {
    let tmux = Tmux::start();
    tmux.enter(&format!(
        r#"ulimit -c 0; stty -g >modes; sh -c 'echo $$ >pid; exec "$@"' - evstat --live -I 50 {arguments}"#
    ));
    tmux.wait_until(|screen| screen.contains("q quit") && screen.contains(" s | "));
    tmux
}

/// Sends evstat the signal that kill(1) knows as `name`.
fn signal(tmux: &Tmux, name: &str) {
    Command::new("sh")
        .args(["-c", &format!("kill -{name} $(cat pid)")])
        .current_dir(tmux.directory())
        .succeeds();
}

/// Waits for the prompt and checks that the terminal is restored. Returns the screen and `$?`.
#[track_caller]
fn restored(tmux: &Tmux) -> (String, i32) {
    let screen =
        tmux.wait_until(|screen| screen.trim_end().ends_with('$') && !screen.contains("q quit"));
    assert_eq!(
        tmux.run(&[
            "display",
            "-p",
            "#{alternate_on} #{cursor_flag} #{wrap_flag}"
        ]),
        "0 1 1\n"
    );

    tmux.enter(r#"s=$?; clear; stty -g | cmp - modes && echo "status:$s:""same""#);
    let verdict = tmux.wait_for(":same");

    tmux.enter("clear");
    tmux.wait_until(|screen| screen.trim() == "$");
    (screen, verdict.rsplit(':').nth(1).unwrap().parse().unwrap())
}

/// The first line below the title that holds `with`.
fn line<'s>(screen: &'s str, with: &str) -> &'s str {
    screen
        .lines()
        .skip(1)
        .find(|line| line.contains(with))
        .unwrap_or_default()
}

/// How many bars the sparkline in `line` has.
fn bars(line: &str) -> usize {
    line.chars().filter(|c| ('▁'..='█').contains(c)).count()
}

/// The time in the title.
fn seconds(screen: &str) -> f64 {
    let title = screen.lines().next().unwrap_or_default();
    title
        .split(" | ")
        .find_map(|part| part.strip_suffix(" s")?.parse().ok())
        .unwrap_or(0.0)
}

#[test]
fn counts_are_rates_and_metrics_are_values() {
    needs!(tmux, counting);

    let tmux =
        start_view("-e duration_time --formula 'answer=42*duration_time/duration_time' sleep 600");
    tmux.wait_until(|screen| {
        line(screen, "duration_time").contains("1000000000 ns/s")
            && line(screen, "# answer").contains("42.0 ")
    });
}

#[test]
fn every_ending_restores_the_terminal() {
    needs!(tmux, counting);

    for (ending, status) in [
        ("q", 0),
        ("C-c", 130),
        ("TERM", 143),
        ("HUP", 129),
        ("QUIT", 131),
    ] {
        let tmux = start_view("-e task-clock sleep 600");
        if status == 0 || status == 130 {
            tmux.press(ending);
        } else {
            signal(&tmux, ending);
        }

        let (screen, found) = restored(&tmux);
        assert!(
            screen.contains(TOTAL) && found == status,
            "{ending} gave {found}:\n{screen}"
        );
    }

    for number in [
        libc::SIGUSR1,
        libc::SIGALRM,
        libc::SIGABRT,
        libc::SIGXCPU,
        libc::SIGSEGV,
        libc::SIGRTMIN(),
    ] {
        let tmux = start_view("-e task-clock -p $$");
        signal(&tmux, &number.to_string());
        assert_eq!(restored(&tmux).1, 128 + number);
    }
}

#[test]
fn an_error_restores_the_terminal() {
    needs!(tmux, counting);

    let tmux = Tmux::start();
    tmux.enter("stty -g >modes; evstat --live -e task-clock ./absent");
    tmux.wait_for("cannot run `./absent`");
    assert_eq!(restored(&tmux).1, 127);
}

#[test]
fn the_command_gets_no_keys_and_its_output_and_total_follow_the_view() {
    needs!(tmux, tracepoints);

    let script = r#"cat; echo one; printf "two\033[2J\033[3J" >/dev/tty; echo th""ree >&2; $WORK a 1000; until [ -e go ]; do sleep 0.05; done; exit 3"#;
    let tmux = start_view(&format!("-x, -e {CALL_A} sh -c '{script}'"));
    tmux.wait_until(|screen| screen.contains("> three") && bars(line(screen, CALL_A)) > 0);

    std::fs::write(tmux.directory().join("go"), "").unwrap();
    let (screen, status) = restored(&tmux);
    assert!(
        screen.contains(&format!("one\nthree\n1000,,{CALL_A}")) && status == 3,
        "{screen}"
    );
}

#[test]
fn a_command_that_never_stops_printing_does_not_hold_up_the_keys() {
    needs!(tmux, counting);

    let tmux = start_view("-e task-clock yes $(seq -s, 200)");
    tmux.wait_for("> 1,2,3");
    tmux.press("q");
    assert!(restored(&tmux).0.contains(TOTAL));
}

#[test]
fn a_suspended_view_restores_the_terminal_and_counts_on_in_the_background() {
    needs!(tmux, counting);

    let tmux = start_view("-e task-clock sleep 600");
    tmux.press("C-z");
    assert_eq!(restored(&tmux).1, 128 + libc::SIGTSTP);

    tmux.enter("fg");
    tmux.wait_for("q quit");
    tmux.press("C-z");
    restored(&tmux);

    tmux.enter("bg; sleep 0.2; jobs");
    tmux.wait_for("Running");
    restored(&tmux);

    tmux.enter("fg");
    tmux.wait_for("q quit");
    tmux.press("q");
    assert!(restored(&tmux).0.contains(TOTAL));
}

#[test]
fn a_terminal_that_hangs_up_ends_the_run_with_its_total() {
    needs!(tmux, counting);

    let directory = tempfile::tempdir().unwrap();
    let total = directory.path().join("total");
    let tmux = Tmux::start();
    tmux.enter(&format!(
        "trap '' HUP; evstat --live -e task-clock -o {} sleep 600; exit",
        total.display()
    ));
    tmux.wait_for("q quit");

    drop(tmux);
    assert!(eventually(|| std::fs::read_to_string(&total)
        .unwrap()
        .contains(TOTAL)));
}

#[test]
fn views_switch_while_paused_and_keep_their_history() {
    needs!(tmux, root);

    let tmux = start_view("-a -e cs");
    tmux.wait_until(|screen| bars(line(screen, "cs")) >= 5);

    tmux.press("Space");
    let paused = tmux.wait_until(|screen| screen.contains("PAUSED"));
    for (key, title, label) in [
        ("c", "per CPU", "CPU0"),
        ("s", "per socket", "S0"),
        ("p", "per PMU", "cs"),
        ("m", "merged", "cs"),
    ] {
        tmux.press(key);
        let screen = tmux.wait_until(|screen| {
            screen.contains(&format!("| {title}")) && bars(line(screen, label)) >= 5
        });
        assert_eq!(seconds(&screen), seconds(&paused));
    }

    tmux.press("Space");
    tmux.wait_until(|screen| seconds(screen) > seconds(&paused) && !screen.contains("PAUSED"));
}

#[test]
fn tasks_split_by_thread_and_their_names_send_no_escape_sequence() {
    needs!(tmux, counting);

    let tmux = Tmux::start();
    std::os::unix::fs::symlink(&*crate::support::WORK, tmux.directory().join("w\x1b[2J")).unwrap();
    tmux.enter("./w* pool 2 append ready x sleep 60000 & until [ -e ready ]; do sleep 0.01; done");
    tmux.enter("evstat --live -I 50 -e task-clock -p $!; kill $!");
    tmux.wait_for("t thread");

    tmux.press("s");
    tmux.wait_for("that needs -a or -C");

    tmux.press("t");
    tmux.wait_until(|screen| {
        ["per thread", r"w\u{1b}[2J-", "w1-", "w2-"]
            .iter()
            .all(|text| screen.contains(text))
    });
    tmux.press("q");
    tmux.wait_for(TOTAL);
}

#[test]
fn rows_sort_filter_scroll_and_survive_any_size() {
    needs!(tmux, counting);

    let tmux = start_view("-e page-faults,duration_time,alignment-faults sleep 600");
    let first_row_is =
        |name: &str| _ = tmux.wait_until(|screen| line(screen, "").starts_with(name));

    tmux.press("o");
    tmux.wait_for("by value");
    for name in ["alignment-faults", "page-faults"] {
        tmux.press("o");
        first_row_is(name);
    }

    tmux.enter("/align");
    tmux.wait_until(|screen| screen.contains("filter: align") && screen.contains("q quit"));
    first_row_is("alignment-faults");
    tmux.press("Escape");
    first_row_is("page-faults");

    tmux.resize(80, 4);
    tmux.wait_for("rows 1-1 of 3");
    for (key, name) in [
        ("Down", "duration_time"),
        ("End", "alignment-faults"),
        ("PageUp", "duration_time"),
    ] {
        tmux.press(key);
        first_row_is(name);
    }

    tmux.resize(6, 1);
    tmux.wait_until(|screen| screen == "durat…\n");
    tmux.resize(100, 24);
    first_row_is("page-faults");
}

#[test]
fn it_is_refused_without_a_terminal_and_beside_options_that_make_no_sense() {
    for option in ["-r2", "--warmup=1", "--summary", "--interval-clear"] {
        evstat(["--live", option, "true"]).is_refused("--live does not go with");
    }
    needs!(counting);

    Command::new("setsid")
        .args(["-w", EVSTAT, "--live", "true"])
        .is_refused("--live needs a terminal");
}

#[test]
fn a_terminal_is_told_once_that_an_idle_row_is_a_zero() {
    needs!(tmux, counting);

    let tmux = Tmux::start();
    tmux.enter("evstat -I 20 --interval-count 8 -e faults:u $WORK sleep 400; echo status $?");
    assert_eq!(tmux.wait_for("status 0").matches("is a true 0").count(), 1);
}

#[test]
fn a_terminal_is_never_told_that_a_row_without_a_counter_is_a_zero() {
    needs!(tmux);

    let tmux = Tmux::start();
    let starved = MadeUp::new().event("ops", "cpu", &[(0, 1)]).running(0, 0);
    std::fs::write(tmux.directory().join("perf.data"), starved.text()).unwrap();

    tmux.enter("evstat stat report; echo status $?");
    let screen = tmux.wait_for("status 0");
    assert!(
        screen.contains("may hide a count") && !screen.contains("true 0"),
        "{screen}"
    );
}

#[test]
fn the_tree_marks_the_worst_loss_and_never_useful_work() {
    needs!(tmux);

    let mut made = MadeUp::new().event("slots", "cpu", &[(0, 100)]);
    let nodes = [
        ("light:u", "retiring:u", 50),
        ("memory:u", "backend:u", 20),
        ("fetch:u", "frontend:u", 10),
    ];
    for (index, (name, parent, share)) in nodes.into_iter().enumerate() {
        let place = serde_json::json!({"parent": parent, "children": "deeper:u"});
        made = made
            .event(&format!("e{index}"), "cpu", &[(0, share)])
            .ratio(name, &[index + 1], &[0]);
        let field = |name: &str| format!("/metrics/{index}/{name}");
        made = made
            .with(&field("unit"), "%")
            .with(&field("scale"), 100.0)
            .with(&field("topdown"), place);
    }
    let tmux = Tmux::start();
    std::fs::write(tmux.directory().join("perf.data"), made.text()).unwrap();

    tmux.enter("evstat stat report; echo status $?");
    let screen = tmux.wait_for("status 0");
    let marked: Vec<_> = screen
        .lines()
        .filter(|line| line.contains("<== bottleneck"))
        .collect();
    assert!(
        marked.len() == 1 && marked[0].contains("memory:u") && screen.contains("-M deeper:u"),
        "{screen}"
    );
}

#[test]
fn all_of_a_long_output_is_printed() {
    needs!(tmux, counting);

    let tmux = Tmux::start();
    let log = tmux.directory().join("log");
    tmux.run(&["pipe-pane", &format!("cat >{}", log.display())]);

    tmux.enter("evstat --live -e task-clock seq 400000");

    let read_log =
        || String::from_utf8_lossy(&std::fs::read(&log).unwrap_or_default()).into_owned();
    assert!(eventually(|| read_log().contains(TOTAL)));
    let expected: String = (1..=400_000)
        .map(|number| format!("{number}\r\n"))
        .collect();
    assert!(read_log().contains(&expected));
}

#[test]
fn a_process_that_outlives_the_view_can_still_print() {
    needs!(tmux, counting);

    let tmux = Tmux::start();
    let script = r#"(until [ -e go ]; do sleep 0.02; done; echo la""te; echo ali""ve) &"#;
    tmux.enter(&format!(
        "evstat --live -e task-clock sh -c '{script}'; echo status $?"
    ));
    tmux.wait_for("status 0");

    std::fs::write(tmux.directory().join("go"), "").unwrap();

    tmux.wait_for("late\nalive");
}

#[test]
fn context_switches_in_user_mode_are_not_shown_as_zero() {
    needs!(tmux, counting);

    let tmux = start_view("-e context-switches:u sh -c 'while :; do sleep 0.01; done'");

    tmux.wait_until(|screen| line(screen, "context-switches:u").contains("<kernel only>"));
}

#[test]
fn sigterm_ends_a_view_on_a_terminal_that_nobody_reads() {
    needs!(tmux, counting);

    // The first blocks while it draws. The second takes the signal, and then blocks on the output.
    for arguments in [
        "-e task-clock -I 1 sleep 600",
        "-e task-clock -I 600000 sh -c 'seq 100000; echo >ready; exec sleep 600'",
    ] {
        let tmux = Tmux::start();
        tmux.enter(&format!(
            r#"stty -g >modes; sh -c 'echo $$ >pid; exec "$@"' - evstat --live {arguments}"#
        ));
        tmux.wait_for("q quit");
        let pid = std::fs::read_to_string(tmux.directory().join("pid")).unwrap();
        let process = Path::new("/proc").join(pid.trim());
        assert!(
            !arguments.contains("ready") || eventually(|| tmux.directory().join("ready").exists())
        );

        let has_ended = tmux.while_not_reading(|| {
            let bytes_written = || {
                let io = std::fs::read_to_string(process.join("io")).unwrap();
                io.lines()
                    .find(|line| line.starts_with("wchar"))
                    .unwrap()
                    .to_owned()
            };
            eventually(|| {
                let before = bytes_written();
                std::thread::sleep(Duration::from_millis(300));
                bytes_written() == before
            });

            signal(&tmux, "TERM");
            eventually(|| !process.exists())
        });
        assert!(has_ended, "{arguments}");

        tmux.enter(r#"s=$?; stty -g | cmp - modes && printf '\033cstatus %s\n' $s"#);
        tmux.wait_for("status 143");
    }
}
