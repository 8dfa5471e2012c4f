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
    console = "ttyAMA0"
    host_packages = ("qemu-system-arm", "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross")

    def install_kernel(self, image: Path, downloads: Path) -> None:
        shutil.copy(image, downloads / "kernel")

    def fetch_extras(self, apt: Apt, release: str, downloads: Path) -> None:
        tree, kept = downloads / "unpacked", downloads / "perf"
        apt.unpack_with_dependencies(tree, "linux-perf")
        for folder in ("bin", "lib"):
            (kept / folder).mkdir(parents=True)
        shutil.copy(tree / "usr/bin/perf", kept / "bin")
        _copy_libraries(tree / "usr/bin/perf", tree, kept / "lib")
        shutil.rmtree(tree)

    def build(self, downloads: Path, root: Path) -> None:
        shutil.copytree(downloads / "perf", root, dirs_exist_ok=True)
        self.compile("loop", root)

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
