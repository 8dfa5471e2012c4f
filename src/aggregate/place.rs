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
        let unknown = Location::default();
        let location = slot.cpu.and_then(|cpu| manifest.locations.get(&cpu));

        Self::at(level, slot.cpu, slot.thread, location.unwrap_or(&unknown))
    }

    /// The place of `level` that holds `thread`, or `cpu` whose location is `at`.
    pub fn at(level: Level, cpu: Option<Cpu>, thread: Option<Tid>, at: &Location) -> Self {
        let ids = match level {
            Level::All => [0; 4],
            Level::Cpu => [cpu.map_or(0, |cpu| cpu.0), 0, 0, 0],
            Level::Thread => [thread.map_or(0, |thread| thread.0 as u32), 0, 0, 0],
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

    /// The name of the thread, if the place is a thread whose name is known.
    pub fn thread_name(self, manifest: &Manifest) -> Option<&str> {
        if self.level != Level::Thread {
            return None;
        }

        let name = manifest.thread_names.get(&Tid(self.ids[0] as i32));
        name.map(String::as_str)
    }

    /// The place as perf writes it.
    pub fn label(self, manifest: &Manifest) -> String {
        let [a, b, c, d] = self.ids;

        match self.level {
            Level::All => String::new(),
            Level::Cpu => format!("CPU{a}"),
            Level::Thread => {
                format!("{}-{a}", self.thread_name(manifest).unwrap_or("all"))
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
