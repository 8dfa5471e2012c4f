"""Reads the x86 guest's /proc/opens, which has a line for each perf_event_open(2)."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

SOFTWARE = 1
GENERIC_TYPES = (0, SOFTWARE, 3)
NO_LEADER = -1


@dataclass(frozen=True)
class Open:
    """One call: its attributes, its arguments, and its descriptor or negated errno."""

    type: int
    config: int
    config1: int
    pid: int
    cpu: int
    group: int
    result: int

    @staticmethod
    def parse(line: str) -> "Open":
        given = dict(pair.split("=") for pair in line.split())
        return Open(*(int(given[field.name], 0) for field in fields(Open)))

    @property
    def event(self) -> tuple[int, int, int]:
        return self.type, self.config, self.config1

    def __str__(self) -> str:
        extra = f"+{self.config1:#x}" if self.config1 else ""
        return f"{self.type}:{self.config:#x}{extra}"


def opened_groups(log: str) -> list[list[Open]]:
    """The members of each group of hardware events that the kernel accepted, the leader first."""
    return [[call for call in calls if call.result >= 0] for calls in _attempts(log)]


def refused_groups(log: str) -> Iterator[list[Open]]:
    """Each group up to a member that the kernel refused, though it takes that event on its own."""
    attempts = _attempts(log)
    opens_alone = {calls[0].event for calls in attempts}
    for calls in attempts:
        for index, call in enumerate(calls):
            if call.result < 0 and call.event in opens_alone:
                yield calls[: index + 1]
                break


def refused_events(log: str) -> list[Open]:
    """The events in a PMU's own encoding that the kernel refused even without a group."""
    alone = [call for call in map(Open.parse, log.splitlines()) if call.group == NO_LEADER]
    accepted = {call.event for call in alone if call.result >= 0}
    refused = {call.event: call for call in alone if call.event not in accepted}
    return [call for call in refused.values() if call.type not in GENERIC_TYPES]


def _attempts(log: str) -> list[list[Open]]:
    """For each leader that opened, its call and those of its siblings."""
    attempts: list[list[Open]] = []
    by_descriptor: dict[int, list[Open]] = {}
    for call in map(Open.parse, log.splitlines()):
        if call.group != NO_LEADER:
            by_descriptor[call.group].append(call)
        elif call.result >= 0:
            by_descriptor[call.result] = [call]
            attempts.append(by_descriptor[call.result])

    return [calls for calls in attempts if calls[0].type != SOFTWARE and not _is_trial(calls)]


def _is_trial(calls: list[Open]) -> bool:
    """evstat finds the number of counters with a group of copies, or on its own thread."""
    is_copies = len(calls) > 1 and len({call.event for call in calls}) == 1
    return is_copies or calls[0].pid == 0
