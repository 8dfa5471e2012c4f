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
    console: str
    host_packages: tuple[str, ...]

    @abstractmethod
    def install_kernel(self, image: Path, downloads: Path) -> None:
        """Turns Debian's kernel image into `downloads/kernel`, for the emulator to boot."""

    @abstractmethod
    def fetch_extras(self, apt: Apt, release: str, downloads: Path) -> None:
        """Unpacks what this machine needs besides a kernel and busybox."""

    @abstractmethod
    def build(self, downloads: Path, root: Path) -> None:
        """Adds this machine's own files to `root`, which every run lays over the guest's."""

    @abstractmethod
    def hardware(self) -> list[str]:
        """The emulator's options for the board, the CPUs and the memory."""

    def setup(self) -> str:
        """Shell commands that the guest runs before the user's."""
        return ""

    def compile(self, program: str, root: Path) -> None:
        source, output = LAB / f"guest/{program}.c", root / "bin" / program
        call(self.compiler, "-O1", "-s", "-static", "-pthread", "-o", output, source)
