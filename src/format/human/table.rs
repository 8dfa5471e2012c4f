//! The text of a table for people: its labels, headings and cells. `table_writer` lays it out.

/// A table, before it is laid out.
#[derive(Default)]
pub(super) struct Table {
    /// The headings of the columns that say what a line is about. Those are aligned to the left.
    pub labels: Vec<&'static str>,
    pub columns: Vec<ValueColumn>,
    pub lines: Vec<TableLine>,
    /// The headings are names that a reader may search for, so they stay on one line if they can.
    pub keeps_headings_whole: bool,
}

/// The heading of a column of numbers.
pub(super) struct ValueColumn {
    /// It may be wrapped at a space, and after any of `-_/.:,`.
    pub heading: String,
    /// The heading for a table that is too wide.
    pub short_heading: String,
    pub unit: String,
}

/// A text for each label, and a cell for each column of numbers.
pub(super) struct TableLine {
    pub labels: Vec<String>,
    pub cells: Vec<TableCell>,
}

/// One number. The default is an empty cell.
#[derive(Default)]
pub(super) struct TableCell {
    pub text: String,
    /// It is followed by `!`, as a partial value is.
    pub is_doubtful: bool,
    /// An escape sequence, or empty.
    pub colour: &'static str,
}

impl Table {
    /// Adds a column at the right, with a cell for each line.
    pub fn add_column(&mut self, column: ValueColumn, cells: impl Iterator<Item = TableCell>) {
        self.columns.push(column);
        for (line, cell) in self.lines.iter_mut().zip(cells) {
            line.cells.push(cell);
        }
    }
}

impl ValueColumn {
    /// A column whose `heading` has no shorter form.
    pub fn new(heading: &str, unit: &str) -> Self {
        Self {
            heading: heading.to_owned(),
            short_heading: heading.to_owned(),
            unit: unit.to_owned(),
        }
    }
}

impl TableCell {
    /// A cell without a mark or a colour.
    pub fn plain(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}
