//! Temporary tracepoints on function entries.
//!
//! The `uprobe` PMU would need no tracefs, but inheriting one of its events makes the workload's
//! own `fork` fail. So a probe is defined in `uprobe_events` and removed again on drop; one left
//! by a process that was killed is removed by the next.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use super::{Function, Machine, read_text};
use crate::diag::{Diagnostic, Result};
use crate::stream::Tid;

const GROUP_PREFIX: &str = "evstat_";

#[derive(Default)]
pub struct Probes(Vec<Probe>);

struct Probe {
    function: Function,
    id: u64,
    name: String,
    definitions: PathBuf,
}

impl Probes {
    pub fn define<'a>(
        machine: &Machine,
        functions: impl IntoIterator<Item = &'a Function>,
    ) -> Result<Self> {
        let mut probes = Self::default();
        for function in functions {
            if probes.id(function).is_none() {
                let probe = Probe::define(machine, function, probes.0.len())?;
                probes.0.push(probe);
            }
        }
        Ok(probes)
    }

    pub fn id(&self, function: &Function) -> Option<u64> {
        self.0
            .iter()
            .find(|probe| probe.function == *function)
            .map(|probe| probe.id)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Probe {
    fn define(machine: &Machine, function: &Function, index: usize) -> Result<Self> {
        let tracefs = machine.tracefs().map_err(|error| {
            Diagnostic::new(error.message()).hint("counting function calls needs root")
        })?;
        let definitions = tracefs.file("uprobe_events");
        if index == 0 {
            remove_abandoned(machine, &definitions);
        }
        // Containers share tracefs but not process ids, and two probes of one name would add up.
        let moment = std::time::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_nanos();
        let (group, event) = (
            format!("{GROUP_PREFIX}{}", std::process::id()),
            format!("call{index}_{moment:x}"),
        );
        let name = format!("{group}/{event}");
        // Naming the file by a descriptor keeps its path, which may hold anything, out of the command.
        let defined = File::open(&function.path).and_then(|file| {
            command(
                &definitions,
                &format!(
                    "p:{name} /proc/self/fd/{}:{:#x}",
                    file.as_raw_fd(),
                    function.offset
                ),
            )
        });
        defined.map_err(|error| {
            Diagnostic::new(format!(
                "cannot set a probe in {}: {error}",
                function.path.display()
            ))
            .hint("counting function calls needs root and a kernel with CONFIG_UPROBE_EVENTS")
        })?;
        let mut probe = Self {
            function: function.clone(),
            id: 0,
            name,
            definitions,
        };
        probe.id = tracefs
            .id(&group, &event)?
            .ok_or_else(|| Diagnostic::new("the new probe is not in tracefs"))?;
        Ok(probe)
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        remove(&self.definitions, &self.name);
    }
}

fn command(definitions: &Path, line: &str) -> io::Result<()> {
    // Without `append`, opening the file would delete everyone's probes.
    OpenOptions::new()
        .append(true)
        .open(definitions)?
        .write_all(format!("{line}\n").as_bytes())
}

/// The kernel refuses while the probe is being counted, which protects those of live processes.
fn remove(definitions: &Path, name: &str) {
    let _ = command(definitions, &format!("-:{name}"));
}

fn remove_abandoned(machine: &Machine, definitions: &Path) {
    let listed = read_text(definitions).unwrap_or_default();
    for name in listed
        .lines()
        .filter_map(|line| line.strip_prefix("p:")?.split(' ').next())
    {
        let owner = name
            .strip_prefix(GROUP_PREFIX)
            .and_then(|rest| rest.split('/').next()?.parse::<u32>().ok());
        if owner.is_some_and(|pid| {
            pid == std::process::id() || !machine.tasks().process_is_alive(Tid(pid as i32))
        }) {
            remove(definitions, name);
        }
    }
}
