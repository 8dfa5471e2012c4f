"""Many tracepoints from start to exit, where the kernel's slow close dominates."""

import ctypes
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from .programs import find
from .tools import Bench, Figures, Row, Skip, Tool, csv_rows, interleave

TRACEFS = Path("/sys/kernel/tracing")
CLONE_NEWNS, MS_REC, MS_PRIVATE = 0x20000, 0x4000, 0x40000


def have_tracefs() -> bool:
    return os.access(TRACEFS / "events", os.R_OK)


def need_tracefs() -> None:
    if not have_tracefs():
        raise Skip("needs tracefs")


def mount_private_tracefs() -> None:
    """Where tracefs is not mounted, root gets it for this process tree alone."""
    libc = ctypes.CDLL(None)
    if have_tracefs() or libc.unshare(CLONE_NEWNS):
        return
    if libc.mount(None, b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None) == 0:
        libc.mount(b"nodev", bytes(TRACEFS), b"tracefs", ctypes.c_ulong(0), None)


def _await_teardown() -> None:
    """Keeps one tool's deferred close out of the next tool's time.

    Reading an `enable` file takes the lock that the teardown holds.
    """
    quick_reads, give_up = 0, time.monotonic() + 15
    while quick_reads < 10 and time.monotonic() < give_up:
        time.sleep(0.01)
        start = time.monotonic()
        (TRACEFS / "events/sched/sched_switch/enable").read_bytes()
        quick_reads = quick_reads + 1 if time.monotonic() - start < 0.002 else 0


def _count(bench: Bench, how_many: int, patterns: Sequence[str], witness: str) -> Figures:
    """`witness` is a tracepoint that the workload hits exactly once."""
    need_tracefs()
    paths = [path for pattern in patterns for path in sorted(TRACEFS.glob(f"events/{pattern}"))]
    found = [f"{path.parent.name}:{path.name}" for path in paths if path.is_dir()]
    if len(found) < how_many or witness not in found:
        raise Skip(f"needs {how_many} tracepoints that match {' '.join(patterns)}")
    names = [witness, *(name for name in found if name != witness)][:how_many]

    def measure(tool: Tool) -> float:
        timing = bench.time(tool, ["stat", "-x", ",", "-e", ",".join(names), "--", find("true")])
        _await_teardown()
        rows = csv_rows(timing.output)
        tool.expect([row[2] for row in rows] == names, "wrong events", timing.output)
        tool.expect(rows[0][0] == "1", f"{witness} did not count exactly 1", timing.output)
        return timing.milliseconds

    return interleave(bench.tools, measure, 12, rounds=5)


def tp50(bench: Bench) -> Iterator[Row]:
    systems = ["sched/*", "timer/*", "irq/*", "kmem/*"]
    yield Row("tp50", "ms", _count(bench, 50, systems, "sched:sched_process_exit"))


def tp300(bench: Bench) -> Iterator[Row]:
    calls = ["syscalls/sys_enter_*"]
    yield Row("tp300", "ms", _count(bench, 300, calls, "syscalls:sys_enter_exit_group"))
