//! The section of `--diagnose`: the cause, the shares that lead to it, and what to run next.

use super::document::{escaped, write_banner};
use crate::diagnose::{Diagnosis, Share};
use crate::format::Text;
use crate::format::spelling::cause_label;

/// Writes the section.
pub fn write_section(diagnosis: &Diagnosis, out: &mut Text) {
    out.push("<h2>Diagnosis</h2>\n");

    let path: Vec<_> = diagnosis
        .path
        .iter()
        .map(|name| cause_label(name))
        .collect();
    let conclusion = match diagnosis.meaning {
        Some(meaning) => format!("Cause: {}. {meaning}", path.join(" > ")),
        None => "These numbers support no cause.".to_owned(),
    };
    write_banner("doubtful", &conclusion, out);

    out.push("<div class='sheet snug'><table>\n");
    for share in &diagnosis.shares {
        write_share(share, diagnosis.is_on_path(share), out);
    }
    out.push("</table></div>\n");

    for remark in &diagnosis.remarks {
        writeln!(out, "<p>{}</p>", escaped(remark));
    }
    for command in &diagnosis.next {
        writeln!(out, "<p>Next: <code>{}</code></p>", escaped(command));
    }
}

fn write_share(share: &Share, is_on_path: bool, out: &mut Text) {
    let indent = "&emsp;&emsp;".repeat(share.depth);
    let mut name = escaped(cause_label(&share.name));
    if is_on_path {
        name = format!("<b>{name}</b>");
    }

    let percent = share.percent;
    let whole = if share.is_of_slots { "slots" } else { "time" };
    let error = match share.error {
        Some(0.0) => String::new(),
        Some(points) => format!("± {:.1}", points.max(0.1)),
        None => "± unknown".to_owned(),
    };
    let colour = if is_on_path { "c1" } else { "c7" };
    let length = percent.clamp(0.0, 100.0);
    let mark = if share.is_partial { " [partial]" } else { "" };

    write!(
        out,
        "<tr><td class=words>{indent}{name}<td>{percent:.1}%<td class=words>of {whole}"
    );
    writeln!(
        out,
        "<td>{error}{mark}<td><div class=stack><i class={colour} style='width:{length:.1}%'></i></div>"
    );
}
