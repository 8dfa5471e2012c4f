//! The metrics that need no table: the `#` comments of a plain run. Their names and units are
//! perf's, because scripts match them.

use crate::tables::{GroupConstraint, MetricDef, ScaleUnit};

/// A metric of the form `numerator / denominator`, which is shown times `scale`.
pub struct Ratio {
    pub name: &'static str,
    /// The generic event that is divided, or `None` for the clock.
    pub numerator: Option<&'static str>,
    pub denominator: Per,
    pub scale: f64,
    pub unit: Option<&'static str>,
    pub threshold: Option<Threshold>,
    /// How many `-d` bring it into the default set.
    pub detail: u8,
    description: &'static str,
}

/// The denominator of a [`Ratio`].
#[derive(Clone, Copy)]
pub enum Per {
    /// A generic event.
    Event(&'static str),
    /// `task-clock`, or `cpu-clock` when the target is CPUs.
    ClockNanosecond,
    /// The clock for tasks and cgroups. For whole CPUs it is `duration_time`, because their clock
    /// also runs while they are idle, and so only multiplies wall time by their number.
    ActiveNanosecond,
    /// `duration_time`.
    ElapsedNanosecond,
}

/// A threshold on the unscaled value, past which the metric is highlighted.
#[derive(Clone, Copy)]
pub enum Threshold {
    Above(f64),
    Below(f64),
}

const fn rate(
    name: &'static str,
    event: &'static str,
    scale: f64,
    unit: &'static str,
    description: &'static str,
) -> Ratio {
    Ratio {
        name,
        numerator: Some(event),
        denominator: Per::ActiveNanosecond,
        scale,
        unit: Some(unit),
        threshold: None,
        detail: 0,
        description,
    }
}

const fn miss_rate(
    name: &'static str,
    misses: &'static str,
    accesses: &'static str,
    detail: u8,
    description: &'static str,
) -> Ratio {
    Ratio {
        denominator: Per::Event(accesses),
        threshold: Some(Threshold::Above(0.05)),
        detail,
        ..rate(name, misses, 100.0, "%", description)
    }
}

const fn stall_share(
    name: &'static str,
    stalls: &'static str,
    limit: f64,
    description: &'static str,
) -> Ratio {
    Ratio {
        denominator: Per::Event("cycles"),
        unit: None,
        threshold: Some(Threshold::Above(limit)),
        ..rate(name, stalls, 1.0, "", description)
    }
}

/// The ratios, in the order in which `-d` adds their events.
#[rustfmt::skip]
pub const RATIOS: [Ratio; 16] = [
    Ratio { numerator: None, denominator: Per::ElapsedNanosecond, ..rate("CPUs_utilized", "", 1.0, "CPUs", "CPUs in use, on average") },
    rate("cs_per_second", "context-switches", 1e9, "cs/sec", "Context switches in a second: of CPU time, or with -a or -C of wall time"),
    rate("migrations_per_second", "cpu-migrations", 1e9, "migrations/sec", "Moves to another CPU in a second: of CPU time, or with -a or -C of wall time"),
    rate("page_faults_per_second", "page-faults", 1e9, "faults/sec", "Page faults in a second: of CPU time, or with -a or -C of wall time"),
    Ratio { denominator: Per::ClockNanosecond, ..rate("cycles_frequency", "cycles", 1.0, "GHz", "Cycles in a nanosecond of a CPU's time") },
    Ratio {
        denominator: Per::Event("cycles"), threshold: Some(Threshold::Below(1.0)),
        ..rate("insn_per_cycle", "instructions", 1.0, "instructions", "Instructions completed in a cycle")
    },
    rate("branch_frequency", "branches", 1e3, "M/sec", "Millions of branches in a second: of CPU time, or with -a or -C of wall time"),
    miss_rate("branch_miss_rate", "branch-misses", "branches", 0, "Branches that were predicted wrongly"),
    stall_share("frontend_cycles_idle", "stalled-cycles-frontend", 0.1, "The share of cycles with no instruction to issue"),
    stall_share("backend_cycles_idle", "stalled-cycles-backend", 0.2, "The share of cycles spent waiting for execution or data"),
    miss_rate("l1d_miss_rate", "L1-dcache-load-misses", "L1-dcache-loads", 1, "Loads that missed the level 1 data cache"),
    miss_rate("llc_miss_rate", "LLC-load-misses", "LLC-loads", 1, "Loads from the last cache level that missed it"),
    miss_rate("l1i_miss_rate", "L1-icache-load-misses", "L1-icache-loads", 2, "Fetches that missed the level 1 instruction cache"),
    miss_rate("dtlb_miss_rate", "dTLB-load-misses", "dTLB-loads", 2, "Loads that missed the data TLB"),
    miss_rate("itlb_miss_rate", "iTLB-load-misses", "iTLB-loads", 2, "Fetches that missed the instruction TLB"),
    miss_rate("l1_prefetch_miss_rate", "L1-dcache-prefetch-misses", "L1-dcache-prefetches", 3, "Prefetches that missed the level 1 data cache"),
];

/// The comment on an event that is the numerator of none of [`RATIOS`]. Its name says what kind of
/// second it is for.
pub const fn event_rate(on_whole_cpus: bool) -> Ratio {
    let name = if on_whole_cpus {
        "per_wall_second"
    } else {
        "per_cpu_second"
    };
    rate(name, "", 1e9, "/sec", "Events in a second")
}

const CLOCK: &str = r"(cpu\-clock if #target_cpu else task\-clock)";

/// The condition that everything on some CPUs is counted, idle time included.
const ON_WHOLE_CPUS: &str = "#target_cpu > #target_cgroup";

/// The kernel books a CPU's time in ticks of up to 10 ms, so a shorter window gives no useful value.
pub const MIN_SECONDS_FOR_BUSY_TIME: f64 = 0.09;

impl Ratio {
    fn definition(&self) -> MetricDef {
        let escape = |event: &str| event.replace('-', r"\-");
        let busy_time = format!(
            "1e9 * (user_time + system_time) if duration_time > {MIN_SECONDS_FOR_BUSY_TIME} else NaN"
        );
        let numerator = match self.numerator {
            Some(event) => escape(event),
            None => format!("(({busy_time}) if {ON_WHOLE_CPUS} else {CLOCK})"),
        };
        let denominator = match self.denominator {
            Per::Event(event) => escape(event),
            Per::ClockNanosecond => CLOCK.to_owned(),
            Per::ActiveNanosecond => {
                format!("(duration_time * 1e9 if {ON_WHOLE_CPUS} else {CLOCK})")
            }
            Per::ElapsedNanosecond => "(duration_time * 1e9)".to_owned(),
        };

        let threshold = self.threshold.map(|concern| match concern {
            Threshold::Above(limit) => format!("{} > {limit}", self.name),
            Threshold::Below(limit) => format!("{} < {limit}", self.name),
        });
        let group = match self.detail {
            0 => "Default".to_owned(),
            detail => format!("Default{}", detail + 1),
        };

        // A clock is a software event, and gains nothing from a group.
        let is_per_clock = matches!(
            self.denominator,
            Per::ClockNanosecond | Per::ActiveNanosecond
        );

        MetricDef {
            name: self.name.to_owned(),
            formula: format!("{numerator} / {denominator}"),
            threshold,
            scale_unit: self.unit.map(|unit| ScaleUnit {
                scale: self.scale,
                unit: unit.to_owned(),
            }),
            groups: vec![group],
            constraint: is_per_clock.then_some(GroupConstraint::Always),
            description: self.description.to_owned(),
            ..MetricDef::default()
        }
    }
}

/// The definitions through which `-M` can ask for these metrics by name.
pub fn definitions() -> Vec<MetricDef> {
    let mut definitions: Vec<MetricDef> = RATIOS.iter().map(Ratio::definition).collect();
    definitions.push(stalled_cycles_per_instruction());
    definitions.extend(super::waits::definitions());
    definitions
}

fn stalled_cycles_per_instruction() -> MetricDef {
    let front = r"stalled\-cycles\-frontend";
    let back = r"stalled\-cycles\-backend";
    let with_front = format!("max({front}, {back}) if has_event({back}) else {front}");

    MetricDef {
        name: "stalled_cycles_per_instruction".to_owned(),
        formula: format!("(({with_front}) if has_event({front}) else {back}) / instructions"),
        groups: vec!["Default".to_owned()],
        description:
            "Stalled cycles for each instruction, at the end of the pipeline that stalls more"
                .to_owned(),
        ..MetricDef::default()
    }
}
