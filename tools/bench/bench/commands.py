"""Short commands from start to exit: counting a trivial workload, listing, and attaching."""

import subprocess
import time
from collections.abc import Iterator, Sequence

from .programs import find
from .tools import (
    Bench,
    Figures,
    Row,
    Skip,
    Timing,
    Tool,
    csv_rows,
    interleave,
    need_root,
    running,
    tenfold,
)
from .tracepoints import have_tracefs


def _count_workload(bench: Bench, tool: Tool, workload: Sequence[str]) -> Timing:
    timing = bench.time(tool, ["stat", "-e", "task-clock,page-faults", "--", *workload])
    lines = [line for line in timing.output.splitlines() if "page-faults" in line]
    faults = lines[0].replace(",", " ").split()[0] if lines else ""
    tool.expect(faults.isdigit() and int(faults) > 0, "no page-fault count", timing.output)
    return timing


def startup(bench: Bench) -> Iterator[Row]:
    def measure(tool: Tool) -> float:
        return _count_workload(bench, tool, [find("true")]).milliseconds

    for tool in bench.tools:  # warms the page cache and the kernel's scheduler hooks
        measure(tool)
    yield Row("startup", "ms", interleave(bench.tools, measure, 4))


def cold(bench: Bench) -> Iterator[Row]:
    def measure(tool: Tool) -> float:
        time.sleep(1.15)  # the kernel drops its scheduler hooks 1 s after the last close
        return _count_workload(bench, tool, [find("true")]).milliseconds

    yield Row("cold", "ms", interleave(bench.tools, measure, 15, rounds=5))


def rss(bench: Bench) -> Iterator[Row]:
    def measure(tool: Tool) -> float:
        return _count_workload(bench, tool, [bench.rig, "nothing"]).peak_mib

    yield Row("rss", "MiB", interleave(bench.tools, measure, 2, rounds=9))


def listing(bench: Bench) -> Iterator[Row]:
    expected = ["page-faults", "sched:sched_switch"] if have_tracefs() else ["page-faults"]

    def measure(tool: Tool) -> float:
        timing = bench.time(tool, ["list"])
        for name in expected:
            tool.expect(name in timing.output, f"{name} is not listed")
        return timing.milliseconds

    yield Row("list", "ms", interleave(bench.tools, measure, 5))


def _attach_time(bench: Bench, threads: int, seconds: float) -> Figures:
    need_root(descriptors=threads)
    with running([bench.rig, "threads", str(threads)], stdout=subprocess.PIPE) as target:
        if not (target.stdout and target.stdout.readline()):
            raise Skip(f"cannot start {threads} threads")
        stat = ["stat", "-x", ",", "-e", "context-switches", "-p", str(target.pid), "--"]
        wake_all = f"kill -USR1 {target.pid}; {find('sleep')} {0.3 + threads / 1e4}"
        for tool in bench.tools:  # untimed: every thread wakes once, and the tool must see each
            output = bench.time(tool, [*stat, find("sh"), "-c", wake_all]).output
            switches = sum(int(row[0]) for row in csv_rows(output) if row[0].isdigit())
            tool.expect(switches >= threads, f"fewer than {threads} context switches", output)

        def measure(tool: Tool) -> float:
            return bench.time(tool, [*stat, find("true")]).milliseconds

        return interleave(bench.tools, measure, seconds, rounds=15)


def attach(bench: Bench) -> Iterator[Row]:
    yield Row("attach", "ms", _attach_time(bench, 1000, 4))


def attach_10x(bench: Bench) -> Iterator[Row]:
    return tenfold("attach", "ms", _attach_time(bench, 1000, 1), _attach_time(bench, 10000, 5))
