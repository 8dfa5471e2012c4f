"""A scenario: a shell script for a guest, and a function that judges what it left behind."""

import re
import tempfile
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from .expect import Wrong, need
from .guest import Guest
from .host import LabError, announce
from .images import Addition
from .machine import Machine
from .outcome import Outcome, parse_records
from .x86 import X86

Judge = Callable[[Outcome], None]

ANY_STATUS = range(256)
CRASHES = (101, 132, 134, 137, 139)  # a panic, SIGILL, SIGABRT, the time limit, SIGSEGV
DEFAULT_MACHINE = X86()


@dataclass(frozen=True)
class Scenario:
    script: str
    machine: Machine
    statuses: Container[int]
    judge: Judge

    @property
    def name(self) -> str:
        return self.judge.__name__.replace("_", "-")

    @property
    def area(self) -> str:
        return self.judge.__module__.rpartition(".")[2]

    def fault(self, outcome: Outcome | None) -> str | None:
        """What is wrong with the outcome, if anything."""
        if outcome is None:
            return "the guest gave no result"
        try:
            need(outcome.status not in CRASHES, f"crashed or hung (exit status {outcome.status})")
            need(outcome.status in self.statuses, f"exit status {outcome.status}")
            self.judge(outcome)
        except Wrong as wrong:
            return str(wrong)
        except (LookupError, TypeError, ValueError, ZeroDivisionError) as error:
            return f"unreadable output ({error!r})"
        return None


SCENARIOS: list[Scenario] = []


def scenario(
    script: str, machine: Machine = DEFAULT_MACHINE, statuses: Container[int] = (0,)
) -> Callable[[Judge], Judge]:
    """Registers a judge. In `script`, STAT stands for `evstat stat`, and CSV adds `-x ';'`."""
    script = re.sub(r"\bSTAT\b", "evstat stat", re.sub(r"\bCSV\b", "STAT -x ';'", script))

    def register(judge: Judge) -> Judge:
        SCENARIOS.append(Scenario(script, machine, statuses, judge))
        return judge

    return register


def play(
    guest: Guest, scenarios: Sequence[Scenario], additions: Sequence[Addition]
) -> dict[str, Outcome]:
    """Runs the scripts in one guest, and returns the outcomes of those that it finished."""
    with tempfile.TemporaryDirectory() as scripts, tempfile.TemporaryFile() as output:
        for each in scenarios:
            Path(scripts, each.name).write_text(f"{each.script}\n")
        files = [*additions, Addition(Path(scripts), "/scenarios")]
        try:
            guest.run("run-scenarios /scenarios/*", files, 300 + 30 * len(scenarios), output)
        except LabError as error:
            announce(str(error))
        output.seek(0)
        return parse_records(output.read().decode(errors="replace"))
