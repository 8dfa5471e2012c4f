//! What the table of tasks and the table of metrics share: the labels that begin each line, and
//! the error bar that ends it.

use super::table::{Table, TableCell, ValueColumn};
use super::{Style, marks};
use crate::aggregate::{ErrorBar, Frame, Level, Period, Row, Scope};
use crate::format::Text;
use crate::format::spelling::{place_label, spelling, write_entries};

/// The headings of the columns that say what a line is about.
pub(super) fn label_headings(frame: &Frame, has_pmus: bool) -> Vec<&'static str> {
    let headings = [
        (frame.period == Period::Interval, "time"),
        (has_region_columns(frame), "region"),
        (has_region_columns(frame), "entries"),
        (frame.level != Level::All, spelling(frame.level).name),
        (frame.level == Level::Comm, "processes"),
        (has_pmus, "pmu"),
        (frame.has_cgroups, "cgroup"),
    ];
    present(headings)
}

/// The labels of the line that has `row`, in the order of [`label_headings`].
pub(super) fn labels(frame: &Frame, row: &Row, pmu: Option<&str>, style: &Style) -> Vec<String> {
    let time = number(style, |out| out.fixed(frame.window.end.as_secs_f64(), 3));
    let region = frame.region().map(|region| region.name.to_string());
    let entries = frame
        .region()
        .map(|_| number(style, |out| write_entries(row.entries(), out)));
    let pmu = pmu.map(|pmu| pmu.trim_start_matches("uncore_").to_owned());
    let processes = row.processes.map(|count| count.to_string());

    present([
        (frame.period == Period::Interval, time),
        (has_region_columns(frame), region.unwrap_or_default()),
        (has_region_columns(frame), entries.unwrap_or_default()),
        (frame.level != Level::All, place_label(row).to_owned()),
        (frame.level == Level::Comm, processes.unwrap_or_default()),
        (pmu.is_some(), pmu.unwrap_or_default()),
        (
            frame.has_cgroups,
            row.key.cgroup.clone().unwrap_or_default(),
        ),
    ])
}

/// The total of a region is named in its title.
fn has_region_columns(frame: &Frame) -> bool {
    frame.period == Period::Interval && frame.scope != Scope::Unmarked
}

fn present<T>(columns: impl IntoIterator<Item = (bool, T)>) -> Vec<T> {
    let columns = columns.into_iter();
    columns
        .filter_map(|(is_present, column)| is_present.then_some(column))
        .collect()
}

/// Adds a column with the `widest` error bar of each line, if any value is an estimate.
pub(super) fn add_error_bars(
    table: &mut Table,
    widest: impl Iterator<Item = ErrorBar> + Clone,
    style: &Style,
) {
    if widest.clone().all(|error| error == ErrorBar::Exact) {
        return;
    }

    let column = ValueColumn {
        short_heading: "error".to_owned(),
        ..ValueColumn::new("widest error", "")
    };
    let cell = |error| {
        let mut text = Text::default();
        marks::write_error_bar("", error, style, &mut text);
        TableCell::plain(text.as_str().trim_start().to_owned())
    };
    table.add_column(column, widest.map(cell));
}

/// The number that `write` formats, with the locale's decimal point.
pub(super) fn number(style: &Style, write: impl FnOnce(&mut Text) -> &mut Text) -> String {
    let mut text = Text::default();
    style.number(0, &mut text, write);
    text.as_str().to_owned()
}
