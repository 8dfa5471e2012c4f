//! How perf's formats, which know no regions, say which one a row belongs to.

use super::Text;
use super::spelling::end_title;
use crate::aggregate::{Frame, Region, Scope, Times};

const NAME_WIDTH: usize = 16;
const ENTRIES_WIDTH: usize = 8;

/// A mean of several runs may have a fraction.
pub(super) fn entries<'t>(out: &'t mut Text, region: &Region) -> &'t mut Text {
    out.fixed(
        region.entries,
        if region.entries.fract() == 0.0 { 0 } else { 2 },
    )
}

/// The two fields of `-x`. It has no quotes, so what would split the name, hide its line or make it
/// a spreadsheet's formula is spelled out as control characters are.
pub(super) fn fields<'t>(scope: &Scope, separator: &str, out: &'t mut Text) -> &'t mut Text {
    let region = match scope {
        Scope::Unmarked => return out,
        Scope::WholeRun => return out.push(separator).push(separator),
        Scope::Region(region) => region,
    };
    for (at, c) in region.name.char_indices() {
        if region.name[at..].starts_with(separator) || c == '"' || (at == 0 && "#=+-@".contains(c))
        {
            write!(out, "{}", c.escape_unicode());
        } else {
            out.name(c.encode_utf8(&mut [0; 4]));
        }
    }
    entries(out.push(separator), region).push(separator)
}

/// The two columns of the human report's intervals.
pub(super) fn columns(scope: &Scope, out: &mut Text) {
    match scope {
        Scope::Unmarked => return,
        Scope::WholeRun => out.left(NAME_WIDTH + 1 + ENTRIES_WIDTH, ""),
        Scope::Region(region) => out
            .left(NAME_WIDTH, &region.name)
            .push(" ")
            .right(ENTRIES_WIDTH, |out| entries(out, region)),
    };
    out.push(" ");
}

pub(super) fn column_headings(scope: &Scope, out: &mut Text) {
    if *scope != Scope::Unmarked {
        out.left(NAME_WIDTH, "region")
            .push(" ")
            .right(ENTRIES_WIDTH, |out| out.push("entries"))
            .push(" ");
    }
}

pub(super) fn title(frame: &Frame, region: &Region, out: &mut Text) {
    entries(out.push(" Region '").name(&region.name).push("', "), region);
    out.push(if region.entries == 1.0 {
        " entry"
    } else {
        " entries"
    });
    end_title(frame, out);
}

/// Not in the words of the run's footer, which scripts search for.
pub(super) fn footer(times: &Times, out: &mut Text) {
    write!(out, "\n{:18.9}", times.mean);
    if times.elapsed.len() > 1 {
        write!(out, " +- {:.9}", times.standard_error);
    }
    out.push(" seconds in the region\n\n");
}
