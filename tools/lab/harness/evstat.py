"""Builds this checkout's evstat for a guest."""

import json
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
    if isinstance(machine, Arm):
        return Path(_output("tools/build-arm", profile).strip())
    options = ["--locked", "--bin=evstat", "--message-format=json-render-diagnostics"]
    messages = map(
        json.loads, _output("cargo", "build", f"--profile={profile}", *options).splitlines()
    )
    return Path(next(filter(None, (message.get("executable") for message in messages))))


def _output(*command: str) -> str:
    """Leaves stderr alone, so that a long build shows its progress."""
    done = subprocess.run(command, cwd=LAB.parents[1], text=True, stdout=subprocess.PIPE)
    if done.returncode:
        raise LabError("evstat could not be built")
    return done.stdout
