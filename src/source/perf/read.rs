//! Reads every open group once, CPU by CPU, and notices those that the kernel has stopped.

use std::time::Duration;

use super::group::{OpenGroup, ReadStatus};
use super::group_set::GroupSet;
use crate::source::{ReadRequest, RunContext, RunState};
use crate::stream::{GapCause, Note, NoteCode};
use crate::sys::Kernel;

/// Reading another CPU's counter interrupts that CPU (`perf_event_read`). Up to this many
/// interrupts cost less than moving there.
const MAX_REMOTE_READS: usize = 20;

/// Reads all groups and writes their readings. With `may_move`, the calling thread visits each CPU
/// that has much to read.
pub(super) fn read_all(
    context: RunContext,
    groups: &mut GroupSet,
    state: &mut RunState,
    request: &ReadRequest,
    may_move: bool,
) {
    let kernel = context.kernel;
    let next_window = groups.stopwatch.total(kernel);
    groups.clocks.read(kernel);

    let mut has_moved = false;
    let mut stopped = Vec::new();
    let mut next_key = groups.open.keys().next().copied();

    while let Some(first) = next_key.take() {
        if may_move && first.cpu.is_some() {
            let rest = groups.open.range(first..);
            let on_cpu = rest.take_while(|(key, _)| key.cpu == first.cpu);
            if on_cpu.map(|(_, group)| group.read_cost()).sum::<usize>() > MAX_REMOTE_READS {
                kernel.set_affinity(first.cpu);
                has_moved = true;
            }
        }

        for (&key, group) in groups.open.range_mut(first..) {
            if key.cpu != first.cpu {
                next_key = Some(key);
                break;
            }

            let before = group.time_enabled();
            let status = group.read(kernel, &mut groups.buffer);
            let time_on_cpus = group.clock.map(|clock| groups.clocks.nanoseconds(clock));

            let kept_pace_with_clock = group.stayed_enabled() || !groups.was_switched_by_name;
            let has_fallen_behind = time_on_cpus.is_some_and(|time| group.has_fallen_behind(time));
            if status == ReadStatus::Evicted || (has_fallen_behind && kept_pace_with_clock) {
                let leader = groups.planned_groups[key.planned].members[0];
                state.note(evicted(&context.plan.events[leader.0].name));
                group.add_gap(state, GapCause::Evicted);
            }

            match status {
                ReadStatus::Complete if has_stalled(group, before, request.since_last_read) => {
                    group.add_gap(state, GapCause::CpuOffline);
                    if !is_advancing(kernel, group, &mut groups.buffer) {
                        stopped.push(key);
                    }
                }
                ReadStatus::Dissolved if key.thread.is_none() => stopped.push(key),
                ReadStatus::Complete | ReadStatus::Evicted | ReadStatus::Dissolved => {}
            }

            group.correct_times(state, &mut groups.stopwatch, kernel);
            group.write_totals(state, time_on_cpus);
            group.end_window(state, status);
        }
    }

    groups.stopwatch.begin_window(next_window);
    if has_moved {
        kernel.set_affinity(None);
    }
    for key in stopped {
        groups.lose(state, key);
    }
}

/// Whether a group on a whole CPU was enabled for less than the time that has passed since its
/// `time_enabled` was `before`. That happens only if the CPU was offline.
fn has_stalled(group: &OpenGroup, before: Duration, passed: Duration) -> bool {
    if !group.follows_wall_clock() || !group.stayed_enabled() {
        return false;
    }

    // `perf_clock` and `CLOCK_MONOTONIC` run at slightly different rates.
    let tolerance = passed / 100 + Duration::from_millis(1);
    group.time_enabled().saturating_sub(before) + tolerance < passed
}

/// Whether a second read shows a later `time_enabled`.
fn is_advancing(kernel: &dyn Kernel, group: &mut OpenGroup, buffer: &mut [u64]) -> bool {
    let before = group.time_enabled();
    group.read(kernel, buffer);
    group.time_enabled() > before
}

fn evicted(name: &str) -> Note {
    Note::new(
        NoteCode::PinnedEventEvicted,
        format!(
            "{name} is pinned and lost its counter to another pinned event; without :D they take turns"
        ),
    )
}
