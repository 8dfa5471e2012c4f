"""A guest's two archives: the initramfs that it boots, and the disk that it gets for each run."""

import os
import re
import stat
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from . import cpio
from .host import LAB, LabError, call

DISK_BYTES = 2**30
ROOM_BYTES = DISK_BYTES // 3  # the files are unpacked into the guest's memory
PROGRAMS = "/usr/local/bin"


@dataclass(frozen=True)
class Addition:
    """A host file or folder, and its place in the guest: absolute, or a name on the PATH."""

    source: Path
    target: str

    @staticmethod
    def parse(text: str) -> "Addition":
        source, _, target = text.partition(":")
        return Addition(Path(source), target or Path(source).name)


def write_initramfs(path: Path, downloads: Path) -> None:
    with cpio.create(path) as archive:
        archive.entry("/dev/console", stat.S_IFCHR | 0o600, device=(5, 1))
        for folder in ("/proc", "/sys", "/root", PROGRAMS):
            archive.folder(folder)
        archive.copy(LAB / "guest/init", "/init")
        archive.copy(downloads / "virtio_blk.ko", "/lab/virtio_blk.ko")
        archive.copy(downloads / "busybox", "/bin/busybox")
        archive.link("/bin/sh", "busybox")
        archive.link("/usr/bin", "../bin")


def write_blank_disk(path: Path) -> None:
    path.touch()
    os.truncate(path, DISK_BYTES)


def write_disk(
    path: Path, root: Path, setup: str, commands: str, additions: Iterable[Addition]
) -> None:
    with cpio.create(path, existing=("/bin", "/usr/bin")) as archive:
        archive.folder("/tmp", 0o1777)
        archive.folder("/home/lab", owner=1000)
        archive.text("/etc/passwd", "root:x:0:0::/root:/bin/sh\nlab:x:1000:1000::/home/lab:\n")
        archive.text("/etc/group", "root:x:0:\nlab:x:1000:\n")
        archive.text("/lab/setup", f"date -s @{int(time.time())} >/dev/null\n{setup}\n")
        archive.text("/lab/commands", f"{commands}\n")
        archive.copy(root, "/")
        archive.copy(LAB / "pmu-events", "/lab/pmu-events")
        for script in ("as-user", "nmi-watchdog", "run-scenarios"):
            archive.copy(LAB / "guest" / script, f"/bin/{script}")
        for addition in additions:
            _add(archive, addition)
    if (size := path.stat().st_size) > ROOM_BYTES:
        raise LabError(f"the files take {size >> 20} MiB; a guest has room for {ROOM_BYTES >> 20}")
    os.truncate(path, DISK_BYTES)


def _add(archive: cpio.Archive, addition: Addition) -> None:
    if not addition.source.exists():
        raise LabError(f"{addition.source}: no such file")
    if addition.source.is_file():
        libraries = call("ldd", addition.source.resolve(), check=False)
        for library in re.findall(r"(/\S+) \(0x", libraries):
            archive.copy(Path(library), os.path.normpath(library))
    archive.copy(addition.source, os.path.normpath(os.path.join(PROGRAMS, addition.target)))
