//! Lays text out in columns that fit a terminal. Every table for people is written here.
//!
//! Headings are wrapped, and units stand once, below them. If the columns are too wide even with
//! their short headings, they are split into blocks, each of which repeats the labels.

use std::ops::Range;

use super::style::RESET;
use super::table::{Table, TableLine, ValueColumn};
use super::wrap::{shortened, width_of, words_of, wrapped};
use crate::format::Text;
use crate::text::printable;

/// The space between two columns. The first of these holds the mark of a doubtful value.
const GAP: usize = 2;
/// That space in a table that would otherwise be split into blocks.
const TIGHT_GAP: usize = 1;
/// Headings get more lines than the first of these only if the table would not fit otherwise.
const HEADING_HEIGHTS: [usize; 3] = [1, 3, usize::MAX];
/// No label is shortened to less than this.
const MIN_LABEL_WIDTH: usize = 8;

/// Writes the tables of successive intervals, so that their columns stay in line.
#[derive(Default)]
pub(super) struct TableWriter {
    /// The width of the widest text so far in each label, and then in each column.
    text_widths: Vec<usize>,
    /// The layout whose headings were printed last.
    previous: TableGeometry,
}

impl TableWriter {
    /// Writes `table` in at most `width` characters a line. It has headings if `wants_headings`, and
    /// also if those above would not serve.
    pub fn write(&mut self, table: &Table, width: usize, wants_headings: bool, out: &mut Text) {
        self.measure(table);
        let layout = TableGeometry::new(table, &self.text_widths, width);
        let has_headings = wants_headings || layout != self.previous || layout.blocks.len() > 1;

        for (index, block) in layout.blocks.iter().enumerate() {
            out.push_if(index > 0, "\n");
            if has_headings {
                layout.write_headings(table, block, out);
            }
            for line in &table.lines {
                layout.write_line(line, block, out);
            }
        }
        self.previous = layout;
    }

    fn measure(&mut self, table: &Table) {
        let count = table.labels.len() + table.columns.len();
        if self.text_widths.len() != count {
            self.text_widths = vec![0; count];
        }

        for line in &table.lines {
            let cells = line.cells.iter().map(|cell| &cell.text);
            for (width, text) in self
                .text_widths
                .iter_mut()
                .zip(line.labels.iter().chain(cells))
            {
                *width = (*width).max(width_of(text));
            }
        }
    }
}

/// Where everything goes.
#[derive(Default, PartialEq)]
struct TableGeometry {
    gap: usize,
    label_widths: Vec<usize>,
    columns: Vec<ColumnLayout>,
    /// The indexes of the columns that are printed side by side.
    blocks: Vec<Range<usize>>,
}

#[derive(PartialEq)]
struct ColumnLayout {
    width: usize,
    heading: Vec<String>,
}

impl TableGeometry {
    fn new(table: &Table, text_widths: &[usize], width: usize) -> Self {
        let (label_widths, cell_widths) = text_widths.split_at(table.labels.len());
        let label_widths = label_widths.iter().zip(&table.labels);
        let mut layout = Self {
            gap: GAP,
            label_widths: label_widths
                .map(|(&width, heading)| width.max(heading.len()))
                .collect(),
            ..Self::default()
        };

        'search: for is_short in [false, true] {
            for &height in &HEADING_HEIGHTS[usize::from(!table.keeps_headings_whole)..] {
                let columns = table.columns.iter().zip(cell_widths);
                layout.columns = columns
                    .map(|(column, &width)| ColumnLayout::new(column, width, is_short, height))
                    .collect();

                if layout.line_width(0..table.columns.len()) <= width {
                    break 'search;
                }
            }
        }

        let all_columns = 0..table.columns.len();
        if layout.line_width(all_columns.clone()) > width {
            layout.gap = TIGHT_GAP;
            if layout.line_width(all_columns) > width {
                layout.gap = GAP;
            }
        }

        layout.shorten_labels(width);
        layout.split_into_blocks(width);
        layout
    }

    /// The width of a line that has these columns, with the place for the last one's mark.
    fn line_width(&self, block: Range<usize>) -> usize {
        let columns = self.columns[block].iter().map(|column| column.width);
        let widths = self.label_widths.iter().copied().chain(columns);
        let with_gaps: usize = widths.map(|width| width + self.gap).sum();

        // A line starts with a space, and of its last gap only the mark is written.
        with_gaps + 2 - self.gap
    }

    /// Narrows the widest label until every column has room beside the labels.
    fn shorten_labels(&mut self, width: usize) {
        let single_columns = (0..self.columns.len()).map(|index| index..index + 1);
        let needed = single_columns.map(|block| self.line_width(block)).max();

        for _ in width..needed.unwrap_or(0) {
            match self.label_widths.iter_mut().max() {
                Some(widest) if *widest > MIN_LABEL_WIDTH => *widest -= 1,
                _ => break,
            }
        }
    }

    fn split_into_blocks(&mut self, width: usize) {
        let mut start = 0;
        for index in 1..self.columns.len() {
            if self.line_width(start..index + 1) > width {
                self.blocks.push(start..index);
                start = index;
            }
        }
        self.blocks.push(start..self.columns.len());
    }

    /// The headings end on one line, and the units have the next.
    fn write_headings(&self, table: &Table, block: &Range<usize>, out: &mut Text) {
        let layouts = &self.columns[block.clone()];
        let height = layouts.iter().map(|column| column.heading.len()).max();
        let height = height.unwrap_or(1);

        let mut lines: Vec<Vec<&str>> = Vec::new();
        for above_last in (0..height).rev() {
            let texts = layouts.iter().map(|column| {
                let text = column.heading.iter().rev().nth(above_last);
                text.map_or("", String::as_str)
            });
            lines.push(texts.collect());
        }

        let columns = &table.columns[block.clone()];
        if columns.iter().any(|column| !column.unit.is_empty()) {
            lines.push(columns.iter().map(|column| &*column.unit).collect());
        }

        for (index, texts) in lines.iter().enumerate() {
            let is_last = index + 1 == lines.len();
            let labels = table.labels.iter();
            self.write_labels(labels.map(|&label| if is_last { label } else { "" }), out);

            for (text, column) in texts.iter().zip(layouts) {
                out.right(column.width, |out| out.name(text))
                    .left(self.gap, "");
            }
            out.end_line();
        }
    }

    /// Writes nothing for a line that has no number in a block.
    fn write_line(&self, line: &TableLine, block: &Range<usize>, out: &mut Text) {
        let cells = &line.cells[block.clone()];
        if self.blocks.len() > 1 && cells.iter().all(|cell| cell.text.is_empty()) {
            return;
        }

        self.write_labels(line.labels.iter().map(String::as_str), out);
        for (cell, column) in cells.iter().zip(&self.columns[block.clone()]) {
            out.left(column.width.saturating_sub(width_of(&cell.text)), "");
            out.push(cell.colour).name(&cell.text);
            out.push_if(!cell.colour.is_empty(), RESET);
            out.left(self.gap, if cell.is_doubtful { "!" } else { "" });
        }
        out.end_line();
    }

    fn write_labels<'a>(&self, labels: impl Iterator<Item = &'a str>, out: &mut Text) {
        out.push(" ");
        for (label, &width) in labels.zip(&self.label_widths) {
            out.left(width + self.gap, &shortened(label, width));
        }
    }
}

impl ColumnLayout {
    /// The narrowest column that holds its cells, and its heading in `height` lines.
    fn new(column: &ValueColumn, cell_width: usize, is_short: bool, height: usize) -> Self {
        let heading = if is_short {
            &column.short_heading
        } else {
            &column.heading
        };
        let words = words_of(&printable(heading));

        let word_widths = words.iter().map(|word| width_of(word.trim_end()));
        let mut width = word_widths.fold(cell_width.max(width_of(&column.unit)), usize::max);
        loop {
            let heading = wrapped(&words, width);
            if heading.len() <= height {
                return Self { width, heading };
            }
            width += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::human::table::TableCell;

    fn power_table(label: &str) -> Table {
        let column = |name: &str| ValueColumn {
            heading: format!("{name} power"),
            short_heading: name.to_owned(),
            unit: "W".to_owned(),
        };
        let cell = |text: &str, is_doubtful| TableCell {
            text: text.to_owned(),
            is_doubtful,
            colour: "",
        };

        Table {
            labels: vec!["place"],
            keeps_headings_whole: false,
            columns: vec![column("pkg"), column("dram")],
            lines: vec![TableLine {
                labels: vec![label.to_owned()],
                cells: vec![cell("120", false), cell("12", true)],
            }],
        }
    }

    fn text(table: &Table, width: usize) -> String {
        let mut out = Text::default();
        TableWriter::default().write(table, width, true, &mut out);
        out.as_str().to_owned()
    }

    #[test]
    fn a_narrow_table_has_short_headings_small_gaps_and_then_blocks() {
        let table = power_table("S0");
        let expected: [(usize, &[&str]); 4] = [
            (
                21,
                &[
                    "          pkg   dram",
                    "        power  power",
                    " place      W      W",
                    " S0       120     12!",
                ],
            ),
            (
                20,
                &[
                    "        pkg  dram",
                    " place    W     W",
                    " S0     120    12!",
                ],
            ),
            (
                17,
                &["       pkg dram", " place   W    W", " S0    120   12!"],
            ),
            (
                15,
                &[
                    "        pkg",
                    " place    W",
                    " S0     120",
                    "",
                    "        dram",
                    " place     W",
                    " S0       12!",
                ],
            ),
        ];

        for (width, lines) in expected {
            assert_eq!(text(&table, width), lines.join("\n") + "\n");
        }
    }

    #[test]
    fn no_line_is_wider_than_the_terminal() {
        let table = power_table(&format!("system.slice/{}.scope", "\x1bé".repeat(40)));

        for width in 16..200 {
            let text = text(&table, width);
            assert!(
                text.lines().all(|line| line.chars().count() <= width),
                "{text}"
            );
            assert!(text.contains("12!") && !text.contains('\x1b'), "{text}");
        }
    }

    #[test]
    fn headings_are_repeated_when_a_column_grows() {
        let mut writer = TableWriter::default();
        let mut count_lines = |label| {
            let mut out = Text::default();
            writer.write(&power_table(label), 80, false, &mut out);
            out.as_str().lines().count()
        };

        assert_eq!(
            ["S0", "S1", "S0-D0-C1", "S0"].map(&mut count_lines),
            [4, 1, 4, 1]
        );
    }
}
