"""The Arm build on the kernel's real PMU driver, beside Debian's perf and a loop of known size."""

import re

from harness.arm import Arm
from harness.expect import exactly, near, need
from harness.outcome import Outcome
from harness.scenario import scenario

from .truth import M

ARM = Arm()
MILLIONS = 400
COUNTERS = 6
CYCLES_PER_INSTRUCTION = 2  # QEMU's cycle counter runs at 1 GHz, and an instruction takes 2 ns


def evstat_then_perf(events: str) -> str:
    arguments = f"-e {events} loop {MILLIONS}"
    return f"CSV {arguments} && perf stat -x ';' {arguments}"


@scenario(evstat_then_perf("instructions:u,cycles:u"), ARM)
def arm_counts_a_known_loop(outcome: Outcome) -> None:
    instructions, cycles, perf_instructions, perf_cycles = exactly(4, outcome.csv())
    near("instructions against the loop", instructions.value, MILLIONS * M, 0.01)
    near("instructions against perf", instructions.value, float(perf_instructions.text), 0.01)
    near("cycles against the loop", cycles.value, CYCLES_PER_INSTRUCTION * MILLIONS * M, 0.01)
    near("cycles against perf", cycles.value, float(perf_cycles.text), 0.01)
    near("percentage", instructions.percent, 100)


@scenario(f"CSV -e armv8_pmuv3/inst_retired/u,r8:u loop {MILLIONS}", ARM)
def arm_event_names(outcome: Outcome) -> None:
    for row in exactly(2, outcome.csv()):
        near(row.event, row.value, MILLIONS * M, 0.01)


@scenario(evstat_then_perf(",".join(["instructions:u"] * 2 * COUNTERS)), ARM)
def arm_multiplexes(outcome: Outcome) -> None:
    rows = exactly(4 * COUNTERS, outcome.csv())
    for ours, perfs in zip(rows[: 2 * COUNTERS], rows[2 * COUNTERS :], strict=True):
        need(ours.percent and 45 < ours.percent < 55, f"ran {ours.percent}% of the time, want half")
        near("estimate against the loop", ours.value, MILLIONS * M, 0.01)
        near("estimate against perf", ours.value, float(perfs.text), 0.01)


@scenario(f"CSV -a -e '{{{','.join(['r8'] * (COUNTERS + 1))}}}:W' loop {MILLIONS}", ARM)
def arm_splits_a_weak_group_on_cpus(outcome: Outcome) -> None:
    for row in exactly(COUNTERS + 1, outcome.csv()):
        near("estimate against the loop", row.value, MILLIONS * M, 0.02)


@scenario(
    f"STAT --format jsonl -a -e {','.join(['instructions:u'] * 2 * COUNTERS)} -- "
    "sh -c 'for burst in 1 2 3 4 5 6; do loop 50; usleep 270000; done'",
    ARM,
)
def arm_error_bars_cover_bursts(outcome: Outcome) -> None:
    for row in exactly(2 * COUNTERS, outcome.json()):
        bar = row["error_percent"]
        need(bar is not None and 0 < bar < 100, f"an error bar of {bar}% says nothing")
        near(f"the estimate with a bar of {bar}%", 6 * 50 * M, row["value"], bar / 100)


@scenario("as-user evstat doctor --self-test", ARM)
def arm_passes_the_self_test(outcome: Outcome) -> None:
    for check in ("instructions", "cycles", "multiplexing"):
        need(re.search(rf"^ok +{check} ", outcome.stdout, re.M), f"{check} is not ok")
    need(f"by trial: {COUNTERS} on" in outcome.stdout, "the number of counters is wrong")


@scenario("CSV --per-thread -e syscalls:sys_enter_getppid ladder 500 200", ARM)
def arm_every_task_has_its_own_count(outcome: Outcome) -> None:
    rows = exactly(701, outcome.csv(labels=1))
    counts = {row.labels[0].rpartition("-")[0]: row.value for row in rows}
    want = {f"p{k}": k for k in range(1, 501)} | {f"t{k}": k for k in range(1, 201)}
    wrong = [name for name, count in want.items() if counts.get(name) != count]
    need(not wrong, f"wrong counts for {wrong[:5]}")
