//! Has the kernel say when cgroups come or go around those that are counted, so that no reading
//! needs to look for itself.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::Cgroups;

pub struct CgroupWatch {
    /// `None` if the kernel has none to spare, or no more watches.
    inotify: Option<OwnedFd>,
    /// By the number of their watch.
    folders: HashMap<i32, PathBuf>,
    names: HashMap<PathBuf, String>,
    /// Every folder above one of `names` has a watch, if it exists.
    is_covered: bool,
    is_stirred: bool,
    /// Those of `names` that have been made since the watch was last settled.
    reborn: Vec<String>,
}

impl CgroupWatch {
    pub fn new() -> Self {
        let (folders, names, is_covered, is_stirred, reborn) = Default::default();
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Self {
            inotify,
            folders,
            names,
            is_covered,
            is_stirred,
            reborn,
        }
    }

    pub fn descriptor(&self) -> Option<RawFd> {
        self.inotify.as_ref().map(AsRawFd::as_raw_fd)
    }

    /// Closing it waits some 10 ms for a grace period of the kernel.
    pub fn into_descriptor(self) -> Option<OwnedFd> {
        self.inotify.filter(|_| !self.folders.is_empty())
    }

    /// Whether a counted cgroup may have come or gone since the watch was last settled.
    pub fn is_stirred(&self) -> bool {
        self.is_stirred || self.inotify.is_none()
    }

    /// Returns the names that have been made again since the last call.
    pub fn settle(&mut self) -> Vec<String> {
        self.is_stirred = false;
        std::mem::take(&mut self.reborn)
    }

    pub fn expect_new_names(&mut self) {
        self.is_covered = false;
    }

    /// Watches the folders above `names`. It costs nothing while those are as they were.
    pub fn cover<'a>(&mut self, hierarchy: &Cgroups, names: impl Iterator<Item = &'a String>) {
        let Some(inotify) = self.inotify.as_ref().filter(|_| !self.is_covered) else {
            return;
        };
        self.is_covered = true;
        self.names = names
            .map(|name| (hierarchy.path(name), name.clone()))
            .collect();
        let above = self.names.keys().flat_map(|path| path.ancestors().skip(1));
        self.folders.clear();
        for folder in
            HashSet::<_>::from_iter(above.filter(|folder| folder.starts_with(&hierarchy.root)))
        {
            match inotify::add_watch(
                inotify,
                folder,
                WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE,
            ) {
                Ok(number) => _ = self.folders.insert(number, folder.to_owned()),
                Err(Errno::NOENT) => {}
                Err(_) => return self.inotify = None,
            }
        }
    }

    /// Takes in what the kernel has to say. True if a name that is covered has been made again.
    pub fn receive(&mut self) -> bool {
        let Some(inotify) = &self.inotify else {
            return false;
        };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = reader.next() {
            let place = self.folders.get(&event.wd()).zip(event.file_name());
            let path = place.map(|(folder, file)| folder.join(OsStr::from_bytes(file.to_bytes())));
            // Without a path, the kernel has dropped events or a watch.
            if path
                .as_ref()
                .is_none_or(|path| self.names.keys().any(|name| name.starts_with(path)))
            {
                (self.is_stirred, self.is_covered) = (true, false);
            }
            let is_made = event
                .events()
                .intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO);
            self.reborn.extend(
                path.filter(|_| is_made)
                    .and_then(|path| self.names.get(&path).cloned()),
            );
        }
        !self.reborn.is_empty()
    }
}
