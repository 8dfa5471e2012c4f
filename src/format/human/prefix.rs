//! The columns at the start of a line, which say when and where its values were counted.

use super::Style;
use crate::aggregate::{Frame, Level, Period, Row, Scope};
use crate::format::Text;
use crate::format::spelling::{place_label, spelling, write_entries};

const TIME_WIDTH: usize = 16;
const REGION_WIDTH: usize = 16;
const ENTRIES_WIDTH: usize = 8;
const THREAD_NAME_WIDTH: usize = 16;
const THREAD_ID_WIDTH: usize = 7;
const COUNTERS_WIDTH: usize = 4;
const PROCESSES_WIDTH: usize = 9;

/// Writes the time, the region and the place of `row`, as far as the frame has them.
pub(super) fn write(frame: &Frame, row: &Row, style: &Style, out: &mut Text) {
    if frame.period == Period::Interval {
        style.number(TIME_WIDTH, out, |out| out.seconds(frame.window.end));
        out.push(" ");
        write_region(&frame.scope, row, style, out);
    }

    match (row.key.level, row.key.label.rsplit_once('-')) {
        _ if frame.level == Level::All => {}
        (Level::Thread | Level::Process, Some((name, id))) => {
            out.right(THREAD_NAME_WIDTH, |out| out.name(name));
            out.push("-").left(THREAD_ID_WIDTH, id).push(" ");
        }
        (level, _) => {
            let width = spelling(level).width.max(spelling(frame.level).width);
            out.left(width, place_label(row)).push(" ");
        }
    }

    if frame.level.is_topology() {
        out.right(COUNTERS_WIDTH, |out| out.integer(row.places as u64));
        out.push(" ");
    }
    if let Some(processes) = row.processes {
        out.right(PROCESSES_WIDTH, |out| out.integer(processes as u64))
            .push(" ");
    }
}

fn write_region(scope: &Scope, row: &Row, style: &Style, out: &mut Text) {
    match scope {
        Scope::Unmarked => return,
        Scope::WholeRun => out.left(REGION_WIDTH + 1 + ENTRIES_WIDTH, ""),
        Scope::Region(region) => {
            out.left(REGION_WIDTH, &region.name).push(" ");
            style.number(ENTRIES_WIDTH, out, |out| write_entries(row.entries(), out))
        }
    };
    out.push(" ");
}

/// Writes the headings of these columns. As in perf, they are blank except above intervals.
pub(super) fn write_headings(frame: &Frame, out: &mut Text) {
    let is_interval = frame.period == Period::Interval;

    if is_interval {
        out.push("#");
        out.right(TIME_WIDTH - 1, |out| out.push("time")).push(" ");
    }
    if is_interval && frame.scope != Scope::Unmarked {
        out.left(REGION_WIDTH, "region").push(" ");
        out.right(ENTRIES_WIDTH, |out| out.push("entries"))
            .push(" ");
    }

    let level = spelling(frame.level);
    let place_heading = match frame.level {
        _ if !is_interval => "",
        Level::Thread | Level::Process => "            comm-pid",
        _ => level.name,
    };
    if frame.level != Level::All {
        out.left(level.width, place_heading).push(" ");
    }

    if frame.level.is_topology() {
        let heading = if is_interval { "ctrs" } else { "" };
        out.left(COUNTERS_WIDTH, heading).push(" ");
    }
    if frame.level == Level::Comm {
        out.left(PROCESSES_WIDTH, "processes").push(" ");
    }
}
