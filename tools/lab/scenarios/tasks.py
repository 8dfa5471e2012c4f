"""Rows for a command's processes, each with counters of its own."""

from harness.expect import exactly, near
from harness.outcome import Outcome
from harness.scenario import scenario
from harness.x86 import X86

from .truth import CYCLES, INSTRUCTIONS

TWO_CORE_TYPES = "taskset -c 0 spin 100; taskset -c 4 spin 100; true"


@scenario(
    "as-user STAT --format jsonl --per-process --hybrid-merge -e cycles,instructions"
    f" --formula ipc=instructions/cycles sh -c '{TWO_CORE_TYPES}'",
    X86("adl"),
)
def each_process_has_its_own_ipc(outcome: Outcome) -> None:
    """A small core has half the cycles of a big one, and a quarter of the instructions."""
    records = [record for record in outcome.json() if record["name"] == "ipc"]
    on_big, on_small = exactly(2, [r["value"] for r in records if r["place"].startswith("spin")])
    near("IPC on a big core", on_big, INSTRUCTIONS / CYCLES, 0.03)
    near("IPC on a small core", on_small, INSTRUCTIONS / CYCLES / 2, 0.03)
