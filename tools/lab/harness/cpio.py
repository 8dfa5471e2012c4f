"""Writes `newc` cpio archives, the form in which files reach a guest.

The entries need not exist on the host, so device nodes and owners take no root.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


class Archive:
    """Parent folders are implied, and the first entry for a path stands."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._seen = {"/"}

    def entry(
        self,
        path: str,
        mode: int,
        data: bytes = b"",
        owner: int = 0,
        device: tuple[int, int] = (0, 0),
    ) -> None:
        if path in self._seen:
            return
        self._seen.add(path)
        if path.startswith("/"):
            self.folder(os.path.dirname(path))
        name = os.fsencode(path.lstrip("/")) + b"\0"
        inode = len(self._seen)
        fields = (inode, mode, owner, owner, 1, 0, len(data), 0, 0, *device, len(name), 0)
        header = b"070701" + b"".join(b"%08x" % field for field in fields)
        for part in (header + name, data):
            self._file.write(part + b"\0" * (-len(part) % 4))

    def folder(self, path: str, permissions: int = 0o755, owner: int = 0) -> None:
        self.entry(path, stat.S_IFDIR | permissions, owner=owner)

    def text(self, path: str, text: str) -> None:
        self.entry(path, stat.S_IFREG | 0o644, os.fsencode(text))

    def link(self, path: str, target: str) -> None:
        self.entry(path, stat.S_IFLNK | 0o777, os.fsencode(target))

    def copy(self, source: Path, path: str) -> None:
        """Copies a file or a whole folder, following symbolic links."""
        if source.is_dir():
            self.folder(path)
            for child in sorted(source.iterdir()):
                self.copy(child, f"{path.rstrip('/')}/{child.name}")
        else:
            permissions = 0o755 if source.stat().st_mode & stat.S_IXUSR else 0o644
            self.entry(path, stat.S_IFREG | permissions, source.read_bytes())


@contextmanager
def create(path: Path) -> Iterator[Archive]:
    with path.open("wb") as file:
        archive = Archive(file)
        yield archive
        archive.entry("TRAILER!!!", 0)
