"""The x86 guest's known answers, which `module/rates.c` defines. Rates are per second."""

from collections.abc import Iterable, Sequence

from harness.expect import need
from harness.outcome import Outcome

M = 1e6
CYCLES, INSTRUCTIONS = 2000 * M, 3000 * M
CPUS, BOXES, SOCKETS = range(8), range(4), range(2)
CAS_READ, CAS_WRITE, BURST = 0x0304, 0x0C04, 0x71
A, B, C, D, E, F = range(0x10, 0x70, 0x10)  # the codes of LAB_ANY.A to LAB_ANY.F
USE_TABLES = "export EVSTAT_PMU_EVENTS=/lab/pmu-events"


def read_mib(boxes: Sequence[int] = BOXES, sockets: Sequence[int] = SOCKETS) -> float:
    return sum(100 * (box + 1 + 10 * socket) for box in boxes for socket in sockets)


def cpu_tag(cpus: Iterable[int]) -> float:
    return sum(100 * M * (cpu + 1) for cpu in cpus)


def burst_total(nanoseconds: int) -> float:
    """400 million a second, in the first 100 ms of every 400 ms."""
    periods, rest = divmod(nanoseconds / 1e9, 0.4)
    return 400 * M * (periods * 0.1 + min(rest, 0.1))


def reads_counted_once(outcome: Outcome, sockets: Sequence[int] = SOCKETS) -> None:
    """The kernel ran one `cas_count_read` counter for each box of each of the sockets."""
    got = sorted((counter.pmu, counter.cpu // 4) for counter in outcome.counters(config=CAS_READ))
    want = [(f"uncore_imc_{box}", socket) for box in BOXES for socket in sockets]
    need(got == want, f"counted on (box, socket) {got}, want {want}")
