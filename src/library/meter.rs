//! What lies behind [`Counters`](super::Counters): it plans, opens, reads and subtracts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::buffer::{Buffer, BufferPool};
use super::counts::{CountLabel, Counts, InlineValues};
use super::error::without_flags;
use crate::aggregate::{Aggregator, Frame, View};
use crate::diag::{Diagnostic, Result};
use crate::machine::{Machine, Probes};
use crate::plan::{CounterModel, Plan, join_lone_events};
use crate::resolve::Resolver;
use crate::session::{Config, EventConfig, Locations, SessionPlan, TargetConfig};
use crate::source::{ContextOwner, RunContext, ThreadSources, TrialOpens};
use crate::spec::with_modifiers;
use crate::stream::{Reading, Requirements, Series, Snapshot, Tid};
use crate::sys::LinuxKernel;

/// The readings that a [`RawReading`] holds inline.
type InlineReadings = [Reading; 16];

/// The open counters of the calling thread.
pub(super) struct Meter {
    sources: ThreadSources<'static>,
    /// When counting began, if anything needs the elapsed time.
    started: Option<Instant>,
    readings_made: u64,
    reading_buffers: BufferPool<InlineReadings>,

    aggregator: Aggregator,
    /// A reading on its way to the aggregator.
    snapshot: Snapshot,
    labels: Arc<[CountLabel]>,
    value_buffers: BufferPool<InlineValues>,
}

/// The totals of all slots at one moment.
pub(super) struct RawReading {
    /// How many readings came before it.
    pub number: u64,
    time: Duration,
    slots: Buffer<InlineReadings>,
}

struct CallerContext {
    plan: Plan,
    machine: Machine,
    probes: Probes,
    kernel: LinuxKernel,
}

impl ContextOwner for CallerContext {
    fn context(&self) -> RunContext<'_> {
        RunContext {
            plan: &self.plan,
            machine: &self.machine,
            probes: &self.probes,
            kernel: &self.kernel,
        }
    }
}

impl Meter {
    /// Starts counting `events` on the calling thread. Returns the warnings too.
    pub fn open(events: EventConfig, inherit: bool) -> Result<(Self, Vec<String>)> {
        let context = plan_for_caller(events, inherit)?;
        let plan = &context.plan;
        let requested = plan.series.clone();

        let groups = plan.kernel_groups(false);
        let perf_events: usize = groups.iter().map(|group| group.members.len()).sum();
        let needs_time = perf_events < plan.events.len() || !plan.metrics.is_empty();

        let mut sources = ThreadSources::open(context, true)?;
        let notes = sources.take_notes();
        let warnings = notes.iter().map(|note| without_flags(&note.text));

        let view = View {
            merge_core_types: true,
            ..View::default()
        };
        let mut aggregator = Aggregator::for_intervals(sources.manifest(), view);
        let labels = labels_of(aggregator.interval(), &requested);

        let mut meter = Self {
            started: needs_time.then(Instant::now),
            readings_made: 0,
            reading_buffers: BufferPool::new(sources.manifest().slots.end().0),
            sources,
            aggregator,
            snapshot: Snapshot::default(),
            value_buffers: BufferPool::new(labels.len()),
            labels,
        };

        // The first use sizes the scratch space and faults the code in.
        let (earlier, later) = (meter.read(), meter.read());
        meter.between(&earlier, &later);
        Ok((meter, warnings.collect()))
    }

    /// The names of the events and metrics.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().map(|label| label.name.as_str())
    }

    #[inline]
    pub fn read(&mut self) -> RawReading {
        let time = self.started.map_or(Duration::ZERO, |at| at.elapsed());
        let mut slots = self.reading_buffers.take();
        slots.items.extend_from_slice(self.sources.read(time));

        self.readings_made += 1;
        RawReading {
            number: self.readings_made - 1,
            time,
            slots,
        }
    }

    /// What was counted between two of its readings.
    pub fn between(&mut self, earlier: &RawReading, later: &RawReading) -> Counts {
        for reading in [earlier, later] {
            let snapshot = &mut self.snapshot;
            snapshot.time = reading.time;
            snapshot.counting = reading.time;
            snapshot.readings.clear();
            snapshot.readings.extend_from_slice(&reading.slots.items);
            self.aggregator.observe(snapshot);
        }

        let frame = self.aggregator.interval();
        let mut values = self.value_buffers.take();
        for row in &frame.rows {
            values.items.push((&row.figure).into());
        }
        for metric in &frame.metrics {
            values.items.push((&metric.figure).into());
        }

        Counts {
            labels: self.labels.clone(),
            values,
        }
    }
}

fn plan_for_caller(events: EventConfig, inherit: bool) -> Result<CallerContext> {
    let Locations { roots, sources } = Locations::from_environment();
    let machine = Machine::without_mounting(roots);
    let kernel = LinuxKernel::new();
    let config = Config {
        events,
        target: TargetConfig {
            threads: vec![Tid(rustix::thread::gettid().as_raw_pid())],
            no_inherit: !inherit,
            ..TargetConfig::default()
        },
        ..Config::default()
    };

    let mut resolver = Resolver::new(&machine, &sources);
    let probe = TrialOpens(&kernel);
    let requirements = Requirements::default();
    let mut plan = SessionPlan::new(&config, requirements, &mut resolver, Some(&probe))?.plan;
    plan.metrics.retain(|metric| !metric.comment);
    join_lone_events(&mut plan, Some(&CounterModel::new(&resolver, Some(&probe))));

    if plan.events.is_empty() {
        return Err(Diagnostic::new("no event or metric is named"));
    }
    let mut events = plan.events.iter();
    if let Some(planned) = events.find(|planned| planned.event.probe.is_some()) {
        let name = &planned.name;
        return Err(Diagnostic::new(format!(
            "cannot count {name}: that would define a probe for the whole machine"
        ))
        .hint("the evstat program counts calls, also within a region"));
    }

    drop(resolver);
    Ok(CallerContext {
        plan,
        machine,
        probes: Probes::default(),
        kernel,
    })
}

/// A label for each row and then each metric of `frame`. `requested` has the rows' names from
/// before any fell back to user mode.
fn labels_of(frame: &Frame, requested: &[Series]) -> Arc<[CountLabel]> {
    let mut labels = Vec::new();

    for row in &frame.rows {
        let mut names = requested.iter().map(|series| &series.name);
        let before_fallback = names.find(|name| with_modifiers(name, "u") == row.name);
        labels.push(CountLabel {
            name: row.name.clone(),
            requested: before_fallback.unwrap_or(&row.name).clone(),
            unit: row.unit.clone(),
        });
    }

    for metric in &frame.metrics {
        let label = &metric.label;
        labels.push(CountLabel {
            name: match &label.pmu {
                Some(pmu) => format!("{} [{pmu}]", label.name),
                None => label.name.clone(),
            },
            requested: label.name.clone(),
            unit: label.unit.clone().unwrap_or_default(),
        });
    }
    labels.into()
}
