//! The options that say how counts become rows.

use clap::Args;

use super::perf_args::PERF;
use crate::aggregate::{Ranking, View};
use crate::stream::{Level, Note, NoteCode};

/// perf's aggregation modes, and the options that split, merge or hide rows.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "How to add counts up")]
pub struct ViewArgs {
    /// A row for each CPU and PMU
    #[arg(short = 'A', long, group = PERF)]
    no_aggr: bool,
    /// A row for each socket
    #[arg(long, group = PERF)]
    per_socket: bool,
    /// A row for each die
    #[arg(long, group = PERF)]
    per_die: bool,
    /// A row for each cluster
    #[arg(long, group = PERF)]
    per_cluster: bool,
    /// A row for each cache of a level, as in --per-cache=L2 [default: the last level]
    #[arg(long, value_name = "LEVEL", num_args = 0..=1, require_equals = true, value_parser = cache_level, group = PERF)]
    per_cache: Option<Option<u32>>,
    /// A row for each core
    #[arg(long, group = PERF)]
    per_core: bool,
    /// A row for each NUMA node
    #[arg(long, group = PERF)]
    per_node: bool,
    /// A row for each thread
    #[arg(long, group = PERF)]
    per_thread: bool,
    /// A row for each process
    #[arg(long)]
    per_process: bool,
    /// A row for each program name, with its number of processes
    #[arg(long)]
    per_comm: bool,
    /// A row for each PMU that an event is counted on
    #[arg(long, group = PERF)]
    no_merge: bool,
    /// Add a row for each socket, and one for the machine
    #[arg(long)]
    totals: bool,
    /// Give every count per second of wall time; joules become watts
    #[arg(long)]
    rate: bool,
    /// One row for both types of core
    #[arg(long, group = PERF)]
    hybrid_merge: bool,
    /// With -A, give each thread of a core the total of a percore event
    #[arg(long, group = PERF)]
    percore_show_thread: bool,
    /// Print multiplexed counts as they were read, without scaling them up
    #[arg(long, group = PERF)]
    no_scale: bool,
    /// Leave out the rows that counted nothing
    #[arg(long, group = PERF)]
    hide_zero_events: bool,
    /// Put the rows with most of this event or metric first
    #[arg(long, value_name = "NAME", value_parser = sort_key)]
    sort: Option<&'static str>,
    /// Keep the N largest rows, and sum the rest in one called "other"
    #[arg(long, value_name = "N", value_parser = row_limit)]
    limit: Option<usize>,
    /// Print only the metrics, as a table
    #[arg(long, group = PERF)]
    metric_only: bool,
}

impl ViewArgs {
    /// The view that the options ask for.
    pub fn view(&self) -> View {
        View {
            level: self.level(),
            split_pmus: self.no_merge || self.no_aggr,
            merge_core_types: self.hybrid_merge,
            show_core_threads: self.percore_show_thread,
            unscaled: self.no_scale,
            hide_zeros: self.hide_zero_events,
            metrics_only: self.metric_only,
            rates: self.rate,
            totals: self.totals,
            ranking: Ranking {
                key: self.sort,
                limit: self.limit,
            },
        }
    }

    /// Notes on the options that have no effect.
    pub fn notes(&self) -> Vec<Note> {
        let mut options = self.given_levels().map(|(option, _)| option);
        let Some(chosen) = options.next() else {
            return Vec::new();
        };

        options
            .map(|option| format!("{option} has no effect beside {chosen}"))
            .map(|text| Note::new(NoteCode::OptionWithoutEffect, text))
            .collect()
    }

    fn level(&self) -> Level {
        self.given_levels()
            .next()
            .map_or(Level::All, |(_, level)| level)
    }

    /// The given options that choose a level. Of several, perf takes the first in this order,
    /// however they were typed.
    fn given_levels(&self) -> impl Iterator<Item = (&'static str, Level)> {
        let cache = Level::Cache(self.per_cache.flatten());
        let levels = [
            (self.no_aggr, "-A", Level::Cpu),
            (self.per_thread, "--per-thread", Level::Thread),
            (self.per_process, "--per-process", Level::Process),
            (self.per_comm, "--per-comm", Level::Comm),
            (self.per_core, "--per-core", Level::Core),
            (self.per_cache.is_some(), "--per-cache", cache),
            (self.per_cluster, "--per-cluster", Level::Cluster),
            (self.per_die, "--per-die", Level::Die),
            (self.per_socket, "--per-socket", Level::Socket),
            (self.per_node, "--per-node", Level::Node),
        ];

        levels
            .into_iter()
            .filter_map(|(is_given, option, level)| is_given.then_some((option, level)))
    }
}

fn cache_level(text: &str) -> Result<u32, &'static str> {
    match text.strip_prefix(['L', 'l']).map(str::parse) {
        Some(Ok(level @ 1..=4)) => Ok(level),
        _ => Err("expected L1, L2, L3 or L4"),
    }
}

/// Leaks the key, so that [`View`] can be `Copy`.
fn sort_key(text: &str) -> Result<&'static str, &'static str> {
    match text.trim() {
        "" => Err("expected the name of an event or a metric"),
        name => Ok(name.to_owned().leak()),
    }
}

fn row_limit(text: &str) -> Result<usize, &'static str> {
    match text.trim().parse() {
        Ok(limit @ 1..) => Ok(limit),
        _ => Err("expected a number of rows, from 1"),
    }
}
