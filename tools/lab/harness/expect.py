"""The assertions that scenarios are written in. Each raises `Wrong` with what it found."""

import re
from collections.abc import Sequence
from typing import TypeVar

from .outcome import Outcome, Row, number

T = TypeVar("T")
PRINTED_ROUNDING = 0.006  # reports have two decimals


class Wrong(Exception):
    """The program under test gave a wrong answer."""


def need(condition: object, complaint: str) -> None:
    if not condition:
        raise Wrong(complaint)


def near(what: str, got: float | None, want: float, tolerance: float = 0.005) -> None:
    if got is None:
        raise Wrong(f"{what}: no number, want {want:.6g}")
    margin = abs(want) * tolerance + PRINTED_ROUNDING
    need(abs(got - want) <= margin, f"{what}: got {got:.6g}, want {want:.6g}")


def exactly(count: int, items: Sequence[T], what: str = "rows") -> Sequence[T]:
    need(len(items) == count, f"{len(items)} {what}, want {count}")
    return items


def whole_count(
    row: Row, rate: float, counters: int = 1, seconds: float = 1, unit: str = ""
) -> None:
    """The row sums `counters` counters, of `rate` in all, that never left the PMU in `seconds`."""
    name = " ".join([*row.labels, row.event])
    need(row.value is not None, f"{name}: {row.text}")
    need(row.unit == unit, f"{name}: unit {row.unit!r}, want {unit!r}")
    near(name, row.value, rate * row.seconds / counters)
    near(f"{name} run time", row.seconds, seconds * counters, 0.1)
    near(f"{name} percentage", row.percent, 100)


def metric(outcome: Outcome, name: str, want: float, **labels: str) -> None:
    """The metric appears once, with about that value, in a report made with `-j`."""
    values = [
        number(row.get("metric-value", ""))
        for row in outcome.json()
        if name in row.get("metric-unit", "").split() and labels.items() <= row.items()
    ]
    near(name, exactly(1, values, f"values of {name}")[0], want, 0.02)


def refusal(outcome: Outcome, hint: str) -> None:
    """The program failed, printed no count, and gave a reason that matches `hint`."""
    need(all(row.value is None for row in outcome.csv()), "printed a count")
    need(outcome.status, "exit status 0, want an error")
    need(re.search(hint, outcome.stderr, re.I), f"the message does not mention /{hint}/")
