//! The page of `stat`, `stat record` and `stat report`: its heading, and the order of its sections.

use super::data::PageData;
use super::document::{begin_page, escaped, write_banner, write_notes};
use super::{diagnosis, heat, series, shares, totals};
use crate::aggregate::Measure;
use crate::format::Text;
use crate::format::number::{grouped, quantity};
use crate::format::provenance::{date_and_time, facts};
use crate::stream::Subject;
use crate::text::some_of;

/// The whole page.
pub fn page(data: &PageData) -> Text {
    let subject = match &data.total.subject {
        Subject::Command(command) => command.clone(),
        Subject::System => "All CPUs".to_owned(),
        Subject::Cpus(cpus) => format!("CPUs {cpus}"),
        Subject::Processes(processes) => format!("Processes {processes}"),
        Subject::Threads(threads) => format!("Threads {threads}"),
    };
    let mut out = begin_page(data.title.unwrap_or(&subject));
    if data.title.is_some() {
        writeln!(out, "<p><code>{}</code></p>", escaped(&subject));
    }
    write_circumstances(data, &mut out);
    if let Some(provenance) = data.provenance {
        writeln!(out, "<p>{}</p>", escaped(&facts(provenance).join(" · ")));
    }

    for failure in data.failures {
        write_banner("worse", failure, &mut out);
    }
    write_partial_banner(data, &mut out);

    if let Some(found) = &data.diagnosis {
        diagnosis::write_section(found, &mut out);
    }
    shares::write_section(data, &mut out);
    if data.interval.is_some() {
        series::write_section(data, &mut out);
    }
    heat::write_section(data, &mut out);
    totals::write_section(data.total, &mut out);
    data.regions.write(&mut out);
    write_notes(data.notes.iter().map(String::as_str), &mut out);
    out
}

/// The page of a stream that ended before its first counts.
pub fn empty_page(title: Option<&str>, failures: &[String]) -> Text {
    let mut out = begin_page(title.unwrap_or("No counts"));
    out.push("<p>Nothing was counted.</p>\n");

    for failure in failures {
        write_banner("worse", failure, &mut out);
    }
    out
}

fn write_circumstances(data: &PageData, out: &mut Text) {
    let window = data.total.window;
    let runs = data.total.runs();

    let counting = quantity(window.counting.as_secs_f64(), "s");
    write!(out, "<p>Counted for {counting}");
    if runs > 1 {
        write!(
            out,
            " in each of {runs} runs, which the charts lay end to end"
        );
    }
    let [from, until] = [data.started, window.wall_clock].map(date_and_time);
    write!(out, ", from {from} until {until}.");

    if let Some(interval) = data.interval {
        write!(
            out,
            " Read every {}.",
            quantity(interval.as_secs_f64(), "s")
        );
    }
    let merged = data.timeline.intervals_per_point();
    if merged > 1 {
        let merged = grouped(merged as f64, 0);
        write!(
            out,
            " Each point merges {merged} readings, so brief peaks are flattened."
        );
    }
    out.push("</p>\n");
}

/// The table marks each partial total, but it is far down the page and may leave rows out.
fn write_partial_banner(data: &PageData, out: &mut Text) {
    let measures = Measure::all_of(data.total);
    let partial = measures
        .iter()
        .filter(|(_, position)| position.measurement(data.total).is_partial());

    let names = some_of(partial.map(|(measure, _)| &*measure.name));
    if !names.is_empty() {
        let text = format!("These totals are partial, because some events were missed: {names}");
        write_banner("doubtful", &text, out);
    }
}
