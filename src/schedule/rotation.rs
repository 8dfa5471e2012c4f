//! How the kernel shares one PMU among groups that do not all fit.
//!
//! Pinned groups go on first. The others follow in order until one fails, which also keeps off all
//! behind it. At each tick the first in line moves to the back.

use super::demand::Constraint;
use super::hardware::Hardware;
use super::placement::fit;

/// One group that wants time on the PMU.
#[derive(Clone, Debug)]
pub struct GroupDemand {
    pub demands: Vec<Constraint>,
    pub pinned: bool,
}

impl Hardware {
    /// The share of time that each group can expect, given in the order of opening.
    pub fn shares(&self, groups: &[GroupDemand]) -> Vec<f64> {
        let (pinned, line): (Vec<usize>, Vec<usize>) =
            (0..groups.len()).partition(|&group| groups[group].pinned);
        let mut shares = vec![0.0; groups.len()];
        let mut running: Vec<Constraint> = self.watchdog().into_iter().collect();
        for group in pinned {
            if admit(&mut running, &groups[group]) {
                shares[group] = 1.0;
            }
        }
        let permanent = running.len();
        let mut ticks = vec![0_u32; groups.len()];
        for first in 0..line.len() {
            running.truncate(permanent);
            let order = line[first..].iter().chain(&line[..first]);
            for &group in order.take_while(|&&group| admit(&mut running, &groups[group])) {
                ticks[group] += 1;
            }
        }
        for &group in &line {
            shares[group] = f64::from(ticks[group]) / line.len() as f64;
        }
        shares
    }
}

/// Adds the whole group or none of it.
fn admit(running: &mut Vec<Constraint>, group: &GroupDemand) -> bool {
    let before = running.len();
    running.extend(&group.demands);
    let fits = fit(running);
    if !fits {
        running.truncate(before);
    }
    fits
}
