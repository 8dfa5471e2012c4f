//! Tracepoints, from wherever tracefs can be reached.

use std::io::ErrorKind;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};

use super::files::unsorted_subdirectories;
use super::{Machine, Roots, read_text, subdirectories, unreadable};
use crate::diag::{Diagnostic, Result};
use crate::text::StringList;

/// The kernel's tracing file system, which lists the tracepoints and their ids.
pub struct Tracefs {
    root: PathBuf,
    _private_mount: Option<PrivateMount>,
}

impl Tracefs {
    pub(super) fn find(machine: &Machine) -> Result<Self> {
        let usual = machine.sys("kernel/tracing");
        let is_forbidden = match Self::mounted_at(&usual) {
            Ok(tracefs) => return Ok(tracefs),
            Err(error) => error.kind() == ErrorKind::PermissionDenied,
        };

        if machine.never_mounts {
            return Err(out_of_reach(&usual, is_forbidden));
        }

        let is_this_machine = machine.roots.sysfs == Roots::default().sysfs;
        if is_this_machine && let Ok(mount) = PrivateMount::new("tracefs") {
            return Ok(Self {
                root: mount.root.clone(),
                _private_mount: Some(mount),
            });
        }

        // This comes last, because looking there mounts tracefs for good (`trace_automount`).
        match Self::mounted_at(&machine.sys("kernel/debug/tracing")) {
            Ok(tracefs) => Ok(tracefs),
            Err(_) if is_forbidden => Err(forbidden(&usual)),
            Err(_) => Err(not_mounted(&usual)),
        }
    }

    fn mounted_at(root: &Path) -> std::io::Result<Self> {
        root.join("events").metadata()?;
        Ok(Self {
            root: root.to_owned(),
            _private_mount: None,
        })
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// The subsystems, such as `sched`, in alphabetical order.
    pub fn systems(&self) -> Vec<String> {
        subdirectories(&self.file("events")).unwrap_or_default()
    }

    /// The events of one subsystem, in alphabetical order.
    pub fn events(&self, system: &str) -> Vec<String> {
        subdirectories(&self.file("events").join(system)).unwrap_or_default()
    }

    /// Like [`Self::events`], but quicker for thousands, and in no order.
    pub fn unsorted_events(&self, system: &str) -> StringList {
        unsorted_subdirectories(&self.file("events").join(system)).unwrap_or_default()
    }

    /// Every tracepoint, as `system:event`.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.systems().into_iter().flat_map(|system| {
            let events = self.events(&system).into_iter();
            events.map(move |event| format!("{system}:{event}"))
        })
    }

    /// The `config` of a tracepoint, or `None` if there is no such tracepoint.
    pub fn id(&self, system: &str, event: &str) -> Result<Option<u64>> {
        let path = self.file(&format!("events/{system}/{event}/id"));
        match read_text(&path) {
            Ok(id) => Ok(id.parse().ok()),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => {
                    Ok(None)
                }
                ErrorKind::PermissionDenied => Err(forbidden(&self.root)),
                _ => Err(unreadable(&path, &error)),
            },
        }
    }

    /// The uprobes that anyone has defined, or `None` if they cannot be read.
    pub fn uprobes(&self) -> Option<UprobeList> {
        match read_text(&self.file("uprobe_events")) {
            Ok(definitions) => Some(UprobeList(definitions)),
            Err(error) if error.kind() == ErrorKind::NotFound => Some(UprobeList(String::new())),
            Err(_) => None,
        }
    }
}

/// The text of `uprobe_events`, with a line `p:SYSTEM/EVENT PATH:OFFSET` for each probe.
pub struct UprobeList(String);

impl UprobeList {
    /// Whether a tracepoint never passes `exclude_kernel`.
    ///
    /// `perf_tp_event_match` judges by the registers that the tracepoint hands it. Only system calls
    /// and uprobes hand it those of user mode; `user_event_perf` does not.
    pub fn fires_only_in_kernel(&self, system: &str, event: &str) -> bool {
        let is_uprobe = self.0.contains(&format!(":{system}/{event} "));
        !is_uprobe && system != "syscalls"
    }
}

/// A file system that is attached nowhere and vanishes with its descriptor; see fsmount(2).
pub(super) struct PrivateMount {
    pub root: PathBuf,
    _descriptor: OwnedFd,
}

impl PrivateMount {
    /// Mounts a file system of the type `name`, which needs `CAP_SYS_ADMIN`.
    pub fn new(name: &str) -> rustix::io::Result<Self> {
        let context = fsopen(name, FsOpenFlags::FSOPEN_CLOEXEC)?;
        fsconfig_create(&context)?;
        let flags = FsMountFlags::FSMOUNT_CLOEXEC;
        let descriptor = fsmount(&context, flags, MountAttrFlags::empty())?;

        Ok(Self {
            root: format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into(),
            _descriptor: descriptor,
        })
    }
}

/// The error for a caller that mounts nothing, which root cannot get round either.
fn out_of_reach(usual: &Path, is_forbidden: bool) -> Diagnostic {
    if is_forbidden {
        return forbidden(usual);
    }

    let usual = usual.display();
    Diagnostic::new(format!(
        "tracepoints need tracefs, which is not mounted at {usual}"
    ))
}

fn not_mounted(usual: &Path) -> Diagnostic {
    Diagnostic::new("tracepoints need tracefs, which is not mounted").hint(format!(
        "run as root, or mount it: sudo mount -t tracefs -o mode=750,gid=$(id -g) nodev {}",
        usual.display()
    ))
}

fn forbidden(root: &Path) -> Diagnostic {
    let root = root.display();
    Diagnostic::new(format!(
        "this user may not read tracefs ({root}), which tracepoints need"
    ))
    .hint(format!(
        "run as root, or open it to your group: sudo mount -o remount,mode=750,gid=$(id -g) {root}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_uprobes_and_system_calls_fire_in_user_mode() {
        let uprobes = UprobeList("p:probe_app/start /bin/app:0x10".into());

        for (system, event, only_in_kernel) in [
            ("sched", "sched_switch", true),
            ("probe_app", "sta", true),
            ("probe_app", "start", false),
            ("user_events", "tick", true),
            ("syscalls", "sys_enter_read", false),
        ] {
            assert_eq!(
                uprobes.fires_only_in_kernel(system, event),
                only_in_kernel,
                "{system}:{event}"
            );
        }
    }
}
