//! The options that say when to count.

use std::ffi::OsString;
use std::ops::Range;
use std::time::Duration;

use clap::Args;

use super::perf_args::PERF;
use crate::diag::{Diagnostic, Result};
use crate::run::Delay;
use crate::session::TimingConfig;

/// Intervals, delays, the timeout and the control channel.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "When to count")]
pub struct TimingArgs {
    /// Print the counts every MS milliseconds
    #[arg(short = 'I', long, value_name = "MS", value_parser = milliseconds, group = PERF)]
    pub interval_print: Option<Duration>,
    /// Stop after N intervals
    #[arg(long, value_name = "N", group = PERF)]
    interval_count: Option<u64>,
    /// Start after MS milliseconds; -1 starts switched off; 10-20,50-90 counts in those windows
    #[arg(short = 'D', long, value_name = "MS", value_parser = delay, group = PERF)]
    delay: Option<Delay>,
    /// Stop after MS milliseconds; a command gets SIGTERM, and is counted until it has ended
    #[arg(long, value_name = "MS", value_parser = milliseconds, group = PERF)]
    timeout: Option<Duration>,
    /// Take `enable` and `disable` from fd:CTL[,ACK] or fifo:CTL[,ACK]
    #[arg(long, value_name = "CHANNEL", group = PERF)]
    pub control: Option<OsString>,
}

impl TimingArgs {
    /// The interval of `-I`. As in perf, 0 is the same as not giving the option.
    pub fn interval(&self) -> Option<Duration> {
        self.interval_print.filter(|interval| !interval.is_zero())
    }

    /// The timing that the options ask for. `default_interval` stands in for a missing `-I`.
    pub fn config(&self, default_interval: Option<Duration>) -> Result<TimingConfig> {
        let timing = TimingConfig {
            interval: self.interval().or(default_interval),
            interval_count: self.interval_count.filter(|&count| count > 0),
            delay: self.delay.clone().unwrap_or_default(),
            timeout: self.timeout.filter(|timeout| !timeout.is_zero()),
            control: self.control.clone(),
        };

        if timing.interval_count.is_some() && timing.interval.is_none() {
            return Err(Diagnostic::usage("--interval-count goes with -I"));
        }
        Ok(timing)
    }
}

fn milliseconds(text: &str) -> Result<Duration, &'static str> {
    match text.trim().parse::<u32>() {
        Ok(count) => Ok(Duration::from_millis(count.into())),
        Err(_) => Err("expected a whole number of milliseconds, at most 4294967295"),
    }
}

fn delay(text: &str) -> Result<Delay, &'static str> {
    // With no window at all, only the control channel switches counting on.
    if text.trim().parse::<i32>().is_ok_and(i32::is_negative) {
        return Ok(Delay::Windows(Vec::new()));
    }
    if !text.contains('-') {
        return Ok(match milliseconds(text)? {
            Duration::ZERO => Delay::None,
            wait => Delay::After(wait),
        });
    }

    let windows: Vec<_> = text.split(',').map(window).collect::<Result<_, _>>()?;
    let edges = windows.iter().flat_map(|window| [window.start, window.end]);
    if !edges.is_sorted() || windows.iter().any(Range::is_empty) {
        return Err("each window must end after it starts, and before the next");
    }
    Ok(Delay::Windows(windows))
}

fn window(text: &str) -> Result<Range<Duration>, &'static str> {
    let (start, end) = text
        .split_once('-')
        .ok_or("expected windows such as 10-20,50-90")?;

    Ok(milliseconds(start)?..milliseconds(end)?)
}
