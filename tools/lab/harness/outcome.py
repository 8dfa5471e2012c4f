"""What a scenario left behind: the program's report, and the kernel's log of its opens."""

import json
from dataclasses import dataclass
from typing import Any

from .opens import Open, opened_groups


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
class Outcome:
    status: int
    stdout: str
    stderr: str
    opens: str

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

    def groups(self) -> list[list[Open]]:
        """The groups of hardware events that were opened, trials left out."""
        return opened_groups(self.opens)

    def counters(self, config: int) -> list[Open]:
        """The counters with that `config` that were opened."""
        return [member for group in self.groups() for member in group if member.config == config]


def parse_records(output: str) -> dict[str, Outcome]:
    """Reads what `guest/run-scenarios` prints, by scenario; a torn last record is left out."""
    outcomes = {}
    for record in output.split("\x1e"):
        match record.split("\x1f"):
            case [name, status, stdout, stderr, opens, _]:
                outcomes[name] = Outcome(int(status), stdout, stderr, opens)
    return outcomes
