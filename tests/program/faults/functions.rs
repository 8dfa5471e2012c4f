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
    let directory = tempfile::tempdir().unwrap();
    let build = "echo 'void shared(void) {}' | cc -xc - -shared -fPIC -o 'lib a.so'
        echo 'void shared(void); void own(void) { shared(); shared(); } int main() { own(); shared(); }' |
        cc -xc - -xnone -pie -fPIE -o pie \"$PWD/lib a.so\" && strip 'lib a.so'";
    shell(build).current_dir(&directory).succeeds();
    let mut command = evstat([
        "-x,",
        "-e",
        "uprobe:pie:own,uprobe:'lib a.so':shared",
        "./pie",
    ]);

    assert_eq!(
        command.current_dir(&directory).succeeds().column(0),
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

/// Compiles the C program `source`, and counts the calls of its function `f` as JSON lines.
fn count_f(source: &str) -> Finished {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("app.c"), source).unwrap();

    shell("cc -o app app.c && $E --format jsonl --log-fd 1 -e uprobe:app:f ./app")
        .current_dir(&directory)
        .succeeds()
        .merged()
}

#[test]
fn calls_of_a_functions_clones_are_counted() {
    needs!(uprobes);
    let finished = count_f(
        r#"void f(void) {}
        void clone(void) __asm__("f.constprop.0"); void clone(void) {}
        void cold(void) __asm__("f.cold"); void cold(void) {}
        int main() { f(); clone(); clone(); cold(); }"#,
    );

    let row = &finished.objects()[0];

    assert!(row["value"] == 3 && row["status"] == "counted", "{row}");
}

#[test]
fn a_partly_inlined_function_is_marked() {
    needs!(uprobes);
    let finished = count_f(
        r#"void rest(void) __asm__("f.part.0"); void rest(void) {}
        void f(void) { rest(); }
        int main() { f(); rest(); }"#,
    );

    assert_eq!(finished.objects()[0]["status"], "partial", "{finished:?}");
}

#[test]
fn a_function_that_the_kernel_cannot_probe_has_no_count() {
    needs!(uprobes, x86_breakpoints);
    let finished = count_f(
        r#"__asm__(".globl f; .type f,@function; f: lock decl (%rdi); ret");
        void f(int *); int main() { int word; f(&word); }"#,
    );

    assert_eq!(finished.objects()[0]["status"], "not supported");
    assert!(
        finished.stderr.contains("first instruction"),
        "{finished:?}"
    );
}

#[test]
fn a_symbol_may_name_its_version() {
    needs!(uprobes);
    let directory = tempfile::tempdir().unwrap();
    let build = r#"echo 'V1 { global: f; }; V2 { global: f; } V1;' > versions
        echo 'void old(void) {} void new(void) {} __asm__(".symver old,f@V1; .symver new,f@@V2");' |
        cc -xc - -shared -fPIC -Wl,--version-script=versions -o libv.so && strip libv.so
        echo 'void f(void); int main() { f(); f(); }' | cc -xc - -xnone -o app "$PWD/libv.so""#;
    shell(build).current_dir(&directory).succeeds();

    let events = "uprobe:libv.so:f,uprobe:libv.so:f@@V2,uprobe:libv.so:f@V1";
    let mut command = evstat(["-x,", "-e", events, "./app"]);
    let finished = command.current_dir(&directory).succeeds();

    assert_eq!(finished.column(0), ["2", "2", "0"]);
}
