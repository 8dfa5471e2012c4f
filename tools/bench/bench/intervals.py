"""Interval mode: what a tick costs, and how well the ticks keep time."""

import os
import selectors
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import cycle, islice
from statistics import median

from .tools import (
    TIMEOUT_SECONDS,
    Bench,
    Figures,
    Row,
    Tool,
    csv_rows,
    interleave,
    need_root,
    running,
    tenfold,
)
from .tracepoints import need_tracefs

SOFTWARE_EVENTS = (
    "cpu-clock,task-clock,page-faults,context-switches,cpu-migrations,"
    "minor-faults,major-faults,alignment-faults,emulation-faults"
)
PERIOD_MS, DRIFT_TICKS = 10, 300


def _names(events: int) -> list[str]:
    return list(islice(cycle(SOFTWARE_EVENTS.split(",")), events))


def _arguments(events: int) -> list[str]:
    need_root(descriptors=events * (os.cpu_count() or 1))
    return ["stat", "-a", "-I", str(PERIOD_MS), "-x", ",", "-e", ",".join(_names(events))]


def cpu_seconds(pid: int) -> float:
    """The CPU time of all threads of a process, from its POSIX CPU clock."""
    return time.clock_gettime(~pid << 3 | 2)


def _tick_cost(bench: Bench, events: int, seconds: float, output_option: bool = False) -> Figures:
    """CPU milliseconds a tick, over a window after start-up."""
    log = bench.scratch / "intervals"
    arguments = _arguments(events) + (["-o", str(log)] if output_option else [])

    def cpu_and_rows(tool: Tool, process: subprocess.Popen[bytes], rows: int) -> tuple[float, int]:
        give_up = time.monotonic() + TIMEOUT_SECONDS
        while True:
            time.sleep(0.02)
            if process.poll() is not None or time.monotonic() > give_up:
                tool.expect(False, "no intervals", log.read_text())
            cpu, size = cpu_seconds(process.pid), log.stat().st_size
            if (written := log.read_bytes()[:size].count(b"\n")) >= rows:
                return cpu, written

    def measure(tool: Tool) -> float:
        with log.open("w") as sink, running([*tool.command, *arguments], stderr=sink) as process:
            cpu_before, rows_before = cpu_and_rows(tool, process, 2 * events)
            time.sleep(0.5)
            cpu_after, rows_after = cpu_and_rows(tool, process, rows_before + 10 * events)
        second_tick = csv_rows(log.read_text())[events : 2 * events]
        tool.expect([row[3] for row in second_tick] == _names(events), "wrong events in a tick")
        tool.expect(all(row[1][:1].isdigit() for row in second_tick), "an event was not counted")
        return (cpu_after - cpu_before) * 1e3 * events / (rows_after - rows_before)

    return interleave(bench.tools, measure, seconds, rounds=5)


def interval(bench: Bench) -> Iterator[Row]:
    yield Row("interval", "ms CPU", _tick_cost(bench, 200, 7))
    yield Row("interval-o", "ms CPU", _tick_cost(bench, 200, 7, output_option=True))


def interval_10x(bench: Bench) -> Iterator[Row]:
    return tenfold("interval", "ms CPU", _tick_cost(bench, 200, 4), _tick_cost(bench, 2000, 9))


def syscalls(bench: Bench) -> Iterator[Row]:
    arguments, log = _arguments(200), bench.scratch / "syscalls"
    need_tracefs()
    counter = [*bench.floor.command, "stat", "-e", "raw_syscalls:sys_enter", "-o", str(log), "--"]

    def calls(tool: Tool, ticks: int) -> int:
        counted = Tool(tool.name, [*counter, *tool.command])
        output = bench.time(counted, [*arguments, "--interval-count", str(ticks)]).output
        tool.expect(len(csv_rows(output)) == 200 * ticks, f"not {ticks} ticks of 200 rows", output)
        return int(csv_rows(log.read_text())[0][0])

    per_tick = {tool.name: (calls(tool, 60) - calls(tool, 10)) / 50 for tool in bench.tools}
    yield Row("syscalls", "calls", per_tick)


class _Ticks:
    """One tool's interval report, and when each of its lines arrived."""

    def __init__(self, tool: Tool) -> None:
        self.tool, self.text = tool, ""
        self.arrivals: list[float] = []

    def receive(self, chunk: str) -> None:
        self.text += chunk
        self.arrivals += [time.monotonic() * 1e3] * chunk.count("\n")

    def stamps(self) -> list[float]:
        """In milliseconds, once shown to agree with the arrivals."""
        stamps = [float(row[0]) * 1e3 for row in csv_rows(self.text)]
        self.tool.expect(len(stamps) == DRIFT_TICKS, f"not {DRIFT_TICKS} ticks", self.text)
        arrivals = self.arrivals[-DRIFT_TICKS:]
        lags = [arrival - stamp for arrival, stamp in zip(arrivals, stamps, strict=True)]
        truthful = abs(min(lags[-50:]) - min(lags[:50])) < 5
        self.tool.expect(truthful, "the timestamps disagree with when the rows arrived")
        return stamps


def _tick_together(bench: Bench) -> dict[str, list[float]]:
    """Runs all tools at once, so that they meet the same load, and returns their timestamps."""
    arguments = [*_arguments(1), "--interval-count", str(DRIFT_TICKS)]
    reports = [_Ticks(tool) for tool in bench.tools]
    with ExitStack() as stack, selectors.DefaultSelector() as pipes:
        for report in reports:
            command = [*report.tool.command, *arguments]
            process = stack.enter_context(running(command, stderr=subprocess.PIPE))
            assert process.stderr
            pipes.register(process.stderr, selectors.EVENT_READ, report)
        give_up = time.monotonic() + 15
        while pipes.get_map() and time.monotonic() < give_up:
            for pipe, _ in pipes.select(1):
                if chunk := os.read(pipe.fd, 1 << 16):
                    pipe.data.receive(chunk.decode())
                else:
                    pipes.unregister(pipe.fileobj)
    return {report.tool.name: report.stamps() for report in reports}


def _final_lateness(stamps: list[float]) -> float:
    return abs(median([stamp - PERIOD_MS * tick for tick, stamp in enumerate(stamps, 1)][-9:]))


def _distance_from_grid(stamps: list[float]) -> float:
    return median(min(stamp % PERIOD_MS, -stamp % PERIOD_MS) for stamp in stamps)


def drift(bench: Bench) -> Iterator[Row]:
    runs = [_tick_together(bench) for _ in range(3)]

    def best(figure: Callable[[list[float]], float]) -> Figures:
        return {tool.name: min(figure(run[tool.name]) for run in runs) for tool in bench.tools}

    yield Row("drift", "ms", best(_final_lateness))
    yield Row("off-grid", "ms", best(_distance_from_grid))
