"""What a scenario left behind: the program's report, and the kernel's ledger of its counters."""

import json
from collections import defaultdict
from dataclasses import dataclass, fields
from typing import Any

PROBE_NANOSECONDS = 5e6  # a counter that was enabled for less only tested what the kernel accepts


def number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


@dataclass(frozen=True)
class Row:
    """A count in perf's CSV format."""

    labels: list[str]
    """The columns before the value: a timestamp, a CPU, a socket and so on."""
    text: str
    unit: str
    event: str
    seconds: float
    """The running times of the counters behind the row, summed."""
    percent: float | None

    @property
    def value(self) -> float | None:
        return number(self.text)


@dataclass(frozen=True)
class Counter:
    """A line of /proc/labpmu. Times are in nanoseconds."""

    pmu: str
    config: int
    config1: int
    cpu: int
    group: int
    count: int
    enabled: int
    running: int

    @staticmethod
    def parse(line: str) -> "Counter":
        given = dict(pair.split("=") for pair in line.split())
        return Counter(given["pmu"], *(int(given[field.name], 0) for field in fields(Counter)[1:]))


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str
    ledger: str

    def csv(self, labels: int = 0) -> list[Row]:
        """The counts on stderr, given how many columns precede the value."""
        rows = []
        for line in self.stderr.splitlines():
            cells = [cell.strip() for cell in line.split(";")]
            if len(cells) >= labels + 5 and cells[labels + 2] and not line.startswith("#"):
                text, unit, event, running, percent = cells[labels : labels + 5]
                seconds = (number(running) or 0) / 1e9
                rows.append(Row(cells[:labels], text, unit, event, seconds, number(percent)))
        return rows

    def json(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.stderr.splitlines() if line.startswith("{")]

    def counters(self, **where: int | str) -> list[Counter]:
        """The counters that the kernel ran, narrowed to those with the given field values."""
        return [
            counter
            for counter in map(Counter.parse, self.ledger.splitlines())
            if counter.enabled > PROBE_NANOSECONDS and where.items() <= vars(counter).items()
        ]

    def groups(self) -> list[set[int]]:
        """The configs in each group that the kernel ran."""
        members = defaultdict(set)
        for counter in self.counters():
            members[counter.group].add(counter.config)
        return list(members.values())


def parse_records(output: str) -> dict[str, Outcome]:
    """Reads what `guest/run-scenarios` prints, by scenario; a torn last record is left out."""
    outcomes = {}
    for record in output.split("\x1e"):
        match record.split("\x1f"):
            case [name, status, stdout, stderr, ledger, _]:
                outcomes[name] = Outcome(int(status), stdout, stderr, ledger)
    return outcomes
