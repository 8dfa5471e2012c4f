"""The programs being compared, and the stopwatch that they take turns under."""

import os
import resource
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

TIMEOUT_SECONDS = 60  # for any one command
Figures = dict[str, float]
"""By the name of the tool."""


class Skip(Exception):
    """This machine cannot run the item."""


class Wrong(Exception):
    """A tool failed, or printed something that does not answer the command."""


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    figures: Figures


@dataclass(frozen=True)
class Tool:
    name: str
    command: Sequence[str]

    def expect(self, condition: object, complaint: str, output: str = "") -> None:
        if not condition:
            printed = f"; it printed: {output[:300]!r}" if output else ""
            raise Wrong(f"{self.name}: {complaint}{printed}")


@dataclass(frozen=True)
class Timing:
    milliseconds: float
    peak_mib: float
    status: int
    """The exit status, or minus the fatal signal."""
    output: str


@dataclass(frozen=True)
class Bench:
    evstat: Tool
    perf: Tool
    floor: Tool
    rig: str
    scratch: Path
    tables: Path | None

    @property
    def tools(self) -> list[Tool]:
        return [self.evstat, self.perf, self.floor]

    def time(self, tool: Tool, arguments: Sequence[str]) -> Timing:
        """Runs a tool once, from start to a successful exit."""
        timing = self.under_rig("time", tool, arguments, {})
        tool.expect(timing.status == 0, f"exit status {timing.status}", timing.output)
        return timing

    def under_rig(
        self, mode: str, tool: Tool, arguments: Sequence[str], variables: Mapping[str, str]
    ) -> Timing:
        figures, output = self.scratch / "figures", self.scratch / "output"
        rig = ["sh", "-c", 'exec "$@" 3>"$0"', str(figures), self.rig, mode]
        command, environment = [*rig, *tool.command, *arguments], {**os.environ, **variables}
        with (
            output.open("w") as sink,
            running(command, stdout=sink, stderr=sink, env=environment) as process,
        ):
            try:
                process.wait(TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                raise Wrong(f"{tool.name}: still running after {TIMEOUT_SECONDS} s") from None
        text = output.read_text(errors="replace")
        tool.expect(process.returncode == 0, "could not be timed", text)
        nanoseconds, kib, status = map(int, figures.read_text().split())
        return Timing(nanoseconds / 1e6, kib / 1024, os.waitstatus_to_exitcode(status), text)


def interleave(
    tools: Sequence[Tool], measure: Callable[[Tool], float], seconds: float, rounds: int = 1000
) -> Figures:
    """Each tool's median over as many rounds as fit, at least one, in a rotating order."""
    order = list(tools)
    samples: dict[str, list[float]] = {tool.name: [] for tool in tools}
    start = time.monotonic()
    for done in range(1, rounds + 1):
        for tool in order:
            samples[tool.name].append(measure(tool))
        order.append(order.pop(0))
        if (time.monotonic() - start) * (done + 1) / done > seconds:
            break
    return {name: median(values) for name, values in samples.items()}


def tenfold(name: str, unit: str, small: Figures, large: Figures) -> Iterator[Row]:
    """The rows for ten times the work: what it costs, and how many times more."""
    yield Row(f"{name}-10x", unit, large)
    yield Row(f"{name}-growth", "times", {tool: large[tool] / small[tool] for tool in large})


@contextmanager
def running(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A process that is killed, with its children, if it outlives the block."""
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def csv_rows(text: str) -> list[list[str]]:
    return [line.split(",") for line in text.splitlines() if line.count(",") >= 4]


def need_root(descriptors: int = 0) -> None:
    if os.geteuid():
        raise Skip("needs root")
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard_limit < descriptors + 64:
        raise Skip(f"needs {descriptors} descriptors; the hard limit is {hard_limit}")
