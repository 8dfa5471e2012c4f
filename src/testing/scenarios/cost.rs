//! What a tick costs: system calls, allocations, and time on the biggest machines.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::stream::{FORMATS, uneven};
use super::{ms, raw};
use crate::cpus::Cpu;
use crate::machine::Probes;
use crate::source::{OpenRequest, ReadReason, ReadRequest, RunContext, SourceList};
use crate::stream::SnapshotKind;
use crate::sys::Host;
use crate::testing::machine::FakeMachine;
use crate::testing::scenario::Scenario;
use crate::testing::simulator::{Call, Pmu, World};

/// The calls between the second wake-up and the next wait.
fn calls_of_a_tick(line: &str) -> Vec<Call> {
    let world = World {
        pmus: vec![Pmu::core(32)],
        ..World::default()
    };
    let scenario = Scenario::small(world, &format!("-I 100 {line}"));
    scenario.capture();
    scenario
        .kernel
        .calls()
        .rsplit(|call| *call == Call::Wait)
        .nth(2)
        .unwrap()
        .to_vec()
}

fn reads(cpu: u32, count: usize) -> Vec<Call> {
    vec![Call::Read(Some(Cpu(cpu))); count]
}

#[test]
fn a_tick_reads_each_group_once_and_goes_cpu_by_cpu() {
    let tick = calls_of_a_tick("-a -e {r1,r2,r3},r4,cs,faults,migrations app");
    assert_eq!(tick, [0, 1, 2, 3].map(|cpu| reads(cpu, 3)).concat());
    // An inherited group cannot be read as a whole.
    assert_eq!(
        calls_of_a_tick("-e {r1,r2,r3},cs app"),
        [Call::Read(None); 4]
    );
}

#[test]
fn a_tick_moves_to_a_cpu_that_has_much_to_read() {
    let line = format!("-C 1,2 -e {} app", raw(1..=21));
    let visit = |cpu| [vec![Call::Move(Some(Cpu(cpu)))], reads(cpu, 21)].concat();
    assert_eq!(
        calls_of_a_tick(&line),
        [visit(1), visit(2), vec![Call::Move(None)]].concat()
    );
    assert_eq!(
        calls_of_a_tick(&format!("--no-affinity {line}")),
        [reads(1, 21), reads(2, 21)].concat()
    );
}

/// A run three times as long allocates no more, so memory stays flat however long it goes on.
fn assert_ticks_allocate_nothing(metrics: &str, formats: &[&str]) {
    let line = format!(
        "-a -I 300 -e {},cs,duration_time -M {metrics} app",
        raw(1..=5)
    );
    let mut scenario = Scenario::small(uneven(), &line);
    // The machine's files are read during the first run only.
    scenario.capture();
    for format in formats {
        let mut allocations = |ticks: u64| {
            let (scenario, mut count) = (
                scenario.enter(World {
                    lifetime: ms(300 * ticks + 290),
                    ..uneven()
                }),
                0,
            );
            let printed = scenario.printed(&format!("-A {format}"), |report| {
                count =
                    allocation_counter::measure(|| _ = scenario.run(report).unwrap()).count_total;
            });
            assert!(printed.lines().count() as u64 > 4 * ticks);
            count
        };
        assert_eq!(allocations(10), allocations(30), "with `{format}`");
    }
}

#[test]
fn a_steady_tick_allocates_nothing() {
    assert_ticks_allocate_nothing("insn_per_cycle,branch_frequency", &FORMATS);
}

#[test]
fn a_caveat_that_lasts_allocates_once() {
    // In this world more branches are missed than taken.
    assert_ticks_allocate_nothing("branch_miss_rate", &["-x,"]);
}

/// Unlike the wall clock, it stands still while other programs have the CPU.
fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

/// The least time that reading, tallying and printing took in a few ticks.
fn cost_of_a_tick(cpus: u32) -> Duration {
    let cores = Vec::from_iter((0..cpus).map(|cpu| cpu.to_string())).join(" ");
    let files = FakeMachine::described(&format!(
        "package {cores}\npmu cpu 4\nformat event=config:0-7"
    ));
    let ratio = |first: u64| format!("--formula m{first}=r{first:x}/r{:x}", first + 1);
    let metrics = Vec::from_iter((0x100..0x114).step_by(2).map(ratio)).join(" ");
    let world = World {
        pmus: vec![Pmu::core(100)],
        ..World::default()
    };
    let scenario = Scenario::new(
        files,
        world,
        &format!("-a -A -I 4 -e {} {metrics}", raw(1..=80)),
    );
    assert_eq!(scenario.plan.events.len(), 100);
    let context = RunContext {
        plan: &scenario.plan,
        machine: &scenario.machine,
        probes: &Probes::default(),
        kernel: &scenario.kernel,
    };
    let setup = scenario.settings().unwrap().setup;
    let request = OpenRequest {
        command: None,
        enabled: true,
        is_one_window: false,
    };
    let mut sources = SourceList::open(context, &setup, request).unwrap();
    sources.state.table.manifest_mut().interval = Some(ms(4));
    sources.start();

    let mut least = Duration::MAX;
    scenario.printed("-A -x,", |report| {
        sources.state.table.begin(report).unwrap();
        for time in (1..=6).map(|tick| ms(4 * tick)) {
            scenario.kernel.wait(Some(time), &[]).unwrap();

            let began = cpu_time();
            sources.read(&ReadRequest {
                reason: ReadReason::Tick,
                since_last_read: ms(4),
                time_enabled: time,
            });
            let table = &mut sources.state.table;
            table.set_time(SnapshotKind::Tick, time, time);
            table.send_snapshot(report).unwrap();
            least = least.min(cpu_time() - began);
        }
    });
    least
}

#[test]
#[ignore = "a measurement: cargo test --profile quick --lib cost_of_ticks -- --ignored --nocapture"]
fn cost_of_ticks() {
    let [small, big] = [102, 1024].map(cost_of_a_tick);
    let ratio = big.as_secs_f64() / small.as_secs_f64();
    println!(
        "100 events and ten metrics with -A: {small:.2?} on 102 CPUs, {big:.2?} on 1,024, {ratio:.1} times"
    );
}
