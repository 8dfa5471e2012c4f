//! Tells whether any task has started on the machine, which is far cheaper than a scan of procfs.

use crate::machine::Tasks;
use crate::stream::Tid;

/// The newest task id at the last two scans.
///
/// A task gets its id (`alloc_pid`) a moment before procfs lists it, so one scan after a change is
/// not enough.
#[derive(Default)]
pub(super) struct NewestTask([Option<Tid>; 2]);

impl NewestTask {
    /// Whether a scan could find a new task. If so, the caller is taken to make one.
    pub fn needs_scan(&mut self, tasks: Tasks) -> bool {
        let newest = tasks.newest();
        let is_unchanged = newest.is_some() && self.0 == [newest; 2];
        self.0 = [self.0[1], newest];
        !is_unchanged
    }
}
