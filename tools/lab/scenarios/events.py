"""Event specs: the headline command, wildcards, merging, scales, terms and groups."""

import re

from harness.expect import exactly, near, need, whole_count
from harness.outcome import Outcome
from harness.scenario import scenario

from .truth import BOXES, CAS_READ, CAS_WRITE, CYCLES, INSTRUCTIONS, M, read_mib, reads_counted_once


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


@scenario("CSV -a -e 'imc*/cas_count_read/,imc/cas_count_write/,imc_[13]/clockticks/' sleep 1")
def merged_boxes(outcome: Outcome) -> None:
    reads, writes, ticks = exactly(3, outcome.csv())
    whole_count(reads, read_mib(), 8, unit="MiB")
    whole_count(writes, read_mib() / 2, 8, unit="MiB")
    whole_count(ticks, 4 * 1200 * M, 4)
    reads_counted_once(outcome)
    need(
        not outcome.counters(pmu="uncore_imc_free_running_0"), "counted on a box without the alias"
    )


@scenario("CSV -a --no-merge -e imc/cas_count_read/ sleep 1")
def no_merge(outcome: Outcome) -> None:
    rows = outcome.csv(labels=1 if outcome.stderr.startswith("CPU") else 0)
    for box in BOXES:
        total = sum(row.value or 0 for row in rows if f"imc_{box}" in row.event)
        near(f"box {box}", total, read_mib(boxes=[box]), 0.03)


@scenario(
    "CSV -a -e cha/event=0x35,umask=0x21/,power/energy-pkg/ "
    "-e cpu/event=0x12,umask=0x34,cmask=5,inv,offcore_rsp=0x10001/ sleep 1"
)
def terms_and_scales(outcome: Outcome) -> None:
    cha, energy, core = exactly(3, outcome.csv())
    whole_count(cha, 53.033 * M * (1 + 2 + 11 + 12), 4)
    whole_count(energy, 50 + 70, 2, unit="Joules")
    whole_count(core, 8 * 18_052_005, 8)
    exactly(8, outcome.counters(config=0x05803412, config1=0x10001), "counters so encoded")


@scenario("CSV -e cycles:u,cycles:k,instructions,L1-dcache-load-misses spin 200")
def generic_names(outcome: Outcome) -> None:
    rates = (0.75 * CYCLES, 0.25 * CYCLES, INSTRUCTIONS, 32 * M)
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
    whole_count(reads, read_mib(), 8, unit="MiB")
    whole_count(writes, read_mib() / 2, 8, unit="MiB")
    need(outcome.groups() == [{CAS_READ, CAS_WRITE}] * 8, "want a group for each box and socket")


@scenario("CSV -a -I 50 --interval-count 81 -e imc/cas_count_read/,imc/cas_count_write/")
def intervals_do_not_drift(outcome: Outcome) -> None:
    stamps = [float(row.labels[0]) for row in exactly(2 * 81, outcome.csv(labels=1))]
    near("80 intervals of 50 ms, in ms", 1000 * (stamps[-1] - stamps[0]), 4000, 0.001)
