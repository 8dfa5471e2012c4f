"""Drives QEMU. Its working folder holds the guest's `initramfs`, and a file for each output."""

import subprocess
from pathlib import Path
from typing import IO

from .host import LabError
from .machine import Machine

# At fixed addresses, QEMU translates a program's code once and not at each exec.
KERNEL_ARGUMENTS = "quiet panic=-1 oops=panic norandmaps rcupdate.rcu_expedited=1"


class GuestTimeout(LabError):
    """The guest was still running when its time was up."""


def command_line(machine: Machine, kernel: Path, realtime: bool) -> list[str]:
    command = [machine.emulator, "-nodefaults", "-no-user-config", "-no-reboot", "-accel", "tcg"]
    command += ["-display", "none", "-nic", "none", *machine.hardware()]
    command += ["-kernel", str(kernel), "-initrd", "initramfs"]
    command += ["-append", " ".join([KERNEL_ARGUMENTS, *machine.kernel_arguments()])]
    command += ["-serial", "file:console", "-device", "virtio-serial-pci,max_ports=4"]
    if not realtime:  # 2 ns an instruction; idle time is skipped
        command += ["-icount", "shift=1,sleep=off", "-rtc", "clock=vm"]
    for port, name in enumerate(("stdout", "stderr", "status"), 1):
        command += ["-chardev", f"file,id={name},path={name}"]
        command += ["-device", f"virtserialport,chardev={name},nr={port}"]
    return command


def boot(command: list[str], work: Path, seconds: int, stdout: IO[bytes] | None) -> int:
    """Runs the guest in `work` and returns its commands' exit status."""
    # `cat` stands between QEMU, which opens its outputs by name, and whatever ours are.
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=stdout) as out,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=2) as err,
    ):
        assert out.stdin and err.stdin
        pipes = [out.stdin.fileno(), err.stdin.fileno()]
        (work / "stdout").symlink_to(f"/dev/fd/{pipes[0]}")
        (work / "stderr").symlink_to(f"/dev/fd/{pipes[1]}")

        # Under timeout(1), the guest ends even if this process is killed.
        with subprocess.Popen(
            ["timeout", "--foreground", "--kill-after=5", str(seconds), *command],
            cwd=work,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=pipes,
        ) as qemu:
            try:
                complaints = qemu.communicate()[0]
            finally:
                qemu.terminate()

    if status := _contents(work / "status").strip():
        return int(status)
    if qemu.returncode in (124, 137):
        raise GuestTimeout(f"timed out after {seconds} s")
    console = _contents(work / "console")[-4000:]
    raise LabError(f"the guest ended without an exit status\n{complaints}{console}")


def _contents(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""
