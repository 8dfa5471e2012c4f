"""Planning on fake machines: all of `evstat explain`, against perf's time to its first open.

Nothing is counted: the rig ends a tool at its first `perf_event_open`, which `explain` never calls.
"""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence

from .machines import MACHINES
from .tools import TIMEOUT_SECONDS, Bench, Figures, Row, Skip, Tool, interleave

HEADLINE = ["-e", "imc*/cas_count_read/", "-a", "-I", "1000"]


def _environment(bench: Bench, machine: str) -> dict[str, str]:
    """A data folder of its own keeps the user's installed tables out, and untouched."""
    root = bench.scratch / machine
    return MACHINES[machine].write(root) | {"XDG_DATA_HOME": str(root / "data")}


def _plan(
    bench: Bench, variables: Mapping[str, str], arguments: Sequence[str], witness: str
) -> Figures:
    """`witness` is a word that only a whole plan holds."""

    def measure(tool: Tool) -> float:
        verb = "explain" if tool is bench.evstat else "stat"
        timing = bench.under_rig("until-open", tool, [verb, *arguments], variables)
        if tool is bench.evstat:
            tool.expect(timing.status == 0, f"exit status {timing.status}", timing.output)
            tool.expect(witness in timing.output, f"the plan lacks {witness}", timing.output)
        else:
            tool.expect(timing.status == -signal.SIGSYS, "opened no counter", timing.output)
        return timing.milliseconds

    return interleave([bench.evstat, bench.perf], measure, 5, rounds=25)


def big_machines(bench: Bench) -> Iterator[Row]:
    for name in ("1024-cpus", "2048-cpus"):
        last_box = f"imc_{MACHINES[name].boxes['imc'] - 1}"
        yield Row(name, "ms", _plan(bench, _environment(bench, name), HEADLINE, last_box))


def _ask(tool: Tool, variables: Mapping[str, str], *arguments: str) -> str:
    """An untimed step."""
    done = subprocess.run(
        [*tool.command, *arguments],
        env={**os.environ, **variables},
        text=True,
        capture_output=True,
        timeout=10 * TIMEOUT_SECONDS,
    )
    tool.expect(done.returncode == 0, f"`{' '.join(arguments)}` failed", done.stderr)
    return done.stdout


def metrics(bench: Bench) -> Iterator[Row]:
    if bench.tables is None:
        raise Skip("needs --tables")
    variables = _environment(bench, "16-cpus")
    _ask(bench.evstat, variables, "tables", "install", str(bench.tables))
    yield Row("topdown", "ms", _plan(bench, variables, ["-a", "-M", "TopdownL1"], "retiring"))

    def listed(tool: Tool, kind: str) -> set[str]:
        return set(_ask(tool, variables, "list", "--raw-dump", kind).split())

    groups = listed(bench.perf, "metricgroup")  # perf lists these among its metrics too
    names = sorted(listed(bench.evstat, "metric") & listed(bench.perf, "metric") - groups)
    bench.evstat.expect("tma_l1_bound" in names, "lists no vendor metric that perf lists too")
    every_metric = ["-a", "-M", ",".join(names)]
    figures = _plan(bench, variables, every_metric, names[-1])
    yield Row("all-metrics", "ms", figures)
    yield Row("metrics-planned", "metrics", dict.fromkeys(figures, len(names)))
