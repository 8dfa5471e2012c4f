"""What a kind of guest must provide for the lab to boot it."""

from abc import ABC, abstractmethod
from pathlib import Path

from .debian import Apt
from .host import LAB, call


class Machine(ABC):
    architecture: str
    """Debian's name for it."""
    emulator: str
    compiler: str
    host_packages: tuple[str, ...]

    @abstractmethod
    def fetch(self, apt: Apt, downloads: Path) -> None:
        """Unpacks what this machine needs of Debian, besides busybox."""

    @abstractmethod
    def build(self, downloads: Path, built: Path) -> None:
        """Makes `built/kernel`, and adds this machine's own files to `built/root`."""

    @abstractmethod
    def hardware(self) -> list[str]:
        """The emulator's options for the board, the CPUs and the memory."""

    @abstractmethod
    def kernel_arguments(self) -> list[str]:
        """This machine's part of the kernel's command line."""

    def sources(self) -> list[Path]:
        """The files that `build` reads. It runs again when one changes."""
        return list(LAB.glob("guest/*.c"))

    def compile(self, program: str, root: Path) -> None:
        source, output = LAB / f"guest/{program}.c", root / "bin" / program
        call(self.compiler, "-O1", "-s", "-static", "-pthread", "-o", output, source)
