"""The x86 guest's known answers, which `emulator/` defines. Rates are per second."""

from collections.abc import Iterable, Sequence

from harness.expect import need
from harness.outcome import Outcome

M = 1e6
CYCLES, INSTRUCTIONS = 2000 * M, 3000 * M
CPUS, BOXES, SOCKETS = range(8), range(2), range(2)
CAS_READ, CAS_WRITE, SPR_CAS_READ = 0x0304, 0x0C04, 0xCF05
CPU_TAG = "rfefe"
WATCHDOG_ON = "echo 1 >/proc/sys/kernel/nmi_watchdog"


def plain_rate(config: int, extra: int = 0) -> float:
    """Of an event to which the emulator gives no meaning."""
    event, umask, flags, cmask = config.to_bytes(4, "little")
    invert = flags >> 7
    return M * (10 + (7 * event + 13 * umask + 17 * cmask + 19 * invert + extra % 251) % 191)


def read_mib(boxes: Sequence[int] = BOXES, sockets: Sequence[int] = SOCKETS) -> float:
    return sum(1000 * (socket + 1) * len(boxes) for socket in sockets)


def cpu_tag(cpus: Iterable[int]) -> float:
    return sum(100 * M * (cpu + 1) for cpu in cpus)


def reads_counted_once(outcome: Outcome, sockets: Sequence[int] = SOCKETS) -> None:
    """One `cas_count_read` counter was opened for each box of each of the sockets."""
    got = [(counter.type, counter.cpu // 4) for counter in outcome.counters(CAS_READ)]
    want = sorted([*sockets] * len(BOXES))
    need(len(set(got)) == len(got), f"a box is counted twice: (type, socket) is {got}")
    need(sorted(socket for _, socket in got) == want, f"counted on (type, socket) {got}")
