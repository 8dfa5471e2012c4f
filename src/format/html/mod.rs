//! `--html`: one page of inline SVG, with no script and nothing fetched. Every section draws a
//! bounded number of things, and says so when it leaves some out.

mod heat;
mod intervals;
mod plot;
mod series;
mod shares;
mod totals;

use std::fmt::Display;
use std::hash::Hash;
use std::time::{Duration, UNIX_EPOCH};

pub use intervals::comparison;

use super::number::{grouped, quantity};
use super::{Text, group_by_key};
use crate::aggregate::{Frame, Measure, MeasureKind, Timeline, Track};
use crate::stream::Subject;
use crate::text::printable;

const COLOURS: usize = 8;
const MAX_TABLE_ROWS: usize = 500;

/// All that a page of counts shows.
pub struct PageData<'a> {
    pub total: &'a Frame,
    pub interval: Option<Duration>,
    pub timeline: &'a Timeline,
    /// Empty unless several CPUs were watched.
    pub by_cpu: &'a Timeline,
    pub notes: &'a [String],
}

pub fn counts(story: &PageData) -> Text {
    let title = match &story.total.subject {
        Subject::Command(command) => command.clone(),
        Subject::System => "All CPUs".to_owned(),
        Subject::Cpus(cpus) => format!("CPUs {cpus}"),
        Subject::Processes(processes) => format!("Processes {processes}"),
        Subject::Threads(threads) => format!("Threads {threads}"),
    };
    let mut out = head(&title);
    writeln!(out, "<p>{}</p>", circumstances(story));
    shares::section(story, &mut out);
    if story.interval.is_some() {
        series::section(story, &mut out);
    }
    heat::section(story, &mut out);
    totals::section(story.total, &mut out);
    notes(story.notes, &mut out);
    out
}

pub fn nothing() -> Text {
    head("Nothing was counted")
}

fn circumstances(story: &PageData) -> String {
    let (window, runs) = (story.total.window, story.total.runs());
    let latest = UNIX_EPOCH + Duration::from_secs(u32::MAX.into());
    let ended = humantime::format_rfc3339_seconds(window.wall_clock.clamp(UNIX_EPOCH, latest));
    let mut text = format!(
        "Counted for {}",
        quantity(window.counting.as_secs_f64(), "s")
    );
    if runs > 1 {
        text += &format!(" in each of {runs} runs, which the charts lay end to end");
    }
    text += &format!(", until {ended}.");
    if let Some(interval) = story.interval {
        text += &format!(" Read every {}.", quantity(interval.as_secs_f64(), "s"));
    }
    if let merged @ 2.. = story.timeline.intervals_per_point() {
        text += &format!(
            " Each point merges {} readings, so brief peaks are flattened.",
            grouped(merged as f64, 0)
        );
    }
    text
}

fn head(title: &str) -> Text {
    let (mut out, title) = (Text::default(), escaped(title));
    out.push("<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n")
        .push("<meta name=viewport content='width=device-width, initial-scale=1'>\n")
        .push("<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n");
    writeln!(
        out,
        "<title>{title} · evstat</title>\n<style>\n{}</style>\n<h1>{title}</h1>",
        include_str!("page.css")
    );
    out
}

fn notes(notes: &[String], out: &mut Text) {
    if !notes.is_empty() {
        out.push("<h2>Notes</h2>\n<ul>\n");
        for note in notes {
            writeln!(
                out,
                "<li>{}</li>",
                Vec::from_iter(note.lines().map(escaped)).join("\n")
            );
        }
        out.push("</ul>\n");
    }
}

/// Users' text, safe inside an element.
fn escaped(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// Keeps the first `most` items, and says on the page if that was not all of them.
fn cap<T>(items: &mut Vec<T>, most: usize, what: &str, out: &mut Text) {
    if items.len() > most {
        writeln!(
            out,
            "<p>Only the first {most} of {} {what} are shown.</p>",
            items.len()
        );
        items.truncate(most);
    }
}

/// The tracks that share a key. Metrics come first: they are the answers, and a cap must not cut them.
fn figures<'t, K: Eq + Hash>(
    story: &PageData,
    timeline: &'t Timeline,
    key: impl Fn(&Measure) -> K,
) -> Vec<Vec<&'t Track>> {
    // The clock of a whole CPU runs while it idles, so a chart of it would show every CPU as busy.
    let on_cpus = matches!(story.total.subject, Subject::System | Subject::Cpus(_))
        && !story.total.has_cgroups;
    let is_telling = |track: &&Track| !(on_cpus && track.measure.name == "CPUs_utilized");
    let mut groups = group_by_key(timeline.tracks.iter().filter(is_telling), |track| {
        key(&track.measure)
    });
    groups.sort_by_key(|tracks| tracks[0].measure.kind != MeasureKind::Metric);
    groups
}

/// The labels, which are HTML, get the colours in turn.
fn legend(labels: impl IntoIterator<Item = impl Display>, out: &mut Text) {
    out.push("<div class=legend>");
    for (index, label) in labels.into_iter().enumerate() {
        write!(
            out,
            "<span><i class=c{}></i>{label}</span>",
            index % COLOURS
        );
    }
    out.push("</div>");
}
