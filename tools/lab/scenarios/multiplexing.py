"""More events than counters: scaling, pinning, weak groups and `--no-multiplex`."""

from harness.expect import exactly, near, need
from harness.opens import refused_groups
from harness.outcome import Outcome, Row
from harness.scenario import scenario
from harness.x86 import X86

from .truth import CYCLES, INSTRUCTIONS, plain_rate, read_mib

CODES = range(0x11, 0x19)  # eight events for four counters
ROTATION_LOSS = 0.015  # the driver stops every counter while it rotates, which is slow here


def raw(codes: range) -> str:
    return ",".join(f"r{code:x}" for code in codes)


def scaled_from_half(row: Row, code: int) -> None:
    near(f"{row.event} percentage", row.percent, 50, 0.1)
    near(f"{row.event} run time", row.seconds, (row.percent or 0) / 100, 0.01)
    near(row.event, row.value, plain_rate(code), ROTATION_LOSS)


@scenario(f"CSV -C 0 -e {raw(CODES)} sleep 1")
def scaled_up(outcome: Outcome) -> None:
    for code, row in zip(CODES, exactly(8, outcome.csv()), strict=True):
        scaled_from_half(row, code)


@scenario(f"CSV -C 0 --no-scale -e {raw(CODES)} sleep 1")
def no_scale(outcome: Outcome) -> None:
    for code, row in zip(CODES, exactly(8, outcome.csv()), strict=True):
        near(row.event, row.value, plain_rate(code) * row.seconds, ROTATION_LOSS)
        near(row.event, row.value, plain_rate(code) / 2, 0.1)


RIVALS = ",".join(f"uncore_imc_0/event={code}/" for code in CODES[1:])


@scenario(
    f"STAT -o /dev/null -C 0 -e {RIVALS} sleep 3 &\n"
    "sleep 1; CSV -a -e uncore_imc_0/cas_count_read/ sleep 1; wait"
)
def scaled_before_summing(outcome: Outcome) -> None:
    """Only socket 0 multiplexes, so scaling the sum instead of each counter gives a wrong total."""
    (row,) = exactly(1, outcome.csv())
    near("the run time of both sockets", row.seconds, 0.5 + 1, 0.1)
    near("MiB", row.value, read_mib(boxes=[0]), 0.03)


@scenario(f"CSV -C 0 -e r11:D,{raw(CODES[1:7])} sleep 1")
def pinned(outcome: Outcome) -> None:
    first, *others = exactly(7, outcome.csv())
    near("the pinned event's percentage", first.percent, 100, 0)
    near(first.event, first.value, plain_rate(0x11), ROTATION_LOSS)
    for code, row in zip(CODES[1:7], others, strict=True):
        scaled_from_half(row, code)


@scenario(f"CSV -C 0 -e '{{{raw(CODES[:5])}}}:W' sleep 1")
def weak_group(outcome: Outcome) -> None:
    rows = exactly(5, outcome.csv())
    for code, row in zip(CODES[:5], rows, strict=True):
        near(row.event, row.value, plain_rate(code), 0.03)
    need(any(row.percent and row.percent < 95 for row in rows), "not shown as multiplexed")
    exactly(1, list(refused_groups(outcome.opens)), "refused groups")


def all_exact(outcome: Outcome) -> None:
    need(outcome.json(), "no records")
    for row in outcome.json():
        near(f"{row['name']} running_percent", row["running_percent"], 100, 0)
        need(row["accuracy"] == "exact", f"{row['name']} is not exact")


@scenario(f"STAT --format jsonl --no-multiplex -e {raw(CODES)} spin 200")
def no_multiplex(outcome: Outcome) -> None:
    all_exact(outcome)
    for code, row in zip(CODES, exactly(8, outcome.json()), strict=True):
        near(row["name"], row["value"], plain_rate(code) * 0.2, 0.05)


@scenario(
    "STAT --format jsonl --no-multiplex -a -e iio/event=0x95/,iio/event=0xc0/,iio/event=0xd4/ "
    "-e cha/event=0x34,umask=3,filter_state=1/,cha/event=0x34,umask=3,filter_state=2/ sleep 0.1"
)
def no_multiplex_with_uncore_constraints(outcome: Outcome) -> None:
    """The three share two counters, and the two share a filter register."""
    all_exact(outcome)


@scenario("STAT --format jsonl -ddd spin 300", X86("hsx"))
def haswell_halves_its_counters(outcome: Outcome) -> None:
    """With SMT, a group that needs more than two general counters opens and never runs."""
    rows = {row["name"]: row for row in outcome.json()}
    uncounted = [name for name, row in rows.items() if row["status"] == "not counted"]
    need(not uncounted, f"not counted: {uncounted}")
    near("cycles", rows["cycles"]["value"], 0.3 * CYCLES, 0.05)
    near("instructions", rows["instructions"]["value"], 0.3 * INSTRUCTIONS, 0.05)
