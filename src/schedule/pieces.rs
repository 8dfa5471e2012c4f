//! Cuts each metric's events into pieces that must stay together, has them packed, and tells each
//! metric where to read its events.

use std::cmp::Reverse;

use super::demand::Constraint;
use super::hardware::Hardware;
use super::placement::fit;
use super::search::{Piece, fewest_groups, piece};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// The fewest groups.
    Tight,
    /// A unit's events share a group wherever they fit in one, even if some are then opened twice.
    Coherent,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packing {
    /// Indexes into the events, in the order of opening.
    pub groups: Vec<Vec<usize>>,
    /// For each unit and each of its events, the group to read it from.
    pub sources: Vec<Vec<usize>>,
}

/// Groups `events`, of which each unit names those that one metric needs.
///
/// Every event is in some group, alone if it fits nowhere. A unit with topdown events should name
/// the `slots` that is to lead them. The same input always gives the same packing.
pub fn pack(
    hardware: &Hardware,
    events: &[Constraint],
    units: &[Vec<usize>],
    strategy: Strategy,
) -> Packing {
    let cutter = Cutter {
        watchdog: hardware.watchdog(),
        events,
        strategy,
    };
    let cuts: Vec<Vec<Piece>> = units.iter().map(|unit| cutter.cut(unit)).collect();
    let mut pieces = cuts.concat();
    let in_units = Holders::of(&pieces, events.len());
    pieces.extend(
        (0..events.len())
            .filter(|&event| in_units.0[event].is_empty())
            .flat_map(|event| cutter.cut(&[event])),
    );

    let (possible, impossible): (Vec<Piece>, Vec<Piece>) = largest_only(pieces, events.len())
        .into_iter()
        .partition(|piece| cutter.fits(piece));
    let mut groups = fewest_groups(hardware, events, possible);
    groups.extend(impossible);
    for group in &mut groups {
        // Stable, because the kernel's placement can depend on the order of the rest.
        group.sort_by_key(|&event| (!events[event].is_slots(), !events[event].needs_slots()));
    }

    let holders = Holders::of(&groups, events.len());
    let sources = units
        .iter()
        .zip(&cuts)
        .map(|(unit, pieces)| holders.sources(unit, pieces))
        .collect();
    Packing { groups, sources }
}

struct Cutter<'a> {
    watchdog: Option<Constraint>,
    events: &'a [Constraint],
    strategy: Strategy,
}

impl Cutter<'_> {
    fn cut(&self, unit: &[usize]) -> Vec<Piece> {
        let (topdown, mut others): (Vec<usize>, Vec<usize>) = unit
            .iter()
            .partition(|&&event| self.events[event].needs_slots());
        let mut pieces = Vec::new();
        if !topdown.is_empty() {
            let slots = others
                .iter()
                .copied()
                .chain(0..self.events.len())
                .find(|&event| self.events[event].is_slots());
            others.retain(|&event| Some(event) != slots);
            let led = |events: &[usize]| piece(events.iter().copied().chain(slots));
            pieces = self.joined_if_possible(topdown.chunks(1).map(led).collect());
        }
        pieces.extend(others.into_iter().map(|event| vec![event]));
        match self.strategy {
            Strategy::Tight => pieces,
            Strategy::Coherent => self.joined_if_possible(pieces),
        }
    }

    fn joined_if_possible(&self, pieces: Vec<Piece>) -> Vec<Piece> {
        let whole = piece(pieces.iter().flatten().copied());
        if !whole.is_empty() && self.fits(&whole) {
            vec![whole]
        } else {
            pieces
        }
    }

    fn fits(&self, piece: &Piece) -> bool {
        let demands: Vec<Constraint> = self
            .watchdog
            .into_iter()
            .chain(piece.iter().map(|&event| self.events[event]))
            .collect();
        let has_leader = demands.iter().any(Constraint::is_slots)
            || !demands.iter().any(Constraint::needs_slots);
        has_leader && fit(&demands)
    }
}

/// Drops each piece that lies within another, and so needs no place of its own.
fn largest_only(mut pieces: Vec<Piece>, event_count: usize) -> Vec<Piece> {
    pieces.sort_by_key(|piece| Reverse(piece.len()));
    let mut kept = Vec::new();
    let mut holders = Holders::of(&kept, event_count);
    for piece in pieces {
        if holders.of_all(&piece).next().is_none() {
            holders.add(kept.len(), &piece);
            kept.push(piece);
        }
    }
    kept
}

/// For each event, the sets that hold it, in rising order.
struct Holders(Vec<Vec<usize>>);

impl Holders {
    fn of(sets: &[Vec<usize>], event_count: usize) -> Self {
        let mut holders = Self(vec![Vec::new(); event_count]);
        for (index, set) in sets.iter().enumerate() {
            holders.add(index, set);
        }
        holders
    }

    fn add(&mut self, index: usize, set: &[usize]) {
        for &event in set {
            self.0[event].push(index);
        }
    }

    fn holds(&self, set: usize, event: usize) -> bool {
        self.0[event].binary_search(&set).is_ok()
    }

    fn of_all(&self, piece: &Piece) -> impl Iterator<Item = usize> {
        let of_rarest = piece
            .iter()
            .map(|&event| &self.0[event])
            .min_by_key(|sets| sets.len());
        of_rarest
            .into_iter()
            .flatten()
            .copied()
            .filter(|&set| piece.iter().all(|&event| self.holds(set, event)))
    }

    /// Reads each piece from the group that has the most of the unit, so that as many of its events
    /// as possible were counted at the same time.
    fn sources(&self, unit: &[usize], pieces: &[Piece]) -> Vec<usize> {
        let overlap = |group| {
            unit.iter()
                .filter(|&&event| self.holds(group, event))
                .count()
        };
        let source = |event| {
            let piece = pieces.iter().find(|piece| piece.contains(event))?;
            self.of_all(piece)
                .min_by_key(|&group| Reverse(overlap(group)))
        };
        unit.iter()
            .map(|event| {
                source(event).expect("every event is in a piece, and every piece in a group")
            })
            .collect()
    }
}
