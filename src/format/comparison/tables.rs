//! A comparison for people: as aligned text, or as Markdown.

use super::wording::{TableRow, correction_sentence, limit_sentence, runs_phrase};
use crate::compare::{Comparison, LimitResult, Verdict, letter};
use crate::format::Text;
use crate::text::printable;

const BOLD: &str = "\x1b[1m";
const DIM: &str = "\x1b[2m";
const BOLD_GREEN: &str = "\x1b[1;32m";
const BOLD_RED: &str = "\x1b[1;31m";
const RESET: &str = "\x1b[0m";

/// Writes the comparison as aligned text. With `colour`, the verdicts have the terminal's colours.
pub fn write_table(comparison: &Comparison, colour: bool, out: &mut Text) {
    for (index, contender) in comparison.contenders.iter().enumerate() {
        out.push(&letter(index)).push(": ").name(&contender.name);
        writeln!(out, "  ({})", runs_phrase(contender.runs));
    }

    for contender in 1..comparison.contenders.len() {
        let mut rows = vec![(TableRow::headings(contender), BOLD)];
        for row in comparison.main_measures() {
            let contrast = &row.contrasts[contender - 1];
            rows.push((
                TableRow::new(row, contrast),
                verdict_style(contrast.verdict),
            ));
        }
        write_aligned(&rows, colour, out.push("\n"));
    }

    if let Some(sentence) = correction_sentence(comparison) {
        writeln!(out, "\n{sentence}");
    }
    for (index, check) in comparison.limit_checks().into_iter().enumerate() {
        out.push_if(index == 0, "\n");
        out.name(&limit_sentence(check)).push("\n");
    }
}

/// Each of `rows` comes with the terminal style of its verdict.
fn write_aligned(rows: &[(TableRow, &str)], colour: bool, out: &mut Text) {
    let width = |cell: &str| printable(cell).chars().count();
    let mut measure_width = 0;
    let mut number_widths = [0; 6];
    for (row, _) in rows {
        measure_width = measure_width.max(width(&row.measure));
        for (widest, number) in number_widths.iter_mut().zip(&row.numbers) {
            *widest = width(number).max(*widest);
        }
    }

    for (row, style) in rows {
        out.left(measure_width, &row.measure);
        for (width, number) in number_widths.iter().zip(&row.numbers) {
            out.right(width + 2, |out| out.name(number));
        }
        out.push("  ").push_if(colour, style).push(&row.verdict);
        out.push_if(colour, RESET).push("\n");
    }
}

fn verdict_style(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Better => BOLD_GREEN,
        Verdict::Worse => BOLD_RED,
        Verdict::Higher | Verdict::Lower => BOLD,
        _ => DIM,
    }
}

/// Writes the comparison as Markdown, with its limits first and its notes last.
pub fn write_markdown(comparison: &Comparison, out: &mut Text) {
    for check in comparison.limit_checks() {
        let sentence = markdown_literal(&limit_sentence(check));
        if check.result == LimitResult::Held {
            writeln!(out, "{sentence}\n");
        } else {
            writeln!(out, "**{sentence}**\n");
        }
    }

    for (index, contender) in comparison.contenders.iter().enumerate() {
        let name = markdown_literal(&contender.name);
        let runs = runs_phrase(contender.runs);
        writeln!(out, "- **{}**: {name} ({runs})", letter(index));
    }

    for contender in 1..comparison.contenders.len() {
        write_markdown_row(&TableRow::headings(contender), out.push("\n"));
        out.push("|:--|--:|--:|--:|--:|--:|--:|:--|\n");
        for row in comparison.main_measures() {
            write_markdown_row(&TableRow::new(row, &row.contrasts[contender - 1]), out);
        }
    }

    if let Some(sentence) = correction_sentence(comparison) {
        writeln!(out, "\n{sentence}");
    }
    for note in &comparison.notes {
        let lines: Vec<String> = note.text.lines().map(markdown_literal).collect();
        writeln!(out, "\n> {}", lines.join("; "));
    }
}

fn write_markdown_row(row: &TableRow, out: &mut Text) {
    let cells = [&row.measure]
        .into_iter()
        .chain(&row.numbers)
        .chain([&row.verdict]);
    for cell in cells {
        write!(out, "| {} ", markdown_literal(cell));
    }
    out.push("|\n");
}

/// `text` escaped so that Markdown, also GitHub's, shows it as it is.
fn markdown_literal(text: &str) -> String {
    const SPECIAL: &str = r"\`*_[]<>|&~$@#!";

    let mut literal = String::new();
    for c in printable(text).chars() {
        if SPECIAL.contains(c) {
            literal.push('\\');
        }
        literal.push(c);
    }
    literal
}
