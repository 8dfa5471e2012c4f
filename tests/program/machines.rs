//! Servers and boards that differ from the usual ones, seen through `explain`, `list` and `doctor`.

use crate::support::plans::{event_fields, groups};
use crate::support::{FakeMachine, Run};

/// The CPUs on which each group of `options` is opened.
fn cpus(machine: &FakeMachine, options: &str) -> Vec<String> {
    let before_colon = |group: String| group.split(':').next().unwrap().to_owned();
    groups(&machine.plan(options))
        .into_iter()
        .map(before_colon)
        .collect()
}

#[test]
fn sub_numa_boxes_are_counted_on_their_own_node() {
    let machine = FakeMachine::named("gnr-snc");
    let [first, second, third] = ["0,6", "2,8", "4,10"];

    assert_eq!(
        cpus(&machine, "-a -e cha/event=1/"),
        [first, first, second, second, third, third]
    );
    assert_eq!(
        cpus(&machine, "-a -e imc/clockticks/"),
        [second, second, first, first, third, third].repeat(2)
    );
    assert_eq!(cpus(&machine, "-a -e power/energy-pkg/"), [first]);
}

#[test]
fn one_cpu_still_selects_all_boxes_of_its_socket() {
    let machine = FakeMachine::named("gnr-snc");

    assert_eq!(cpus(&machine, "-C 0 -e imc/clockticks/"), ["0"; 12]);
}
