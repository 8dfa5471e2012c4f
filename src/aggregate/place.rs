//! The grouping keys. Each `--per-*` option is one arm in each of the two functions here.

use crate::stream::{Manifest, Slot, Tid};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    #[default]
    All,
    Cpu,
    Thread,
    Socket,
    Die,
    Cluster,
    /// Of this level, or of the last.
    Cache(Option<u32>),
    Core,
    Node,
}

/// One domain of a level. The ids run from the widest to the narrowest, which is also the order of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Place {
    pub level: Level,
    ids: [u32; 4],
}

impl Level {
    /// Rows go place by place, and say how many CPUs they sum. Otherwise they go event by event.
    pub fn is_topology(self) -> bool {
        self > Self::Thread
    }

    pub(super) fn place_of(self, slot: &Slot, manifest: &Manifest) -> Place {
        let unknown = Default::default();
        let at = slot
            .cpu
            .and_then(|cpu| manifest.locations.get(&cpu))
            .unwrap_or(&unknown);
        let ids = match self {
            Self::All => [0; 4],
            Self::Cpu => [slot.cpu.map_or(0, |cpu| cpu.0), 0, 0, 0],
            Self::Thread => [slot.thread.map_or(0, |thread| thread.0 as u32), 0, 0, 0],
            Self::Socket => [at.socket, 0, 0, 0],
            Self::Die => [at.socket, at.die, 0, 0],
            Self::Cluster => [at.socket, at.die, at.cluster, 0],
            Self::Core => [at.socket, at.die, at.core, 0],
            Self::Node => [at.node, 0, 0, 0],
            Self::Cache(wanted) => {
                let level = wanted.unwrap_or(u32::MAX).min(at.caches.len() as u32);
                [
                    at.socket,
                    at.die,
                    level,
                    level
                        .checked_sub(1)
                        .map_or(0, |index| at.caches[index as usize]),
                ]
            }
        };
        Place { level: self, ids }
    }
}

impl Place {
    pub fn label(self, manifest: &Manifest) -> String {
        let [a, b, c, d] = self.ids;
        match self.level {
            Level::All => String::new(),
            Level::Cpu => format!("CPU{a}"),
            Level::Thread => {
                format!(
                    "{}-{a}",
                    manifest
                        .thread_names
                        .get(&Tid(a as i32))
                        .map_or("all", String::as_str)
                )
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
