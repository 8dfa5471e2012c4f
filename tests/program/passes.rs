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
fn explain_says_what_stat_would_refuse_and_still_explains() {
    let finished = evstat("explain --json -e cs --no-multiplex -I 100 true".split(' ')).succeeds();
    assert!(
        finished.stderr.contains("stat would refuse") && finished.stderr.contains("-I"),
        "{finished:?}"
    );
    let without = evstat("explain --json -e cs --no-multiplex true".split(' ')).succeeds();
    assert_eq!(
        (without.stdout, without.stderr),
        (finished.stdout, String::new())
    );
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
