//! The options of `stat` as typed, in the groups that other commands reuse. Help, man pages and
//! completion all come from these definitions.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, ValueEnum};

use super::picks::Picks;
use crate::cpus::CpuSet;
use crate::run::Delay;
use crate::stream::Tid;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "What to count")]
pub struct Counting {
    #[command(flatten)]
    pub picks: Picks,
    /// Metrics or metric groups to compute, as in ipc,TopdownL1
    #[arg(short = 'M', long, value_name = "NAMES")]
    pub metrics: Vec<String>,
    /// Compute a metric of your own, as in 'ipc=instructions/cycles'
    #[arg(long, value_name = "NAME=FORMULA")]
    pub formula: Vec<String>,
    /// Load metrics from a JSON file; without -M, compute them all
    #[arg(long, value_name = "FILE")]
    pub metrics_file: Vec<PathBuf>,
    /// Add cache events; twice adds TLBs, three times prefetches
    #[arg(short, long, action = ArgAction::Count)]
    pub detailed: u8,
    /// Find the pipeline's bottleneck
    #[arg(long)]
    pub topdown: bool,
    /// How deep --topdown goes [default: 1; 0 for all levels]
    #[arg(long, value_name = "N")]
    pub td_level: Option<u8>,
    /// Measure hardware transactions
    #[arg(short = 'T', long)]
    pub transaction: bool,
    /// Measure the cycles lost to system management interrupts
    #[arg(long)]
    pub smi_cost: bool,
    /// Count no default events, only time the command
    #[arg(short, long)]
    pub null: bool,
    /// Count in user mode only
    #[arg(long, conflicts_with = "all_kernel")]
    pub all_user: bool,
    /// Count in the kernel only
    #[arg(long)]
    pub all_kernel: bool,
    /// On a hybrid CPU, count on one type of core: core or atom
    #[arg(long, value_name = "TYPE", conflicts_with = "pmu_filter")]
    pub cputype: Option<String>,
    /// Where a name matches several PMUs, use only this one
    #[arg(long, value_name = "PMU")]
    pub pmu_filter: Option<String>,
    /// How the events of metrics share the counters [default: coherent]
    #[arg(long, value_name = "MODE", conflicts_with_all = ["metric_no_group", "metric_no_merge"])]
    pub grouping: Option<GroupingMode>,
    /// Open each event of a metric alone
    #[arg(long)]
    pub metric_no_group: bool,
    /// Give each metric its own group and its own events
    #[arg(long)]
    pub metric_no_merge: bool,
    /// Leave out the events that only thresholds need
    #[arg(long)]
    pub metric_no_threshold: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum GroupingMode {
    /// A metric's events are counted at the same time wherever they fit
    Coherent,
    /// The fewest groups
    Tight,
    /// A group for each metric, as in perf
    PerMetric,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "What to watch")]
pub struct Watching {
    /// Everything on all CPUs
    #[arg(short, long)]
    pub all_cpus: bool,
    /// Everything on these CPUs, as in 0-3,8
    #[arg(short = 'C', long, value_name = "CPUS", value_parser = cpu_list)]
    pub cpu: Option<CpuSet>,
    /// Running processes, with all their threads
    #[arg(short, long, value_name = "PIDS", value_delimiter = ',', value_parser = task_id)]
    pub pid: Vec<Tid>,
    /// Running threads
    #[arg(short, long, value_name = "TIDS", value_delimiter = ',', value_parser = task_id)]
    pub tid: Vec<Tid>,
    /// The running processes of this name
    #[arg(long, value_name = "NAME")]
    pub comm: Vec<String>,
    /// Each of these cgroups: names or regular expressions
    #[arg(long, value_name = "CGROUPS")]
    pub for_each_cgroup: Option<String>,
    /// Leave out the children and threads that are started later
    #[arg(short = 'i', long)]
    pub no_inherit: bool,
    /// Never move to another CPU to read its counters
    #[arg(long)]
    pub no_affinity: bool,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "How to add counts up")]
pub struct Aggregation {
    /// A row for each CPU and PMU
    #[arg(short = 'A', long)]
    pub no_aggr: bool,
    /// A row for each socket
    #[arg(long)]
    pub per_socket: bool,
    /// A row for each die
    #[arg(long)]
    pub per_die: bool,
    /// A row for each cluster
    #[arg(long)]
    pub per_cluster: bool,
    /// A row for each cache of a level, as in --per-cache=L2 [default: the last level]
    #[arg(long, value_name = "LEVEL", num_args = 0..=1, require_equals = true, value_parser = cache_level)]
    pub per_cache: Option<Option<u32>>,
    /// A row for each core
    #[arg(long)]
    pub per_core: bool,
    /// A row for each NUMA node
    #[arg(long)]
    pub per_node: bool,
    /// A row for each thread
    #[arg(long)]
    pub per_thread: bool,
    /// A row for each PMU that an event is counted on
    #[arg(long)]
    pub no_merge: bool,
    /// One row for both types of core
    #[arg(long)]
    pub hybrid_merge: bool,
    /// With -A, give each thread of a core the total of a percore event
    #[arg(long)]
    pub percore_show_thread: bool,
    /// Print multiplexed counts as they were read, without scaling them up
    #[arg(long)]
    pub no_scale: bool,
    /// Leave out the rows that counted nothing
    #[arg(long)]
    pub hide_zero_events: bool,
    /// Print only the metrics, as a table
    #[arg(long)]
    pub metric_only: bool,
}

#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Output")]
pub struct Printing {
    /// perf's CSV, with this separator
    #[arg(short = 'x', long, value_name = "SEP", conflicts_with_all = ["json_output", "format"])]
    pub field_separator: Option<String>,
    /// perf's JSON, an object a line
    #[arg(short, long, conflicts_with = "format")]
    pub json_output: bool,
    /// Tidy records with the same columns in every mode
    #[arg(long, value_name = "FORMAT")]
    pub format: Option<TidyFormat>,
    /// Write the report to a file, and not to standard error
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Also write a self-contained page of charts
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Add to the file of -o
    #[arg(long)]
    pub append: bool,
    /// Write the report to this descriptor; 1 is standard output
    #[arg(long, value_name = "N")]
    pub log_fd: Option<i32>,
    /// After the intervals, print their total
    #[arg(long)]
    pub summary: bool,
    /// Do not start the total's rows with the word `summary`
    #[arg(long)]
    pub no_csv_summary: bool,
    /// `--csv` was typed, which perf takes as short for the opposite of the option above.
    #[arg(skip)]
    pub says_csv: bool,
    /// Clear the screen before each interval
    #[arg(long)]
    pub interval_clear: bool,
    /// With -r, list the time of each run
    #[arg(long)]
    pub table: bool,
    /// Group digits as the locale does (the default)
    #[arg(short = 'B', long, overrides_with = "no_big_num")]
    pub big_num: bool,
    /// Do not group digits
    #[arg(long)]
    pub no_big_num: bool,
    /// Print no report and no notes
    #[arg(long)]
    pub quiet: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum TidyFormat {
    Csv,
    Jsonl,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "When to count")]
pub struct Timing {
    /// Print the counts every MS milliseconds
    #[arg(short = 'I', long, value_name = "MS", value_parser = milliseconds)]
    pub interval_print: Option<Duration>,
    /// Stop after N intervals
    #[arg(long, value_name = "N")]
    pub interval_count: Option<u64>,
    /// Start after MS milliseconds; -1 starts switched off; 10-20,50-90 counts in those windows
    #[arg(short = 'D', long, value_name = "MS", value_parser = delay)]
    pub delay: Option<Delay>,
    /// Stop after MS milliseconds; a command gets SIGTERM, and is counted until it has ended
    #[arg(long, value_name = "MS", value_parser = milliseconds)]
    pub timeout: Option<Duration>,
    /// Take `enable` and `disable` from fd:CTL[,ACK] or fifo:CTL[,ACK]
    #[arg(long, value_name = "CHANNEL")]
    pub control: Option<String>,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Running the command")]
pub struct Repeating {
    /// Run it N times and print the mean; 0 repeats until interrupted
    #[arg(short, long, value_name = "N")]
    pub repeat: Option<u32>,
    /// First run it N times without counting
    #[arg(long, value_name = "N")]
    pub warmup: Option<u32>,
    /// A shell command to run before each run, uncounted
    #[arg(long, value_name = "COMMAND")]
    pub pre: Option<String>,
    /// A shell command to run after each run that succeeds, uncounted
    #[arg(long, value_name = "COMMAND")]
    pub post: Option<String>,
    /// Flush the file systems before each run
    #[arg(short = 'S', long)]
    pub sync: bool,
}

fn cpu_list(text: &str) -> Result<CpuSet, String> {
    let cpus = text.parse::<CpuSet>().map_err(|error| error.to_string())?;
    if cpus.is_empty() {
        Err("it names no CPU".to_owned())
    } else {
        Ok(cpus)
    }
}

fn task_id(text: &str) -> Result<Tid, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|&id| id > 0)
        .map(Tid)
        .ok_or("expected a process or thread id; --comm takes a name")
}

fn cache_level(text: &str) -> Result<u32, &'static str> {
    let level = text
        .strip_prefix(['L', 'l'])
        .and_then(|level| level.parse().ok());
    level
        .filter(|level| (1..=4).contains(level))
        .ok_or("expected L1, L2, L3 or L4")
}

fn milliseconds(text: &str) -> Result<Duration, &'static str> {
    let count = text
        .trim()
        .parse::<u32>()
        .map_err(|_| "expected a whole number of milliseconds, at most 4294967295")?;
    Ok(Duration::from_millis(count.into()))
}

fn delay(text: &str) -> Result<Delay, &'static str> {
    if text.trim().parse::<i32>().is_ok_and(i32::is_negative) {
        return Ok(Delay::Windows(Vec::new()));
    }
    if !text.contains('-') {
        return milliseconds(text).map(|wait| {
            if wait.is_zero() {
                Delay::None
            } else {
                Delay::After(wait)
            }
        });
    }
    let window = |text: &str| {
        let (start, end) = text
            .split_once('-')
            .ok_or("expected windows such as 10-20,50-90")?;
        Ok(milliseconds(start)?..milliseconds(end)?)
    };
    let windows = text
        .split(',')
        .map(window)
        .collect::<Result<Vec<_>, &str>>()?;
    let in_order = windows
        .iter()
        .flat_map(|window| [window.start, window.end])
        .is_sorted()
        && windows.iter().all(|window| !window.is_empty());
    if in_order {
        Ok(Delay::Windows(windows))
    } else {
        Err("each window must end after it starts, and before the next")
    }
}
