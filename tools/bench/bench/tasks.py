"""Following a command's tasks: what it costs, and how near its figures are to others'."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from .programs import BENCHES, find
from .tools import Bench, Row, Skip, Timing, Tool, interleave, need_root, tenfold

PROJECT_VARIABLE = "EVSTAT_BENCH_PROJECT"
MAKEFILE = "all: $(SOURCES:.c=.o)\n%.o: %.c\n\t$(CC) -O2 -c $< -o $@\n"


def _count(bench: Bench, options: str, command: Sequence[str]) -> Timing:
    return bench.time(bench.evstat, ["--format", "jsonl", *options.split(), "--", *command])


def _records(timing: Timing, name: str) -> list[dict[str, Any]]:
    records = (json.loads(line) for line in timing.output.splitlines() if line.startswith("{"))
    return [record for record in records if record["name"] == name]


def many_processes(bench: Bench) -> Iterator[Row]:
    def measure(processes: int) -> tuple[float, float]:
        timings = []
        for _ in range(3):
            timing = _count(bench, "--per-process -e faults", [bench.rig, "forks", str(processes)])
            rows = timing.output.count('"level":"process"')
            bench.evstat.expect(rows == processes + 1, f"{rows} rows for {processes} children")
            timings.append(timing)
        return median(t.milliseconds for t in timings), median(t.peak_mib for t in timings)

    (small_time, small_memory), (large_time, large_memory) = measure(2000), measure(20000)
    yield from tenfold("tasks", "ms", {"evstat": small_time}, {"evstat": large_time})
    yield from tenfold("rows-rss", "MiB", {"evstat": small_memory}, {"evstat": large_memory})


def _build_command(bench: Bench) -> list[str]:
    """`make` for the project that the user names, or else for this repository's own C programs."""
    make = [find("make", "install make"), "-s", "-B", f"-j{os.cpu_count()}", "-C"]
    if project := os.environ.get(PROJECT_VARIABLE):
        return [*make, project]

    folder = bench.scratch / "project"
    folder.mkdir(exist_ok=True)
    support = BENCHES.parents[1] / "tests/program/support"
    for source in [*BENCHES.glob("*.c"), support / "work.c", support / "refuse.c"]:
        for copy in range(4):
            shutil.copy(source, folder / f"{source.stem}{copy}.c")
    (folder / "Makefile").write_text(f"SOURCES = $(wildcard *.c)\n{MAKEFILE}")
    return [*make, str(folder)]


def _shares_by_perf(bench: Bench, data: Path) -> dict[str, float]:
    report = ["report", "-i", str(data), "--stdio", "--sort", "comm", "-t", ";"]
    lines = bench.time(bench.perf, report).output.splitlines()
    cells = (line.split(";") for line in lines if "%" in line and not line.startswith("#"))
    return {name.strip(): float(share.strip(" %")) for share, name in cells}


def build(bench: Bench) -> Iterator[Row]:
    need_root()
    make = _build_command(bench)
    ways = [
        Tool("plain", [*bench.evstat.command]),
        Tool("per-comm", [*bench.evstat.command, "--per-comm"]),
    ]
    times = interleave(ways, lambda way: bench.time(way, ["--", *make]).milliseconds, 90, rounds=15)
    yield Row("build", "ms", {"evstat": times["per-comm"]})
    yield Row("build-slowdown", "times", {"evstat": times["per-comm"] / times["plain"]})

    # Both tools watch the same build, and perf's share for evstat itself is left out.
    data = bench.scratch / "build.data"
    counting = [*bench.evstat.command, "--format", "jsonl", "--per-comm", "-e", "task-clock"]
    sampling = ["record", "-q", "-e", "cpu-clock", "-o", str(data), "--"]
    records = _records(bench.time(bench.perf, [*sampling, *counting, "--", *make]), "task-clock")
    counted = {record["place"]: record["value"] for record in records}
    sampled = _shares_by_perf(bench, data)
    for own_name in (Path(bench.evstat.command[0]).name[:15], "tracer", "group-watcher"):
        sampled.pop(own_name, None)

    def share(values: dict[str, float], name: str) -> float:
        return 100 * values.get(name, 0) / sum(values.values())

    gaps = (abs(share(counted, name) - share(sampled, name)) for name in counted | sampled)
    yield Row("build-vs-perf", "points", {"evstat": max(gaps)})


def waits(bench: Bench) -> Iterator[Row]:
    on_cpu = _records(_count(bench, "-M Waits", [bench.rig, "duty", "30"]), "time_on_cpu")
    yield Row("on-cpu-30", "%", {"evstat": on_cpu[0]["value"]})

    cpu = min(os.sched_getaffinity(0))
    spinner = f"{find('taskset')} -c {cpu} {bench.rig} duty 100"
    both = [find("sh"), "-c", f"{spinner} & {spinner}; wait"]
    shares = _records(_count(bench, "-M Waits --per-comm", both), "time_runnable")
    runnable = next(record["value"] for record in shares if record["place"] == "rig")
    yield Row("runnable-50", "%", {"evstat": runnable})


def peak_memory(bench: Bench) -> Iterator[Row]:
    gnu_time = shutil.which("time")
    if not gnu_time:
        raise Skip("needs GNU time")

    command = [find("dd"), "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1", "status=none"]
    ours = _records(_count(bench, "-e peak_memory", command), "peak_memory")[0]["value"]
    theirs = subprocess.run([gnu_time, "-f", "%M", *command], stderr=subprocess.PIPE, check=True)
    yield Row("peak-vs-time", "times", {"evstat": ours / (1024 * int(theirs.stderr))})
