//! What each cause means, and the commands that look further into it.

use rustix::process::geteuid;

use super::findings::Diagnosis;
use super::time::{
    ASLEEP, COMPUTING, KERNEL, OFF_CPU, ON_DISK, PAGE_FAULTS, STARVED, SYSTEM_CALLS, WAITING,
};

/// What is known of one cause.
struct CauseAdvice {
    cause: &'static str,
    meaning: &'static str,
    /// The options of evstat that count more of it; empty if none would.
    count: &'static str,
    /// The options of `perf record` that find it in the code; empty if none would.
    sample: &'static str,
}

const fn advice(
    cause: &'static str,
    meaning: &'static str,
    count: &'static str,
    sample: &'static str,
) -> CauseAdvice {
    CauseAdvice {
        cause,
        meaning,
        count,
        sample,
    }
}

const WAITS_BY_THREAD: &str = "-M Waits --per-thread";
const CALLS_AND_FAULTS: &str = "--hide-zero-events -e 'syscalls:sys_enter_*,page-faults'";
const EVERY_SWITCH: &str = "-e context-switches -c 1";
/// It is of the whole machine, and so the only command that does not name the target.
const WHO_HAS_THE_CPUS: &str = "evstat -a --per-comm --limit 10 -e task-clock -- sleep 5";

#[rustfmt::skip]
const ADVICE: &[CauseAdvice] = &[
    advice(WAITING, "It sleeps: on a timer, a lock, a disk, the network or another process.", WAITS_BY_THREAD, EVERY_SWITCH),
    advice(ASLEEP, "It sleeps: on a timer, a lock, the network or another process.", WAITS_BY_THREAD, EVERY_SWITCH),
    advice(ON_DISK, "It waits for a disk to read or write.", WAITS_BY_THREAD, "-e block:block_rq_issue"),
    advice(STARVED, "It is ready to run, but other tasks have the CPU, or its quota is spent.", WAITS_BY_THREAD, ""),
    advice(OFF_CPU, "It is not running: it sleeps, or other tasks have the CPU.", "-e context-switches,major-faults", EVERY_SWITCH),
    advice(KERNEL, "The kernel is busy with its system calls or with its page faults.", CALLS_AND_FAULTS, "-e cpu-clock:k"),
    advice(SYSTEM_CALLS, "The kernel is busy with its system calls: make fewer or larger ones.", CALLS_AND_FAULTS, "-e cpu-clock:k"),
    advice(PAGE_FAULTS, "It keeps touching memory for the first time: keep and reuse memory.", "", "-e page-faults"),
    advice(COMPUTING, "It runs its own code.", "", "-e cpu-clock"),
    advice("frontend_bound", "The CPU cannot fetch and decode its instructions fast enough.", "-M Cache,TLB,Branch", "-e cycles"),
    advice("fetch_latency", "Fetching stalls on instruction cache or TLB misses, or after branches.", "-M Cache,TLB,Branch", "-e cycles"),
    advice("fetch_bandwidth", "The decoders deliver too little, as in a large loop or with many jumps.", "-M Branch", "-e cycles"),
    advice("bad_speculation", "The CPU does work that it must then throw away.", "-M Branch", "-e branch-misses"),
    advice("branch_mispredicts", "Its branches are hard to predict, so work is thrown away.", "-M Branch", "-e branch-misses"),
    advice("machine_clears", "The pipeline is flushed, as when threads share a cache line.", "", "-e cycles"),
    advice("backend_bound", "Its instructions wait for data or for an execution unit.", "-M Cache,TLB", "-e cycles"),
    advice("memory_bound", "Its loads and stores wait for the caches or for memory.", "-M Cache,TLB", "-e cache-misses"),
    advice("resource_bound", "A queue of the CPU is full, as when loads are slow.", "-M Cache,TLB", "-e cache-misses"),
    advice("core_bound", "Its instructions wait for each other, or for a unit such as the divider.", "", "-e cycles"),
    advice("smt_contention", "The other thread of its core takes the slots.", "", "-e cycles"),
    advice("retiring", "The pipeline is well used: only fewer instructions will make it faster.", "", "-e instructions"),
    advice("light_operations", "The pipeline is well used: only fewer instructions will make it faster.", "", "-e instructions"),
    advice("heavy_operations", "It runs instructions that take many micro-ops, or microcode.", "", "-e cycles"),
];

/// For a node of a table that has other names.
const OTHER_NODE: CauseAdvice = advice(
    "",
    "That part of the pipeline loses the most slots; `evstat list` describes it.",
    "",
    "-e cycles",
);

/// Adds the meaning of the last cause and the next commands, which end with `target`.
/// `deeper_group` is the metric group that breaks that cause down, if there is one.
pub(super) fn add(diagnosis: &mut Diagnosis, deeper_group: Option<&str>, target: &str) {
    let mut next = Vec::new();
    if diagnosis.needs_exact_counts {
        next.push(format!("evstat --diagnose --no-multiplex {target}"));
    }

    let Some(cause) = diagnosis.cause() else {
        diagnosis.next = vec![format!("evstat {WAITS_BY_THREAD} {target}")];
        return;
    };
    let name = cause.strip_prefix("tma_").unwrap_or(cause);
    let advice = ADVICE.iter().find(|advice| advice.cause == name);
    let advice = advice.unwrap_or(&OTHER_NODE);

    if cause == STARVED {
        next.push(with_privilege(WHO_HAS_THE_CPUS, geteuid().is_root()));
    }
    match deeper_group {
        Some(group) => next.push(format!("evstat -M {group} {target}")),
        None if advice.count.is_empty() => {}
        None => next.push(format!("evstat {} {target}", advice.count)),
    }
    if !advice.sample.is_empty() {
        next.push(format!("perf record {} -g {target}", advice.sample));
    }

    diagnosis.meaning = Some(advice.meaning);
    diagnosis.next = next;
}

/// `command` as this user must type it to count the whole machine.
fn with_privilege(command: &str, is_root: bool) -> String {
    let prefix = if is_root { "" } else { "sudo " };
    format!("{prefix}{command}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ordinary_user_counts_the_machine_with_sudo() {
        assert!(with_privilege(WHO_HAS_THE_CPUS, false).starts_with("sudo evstat -a"));
        assert!(with_privilege(WHO_HAS_THE_CPUS, true).starts_with("evstat -a"));
    }
}
