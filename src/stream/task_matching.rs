//! Says which task of one run is which of another.
//!
//! A command's tasks have new ids each time that it runs. The third process called `cc1` is taken to
//! be the same in every run, and so is the second thread called `worker` in it.

use std::collections::{HashMap, HashSet};

use super::ids::Tid;
use super::manifest::Manifest;
use super::slots::Origin;

/// What a task is known by in every run.
#[derive(PartialEq, Eq, Hash)]
struct Role {
    /// `None` for the first thread of a process.
    process: Option<Tid>,
    name: String,
}

/// The tasks of the runs so far.
#[derive(Default)]
pub struct TaskMatcher {
    /// The ids of the tasks that have each role, in the order of their births.
    ids: HashMap<Role, Vec<Tid>>,
    taken: HashSet<Tid>,
}

impl TaskMatcher {
    /// Gives the tasks that started in the run of `manifest` the ids that they had when they were
    /// first seen. Returns the new ids by the old, for the caller to change in its slots.
    pub fn translate(&mut self, manifest: &mut Manifest) -> HashMap<Tid, Tid> {
        let mut born = Vec::new();
        for (&thread, &origin) in &manifest.thread_origins {
            if origin.birth.is_some() {
                born.push((thread, origin));
            } else {
                self.taken.insert(thread);
            }
        }
        born.sort_by_key(|(_, origin)| origin.birth);

        let mut new_ids = HashMap::new();
        let mut described = Vec::new();
        let mut seen: HashMap<(Option<Tid>, String), usize> = HashMap::new();
        for (thread, origin) in born {
            let name = manifest.thread_names.get(&thread).cloned();
            let name = name.unwrap_or_default();
            let process = (origin.process != thread)
                .then(|| *new_ids.get(&origin.process).unwrap_or(&origin.process));

            let position = seen.entry((process, name.clone())).or_default();
            let role = Role {
                process,
                name: name.clone(),
            };
            let id = self.id_of(role, *position, thread);
            *position += 1;

            new_ids.insert(thread, id);
            manifest.forget_thread(thread);
            let process = process.unwrap_or(id);
            described.push((id, name, Origin { process, ..origin }));
        }

        for (id, name, origin) in described {
            manifest.thread_names.insert(id, name);
            manifest.thread_origins.insert(id, origin);
        }
        new_ids
    }

    /// The id of the task at `position` among those of `role`. A new one keeps its `own` if it can.
    fn id_of(&mut self, role: Role, position: usize, own: Tid) -> Tid {
        let ids = self.ids.entry(role).or_default();
        if let Some(&id) = ids.get(position) {
            return id;
        }

        let mut id = own;
        while !self.taken.insert(id) && id.reused() != own {
            id = id.reused();
        }
        ids.push(id);
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::Subject;

    /// The ids that `tasks`, each a thread, its process and its name, get after earlier runs.
    fn translate(matcher: &mut TaskMatcher, tasks: &[(i32, i32, &str)]) -> Vec<Tid> {
        let mut manifest = Manifest::new(Subject::System);
        for (birth, &(thread, process, name)) in (0..).zip(tasks) {
            let origin = Origin {
                process: Tid(process),
                birth: Some(birth),
            };
            manifest.thread_origins.insert(Tid(thread), origin);
            manifest.thread_names.insert(Tid(thread), name.to_owned());
        }

        let ids = matcher.translate(&mut manifest);
        tasks.iter().map(|task| ids[&Tid(task.0)]).collect()
    }

    #[test]
    fn tasks_are_matched_by_name_and_order_and_a_new_one_takes_no_id_that_is_in_use() {
        let mut matcher = TaskMatcher::default();
        let first = [(1, 1, "make"), (2, 2, "cc"), (3, 2, "cc"), (4, 4, "cc")];
        translate(&mut matcher, &first);

        let second = [(9, 9, "make"), (2, 2, "ld"), (7, 7, "cc"), (6, 6, "cc")];
        let expected = [Tid(1), Tid(2).reused(), Tid(2), Tid(4)];
        assert_eq!(translate(&mut matcher, &second), expected);
    }
}
