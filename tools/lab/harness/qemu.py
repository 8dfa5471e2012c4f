"""Drives QEMU: boots a guest once and saves it, then resumes that state for every run.

QEMU's working folder holds the guest's `initramfs` and `disk`, and a file for each output.
"""

import json
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from .host import LabError
from .machine import Machine

BOOT_SECONDS = 600
KERNEL_ARGUMENTS = (
    "quiet panic=-1 oops=panic panic_on_warn=1 mitigations=off tsc=reliable no_timer_check "
    "nowatchdog cryptomgr.notests audit=0 init_on_alloc=0 rcupdate.rcu_expedited=1 "
    "sysrq_always_enabled initcall_blacklist=init_ima,init_evm,i8042_init"
)


class GuestTimeout(LabError):
    """The guest was still running when its time was up."""


def command_line(machine: Machine, kernel: Path, realtime: bool) -> list[str]:
    command = [machine.emulator, "-nodefaults", "-no-user-config", "-no-reboot", "-accel", "tcg"]
    command += ["-display", "none", "-nic", "none", *machine.hardware()]
    command += ["-kernel", str(kernel), "-initrd", "initramfs"]
    command += ["-append", f"console={machine.console} {KERNEL_ARGUMENTS}"]
    command += ["-serial", "file:console", "-device", "virtio-serial-pci,max_ports=4"]
    command += ["-drive", "file=disk,format=raw,if=virtio,readonly=on"]
    if not realtime:  # 2 ns an instruction; idle time is skipped
        command += ["-icount", "shift=1,sleep=off", "-rtc", "clock=vm"]
    for port, name in enumerate(("stdout", "stderr", "status"), 1):
        command += ["-chardev", f"file,id={name},path={name}"]
        command += ["-device", f"virtserialport,chardev={name},nr={port}"]
    return command


def boot_and_save(command: list[str], folder: Path) -> None:
    """Leaves the running machine in `folder/state`."""
    with _start([*command, "-qmp", "stdio"], folder, BOOT_SECONDS) as qemu:
        try:
            while "lab: booted" not in _contents(folder / "console"):
                if qemu.poll() is not None:
                    raise _failure("did not boot", qemu.communicate()[0], folder)
                time.sleep(0.05)
            _ask(qemu, "qmp_capabilities")
            _ask(qemu, "migrate-set-parameters", {"max-bandwidth": 2**34, "downtime-limit": 10000})
            _ask(qemu, "migrate", {"uri": "exec:cat >state"})
            while (status := _ask(qemu, "query-migrate").get("status")) != "completed":
                if status == "failed":
                    raise LabError("QEMU could not save the guest")
                time.sleep(0.05)
        finally:
            qemu.terminate()


def resume(
    command: list[str], saved: Path, work: Path, seconds: int, stdout: IO[bytes] | None
) -> int:
    """Runs the saved guest on `work/disk` and returns its commands' exit status."""
    # `cat` stands between QEMU, which opens its outputs by name, and whatever ours are.
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=stdout) as out,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=2) as err,
        (saved / "state").open("rb") as state,
    ):
        assert out.stdin and err.stdin
        (work / "stdout").symlink_to(f"/dev/fd/{out.stdin.fileno()}")
        (work / "stderr").symlink_to(f"/dev/fd/{err.stdin.fileno()}")
        (work / "initramfs").symlink_to(saved / "initramfs")
        shared = [file.fileno() for file in (out.stdin, err.stdin, state)]
        with _start([*command, "-incoming", f"fd:{state.fileno()}"], work, seconds, shared) as qemu:
            try:
                complaints = qemu.communicate()[0]
            finally:
                qemu.terminate()
    if status := _contents(work / "status").strip():
        return int(status)
    if qemu.returncode in (124, 137):
        raise GuestTimeout(f"timed out after {seconds} s")
    raise _failure("ended without an exit status", complaints, work)


def _start(
    command: list[str], folder: Path, seconds: int, descriptors: Sequence[int] = ()
) -> subprocess.Popen[str]:
    """Under timeout(1), so that the guest ends even if this process is killed."""
    return subprocess.Popen(
        ["timeout", "--foreground", "--kill-after=5", str(seconds), *command],
        cwd=folder,
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=descriptors,
    )


def _ask(qemu: subprocess.Popen[str], command: str, arguments: dict[str, Any] | None = None) -> Any:
    """One exchange of the QEMU Machine Protocol."""
    assert qemu.stdin and qemu.stdout
    request = {"execute": command, "arguments": arguments or {}}
    print(json.dumps(request), file=qemu.stdin, flush=True)
    for line in qemu.stdout:
        if line.startswith('{"return"'):
            return json.loads(line)["return"]
        if line.startswith('{"error"'):
            break
    raise LabError(f"QEMU did not carry out {command}")


def _contents(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def _failure(what: str, complaints: str, folder: Path) -> LabError:
    return LabError(f"the guest {what}\n{complaints}{_contents(folder / 'console')[-4000:]}")
