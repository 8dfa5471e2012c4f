"""The x86 guest: two sockets whose PMUs are the imitations in `module/`."""

import shutil
import struct
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .debian import Apt
from .host import LAB, call
from .machine import Machine

# An Intel model that no vendor table knows: GenuineIntel-6-FE-1. No cmpxchg16b: QEMU 7.2's leaks
# an earlier instruction's operand into EFLAGS, which now and then crashes the guest's kernel.
CPU = "Nehalem,cx16=off,model=254,stepping=1,model-id=evstat lab CPU"

# Offsets in the header of a bzImage, from the x86 boot protocol.
SETUP_SECTORS, PAYLOAD_EXTENT = 0x1F1, 0x248


@dataclass(frozen=True)
class X86(Machine):
    hybrid: bool = False

    architecture = "amd64"
    emulator = "qemu-system-x86_64"
    compiler = "gcc"
    console = "ttyS0"
    host_packages = ("qemu-system-x86", "gcc", "libc6-dev", "libelf1", "make", "zstd")

    def install_kernel(self, image: Path, downloads: Path) -> None:
        # Booting the bare ELF saves the guest from decompressing itself under emulation.
        data = image.read_bytes()
        offset, length = struct.unpack_from("<II", data, PAYLOAD_EXTENT)
        start = (data[SETUP_SECTORS] + 1) * 512 + offset
        size_trailer = 4
        (downloads / "kernel.zst").write_bytes(data[start : start + length - size_trailer])
        call("zstd", "--decompress", "--rm", downloads / "kernel.zst")

    def fetch_extras(self, apt: Apt, release: str, downloads: Path) -> None:
        tree = downloads / "headers"
        headers = [f"linux-headers-{release}-{part}" for part in ("cloud-amd64", "common")]
        apt.unpack(tree, f"linux-kbuild-{release}", *headers)
        kbuild = tree / "usr/src" / headers[0]
        makefile = kbuild / "Makefile"
        makefile.write_text(makefile.read_text().replace(" /usr/src/", f" {tree}/usr/src/"))
        (kbuild / "vmlinux").unlink(missing_ok=True)  # without it, the build needs no pahole

    def build(self, downloads: Path, root: Path) -> None:
        kbuild = next(downloads.glob("headers/usr/src/linux-headers-*-cloud-amd64"))
        with tempfile.TemporaryDirectory() as work:
            shutil.copytree(LAB / "module", work, dirs_exist_ok=True)
            call("make", "-C", kbuild, f"M={work}", "modules")
            call("strip", "--strip-debug", "-o", root / "lab/labpmu.ko", f"{work}/labpmu.ko")

    def hardware(self) -> list[str]:
        options = ["-machine", "pc", "-cpu", CPU, "-smbios", "type=1,product=evstat-lab"]
        options += ["-smp", "8,sockets=2,cores=2,threads=2", "-m", "1G"]
        for node in (0, 1):
            options += ["-object", f"memory-backend-ram,id=ram{node},size=512M"]
            options += ["-numa", f"node,nodeid={node},memdev=ram{node}"]
            options += ["-numa", f"cpu,node-id={node},socket-id={node}"]
        return options

    def setup(self) -> str:
        return f"insmod /lab/labpmu.ko hybrid={int(self.hybrid)}"
