//! Temporary tracepoints on function entries and static probes; see the kernel's
//! Documentation/trace/uprobetracer.rst.
//!
//! The `uprobe` PMU would need no tracefs, but inheriting one of its events makes the workload's own
//! fork(2) fail, because `perf_uprobe_init` reads the path again from the workload's memory. So a
//! probe is defined in `uprobe_events`, and removed at the end.
//!
//! A process that is killed leaves its probes behind, and the next one removes them. Containers
//! share tracefs but not process ids, so an owner shows that it is alive by holding an flock(2) on
//! its probe's directory. An flock on `uprobe_events` covers the moment before that exists.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use super::{Machine, ProbeTarget, Tracefs, read_text};
use crate::diag::{Diagnostic, Result};
use crate::sys::Cleanup;

const DEFINITIONS: &str = "uprobe_events";
/// How often the definitions are read before one that is not listed counts as missing.
const MAX_LISTINGS: usize = 10;
const GROUP_PREFIX: &str = "evstat_";

/// The probes that this process has defined. They are removed when it is dropped, which the kernel
/// allows only once their counters are closed.
#[derive(Default)]
pub struct Probes(Vec<Uprobe>);

struct Uprobe {
    target: ProbeTarget,
    /// The id of its tracepoint.
    id: u64,
    _removal: Cleanup,
    _owner_lock: File,
}

impl Probes {
    /// Defines one probe for each distinct target.
    pub fn define<'a>(
        machine: &Machine,
        targets: impl IntoIterator<Item = &'a ProbeTarget>,
    ) -> Result<Self> {
        let mut probes = Self::default();
        let mut targets = targets.into_iter().peekable();
        let Some(first) = targets.peek() else {
            return Ok(probes);
        };

        let tracefs = machine.tracefs().map_err(|error| {
            Diagnostic::new(error.message()).hint("counting function calls needs root")
        })?;
        let definitions =
            ProbeDefinitions::lock(tracefs).map_err(|error| cannot_probe(first, &error))?;
        definitions.remove_abandoned();

        for target in targets {
            if probes.id(target).is_none() {
                probes.0.push(definitions.add(target, probes.0.len())?);
            }
        }
        Ok(probes)
    }

    /// The id of the tracepoint that fires at the sites of `target`.
    pub fn id(&self, target: &ProbeTarget) -> Option<u64> {
        let probe = self.0.iter().find(|probe| probe.target == *target)?;
        Some(probe.id)
    }

    /// Whether there are no probes.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// `uprobe_events`, locked against other evstat processes.
struct ProbeDefinitions<'a> {
    tracefs: &'a Tracefs,
    file: Arc<File>,
    _lock: File,
}

impl<'a> ProbeDefinitions<'a> {
    fn lock(tracefs: &'a Tracefs) -> io::Result<Self> {
        let path = tracefs.file(DEFINITIONS);
        // With `O_TRUNC` in place of `O_APPEND`, `probes_open` would delete everyone's probes.
        let file = File::options().append(true).open(&path)?;
        let lock = File::open(&path)?;
        lock.lock()?;

        Ok(Self {
            tracefs,
            file: Arc::new(file),
            _lock: lock,
        })
    }

    fn write(&self, line: &str) -> io::Result<()> {
        (&*self.file).write_all(format!("{line}\n").as_bytes())
    }

    /// The `GROUP/EVENT` of each probed address.
    fn names(&self) -> Vec<String> {
        let listed = read_text(&self.tracefs.file(DEFINITIONS)).unwrap_or_default();
        listed
            .lines()
            .filter_map(|line| line.strip_prefix("p:")?.split(' ').next())
            .map(str::to_owned)
            .collect()
    }

    /// Takes the owner's lock of a probe, which fails while a living process holds it.
    fn own(&self, name: &str) -> io::Result<File> {
        let directory = File::open(self.tracefs.file(&format!("events/{name}")))?;
        directory.try_lock()?;
        Ok(directory)
    }

    fn remove_abandoned(&self) {
        for name in self.names() {
            if name.starts_with(GROUP_PREFIX) && self.own(&name).is_ok() {
                let _ = self.write(&format!("-:{name}"));
            }
        }
    }

    fn add(&self, target: &ProbeTarget, index: usize) -> Result<Uprobe> {
        // Two probes of one name would add up, and a process id is not unique across containers.
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        let group = format!("{GROUP_PREFIX}{}", std::process::id());
        let event = format!("call{index}_{:x}", now.as_nanos());
        let name = format!("{group}/{event}");

        let removal = Cleanup::write_at_exit(self.file.clone(), format!("-:{name}\n"));
        let owner_lock = self
            .add_addresses(target, &name)
            .and_then(|()| self.own(&name))
            .map_err(|error| cannot_probe(target, &error))?;
        let id = self
            .tracefs
            .id(&group, &event)?
            .ok_or_else(|| Diagnostic::new("the new probe is not in tracefs"))?;

        Ok(Uprobe {
            target: target.clone(),
            id,
            _removal: removal,
            _owner_lock: owner_lock,
        })
    }

    fn add_addresses(&self, target: &ProbeTarget, name: &str) -> io::Result<()> {
        // Naming the file by a descriptor keeps its path, which may hold anything, out of the line.
        let file = File::open(&target.path)?;
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        for site in &target.sites {
            // `update_ref_ctr` raises a semaphore in each process for as long as it is probed.
            let semaphore = site.semaphore.map(|offset| format!("({offset:#x})"));
            let semaphore = semaphore.unwrap_or_default();
            self.write(&format!("p:{name} {path}:{:#x}{semaphore}", site.offset))?;
        }

        // Before `append_trace_uprobe`, a second address replaced the first. `dyn_event_seq_start`
        // resumes the list by position, so a read skips lines if others remove their probes meanwhile.
        for _ in 0..MAX_LISTINGS {
            let defined = self.names().into_iter().filter(|listed| listed == name);
            if defined.count() >= target.sites.len() {
                return Ok(());
            }
        }
        Err(io::Error::other(
            "it has several sites, and this kernel takes one address for each probe",
        ))
    }
}

fn cannot_probe(target: &ProbeTarget, error: &io::Error) -> Diagnostic {
    let path = target.path.display();
    Diagnostic::new(format!("cannot set a probe in {path}: {error}"))
        .hint("counting function calls needs root and a kernel with CONFIG_UPROBE_EVENTS")
}
