//! The cgroup hierarchy that perf events follow: version 1's `perf_event` if mounted, else version 2.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use super::{Machine, read_text};
use crate::diag::{Diagnostic, Result};

#[derive(Clone, Debug)]
pub struct Cgroups {
    pub root: PathBuf,
}

/// An open cgroup. One that is removed and made again under its name is a different one.
pub struct CgroupDir {
    pub folder: File,
    pub inode: u64,
}

fn children(folder: &Path) -> impl Iterator<Item = OsString> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.file_name())
}

/// A name that is not UTF-8 is written with escapes such as `\xff`, so that it can be found again.
fn spelled(name: &OsStr) -> String {
    name.to_str()
        .map_or_else(|| name.as_bytes().escape_ascii().to_string(), str::to_owned)
}

impl Cgroups {
    pub fn find(machine: &Machine) -> Result<Self> {
        let mounts = read_text(&machine.proc("mounts")).unwrap_or_default();
        let mounted = |wanted: fn(&str, &str) -> bool| {
            mounts
                .lines()
                .find_map(|line| match Vec::from_iter(line.split(' '))[..] {
                    [_, path, kind, options, ..] if wanted(kind, options) => {
                        Some(path.replace("\\040", " ").into())
                    }
                    _ => None,
                })
        };
        let root = mounted(|kind, options| {
            kind == "cgroup" && options.split(',').any(|o| o == "perf_event")
        });
        root.or_else(|| mounted(|kind, _| kind == "cgroup2"))
            .map(|root| Self { root })
            .ok_or_else(|| {
                Diagnostic::new("no cgroup hierarchy is mounted")
                    .hint("sudo mount -t cgroup2 none /sys/fs/cgroup")
            })
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        let relative = Path::new(name)
            .strip_prefix(&self.root)
            .ok()
            .and_then(|rest| rest.to_str());
        let parts = relative
            .unwrap_or(name)
            .split('/')
            .filter(|part| !part.is_empty());
        parts.fold(self.root.clone(), |folder, part| {
            let is_spelled = part.contains(r"\x") && !folder.join(part).exists();
            let found = is_spelled
                .then(|| children(&folder).find(|child| spelled(child) == part))
                .flatten();
            folder.join(found.unwrap_or(part.into()))
        })
    }

    pub fn inode(&self, name: &str) -> Option<u64> {
        self.path(name)
            .metadata()
            .ok()
            .filter(|found| found.is_dir())
            .map(|found| found.ino())
    }

    pub fn open(&self, name: &str) -> std::io::Result<CgroupDir> {
        let folder = File::options()
            .read(true)
            .custom_flags(libc::O_DIRECTORY)
            .open(self.path(name))?;
        Ok(CgroupDir {
            inode: folder.metadata()?.ino(),
            folder,
        })
    }

    pub fn require(&self, name: &str) -> Result<()> {
        let missing = || {
            Diagnostic::new(format!(
                "there is no cgroup `{name}` under {}",
                self.root.display()
            ))
        };
        self.inode(name)
            .map(drop)
            .ok_or_else(|| missing().suggest(name, self.all()))
    }

    /// Every cgroup, parents first; the root is `/`.
    fn all(&self) -> Vec<String> {
        let (mut found, mut pending) = (Vec::new(), vec![String::from("/")]);
        while let Some(name) = pending.pop() {
            let mut children =
                Vec::from_iter(children(&self.path(&name)).map(|child| spelled(&child)));
            children.sort_unstable();
            pending.extend(
                children
                    .iter()
                    .rev()
                    .map(|child| format!("{name}/{child}").trim_start_matches('/').to_owned()),
            );
            found.push(name);
        }
        found
    }

    pub fn matching(&self, pattern: &Regex) -> Vec<String> {
        self.all()
            .into_iter()
            .filter(|name| pattern.is_match(name))
            .collect()
    }
}
