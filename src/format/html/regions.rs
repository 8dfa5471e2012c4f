//! The table of the regions that the command marked.

use super::document::{MAX_TABLE_ROWS, escaped, keep_first};
use super::totals::write_value;
use crate::aggregate::{Frame, Measure, Position};
use crate::format::Text;
use crate::format::number::{grouped, quantity, significant};

/// The section of regions, which is given their totals one by one.
#[derive(Default)]
pub struct RegionSection {
    /// The rows of the table.
    rows: Vec<Text>,
}

impl RegionSection {
    /// Adds the rows of the region whose total, or mean over the runs, is `frame`.
    pub fn add(&mut self, frame: &Frame) {
        let Some(region) = frame.region() else {
            return;
        };
        let name = escaped(&region.name);

        let mut out = Text::default();
        let time = quantity(frame.window.counting.as_secs_f64(), "s");
        write!(out, "<tr><td class=words><b>{name}</b>");
        write!(
            out,
            "<td class=words>time in the region<td>{}",
            number(region.entries)
        );
        write!(out, "<td>{time}<td><td><td>");
        self.rows.push(out);

        for (mut measure, position) in Measure::all_of(frame) {
            if !position.is_shown(frame) {
                continue;
            }
            let in_region = match position {
                Position::Row(index) => frame.rows[index].in_region,
                Position::Metric(_) => None,
            };
            let cell = |value: Option<f64>| value.map(number).unwrap_or_default();

            let mut out = Text::default();
            measure.region = None;
            write!(
                out,
                "<tr><td class=words>{name}<td class=words>{}",
                escaped(&measure.title())
            );
            write!(out, "<td>{}", cell(in_region.map(|row| row.entries)));
            write_value(frame, position, &measure.unit, &mut out);
            write!(out, "<td>{}", cell(in_region.and_then(|row| row.per_entry)));
            write!(
                out,
                "<td>{}",
                cell(in_region.and_then(|row| row.empty_region))
            );
            self.rows.push(out);
        }
    }

    /// Writes the section, unless there are no regions.
    pub fn write(&self, out: &mut Text) {
        if self.rows.is_empty() {
            return;
        }

        out.push("<h2>Regions</h2>\n");
        let mut rows: Vec<&Text> = self.rows.iter().collect();
        keep_first(&mut rows, MAX_TABLE_ROWS, "rows", out);

        out.push("<div class='sheet snug'><table>\n");
        out.push("<tr><th class=words>region<th class=words>measure<th>entries<th>value");
        out.push("<th class=words>unit<th>mean per entry<th>empty region\n");
        for row in rows {
            out.push(row.as_str()).push("\n");
        }
        out.push("</table></div>\n");
    }
}

fn number(value: f64) -> String {
    if value.fract() == 0.0 {
        grouped(value, 0)
    } else {
        significant(value)
    }
}
