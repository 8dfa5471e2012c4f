//! Corrects the formulas of vendors' tables that hold only for one CPU, one socket or one second.
//!
//! A row's counts are summed over its CPUs and boxes, and a task's are counted only while it runs.
//! Many formulas divide such a sum by a constant of the whole machine, or by wall time. The rules
//! here divide each count by its own `time_enabled` instead, which is summed as the count is.

use super::common;
use crate::expr::{self, Expr, NameFunction, Operator};
use crate::tables::{MetricDef, ScaleUnit};

/// A formula that has none of these, in lower case, needs no correction and is not parsed.
const MARKERS: [&str; 8] = [
    "#num_",
    "tsc",
    "socket_clks",
    "_0@",
    "energy",
    "clock",
    "x87",
    "thread_any",
];

/// Metrics whose unit is for a second, and whose formula is a bare count.
const RATES_WITHOUT_TIME: [&str; 3] = [
    "l3_cache_fill_bw",
    "tma_info_system_upi_data_transmit_bw",
    "unc_m_pmm_bandwidth.total",
];
const FREQUENCIES_WITHOUT_TIME: [&str; 3] =
    ["powerbus_freq", "powerbus_frequency", "cpm_cs_32mhz_cyc"];

/// The share of a core's cycles that one of its two threads has, before Ice Lake. Half of the core's
/// count is right only in a sum of both threads: a thread whose sibling is halted has it all.
const CYCLES_OF_THREAD: &str = "CPU_CLK_UNHALTED.THREAD_ANY / 2 if #core_wide else \
    cycles * (1 + CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE / CPU_CLK_UNHALTED.REF_XCLK) / 2";

/// Corrects `metric` if its formula is of a kind that is known to be wrong.
pub fn apply(metric: &mut MetricDef) {
    let lower_case = metric.formula.to_lowercase();
    let name = metric.name.to_lowercase();
    let is_suspect = MARKERS.iter().any(|marker| lower_case.contains(marker))
        || name.ends_with("cpu_utilization")
        || RATES_WITHOUT_TIME.contains(&name.as_str())
        || FREQUENCIES_WITHOUT_TIME.contains(&name.as_str());
    if !is_suspect {
        return;
    }
    let Ok(original) = expr::parse(&metric.formula) else {
        return;
    };

    let by_name = rewrite_count(metric, &original).or_else(|| rewrite_by_name(metric, &original));
    let corrected = match by_name {
        Some(formula) => formula,
        None => match rewrite_by_shape(&original, &lower_case) {
            rewritten if rewritten != original => rewritten.to_string(),
            _ => return,
        },
    };

    metric.formula = corrected;
    let description = metric.description.trim_end_matches('.');
    metric.description = format!("{description} (formula corrected by evstat)");
}

/// A new formula for the metrics that are shown as a rate or a share, and that grow with the run.
fn rewrite_count(metric: &mut MetricDef, formula: &Expr) -> Option<String> {
    let name = metric.name.to_lowercase();
    let names = formula.names();
    if names.iter().any(|name| is_time(name)) {
        return None;
    }

    match (name.as_str(), &names[..]) {
        (name, _) if RATES_WITHOUT_TIME.contains(&name) => {
            Some(format!("({formula}) / duration_time"))
        }
        (name, [clock]) if FREQUENCIES_WITHOUT_TIME.contains(&name) => {
            Some(rate(clock).to_string())
        }

        // Cascade Lake's scale stands for a run of one second on six channels.
        ("unc_m_pmm_read_latency", [occupancy, inserts, clock]) if is_clock(clock) => {
            metric.scale_unit.as_mut()?.scale = 1e9;
            let cycles = divide(event(occupancy), event(inserts));
            Some(divide(cycles, rate(clock)).to_string())
        }

        // Sandy Bridge and Ivy Bridge take the number of retired slots for their share.
        ("tma_x87_use", [slots, x87, all]) if slots.ends_with("RETIRE_SLOTS") => {
            Some(format!("tma_retiring * {} / {}", event(x87), event(all)))
        }
        _ => None,
    }
}

/// A whole new formula, for the metrics whose name says what they are meant to be.
fn rewrite_by_name(metric: &mut MetricDef, formula: &Expr) -> Option<String> {
    let name = metric.name.to_lowercase();
    let names = formula.names();
    let find = |part: &str| {
        let found = names.iter().find(|name| name.to_lowercase().contains(part));
        found.map(|name| Expr::Name((*name).to_owned()))
    };

    // The rates of a plain run, which perf divides by `cpu-clock` even where that runs on idle CPUs.
    if find("cpu-clock").is_some() {
        let mut definitions = common::definitions().into_iter();
        let ours = definitions.find(|ours| ours.name.eq_ignore_ascii_case(&name))?;
        metric.scale_unit = ours.scale_unit;
        return Some(ours.formula);
    }

    // Intel takes a count to be 61 or 15.6 µJ, the hardware's units. `rapl_scale` in
    // `arch/x86/events/rapl.c` converts every count to 2^-32 J.
    if name.ends_with("system_power") && (formula.has_number(61.0) || formula.has_number(15.6)) {
        let package = find("energy-pkg")?;
        let energy = match find("energy-ram") {
            Some(dram) => format!("({package} + {dram})"),
            None => package.to_string(),
        };
        metric.scale_unit = Some(ScaleUnit {
            scale: 1.0,
            unit: "W".to_owned(),
        });
        return Some(format!("{energy} / 4294967296 / duration_time"));
    }

    let tsc = find("msr@tsc");
    let tsc_rate = match &tsc {
        Some(tsc) => format!("({tsc} / time_enabled({tsc}))"),
        None => "#system_tsc_freq".to_owned(),
    };
    if name.ends_with("core_frequency") || name.ends_with("average_frequency") {
        tsc?;
        return Some(format!("{} * {tsc_rate} / 1e9", turbo_ratio(formula)?));
    }

    // Reference cycles pass at the TSC's rate while a CPU is not halted.
    let (busy_cpus, counted) = match (find("ref_tsc"), find("_utiliz")) {
        (Some(cycles), _) => (format!("{cycles} / {tsc_rate} / duration_time"), cycles),
        (None, Some(other)) if other.to_string().ends_with("cpus_utilized") => {
            (other.to_string(), other)
        }
        (None, Some(other)) if name == "cpu_utilization" => {
            return Some(format!(
                "{other} * (1 if #target_cpu else #num_cpus_online)"
            ));
        }
        _ => return None,
    };

    // A formula from Intel's own layout is multiplied by 100, and divided again for its unit.
    let unit_scale = metric.scale_unit.as_ref().map(|unit| unit.scale);
    let scale = if formula.has_number(100.0) && unit_scale != Some(100.0) {
        "100 * "
    } else {
        ""
    };

    if name.ends_with("cpus_utilized") {
        Some(busy_cpus)
    } else if name == "cpu_utilization" {
        // For a task this is the share of one CPU, as `top` shows it.
        let cpus = format!("aggr_nr({counted}) if #target_cpu else 1");
        Some(format!("{scale}{busy_cpus} / ({cpus})"))
    } else if name.ends_with("cpu_utilization") {
        let cpus = format!("aggr_nr({counted}) if #target_cpu else #num_cpus_online");
        Some(format!("{scale}{busy_cpus} / ({cpus})"))
    } else {
        None
    }
}

/// The `ratio` of `ratio * msr@tsc@ / …`.
fn turbo_ratio(formula: &Expr) -> Option<&Expr> {
    match formula {
        Expr::Binary(Operator::Multiply, ratio, tsc) if is_name(tsc, is_tsc) => Some(ratio),
        Expr::Binary(Operator::Divide, left, _) => turbo_ratio(left),
        _ => None,
    }
}

/// What the whole of a formula says about its parts.
#[derive(Clone, Copy)]
struct FormulaTraits {
    has_time: bool,
    /// It tests `#core_wide`, and so knows what to do for a thread.
    tells_threads_from_cores: bool,
    /// It has `#num_packages`, and so allows for a clock that is summed over the sockets.
    counts_sockets: bool,
}

/// `text` is the formula in lower case.
fn rewrite_by_shape(formula: &Expr, text: &str) -> Expr {
    // The metric `socket_clks` itself is a count, and stays one.
    if socket_clock(formula).is_some() {
        return formula.clone();
    }

    let traits = FormulaTraits {
        has_time: formula.names().iter().any(|name| is_time(name)),
        tells_threads_from_cores: text.contains("#core_wide"),
        counts_sockets: text.contains("#num_packages"),
    };
    rewrite(formula, traits)
}

fn rewrite(formula: &Expr, traits: FormulaTraits) -> Expr {
    let clock = if traits.counts_sockets {
        None
    } else {
        socket_clock(formula)
    };

    match clock {
        // One box's clock stands for a socket's, but is summed over the sockets.
        Some(clock) if traits.has_time => return mean(clock),
        // Without a time, the formula takes the run to last a second.
        Some(clock) => return rate(clock),
        None => {}
    }

    if let Expr::Binary(Operator::Divide, left, right) = formula {
        let is_cycles_of_core = |name: &str| name == "CPU_CLK_UNHALTED.THREAD_ANY";
        let is_halved = is_name(left, is_cycles_of_core) && **right == Expr::Number(2.0);
        if is_halved && !traits.tells_threads_from_cores {
            return expr::parse(CYCLES_OF_THREAD).expect("the formula is valid");
        }

        if let Some(quotient) = rewrite_quotient(left, right) {
            return quotient;
        }
    }
    formula.map_children(|child| rewrite(child, traits))
}

/// The clock event, if `formula` is the uncore's cycles as one box of each socket counts them.
fn socket_clock(formula: &Expr) -> Option<&str> {
    match formula {
        Expr::Name(clock) if is_socket_clock(clock) => Some(clock),
        // This is what `:one_unit` of Intel's own layout is translated to.
        Expr::Binary(Operator::Divide, left, right) => match (&**left, &**right) {
            (Expr::Name(clock), Expr::Call(NameFunction::SourceCount, _)) if is_clock(clock) => {
                Some(clock)
            }
            _ => None,
        },
        _ => None,
    }
}

fn rewrite_quotient(dividend: &Expr, divisor: &Expr) -> Option<Expr> {
    let Expr::Name(count) = dividend else {
        return None;
    };

    match divisor {
        // A residency has one counter for each core or package, and the TSC one for each thread.
        Expr::Name(tsc) if count.starts_with("cstate_") && is_tsc(tsc) => {
            Some(divide(rate(count), rate(tsc)))
        }
        // `clock / (boxes_per_socket * #num_packages)` is meant to be the mean of the boxes.
        Expr::Binary(Operator::Multiply, _, sockets)
            if is_literal(sockets, "num_packages") && is_clock(count) =>
        {
            Some(mean(count))
        }
        _ if is_literal(divisor, "num_dies") && is_socket_clock(count) => Some(mean(count)),
        _ => None,
    }
}

fn event(name: &str) -> Expr {
    Expr::Name(name.to_owned())
}

/// The count of one counter in one second.
fn rate(name: &str) -> Expr {
    let time_enabled = Expr::Call(NameFunction::TimeEnabled, name.to_owned());
    divide(event(name), time_enabled)
}

/// The count of one counter in the whole run or interval.
fn mean(event: &str) -> Expr {
    let duration = Expr::Name("duration_time".to_owned());
    Expr::Binary(
        Operator::Multiply,
        Box::new(rate(event)),
        Box::new(duration),
    )
}

fn divide(dividend: Expr, divisor: Expr) -> Expr {
    Expr::Binary(Operator::Divide, Box::new(dividend), Box::new(divisor))
}

fn is_name(formula: &Expr, test: impl Fn(&str) -> bool) -> bool {
    matches!(formula, Expr::Name(name) if test(name))
}

fn is_literal(formula: &Expr, wanted: &str) -> bool {
    matches!(formula, Expr::Literal(name) if name == wanted)
}

fn is_tsc(name: &str) -> bool {
    name.to_lowercase().starts_with("msr@tsc")
}

fn is_time(name: &str) -> bool {
    name == "duration_time" || name.to_lowercase().ends_with("system_time")
}

fn is_clock(name: &str) -> bool {
    name.to_lowercase().contains("clockticks")
}

/// Whether `name` is the uncore's clock as one box of each socket counts it.
fn is_socket_clock(name: &str) -> bool {
    let name = name.to_lowercase();
    if name.ends_with("socket_clks") || name == "unc_clock.socket" {
        return true;
    }

    let Some((pmu, terms)) = name.trim_start_matches("uncore_").split_once('@') else {
        return false;
    };
    let is_first_box = ["cha_0", "cbox_0", "imc_0"].contains(&pmu);
    is_first_box && (is_clock(terms) || ["event=0x0@", "event=0x1@"].contains(&terms))
}
