//! Slots, and the records that add and retire them during a run.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ids::{EventId, SlotId, Tid};
use super::reading::Reading;
use crate::cpus::{Cpu, Location};

/// One event in one place: the thing that has a [`Reading`]. For a perf event it is one file
/// descriptor, or several in turn if the event had to be opened again.
///
/// It has nothing to do with Intel's `slots` event.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slot {
    pub event: EventId,
    pub cpu: Option<Cpu>,
    pub thread: Option<Tid>,
    /// The cgroup's path below the root of its hierarchy.
    pub cgroup: Option<Arc<str>>,
    /// False if the kernel refused the event in this place.
    pub supported: bool,
}

impl Slot {
    /// The slot of an event that is of the whole run, and of no place in it.
    pub fn of_run(event: EventId) -> Self {
        Self {
            event,
            cpu: None,
            thread: None,
            cgroup: None,
            supported: true,
        }
    }

    /// The slot of an event on one thread, wherever that runs.
    pub fn of_thread(event: EventId, thread: Tid) -> Self {
        Self {
            thread: Some(thread),
            ..Self::of_run(event)
        }
    }
}

/// Where a thread comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub process: Tid,
    /// A number that orders the tasks that started during the run. `None` if it was there before.
    pub birth: Option<u64>,
}

/// The live slots of a run, by id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slots(Vec<Option<Slot>>);

impl Slots {
    /// The slot that has `id`, if that id is in use.
    pub fn get(&self, id: SlotId) -> Option<&Slot> {
        self.0.get(id.0)?.as_ref()
    }

    /// The live slots, in the order of their ids.
    pub fn iter(&self) -> impl Iterator<Item = (SlotId, &Slot)> {
        let entries = self.0.iter().enumerate();
        entries.filter_map(|(index, slot)| Some((SlotId(index), slot.as_ref()?)))
    }

    /// The lowest id that has never been in use, and so the length of a snapshot's readings.
    pub fn end(&self) -> SlotId {
        SlotId(self.0.len())
    }

    pub(super) fn set(&mut self, id: SlotId, slot: Option<Slot>) {
        if id.0 >= self.0.len() {
            self.0.resize(id.0 + 1, None);
        }
        self.0[id.0] = slot;
    }
}

impl FromIterator<Slot> for Slots {
    /// Numbers the slots from zero.
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        Self(slots.into_iter().map(Some).collect())
    }
}

/// A change to the manifest during a run. Each costs the same however many came before it, so a
/// run in which tasks or cgroups come and go grows linearly.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// A new slot, whose reading starts at zero.
    AddSlot { id: SlotId, slot: Slot },
    /// A slot's end. `last` is its final reading, so a slot may come and go between snapshots.
    RetireSlot { id: SlotId, last: Reading },
    /// The place of a CPU in the topology.
    LocateCpu { cpu: Cpu, location: Location },
    /// A thread's name. A later one replaces it.
    NameThread { thread: Tid, name: String },
    /// The process that a thread belongs to.
    PlaceThread { thread: Tid, origin: Origin },
}
