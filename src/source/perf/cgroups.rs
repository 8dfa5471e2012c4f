//! The cgroups that are counted, and what happens when they are created and removed during a run.

use std::collections::{HashMap, HashSet};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;

use super::group::GroupState;
use super::group_set::{CgroupHandle, CgroupNumber, GroupPlace, GroupSet};
use super::opener::OpenError;
use crate::cpus::Cpu;
use crate::diag::{Diagnostic, Result};
use crate::machine::{CgroupChange, CgroupChoice, CgroupDir, CgroupWatch};
use crate::plan::{Group, Placement, Plan};
use crate::source::{RunContext, RunState};
use crate::stream::{GapCause, Note, NoteCode};
use crate::sys::{PidArg, close_in_background};

/// The cgroups of `-G` or of `--for-each-cgroup`.
pub(super) struct CgroupSet<'a> {
    plan: &'a Plan,
    watch: CgroupWatch,
    /// With `--for-each-cgroup`, groups are opened in every cgroup, and a cgroup's slots end
    /// when it is removed. With `-G`, a group names its cgroup, and keeps its rows.
    is_for_each: bool,
    counted: HashMap<Arc<str>, CountedCgroup>,
    next_number: usize,
    /// A cgroup could not be opened, so the next periodic check scans for it.
    needs_scan: bool,
}

struct CountedCgroup {
    number: CgroupNumber,
    /// `None` while it is removed.
    directory: Option<CgroupDir>,
}

impl<'a> CgroupSet<'a> {
    /// Returns `None` if nothing is counted by cgroup.
    pub fn new(context: RunContext<'a>, planned_groups: &[Group]) -> Result<Option<Self>> {
        let Some(hierarchy) = &context.plan.cgroups else {
            return Ok(None);
        };
        let choice = match &context.plan.each_cgroup {
            Some(choice) => choice.clone(),
            None => CgroupChoice::named(planned_groups.iter().flat_map(|planned| &planned.cgroup)),
        };

        Ok(Some(Self {
            plan: context.plan,
            watch: CgroupWatch::new(choice.matcher(hierarchy)?),
            is_for_each: context.plan.each_cgroup.is_some(),
            counted: HashMap::new(),
            next_number: 0,
            needs_scan: false,
        }))
    }

    /// Starts watching, and opens the directories of the chosen cgroups that exist now.
    pub fn open_existing(&mut self, groups: &mut GroupSet) -> Result<(), OpenError> {
        let names = self.watch.scan();
        groups.cgroup_count = names.len();
        for name in names {
            if let Some(directory) = self.open_directory(&name)? {
                self.insert(&name, Some(directory));
            }
        }

        for name in groups
            .planned_groups
            .iter()
            .flat_map(|planned| &planned.cgroup)
        {
            if !self.counted.contains_key(name.as_str()) {
                return Err(Diagnostic::new(format!("the cgroup {name} has been removed")).into());
            }
        }

        if self.counted.is_empty() {
            self.try_on_root(groups)?;
        }
        Ok(())
    }

    /// Opens and closes each group in the root, so that a refusal comes now and not with the first
    /// cgroup.
    fn try_on_root(&self, groups: &mut GroupSet) -> Result<(), OpenError> {
        let Some(root) = self.open_directory("/")? else {
            return Ok(());
        };

        for planned in 0..groups.planned_groups.len() {
            if self.plan.is_in_each_cgroup(&groups.planned_groups[planned]) {
                groups.try_open(planned, PidArg::Cgroup(root.file.as_raw_fd()))?;
            }
        }
        Ok(())
    }

    /// The cgroups in which `planned` is opened, oldest first, or `None` if it is not opened in any.
    pub fn cgroups_of(&self, planned: &Group) -> Option<Vec<CgroupHandle>> {
        let mut handles: Vec<CgroupHandle> = match &planned.cgroup {
            Some(name) => self.handle(name).into_iter().collect(),
            None if self.plan.is_in_each_cgroup(planned) => {
                let names = self.counted.keys();
                names.filter_map(|name| self.handle(name)).collect()
            }
            None => return None,
        };
        handles.sort_unstable_by_key(|handle| handle.number);
        Some(handles)
    }

    /// The descriptor that is readable when [`Self::follow_changes`] has work.
    pub fn descriptor(&self) -> Option<RawFd> {
        self.watch.descriptor()
    }

    /// Acts on the changes that the kernel has reported.
    pub fn follow_changes(&mut self, groups: &mut GroupSet, state: &mut RunState) {
        for change in self.watch.receive() {
            match change {
                CgroupChange::Created(name) => self.on_created(groups, state, &name),
                CgroupChange::Removed(name) => self.close_if_removed(groups, state, &name),
                CgroupChange::NoLongerLeaf(name) => self.close_parent(groups, state, &name),
                CgroupChange::LeafAgain(name) => self.on_leaf_again(groups, state, &name),
                CgroupChange::Overflow => {
                    state.note(Note::new(
                        NoteCode::CgroupMissed,
                        "cgroups came and went faster than they could be followed, so some have no row",
                    ));
                    self.scan(groups, state);
                }
            }
        }
    }

    /// Looks for changes that the kernel cannot have reported. Usually there are none to look for.
    pub fn check_unreported(&mut self, groups: &mut GroupSet, state: &mut RunState) {
        if self.needs_scan || !self.watch.is_complete() {
            self.scan(groups, state);
        }
    }

    fn scan(&mut self, groups: &mut GroupSet, state: &mut RunState) {
        self.needs_scan = false;

        let chosen = self.watch.scan();
        let is_chosen: HashSet<&str> = chosen.iter().map(String::as_str).collect();

        let counted: Vec<Arc<str>> = self.counted.keys().cloned().collect();
        for name in counted {
            self.close_if_removed(groups, state, &name);
            if self.is_for_each && !is_chosen.contains(&*name) {
                self.close_parent(groups, state, &name);
            }
        }
        for name in &chosen {
            self.on_created(groups, state, name);
        }
    }

    fn on_created(&mut self, groups: &mut GroupSet, state: &mut RunState, name: &str) {
        self.close_if_removed(groups, state, name);
        if self.directory(name).is_some() {
            return;
        }

        let opened = self.open_directory(name);
        if matches!(opened, Ok(None)) {
            let text = format!("the cgroup {name} came and went before it was noticed");
            state.note(Note::new(NoteCode::CgroupMissed, text));
        }
        self.open_late(groups, state, name, opened, CgroupDir::may_have_run);
    }

    /// What ran below it has been counted there, so only tasks of its own can have been missed.
    fn on_leaf_again(&mut self, groups: &mut GroupSet, state: &mut RunState, name: &str) {
        if self.directory(name).is_some() {
            return;
        }

        let opened = self.open_directory(name);
        if !matches!(opened, Ok(None)) {
            self.open_late(groups, state, name, opened, CgroupDir::may_have_tasks);
        }
    }

    /// Starts counting a cgroup during the run. One that cannot be opened still gets its rows, which
    /// show that they lack it.
    ///
    /// `is_late` is asked once the counters are open. A container's cgroup is created some time
    /// before its first task joins it, so that usually nothing has been missed.
    fn open_late(
        &mut self,
        groups: &mut GroupSet,
        state: &mut RunState,
        name: &str,
        opened: Result<Option<CgroupDir>, OpenError>,
        is_late: fn(&CgroupDir) -> bool,
    ) {
        let directory = opened.unwrap_or_else(|error| {
            groups.note_late_failure(state, error);
            self.needs_scan = true;
            None
        });

        let had_slots = self.counted.contains_key(name);
        let cgroup = self.insert(name, directory);
        groups.cgroup_count = self.counted.len();

        let places = self.places_of(groups, name);
        for &(planned, cpu) in &places {
            let key = key_in(cgroup.number, planned, cpu);
            match cgroup.directory {
                _ if !had_slots => _ = groups.open_during_run(state, planned, cpu, Some(&cgroup)),
                Some(fd) => groups.reopen(state, key, PidArg::Cgroup(fd), GapCause::OpenedLate),
                None => {}
            }
        }

        let directory = self.directory(name);
        if had_slots || directory.is_none_or(is_late) {
            for (planned, cpu) in places {
                groups.open[&key_in(cgroup.number, planned, cpu)]
                    .add_gap(state, GapCause::OpenedLate);
            }
            if directory.is_some() {
                let text = format!(
                    "the cgroup {name} appeared; what it did before it was noticed is missing"
                );
                state.note(Note::new(NoteCode::CgroupAdded, text));
            }
        }

        if cgroup.directory.is_none() {
            self.retire_if_for_each(groups, state, &cgroup);
        }
    }

    /// Keeps the last counts of `name` if the directory that is open is no longer that cgroup.
    fn close_if_removed(&mut self, groups: &mut GroupSet, state: &mut RunState, name: &str) {
        let (Some(cgroup), Some(directory)) = (self.handle(name), self.directory(name)) else {
            return;
        };
        if self.watch.hierarchy().inode(name) == Some(directory.inode) {
            return;
        }

        let text = format!("the cgroup {name} was removed");
        state.note(Note::new(NoteCode::CgroupRemoved, text));
        self.close(groups, state, &cgroup);
        self.retire_if_for_each(groups, state, &cgroup);
    }

    /// Ends the rows of a cgroup that has got a child, which is counted in its place.
    ///
    /// A pod's cgroup comes just before its containers', and has then counted nothing.
    fn close_parent(&mut self, groups: &mut GroupSet, state: &mut RunState, name: &str) {
        let Some(cgroup) = self.handle(name) else {
            return;
        };
        let is_cut_short = self.directory(name).is_some_and(CgroupDir::may_have_run);
        self.close(groups, state, &cgroup);

        for (planned, cpu) in self.places_of(groups, name) {
            let group = &groups.open[&key_in(cgroup.number, planned, cpu)];
            if is_cut_short {
                group.add_gap(state, GapCause::NoLongerLeaf);
            }
            // From here on it is not counted, so a zero must not pass for idleness.
            for slot in group.slots() {
                state.table.reading_mut(slot).pauses += 1;
            }
        }
        if is_cut_short {
            let text = format!("the cgroup {name} has got a child, which is counted in its place");
            state.note(Note::new(NoteCode::CgroupNoLongerLeaf, text));
        }
        self.retire_if_for_each(groups, state, &cgroup);
    }

    fn close(&mut self, groups: &mut GroupSet, state: &mut RunState, cgroup: &CgroupHandle) {
        for (planned, cpu) in self.places_of(groups, &cgroup.name) {
            let key = key_in(cgroup.number, planned, cpu);
            // No later read would record that it has been lost since the last.
            if let Some(cause) = groups.open[&key].cause_of_loss() {
                groups.open[&key].add_gap(state, cause);
            }
            groups.close(state, key, GroupState::Removed);
        }
        self.insert(&cgroup.name, None);
    }

    fn retire_if_for_each(
        &mut self,
        groups: &mut GroupSet,
        state: &mut RunState,
        cgroup: &CgroupHandle,
    ) {
        if !self.is_for_each {
            return;
        }

        for (planned, cpu) in self.places_of(groups, &cgroup.name) {
            groups.retire(state, key_in(cgroup.number, planned, cpu));
        }
        self.counted.remove(&cgroup.name);
    }

    /// Each planned group that is opened in the cgroup `name`, with each of its CPUs.
    fn places_of(&self, groups: &GroupSet, name: &str) -> Vec<(usize, Cpu)> {
        let mut places = Vec::new();
        for (index, planned) in groups.planned_groups.iter().enumerate() {
            if let Placement::Cpus(cpus) = &planned.placement
                && (self.plan.is_in_each_cgroup(planned) || planned.cgroup.as_deref() == Some(name))
            {
                places.extend(cpus.iter().map(|cpu| (index, cpu)));
            }
        }
        places
    }

    /// Returns `None` if the cgroup does not exist.
    fn open_directory(&self, name: &str) -> Result<Option<CgroupDir>, OpenError> {
        let error = match self.watch.hierarchy().open(name) {
            Ok(directory) => return Ok(Some(directory)),
            Err(error) => error,
        };

        match error.raw_os_error() {
            Some(libc::ENOENT | libc::ENODEV) => Ok(None),
            Some(libc::EMFILE) => Err(OpenError::OutOfDescriptors),
            _ => Err(Diagnostic::new(format!("cannot open the cgroup {name}: {error}")).into()),
        }
    }

    /// Sets the directory of `name`, which keeps its number if it has one.
    fn insert(&mut self, name: &str, directory: Option<CgroupDir>) -> CgroupHandle {
        let name: Arc<str> = name.into();
        let cgroup = self.counted.entry(name.clone()).or_insert(CountedCgroup {
            number: CgroupNumber(self.next_number),
            directory: None,
        });
        self.next_number += 1;

        cgroup.directory = directory;
        cgroup.handle(name)
    }

    fn directory(&self, name: &str) -> Option<&CgroupDir> {
        self.counted.get(name)?.directory.as_ref()
    }

    fn handle(&self, name: &str) -> Option<CgroupHandle> {
        let (name, cgroup) = self.counted.get_key_value(name)?;
        Some(cgroup.handle(name.clone()))
    }
}

impl Drop for CgroupSet<'_> {
    fn drop(&mut self) {
        close_in_background(self.watch.take_descriptor().into_iter().collect());
    }
}

impl CountedCgroup {
    fn handle(&self, name: Arc<str>) -> CgroupHandle {
        let directory = self.directory.as_ref();
        CgroupHandle {
            number: self.number,
            name,
            directory: directory.map(|directory| directory.file.as_raw_fd()),
        }
    }
}

fn key_in(cgroup: CgroupNumber, planned: usize, cpu: Cpu) -> GroupPlace {
    GroupPlace {
        cpu: Some(cpu),
        cgroup: Some(cgroup),
        thread: None,
        planned,
    }
}
