//! evstat in a PID namespace that has the outer namespace's `/proc`.

use super::*;
use crate::needs;
use crate::support::{CALL_A, Run};

#[test]
fn a_process_is_found_by_its_id_in_our_namespace() {
    needs!(tracepoints, pid_namespaces);
    let directory = tempfile::tempdir().unwrap();
    let inside = format!(
        "mkfifo go done; $W pool 1 say on wait go 400 say done <>go >done &
         exec 3<done; read -r _ <&3
         $E -x, -e {CALL_A} -p $! sh -c \"echo >go; read -r _ <&3\""
    );

    let finished = shell(&format!("unshare --pid --fork sh -c '{inside}'"))
        .current_dir(&directory)
        .succeeds();

    assert_eq!(finished.column(0), ["400"], "{finished:?}");
}

#[test]
fn a_probe_is_not_taken_for_abandoned_in_another_namespace() {
    needs!(uprobes, pid_namespaces);
    let probe = format!("uprobe:{}:probed", *WORK);

    // The hook runs while the outer probe is defined but not yet counted.
    let inner = format!("unshare --pid --fork --mount-proc {EVSTAT} -e {probe} true 2>/dev/null");
    let options = ["-x,", "-e", &probe, "--pre", &inner, &WORK, "call", "3"];
    let finished = evstat(options).succeeds();

    assert_eq!(finished.column(0), ["3"], "{finished:?}");
}
