//! The parts that every page is made of.

use std::fmt::Display;

use crate::format::Text;
use crate::text::printable;

/// How many colours the style sheet has, as the classes `c0` and up.
pub const COLOURS: usize = 8;
/// The most rows that a table shows.
pub const MAX_TABLE_ROWS: usize = 500;

/// A new page, up to and including its heading.
pub fn begin_page(title: &str) -> Text {
    const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

    let title = escaped(title);
    let mut out = Text::default();
    out.push("<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n");
    out.push("<meta name=viewport content='width=device-width, initial-scale=1'>\n");
    writeln!(
        out,
        "<meta http-equiv=Content-Security-Policy content=\"{POLICY}\">"
    );
    writeln!(out, "<title>{title} · evstat</title>");
    writeln!(out, "<style>\n{}</style>", include_str!("page.css"));
    writeln!(out, "<h1>{title}</h1>");
    out
}

/// Writes a box that stands out, for what the reader must not miss. `class` gives its colour.
pub fn write_banner(class: &str, text: &str, out: &mut Text) {
    writeln!(out, "<p class='banner {class}'>{}</p>", escaped_lines(text));
}

/// Writes the section of notes, if there are any.
pub fn write_notes<'a>(notes: impl ExactSizeIterator<Item = &'a str>, out: &mut Text) {
    if notes.len() == 0 {
        return;
    }

    out.push("<h2>Notes</h2>\n<ul>\n");
    for note in notes {
        writeln!(out, "<li>{}</li>", escaped_lines(note));
    }
    out.push("</ul>\n");
}

/// Writes a legend. Its `labels` are HTML, and get the colours in turn.
pub fn write_legend(labels: impl IntoIterator<Item = impl Display>, out: &mut Text) {
    out.push("<div class=legend>");
    for (index, label) in labels.into_iter().enumerate() {
        let colour = index % COLOURS;
        write!(out, "<span><i class=c{colour}></i>{label}</span>");
    }
    out.push("</div>");
}

/// Keeps the first `max` items, and says on the page if that was not all of them.
pub fn keep_first<T>(items: &mut Vec<T>, max: usize, what: &str, out: &mut Text) {
    let all = items.len();
    if all > max {
        writeln!(
            out,
            "<p>Only the first {max} of {all} {what} are shown.</p>"
        );
        items.truncate(max);
    }
}

/// `text` as the content of an element. It is not safe inside an attribute.
pub fn escaped(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

fn escaped_lines(text: &str) -> String {
    let lines: Vec<String> = text.lines().map(escaped).collect();
    lines.join("\n")
}
