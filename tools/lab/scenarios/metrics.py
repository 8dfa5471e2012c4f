"""Metrics from the lab's own tables: their values, and how their events are packed on counters."""

from harness.expect import exactly, metric, need, whole_count
from harness.outcome import Outcome
from harness.scenario import scenario

from .truth import INSTRUCTIONS, USE_TABLES, A, B, C, D, E, F, M, read_mib

MIB, CACHE_LINE = 2**20, 64


def metrics(outcome: Outcome, **values: float) -> None:
    for name, want in values.items():
        metric(outcome, name, want)


def wide_metrics(outcome: Outcome) -> None:
    metrics(outcome, lab_abc=5, lab_def=2.75, lab_af=6, lab_bcde=1.8)


@scenario(f"{USE_TABLES}; CSV -a -e lab_any.c,UNC_M_CAS_COUNT.WR,INST_RETIRED.ANY sleep 1")
def table_events(outcome: Outcome) -> None:
    core, uncore, fixed = exactly(3, outcome.csv())
    whole_count(core, 8 * C * M, 8)
    whole_count(uncore, read_mib() / 2 * MIB / CACHE_LINE, 8)
    whole_count(fixed, 8 * INSTRUCTIONS, 8)


@scenario(f"{USE_TABLES}; STAT -j -C 0 -M Fits sleep 1")
def metrics_share_counters(outcome: Outcome) -> None:
    metrics(
        outcome, lab_ipc=1.5, lab_cpi=2 / 3, lab_a_per_b=50, lab_c_per_d=0.75, lab_bc_pki=80 / 3
    )
    shares = [counter.running / counter.enabled for counter in outcome.counters()]
    need(min(shares) > 0.99, "multiplexed, though the events fit together")


@scenario(f"{USE_TABLES}; STAT -j -C 0 --grouping tight -M Wide sleep 1")
def grouping_tight(outcome: Outcome) -> None:
    wide_metrics(outcome)
    exactly(2, outcome.groups(), "groups")


@scenario(f"{USE_TABLES}; STAT -j -C 0 --grouping coherent -M Wide sleep 1")
def grouping_coherent(outcome: Outcome) -> None:
    wide_metrics(outcome)
    groups = exactly(3, outcome.groups(), "groups")
    for events in ({A, B, C}, {D, E, F}, {A, F}, {B, C, D, E}):
        together = any(events <= group for group in groups)
        need(together, f"no group holds all of {sorted(map(hex, events))}")


@scenario(f"{USE_TABLES}; STAT -j -C 0 --grouping tight -M Picky sleep 1")
def counter_constraints(outcome: Outcome) -> None:
    metrics(outcome, lab_two=232.003 / A, lab_low=351.006 / B)
    exactly(2, outcome.groups(), "groups")


@scenario(f"{USE_TABLES}; nmi-watchdog on; STAT -j -C 0 -M Full sleep 1")
def metric_with_watchdog(outcome: Outcome) -> None:
    metric(outcome, "lab_abcd_per_kcycle", 80)


@scenario(f"{USE_TABLES}; STAT -j -a --per-socket -M Uncore sleep 1")
def uncore_metrics_per_socket(outcome: Outcome) -> None:
    for socket, watts in enumerate((50, 70)):
        megabytes = 1.5 * read_mib(sockets=[socket]) * MIB / M
        metric(outcome, "lab_memory_bandwidth", megabytes, socket=f"S{socket}")
        metric(outcome, "lab_cha_depth", 108.003 / 53, socket=f"S{socket}")
        metric(outcome, "lab_package_watts", watts, socket=f"S{socket}")
