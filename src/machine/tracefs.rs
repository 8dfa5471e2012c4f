//! Tracepoints, from wherever tracefs can be reached.

use std::io::ErrorKind;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};

use super::{Machine, Roots, read_text, subdirectories, unreadable};
use crate::diag::{Diagnostic, Result};

pub struct Tracefs {
    root: PathBuf,
    _private_mount: Option<OwnedFd>,
}

impl Tracefs {
    pub(super) fn find(machine: &Machine) -> Result<Self> {
        let usual = machine.sys("kernel/tracing");
        let mounted_at = |root: PathBuf| {
            root.join("events").metadata().map(|_| Self {
                root,
                _private_mount: None,
            })
        };
        let is_forbidden = match mounted_at(usual.clone()) {
            Ok(tracefs) => return Ok(tracefs),
            Err(error) => error.kind() == ErrorKind::PermissionDenied,
        };
        let is_this_machine = machine.roots.sysfs == Roots::default().sysfs;
        if let Some(mount) = is_this_machine.then(mount_privately).and_then(Result::ok) {
            let root = PathBuf::from(format!("/proc/self/fd/{}", mount.as_raw_fd()));
            return Ok(Self {
                root,
                _private_mount: Some(mount),
            });
        }
        // This comes last, because looking there makes the kernel mount it for good.
        mounted_at(machine.sys("kernel/debug/tracing")).map_err(|_| {
            match is_forbidden {
            true => forbidden_error(&usual),
            false => Diagnostic::new("tracepoints need tracefs, which is not mounted").hint(format!(
                "run as root, or mount it: sudo mount -t tracefs -o mode=750,gid=$(id -g) nodev {}",
                usual.display()
            )),
        }
        })
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn systems(&self) -> Vec<String> {
        subdirectories(&self.file("events")).unwrap_or_default()
    }

    pub fn events(&self, system: &str) -> Vec<String> {
        subdirectories(&self.file("events").join(system)).unwrap_or_default()
    }

    /// Every `system:event`.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let within = |system: String| {
            self.events(&system)
                .into_iter()
                .map(move |event| format!("{system}:{event}"))
        };
        self.systems().into_iter().flat_map(within)
    }

    pub fn program_probes(&self) -> ProgramProbes {
        ProgramProbes(match read_text(&self.file("uprobe_events")) {
            Ok(probes) => Some(probes),
            Err(error) => (error.kind() == ErrorKind::NotFound).then(String::new),
        })
    }

    pub fn id(&self, system: &str, event: &str) -> Result<Option<u64>> {
        let path = self.file(&format!("events/{system}/{event}/id"));
        match read_text(&path) {
            Ok(id) => Ok(id.parse().ok()),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Err(forbidden_error(&self.root))
            }
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename
                ) =>
            {
                Ok(None)
            }
            Err(error) => Err(unreadable(&path, &error)),
        }
    }
}

/// The probes that are set in programs; `None` if they cannot be read.
pub struct ProgramProbes(Option<String>);

impl ProgramProbes {
    /// `spec` starts with `system:event`. False if in doubt.
    pub fn fires_only_in_kernel(&self, spec: &str) -> bool {
        let mut parts = spec.split([':', '/']);
        let (Some(system), Some(event)) = (parts.next(), parts.next()) else {
            return false;
        };
        !["syscalls", "user_events"].contains(&system)
            && self
                .0
                .as_ref()
                .is_some_and(|probes| !probes.contains(&format!(":{system}/{event} ")))
    }
}

fn forbidden_error(root: &Path) -> Diagnostic {
    let root = root.display();
    Diagnostic::new(format!(
        "this user may not read tracefs ({root}), which tracepoints need"
    ))
    .hint(format!(
        "run as root, or open it to your group: sudo mount -o remount,mode=750,gid=$(id -g) {root}"
    ))
}

/// A mount that is attached nowhere and vanishes with its descriptor.
fn mount_privately() -> rustix::io::Result<OwnedFd> {
    let context = fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_create(&context)?;
    fsmount(
        &context,
        FsMountFlags::FSMOUNT_CLOEXEC,
        MountAttrFlags::empty(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probes_in_programs_and_system_calls_fire_in_user_mode() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(
            folder.path().join("uprobe_events"),
            "p:probe_app/start /bin/app:0x10\n",
        )
        .unwrap();
        let probes = Tracefs {
            root: folder.path().to_owned(),
            _private_mount: None,
        }
        .program_probes();
        let specs = [
            "sched:sched_switch:u",
            "probe_app:sta",
            "probe_app:start:u",
            "syscalls:sys_enter_read",
            "2",
        ];
        assert_eq!(
            specs.map(|spec| probes.fires_only_in_kernel(spec)),
            [true, true, false, false, false]
        );
    }
}
