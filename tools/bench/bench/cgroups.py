"""Many cgroups: what `serve` costs on a full node, and what their turnover leaves behind."""

import gzip
import os
import re
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .intervals import cpu_seconds
from .tools import TIMEOUT_SECONDS, Bench, Row, Skip, need_root, running, tenfold

EVENTS = ("cpu-clock", "page-faults", "context-switches", "cpu-migrations")
IDLE_SECONDS = 10
BATCH = 500


@dataclass(frozen=True)
class Server:
    pid: int
    url: str

    def scrape(self) -> bytes:
        """The compressed exposition."""
        request = urllib.request.Request(self.url, headers={"Accept-Encoding": "gzip"})
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=TIMEOUT_SECONDS) as response:
            return bytes(response.read())

    def cgroups(self) -> int:
        return gzip.decompress(self.scrape()).count(b"\nevstat_cgroup_info{")

    def mebibytes(self, field: str) -> float:
        return _kibibytes(Path(f"/proc/{self.pid}/status"), field) / 1024

    def descriptors(self) -> int:
        """Its open files and its inotify watches."""
        files = list(Path(f"/proc/{self.pid}/fdinfo").iterdir())
        return len(files) + sum(file.read_text().count("inotify wd") for file in files)


def _kibibytes(file: Path, field: str) -> int:
    (number,) = re.findall(rf"^{field}:\s*(\d+)", file.read_text(), re.MULTILINE)
    return int(number)


def _container(tree: Path, number: int) -> Path:
    """As long a name as the kubelet's systemd driver gives."""
    pod = f"kubepods-burstable-pod{number:08x}_5a7d_4e29_9c40_8d21b7e6a355.slice"
    return tree / pod / f"cri-containerd-{number * 0x9E3779B97F4A7C15**4 % 2**256:064x}.scope"


def _remove(container: Path) -> None:
    container.rmdir()
    container.parent.rmdir()


@contextmanager
def _node(containers: int) -> Iterator[Path]:
    need_root(descriptors=containers * (len(EVENTS) * (os.cpu_count() or 1) + 1))
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [mount[1] for mount in mounts if mount[2] == "cgroup" and "perf_event" in mount[3]]
    roots += [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    if not roots or not os.access(roots[0], os.W_OK):
        raise Skip("needs a cgroup tree that it can write to")

    tree = Path(roots[0], f"evstat-bench-{os.getpid()}")
    try:
        for number in range(containers):
            _container(tree, number).mkdir(parents=True)
        yield tree
    finally:
        for directory, _, _ in os.walk(tree, topdown=False):
            os.rmdir(directory)


@contextmanager
def _serving(bench: Bench, tree: Path) -> Iterator[Server]:
    arguments = ["serve", "--listen", "127.0.0.1:0", "-e", ",".join(EVENTS)]
    arguments += ["--for-each-cgroup", f"{tree.name}/.*"]
    with running([*bench.evstat.command, *arguments], stderr=subprocess.PIPE) as process:
        assert process.stderr
        line = process.stderr.readline().decode()
        bench.evstat.expect(line.startswith("# serving "), "did not start", line)
        yield Server(process.pid, line.split()[-1])


def _idle_percent(server: Server) -> float:
    time.sleep(2.5)
    before = cpu_seconds(server.pid)
    time.sleep(IDLE_SECONDS)
    return 100 * (cpu_seconds(server.pid) - before) / IDLE_SECONDS


def serve(bench: Bench) -> Iterator[Row]:
    with _node(100) as tree, _serving(bench, tree) as server:
        few = {"evstat": _idle_percent(server)}
    yield Row("serve", "% CPU", few)

    with _node(1000) as tree:
        slab_before = _kibibytes(Path("/proc/meminfo"), "SUnreclaim")
        with _serving(bench, tree) as server:
            slab = _kibibytes(Path("/proc/meminfo"), "SUnreclaim") - slab_before
            yield from tenfold("serve", "% CPU", few, {"evstat": _idle_percent(server)})

            before = cpu_seconds(server.pid)
            for _ in range(5):
                bench.evstat.expect(server.cgroups() == 1000, "not 1,000 cgroups in a scrape")
                time.sleep(1)
            seconds_each = (cpu_seconds(server.pid) - before) / 5
            yield Row("serve-scrape", "ms CPU", {"evstat": seconds_each * 1e3})
            yield Row("serve-page", "kB", {"evstat": len(server.scrape()) / 1000})
            yield Row("serve-rss", "MiB", {"evstat": server.mebibytes("VmHWM")})
    counters = 1000 * len(EVENTS) * (os.cpu_count() or 1)
    yield Row("serve-kernel", "KiB", {"evstat": slab / counters})


def turnover(bench: Bench) -> Iterator[Row]:
    with _node(100) as tree, _serving(bench, tree) as server:

        def settle_after(first: int, last: int) -> tuple[float, int]:
            for start in range(first, last, BATCH):
                containers = [_container(tree, start + number) for number in range(BATCH)]
                for container in containers:
                    container.mkdir(parents=True)
                server.scrape()
                for container in containers:
                    _remove(container)
                time.sleep(1)

            give_up = time.monotonic() + TIMEOUT_SECONDS
            while server.cgroups() != 100:
                bench.evstat.expect(time.monotonic() < give_up, "removed cgroups are still served")
                time.sleep(1)
            time.sleep(1)
            return server.mebibytes("VmRSS"), server.descriptors()

        memory_before, descriptors_before = settle_after(1000, 6000)
        memory, descriptors = settle_after(6000, 16_000)
    yield Row("turnover-rss", "MiB", {"evstat": memory - memory_before})
    yield Row("turnover-fds", "count", {"evstat": descriptors - descriptors_before})
