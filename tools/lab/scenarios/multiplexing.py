"""More events than counters: scaling, pinning, weak groups, error bars and `--no-multiplex`."""

from harness.expect import exactly, near, need, only_counter, whole_count
from harness.outcome import Outcome, Row
from harness.scenario import scenario

from .truth import BURST, CAS_READ, USE_TABLES, M, burst_total, read_mib

CODES = range(0x11, 0x19)  # eight events for four counters; each counts its code in millions


def raw(codes: range) -> str:
    return ",".join(f"r{code:x}" for code in codes)


def scaled_from_half(outcome: Outcome, row: Row, code: int) -> None:
    counter = only_counter(outcome, config=code)
    share = counter.running / counter.enabled
    near(f"{row.event} share of the time", share, 0.5, 0.1)
    near(f"{row.event} percentage", row.percent, 100 * share, 0.04)
    near(f"{row.event} run time", row.seconds, counter.running / 1e9, 0.01)
    near(row.event, row.value, code * M * counter.enabled / 1e9, 0.01)


@scenario(f"CSV -C 0 -e {raw(CODES)} sleep 1")
def scaled_up(outcome: Outcome) -> None:
    for code, row in zip(CODES, exactly(8, outcome.csv()), strict=True):
        scaled_from_half(outcome, row, code)


@scenario(f"CSV -C 0 --no-scale -e {raw(CODES)} sleep 1")
def no_scale(outcome: Outcome) -> None:
    for code, row in zip(CODES, exactly(8, outcome.csv()), strict=True):
        near(row.event, row.value, only_counter(outcome, config=code).count, 0.01)
        near(row.event, row.value, code * M / 2, 0.1)


RIVALS = ",".join(f"uncore_imc_0/event={code}/" for code in CODES[1:])


@scenario(
    f"STAT -o /dev/null -C 0 -e {RIVALS} sleep 3 &\n"
    "sleep 1; CSV -a -e uncore_imc_0/cas_count_read/ sleep 1; wait"
)
def scaled_before_summing(outcome: Outcome) -> None:
    """Only socket 0 multiplexes, so scaling the sum instead of each counter gives a wrong total."""
    near("socket 0's run time", only_counter(outcome, config=CAS_READ, cpu=0).running, 0.5e9, 0.2)
    near("MiB", exactly(1, outcome.csv())[0].value, read_mib(boxes=[0]), 0.03)


@scenario(f"CSV -C 0 -e r11:D,{raw(CODES[1:7])} sleep 1")
def pinned(outcome: Outcome) -> None:
    first, *others = exactly(7, outcome.csv())
    whole_count(first, 0x11 * M)
    for code, row in zip(CODES[1:7], others, strict=True):
        scaled_from_half(outcome, row, code)


@scenario(f"CSV -C 0 -e '{{{raw(CODES[:5])}}}:W' sleep 1")
def weak_group(outcome: Outcome) -> None:
    rows = exactly(5, outcome.csv())
    for code, row in zip(CODES[:5], rows, strict=True):
        near(row.event, row.value, code * M, 0.03)
    need(any(row.percent and row.percent < 95 for row in rows), "not shown as multiplexed")


@scenario(f"STAT --format jsonl -C 0 -e cpu/burst/,{raw(CODES[1:])} sleep 2.2")
def error_bar_covers_bursts(outcome: Outcome) -> None:
    (row,) = exactly(1, [row for row in outcome.json() if "burst" in row["name"]])
    counter = only_counter(outcome, config=BURST)
    near("running_percent", row["running_percent"], 50, 0.1)
    near("estimate", row["value"], counter.count * counter.enabled / counter.running, 0.01)
    bar = row["error_percent"]
    need(bar is not None and 0 < bar < 100, f"an error bar of {bar}% says nothing")
    truth = burst_total(counter.enabled)
    covered = abs(row["value"] - truth) <= row["value"] * bar / 100
    need(covered, f"{row['value']} ± {bar}% misses the true total, {truth:.0f}")


@scenario(f"{USE_TABLES}; STAT --format jsonl --no-multiplex -e {raw(CODES)} spin 200")
def no_multiplex(outcome: Outcome) -> None:
    rows = {row["name"]: row for row in outcome.json()}
    for code in CODES:
        row, counter = rows[f"r{code:x}"], only_counter(outcome, config=code)
        near(f"{row['name']} running_percent", row["running_percent"], 100, 0)
        near(f"{row['name']} time on the PMU", counter.running, counter.enabled, 0)
        near(row["name"], row["value"], counter.count, 0)
        near(row["name"], row["value"], code * M * 0.2, 0.05)
        need(not row["error_percent"], f"{row['name']} is exact, yet has an error bar")
