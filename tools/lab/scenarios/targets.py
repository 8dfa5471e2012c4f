"""What is counted and how it is summed: CPUs, sockets, tasks and the two kinds of hybrid core."""

from harness.expect import exactly, near, need, whole_count
from harness.outcome import Outcome
from harness.scenario import scenario
from harness.x86 import X86

from .truth import (
    CPU_TAG,
    CPUS,
    CYCLES,
    INSTRUCTIONS,
    SOCKETS,
    cpu_tag,
    read_mib,
    reads_counted_once,
)

HYBRID = X86("adl")


@scenario(f"CSV -a -A -e {CPU_TAG} sleep 1")
def per_cpu(outcome: Outcome) -> None:
    for cpu, row in zip(CPUS, exactly(8, outcome.csv(labels=1)), strict=True):
        need(row.labels == [f"CPU{cpu}"], f"row {cpu} is labelled {row.labels}")
        whole_count(row, cpu_tag([cpu]))


@scenario(f"CSV -a --per-socket -e {CPU_TAG},imc/cas_count_read/ sleep 1")
def per_socket(outcome: Outcome) -> None:
    rows = exactly(4, outcome.csv(labels=2))
    for socket in SOCKETS:
        tags, reads = exactly(2, [row for row in rows if row.labels[0] == f"S{socket}"])
        need(tags.labels[1] == "4", f"{tags.labels[1]} CPUs in socket {socket}, want 4")
        whole_count(tags, cpu_tag(cpu for cpu in CPUS if cpu // 4 == socket), 4)
        whole_count(reads, read_mib(sockets=[socket]), 2, unit="MiB")


@scenario("CSV -C 4-7 -e imc/cas_count_read/ sleep 1")
def cpu_list_counts_socket_once(outcome: Outcome) -> None:
    """The driver accepts every listed CPU, and each would count the whole socket."""
    near("MiB", exactly(1, outcome.csv())[0].value, read_mib(sockets=[1]), 0.03)
    reads_counted_once(outcome, sockets=[1])


@scenario("CSV -e instructions -- sh -c 'spin 100; sleep 1; spin 100 2; exit 7'", statuses=(7,))
def children_and_threads(outcome: Outcome) -> None:
    whole_count(exactly(1, outcome.csv())[0], INSTRUCTIONS, seconds=0.31)


@scenario("sh -c 'sleep 1; spin 200; sleep 9' & CSV -e instructions -p $! -- sleep 2")
def attach_to_process(outcome: Outcome) -> None:
    whole_count(exactly(1, outcome.csv())[0], INSTRUCTIONS, seconds=0.2)


@scenario("CSV -a -e cycles,cpu_atom/instructions/ sleep 1", HYBRID)
def hybrid_all_cpus(outcome: Outcome) -> None:
    atom_cycles, atom_instructions, core_cycles = sorted(
        exactly(3, outcome.csv()), key=lambda row: ("atom" not in row.event, "instr" in row.event)
    )
    whole_count(core_cycles, 4 * CYCLES, 4)
    whole_count(atom_cycles, 4 * CYCLES / 2, 4)
    whole_count(atom_instructions, 4 * INSTRUCTIONS / 4, 4)


@scenario(
    "taskset -c 0 CSV -e instructions -- sh -c 'spin 100; exec taskset -c 4 spin 300'", HYBRID
)
def hybrid_task(outcome: Outcome) -> None:
    """A count scaled up for the time spent on the other kind of core counts work never done."""
    on_big, on_small = 0.1 * INSTRUCTIONS, 0.3 * INSTRUCTIONS / 4
    near("instructions", sum(row.value or 0 for row in outcome.csv()), on_big + on_small, 0.05)


@scenario(
    f"""for cpus in 0-1 2-3 4-7; do
    STAT record --quiet -o rank.$cpus -C $cpus -e {CPU_TAG},imc/cas_count_read/ sleep 1 &
done
wait
STAT report -x ';' rank.*"""
)
def merged_ranks_count_each_socket_once(outcome: Outcome) -> None:
    """The first two ranks count the memory of socket 0, each on a CPU of its own."""
    tags, reads = exactly(2, outcome.csv())
    whole_count(tags, cpu_tag(CPUS), 8)
    whole_count(reads, read_mib(), 4, unit="MiB")
