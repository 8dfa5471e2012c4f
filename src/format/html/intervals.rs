//! The page of a comparison: its table, with each change's interval drawn against zero.

use super::{MAX_TABLE_ROWS, cap, escaped, head, notes};
use crate::compare::{Change, Comparison, Verdict, letter};
use crate::format::Text;
use crate::format::comparison::{MEASURE, VERDICT, allowance, cells, headings, interval, runs};

const HALF_WIDTH: f64 = 100.0;
/// The axis reaches one of these percentages. An interval that goes further ends in an arrow.
const REACHES: [f64; 8] = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 250.0];

pub fn comparison(comparison: &Comparison) -> Text {
    let mut out = head("Comparison");
    out.push("<ul>\n");
    for (index, contender) in comparison.contenders.iter().enumerate() {
        let (name, runs) = (escaped(&contender.name), runs(contender.runs));
        writeln!(
            out,
            "<li><b>{}</b>: <code>{name}</code> <small>{runs}</small></li>",
            letter(index)
        );
    }
    out.push("</ul>\n");
    allowance(comparison)
        .iter()
        .for_each(|sentence| writeln!(out, "<p>{sentence}</p>"));
    (1..comparison.contenders.len()).for_each(|contender| table(comparison, contender, &mut out));
    notes(&comparison.warnings, &mut out);
    out
}

fn table(comparison: &Comparison, contender: usize, out: &mut Text) {
    writeln!(out, "<h2>{} against A</h2>", letter(contender));
    let mut rows = Vec::from_iter(
        comparison
            .shown_lines()
            .map(|line| (line, &line.changes[contender - 1])),
    );
    cap(&mut rows, MAX_TABLE_ROWS, "rows", out);
    let ranges = rows.iter().filter_map(|(_, change)| interval(change));
    let farthest = 100.0
        * ranges
            .map(|range| range.high.max(-range.low))
            .fold(0.0, f64::max);
    let reach = REACHES
        .into_iter()
        .find(|&reach| reach >= farthest)
        .unwrap_or(REACHES[REACHES.len() - 1]);
    let headings = headings(contender);
    write!(
        out,
        "<div class=sheet><table>\n<tr><th class=words>{}<th>",
        headings[..VERDICT].join("<th>")
    );
    begin_drawing(out);
    write!(
        out,
        "<text x=-{HALF_WIDTH} y=4>-{reach}%</text><text y=4 text-anchor=middle>0</text>"
    );
    writeln!(
        out,
        "<text x={HALF_WIDTH} y=4 text-anchor=end>+{reach}%</text></svg><th class=words>{}",
        headings[VERDICT]
    );
    for (line, change) in rows {
        let cells = cells(line, change).map(|cell| escaped(&cell));
        let class = match change.verdict {
            Verdict::Better => "better",
            Verdict::Worse => "worse",
            Verdict::Higher | Verdict::Lower => "changed",
            _ => "unchanged",
        };
        write!(
            out,
            "<tr><td class=words>{}<td class={class}>",
            cells[MEASURE..VERDICT].join("<td>")
        );
        draw(change, reach, out);
        writeln!(out, "<td class='words {class}'>{}", cells[VERDICT]);
    }
    out.push("</table></div>\n");
}

fn begin_drawing(out: &mut Text) {
    out.push("<svg width=212 height=20 viewBox='-106 -10 212 20'>");
}

fn draw(change: &Change, reach: f64, out: &mut Text) {
    let Some((range, centre)) = interval(change).zip(change.relative) else {
        return;
    };
    let x = |share: f64| HALF_WIDTH * (100.0 * share / reach).clamp(-1.0, 1.0);
    begin_drawing(out);
    write!(
        out,
        "<path class=zero d='M0-10v20'/><path class=line d='M{:.1} 0H{:.1}",
        x(range.low),
        x(range.high)
    );
    for end in [range.low, range.high] {
        let point = if (100.0 * end).abs() > reach {
            5.0 * end.signum()
        } else {
            0.0
        };
        write!(out, "M{:.1} -4l{point} 4 {} 4", x(end), -point);
    }
    out.push("'/>");
    if (100.0 * centre).abs() <= reach {
        write!(out, "<circle class=area r='3.2' cx='{:.1}'/>", x(centre));
    }
    out.push("</svg>");
}
