//! Counts one workload in a session, and keeps its totals.

use std::cell::Cell;

use super::workload::Workload;
use crate::aggregate::{Aggregator, Measurement, Period, View};
use crate::diag::{Diagnostic, Result};
use crate::machine::Machine;
use crate::plan::{EventArg, Mode};
use crate::resolve::{PmuFilter, Resolver};
use crate::session::{Config, EventConfig, Job, Linux, Session, TargetConfig};
use crate::stream::{Change, Manifest, Outcome, Requirements, Sink, Snapshot, Status};
use crate::tables::Sources;

/// What to count.
#[derive(Clone, Copy, Default)]
pub(in crate::doctor) struct CountRequest<'a> {
    /// Specs, as for `-e`.
    pub events: Option<&'a str>,
    /// A metric or a group of metrics.
    pub metric: Option<&'a str>,
    /// The only core PMU to count on.
    pub core_type: Option<&'a str>,
    /// All CPUs in every mode, and not the workload in user mode, which any user may count.
    pub all_cpus: bool,
    /// Runs the workload as often as it takes for nothing to be multiplexed.
    pub exact: bool,
}

/// The results of one run.
#[derive(Default)]
pub(in crate::doctor) struct RunTotals {
    /// In the order of the specs.
    pub events: Vec<Measurement>,
    /// The metrics that were asked for, by name.
    pub metrics: Vec<(String, Measurement)>,
    pub seconds: f64,
}

/// Counts workloads. The tests give a PMU's faults to the checks through this.
pub(in crate::doctor) trait Counting {
    /// Runs `workload` once, and counts it.
    fn count(&self, request: CountRequest, workload: Workload) -> Result<RunTotals>;
}

/// Counts workloads on the running kernel.
pub struct SessionCounting<'a> {
    machine: &'a Machine,
    sources: &'a Sources,
    linux: &'a Linux,
    interrupt: Cell<Option<i32>>,
}

impl<'a> SessionCounting<'a> {
    /// Counts on `machine`, with the tables of `sources`.
    pub fn new(machine: &'a Machine, sources: &'a Sources, linux: &'a Linux) -> Self {
        Self {
            machine,
            sources,
            linux,
            interrupt: Cell::new(None),
        }
    }

    /// The signal that asked evstat to stop, after which nothing more was counted.
    pub fn interrupt(&self) -> Option<i32> {
        self.interrupt.get()
    }
}

impl Counting for SessionCounting<'_> {
    fn count(&self, request: CountRequest, workload: Workload) -> Result<RunTotals> {
        if self.interrupt().is_some() {
            return Err(Diagnostic::new("interrupted"));
        }

        let mut resolver = Resolver::new(self.machine, self.sources);
        let config = config(request, workload);
        let session = Session::open(config, Requirements::default(), &mut resolver, self.linux)?;
        let mut sink = TotalsSink::default();
        let outcome = session.run_once(&mut sink)?;

        self.interrupt.set(outcome.interrupt);
        if outcome.status() != Status::SUCCESS {
            let status = outcome.status().code();
            return Err(Diagnostic::new(format!(
                "the workload ended with status {status}"
            )));
        }
        Ok(sink.totals)
    }
}

fn config(request: CountRequest, workload: Workload) -> Config {
    let command = [
        "/proc/self/exe",
        "doctor",
        "--workload",
        &workload.to_string(),
    ]
    .map(Into::into);
    let core_type = request.core_type.map(str::to_owned);

    Config {
        events: EventConfig {
            specs: Vec::from_iter(request.events.map(str::to_owned).map(EventArg::Events)),
            metrics: Vec::from_iter(request.metric.map(str::to_owned)),
            mode: (!request.all_cpus).then_some(Mode::User),
            pmu_filter: core_type.map(PmuFilter::CoreType),
            ..EventConfig::default()
        },
        target: TargetConfig {
            all_cpus: request.all_cpus,
            no_affinity: true,
            ..TargetConfig::default()
        },
        jobs: vec![Job::new(command.into())],
        no_multiplex: request.exact,
        ..Config::default()
    }
}

#[derive(Default)]
struct TotalsSink {
    aggregator: Option<Aggregator>,
    totals: RunTotals,
}

impl Sink for TotalsSink {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.aggregator = Some(Aggregator::new(manifest, View::default()));
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        if let Some(aggregator) = &mut self.aggregator {
            aggregator.change(change);
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        if let Some(aggregator) = &mut self.aggregator {
            aggregator.observe(snapshot);
        }
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        let Some(aggregator) = &mut self.aggregator else {
            return Ok(());
        };

        let frame = aggregator.total(Period::Total, outcome);
        let metrics = frame.metrics.iter().filter(|metric| !metric.label.comment);
        self.totals = RunTotals {
            events: frame.rows.iter().map(|row| row.measurement).collect(),
            metrics: metrics
                .map(|metric| (metric.label.name.clone(), metric.measurement))
                .collect(),
            seconds: frame.window.counting.as_secs_f64(),
        };
        Ok(())
    }
}
