//! The cgroup hierarchy that perf events follow: version 1's `perf_event` if that is mounted, and
//! otherwise version 2. See cgroups(7).

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, openat, statfs};

use super::{Machine, read_text};
use crate::diag::{Diagnostic, Result};

/// A mounted cgroup hierarchy. A cgroup's name is its path below the root, and the root's is `/`.
#[derive(Clone, Debug)]
pub struct Cgroups {
    /// The mount point, or the directory of `--cgroup-root`.
    pub root: PathBuf,
}

/// An open cgroup.
pub struct CgroupDir {
    /// The descriptor that perf_event_open(2) takes with `PERF_FLAG_PID_CGROUP`.
    pub file: File,
    /// A cgroup that is removed and created again under its name gets another inode.
    pub inode: u64,
}

impl CgroupDir {
    /// Whether it or a cgroup below it may have tasks. Version 1 cannot tell.
    pub fn may_have_tasks(&self) -> bool {
        !self.has_line("cgroup.events", "populated 0")
    }

    /// Whether a task may ever have run in it or below it. Version 1 cannot tell.
    ///
    /// A running task's time is not accounted yet (`update_curr`), so tasks are looked for first.
    pub fn may_have_run(&self) -> bool {
        self.may_have_tasks() || !self.has_line("cpu.stat", "usage_usec 0")
    }

    fn has_line(&self, file_name: &str, wanted: &str) -> bool {
        let mut text = String::new();
        openat(&self.file, file_name, OFlags::CLOEXEC, Mode::empty())
            .is_ok_and(|file| File::from(file).read_to_string(&mut text).is_ok())
            && text.lines().any(|line| line == wanted)
    }
}

impl Cgroups {
    /// The tree below `root`, which is any directory of a hierarchy. Without one, see [`Self::find`].
    pub fn at(root: Option<&Path>, machine: &Machine) -> Result<Self> {
        let Some(typed) = root else {
            return Self::find(machine);
        };
        let refusal = |cause: &dyn std::fmt::Display| {
            Diagnostic::new(format!("--cgroup-root {}: {cause}", typed.display()))
        };

        let root = typed.canonicalize().map_err(|error| refusal(&error))?;
        if !root.is_dir() {
            return Err(refusal(&"it is no directory"));
        }
        // A copy of another machine's files is on an ordinary file system.
        if !machine.is_local() {
            return Ok(Self { root });
        }

        // With version 1, /sys/fs/cgroup is a tmpfs that has a mount for each hierarchy.
        let candidates = [root.clone(), root.join("perf_event"), root.join("unified")];
        match candidates.into_iter().find(|path| is_in_cgroupfs(path)) {
            Some(root) => Ok(Self { root }),
            None => Err(refusal(&"it is not in a cgroup file system")
                .hint("`findmnt -t cgroup,cgroup2` lists those that are mounted")),
        }
    }

    /// Whether its root is the kernel's root cgroup, to which kernfs gives the first inode.
    pub fn is_whole_hierarchy(&self) -> bool {
        rustix::fs::stat(&self.root).is_ok_and(|root| root.st_ino == 1)
    }

    /// Finds the hierarchy in the mount table.
    pub fn find(machine: &Machine) -> Result<Self> {
        let mounts = read_text(&machine.proc("mounts")).unwrap_or_default();

        let mut version_2 = None;
        for line in mounts.lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                [_, path, "cgroup", options, ..]
                    if options.split(',').any(|option| option == "perf_event") =>
                {
                    return Ok(Self::mounted_at(path));
                }
                [_, path, "cgroup2", ..] => version_2 = version_2.or(Some(path)),
                _ => {}
            }
        }

        version_2.map(Self::mounted_at).ok_or_else(|| {
            Diagnostic::new("no cgroup hierarchy is mounted")
                .hint("sudo mount -t cgroup2 none /sys/fs/cgroup")
        })
    }

    /// `field` is a path in the mount table, where `seq_path_root` has escaped four characters.
    fn mounted_at(field: &str) -> Self {
        let path = field
            .replace(r"\040", " ")
            .replace(r"\011", "\t")
            .replace(r"\012", "\n")
            .replace(r"\134", r"\");
        Self { root: path.into() }
    }

    /// The directory of the cgroup `name`, which may also be a whole path.
    pub fn path(&self, name: &str) -> PathBuf {
        let relative = Path::new(name).strip_prefix(&self.root).ok();
        let name = relative.and_then(Path::to_str).unwrap_or(name);

        let mut path = self.root.clone();
        for part in name.split('/').filter(|part| !part.is_empty()) {
            // systemd's names hold a literal `\x2d`, so an escape is tried second.
            let mut file_name = OsString::from(part);
            if part.contains(r"\x") && !path.join(part).exists() {
                let children = children(&path);
                let escaped = children.into_iter().find(|child| escape(child) == part);
                file_name = escaped.unwrap_or(file_name);
            }
            path.push(file_name);
        }
        path
    }

    /// The name of the cgroup whose directory is `path`.
    pub fn name(&self, path: &Path) -> String {
        let relative = path.strip_prefix(&self.root).unwrap_or(path);
        let parts: Vec<String> = relative.iter().map(escape).collect();
        if parts.is_empty() {
            return "/".to_owned();
        }
        parts.join("/")
    }

    /// The inode of the cgroup `name`, if it exists.
    pub fn inode(&self, name: &str) -> Option<u64> {
        let metadata = self.path(name).metadata().ok()?;
        metadata.is_dir().then(|| metadata.ino())
    }

    /// Opens the cgroup `name`.
    pub fn open(&self, name: &str) -> std::io::Result<CgroupDir> {
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_DIRECTORY)
            .open(self.path(name))?;

        Ok(CgroupDir {
            inode: file.metadata()?.ino(),
            file,
        })
    }

    /// Fails, with the nearest names, unless the cgroup `name` exists.
    pub fn require(&self, name: &str) -> Result<()> {
        // It could leave the hierarchy, and a walk of the tree would never come upon it.
        if name.split('/').any(|part| part == "..") {
            let message = format!("the name of a cgroup cannot hold `..`, as `{name}` does");
            return Err(Diagnostic::new(message));
        }
        if self.inode(name).is_some() {
            return Ok(());
        }

        let root = self.root.display();
        let all = walk(&self.root, |_| true);
        Err(
            Diagnostic::new(format!("there is no cgroup `{name}` under {root}"))
                .suggest(name, all.iter().map(|path| self.name(path))),
        )
    }
}

fn is_in_cgroupfs(path: &Path) -> bool {
    let magic_numbers = [libc::CGROUP_SUPER_MAGIC, libc::CGROUP2_SUPER_MAGIC].map(i128::from);
    statfs(path).is_ok_and(|mount| magic_numbers.contains(&mount.f_type.into()))
}

/// `top` and the directories below it, parents first and in alphabetical order.
///
/// A directory is listed only if `enter` returns true for it.
pub(super) fn walk(top: &Path, mut enter: impl FnMut(&Path) -> bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = vec![top.to_owned()];

    while let Some(directory) = pending.pop() {
        if enter(&directory) {
            let mut children = children(&directory);
            children.sort_unstable();
            pending.extend(children.iter().rev().map(|child| directory.join(child)));
        }
        found.push(directory);
    }
    found
}

fn children(directory: &Path) -> Vec<OsString> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.file_name())
        .collect()
}

/// A file name as text. One that is not UTF-8 gets escapes such as `\xff`, so it can be found again.
fn escape(name: &OsStr) -> String {
    match name.to_str() {
        Some(name) => name.to_owned(),
        None => name.as_bytes().escape_ascii().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_point_may_hold_white_space() {
        assert_eq!(
            Cgroups::mounted_at(r"/a\040b\011c\134040").root,
            Path::new("/a b\tc\\040")
        );
    }

    #[test]
    fn a_name_that_climbs_the_tree_is_refused() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("a")).unwrap();
        let cgroups = Cgroups {
            root: root.path().to_owned(),
        };

        assert!(cgroups.require("a").is_ok());
        for name in ["..", "a/../a"] {
            assert!(
                cgroups
                    .require(name)
                    .unwrap_err()
                    .message()
                    .contains("`..`")
            );
        }
    }
}
