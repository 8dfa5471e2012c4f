//! The cgroups that are counted: their ids and open folders, and those that come and go during a run.

use std::collections::HashSet;
use std::os::fd::AsRawFd;

use super::Counters;
use super::opener::OpenError;
use super::places::Where;
use super::post::GroupState;
use super::{Cgroup, CgroupId};
use crate::diag::Diagnostic;
use crate::machine::{CgroupDir, CgroupWatch, Cgroups};
use crate::stream::{Note, NoteCode};
use crate::sys::PidArg;

impl Counters<'_> {
    /// Those of `--for-each-cgroup` that exist now.
    pub(super) fn open_chosen_cgroups(&mut self) -> Result<(), OpenError> {
        let (Some(choice), Some(hierarchy)) = (&self.plan.each_cgroup, &self.hierarchy) else {
            return Ok(());
        };
        for name in choice.present(hierarchy) {
            if let Some(folder) = self.open_cgroup(&name)? {
                self.assign_cgroup(CgroupId(self.folders.len()), name, folder);
            }
        }
        Ok(())
    }

    pub(super) fn cgroups_of(&mut self, bundle: usize) -> Result<Vec<Option<CgroupId>>, OpenError> {
        Ok(match self.bundles[bundle].cgroup.clone() {
            Some(name) => vec![Some(self.cgroup(&name)?)],
            None if self.plan.each_cgroup.is_some() => self.all_cgroups().map(Some).collect(),
            None => vec![None],
        })
    }

    fn cgroup(&mut self, name: &str) -> Result<CgroupId, OpenError> {
        if let Some(&known) = self.cgroup_ids.get(name) {
            return Ok(known);
        }
        let removed = || {
            OpenError::Fatal(Diagnostic::new(format!(
                "the cgroup {name} has been removed"
            )))
        };
        let folder = self.open_cgroup(name)?.ok_or_else(removed)?;
        let id = CgroupId(self.folders.len());
        self.assign_cgroup(id, name.to_owned(), folder);
        Ok(id)
    }

    /// `None` if it has been removed since it was listed.
    fn open_cgroup(&self, name: &str) -> Result<Option<CgroupDir>, OpenError> {
        match self.hierarchy.as_ref().ok_or(OpenError::Gone)?.open(name) {
            Ok(folder) => Ok(Some(folder)),
            Err(error) => match error.raw_os_error() {
                Some(libc::ENOENT | libc::ENODEV) => Ok(None),
                Some(libc::EMFILE) => Err(OpenError::OutOfDescriptors),
                _ => Err(OpenError::Fatal(Diagnostic::new(format!(
                    "cannot open the cgroup {name}: {error}"
                )))),
            },
        }
    }

    /// `id` is the next free one, or that of a removed cgroup.
    fn assign_cgroup(&mut self, id: CgroupId, name: String, folder: CgroupDir) {
        if id.0 == self.folders.len() {
            self.folders.push(None);
            self.cgroups.push(Cgroup { name: name.clone() });
        }
        self.cgroup_ids.remove(&self.cgroups[id.0].name);
        self.cgroup_ids.insert(name.clone(), id);
        (self.folders[id.0], self.cgroups[id.0]) = (Some(folder), Cgroup { name });
    }

    pub(super) fn cgroup_site(&self, cgroup: CgroupId) -> Option<PidArg> {
        self.folders[cgroup.0]
            .as_ref()
            .map(|open| PidArg::Cgroup(open.folder.as_raw_fd()))
    }

    fn all_cgroups(&self) -> impl Iterator<Item = CgroupId> + use<> {
        (0..self.folders.len()).map(CgroupId)
    }

    fn posts_by_cgroup(&self) -> Vec<Vec<usize>> {
        let mut posts = vec![Vec::new(); self.folders.len()];
        for (index, post) in self.posts.iter().enumerate() {
            post.cgroup
                .into_iter()
                .for_each(|cgroup| posts[cgroup.0].push(index));
        }
        posts
    }

    /// True if any has come or gone. With `reuse`, a new one may take the slots of a removed one.
    pub(super) fn follow_cgroups(&mut self, reuse: bool) -> Result<bool, OpenError> {
        let Some(hierarchy) = self.hierarchy.clone() else {
            return Ok(false);
        };
        let reborn = self
            .cgroup_watch
            .as_mut()
            .map(CgroupWatch::settle)
            .unwrap_or_default();
        self.watch_cgroups();
        let posts = self.posts_by_cgroup();
        // Only those removed before this round can have had their last counts reported.
        let is_reported =
            |id: &CgroupId| posts[id.0].iter().all(|&index| !self.posts[index].was_on);
        let mut vacant = Vec::from_iter(
            self.all_cgroups()
                .filter(|id| self.folders[id.0].is_none() && is_reported(id)),
        );
        let mut changed = self.retire_removed(&hierarchy, &posts);
        let present = match &self.plan.each_cgroup {
            Some(choice) => choice.present(&hierarchy),
            None => self
                .bundles
                .iter()
                .filter_map(|bundle| bundle.cgroup.clone())
                .collect(),
        };
        let names: HashSet<&String> = present.iter().collect();
        let may_reuse = reuse && self.plan.each_cgroup.is_some();
        vacant.retain(|id| may_reuse && !names.contains(&self.cgroups[id.0].name));
        for name in present {
            let known = self.cgroup_ids.get(&name).copied();
            if known.is_some_and(|id| self.folders[id.0].is_some()) {
                continue;
            }
            let Some(folder) = self.open_cgroup(&name)? else {
                continue;
            };
            self.notes.push(Note::new(
                NoteCode::CgroupAdded,
                format!("the cgroup {name} appeared; what it did before it was noticed is missing"),
            ));
            changed = true;
            match known.or_else(|| vacant.pop()) {
                Some(id) => {
                    self.assign_cgroup(id, name, folder);
                    posts[id.0].iter().for_each(|&index| self.reopen(index));
                }
                None => self.add_cgroup(name, folder),
            }
        }
        for name in reborn {
            if let Some(id) = self
                .cgroup_ids
                .get(&name)
                .filter(|id| self.folders[id.0].is_none())
            {
                posts[id.0]
                    .iter()
                    .for_each(|&index| self.posts[index].has_gap |= self.on);
                let note = Note::new(
                    NoteCode::CgroupMissed,
                    format!("the cgroup {name} came and went before it was noticed"),
                );
                self.notes.extend(self.on.then_some(note));
            }
        }
        if changed {
            self.cgroup_watch
                .iter_mut()
                .for_each(CgroupWatch::expect_new_names);
            self.watch_cgroups();
        }
        Ok(changed)
    }

    pub(super) fn watch_cgroups(&mut self) {
        if let (Some(watch), Some(hierarchy)) = (&mut self.cgroup_watch, &self.hierarchy) {
            watch.cover(hierarchy, self.cgroup_ids.keys());
        }
    }

    /// Reads [`Self::news`]. True if a cgroup that has rows was made again, and so goes uncounted
    /// until the next upkeep.
    pub fn take_news(&mut self) -> bool {
        self.cgroup_watch.as_mut().is_some_and(CgroupWatch::receive)
    }

    /// True if there were any. A new cgroup of the same name has another inode.
    fn retire_removed(&mut self, hierarchy: &Cgroups, posts_by_cgroup: &[Vec<usize>]) -> bool {
        let mut any = false;
        for (id, posts) in posts_by_cgroup.iter().enumerate() {
            let name = &self.cgroups[id].name;
            if self.folders[id]
                .as_ref()
                .is_none_or(|folder| hierarchy.inode(name) == Some(folder.inode))
            {
                continue;
            }
            self.notes.push(Note::new(
                NoteCode::CgroupRemoved,
                format!("the cgroup {name} was removed"),
            ));
            posts
                .iter()
                .for_each(|&index| self.give_up(index, GroupState::Retired));
            self.folders[id] = None;
            any = true;
        }
        any
    }

    fn add_cgroup(&mut self, name: String, folder: CgroupDir) {
        let cgroup = CgroupId(self.folders.len());
        self.assign_cgroup(cgroup, name, folder);
        for bundle in 0..self.bundles.len() {
            for cpu in self.bundles[bundle]
                .placement
                .cpus()
                .cloned()
                .unwrap_or_default()
                .iter()
            {
                self.add_late_post(
                    bundle,
                    Where {
                        cpu: Some(cpu),
                        thread: None,
                        cgroup: Some(cgroup),
                    },
                );
            }
        }
    }
}
