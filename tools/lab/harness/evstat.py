"""Builds this checkout's evstat for a guest: the static binary that is shipped."""

import os
import shutil
import subprocess
from pathlib import Path

from .arm import Arm
from .host import LAB, LabError, announce
from .machine import Machine


def build(machine: Machine, profile: str) -> Path:
    announce(f"building evstat for {machine.architecture}")
    if not shutil.which("cargo"):
        raise LabError("building evstat needs Rust's cargo on the PATH")

    # stderr is left alone, so that a long build shows its progress.
    command = ["tools/build-arm", profile] if isinstance(machine, Arm) else ["tools/build-release"]
    done = subprocess.run(
        command,
        cwd=LAB.parents[1],
        env={**os.environ, "PROFILE": profile},
        text=True,
        stdout=subprocess.PIPE,
    )
    if done.returncode:
        raise LabError("evstat could not be built")
    return Path(done.stdout.splitlines()[-1])
