"""Writes the sysfs and procfs of an imaginary Sapphire Rapids server, of any size."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from . import pmus

File = tuple[str, object]
"""A path below the machine's root, and its contents."""

CPUID = "GenuineIntel-6-8F-8"
CPUINFO = (
    "processor\t: {cpu}\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 143\n"
    "model name\t: Intel(R) Xeon(R) CPU @ 2.00GHz\nstepping\t: 8\n"
    "physical id\t: {socket}\ncore id\t\t: {core}\n"
)


@dataclass(frozen=True)
class Machine:
    """Each core has two threads. As in Linux, all first threads are numbered before the second."""

    sockets: int
    cores_per_socket: int
    boxes: Mapping[str, int]
    """How many uncore PMUs there are of each kind."""

    @property
    def cores(self) -> int:
        return self.sockets * self.cores_per_socket

    def write(self, root: Path) -> dict[str, str]:
        """Returns the environment variables that make evstat and perf see this machine."""
        for name, contents in (*self._kernel(), *self._sockets(), *self._cpus(), *self._pmus()):
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{contents}\n")
        return {"SYSFS_PATH": f"{root}/sys", "PROCFS_PATH": f"{root}/proc", "PERF_CPUID": CPUID}

    def _kernel(self) -> Iterator[File]:
        yield "proc/sys/kernel/perf_event_paranoid", -1
        yield "proc/sys/kernel/nmi_watchdog", 0
        yield "sys/devices/system/cpu/smt/active", 1
        for state in ("online", "possible", "present"):
            yield f"sys/devices/system/cpu/{state}", f"0-{2 * self.cores - 1}"
            yield f"sys/devices/system/node/{state}", f"0-{self.sockets - 1}"

    def _socket_cpus(self, socket: int) -> str:
        firsts = (socket * self.cores_per_socket + offset for offset in (0, self.cores))
        return ",".join(f"{first}-{first + self.cores_per_socket - 1}" for first in firsts)

    def _sockets(self) -> Iterator[File]:
        for socket in range(self.sockets):
            yield f"sys/devices/system/node/node{socket}/cpulist", self._socket_cpus(socket)

    def _cpus(self) -> Iterator[File]:
        cpuinfo = []
        for cpu in range(2 * self.cores):
            first_thread = cpu % self.cores
            socket, core = divmod(first_thread, self.cores_per_socket)
            threads = f"{first_thread},{first_thread + self.cores}"
            topology = {
                "physical_package_id": socket,
                "die_id": 0,
                "cluster_id": first_thread,
                "core_id": core,
                "core_cpus_list": threads,
                "thread_siblings_list": threads,
                "cluster_cpus_list": threads,
                "die_cpus_list": self._socket_cpus(socket),
                "package_cpus_list": self._socket_cpus(socket),
                "core_siblings_list": self._socket_cpus(socket),
            }
            yield f"sys/devices/system/cpu/cpu{cpu}/online", 1
            yield from _below(f"sys/devices/system/cpu/cpu{cpu}/topology", topology.items())
            cpuinfo.append(CPUINFO.format(cpu=cpu, socket=socket, core=core))
        yield "proc/cpuinfo", "\n".join(cpuinfo)

    def _pmus(self) -> Iterator[File]:
        each_socket = ",".join(map(str, range(0, self.cores, self.cores_per_socket)))
        for name, files in pmus.describe(self.boxes, each_socket, f"0-{self.cores - 1}").items():
            yield from _below(f"sys/bus/event_source/devices/{name}", files.items())


def _below(folder: str, files: Iterable[File]) -> Iterator[File]:
    return ((f"{folder}/{name}", contents) for name, contents in files)


FEW_BOXES = {"cha": 4, "imc": 4, "iio": 2, "irp": 2, "m2pcie": 2, "m2m": 2, "upi": 3, "m3upi": 3}
# With the nine PMUs that every machine has, these make 500.
MANY_BOXES = dict.fromkeys(FEW_BOXES, 16) | {"cha": 256, "imc": 64, "mdf": 75}

MACHINES = {
    "16-cpus": Machine(sockets=2, cores_per_socket=4, boxes=FEW_BOXES),
    "1024-cpus": Machine(sockets=8, cores_per_socket=64, boxes=MANY_BOXES),
    "2048-cpus": Machine(sockets=16, cores_per_socket=64, boxes=MANY_BOXES),
}
