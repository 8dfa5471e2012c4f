//! From options as typed to a plan, a view and the settings of a run. Combinations that make no
//! sense are refused here, before anything runs.

use std::collections::HashSet;
use std::ffi::OsString;
use std::time::Duration;

use super::habits::usage;
use super::options::{Aggregation, Counting, GroupingMode, Timing, Watching};
use super::scope;
use crate::aggregate::{Level, View};
use crate::diag::{Diagnostic, Result};
use crate::machine::{Machine, TopologyDetail};
use crate::plan::{
    CgroupChoice, CounterProbe, EventArg, Grouping, Mode, Plan, PlanOptions, Target,
};
use crate::resolve::{PmuFilter, Resolver};
use crate::run::{Control, Settings};
use crate::source::Setup;
use crate::stream::{Note, NoteCode, Subject, Tid};
use crate::sys::Launch;

/// The kernel keeps this many bytes of a process's name.
const NAME_BYTES: usize = 15;

/// What a command line asks to have counted.
pub struct Request<'a> {
    pub counting: &'a Counting,
    pub watching: &'a Watching,
    pub view: View,
    pub command: &'a [OsString],
    /// The mean of several runs is wanted.
    pub repeated: bool,
    /// The readings may later be grouped in other ways than `view`.
    pub regrouped: bool,
    /// The format has no footer, so the time that `-n` asks for needs a row.
    pub time_as_row: bool,
    /// Nothing shows a threshold, so its events are not worth counters.
    pub skip_thresholds: bool,
}

impl Aggregation {
    pub fn view(&self) -> View {
        // Of several, perf takes the first in this order, however they were typed.
        let levels = [
            (self.no_aggr, Level::Cpu),
            (self.per_thread, Level::Thread),
            (self.per_core, Level::Core),
            (
                self.per_cache.is_some(),
                Level::Cache(self.per_cache.flatten()),
            ),
            (self.per_cluster, Level::Cluster),
            (self.per_die, Level::Die),
            (self.per_socket, Level::Socket),
            (self.per_node, Level::Node),
        ];
        let level = levels
            .into_iter()
            .find_map(|(given, level)| given.then_some(level))
            .unwrap_or_default();
        View {
            level,
            split_pmus: self.no_merge || self.no_aggr,
            merge_core_types: self.hybrid_merge,
            show_core_threads: self.percore_show_thread,
            unscaled: self.no_scale,
            hide_zeros: self.hide_zero_events,
            metrics_only: self.metric_only,
        }
    }
}

/// As in perf, 0 is the same as not giving the option.
impl Timing {
    pub fn interval(&self) -> Option<Duration> {
        self.interval_print.filter(|interval| !interval.is_zero())
    }

    fn intervals(&self) -> Option<u64> {
        self.interval_count.filter(|&count| count > 0)
    }

    pub fn check(&self) -> Result<()> {
        match (self.intervals(), self.interval()) {
            (Some(_), None) => Err(usage("--interval-count goes with -I")),
            _ => Ok(()),
        }
    }
}

impl Request<'_> {
    pub fn plan(&self, resolver: &mut Resolver, trial: Option<&dyn CounterProbe>) -> Result<Plan> {
        let counting = self.counting;
        let filter = counting
            .cputype
            .clone()
            .map(PmuFilter::CoreType)
            .or(counting.pmu_filter.clone().map(PmuFilter::Pattern));
        filter
            .map(|filter| resolver.set_pmu_filter(filter))
            .transpose()?;
        let (mut picks, metrics) = (counting.picks.read()?, counting.metric_words(resolver)?);
        let names_events =
            !metrics.is_empty() || picks.iter().any(|pick| matches!(pick, EventArg::Events(_)));
        if self.time_as_row && counting.null && picks.is_empty() && metrics.is_empty() {
            picks.push(EventArg::Events("duration_time".to_owned()));
        }
        if counting.picks.names_cgroups() && self.watching.for_each_cgroup.is_some() {
            return Err(usage("-G and --for-each-cgroup do not go together"));
        }
        let wishes = PlanOptions {
            target: self.target(resolver.machine)?,
            picks,
            defaults: !names_events && !counting.null,
            detail: if counting.null { 0 } else { counting.detailed },
            comments: !self.view.metrics_only || metrics.is_empty(),
            metrics,
            thresholds: !counting.metric_no_threshold && !self.skip_thresholds,
            grouping: self.grouping(),
            inherit: !self.watching.no_inherit,
            mode: counting
                .all_user
                .then_some(Mode::User)
                .or(counting.all_kernel.then_some(Mode::Kernel)),
            each_cgroup: self
                .watching
                .for_each_cgroup
                .as_deref()
                .map(CgroupChoice::parse)
                .transpose()?,
        };
        let mut plan = Plan::new(&wishes, resolver, trial)?;
        self.check_view(&plan)?;
        plan.notes.extend(self.idle_options(&plan));
        plan.notes
            .extend(Vec::from_iter(scope::doubts(&plan, self.view.level)));
        plan.notes.extend(self.names_no_target().then(|| {
            Note::new(
                NoteCode::AllCpusCounted,
                "no command was given, so all CPUs are counted",
            )
        }));
        Ok(plan)
    }

    /// All CPUs are then counted, as in perf.
    pub fn names_no_target(&self) -> bool {
        let Watching {
            all_cpus,
            cpu,
            pid,
            tid,
            comm,
            for_each_cgroup,
            ..
        } = self.watching;
        let names_tasks =
            !(self.command.is_empty() && pid.is_empty() && tid.is_empty() && comm.is_empty());
        !(names_tasks
            || *all_cpus
            || cpu.is_some()
            || for_each_cgroup.is_some()
            || self.counting.picks.names_cgroups())
    }

    /// perf accepts these combinations and drops a part of each, so scripts have them.
    fn idle_options(&self, plan: &Plan) -> Vec<Note> {
        let Self {
            counting, watching, ..
        } = self;
        let on_processes = matches!(plan.target, Target::Processes(_));
        let on_tasks = on_processes || matches!(plan.target, Target::Threads(_));
        let remarks = [
            (
                on_tasks && watching.all_cpus,
                "-a has no effect beside -p, -t or --comm",
            ),
            (
                on_tasks && watching.cpu.is_some(),
                "-C has no effect beside -p, -t or --comm; the term cpu= counts a task on some CPUs only",
            ),
            (
                on_processes && !watching.tid.is_empty(),
                "-t has no effect beside -p or --comm",
            ),
            (
                counting.null && counting.detailed > 0,
                "-d has no effect beside -n",
            ),
            (
                counting.td_level.is_some() && !counting.topdown,
                "--td-level has no effect without --topdown",
            ),
            (
                self.view.metrics_only && plan.metrics.is_empty(),
                "--metric-only has no metric to print; add -M",
            ),
        ];
        remarks
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, text)| Note::new(NoteCode::OptionWithoutEffect, text))
            .collect()
    }

    fn grouping(&self) -> Grouping {
        let share = !self.counting.metric_no_merge;
        match self.counting.grouping {
            _ if self.counting.metric_no_group => Grouping::Ungrouped { share },
            Some(GroupingMode::PerMetric) => Grouping::PerMetric { share },
            Some(GroupingMode::Tight) => Grouping::Tight,
            _ if share => Grouping::Coherent,
            _ => Grouping::PerMetric { share },
        }
    }

    fn target(&self, machine: &Machine) -> Result<Target> {
        let Watching {
            all_cpus,
            cpu,
            pid,
            tid,
            comm,
            for_each_cgroup,
            ..
        } = self.watching;
        let mut processes = pid.clone();
        for name in comm {
            processes.extend(processes_called(machine, name)?);
        }
        let distinct = |mut ids: Vec<Tid>| {
            let mut seen = HashSet::new();
            ids.retain(|id| seen.insert(*id));
            ids
        };
        Ok(match cpu {
            _ if !processes.is_empty() => Target::Processes(distinct(processes)),
            _ if !tid.is_empty() => Target::Threads(distinct(tid.clone())),
            Some(cpus) => Target::Cpus(cpus.clone()),
            None if !*all_cpus && for_each_cgroup.is_none() && !self.command.is_empty() => {
                Target::Command
            }
            None if self.view.level == Level::Thread => Target::AllThreads,
            None => Target::System,
        })
    }

    fn check_view(&self, plan: &Plan) -> Result<()> {
        let on_cpus = matches!(plan.target, Target::System | Target::Cpus(_));
        match self.view.level {
            Level::Thread if on_cpus || plan.target == Target::Command => {
                Err(usage("--per-thread needs -p, -t, --comm or -a"))
            }
            Level::All | Level::Thread => Ok(()),
            _ if on_cpus => Ok(()),
            _ => Err(usage(
                "-A and the --per-* options group CPUs, so they need -a or -C",
            )),
        }
    }

    pub fn settings(&self, plan: &Plan, timing: &Timing) -> Result<Settings> {
        let detail = match self.view.level {
            _ if self.regrouped => TopologyDetail::Full,
            Level::All | Level::Cpu | Level::Thread => TopologyDetail::None,
            Level::Socket | Level::Die | Level::Core => TopologyDetail::Core,
            Level::Cluster | Level::Cache(_) | Level::Node => TopologyDetail::Full,
        };
        Ok(Settings {
            launch: Launch {
                argv: self.command.to_vec(),
                ..Launch::default()
            },
            setup: Setup {
                subject: self.subject(&plan.target),
                repeated: self.repeated,
                detail,
                thread_names: self.regrouped || self.view.level == Level::Thread,
                switchable: timing.control.is_some(),
                may_move: !self.watching.no_affinity,
            },
            interval: timing.interval(),
            interval_count: timing.intervals(),
            timeout: timing.timeout.filter(|timeout| !timeout.is_zero()),
            delay: timing.delay.clone().unwrap_or_default(),
            control: timing.control.as_deref().map(Control::open).transpose()?,
            keeps_totals: true,
            regions: false,
        })
    }

    fn subject(&self, target: &Target) -> Subject {
        let list = |ids: &[Tid]| Vec::from_iter(ids.iter().map(Tid::to_string)).join(",");
        match target {
            Target::Command => Subject::Command(
                self.command
                    .join(" ".as_ref())
                    .to_string_lossy()
                    .into_owned(),
            ),
            Target::System | Target::AllThreads => Subject::System,
            Target::Cpus(cpus) => Subject::Cpus(cpus.to_string()),
            Target::Processes(processes) => Subject::Processes(list(processes)),
            Target::Threads(threads) => Subject::Threads(list(threads)),
        }
    }
}

fn processes_called(machine: &Machine, name: &str) -> Result<Vec<Tid>> {
    let kept = String::from_utf8_lossy(&name.as_bytes()[..name.len().min(NAME_BYTES)]);
    let others = machine
        .processes()
        .into_iter()
        .filter(|process| process.0 as u32 != std::process::id());
    let named =
        Vec::from_iter(others.filter_map(|process| Some((process, machine.task_name(process)?))));
    let found = named
        .iter()
        .filter(|(process, own)| *own == kept && machine.process_is_alive(*process));
    match Vec::from_iter(found.map(|(process, _)| *process)) {
        none if none.is_empty() => Err(Diagnostic::new(format!(
            "no running process is called `{name}`"
        ))
        .suggest(name, named.iter().map(|(_, own)| own))),
        found => Ok(found),
    }
}
