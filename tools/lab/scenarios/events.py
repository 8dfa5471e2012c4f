"""Event specs: the headline command, wildcards, merging, scales, terms and groups."""

import re

from harness.expect import exactly, near, need, whole_count
from harness.outcome import Outcome
from harness.scenario import scenario
from harness.x86 import X86

from .truth import (
    BOXES,
    CAS_READ,
    CAS_WRITE,
    CYCLES,
    INSTRUCTIONS,
    SPR_CAS_READ,
    plain_rate,
    read_mib,
    reads_counted_once,
)


@scenario(
    "(sleep 3.5; kill -INT $$) & exec STAT -e 'imc*/cas_count_read/' -a -I 1000", statuses=(0, 130)
)
def headline(outcome: Outcome) -> None:
    rows = re.findall(r"^\s*(\d+\.\d+)\s+([\d,.]+)\s+MiB\s+\S*cas_count_read", outcome.stderr, re.M)
    need(len(rows) in (3, 4), f"{len(rows)} intervals, want 3 and perhaps a last part")
    for second, (stamp, value) in enumerate(rows[:3], 1):
        near("timestamp", float(stamp), second, 0.02)
        near("MiB", float(value.replace(",", "")), 6000, 0.02)
    reads_counted_once(outcome)


@scenario(
    "CSV -a -e 'imc*/cas_count_read/,imc/cas_count_write/,imc_[1]/cas_count_read/' sleep 1",
    X86("spr"),
)
def merged_boxes(outcome: Outcome) -> None:
    """`imc*` also matches the free-running boxes, which lack the alias."""
    reads, writes, one_box = exactly(3, outcome.csv())
    whole_count(reads, read_mib(), 4, unit="MiB")
    whole_count(writes, read_mib() / 2, 4, unit="MiB")
    whole_count(one_box, read_mib(boxes=[1]), 2, unit="MiB")
    exactly(4 + 2, outcome.counters(SPR_CAS_READ), "counters of reads")


@scenario("CSV -a --no-merge -e imc/cas_count_read/ sleep 1")
def no_merge(outcome: Outcome) -> None:
    rows = outcome.csv(labels=1 if outcome.stderr.startswith("CPU") else 0)
    for box in BOXES:
        total = sum(row.value or 0 for row in rows if f"imc_{box}" in row.event)
        near(f"box {box}", total, read_mib(boxes=[box]), 0.03)


@scenario(
    "CSV -a -e cha/event=0x50,umask=3/,power/energy-pkg/ "
    "-e cpu/event=0xb7,umask=1,cmask=5,inv,offcore_rsp=0x10001/ sleep 1"
)
def terms_and_scales(outcome: Outcome) -> None:
    cha, energy, core = exactly(3, outcome.csv())
    whole_count(cha, plain_rate(0x0350) * (1 + 1 + 2 + 2), 4)
    whole_count(energy, 50 + 70, 2, unit="Joules")
    whole_count(core, 8 * plain_rate(0x058001B7, extra=0x10001), 8)


@scenario("CSV -e cycles:u,cycles:k,instructions,L1-dcache-load-misses spin 200")
def generic_names(outcome: Outcome) -> None:
    rates = (0.75 * CYCLES, 0.25 * CYCLES, INSTRUCTIONS, plain_rate(0x151))
    for row, rate in zip(exactly(4, outcome.csv()), rates, strict=True):
        whole_count(row, rate, seconds=0.2)


@scenario("STAT spin 200")
def default_events(outcome: Outcome) -> None:
    ipc = re.search(r"\binstructions\b.*#\s+1\.50?\s.*insn.per.cycle", outcome.stderr)
    need(ipc, "no IPC of 1.5 beside instructions")
    need(re.search(r"\bbranch-misses\b.*#\s+2\.00?\s*%", outcome.stderr), "no 2% of branch-misses")


@scenario("CSV -a -e '{imc/cas_count_read/,imc/cas_count_write/}' sleep 1")
def uncore_group(outcome: Outcome) -> None:
    reads, writes = exactly(2, outcome.csv())
    whole_count(reads, read_mib(), 4, unit="MiB")
    whole_count(writes, read_mib() / 2, 4, unit="MiB")
    configs = [[member.config for member in group] for group in outcome.groups()]
    need(configs == [[CAS_READ, CAS_WRITE]] * 4, "want a group for each box and socket")


@scenario("CSV -a -I 50 --interval-count 81 -e imc/cas_count_read/,imc/cas_count_write/")
def intervals_do_not_drift(outcome: Outcome) -> None:
    stamps = [float(row.labels[0]) for row in exactly(2 * 81, outcome.csv(labels=1))]
    near("80 intervals of 50 ms, in ms", 1000 * (stamps[-1] - stamps[0]), 4000, 0.001)
