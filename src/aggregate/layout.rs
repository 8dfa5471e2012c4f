//! Works out, once for a manifest, which slots feed which rows and metrics. After that a tick is
//! only additions.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::binding::MetricSource;
use super::place::Place;
use super::sum::Sum;
use super::{Key, Level, Measurement, MetricRow, Row, Value, View};
use crate::stream::{CgroupId, EventId, Manifest, Part};

/// Says what a sum is in a way that holds across runs and revisions.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SumName {
    events: Rc<[EventId]>,
    key: Rc<Key>,
}

pub(super) struct RowSource {
    pub sum: usize,
    pub scale: f64,
    pub cgroup_removed: bool,
}

impl RowSource {
    pub fn in_its_unit(&self, figure: Measurement) -> Measurement {
        let count = figure.value.number().filter(|_| self.scale != 1.0);
        Measurement {
            value: count.map_or(figure.value, |count| Value::Real(count * self.scale)),
            ..figure
        }
    }
}

#[derive(Default)]
pub(super) struct Layout {
    pub sums: Vec<Sum>,
    pub names: Vec<SumName>,
    pub rows: Vec<RowSource>,
    pub metrics: Vec<MetricSource>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Cell {
    cgroup: Option<CgroupId>,
    pub place: Place,
}

pub(super) type Sums = Rc<BTreeMap<Cell, usize>>;

/// A row before the rows are put in order.
pub(super) struct Line<'m> {
    pub series: usize,
    /// Counts the rows of all series in one place.
    order: usize,
    pub parts: &'m [Part],
    pub shown_at: Cell,
    /// Differs from `shown_at` when each thread of a core shows the core's total.
    pub summed_at: Cell,
    sum: usize,
}

pub(super) struct Builder<'m> {
    pub manifest: &'m Manifest,
    pub view: View,
    slots_by_event: Vec<Vec<usize>>,
    known_sums: HashMap<(Rc<[EventId]>, Level), Sums>,
    keys: HashMap<Cell, Rc<Key>>,
    pub layout: Layout,
}

pub(super) fn build(manifest: &Manifest, view: View) -> (Layout, Vec<Row>, Vec<MetricRow>) {
    let slots_by_event = slots_by_event(manifest);
    let mut builder = Builder {
        manifest,
        view,
        slots_by_event,
        known_sums: HashMap::new(),
        keys: HashMap::new(),
        layout: Layout::default(),
    };
    let mut lines = builder.lines();
    let cgroup_first = |line: &Line| line.shown_at.cgroup.filter(|_| manifest.for_each_cgroup);
    match view.level.is_topology() {
        true => lines.sort_by_key(|line| (cgroup_first(line), line.shown_at.place, line.order)),
        false => lines.sort_by_key(|line| (cgroup_first(line), line.order, line.shown_at.place)),
    }
    let mut rows = Vec::from_iter(lines.iter().map(|line| builder.row(line)));
    let metrics = builder.metrics(&lines, &mut rows);
    (builder.layout, rows, metrics)
}

/// Of the slots that report the same package, only the first.
fn slots_by_event(manifest: &Manifest) -> Vec<Vec<usize>> {
    let (mut slots, mut packages) = (vec![Vec::new(); manifest.events.len()], HashSet::new());
    for (index, slot) in manifest.slots.iter().enumerate() {
        let repeats_package =
            manifest.events[slot.event.0].per_package && slot.cpu.is_some() && slot.supported;
        if !repeats_package
            || packages.insert((
                slot.event,
                slot.cgroup,
                slot.thread,
                Level::Die.place_of(slot, manifest),
            ))
        {
            slots[slot.event.0].push(index);
        }
    }
    slots
}

impl<'m> Builder<'m> {
    fn lines(&mut self) -> Vec<Line<'m>> {
        let (mut lines, mut order) = (Vec::new(), 0);
        for (index, series) in self.manifest.series.iter().enumerate() {
            for parts in series.parts.chunks(if self.view.merges(series.merging) {
                series.parts.len()
            } else {
                1
            }) {
                let events = Vec::from_iter(parts.iter().map(|part| part.event));
                let level = if self.view.level == Level::Cpu && parts[0].per_core {
                    Level::Core
                } else {
                    self.view.level
                };
                let sums = self.sums(&events, level);
                let shown_level = if self.view.show_core_threads {
                    self.view.level
                } else {
                    level
                };
                let cells: BTreeMap<Cell, Cell> = match shown_level == level {
                    true => sums.keys().map(|&cell| (cell, cell)).collect(),
                    false => self
                        .slots_of(&events)
                        .map(|slot| (self.cell(slot, shown_level), self.cell(slot, level)))
                        .collect(),
                };
                lines.extend(cells.into_iter().map(|(shown_at, summed_at)| Line {
                    series: index,
                    order,
                    parts,
                    shown_at,
                    summed_at,
                    sum: sums[&summed_at],
                }));
                order += 1;
            }
        }
        lines
    }

    fn slots_of(&self, events: &[EventId]) -> impl Iterator<Item = usize> {
        events
            .iter()
            .flat_map(|event| &self.slots_by_event[event.0])
            .copied()
    }

    fn cell(&self, slot: usize, level: Level) -> Cell {
        let slot = &self.manifest.slots[slot];
        Cell {
            cgroup: slot.cgroup,
            place: level.place_of(slot, self.manifest),
        }
    }

    fn key(&mut self, cell: Cell) -> Rc<Key> {
        let cgroup = || {
            cell.cgroup
                .map(|id| self.manifest.cgroups[id.0].name.clone())
        };
        let key = || {
            Rc::new(Key {
                level: cell.place.level,
                label: cell.place.label(self.manifest),
                cgroup: cgroup(),
            })
        };
        self.keys.entry(cell).or_insert_with(key).clone()
    }

    /// The sum of `events` in each cell of `level`.
    pub(super) fn sums(&mut self, events: &[EventId], level: Level) -> Sums {
        let events: Rc<[EventId]> = events.into();
        if let Some(known) = self.known_sums.get(&(events.clone(), level)) {
            return known.clone();
        }
        let mut members: BTreeMap<Cell, Vec<usize>> = BTreeMap::new();
        self.slots_of(&events).for_each(|slot| {
            members
                .entry(self.cell(slot, level))
                .or_default()
                .push(slot)
        });
        let add = |(cell, slots)| {
            let (sum, key) = (self.sum_of(slots), self.key(cell));
            self.layout.sums.push(sum);
            self.layout.names.push(SumName {
                events: events.clone(),
                key,
            });
            (cell, self.layout.sums.len() - 1)
        };
        let sums: Sums = Rc::new(members.into_iter().map(add).collect());
        self.known_sums.insert((events, level), sums.clone());
        sums
    }

    fn sum_of(&self, mut slots: Vec<usize>) -> Sum {
        let (all, count) = (&self.manifest.slots, slots.len());
        let mut places =
            Vec::from_iter(slots.iter().map(|&slot| (all[slot].cpu, all[slot].thread)));
        places.sort_unstable();
        places.dedup();
        let sources = slots
            .chunk_by(|&a, &b| all[a].event == all[b].event)
            .count();
        let gauge = self.manifest.events[all[slots[0]].event.0].gauge;
        slots.retain(|&slot| all[slot].supported);
        Sum {
            refused: slots.len() < count,
            slots: slots.into_iter().collect(),
            gauge,
            places: places.len(),
            sources,
        }
    }

    fn row(&mut self, line: &Line) -> Row {
        let (series, part) = (&self.manifest.series[line.series], &line.parts[0]);
        let cgroup_removed = line
            .shown_at
            .cgroup
            .is_some_and(|id| self.manifest.cgroups[id.0].removed);
        self.layout.rows.push(RowSource {
            sum: line.sum,
            scale: part.scale,
            cgroup_removed,
        });
        Row {
            key: self.key(line.shown_at),
            places: self.layout.sums[line.sum].places,
            name: if self.view.merges(series.merging) {
                &series.name
            } else {
                &part.label
            }
            .clone(),
            unit: part.unit.clone(),
            pmu: (line.parts.len() == 1).then(|| self.manifest.events[part.event.0].pmu.clone()),
            fractional: part.scale.fract() != 0.0,
            gauge: self.layout.sums[line.sum].gauge,
            figure: Measurement::default(),
            spread: None,
            is_over: false,
            hidden: false,
            metrics: 0..0,
        }
    }
}
