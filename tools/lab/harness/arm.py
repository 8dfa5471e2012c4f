"""The Arm guest: the kernel's own armv8_pmuv3 driver on QEMU's PMU, with Debian's perf."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .debian import Apt
from .host import LabError, call
from .machine import Machine

LIBRARY_FOLDERS = ("lib/aarch64-linux-gnu", "usr/lib/aarch64-linux-gnu")


@dataclass(frozen=True)
class Arm(Machine):
    architecture = "arm64"
    emulator = "qemu-system-aarch64"
    compiler = "aarch64-linux-gnu-gcc"
    host_packages = ("qemu-system-arm", "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross")

    def fetch(self, apt: Apt, downloads: Path) -> None:
        tree, kept = downloads / "unpacked", downloads / "perf"
        apt.unpack(tree, f"linux-image-{apt.kernel_release()}-cloud-arm64")
        shutil.copy(next(tree.glob("boot/vmlinuz-*")), downloads / "kernel")

        apt.unpack_with_dependencies(tree, "linux-perf")
        for folder in ("bin", "lib"):
            (kept / folder).mkdir(parents=True)
        shutil.copy(tree / "usr/bin/perf", kept / "bin")
        _copy_libraries(tree / "usr/bin/perf", tree, kept / "lib")
        shutil.rmtree(tree)

    def build(self, downloads: Path, built: Path) -> None:
        shutil.copy(downloads / "kernel", built)
        shutil.copytree(downloads / "perf", built / "root", dirs_exist_ok=True)
        self.compile("loop", built / "root")

    def kernel_arguments(self) -> list[str]:
        # The rest leaves out start-up work that is slow to emulate.
        return [
            "console=ttyAMA0 panic_on_warn=1",
            "mitigations=off nowatchdog cryptomgr.notests audit=0 init_on_alloc=0",
            "initcall_blacklist=init_ima,init_evm",
        ]

    def hardware(self) -> list[str]:
        # One CPU, because QEMU's instruction counter runs on while other CPUs take their turn.
        # The architected pointer-authentication cipher is very slow to emulate.
        return ["-machine", "virt", "-cpu", "max,pauth-impdef=on", "-smp", "1", "-m", "1G"]


def _copy_libraries(program: Path, tree: Path, destination: Path) -> None:
    """`ldd` cannot run a foreign program, so this follows the ELF headers."""
    dynamic = call("aarch64-linux-gnu-readelf", "--dynamic", program)
    for name in re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic):
        if (destination / name).exists():
            continue
        candidates = (tree / folder / name for folder in LIBRARY_FOLDERS)
        library = next(filter(Path.exists, candidates), None)
        if library is None:
            raise LabError(f"{program.name} needs {name}, which its packages lack")
        shutil.copy(library, destination / name)
        _copy_libraries(library, tree, destination)
