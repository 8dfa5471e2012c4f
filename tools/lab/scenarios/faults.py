"""When the kernel refuses, a counter never runs or a CPU leaves: no wrong number is printed."""

import json

from harness.expect import exactly, near, need, refusal, whole_count
from harness.outcome import Outcome
from harness.scenario import ANY_STATUS, scenario
from harness.x86 import X86

from .truth import CPU_TAG, CPUS, CYCLES, WATCHDOG_ON, cpu_tag, plain_rate, read_mib

CPU4 = "/sys/devices/system/cpu/cpu4/online"  # the CPU that reads socket 1's uncore
BOUNCE = f"echo 0 >{CPU4}; echo 1 >{CPU4}"
WITHOUT_CPU4 = cpu_tag(set(CPUS) - {4})
PERMIT_ALL = "echo 0 >/proc/sys/kernel/perf_event_paranoid"
MANY_FILES = "as-user CSV -a -e imc/cas_count_read/,imc/cas_count_write/,cycles sleep 1"


@scenario("CSV -e stalled-cycles-frontend,cycles spin 200")
def unsupported_event(outcome: Outcome) -> None:
    stalls, cycles = exactly(2, outcome.csv())
    need(stalls.text == "<not supported>", f"{stalls.event}: {stalls.text}")
    whole_count(cycles, CYCLES, seconds=0.2)


@scenario("CSV -C 0 -e '{r1c0,r10001c0}' sleep 1", statuses=ANY_STATUS)
def unschedulable_group(outcome: Outcome) -> None:
    """Both events need counter 1. An error will do, and so will rows without counts."""
    if outcome.status:
        refusal(outcome, "group|counter")
    else:
        need(all(row.value is None for row in exactly(2, outcome.csv())), "printed a count")


@scenario("CSV -C 0 -e r1c0:D,r10001c0:D sleep 1")
def pinned_loses_its_counter(outcome: Outcome) -> None:
    winner, loser = exactly(2, outcome.csv())
    whole_count(winner, plain_rate(0x1C0))
    need(loser.text == "<not counted>", f"{loser.event}: {loser.text}")


@scenario(WATCHDOG_ON + "; STAT -C 0 -e '{cycles,r11,r12,r13,r14}' sleep 1", statuses=ANY_STATUS)
def group_opens_but_never_runs(outcome: Outcome) -> None:
    uncounted = outcome.stderr.count("<not counted>") >= 5
    need(outcome.status or uncounted, "want <not counted> five times, or an error")
    need("watchdog" in outcome.stderr.lower(), "no word about the NMI watchdog")


@scenario(f"echo 0 >{CPU4}; CSV -a -e imc/cas_count_read/,{CPU_TAG} sleep 1")
def cpu_already_offline(outcome: Outcome) -> None:
    reads, tags = exactly(2, outcome.csv())
    whole_count(reads, read_mib(), 4, unit="MiB")
    whole_count(tags, WITHOUT_CPU4, 7)


@scenario(
    f"(sleep 1.4; echo 0 >{CPU4}; sleep 2; echo 1 >{CPU4}) &\n"
    f"CSV -a -I 1000 --interval-count 6 -e imc/cas_count_read/,{CPU_TAG}"
)
def cpu_leaves_and_returns(outcome: Outcome) -> None:
    """The kernel moves the uncore counters to CPU 5, but leaves CPU 4's own counter off."""
    rows = exactly(12, outcome.csv(labels=1))
    for reads in rows[::2]:
        near(f"MiB at {reads.labels[0]}", reads.value, read_mib(), 0.05)
    before, _, away, _, _, back = rows[1::2]
    near("cpu_tag before", before.value, cpu_tag(CPUS), 0.02)
    near("cpu_tag while CPU 4 is offline", away.value, WITHOUT_CPU4, 0.02)
    near("cpu_tag once CPU 4 is back", back.value, cpu_tag(CPUS), 0.02)


@scenario(
    "switch() { for n in 4 5 6 7; do echo $1 >/sys/devices/system/cpu/cpu$n/online; done; }\n"
    "switch 0; (sleep 0.5; switch 1) &\n"
    "CSV -a -e imc/cas_count_read/ sleep 3"
)
def socket_comes_late(outcome: Outcome) -> None:
    """It is counted from the first round of upkeep, at 1 s."""
    (reads,) = exactly(1, outcome.csv())
    near("MiB", reads.value, 3 * read_mib(sockets=[0]) + 2 * read_mib(sockets=[1]), 0.02)
    need("came online since the start" in outcome.stderr, "no word about the new socket")
    need("# partial" in outcome.stderr, "the total is not marked")


@scenario(
    'for options in "" "-D 1"; do\n'
    f"CSV -C 4 -e cycles $options -- sh -c 'sleep 0.1; {BOUNCE}; sleep 5'; done"
)
def cpu_returns_between_readings(outcome: Outcome) -> None:
    for row in exactly(2, outcome.csv()):
        need((row.value or 0) > 4 * CYCLES, f"{row.text} cycles in the 4 s after CPU 4 was noticed")
    need(outcome.stderr.count("# partial") == 2, "a total is not marked")


@scenario(
    "taskset -c 0 STAT --format jsonl -C 4 -e task-clock -G / -- "
    f"sh -c '{BOUNCE}; sleep 1.5; taskset -c 4 spin 300'"
)
def cpu_of_a_cgroup_returns(outcome: Outcome) -> None:
    (row,) = exactly(1, outcome.json())
    need(row["value"] >= 300 and row["status"] == "partial", f"{row['value']} ms, {row['status']}")


@scenario(
    "B=/sys/fs/cgroup/b; mkdir $B; STAT --format jsonl -a -e task-clock -G b -- sh -c '\n"
    'run() { sh -c "echo 0 >$0/cgroup.procs; exec spin $1"; }\n'
    "run 200; rmdir $0; mkdir $0; sleep 0.1; run 500' $B; rmdir $B"
)
def cgroup_is_made_again(outcome: Outcome) -> None:
    (row,) = exactly(1, outcome.json())
    near("task-clock", row["value"], 700, 0.03)
    need(row["status"] == "partial", f"the total is {row['status']}")


@scenario("as-user CSV -e cycles spin 200")
def paranoid_falls_back_to_user(outcome: Outcome) -> None:
    (row,) = exactly(1, outcome.csv())
    need(row.event == "cycles:u", f"a user-only count is labelled {row.event}")
    whole_count(row, 0.75 * CYCLES, seconds=0.2)


@scenario("as-user CSV -a -e imc/cas_count_read/ sleep 1", statuses=ANY_STATUS)
def paranoid_explains_refusal(outcome: Outcome) -> None:
    refusal(outcome, "perf_event_paranoid")


@scenario(f"{PERMIT_ALL}; ulimit -Sn 16; {MANY_FILES}")
def low_soft_file_limit(outcome: Outcome) -> None:
    reads, writes, cycles = exactly(3, outcome.csv())
    whole_count(reads, read_mib(), 4, unit="MiB")
    whole_count(writes, read_mib() / 2, 4, unit="MiB")
    whole_count(cycles, 8 * CYCLES, 8)


@scenario(f"{PERMIT_ALL}; ulimit -n 16; {MANY_FILES}", statuses=ANY_STATUS)
def low_hard_file_limit(outcome: Outcome) -> None:
    """The sum of the boxes that could be opened must not pass for the total."""
    refusal(outcome, "ulimit|RLIMIT_NOFILE|open files|file descriptors")


@scenario("evstat doctor --self-test --json", X86("adl"), statuses=(3,))
def self_test_finds_false_counts(outcome: Outcome) -> None:
    """The emulated counters count time, whatever work is done. Only their ratios are right."""
    checks = json.loads(outcome.stdout)["checks"]
    wanted = {"memory_traffic": "wrong"}
    for pmu in ("cpu_core", "cpu_atom"):
        wanted |= {f"{pmu}/instructions": "wrong", f"{pmu}/multiplexing": "ok"}
        wanted |= {f"{pmu}/topdown": "ok"}
    for name, status in wanted.items():
        need(checks[name]["status"] == status, f"{name}: {checks[name]['summary']}")
