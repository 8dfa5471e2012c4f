//! The keys that slots are grouped by. Each `--per-*` option is one arm in each function here.

use crate::cpus::{Cpu, Location};
use crate::stream::{Level, Manifest, Slot, Tid};

/// One CPU, thread, socket or other member of a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Place {
    pub level: Level,
    /// The numbers in its label, from the widest to the narrowest, which is also the order of
    /// rows. A core has its socket, die and core; unused numbers are zero.
    pub ids: [u32; 4],
}

impl Place {
    /// The place of `level` that holds `slot`.
    pub fn of(slot: &Slot, level: Level, manifest: &Manifest) -> Self {
        if level == Level::RootPort
            && let Some(port) = manifest.root_port_of(slot)
        {
            let ids = [port.address.domain, port.address.bus.into(), 0, 0];
            return Self { level, ids };
        }

        if level == Level::Comm {
            let ids = ids_of_name(comm_of(slot, manifest));
            return Self { level, ids };
        }

        let mut thread = slot.thread;
        if level == Level::Process {
            thread = thread.map(|thread| manifest.process_of(thread));
        }

        let unknown = Location::default();
        let location = slot.cpu.and_then(|cpu| manifest.locations.get(&cpu));

        Self::at(level, slot.cpu, thread, location.unwrap_or(&unknown))
    }

    /// The place of `level` that holds `thread`, or `cpu` whose location is `at`.
    pub fn at(level: Level, cpu: Option<Cpu>, thread: Option<Tid>, at: &Location) -> Self {
        let ids = match level {
            Level::All | Level::Recording | Level::Comm => [0; 4],
            // A CPU or a thread belongs to no port.
            Level::RootPort => return Self::at(Level::All, cpu, thread, at),
            Level::Cpu => [cpu.map_or(0, |cpu| cpu.0), 0, 0, 0],
            Level::Thread | Level::Process => [thread.map_or(0, |thread| thread.0 as u32), 0, 0, 0],
            Level::Socket => [at.socket, 0, 0, 0],
            Level::Die => [at.socket, at.die, 0, 0],
            Level::Cluster => [at.socket, at.die, at.cluster, 0],
            Level::Core => [at.socket, at.die, at.core, 0],
            Level::Node => [at.node, 0, 0, 0],
            Level::Cache(wanted) => {
                let depth = wanted.unwrap_or(u32::MAX).min(at.caches.len() as u32);
                let cache = match depth.checked_sub(1) {
                    Some(index) => at.caches[index as usize],
                    None => 0,
                };
                [at.socket, at.die, depth, cache]
            }
        };

        Self { level, ids }
    }

    /// The name of the thread, if the place is a thread or a process whose name is known.
    pub fn thread_name(self, manifest: &Manifest) -> Option<&str> {
        if !matches!(self.level, Level::Thread | Level::Process) {
            return None;
        }

        let name = manifest.thread_names.get(&Tid(self.ids[0] as i32));
        name.map(String::as_str)
    }

    /// The place as perf writes it. That of [`Level::Comm`] is [`comm_of`] its slots.
    pub fn label(self, manifest: &Manifest) -> String {
        let [a, b, c, d] = self.ids;

        match self.level {
            Level::All | Level::Comm => String::new(),
            Level::Recording => manifest.recordings.concat(),
            Level::Cpu => format!("CPU{a}"),
            Level::RootPort => format!("{a:04x}:{b:02x}"),
            Level::Thread | Level::Process => {
                let id = Tid(a as i32).in_kernel();
                format!("{}-{id}", self.thread_name(manifest).unwrap_or("all"))
            }
            Level::Socket => format!("S{a}"),
            Level::Die => format!("S{a}-D{b}"),
            Level::Cluster => format!("S{a}-D{b}-CLS{c}"),
            Level::Cache(_) => format!("S{a}-D{b}-L{c}-ID{d}"),
            Level::Core => format!("S{a}-D{b}-C{c}"),
            Level::Node => format!("N{a}"),
        }
    }
}

/// The name of the process that `slot` counts a thread of.
pub(super) fn comm_of<'m>(slot: &Slot, manifest: &'m Manifest) -> &'m str {
    let process = slot.thread.map(|thread| manifest.process_of(thread));
    let name = process.and_then(|process| manifest.thread_names.get(&process));
    name.map_or("all", String::as_str)
}

/// Numbers that sort as names do, and are the same in every run. Sixteen bytes hold any name but a
/// kernel thread's, whose rest is replaced by its checksum.
fn ids_of_name(name: &str) -> [u32; 4] {
    let mut bytes = [0; 16];
    let length = name.len().min(bytes.len());
    bytes[..length].copy_from_slice(&name.as_bytes()[..length]);
    if name.len() > length {
        bytes[12..].copy_from_slice(&crc32fast::hash(name.as_bytes()).to_be_bytes());
    }

    let number = u128::from_be_bytes(bytes);
    [96, 64, 32, 0].map(|shift| (number >> shift) as u32)
}
