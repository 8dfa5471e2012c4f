//! A comparison for people: as aligned text, or as Markdown.

use super::table::{ComparisonTable, TableRow};
use super::wording::{correction_sentence, gate_sentence, limit_sentence, origin, runs_phrase};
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
        if let Some(origin) = origin(comparison, contender) {
            out.push("   ").name(&origin).push("\n");
        }
    }

    write_aligned(&ComparisonTable::new(comparison), colour, out.push("\n"));

    if let Some(sentence) = correction_sentence(comparison) {
        writeln!(out, "\n{sentence}");
    }
    for (index, check) in comparison.limit_checks().into_iter().enumerate() {
        out.push_if(index == 0, "\n");
        out.name(&limit_sentence(check)).push("\n");
    }
}

fn write_aligned(table: &ComparisonTable, colour: bool, out: &mut Text) {
    const GAP: usize = 2;

    let all_rows = || [&table.headings].into_iter().chain(&table.rows);
    let mut widths = vec![0; table.headings.cells().count()];
    for row in all_rows() {
        for (widest, cell) in widths.iter_mut().zip(row.cells()) {
            *widest = printable(cell).chars().count().max(*widest);
        }
    }
    let (label_widths, number_widths) = widths.split_at(table.headings.labels.len());

    for (index, row) in all_rows().enumerate() {
        // Among several contenders, each measure begins with the baseline's row.
        out.push_if(
            index > 1 && row.labels.len() > 1 && row.change.is_none(),
            "\n",
        );

        for (column, (width, label)) in label_widths.iter().zip(&row.labels).enumerate() {
            out.push_if(column > 0, "  ").left(*width, label);
        }
        for (width, number) in number_widths.iter().zip(&row.numbers) {
            out.right(width + GAP, |out| out.name(number));
        }

        if let Some(verdict) = &row.verdict {
            let style = match row.change {
                Some((_, contrast)) => verdict_style(contrast.verdict),
                None if index == 0 => BOLD,
                None => DIM,
            };
            out.push("  ").push_if(colour, style).push(verdict);
            out.push_if(colour, RESET);
        }
        out.push("\n");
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

/// Writes the comparison as Markdown, with the result of its limits first and its notes last.
pub fn write_markdown(comparison: &Comparison, out: &mut Text) {
    if let Some(sentence) = gate_sentence(comparison) {
        writeln!(out, "{}\n", markdown_literal(&sentence));
    }

    // That sentence gives the worst result, unless it sums up several limits that held.
    let checks = comparison.limit_checks();
    let is_summed_up = checks.len() > 1 && checks[0].result == LimitResult::Held;
    for check in checks.into_iter().skip(usize::from(!is_summed_up)) {
        writeln!(out, "{}\n", markdown_literal(&limit_sentence(check)));
    }

    for (index, contender) in comparison.contenders.iter().enumerate() {
        let name = markdown_literal(&contender.name);
        let runs = runs_phrase(contender.runs);
        writeln!(out, "- **{}**: {name} ({runs})", letter(index));
        if let Some(origin) = origin(comparison, contender) {
            writeln!(out, "  - {}", markdown_literal(&origin));
        }
    }

    let ComparisonTable { headings, rows } = ComparisonTable::new(comparison);
    write_markdown_row(&headings, out.push("\n"));
    out.push(&"|:--".repeat(headings.labels.len()));
    out.push(&"|--:".repeat(headings.numbers.len()));
    out.push_if(headings.verdict.is_some(), "|:--").push("|\n");
    for row in &rows {
        write_markdown_row(row, out);
    }

    if let Some(sentence) = correction_sentence(comparison) {
        writeln!(out, "\n{sentence}");
    }
    for note in &comparison.notes {
        let lines: Vec<String> = note.text.lines().map(markdown_literal).collect();
        writeln!(out, "\n> {}", lines.join("; "));
    }
}

/// Writes the Markdown of a gate whose runs could not be made, for this `reason`.
pub fn write_markdown_failure(reason: &str, out: &mut Text) {
    writeln!(out, "Failed: {}", markdown_literal(reason));
}

fn write_markdown_row(row: &TableRow, out: &mut Text) {
    for cell in row.cells() {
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
