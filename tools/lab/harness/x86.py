"""The x86 guest: Linux's own Intel and AMD drivers on the emulated registers of one of 14 chips."""

from dataclasses import dataclass
from pathlib import Path

from . import linux
from .debian import Apt
from .images import Addition
from .machine import Machine

INTEL, AMD = "GenuineIntel", "AuthenticAMD"
GUEST_TABLES = "/lab/tables"


@dataclass(frozen=True)
class Chip:
    """What QEMU must know of a chip. `emulator/pmuemu.c` has its PMUs, under the same name."""

    vendor: str
    family: int
    model: int
    stepping: int
    tables: str
    """Its folder among the kernel's event tables."""
    hybrid: bool = False
    has_smt: bool = True


CHIPS = {
    "hsx": Chip(INTEL, 6, 0x3F, 2, "haswellx"),
    "skx": Chip(INTEL, 6, 0x55, 4, "skylakex"),
    "icx": Chip(INTEL, 6, 0x6A, 6, "icelakex"),
    "spr": Chip(INTEL, 6, 0x8F, 8, "sapphirerapids"),
    "gnr": Chip(INTEL, 6, 0xAD, 1, "graniterapids"),
    "srf": Chip(INTEL, 6, 0xAF, 3, "sierraforest", has_smt=False),
    "adl": Chip(INTEL, 6, 0x97, 2, "alderlake", hybrid=True),
    "mtl": Chip(INTEL, 6, 0xAA, 4, "meteorlake", hybrid=True),
    "lnl": Chip(INTEL, 6, 0xBD, 1, "lunarlake", hybrid=True, has_smt=False),
    "arl": Chip(INTEL, 6, 0xC5, 2, "arrowlake", hybrid=True, has_smt=False),
    "zen2": Chip(AMD, 0x17, 0x31, 0, "amdzen2"),
    "zen3": Chip(AMD, 0x19, 0x01, 1, "amdzen3"),
    "zen4": Chip(AMD, 0x19, 0x11, 1, "amdzen4"),
    "zen5": Chip(AMD, 0x1A, 0x02, 1, "amdzen5"),
}


@dataclass(frozen=True)
class X86(Machine):
    name: str = "skx"
    """A key of `CHIPS`."""
    smt_off: bool = False
    virtual: bool = False
    """Only the PMU that KVM shows its guests."""
    counters: int | None = None
    """Fewer general counters than the chip has."""

    architecture = "amd64"
    emulator = "qemu-system-x86_64"
    compiler = "gcc"
    host_packages = (
        *("qemu-system-x86", "gcc", "libc6-dev", "make"),
        *("bc", "bison", "flex", "libelf-dev", "xz-utils"),
    )

    @property
    def chip(self) -> Chip:
        return CHIPS[self.name]

    @property
    def threads(self) -> int:
        """Of a server's core, or a hybrid chip's big core."""
        return 2 if self.chip.has_smt and not self.smt_off else 1

    def fetch(self, apt: Apt, downloads: Path) -> None:
        linux.fetch(downloads)

    def sources(self) -> list[Path]:
        return [*super().sources(), *linux.EMULATOR.iterdir()]

    def build(self, downloads: Path, built: Path) -> None:
        linux.build(downloads, built / "kernel")

    def tables(self, downloads: Path) -> list[Addition]:
        """The kernel's event tables for this chip, to go in `GUEST_TABLES`."""
        parts = ("arch/common", "arch/x86/mapfile.csv", f"arch/x86/{self.chip.tables}")
        source = linux.event_tables(downloads)
        return [Addition(source / part, f"{GUEST_TABLES}/{part}") for part in parts]

    def hardware(self) -> list[str]:
        topology = self._hybrid_cores() if self.chip.hybrid else self._two_sockets()
        return ["-machine", "q35", "-m", "1G", "-cpu", self._cpu(), *topology]

    def kernel_arguments(self) -> list[str]:
        # Measuring the clocks would take seconds of the host's time.
        arguments = ["tsc=reliable tsc_early_khz=1000000 no_timer_check lpj=4000000"]
        arguments += ["console=ttyS0 watchdog_thresh=60", f"pmuemu={self.name}"]
        if self.threads == 2:
            arguments.append("pmuemu.smt")
        if self.virtual:
            arguments.append("pmuemu.guest")
        if self.counters:
            arguments.append(f"pmuemu.counters={self.counters}")
        if self.chip.hybrid:
            arguments.append(f"possible_cpus={2 * self.threads + 4}")
        return arguments

    def _cpu(self) -> str:
        """A Nehalem under the chip's numbers.

        It has no cmpxchg16b: QEMU 7.2's leaks an earlier instruction's operand into EFLAGS, which
        now and then crashes the guest's kernel.
        """
        chip = self.chip
        return ",".join(
            [
                f"Nehalem,cx16=off,model-id=Emulated {self.name} CPU @ 1.00GHz",
                f"vendor={chip.vendor},family={chip.family}",
                f"model={chip.model},stepping={chip.stepping}",
                f"hypervisor={'on' if self.virtual else 'off'}",
                "level=0x23" if chip.vendor == INTEL else "level=0x10,xlevel=0x80000022",
            ]
        )

    def _hybrid_cores(self) -> list[str]:
        """Two big cores, then four small ones with one thread each."""
        threads = self.threads
        layout = f"sockets=1,cores=6,threads={threads},maxcpus={6 * threads}"
        options = ["-smp", f"{2 * threads},{layout}"]
        for core in range(2, 6):
            options += ["-device", f"Nehalem-x86_64-cpu,socket-id=0,core-id={core},thread-id=0"]
        return options

    def _two_sockets(self) -> list[str]:
        options = ["-smp", f"{4 * self.threads},sockets=2,cores=2,threads={self.threads}"]
        for node in (0, 1):
            options += ["-object", f"memory-backend-ram,id=ram{node},size=512M"]
            options += ["-numa", f"node,nodeid={node},memdev=ram{node}"]
            options += ["-numa", f"cpu,node-id={node},socket-id={node}"]
        return options
