"""A guest that is ready to run commands, made in three cached steps: fetch, build and boot."""

import fcntl
import hashlib
import lzma
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

from . import images, qemu
from .debian import Apt
from .host import CACHE, LAB, announce, call, require_packages
from .machine import Machine


class Guest:
    def __init__(self, machine: Machine, realtime: bool = False) -> None:
        self._machine = machine
        self._cache = CACHE / machine.architecture
        self._cache.mkdir(parents=True, exist_ok=True)
        with (self._cache / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            require_packages(machine.host_packages)
            self._downloads = self._cached("downloads", self._fetch)
            kernel = self._downloads / "kernel"
            fetched = kernel.stat().st_mtime_ns

            sources = sorted([*LAB.glob("module/*"), *LAB.glob("guest/*.c")])
            built_from = _digest(fetched, *(source.read_bytes() for source in sources))
            self._root = self._cached(f"build-{built_from}", self._build) / "root"

            self._command = qemu.command_line(machine, kernel, realtime)
            version = call(machine.emulator, "--version")
            init = (LAB / "guest/init").read_bytes()
            booted_from = _digest(fetched, self._command, version, init)
            self._saved = self._cached(f"boot-{booted_from}", self._boot)

    def run(
        self,
        commands: str,
        additions: Iterable[images.Addition],
        seconds: int,
        stdout: IO[bytes] | None = None,
    ) -> int:
        """Runs shell commands in a fresh copy of the guest and returns their exit status."""
        with tempfile.TemporaryDirectory(prefix="evstat-lab-") as folder:
            work = Path(folder)
            images.write_disk(work / "disk", self._root, self._machine.setup(), commands, additions)
            return qemu.resume(self._command, self._saved, work, seconds, stdout)

    def _cached(self, name: str, fill: Callable[[Path], None]) -> Path:
        folder = self._cache / name
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            (folder / "complete").touch()
        return folder

    def _fetch(self, downloads: Path) -> None:
        architecture = self._machine.architecture
        announce(f"fetching Debian's {architecture} packages into {downloads}")
        with tempfile.TemporaryDirectory(dir=downloads) as work:
            apt, tree = Apt(Path(work, "apt"), architecture), Path(work, "tree")
            release = apt.kernel_release()
            apt.unpack(tree, "busybox-static", f"linux-image-{release}-cloud-{architecture}")
            self._machine.install_kernel(next(tree.glob("boot/vmlinuz-*")), downloads)
            shutil.copy(next(tree.glob("**/bin/busybox")), downloads)
            driver = next(tree.glob("**/virtio_blk.ko.xz"))
            (downloads / "virtio_blk.ko").write_bytes(lzma.decompress(driver.read_bytes()))
            self._machine.fetch_extras(apt, release, downloads)

    def _build(self, folder: Path) -> None:
        announce(f"building the {self._machine.architecture} guest's programs")
        root = folder / "root"
        for part in ("bin", "lab"):
            (root / part).mkdir(parents=True)
        self._machine.compile("spin", root)
        self._machine.build(self._downloads, root)

    def _boot(self, folder: Path) -> None:
        announce(f"booting and saving the {self._machine.architecture} guest")
        images.write_initramfs(folder / "initramfs", self._downloads)
        images.write_blank_disk(folder / "disk")
        qemu.boot_and_save(self._command, folder)
        (folder / "disk").unlink()


def _digest(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]
