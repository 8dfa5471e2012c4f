"""Containers' counts beside the host's. The guest has no TCP, so `stat` stands in for `serve`."""

from typing import Any

from harness.expect import exactly, near, need
from harness.outcome import Outcome
from harness.scenario import scenario

from .truth import CPU_TAG, CYCLES, INSTRUCTIONS, cpu_tag, read_mib

TWO_PODS = f"""
cat >/tmp/pods <<'END'
burn() {{ taskset -c "$2" sh -c "echo \\$\\$ >pods/$1/cgroup.procs; exec spin $3"; }}
mkdir -p pods/a/one pods/b/two
sleep 0.1
burn a/one 1 200
burn b/two 6 600
END
cd /sys/fs/cgroup
mkdir pods
STAT --format jsonl --cgroup-leaves --for-each-cgroup 'pods.*' \\
    -e cycles,instructions,{CPU_TAG} -M ipc,memory_bandwidth_read,package_power sh /tmp/pods
rmdir pods/*/*/ pods/*/ pods
"""


@scenario(TWO_PODS)
def containers_beside_the_host(outcome: Outcome) -> None:
    """The pods appear after counting has begun, and only their containers are counted."""

    def only(name: str, cgroup: str | None) -> Any:
        records = [row for row in outcome.json() if (row["name"], row["cgroup"]) == (name, cgroup)]
        (record,) = exactly(1, records, f"records of {name} in {cgroup}")
        need(record["status"] == "counted", f"{name} in {cgroup} is {record['status']}")
        return record["value"]

    for cgroup, cpu, seconds in (("pods/a/one", 1, 0.2), ("pods/b/two", 6, 0.6)):
        cycles = only("cycles", cgroup)
        near(f"cycles of {cgroup}", cycles, CYCLES * seconds, 0.05)
        near(f"IPC of {cgroup}", only("ipc", cgroup), INSTRUCTIONS / CYCLES)
        near(f"tag of {cgroup}", only(CPU_TAG, cgroup), cpu_tag([cpu]) * cycles / CYCLES)

    counted = {row["cgroup"] for row in outcome.json() if row["value"]}
    need(counted == {None, "pods/a/one", "pods/b/two"}, f"counts in {counted}")
    near("MB/s read", only("memory_bandwidth_read", None), read_mib() * 2**20 / 1e6, 0.02)
    near("watts", only("package_power", None), 120, 0.02)
