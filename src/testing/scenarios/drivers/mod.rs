//! Where real drivers and firmware differ from the plain case.

mod counter_rules;

use super::{ms, raw};
use crate::aggregate::Value;
use crate::attr::PmuType;
use crate::cpus::Cpu;
use crate::sys::{Errno, OpenArgs};
use crate::testing::machine::FakeMachine;
use crate::testing::scenario::{SMALL, Scenario, simulate};
use crate::testing::simulator::{Pmu, World, WorldEvent};

fn overlooking_leaders() -> World {
    World {
        pmus: vec![Pmu {
            overlooks_leader: true,
            ..Pmu::core(4)
        }],
        ..World::default()
    }
}

#[test]
fn a_driver_that_overlooks_leaders_is_not_credited_with_another_counter() {
    let line = format!(
        "-C 0 --formula sum={} app",
        raw(0x11..=0x15).replace(',', "+")
    );
    let scenario = Scenario::small(overlooking_leaders(), &line);
    assert!(
        scenario
            .plan
            .groups
            .iter()
            .all(|group| group.members.len() <= 4),
        "{:?}",
        scenario.plan.groups
    );
    assert_eq!(
        scenario.capture().total("").metric("sum").value,
        Value::Real(95_000.0)
    );
}

#[test]
fn a_weak_group_on_cpus_falls_apart_under_a_driver_that_overlooks_leaders() {
    let capture = simulate(
        overlooking_leaders(),
        &format!("-C 0 -e {{{}}}:W app", raw(1..=5)),
    );
    assert_eq!(capture.total("").counts(), [1000, 2000, 3000, 4000, 5000]);
}

/// The task spends a quarter of a second on a small core, and the rest on a big one.
fn big_little() -> World {
    let pmu = |kind, cpus| Pmu {
        kind: PmuType(kind),
        cpus: Some(cpus),
        ..Pmu::core(6)
    };
    World {
        pmus: vec![pmu(10, 0..2), pmu(11, 2..4)],
        task_cpu: Box::new(|time| Some(Cpu(if time < ms(248) { 0 } else { 2 }))),
        rate: Box::new(|_| 1),
        ..World::default()
    }
}

#[test]
fn a_kernel_that_cannot_aim_a_generic_event_is_given_the_native_one() {
    let is_aimed = |opening: OpenArgs| {
        opening.attr.kind == PmuType::HARDWARE && opening.attr.config[0] >> 32 != 0
    };
    let refusal = Box::new(move |opening| is_aimed(opening).then_some(Errno::NOENT));
    let world = World {
        refusal,
        ..big_little()
    };
    let scenario = Scenario::new(
        FakeMachine::named("little"),
        world,
        "-e cycles:u,branch-misses,ref-cycles app",
    );
    let [small, big, none] = [Value::Count(248), Value::Count(752), Value::NotSupported];
    assert_eq!(
        scenario.capture().total("").values(),
        [small, big, small, big, none, none]
    );
}

#[test]
fn cores_that_a_device_tree_numbers_within_their_clusters_stay_apart() {
    let files = FakeMachine::named("little");
    files.write("sys/devices/system/cpu/cpu2/topology/core_id", "0");
    files.write("sys/devices/system/cpu/cpu3/topology/core_id", "1");
    let capture = Scenario::new(
        files,
        big_little(),
        "-a --formula cores=#num_cores*cs/cs app",
    )
    .capture();
    assert_eq!(capture.total("--per-core").counts(), [1000; 4]);
    assert_eq!(capture.total("").metric("cores").value, Value::Real(4.0));
}

#[test]
fn each_type_of_core_has_its_own_slots() {
    let line = "-a --formula width=#slots*cycles/cycles app";
    let total = Scenario::new(FakeMachine::named("little"), big_little(), line)
        .capture()
        .total("");
    let widths = Vec::from_iter(total.metrics.iter().map(|metric| metric.measurement.value));
    assert_eq!(widths, [3.0, 8.0].map(Value::Real));
}

#[test]
fn a_cpu_that_comes_online_is_not_added_to_those_that_a_term_names() {
    let script = vec![
        (ms(0), WorldEvent::Offline(Cpu(3))),
        (ms(100), WorldEvent::Online(Cpu(3))),
    ];
    let line = "-a -I 200 -e armv8_pmuv3_1/event=1,cpu=2/,cs/cpu=0-2/,faults app";
    let scenario = Scenario::new(
        FakeMachine::named("little"),
        World {
            script,
            ..big_little()
        },
        line,
    );
    assert_eq!(scenario.capture().total("").counts(), [1000, 3000, 3800]);
}

#[test]
fn a_weak_group_that_cannot_be_split_names_the_member_that_does_not_fit() {
    let files = FakeMachine::described(&SMALL.replace(
        "event instructions",
        "event slots umask=4\nevent instructions",
    ));
    let refusal = Box::new(|opening: OpenArgs| opening.leader.map(|_| Errno::INVAL));
    let capture = Scenario::new(
        files,
        World {
            refusal,
            ..World::default()
        },
        "-e {slots,slots}:W app",
    )
    .capture();
    assert_eq!(
        capture.total("").values(),
        [Value::Count(0x400 * 1000), Value::NotSupported]
    );
    capture.has_noted("does not fit the counters");
}

#[test]
fn a_core_type_without_cpus_is_named_and_the_rest_counts() {
    let files = FakeMachine::named("adl");
    files.write("sys/bus/event_source/devices/cpu_atom/cpus", "");
    let refusal =
        Box::new(|opening: OpenArgs| (opening.attr.config[0] >> 32 == 8).then_some(Errno::INVAL));
    let capture = Scenario::new(
        files,
        World {
            refusal,
            ..World::default()
        },
        "-e cpu_atom/cycles/,cs app",
    )
    .capture();
    assert_eq!(
        capture.total("").values(),
        [Value::NotSupported, Value::Count(1000)]
    );
    capture.has_noted("cpu_atom has no CPU online");
}

#[test]
fn a_cgroup_without_the_controller_is_not_blamed_on_the_event() {
    let files = FakeMachine::described(SMALL);
    files.write(
        "proc/mounts",
        &format!(
            "none {}/sys/fs/cgroup cgroup2 rw",
            files.root.path().display()
        ),
    );
    files.write("sys/fs/cgroup/web/cgroup.procs", "");
    let world = World {
        refusal: Box::new(|_| Some(Errno::NOENT)),
        ..World::default()
    };
    Scenario::new(files, world, "-a -e cs -G web app")
        .capture()
        .has_noted("no perf_event controller");
}

#[test]
fn a_refusal_is_put_down_to_its_real_cause() {
    for (errno, spec, cause) in [
        (Errno::INVAL, "iTLB-loads", "the PMU cpu has no such event"),
        (Errno::OPNOTSUPP, "r1:I", "cpu cannot leave idle time out"),
        (
            Errno::INVAL,
            "imc/event=1/I",
            "uncore_imc cannot leave idle time out",
        ),
        (Errno::INVAL, "r1", "rejects the encoding"),
    ] {
        let world = World {
            refusal: Box::new(move |_| Some(errno)),
            ..World::default()
        };
        simulate(world, &format!("-e {spec} app")).has_noted(cause);
    }
}
