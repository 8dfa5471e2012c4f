"""Containers' counts beside the host's, as `serve` exports them."""

from harness.expect import exactly, near, need
from harness.outcome import Outcome
from harness.scenario import scenario

from .truth import CYCLES, INSTRUCTIONS, cpu_tag, read_mib

SERVE_TWO_PODS = """
ip link set lo up
cd /sys/fs/cgroup
evstat serve --listen 9847 --for-each-cgroup 'pods.*' --formula 'ipc=instructions/cycles' \
    -e cycles,instructions,cpu/cpu_tag/,imc/cas_count_read/,duration_time &
scrape() { wget -qO- http://127.0.0.1:9847/metrics; }
burn() { taskset -c "$2" sh -c "echo \\$\\$ >pods/$1/cgroup.procs; exec spin $3"; }
until scrape >/dev/null 2>&1; do sleep 0.1; done
mkdir -p pods/a/one pods/b/two
sleep 1.5
burn a/one 1 200
burn b/two 6 600
scrape
kill $!
wait
rmdir pods/*/*/ pods/*/ pods
"""


def series(outcome: Outcome, family: str, *labels: str) -> list[float]:
    lines = (line for line in outcome.stdout.splitlines() if line.startswith(family + "{"))
    return [float(line.split()[-1]) for line in lines if all(each in line for each in labels)]


@scenario(SERVE_TWO_PODS)
def containers_beside_the_host(outcome: Outcome) -> None:
    """The pods appear after the server has started, and only their containers are counted."""

    def only(family: str, *labels: str) -> float:
        return exactly(1, series(outcome, family, *labels), f"series of {family} {labels}")[0]

    exactly(2, series(outcome, "evstat_cgroup_info"), "cgroups")
    for cgroup, cpu, seconds in (("pods/a/one", 1, 0.2), ("pods/b/two", 6, 0.6)):
        cycles = only("evstat_events_total", cgroup, '"cycles"')
        near(f"cycles of {cgroup}", cycles, CYCLES * seconds, 0.05)
        near(f"IPC of {cgroup}", only("evstat_metric", cgroup), INSTRUCTIONS / CYCLES, 0.001)
        tags = only("evstat_events_total", cgroup, "cpu_tag")
        near(f"cpu_tag of {cgroup}", tags, cpu_tag([cpu]) * cycles / CYCLES)

    elapsed = only("evstat_event_seconds_total", "duration_time")
    read_bytes = only("evstat_event_bytes_total", "cas_count_read")
    near("MiB read", read_bytes / 2**20, read_mib() * elapsed, 0.02)
    need(not any(series(outcome, "evstat_event_partial")), "a value is partial")
