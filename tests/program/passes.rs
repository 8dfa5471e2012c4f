//! `--no-multiplex` from outside. Software events on this host always fit in one pass.

use crate::needs;
use crate::support::{FakeMachine, Run, evstat};

const NINE_EVENTS: &str = "-e r11,r12,r13,r14,r15,r16,r17,r18,r19";

#[test]
fn what_cannot_work_in_passes_is_refused_by_name() {
    for (options, cause) in [
        ("-a", "--no-multiplex needs a command"),
        ("-I 100 true", "does not go with -I"),
        ("--live true", "does not go with --live"),
        ("--control fd:0 true", "does not go with --control"),
        ("--regions true", "does not go with --regions"),
    ] {
        assert_eq!(
            evstat(["--no-multiplex"])
                .args(options.split(' '))
                .is_refused(cause)
                .status,
            129
        );
    }
}

#[test]
fn explain_refuses_what_stat_refuses() {
    for options in [
        "--no-multiplex -I 100",
        "--interval-count 2",
        "--table",
        "--tag a=b",
        "--live -r 2",
        "-o a --log-fd 3",
        "--field-separator=",
    ] {
        let [stat, explain] = ["stat", "explain"].map(|command| {
            let mut command = evstat([command]);
            command.args(options.split(' ')).arg("true").is_refused("")
        });

        assert_eq!((explain.status, explain.stderr), (129, stat.stderr));
    }
}

#[test]
fn explain_shows_the_groups_that_stat_opens() {
    let group_sizes = |options| {
        let plan = FakeMachine::named("skx").plan(options);
        let groups = plan["groups"].as_array().unwrap().iter();
        groups
            .map(|group| group["events"].as_array().unwrap().len())
            .collect::<Vec<_>>()
    };

    assert_eq!(group_sizes("-C0 -e cs,faults"), [2]);
    assert_eq!(
        group_sizes("-C0 -e duration_time,cs,cycles,faults"),
        [1, 2, 1]
    );
    assert_eq!(group_sizes("-C0 -e cs,faults --control fd:0"), [1, 1]);
    assert_eq!(group_sizes("-e cs,faults true"), [1, 1]);
}

#[test]
fn explain_lists_the_passes() {
    let plan = FakeMachine::named("skx").plan(&format!("--no-multiplex {NINE_EVENTS} true"));

    assert_eq!(
        plan["passes"],
        serde_json::json!([[0, 1, 2, 3], [4, 5, 6, 7], [8]])
    );
    assert_eq!(plan["groups"][8]["share"], 1.0);
}

/// The made-up machine decides the passes, whatever this kernel makes of its events.
#[test]
fn hooks_wrap_each_pass_of_each_run() {
    needs!(counting);
    let options = format!("--no-multiplex -x, -r 2 --warmup 1 -e task-clock {NINE_EVENTS}");
    let hooks = ["--pre", "printf '('", "--post", "printf ')'", "printf", "x"];
    let machine = FakeMachine::named("skx");
    let passes = machine
        .evstat(["-v"])
        .args(options.split(' '))
        .args(hooks)
        .succeeds();
    let planned = passes.stderr.matches("Pass ").count();

    assert!(planned > 1, "{passes:?}");
    assert_eq!(passes.stdout, "(x)".repeat(1 + 2 * planned));
}
