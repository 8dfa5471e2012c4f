//! A command's counts on the real kernel, against a workload whose cost is known exactly.

use crate::needs;
use crate::support::{CALL_A, CALL_B, FakeMachine, Run, count};

#[test]
fn threads_and_children_count_unless_no_inherit() {
    needs!(tracepoints);
    let steps = "a 1 threads 4 10 forks 3 100 b 7";
    assert_eq!(count(&format!("-x, -e {CALL_A},{CALL_B}"), steps).succeeds().column(0), ["341", "7"]);
    assert_eq!(count(&format!("-x, -i -e {CALL_A}"), steps).succeeds().column(0), ["1"]);
}

#[test]
fn a_fake_machine_is_planned() {
    assert_eq!(
        FakeMachine::named("spr").plan("-e imc*/cas_count_read/ -a")["groups"].as_array().unwrap().len(),
        4
    );
}
