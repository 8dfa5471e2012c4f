"""The initramfs that a guest boots, which holds all its files."""

import os
import re
import stat
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from . import cpio
from .host import LAB, LabError, call

ROOM_BYTES = 2**30 // 4  # the archive and the files from it are both in the guest's memory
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


def write_initramfs(path: Path, root: Path, commands: str, additions: Iterable[Addition]) -> None:
    with cpio.create(path) as archive:
        archive.entry("/dev/console", stat.S_IFCHR | 0o600, device=(5, 1))
        for folder in ("/proc", "/sys", "/root", PROGRAMS):
            archive.folder(folder)
        archive.folder("/tmp", 0o1777)
        archive.folder("/home/lab", owner=1000)
        archive.text("/etc/passwd", "root:x:0:0::/root:/bin/sh\nlab:x:1000:1000::/home/lab:\n")
        archive.text("/etc/group", "root:x:0:\nlab:x:1000:\n")
        archive.text("/lab/date", f"@{int(time.time())}\n")
        archive.text("/lab/commands", f"{commands}\n")

        archive.copy(root, "/")
        archive.copy(LAB / "guest/init", "/init")
        archive.link("/bin/sh", "busybox")
        archive.link("/usr/bin", "../bin")
        for script in ("as-user", "run-scenarios"):
            archive.copy(LAB / "guest" / script, f"/bin/{script}")
        for addition in additions:
            _add(archive, addition)

    if (size := path.stat().st_size) > ROOM_BYTES:
        raise LabError(f"the files take {size >> 20} MiB; a guest has room for {ROOM_BYTES >> 20}")


def _add(archive: cpio.Archive, addition: Addition) -> None:
    if not addition.source.exists():
        raise LabError(f"{addition.source}: no such file")
    if addition.source.is_file():
        libraries = call("ldd", addition.source.resolve(), check=False)
        for library in re.findall(r"(/\S+) \(0x", libraries):
            archive.copy(Path(library), os.path.normpath(library))
    archive.copy(addition.source, os.path.normpath(os.path.join(PROGRAMS, addition.target)))
