"""A guest that is ready to run commands, made in two cached steps: fetch and build."""

import fcntl
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from . import images, qemu
from .debian import Apt
from .host import CACHE, announce, cached, digest, require_packages
from .machine import Machine


class Guest:
    def __init__(self, machine: Machine, realtime: bool = False) -> None:
        self._machine = machine
        self._realtime = realtime

        cache = CACHE / machine.architecture
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            require_packages(machine.host_packages)
            self.downloads = cached(cache / "packages", self._fetch)
            self._built = cached(cache / f"build-{digest(machine.sources())}", self._build)

    def run(
        self,
        commands: str,
        additions: Iterable[images.Addition],
        seconds: int,
        stdout: IO[bytes] | None = None,
    ) -> int:
        """Boots the guest, runs shell commands in it and returns their exit status."""
        command = qemu.command_line(self._machine, self._built / "kernel", self._realtime)
        with tempfile.TemporaryDirectory(prefix="evstat-lab-") as folder:
            work = Path(folder)
            images.write_initramfs(work / "initramfs", self._built / "root", commands, additions)
            return qemu.boot(command, work, seconds, stdout)

    def _fetch(self, downloads: Path) -> None:
        architecture = self._machine.architecture
        announce(f"fetching Debian's {architecture} packages into {downloads}")
        with tempfile.TemporaryDirectory(dir=downloads) as work:
            apt, tree = Apt(Path(work, "apt"), architecture), Path(work, "tree")
            apt.unpack(tree, "busybox-static")
            shutil.copy(next(tree.glob("**/bin/busybox")), downloads)
            self._machine.fetch(apt, downloads)

    def _build(self, built: Path) -> None:
        announce(f"building the {self._machine.architecture} guest")
        root = built / "root"
        (root / "bin").mkdir(parents=True)
        shutil.copy(self.downloads / "busybox", root / "bin")
        self._machine.compile("spin", root)
        self._machine.compile("ladder", root)
        self._machine.build(self.downloads, built)
