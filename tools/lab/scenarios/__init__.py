"""The scenarios, one module to an area. Importing a module registers its scenarios."""

from harness.scenario import SCENARIOS as ALL

from . import arm, containers, events, faults, metrics, multiplexing, targets, tasks

__all__ = [
    "ALL",
    "arm",
    "containers",
    "events",
    "faults",
    "metrics",
    "multiplexing",
    "targets",
    "tasks",
]
