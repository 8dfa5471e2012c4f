//! Predicts how the kernel multiplexes groups that do not all fit on one PMU.
//!
//! `ctx_sched_in` adds the pinned groups first. The others follow in order until one fails, which
//! also keeps off all behind it (`can_add_hw` in `merge_sched_in`). At each tick, `rotate_ctx` moves
//! the first of them to the back.

use super::assignment::fit_together;
use super::constraint::Constraint;
use super::model::PmuModel;

/// What one group needs of its PMU.
#[derive(Clone, Debug)]
pub struct GroupDemand {
    /// The constraint of each member that needs a counter.
    pub constraints: Vec<Constraint>,
    /// Whether the leader has `perf_event_attr.pinned` set.
    pub pinned: bool,
}

/// The expected `time_running / time_enabled` of each of `groups`, which are in the order of opening.
pub fn running_shares(pmu: &PmuModel, groups: &[&GroupDemand]) -> Vec<f64> {
    let (pinned, flexible): (Vec<usize>, Vec<usize>) =
        (0..groups.len()).partition(|&group| groups[group].pinned);
    let mut shares = vec![0.0; groups.len()];

    let mut running: Vec<Constraint> = pmu.watchdog().into_iter().collect();
    for group in pinned {
        if try_add(&mut running, groups[group]) {
            shares[group] = 1.0;
        }
    }
    let always_running = running.len();

    let mut ticks = vec![0_u32; groups.len()];
    for first in 0..flexible.len() {
        running.truncate(always_running);
        for &group in flexible[first..].iter().chain(&flexible[..first]) {
            if !try_add(&mut running, groups[group]) {
                break;
            }
            ticks[group] += 1;
        }
    }

    for &group in &flexible {
        shares[group] = f64::from(ticks[group]) / flexible.len() as f64;
    }
    shares
}

/// Adds the whole group to `running` or none of it, as `group_sched_in` does.
fn try_add(running: &mut Vec<Constraint>, group: &GroupDemand) -> bool {
    let before = running.len();
    running.extend(&group.constraints);

    let fits = fit_together(running);
    if !fits {
        running.truncate(before);
    }
    fits
}
