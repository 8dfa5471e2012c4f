//! The tasks that are followed, under ids that stay apart when the kernel gives one out again.

use std::collections::{BTreeMap, HashMap};

use crate::machine::Tasks;
use crate::source::{RunState, Task};
use crate::stream::{Origin, Tid};

/// A task that has not been seen to end.
#[derive(Clone, Copy)]
pub(super) struct LiveTask {
    pub task: Task,
    /// If it is not, it is polled.
    pub is_traced: bool,
    pub is_exiting: bool,
}

/// The live tasks. All arguments are the kernel's ids.
pub(super) struct TaskRegistry<'a> {
    procfs: Tasks<'a>,
    pub live: BTreeMap<Tid, LiveTask>,
    /// For each id, the latest task that has had it.
    latest: HashMap<Tid, Tid>,
    /// The id of the latest new task, and how often the kernel has run out of ids and begun again.
    newest: Tid,
    wraps: u64,
    /// The consumers need names and processes.
    describes: bool,
}

impl<'a> TaskRegistry<'a> {
    pub fn new(procfs: Tasks<'a>, describes: bool) -> Self {
        Self {
            procfs,
            live: BTreeMap::new(),
            latest: HashMap::new(),
            newest: Tid(0),
            wraps: 0,
            describes,
        }
    }

    /// Adds a thread that was running before the run.
    pub fn add_running(&mut self, state: &mut RunState, thread: Tid, is_traced: bool) -> Task {
        self.add(state, thread, is_traced, None)
    }

    /// Adds a thread that belongs to this run alone.
    pub fn add_new(&mut self, state: &mut RunState, thread: Tid, is_traced: bool) -> Task {
        /// New tasks are seen a little out of order, but never by this many ids.
        const MAX_DISORDER: i32 = 10_000;

        if thread.0 + MAX_DISORDER < self.newest.0 {
            self.wraps += 1;
        }
        self.newest = thread;

        let birth = self.wraps << 32 | thread.0 as u64;
        self.add(state, thread, is_traced, Some(birth))
    }

    fn add(
        &mut self,
        state: &mut RunState,
        thread: Tid,
        is_traced: bool,
        birth: Option<u64>,
    ) -> Task {
        let id = self.latest.get(&thread).map_or(thread, |id| id.reused());
        self.latest.insert(thread, id);

        let process = self.procfs.process_of(thread).unwrap_or(thread);
        let task = Task {
            thread: id,
            process: self.latest.get(&process).copied().unwrap_or(process),
        };
        let live = LiveTask {
            task,
            is_traced,
            is_exiting: false,
        };
        self.live.insert(thread, live);

        if self.describes {
            let origin = Origin {
                process: task.process,
                birth,
            };
            state.describe_thread(id, origin);
        }
        task
    }

    /// Forgets a thread that has ended.
    pub fn remove(&mut self, state: &mut RunState, thread: Tid) {
        if let Some(LiveTask { task, .. }) = self.live.remove(&thread) {
            // The consumers keep their own copy for as long as they need it.
            state.table.manifest_mut().forget_thread(task.thread);
        }
    }

    /// Takes the name that `task` has now, and returns it. A task goes by its last name.
    pub fn rename(&self, state: &mut RunState, task: Task) -> Option<String> {
        let name = self.procfs.name(task.thread.in_kernel())?;
        if self.describes {
            state.table.name_thread(task.thread, name.clone());
        }
        Some(name)
    }

    /// Takes the present names of all live tasks, if anyone needs them.
    pub fn rename_all(&self, state: &mut RunState) {
        for live in self.live.values() {
            if self.describes && !live.is_exiting {
                self.rename(state, live.task);
            }
        }
    }

    /// The tasks that are not traced.
    pub fn untraced(&self) -> impl Iterator<Item = Task> {
        let untraced = self.live.values().filter(|live| !live.is_traced);
        untraced.map(|live| live.task)
    }
}
