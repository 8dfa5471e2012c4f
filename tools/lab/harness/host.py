"""What the lab asks of the host: its folders, its Debian packages and its programs."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

LAB = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "evstat/lab"


class LabError(Exception):
    """The lab itself failed, as opposed to the program under test."""


def announce(step: str) -> None:
    print(f"lab: {step}", file=sys.stderr, flush=True)


def call(*command: str | Path, cwd: Path | None = None, check: bool = True) -> str:
    """Runs a program quietly and returns its stdout."""
    done = subprocess.run(
        command,
        cwd=cwd,
        text=True,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env={**os.environ, "LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive"},
    )
    if check and done.returncode:
        raise LabError(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def cached(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Calls `fill` on an empty `folder`, unless an earlier call has finished."""
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        fill(folder)
        (folder / "complete").touch()
    return folder


def digest(files: Iterable[Path]) -> str:
    """A short name that changes with the contents of `files`."""
    contents = b"\0".join(file.read_bytes() for file in sorted(files))
    return hashlib.sha256(contents).hexdigest()[:12]


def require_packages(packages: Iterable[str]) -> None:
    """Root gets the missing packages installed; anyone else is told the command."""
    if not Path("/etc/debian_version").exists():
        raise LabError("the guests are made from Debian's packages: run this on Debian 12")
    missing = [package for package in packages if not _is_installed(package)]
    if not missing:
        return
    install = ["apt-get", "install", "--no-install-recommends", *missing]
    if os.geteuid():
        raise LabError(f"packages are missing; run: sudo {shlex.join(install)}")
    announce(f"installing {' '.join(missing)}")
    call("apt-get", "update")
    call(*install, "--yes", "-o", "DPkg::Lock::Timeout=300")


def _is_installed(package: str) -> bool:
    states = call("dpkg-query", "-W", "-f", "${db:Status-Status}\n", package, check=False)
    return "installed" in states.split()
