//! `uprobe:PATH:SYMBOL`.

use super::*;
use crate::needs;
use crate::support::{Run, count};

fn probes_of(process: u32) -> usize {
    let listed = std::fs::read_to_string("/sys/kernel/tracing/uprobe_events").unwrap();
    listed.matches(&format!("evstat_{process}/")).count()
}

fn probed() -> String {
    format!("-x, -e uprobe:{}:probed", *WORK)
}

#[test]
fn calls_are_exact_across_forks_threads_and_runs() {
    needs!(uprobes);
    for options in ["", "-r 3"] {
        let finished = count(
            &format!("{options} {}", probed()),
            "call 5 call-apart 100 call 1",
        )
        .succeeds();
        assert_eq!(finished.column(0), ["206"], "{finished:?}");
    }
}

#[test]
fn calls_are_exact_in_a_position_independent_program_and_its_library() {
    needs!(uprobes);
    let folder = tempfile::tempdir().unwrap();
    let build = "echo 'void shared(void) {}' | cc -xc - -shared -fPIC -o 'lib a.so'
        echo 'void shared(void); void own(void) { shared(); shared(); } int main() { own(); shared(); }' |
        cc -xc - -xnone -pie -fPIE -o pie \"$PWD/lib a.so\" && strip 'lib a.so'";
    shell(build).current_dir(&folder).succeeds();
    let mut command = evstat([
        "-x,",
        "-e",
        "uprobe:pie:own,uprobe:'lib a.so':shared",
        "./pie",
    ]);
    assert_eq!(
        command.current_dir(&folder).succeeds().column(0),
        ["1", "3"]
    );
}

#[test]
fn calls_are_exact_in_a_running_process() {
    needs!(uprobes);
    let mut target = work("say on wait call 2 call-apart 10");
    target.said();
    let live = counting(format!("{} -p {}", probed(), target.id()).split(' '));
    target.proceed();
    target.finish();
    assert_eq!(live.finish().column(0), ["22"]);
}

#[test]
fn a_missing_function_or_file_is_named() {
    count(&format!("-e uprobe:{}:probe", *WORK), "say ran")
        .is_refused("no function is called `probe`");
    count("-e uprobe:/no/such:main", "say ran").is_refused("/no/such");
    count("-e uprobe:/etc/passwd:main", "say ran").is_refused("not an ELF");
}

#[test]
fn no_probe_stays_in_tracefs() {
    needs!(uprobes);
    for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let mut live = counting(probed().split(' '));
        let owner = live.id();
        assert_eq!(probes_of(owner), 1);
        match signal {
            Some(signal) => send(live.id(), signal),
            None => live.proceed(),
        }
        live.finish();
        if signal == Some(Signal::KILL) {
            count(&probed(), "").succeeds();
        }
        assert_eq!(probes_of(owner), 0, "{signal:?}");
    }
}
