//! Learns from inotify(7) when chosen cgroups are created and removed, so that nothing has to poll.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::cgroup_choice::CgroupMatcher;
use super::cgroup_leaves::MatchingCgroups;
use super::cgroups::Cgroups;

/// A change among the chosen cgroups. By the time it is read, it may have been undone.
pub enum CgroupChange {
    /// The cgroup of this name was created.
    Created(String),
    /// The cgroup of this name was removed.
    Removed(String),
    /// A match was created below this cgroup, and only the innermost are chosen.
    NoLongerLeaf(String),
    /// The last match below this cgroup was removed, and the innermost are chosen.
    LeafAgain(String),
    /// The kernel's queue overflowed, so changes are missing.
    Overflow,
}

/// Watches every directory that could hold a chosen cgroup.
pub struct CgroupWatch {
    matcher: CgroupMatcher,
    /// As of the last change that was received.
    matching: MatchingCgroups,
    watches: DirectoryWatches,
}

impl CgroupWatch {
    /// A watch that covers nothing until the first [`Self::scan`].
    pub fn new(matcher: CgroupMatcher) -> Self {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        let watches = DirectoryWatches {
            is_complete: inotify.is_some(),
            inotify,
            paths: HashMap::new(),
            numbers: HashMap::new(),
        };
        Self {
            matcher,
            matching: MatchingCgroups::default(),
            watches,
        }
    }

    /// The hierarchy that is watched.
    pub fn hierarchy(&self) -> &Cgroups {
        self.matcher.hierarchy()
    }

    /// Returns the chosen cgroups that exist now. Later changes come from [`Self::receive`].
    pub fn scan(&mut self) -> Vec<String> {
        // After an overflow, nothing else tells of the directories that were removed.
        let watched = self.watches.numbers.keys();
        let gone: Vec<PathBuf> = watched.filter(|path| !path.exists()).cloned().collect();
        for directory in gone {
            self.watches.remove(&directory);
        }

        // A directory cannot be listed while no descriptor is free, so what is known is kept.
        let found = self
            .matcher
            .find_matches(|directory| self.watches.add(directory));
        let known = self.matching.iter().filter(|path| path.exists());
        self.matching = known.chain(found.iter()).map(Path::to_owned).collect();

        self.matcher.chosen_among(&self.matching)
    }

    /// Whether every change is reported. If the kernel had no watch to spare, the caller must
    /// [`Self::scan`] now and then.
    pub fn is_complete(&self) -> bool {
        self.watches.is_complete
    }

    /// The descriptor that is readable when there is something to receive.
    pub fn descriptor(&self) -> Option<RawFd> {
        self.watches.inotify.as_ref().map(AsRawFd::as_raw_fd)
    }

    /// Gives up the descriptor, whose close waits some 10 ms (`fsnotify_wait_marks_destroyed`).
    pub fn take_descriptor(&mut self) -> Option<OwnedFd> {
        self.watches.inotify.take()
    }

    /// Returns the changes since the last call, in order.
    pub fn receive(&mut self) -> Vec<CgroupChange> {
        let mut changes = Vec::new();
        for (flags, path) in self.watches.read() {
            if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                changes.push(CgroupChange::Overflow);
            } else if flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
                self.on_created(&path, &mut changes);
            } else {
                self.on_removed(&path, &mut changes);
            }
        }
        changes
    }

    /// Reports a new `directory`, and watches it.
    ///
    /// Children that were created before the new directory had a watch are found by listing it.
    fn on_created(&mut self, directory: &Path, changes: &mut Vec<CgroupChange>) {
        let add_watch = |directory: &Path| self.watches.add(directory);
        let created = self.matcher.find_matches_from(directory, add_watch);
        let leaves_only = self.matcher.takes_only_leaves();

        // The parent ends first, so that nothing is counted in both.
        if leaves_only
            && !created.is_empty()
            && let Some(parent) = self.matching.parent_of(directory)
        {
            self.report(parent, CgroupChange::NoLongerLeaf, changes);
        }

        for path in &created {
            self.matching.insert(path.clone());
        }
        for path in &created {
            if !leaves_only || self.matching.is_leaf(path) {
                self.report(path, CgroupChange::Created, changes);
            } else {
                self.report(path, CgroupChange::NoLongerLeaf, changes);
            }
        }
    }

    /// Reports that `directory` is gone.
    ///
    /// Version 1 can rename a cgroup that has children, so a whole tree may go at once.
    fn on_removed(&mut self, directory: &Path, changes: &mut Vec<CgroupChange>) {
        self.watches.remove(directory);
        let removed = self.matching.remove_tree(directory);
        for path in &removed {
            self.report(path, CgroupChange::Removed, changes);
        }

        if self.matcher.takes_only_leaves()
            && !removed.is_empty()
            && let Some(parent) = self.matching.parent_of(directory)
            && self.matching.is_leaf(parent)
        {
            self.report(parent, CgroupChange::LeafAgain, changes);
        }
    }

    fn report(
        &self,
        path: &Path,
        change: fn(String) -> CgroupChange,
        changes: &mut Vec<CgroupChange>,
    ) {
        changes.extend(self.matcher.names_at(path).into_iter().map(change));
    }
}

/// An inotify instance, and the directory behind each of its watch descriptors.
struct DirectoryWatches {
    inotify: Option<OwnedFd>,
    paths: HashMap<i32, PathBuf>,
    numbers: HashMap<PathBuf, i32>,
    /// No watch has been refused.
    is_complete: bool,
}

impl DirectoryWatches {
    fn add(&mut self, directory: &Path) {
        let Some(inotify) = &self.inotify else {
            return;
        };

        let events = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        match inotify::add_watch(inotify, directory, events) {
            Ok(number) => {
                self.paths.insert(number, directory.to_owned());

                // A directory that was created again has a new inode, and so a new watch.
                if let Some(old) = self.numbers.insert(directory.to_owned(), number)
                    && old != number
                {
                    self.paths.remove(&old);
                    let _ = inotify::remove_watch(inotify, old);
                }
            }
            // It has been removed again, which its parent's watch reports.
            Err(Errno::NOENT | Errno::NODEV) => {}
            Err(_) => self.is_complete = false,
        }
    }

    /// Stops watching `directory`.
    ///
    /// A watch would keep the inode of a removed cgroup alive for as long as the run lasts.
    fn remove(&mut self, directory: &Path) {
        if let Some(inotify) = &self.inotify
            && let Some(number) = self.numbers.remove(directory)
        {
            self.paths.remove(&number);
            let _ = inotify::remove_watch(inotify, number);
        }
    }

    /// The queued events about subdirectories, each with the subdirectory's path.
    fn read(&self) -> Vec<(ReadFlags, PathBuf)> {
        let mut events = Vec::new();
        let Some(inotify) = &self.inotify else {
            return events;
        };

        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = reader.next() {
            let flags = event.events();
            if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                events.push((flags, PathBuf::new()));
            } else if flags.contains(ReadFlags::ISDIR)
                && let Some(parent) = self.paths.get(&event.wd())
                && let Some(name) = event.file_name()
            {
                events.push((flags, parent.join(OsStr::from_bytes(name.to_bytes()))));
            }
        }
        events
    }
}
