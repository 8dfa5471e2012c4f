//! Files that the kernel or a linker wrote: those of PMUs, sensors and tasks, and programs.

use std::hint::black_box;

use super::planning::plan_specs;
use super::scratch;
use crate::machine::{
    ExecRights, FunctionTable, SchedulerTimes, StaticProbes, TaskStatus, proportional_bytes,
};
use crate::stream::Tid;

const PMU_FILES: &str = "type cpumask format/event format/umask events/a events/a.scale \
    events/a.unit events/a.per-pkg events/b perf_event_mux_interval_ms";
const SENSOR_FILES: &str = "name temp1_input temp1_label temp2_input temp2_label energy1_input \
    energy1_label power1_average in0_input";
const TASK_FILES: &str = "7/stat 7/task/7/stat 7/status 7/schedstat 7/smaps_rollup 7/comm \
    7/task/7/children 7/maps stat loadavg";
const TASK: Tid = Tid(7);

/// The first byte chooses a PMU (`p`), a hwmon chip (`h`) or a task. NULs part their files.
pub fn sysfs_and_procfs(bytes: &[u8]) {
    match bytes {
        [b'p', contents @ ..] => pmu(contents),
        [b'h', contents @ ..] => sensor_chip(contents),
        [_, contents @ ..] => task(contents),
        [] => {}
    }
}

/// As the program of a `uprobe:` and of an `sdt:`.
pub fn elf(bytes: &[u8]) {
    let path = scratch::write("program", bytes);

    if let Ok(functions) = FunctionTable::read(&path) {
        black_box(functions.matching("*"));
        for typed in ["main", "work", "space::twice", "0x1000"] {
            black_box((functions.find(typed), functions.no_match(typed)));
        }
    }
    if let Ok(probes) = StaticProbes::read(&path) {
        black_box((probes.matching("*:*"), probes.no_match("app:none")));
    }
}

fn pmu(contents: &[u8]) {
    write_files("sys/bus/event_source/devices/fuzzed", PMU_FILES, contents);

    plan_specs("fuzzed/a/");
    plan_specs("{fuzzed/b,umask=1/,fuzzed/event=0x1ff/}");
}

fn sensor_chip(contents: &[u8]) {
    write_files("sys/class/hwmon/hwmon0", SENSOR_FILES, contents);

    plan_specs("hwmon_*/temp1/,hwmon_*/energy1/");
    plan_specs("temp_*");
}

fn task(contents: &[u8]) {
    write_files("proc", TASK_FILES, contents);
    let machine = scratch::machine();
    let tasks = machine.tasks();

    black_box((
        tasks.process_times(TASK),
        tasks.thread_and_disk_times(TASK),
        tasks.process_is_alive(TASK),
        tasks.thread_count(TASK),
        tasks.process_of(TASK),
        tasks.name(TASK),
        tasks.ignores_signal(TASK, libc::SIGCHLD),
        tasks.children(&[TASK].into_iter().collect()),
        tasks.mapped_files(TASK, |_| true),
        tasks.cpu_times(),
        tasks.newest(),
    ));
    black_box((
        SchedulerTimes::read(tasks, TASK),
        ExecRights::of(tasks, TASK),
        proportional_bytes(tasks, TASK),
    ));

    if let Some(status) = TaskStatus::read(tasks, TASK) {
        black_box((status.tracer(), status.parent(), status.is_running()));
        black_box((
            status.sleeps(),
            status.resident_bytes(),
            status.peak_bytes(),
        ));
    }
}

fn write_files(directory: &str, names: &str, contents: &[u8]) {
    let mut contents = contents.split(|&byte| byte == 0);

    for name in names.split_whitespace() {
        let content = contents.next().unwrap_or_default();
        scratch::write(&format!("{directory}/{name}"), content);
    }
}
