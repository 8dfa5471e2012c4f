"""Builds the x86 guest's kernel: Linux's source with the PMU emulator of `emulator/` linked in."""

import filecmp
import os
import shutil
import tempfile
from pathlib import Path

from .debian import Apt
from .host import LAB, announce, call

PACKAGE = "linux-source-7.3"
ARCHIVE = (
    "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
    "http://deb.debian.org/debian trixie-backports main"
)
EMULATOR = LAB / "emulator"
UNUSED_FOLDERS = ("drivers/gpu/drm/amd/include", "Documentation/devicetree", "boot/dts")

# What is added to the kernel's build files. None of its C files is changed.
BUILD_LINES = {
    "arch/x86/Kconfig": "config PMUEMU\n\tdef_bool PARAVIRT\n\tselect PARAVIRT_XXL",
    "arch/x86/Kbuild": "obj-y += pmuemu/",
    "arch/x86/pmuemu/Makefile": "obj-y += pmuemu.o",
    "arch/x86/entry/Makefile": (
        "CFLAGS_syscall_64.o += -D__x64_sys_perf_event_open=pmuemu_perf_event_open"
    ),
    "arch/x86/events/intel/Makefile": (
        "$(foreach o,$(intel-uncore-objs),"
        "$(eval CFLAGS_$(o) += -include $(srctree)/arch/x86/pmuemu/pmuemu-mmio.h))"
    ),
}


def fetch(downloads: Path) -> None:
    """Unpacks Debian's source package, and hooks the emulator into its build."""
    with tempfile.TemporaryDirectory(dir=downloads) as work:
        Apt(Path(work, "apt"), "amd64", ARCHIVE).unpack(Path(work, "tree"), PACKAGE)
        unused = [f"--exclude=*/{folder}" for folder in UNUSED_FOLDERS]
        call("tar", "-xf", f"{work}/tree/usr/src/{PACKAGE}.tar.xz", *unused, cwd=downloads)

    tree = downloads / PACKAGE
    (tree / "arch/x86/pmuemu").mkdir()
    for name, line in BUILD_LINES.items():
        with (tree / name).open("a") as file:
            print(line, file=file)


def build(downloads: Path, kernel: Path) -> None:
    """Builds in the source tree, so that a change to the emulator costs only a new link."""
    tree = downloads / PACKAGE
    if not (tree / "vmlinux").exists():
        announce("compiling Linux, which takes about six minutes of two cores")

    call("make", "tinyconfig", cwd=tree)
    call("scripts/kconfig/merge_config.sh", "-m", ".config", EMULATOR / "kernel.config", cwd=tree)
    call("make", "olddefconfig", cwd=tree)
    for source in EMULATOR.glob("*.[ch]"):
        copy = tree / "arch/x86/pmuemu" / source.name
        if not (copy.exists() and filecmp.cmp(source, copy, shallow=False)):
            shutil.copyfile(source, copy)

    call("make", f"-j{os.cpu_count()}", "vmlinux", cwd=tree)
    call("strip", "-o", kernel, tree / "vmlinux")


def event_tables(downloads: Path) -> Path:
    """The `pmu-events` folder of the kernel's perf."""
    return downloads / PACKAGE / "tools/perf/pmu-events"
