//! What a metric shows when its inputs are unusual, and where it stands in the topdown tree.

use super::ms;
use crate::aggregate::Value;
use crate::cpus::Cpu;
use crate::stream::Topdown;
use crate::testing::machine::FakeMachine;
use crate::testing::scenario::{Scenario, simulate};
use crate::testing::simulator::World;

#[test]
fn an_idle_targets_rate_is_zero_and_its_ratios_have_no_value() {
    let asleep = World {
        task_cpu: Box::new(|time| (time < ms(500)).then_some(Cpu(0))),
        ..World::default()
    };
    let formulas =
        "--formula rate=r1/duration_time --formula ratio=r1/r2 --formula guarded=d_ratio(r1,r2)";
    let idle = &simulate(asleep, &format!("{formulas} -I 500 app")).intervals("")[1];

    let values = ["rate", "ratio", "guarded"].map(|name| idle.metric(name).value);
    assert_eq!(values, [Value::Idle, Value::NotCounted, Value::NotCounted]);
}

#[test]
fn a_topdown_tree_keeps_its_modifiers_and_comes_only_from_its_own_groups() {
    let nodes = |words: &str| -> Vec<Topdown> {
        let line = format!("-M {words} app");
        let scenario = Scenario::new(FakeMachine::named("skx"), World::default(), &line);
        let metrics = scenario.plan.metrics.into_iter();
        metrics.filter_map(|metric| metric.topdown).collect()
    };

    let level_1 = nodes("TopdownL1:u");
    let children = Some("backend_bound_group:u".to_owned());
    assert!(level_1.iter().any(|node| node.children == children));

    let parents: Vec<_> = nodes("backend_bound_group:u")
        .into_iter()
        .filter_map(|node| node.parent)
        .collect();
    assert_eq!(parents, ["backend_bound:u"; 2]);

    assert_eq!(nodes("Summary,Cache"), []);
}
