//! The options that say what to count.

use std::path::{Path, PathBuf};

use clap::{ArgAction, Args, ValueEnum};

use super::event_list::EventList;
use super::notes_on_ignored;
use super::perf_args::PERF;
use crate::diag::{Diagnostic, Result};
use crate::plan::{EventArg, Grouping, Mode};
use crate::resolve::PmuFilter;
use crate::session::EventConfig;
use crate::stream::Note;

/// Events, metrics, and how they share the counters.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "What to count")]
pub struct EventArgs {
    #[command(flatten)]
    list: EventList,
    /// Metrics or metric groups to compute, as in ipc,TopdownL1
    #[arg(short = 'M', long, value_name = "NAMES", group = PERF)]
    metrics: Vec<String>,
    /// Compute a metric of your own, as in 'ipc=instructions/cycles'
    #[arg(long, value_name = "NAME=FORMULA")]
    formula: Vec<String>,
    /// Load metrics from a JSON file; without -M, compute them all
    #[arg(long, value_name = "FILE")]
    metrics_file: Vec<PathBuf>,
    /// Count the events of -e as one group, if they fit the counters
    #[arg(short, long)]
    group: bool,
    /// Add cache events; twice adds TLBs, three times prefetches
    #[arg(short, long, action = ArgAction::Count, group = PERF)]
    detailed: u8,
    /// Find the pipeline's bottleneck
    #[arg(long, group = PERF)]
    pub topdown: bool,
    /// How deep --topdown goes [default: 1; 0 for all levels]
    #[arg(long, value_name = "N", group = PERF)]
    td_level: Option<u8>,
    /// Measure hardware transactions
    #[arg(short = 'T', long, group = PERF)]
    transaction: bool,
    /// Measure the cycles lost to system management interrupts
    #[arg(long, group = PERF)]
    pub smi_cost: bool,
    /// Count no default events, only time the command
    #[arg(short, long, group = PERF)]
    pub null: bool,
    /// Count in user mode only
    #[arg(long, conflicts_with = "all_kernel", group = PERF)]
    all_user: bool,
    /// Count in the kernel only
    #[arg(long, group = PERF)]
    all_kernel: bool,
    /// On a hybrid CPU, count on one type of core: core or atom
    #[arg(long, value_name = "TYPE", conflicts_with = "pmu_filter", group = PERF)]
    cputype: Option<String>,
    /// Where a name matches several PMUs, use only this one
    #[arg(long, value_name = "PMU", group = PERF)]
    pmu_filter: Option<String>,
    /// How the events of metrics share the counters [default: coherent]
    #[arg(long, value_name = "MODE", conflicts_with_all = ["metric_no_group", "metric_no_merge"])]
    grouping: Option<GroupingMode>,
    /// Open each event of a metric alone
    #[arg(long, group = PERF)]
    metric_no_group: bool,
    /// Give each metric its own group and its own events
    #[arg(long, group = PERF)]
    metric_no_merge: bool,
    /// Leave out the events that only thresholds need
    #[arg(long, group = PERF)]
    metric_no_threshold: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum GroupingMode {
    /// A metric's events are counted at the same time wherever they fit
    Coherent,
    /// The fewest groups
    Tight,
    /// A group for each metric, as in perf
    PerMetric,
}

impl EventArgs {
    /// What the options ask to count. This reads the files of `--events-from`.
    pub(super) fn config(&self) -> Result<EventConfig> {
        let mode = match (self.all_user, self.all_kernel) {
            (true, _) => Some(Mode::User),
            (_, true) => Some(Mode::Kernel),
            _ => None,
        };
        let core_type = self.cputype.clone().map(PmuFilter::CoreType);
        let pattern = self.pmu_filter.clone().map(PmuFilter::Pattern);

        let mut specs = self.list.read()?;
        if self.group && self.list.names_events() {
            specs.push(EventArg::OneGroup);
        }

        Ok(EventConfig {
            specs,
            metrics: self.metric_names()?,
            optional_metrics: Vec::new(),
            formulas: self.formula.clone(),
            metrics_files: self.metrics_file.clone(),
            topdown_depth: self.topdown.then_some(self.td_level.unwrap_or(1)),
            transactions: self.transaction,
            smi_cost: self.smi_cost,
            root_ports: None,
            defaults: !self.null,
            detail: if self.null { 0 } else { self.detailed },
            mode,
            pmu_filter: core_type.or(pattern),
            grouping: self.grouping(),
            thresholds: !self.metric_no_threshold,
        })
    }

    /// The files that these options read, which no output may replace.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let metrics_files = self.metrics_file.iter().map(PathBuf::as_path);
        self.list.files().chain(metrics_files)
    }

    /// Notes on the options that have no effect.
    pub(super) fn notes(&self) -> Vec<Note> {
        notes_on_ignored(&[
            (self.null && self.detailed > 0, "-d has no effect beside -n"),
            (
                self.group && !self.list.names_events(),
                "-g groups the events of -e, and there are none; for call graphs, use perf record",
            ),
            (
                self.td_level.is_some() && !self.topdown,
                "--td-level has no effect without --topdown",
            ),
        ])
    }

    fn metric_names(&self) -> Result<Vec<String>> {
        let names: Vec<_> = self
            .metrics
            .iter()
            .flat_map(|list| list.split([',', ';']))
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect();

        if names.is_empty() && !self.metrics.is_empty() {
            return Err(Diagnostic::usage("-M names no metric"));
        }
        Ok(names)
    }

    fn grouping(&self) -> Grouping {
        let share = !self.metric_no_merge;

        if self.metric_no_group {
            return Grouping::Ungrouped { share };
        }
        match self.grouping {
            Some(GroupingMode::Tight) => Grouping::Tight,
            Some(GroupingMode::Coherent) | None if share => Grouping::Coherent,
            _ => Grouping::PerMetric { share },
        }
    }
}
