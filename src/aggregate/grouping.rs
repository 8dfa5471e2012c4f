//! Groups slots by place and cgroup into sums. Rows and metrics that read the same events in the
//! same place share one sum.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use smallvec::SmallVec;

use super::frame::Key;
use super::place::{Place, comm_of};
use super::readings::TrackedSlot;
use super::sum::Sum;
use crate::cpus::Cpu;
use crate::stream::{EventId, Gauge, Level, Manifest, Slot, Tid};

/// The identity of a sum, which holds across runs and while slots come and go.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SumName {
    events: Rc<[EventId]>,
    place: Place,
    cgroup: Option<Rc<str>>,
}

/// A place within a cgroup: the slots of one event there make one sum.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Bucket {
    /// Cgroups are numbered in the order of their first slots.
    pub cgroup: Option<usize>,
    pub place: Place,
}

/// For some events, the index of their sum in each bucket that has any of them.
pub(super) type SumsByBucket = Rc<BTreeMap<Bucket, usize>>;

/// Makes the sums of one layout, each once.
pub(super) struct SumBuilder<'a> {
    pub sums: Vec<Sum>,
    /// The name of each sum.
    pub names: Vec<SumName>,
    manifest: &'a Manifest,
    slots: &'a [TrackedSlot],
    slots_by_event: Vec<Vec<usize>>,
    /// The number of each slot's cgroup.
    slot_cgroups: Vec<Option<usize>>,
    cgroup_names: Vec<Rc<str>>,
    known: HashMap<(Rc<[EventId]>, Level), SumsByBucket>,
    keys: HashMap<Bucket, Rc<Key>>,
    /// For each place of [`Level::Comm`], its name and its processes.
    programs: HashMap<Place, (&'a str, BTreeSet<Tid>)>,
}

impl<'a> SumBuilder<'a> {
    /// A builder for sums of `slots`, which are referred to by their indexes.
    pub fn new(manifest: &'a Manifest, slots: &'a [TrackedSlot]) -> Self {
        let mut numbers = HashMap::new();
        let mut cgroup_names = Vec::new();
        let mut number_of = |name: &'a str| {
            *numbers.entry(name).or_insert_with(|| {
                cgroup_names.push(name.into());
                cgroup_names.len() - 1
            })
        };
        let slot_cgroups = slots
            .iter()
            .map(|tracked| tracked.slot.cgroup.as_deref().map(&mut number_of))
            .collect();

        Self {
            sums: Vec::new(),
            names: Vec::new(),
            manifest,
            slots,
            slots_by_event: slots_by_event(manifest, slots),
            slot_cgroups,
            cgroup_names,
            known: HashMap::new(),
            keys: HashMap::new(),
            programs: HashMap::new(),
        }
    }

    /// Whether any slot is in a cgroup.
    pub fn has_cgroups(&self) -> bool {
        !self.cgroup_names.is_empty()
    }

    /// The indexes of the slots of `events`, event by event.
    pub fn slots_of(&self, events: &[EventId]) -> impl Iterator<Item = usize> {
        let by_event = events.iter().map(|event| &self.slots_by_event[event.0]);
        by_event.flatten().copied()
    }

    /// The bucket of `level` that holds the slot with this index. A slot of no CPU and no task, such
    /// as a sensor's, is the whole machine's at every level.
    pub fn bucket(&self, slot: usize, level: Level) -> Bucket {
        let Slot { cpu, thread, .. } = self.slots[slot].slot;
        let level = match (cpu, thread) {
            (None, None) if level != Level::Recording => Level::All,
            _ => level,
        };

        Bucket {
            cgroup: self.slot_cgroups[slot],
            place: Place::of(&self.slots[slot].slot, level, self.manifest),
        }
    }

    /// Whether `events` are counted for sockets of several NUMA nodes, and not for each node.
    pub fn spans_nodes(&self, events: &[EventId]) -> bool {
        if !events
            .iter()
            .any(|event| self.manifest.events[event.0].spans_nodes)
        {
            return false;
        }

        // sysfs may not say what a box serves, while its driver puts it on a CPU of its own node.
        let places = |level| {
            let places = self
                .slots_of(events)
                .map(|slot| self.bucket(slot, level).place);
            places.collect::<BTreeSet<_>>().len()
        };
        places(Level::Node) <= places(Level::Socket)
    }

    /// The CPUs that the sum with this index was counted on.
    pub fn cpus_of(&self, sum: usize) -> BTreeSet<Cpu> {
        let slots = self.sums[sum].slots.iter();
        slots
            .filter_map(|&index| self.slots[index].slot.cpu)
            .collect()
    }

    /// The key of the rows in `bucket`.
    pub fn key(&mut self, bucket: Bucket) -> Rc<Key> {
        let program = self.programs.get(&bucket.place).map(|&(name, _)| name);
        let key = self.keys.entry(bucket).or_insert_with(|| {
            Rc::new(Key {
                level: bucket.place.level,
                ids: bucket.place.ids,
                label: program.map_or_else(|| bucket.place.label(self.manifest), str::to_owned),
                thread_name: program
                    .or(bucket.place.thread_name(self.manifest))
                    .map(str::to_owned),
                cgroup: bucket
                    .cgroup
                    .map(|number| self.cgroup_names[number].to_string()),
            })
        });

        key.clone()
    }

    /// How many processes have the name of `place`, or any name if it is the whole target.
    pub fn processes_in(&self, place: Place) -> usize {
        match self.programs.get(&place) {
            Some((_, processes)) => processes.len(),
            None => self
                .programs
                .values()
                .map(|(_, processes)| processes.len())
                .sum(),
        }
    }

    /// The sum of `events` in each bucket of `level`.
    pub fn sums_of(&mut self, events: &[EventId], level: Level) -> SumsByBucket {
        let events: Rc<[EventId]> = events.into();
        if let Some(known) = self.known.get(&(events.clone(), level)) {
            return known.clone();
        }

        let mut members: BTreeMap<Bucket, Vec<usize>> = BTreeMap::new();
        for index in self.slots_of(&events) {
            // The peak of all processes together belongs to none of their rows.
            let slot = &self.slots[index].slot;
            let is_peak = self.manifest.events[slot.event.0].gauge == Some(Gauge::Max);
            if level.is_of_tasks() && is_peak && slot.thread.is_none() {
                continue;
            }

            let bucket = self.bucket(index, level);
            members.entry(bucket).or_default().push(index);
        }

        let mut sums = BTreeMap::new();
        for (bucket, slots) in members {
            if bucket.place.level == Level::Comm {
                self.add_to_program(bucket.place, &slots);
            }
            sums.insert(bucket, self.sums.len());
            self.sums.push(self.sum(slots));
            self.names.push(SumName {
                events: events.clone(),
                place: bucket.place,
                cgroup: bucket
                    .cgroup
                    .map(|number| self.cgroup_names[number].clone()),
            });
        }

        let sums = Rc::new(sums);
        self.known.insert((events, level), sums.clone());
        sums
    }

    fn add_to_program(&mut self, place: Place, indexes: &[usize]) {
        for &index in indexes {
            let slot = &self.slots[index].slot;
            let program = (comm_of(slot, self.manifest), BTreeSet::new());
            let (_, processes) = self.programs.entry(place).or_insert(program);
            processes.extend(slot.thread.map(|thread| self.manifest.process_of(thread)));
        }
    }

    /// The sum of the slots with these indexes, which come event by event. There is at least one.
    fn sum(&self, mut indexes: Vec<usize>) -> Sum {
        let slot = |index: usize| &self.slots[index].slot;
        let event = |index: usize| &self.manifest.events[slot(index).event.0];

        let mut places: Vec<_> = indexes
            .iter()
            .map(|&index| (slot(index).cpu, slot(index).thread))
            .collect();
        places.sort_unstable();
        places.dedup();

        let sources = indexes
            .chunk_by(|&a, &b| slot(a).event == slot(b).event)
            .count();
        let gauge = event(indexes[0]).gauge;
        let pass_length = event(indexes[0]).pass_length;
        let kernel_only = indexes.iter().all(|&index| event(index).kernel_only);

        let all = indexes.len();
        indexes.retain(|&index| slot(index).supported);

        Sum {
            refused: indexes.len() < all,
            slots: SmallVec::from_slice(&indexes),
            gauge,
            kernel_only,
            pass_length,
            places: places.len(),
            sources,
        }
    }
}

/// The indexes of each event's slots. Where every CPU of a package reports the same count, only
/// the first CPU is taken.
fn slots_by_event(manifest: &Manifest, slots: &[TrackedSlot]) -> Vec<Vec<usize>> {
    let mut by_event = vec![Vec::new(); manifest.events.len()];
    let mut first_cpus = HashMap::new();

    for (index, TrackedSlot { slot, .. }) in slots.iter().enumerate() {
        let event = &manifest.events[slot.event.0];
        let has_ports = !manifest.root_ports.is_empty();
        if has_ports && event.uncore && manifest.root_port_of(slot).is_none() {
            continue;
        }

        if event.per_package && slot.cpu.is_some() && slot.supported {
            let package = Place::of(slot, Level::Die, manifest);
            let key = (slot.event, &slot.cgroup, slot.thread, package);

            if *first_cpus.entry(key).or_insert(slot.cpu) != slot.cpu {
                continue;
            }
        }

        by_event[slot.event.0].push(index);
    }
    by_event
}
