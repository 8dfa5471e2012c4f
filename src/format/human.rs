//! The report for people, in perf's columns: scripts read it too. What evstat adds comes after them.

use std::ops::Range;

use super::spelling::{count, end_title, metric_decimals, missing, spelling};
use super::{Format, Text, footer, region, topdown};
use crate::aggregate::{ErrorBar, Frame, Level, Measurement, MetricRow, Period, Pivot, Row};
use crate::stream::Subject;
use crate::text::Digits;

const VALUE_WIDTH: usize = 18;
const NAME_WIDTH: usize = 32;
const CGROUP_WIDTH: usize = 16;
const COMMENT_WIDTH: usize = 40;
const TIME_WIDTH: usize = 16;
const INTERVALS_UNDER_A_HEADING: usize = 26;
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(Clone, Debug, Default)]
pub struct Style {
    /// `None` for plain digits.
    pub digits: Option<Digits>,
    pub terminal: bool,
    pub colour: bool,
    pub clear_screen: bool,
    /// List the time of each run.
    pub table: bool,
}

pub struct Human {
    style: Style,
    intervals: usize,
    number: Text,
}

impl Format for Human {
    fn frame(&mut self, frame: &Frame, out: &mut Text) {
        let unit_width = frame
            .rows
            .iter()
            .map(|row| row.unit.chars().count())
            .fold("unit".len(), usize::max);
        self.heading(frame, unit_width, out);
        match &frame.pivot {
            Some(pivot) => self.pivot(frame, pivot, out),
            None => frame
                .shown_rows()
                .for_each(|row| self.row(frame, row, unit_width, out)),
        }
        if let Some(times) = &frame.times {
            if self.style.terminal {
                topdown::trees(frame, out);
            }
            match frame.region() {
                Some(_) => region::footer(times, out),
                None => footer::write(times, self.style.table, !frame.rows.is_empty(), out),
            }
        }
    }
}

impl Human {
    pub fn new(style: Style) -> Self {
        Self {
            style,
            intervals: 0,
            number: Text::default(),
        }
    }

    fn heading(&mut self, frame: &Frame, unit_width: usize, out: &mut Text) {
        match (frame.period, frame.region()) {
            (Period::Interval, Some(_)) | (Period::Summary, None) => return,
            (_, Some(region)) => region::title(frame, region, out),
            (Period::Total, None) => title(frame, out),
            (Period::Interval, None) => {
                self.intervals += 1;
                if self.style.clear_screen {
                    out.push(CLEAR_SCREEN);
                } else if self.intervals % INTERVALS_UNDER_A_HEADING != 1 {
                    return;
                }
                out.push("#")
                    .right(TIME_WIDTH - 1, |out| out.push("time"))
                    .push(" ");
                region::column_headings(&frame.scope, out);
            }
        }
        if frame.period == Period::Interval || frame.pivot.is_some() {
            column_headings(frame, unit_width, out);
        }
    }

    fn prefix(frame: &Frame, row: &Row, out: &mut Text) -> Range<usize> {
        let start = out.mark();
        if frame.period == Period::Interval {
            out.right(TIME_WIDTH, |out| out.seconds(frame.window.end))
                .push(" ");
            region::columns(&frame.scope, out);
        }
        match (row.key.level, row.key.label.rsplit_once('-')) {
            (Level::All, _) => {}
            (Level::Thread, Some((name, id))) => {
                _ = out
                    .right(16, |out| out.name(name))
                    .push("-")
                    .left(7, id)
                    .push(" ")
            }
            (level, _) => _ = out.left(spelling(level).width, &row.key.label).push(" "),
        }
        if frame.level.is_topology() {
            out.right(4, |out| out.integer(row.places as u64)).push(" ");
        }
        start..out.mark()
    }

    fn row(&mut self, frame: &Frame, row: &Row, unit_width: usize, out: &mut Text) {
        let prefix = Self::prefix(frame, row, out);
        self.number.clear();
        count(&mut self.number, row);
        out.right(VALUE_WIDTH, |out| self.localised(out))
            .push(" ")
            .left(unit_width, &row.unit)
            .push(" ")
            .left(NAME_WIDTH, &row.name);
        if frame.has_cgroups {
            out.push(" ")
                .left(CGROUP_WIDTH, row.key.cgroup.as_deref().unwrap_or_default());
        }
        let comment = out.push(" ").mark();
        let mut metrics = frame.metrics_of(row);
        let first = metrics.next().inspect(|metric| self.comment(metric, out));
        let spread = row.spread.filter(|&spread| spread > 0.0);
        let is_multiplexed = row.figure.is_multiplexed();
        if spread.is_some() || is_multiplexed {
            out.pad_to(comment, COMMENT_WIDTH);
        }
        if let Some(spread) = spread {
            footer::spread(spread, out);
        }
        if is_multiplexed {
            out.push("  (").scaled(row.figure.coverage(), 2).push("%)");
        }
        caveats("", &row.figure, out);
        // Most comments are rates, and as uncertain as their count, which has just been said.
        let says_more = |metric: &&MetricRow| {
            !metric.label.comment
                || metric.is_out_of_range()
                || !metric.figure.error.is_like(row.figure.error)
        };
        metric_caveats(first.filter(says_more), out).push("\n");
        let cgroup_column = if frame.has_cgroups {
            CGROUP_WIDTH + 1
        } else {
            0
        };
        for metric in metrics {
            let start = out.repeat(prefix.clone()).mark();
            out.pad_to(
                start,
                (VALUE_WIDTH + 1) + (unit_width + 1) + (NAME_WIDTH + 1) + cgroup_column,
            );
            self.comment(metric, out);
            metric_caveats(Some(metric), out).push("\n");
        }
    }

    fn comment(&self, metric: &MetricRow, out: &mut Text) {
        self.metric_value(metric, 8, out.push("# "))
            .push(" ")
            .name(&metric.label.title);
    }

    fn metric_value<'t>(
        &self,
        metric: &MetricRow,
        width: usize,
        out: &'t mut Text,
    ) -> &'t mut Text {
        let colour = metric
            .concern
            .filter(|_| self.style.colour)
            .map(|concern| if concern { "\x1b[31m" } else { "\x1b[32m" });
        out.push(colour.unwrap_or_default()).right(width, |out| {
            match metric.figure.value.number() {
                Some(value) => out.fixed(value, telling_decimals(metric, value)),
                None => out.push(missing(metric.figure.value)),
            }
        });
        out.push_if(colour.is_some(), "\x1b[0m")
    }

    /// Writes `self.number` as the user's locale does.
    fn localised<'t>(&self, out: &'t mut Text) -> &'t mut Text {
        let plain = self.number.as_str();
        if let Some(locale) = &self.style.digits {
            super::number::localised(plain, locale, out);
            return out;
        }
        out.push(plain)
    }

    fn pivot(&self, frame: &Frame, pivot: &Pivot, out: &mut Text) {
        let cgroup_width = cgroup_width(frame);
        for line in frame.shown_lines(pivot) {
            let row = &frame.rows[line.row];
            Self::prefix(frame, row, out);
            if frame.has_cgroups {
                out.left(cgroup_width, row.key.cgroup.as_deref().unwrap_or_default())
                    .push(" ");
            }
            for (column, cell) in pivot.columns.iter().zip(&line.cells) {
                let (width, metric) = (
                    column_width(&column.title),
                    cell.map(|index| &frame.metrics[index]),
                );
                match metric.filter(|metric| metric.is_shown()) {
                    Some(metric) => self.metric_value(metric, width, out),
                    None => out.left(width, ""),
                };
                let is_doubtful = metric
                    .is_some_and(|metric| metric.is_out_of_range() || metric.figure.is_partial());
                out.push(if is_doubtful { "!" } else { " " });
            }
            let figures = line
                .cells
                .iter()
                .flatten()
                .map(|&index| frame.metrics[index].figure);
            if let Some(widest) = widest_estimate(figures) {
                caveats(
                    "widest ",
                    &Measurement {
                        gaps: Default::default(),
                        ..widest
                    },
                    out,
                );
            }
            out.push("\n");
        }
    }
}

/// Only intervals name the columns that say where.
fn column_headings(frame: &Frame, unit_width: usize, out: &mut Text) {
    let (is_interval, level) = (frame.period == Period::Interval, spelling(frame.level));
    let name = match frame.level {
        _ if !is_interval => "",
        Level::Thread => "            comm-pid",
        _ => level.name,
    };
    out.left(level.width, name)
        .push_if(frame.level != Level::All, " ");
    if frame.level.is_topology() {
        out.push(if is_interval { "ctrs " } else { "     " });
    }
    if let Some(pivot) = &frame.pivot {
        if frame.has_cgroups {
            out.left(cgroup_width(frame) + 1, "");
        }
        for column in &pivot.columns {
            out.right(column_width(&column.title), |out| out.name(&column.title))
                .push(" ");
        }
    } else {
        out.right(VALUE_WIDTH, |out| out.push("counts"))
            .push(" ")
            .left(unit_width, "unit")
            .push(" events");
    }
    out.push("\n");
}

/// More than perf's where a metric that was asked for would look like zero.
fn telling_decimals(metric: &MetricRow, value: f64) -> usize {
    const MOST: usize = 6;
    let usual = metric_decimals(metric);
    let shows = |decimals: usize| value.abs() * 10_f64.powi(decimals as i32) >= 0.5;
    if shows(usual) || metric.label.comment || metric.label.is_share() {
        return usual;
    }
    (usual..=MOST)
        .find(|&decimals| shows(decimals))
        .map_or(usual, |first| (first + 1).min(MOST))
}

/// An unknown bar is wider than any other.
fn widest_estimate(figures: impl Iterator<Item = Measurement>) -> Option<Measurement> {
    let width = |figure: &Measurement| match figure.error {
        ErrorBar::Percent(percent) => percent,
        _ => f64::INFINITY,
    };
    figures
        .filter(|figure| figure.error != ErrorBar::Exact)
        .max_by(|a, b| width(a).total_cmp(&width(b)))
}

fn cgroup_width(frame: &Frame) -> usize {
    let names = frame.rows.iter().filter_map(|row| row.key.cgroup.as_ref());
    names
        .map(|name| name.chars().count())
        .fold(CGROUP_WIDTH, usize::max)
}

fn column_width(title: &str) -> usize {
    title.chars().count().max(20)
}

fn title(frame: &Frame, out: &mut Text) {
    let (before, name) = match &frame.subject {
        Subject::Command(command) => ("'", &**command),
        Subject::System => ("'system wide", ""),
        Subject::Cpus(cpus) => ("'CPU(s) ", &**cpus),
        Subject::Processes(ids) => ("process id '", &**ids),
        Subject::Threads(ids) => ("thread id '", &**ids),
    };
    out.push("\n Performance counter stats for ")
        .push(before)
        .name(name)
        .push("'");
    end_title(frame, out);
}

fn caveats(whose: &str, figure: &Measurement, out: &mut Text) {
    match figure.error {
        ErrorBar::Exact => {}
        ErrorBar::Percent(percent) => {
            _ = out
                .push("  ")
                .push(whose)
                .push("±")
                .fixed(percent.max(0.01), 2)
                .push("%")
        }
        ErrorBar::Unknown => _ = out.push("  ").push(whose).push("±unknown"),
    }
    out.push_if(figure.is_partial(), "  [partial]");
}

fn metric_caveats<'t>(metric: Option<&MetricRow>, out: &'t mut Text) -> &'t mut Text {
    if let Some(metric) = metric {
        caveats(
            "metric ",
            &Measurement {
                gaps: Default::default(),
                ..metric.figure
            },
            out,
        );
        out.push_if(metric.is_out_of_range(), "  [outside 0-100%]");
    }
    out
}
