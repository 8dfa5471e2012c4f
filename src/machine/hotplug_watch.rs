//! Noticing that a CPU may have gone offline or come online.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::{Machine, ONLINE_CPUS};

/// Polls for CPU hotplug with one system call and no allocation.
///
/// It reads the kernel's count of device events (`uevent_seqnum`), which also shows a CPU that is
/// back already. Where that file is hidden, it reads the list of online CPUs.
pub struct HotplugWatch {
    file: Option<File>,
    last_content: Vec<u8>,
}

impl HotplugWatch {
    /// Starts to watch; only later changes count.
    pub fn new(machine: &Machine) -> Self {
        let file = ["kernel/uevent_seqnum", ONLINE_CPUS]
            .iter()
            .find_map(|path| File::open(machine.sys(path)).ok());

        let mut watch = Self {
            file,
            last_content: Vec::new(),
        };
        watch.has_changed();
        watch
    }

    /// Whether anything may have changed since the last call. Also true if it cannot tell.
    pub fn has_changed(&mut self) -> bool {
        let mut page = [0; 4096];
        let Some(Ok(length)) = self.file.as_ref().map(|file| file.read_at(&mut page, 0)) else {
            return true;
        };

        let content = &page[..length];
        let has_changed = self.last_content != content;
        content.clone_into(&mut self.last_content);
        has_changed
    }
}
