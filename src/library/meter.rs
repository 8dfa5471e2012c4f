//! What lies behind [`Counters`](super::Counters): it plans, opens, reads and subtracts.

use std::ffi::CString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::buffer::{Buffer, BufferPool};
use super::counts::{CountLabel, Counts, InlineValues};
use super::error::without_flags;
use super::labels::labels_of;
use super::probes::encode_probes;
use crate::aggregate::{Aggregator, View};
use crate::diag::{Diagnostic, Result};
use crate::machine::{Machine, Probes};
use crate::plan::{CounterModel, Plan, join_lone_events};
use crate::resolve::{Resolver, Tool};
use crate::session::{Config, EventConfig, Locations, SessionPlan, TargetConfig};
use crate::source::{ContextOwner, PlainRead, RunContext, ThreadSources, TrialOpens};
use crate::stream::{Reading, Requirements, Snapshot, Tid};
use crate::sys::LinuxKernel;

/// The readings that a [`RawReading`] holds inline.
type InlineReadings = [Reading; 16];

/// The open counters of the calling thread.
pub(super) struct Meter {
    sources: ThreadSources<'static>,
    /// Used in place of `sources`, if it covers every slot.
    plain_reads: Option<Vec<PlainRead>>,
    slot_count: usize,
    /// When counting began, if anything needs the elapsed time.
    started: Option<Instant>,
    readings_made: u64,
    reading_buffers: BufferPool<InlineReadings>,

    aggregator: Aggregator,
    has_metrics: bool,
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
    /// Always empty: the library defines nothing in tracefs.
    probes: Probes,
    _probed_paths: Vec<CString>,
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
        let core_types = context.machine.cores().to_vec();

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
        let labels = labels_of(aggregator.interval(), &requested, &core_types);

        let slot_count = sources.manifest().slots.end().0;
        let mut meter = Self {
            plain_reads: sources.plain_reads(),
            slot_count,
            has_metrics: !sources.manifest().metrics.is_empty(),
            started: needs_time.then(Instant::now),
            readings_made: 0,
            reading_buffers: BufferPool::new(slot_count),
            sources,
            aggregator,
            snapshot: Snapshot::default(),
            value_buffers: BufferPool::new(labels.len()),
            labels,
        };

        // The first use sizes the scratch space and faults the code in.
        let mut reading = meter.blank_reading();
        meter.read(&mut reading)?;
        meter.between(&reading, &reading);
        Ok((meter, warnings.collect()))
    }

    /// The names of the events and metrics.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().map(|label| label.name.as_str())
    }

    /// Room for a reading. It is filled in place, because moving it would be counted.
    #[inline]
    pub fn blank_reading(&self) -> RawReading {
        let mut reading = RawReading {
            number: 0,
            time: Duration::ZERO,
            slots: Buffer::default(),
        };
        self.reading_buffers.provide(&mut reading.slots);
        reading
            .slots
            .items
            .resize(self.slot_count, Reading::default());
        reading
    }

    /// Reads every slot into a [blank](Self::blank_reading) `reading`.
    #[inline]
    pub fn read(&mut self, reading: &mut RawReading) -> Result<()> {
        reading.number = self.readings_made;
        self.readings_made += 1;
        if let Some(started) = self.started {
            reading.time = started.elapsed();
        }

        let slots = &mut reading.slots.items[..];
        let Some(reads) = &mut self.plain_reads else {
            slots.copy_from_slice(self.sources.read(reading.time));
            return Ok(());
        };
        for read in reads {
            read.read(slots)
                .map_err(|errno| Diagnostic::new(format!("cannot read a counter: {errno}")))?;
        }
        Ok(())
    }

    /// What was counted between two of its readings.
    #[inline]
    pub fn between(&mut self, earlier: &RawReading, later: &RawReading) -> Counts {
        let mut counts = Counts {
            labels: self.labels.clone(),
            values: Buffer::default(),
        };
        self.value_buffers.provide(&mut counts.values);

        if self.has_metrics {
            self.add_rows_and_metrics(earlier, later, &mut counts);
        } else {
            let (earlier, later) = (&earlier.slots.items, &later.slots.items);
            for measurement in self.aggregator.rows_between(earlier, later) {
                counts.values.items.push((&measurement).into());
            }
        }
        counts
    }

    fn add_rows_and_metrics(&mut self, earlier: &RawReading, later: &RawReading, to: &mut Counts) {
        for reading in [earlier, later] {
            let snapshot = &mut self.snapshot;
            snapshot.time = reading.time;
            snapshot.counting = reading.time;
            snapshot.readings.clear();
            snapshot.readings.extend_from_slice(&reading.slots.items);
            self.aggregator.observe(snapshot);
        }

        let frame = self.aggregator.interval();
        for row in &frame.rows {
            to.values.items.push((&row.measurement).into());
        }
        for metric in &frame.metrics {
            to.values.items.push((&metric.measurement).into());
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
    let probed_paths = encode_probes(&mut plan, &machine)?;
    join_lone_events(&mut plan, Some(&CounterModel::new(&resolver, Some(&probe))));

    if plan.events.is_empty() {
        return Err(Diagnostic::new("no event or metric is named"));
    }

    let mut events = plan.events.iter();
    if inherit
        && let Some(planned) = events.find(|any| any.event.tool().is_some_and(Tool::measures_tasks))
    {
        let name = &planned.name;
        return Err(
            Diagnostic::new(format!("cannot count {name} in child threads"))
                .hint("open counters in each thread, or count task-clock"),
        );
    }

    drop(resolver);
    Ok(CallerContext {
        plan,
        machine,
        probes: Probes::default(),
        _probed_paths: probed_paths,
        kernel,
    })
}
