"""Finds or builds the programs that a benchmark runs."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

BENCHES = Path(__file__).resolve().parents[1]


class Unavailable(Exception):
    """A program cannot be found or built."""


def find(name: str, advice: str = "check the path") -> str:
    path = shutil.which(name)
    if path is None:
        raise Unavailable(f"cannot execute {name}: {advice}")
    return os.path.abspath(path)


def perf_command(name: str) -> list[str]:
    """Looks through a script that only does `exec … "$@"`, so that perf is not charged a shell."""
    path = find(name, "install linux-perf, or name a perf with --perf")
    with open(path, "rb") as file:
        wrapper = re.fullmatch(rb'#!.*\nexec ("?/[^$\n]*) "\$@"\n', file.read(4096))
    return shlex.split(os.fsdecode(wrapper[1])) if wrapper else [path]


def build_evstat() -> str:
    find("cargo", "install Rust, or name an evstat binary")
    done = subprocess.run([BENCHES.parent / "build-release"], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise Unavailable("evstat could not be built")
    return done.stdout.splitlines()[-1]


def build_c(name: str, folder: Path) -> str:
    advice = "install gcc and libc6-dev"
    source, program = BENCHES / f"{name}.c", folder / name
    command = [find("cc", advice), "-O2", "-static", "-pthread", str(source), "-o", str(program)]
    if subprocess.run(command).returncode:
        raise Unavailable(f"cannot build {source.name}: {advice}")
    return str(program)
