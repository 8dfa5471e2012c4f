//! Counters for each thread that makes marks.
//!
//! Reading an inherited counter gives the sum of all its copies (`__perf_event_read_value`). So a
//! thread gets counters of its own when it enters a region, while it waits for the reply. Unlike
//! following the command with ptrace(2), that costs other threads nothing and leaves debuggers be.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::parse::ThreadClaim;
use crate::plan::{Placement, Plan, Target, join_lone_events};
use crate::source::{ContextOwner, EnableRequest, RunContext, RunState, ThreadSources};
use crate::stream::{
    EMPTY_REGION, Edge, GapCause, Manifest, Mark, Note, NoteCode, Reading, Slot, ThreadReadings,
    Tid,
};

/// For how long a thread's counters are kept after it has left its regions. The kernel cannot go
/// through all its task ids in this time, so the id still means the same thread.
const IDLE_LIFETIME: Duration = Duration::from_millis(100);
/// How many empty regions a run asks for.
const EMPTY_REGIONS_WANTED: u32 = 8;

/// The threads that are in a region, or were a moment ago.
pub(in crate::run) struct MarkingThreads<'a> {
    context: RunContext<'a>,
    threads: BTreeMap<ThreadClaim, MarkingThread<'a>>,
    /// The last order to enable or disable all events, then those since for single events.
    switches: Vec<(bool, Option<String>)>,
    is_switchable: bool,
    empty_regions: u32,
    next_sweep: Duration,
}

struct MarkingThread<'a> {
    /// Its id in our PID namespace.
    id: Tid,
    name: String,
    counters: OwnCounters<'a>,
    /// Some events have no counter of its own.
    needs_run_slots: bool,
    /// How deep it is in each region that it is in.
    depths: HashMap<String, u64>,
    last_mark: Duration,
}

enum OwnCounters<'a> {
    Open(ThreadSources<'a>),
    /// The slots that it should have had. Each reading has one more gap than the last.
    Missing(Vec<Slot>, Reading),
}

/// A run's context with the plan for one thread.
struct ThreadContext<'a> {
    plan: Plan,
    run: RunContext<'a>,
}

impl ContextOwner for ThreadContext<'_> {
    fn context(&self) -> RunContext<'_> {
        RunContext {
            plan: &self.plan,
            ..self.run
        }
    }
}

impl<'a> MarkingThreads<'a> {
    /// No threads yet, in a run that starts `enabled` or not.
    pub fn new(context: RunContext<'a>, enabled: bool, is_switchable: bool) -> Self {
        Self {
            context,
            threads: BTreeMap::new(),
            switches: vec![(enabled, None)],
            is_switchable,
            empty_regions: 0,
            next_sweep: Duration::ZERO,
        }
    }

    /// Takes in a mark by the thread `claim`, and opens its counters if need be.
    ///
    /// Returns whether the run's slots must be read for it too, or `None` if there is no such thread.
    pub fn admit(
        &mut self,
        claim: ThreadClaim,
        mark: &Mark,
        now: Duration,
        state: &mut RunState,
    ) -> Option<bool> {
        self.close_idle(now);
        if !self.threads.contains_key(&claim) {
            let thread = self.open(claim, state)?;
            self.threads.insert(claim, thread);
        }

        let thread = self.threads.get_mut(&claim)?;
        thread.last_mark = now;
        match (mark.edge, thread.depths.get_mut(&mark.region)) {
            (Edge::Begin, Some(depth)) => *depth += 1,
            (Edge::Begin, None) => _ = thread.depths.insert(mark.region.clone(), 1),
            (_, Some(1)) => _ = thread.depths.remove(&mark.region),
            (_, Some(depth)) => *depth -= 1,
            (_, None) => {}
        }

        if mark.edge == Edge::Begin && mark.region == EMPTY_REGION {
            self.empty_regions += 1;
        }
        Some(thread.needs_run_slots)
    }

    /// Reads the counters of a thread that was just admitted.
    pub fn read(&mut self, claim: ThreadClaim, time_enabled: Duration) -> Option<ThreadReadings> {
        Some(self.threads.get_mut(&claim)?.read(time_enabled))
    }

    /// Whether to ask a thread for an empty region, which must fall into none of its others.
    pub fn wants_empty_region(&self, claim: ThreadClaim) -> bool {
        let is_outside = |thread: &MarkingThread| thread.depths.is_empty();
        self.empty_regions < EMPTY_REGIONS_WANTED
            && self.threads.get(&claim).is_some_and(is_outside)
    }

    /// A mark with fresh readings for each thread that is in a region.
    pub fn read_those_inside(&mut self, time_enabled: Duration) -> Vec<Mark> {
        let threads = self.threads.values_mut();
        threads
            .filter(|thread| !thread.depths.is_empty())
            .map(|thread| thread.read(time_enabled))
            .filter(|readings| !readings.slots.is_empty())
            .map(|readings| Mark {
                edge: Edge::Within,
                region: String::new(),
                thread: Some(readings),
            })
            .collect()
    }

    /// Enables or disables the counters of all threads, also of those to come.
    pub fn set_enabled(&mut self, request: &EnableRequest) {
        let event = request.event.map(str::to_owned);
        self.switches
            .retain(|(_, earlier)| event.is_some() && *earlier != event);
        self.switches.push((request.enabled, event));

        for thread in self.threads.values_mut() {
            if let OwnCounters::Open(sources) = &mut thread.counters {
                sources.set_enabled(request);
            }
        }
    }

    fn close_idle(&mut self, now: Duration) {
        if now >= self.next_sweep {
            self.next_sweep = now + IDLE_LIFETIME / 2;
            self.threads.retain(|_, thread| {
                !thread.depths.is_empty() || now < thread.last_mark + IDLE_LIFETIME / 2
            });
        }
    }

    fn open(&self, claim: ThreadClaim, state: &mut RunState) -> Option<MarkingThread<'a>> {
        let tasks = self.context.machine.tasks();
        let Some(id) = tasks.thread_known_as(claim.process, claim.thread) else {
            let text = "--regions: marks that named no thread of their process were left out";
            state.note(Note::new(NoteCode::RegionMarks, text));
            return None;
        };

        // With another target, the thread is not what the user asked to count.
        let counters = if self.context.plan.target == Target::Command {
            self.open_counters(id, state)
        } else {
            OwnCounters::Missing(Vec::new(), Reading::default())
        };

        let mut thread = MarkingThread {
            id,
            name: tasks.name(id).unwrap_or_default(),
            counters,
            needs_run_slots: true,
            depths: HashMap::new(),
            last_mark: Duration::ZERO,
        };
        let own_events: HashSet<_> = thread.slots().map(|(_, slot)| slot.event).collect();
        thread.needs_run_slots = own_events.len() < self.context.plan.events.len();
        Some(thread)
    }

    fn open_counters(&self, id: Tid, state: &mut RunState) -> OwnCounters<'a> {
        let manifest = state.table.manifest();
        let context = ThreadContext {
            plan: plan_for_thread(
                self.context.plan,
                id,
                manifest.per_thread,
                self.is_switchable,
            ),
            run: self.context,
        };

        let error = match ThreadSources::open(context, self.switches[0].0) {
            Ok(mut sources) => {
                for (enabled, event) in &self.switches[1..] {
                    sources.set_enabled(&EnableRequest {
                        enabled: *enabled,
                        event: event.as_deref(),
                    });
                }
                return OwnCounters::Open(sources);
            }
            Err(error) => error,
        };

        let on_this_thread = |slot: &Slot| Slot {
            thread: Some(id),
            ..slot.clone()
        };
        let slots = manifest.slots.iter().map(|(_, slot)| slot);
        let mut seen = HashSet::new();
        let missing = slots
            .filter(|slot| is_own(slot, manifest) && !manifest.per_thread)
            .map(on_this_thread)
            .filter(|slot| seen.insert(slot.clone()))
            .collect();

        let text = error.context("--regions: a thread is not counted");
        state.note(Note::new(NoteCode::RegionMarks, text));
        OwnCounters::Missing(missing, Reading::default())
    }
}

impl MarkingThread<'_> {
    /// The slots that count the thread itself, with the index of each one's reading.
    fn slots(&self) -> Box<dyn Iterator<Item = (usize, &Slot)> + '_> {
        match &self.counters {
            OwnCounters::Open(sources) => {
                let manifest = sources.manifest();
                let own = manifest
                    .slots
                    .iter()
                    .filter(|(_, slot)| is_own(slot, manifest));
                Box::new(own.map(|(id, slot)| (id.0, slot)))
            }
            OwnCounters::Missing(slots, _) => Box::new(slots.iter().map(|slot| (0, slot))),
        }
    }

    fn read(&mut self, time_enabled: Duration) -> ThreadReadings {
        let readings = match &mut self.counters {
            OwnCounters::Open(sources) => sources.read(time_enabled).to_vec(),
            OwnCounters::Missing(_, reading) => {
                reading.add_gap(GapCause::TasksMissed);
                vec![*reading]
            }
        };

        let slots = self.slots();
        ThreadReadings {
            id: self.id,
            name: self.name.clone(),
            slots: slots
                .map(|(index, slot)| (slot.clone(), readings[index]))
                .collect(),
        }
    }
}

/// Whether `slot` counts what one thread does. A gauge, such as the peak memory, is its process's.
fn is_own(slot: &Slot, manifest: &Manifest) -> bool {
    slot.thread.is_some() && manifest.events[slot.event.0].gauge.is_none()
}

/// The part of `plan` that the thread `id` needs counters of its own for.
///
/// With `per_thread`, the run has perf events for each thread already. Unless events are
/// `switchable` by name, they may share groups.
fn plan_for_thread(plan: &Plan, id: Tid, per_thread: bool, switchable: bool) -> Plan {
    let mut own = plan.clone();
    own.target = Target::Threads(vec![id]);

    for planned in &mut own.events {
        planned.event.attr.inherit = false;
    }
    own.groups
        .retain(|group| !per_thread && !matches!(group.placement, Placement::Cpus(_)));
    if !switchable {
        join_lone_events(&mut own, None);
    }
    own
}
