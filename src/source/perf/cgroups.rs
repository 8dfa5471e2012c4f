//! The cgroups that are counted, and what happens when they are created and removed during a run.

use std::collections::HashMap;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;

use super::group::GroupState;
use super::group_set::{CgroupHandle, CgroupNumber, GroupPlace, GroupSet};
use super::opener::OpenError;
use crate::cpus::Cpu;
use crate::diag::{Diagnostic, Result};
use crate::machine::{CgroupChange, CgroupChoice, CgroupDir, CgroupWatch, Cgroups};
use crate::plan::{Group, Placement};
use crate::source::{RunContext, RunState};
use crate::stream::{GapCause, Note, NoteCode};
use crate::sys::{PidArg, close_in_background};

/// The cgroups of `-G` or of `--for-each-cgroup`.
pub(super) struct CgroupSet {
    watch: CgroupWatch,
    /// With `--for-each-cgroup`, every group is opened in every cgroup, and a cgroup's slots end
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

impl CgroupSet {
    /// Returns `None` if nothing is counted by cgroup.
    pub fn new(context: RunContext, specs: &[Group]) -> Result<Option<Self>> {
        let named: Vec<&String> = specs.iter().flat_map(|spec| &spec.cgroup).collect();
        let choice = match &context.plan.each_cgroup {
            Some(choice) => choice.clone(),
            None if named.is_empty() => return Ok(None),
            None => CgroupChoice::named(named),
        };

        let hierarchy = Cgroups::find(context.machine)?;
        Ok(Some(Self {
            watch: CgroupWatch::new(choice.matcher(&hierarchy)?),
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

        for name in groups.specs.iter().flat_map(|spec| &spec.cgroup) {
            if !self.counted.contains_key(name.as_str()) {
                return Err(Diagnostic::new(format!("the cgroup {name} has been removed")).into());
            }
        }
        Ok(())
    }

    /// The cgroups in which `spec` is opened, oldest first, or `None` if it is not opened in any.
    pub fn cgroups_of(&self, spec: &Group) -> Option<Vec<CgroupHandle>> {
        let mut handles: Vec<CgroupHandle> = match &spec.cgroup {
            Some(name) => self.handle(name).into_iter().collect(),
            None if self.is_for_each => {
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

        let counted: Vec<Arc<str>> = self.counted.keys().cloned().collect();
        for name in counted {
            self.close_if_removed(groups, state, &name);
        }
        for name in self.watch.scan() {
            self.on_created(groups, state, &name);
        }
    }

    fn on_created(&mut self, groups: &mut GroupSet, state: &mut RunState, name: &str) {
        self.close_if_removed(groups, state, name);
        if self.directory(name).is_some() {
            return;
        }

        // A cgroup that cannot be opened still gets its rows, which show that they lack it.
        let directory = match self.open_directory(name) {
            Ok(Some(directory)) => {
                let text = format!(
                    "the cgroup {name} appeared; what it did before it was noticed is missing"
                );
                state.note(Note::new(NoteCode::CgroupAdded, text));
                Some(directory)
            }
            Ok(None) => {
                let text = format!("the cgroup {name} came and went before it was noticed");
                state.note(Note::new(NoteCode::CgroupMissed, text));
                None
            }
            Err(error) => {
                groups.note_late_failure(state, error);
                self.needs_scan = true;
                None
            }
        };

        let had_slots = self.counted.contains_key(name);
        let cgroup = self.insert(name, directory);
        groups.cgroup_count = self.counted.len();
        for (spec, cpu) in self.places_of(groups, name) {
            let key = key_in(cgroup.number, spec, cpu);
            match cgroup.directory {
                _ if !had_slots => groups.open_late(state, spec, cpu, Some(&cgroup)),
                Some(fd) => groups.reopen(state, key, PidArg::Cgroup(fd), GapCause::OpenedLate),
                None => groups.open[&key].add_gap(state, GapCause::OpenedLate),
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
        for (spec, cpu) in self.places_of(groups, name) {
            groups.close(state, key_in(cgroup.number, spec, cpu), GroupState::Removed);
        }

        self.insert(name, None);
        self.retire_if_for_each(groups, state, &cgroup);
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

        for (spec, cpu) in self.places_of(groups, &cgroup.name) {
            groups.retire(state, key_in(cgroup.number, spec, cpu));
        }
        self.counted.remove(&cgroup.name);
    }

    /// Each spec that is opened in the cgroup `name`, with each of its CPUs.
    fn places_of(&self, groups: &GroupSet, name: &str) -> Vec<(usize, Cpu)> {
        let mut places = Vec::new();
        for (index, spec) in groups.specs.iter().enumerate() {
            if let Placement::Cpus(cpus) = &spec.placement
                && (self.is_for_each || spec.cgroup.as_deref() == Some(name))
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

impl Drop for CgroupSet {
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

fn key_in(cgroup: CgroupNumber, spec: usize, cpu: Cpu) -> GroupPlace {
    GroupPlace {
        cpu: Some(cpu),
        cgroup: Some(cgroup),
        thread: None,
        spec,
    }
}
