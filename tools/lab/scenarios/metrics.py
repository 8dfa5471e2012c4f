"""Metrics: their values, and how their events are packed on counters."""

from collections.abc import Mapping, Sequence

from harness.expect import exactly, metric, near, need, whole_count
from harness.outcome import Outcome
from harness.scenario import scenario
from harness.x86 import X86

from .truth import CYCLES, INSTRUCTIONS, WATCHDOG_ON, M, plain_rate, read_mib

MIB, CACHE_LINE = 2**20, 64
A, B, C, D, E, F = range(0x11, 0x17)
ONLY_COUNTER_1 = (0x1C0, 0x10001C0)

# Each metric is the sum of its events' counts over the count of the first.
WIDE = {"abc": (A, B, C), "def": (D, E, F), "af": (A, F), "bcde": (B, C, D, E)}

# In 255ths, as the metrics register holds them.
LEVEL_1 = {"retiring": 102, "bad_speculation": 17, "frontend_bound": 51, "backend_bound": 85}
LEVEL_2 = {
    "heavy_operations": 34,
    "branch_mispredicts": 12,
    "fetch_latency": 30,
    "memory_bound": 60,
}


def formulas(metrics: Mapping[str, Sequence[int]]) -> str:
    options = []
    for name, codes in metrics.items():
        events = [f"r{code:x}" for code in codes]
        options.append(f"--formula '{name}=({' + '.join(events)}) / {events[0]}'")
    return " ".join(options)


def have_their_values(outcome: Outcome, metrics: Mapping[str, Sequence[int]]) -> None:
    for name, codes in metrics.items():
        metric(outcome, name, sum(map(plain_rate, codes)) / plain_rate(codes[0]))


def have_their_shares(outcome: Outcome, shares: dict[str, int]) -> None:
    values = {row["name"]: row["value"] for row in outcome.json() if row["kind"] == "metric"}
    for name, share in shares.items():
        near(name, values[name], 100 * share / 255, 0.03)


@scenario("CSV -a -e uops_executed.x87,UNC_M_CAS_COUNT.WR,INST_RETIRED.ANY sleep 1")
def table_events(outcome: Outcome) -> None:
    core, uncore, fixed = exactly(3, outcome.csv())
    whole_count(core, 8 * plain_rate(0x10B1), 8)
    whole_count(uncore, read_mib() / 2 * MIB / CACHE_LINE, 4)
    whole_count(fixed, 8 * INSTRUCTIONS, 8)


FITTING = {"ab": (A, B), "bcd": (B, C, D), "da": (D, A)}


@scenario(f"STAT -j -C 0 {formulas(FITTING)} sleep 1")
def metrics_share_counters(outcome: Outcome) -> None:
    have_their_values(outcome, FITTING)
    exactly(4, exactly(1, outcome.groups(), "groups")[0], "counters")


@scenario(f"STAT -j -C 0 --grouping tight {formulas(WIDE)} sleep 1")
def grouping_tight(outcome: Outcome) -> None:
    have_their_values(outcome, WIDE)
    exactly(2, outcome.groups(), "groups")


@scenario(f"STAT -j -C 0 --grouping coherent {formulas(WIDE)} sleep 1")
def grouping_coherent(outcome: Outcome) -> None:
    have_their_values(outcome, WIDE)
    groups = exactly(3, outcome.groups(), "groups")
    configs = [{member.config for member in group} for group in groups]
    for name, codes in WIDE.items():
        need(any(group.issuperset(codes) for group in configs), f"no group holds all of {name}")


PICKY = {"picky": (A, *ONLY_COUNTER_1)}


@scenario(f"STAT -j -C 0 --grouping tight {formulas(PICKY)} sleep 1")
def counter_constraints(outcome: Outcome) -> None:
    have_their_values(outcome, PICKY)
    exactly(2, outcome.groups(), "groups")


@scenario(f"{WATCHDOG_ON}; STAT -j -C 0 --formula 'full=cycles/(r11+r12+r13+r14)' sleep 1")
def metric_with_watchdog(outcome: Outcome) -> None:
    metric(outcome, "full", CYCLES / sum(map(plain_rate, (A, B, C, D))))


@scenario("STAT -j -a --per-socket -M memory_bandwidth_read sleep 1")
def uncore_metric_per_socket(outcome: Outcome) -> None:
    for socket in (0, 1):
        megabytes = read_mib(sockets=[socket]) * MIB / M
        metric(outcome, "memory_bandwidth_read", megabytes, socket=f"S{socket}")


@scenario("STAT --format jsonl -M TopdownL1 spin 200")
def topdown_from_events(outcome: Outcome) -> None:
    have_their_shares(outcome, LEVEL_1)


@scenario("STAT --format jsonl -M TopdownL1,TopdownL2 spin 200", X86("spr"))
def topdown_from_the_metrics_register(outcome: Outcome) -> None:
    have_their_shares(outcome, LEVEL_1 | LEVEL_2)
