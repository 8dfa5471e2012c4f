//! The functions and the static probes of a file: `list uprobe:PATH` and `list sdt:PATH`.

use super::entry::{EventEntry, EventOrigin, Listing};
use super::query::ListQuery;
use crate::diag::{Diagnostic, Result};
use crate::machine::NamedFunction;
use crate::resolve::Resolver;
use crate::spec::{ProbeListing, quote_symbol};
use crate::text::{Glob, some_of};

/// Adds what `file` has that `query` asks for. A pattern without a wildcard is a part of a name.
pub(super) fn add(
    resolver: &Resolver,
    query: &ListQuery,
    file: &ProbeListing,
    listing: &mut Listing,
) -> Result<()> {
    let pattern = if Glob::is_pattern(&file.pattern) {
        file.pattern.clone()
    } else {
        format!("*{}*", file.pattern)
    };
    let (files, machine) = (&resolver.probed_files, resolver.machine);

    if file.is_static {
        for (name, _) in files.static_probes(machine, &file.path)?.matching(&pattern) {
            if query.matches(&[name], &[]) {
                listing
                    .events
                    .push(entry(EventOrigin::StaticProbe, file, name));
            }
        }
        return Ok(());
    }

    let table = files.functions(machine, &file.path)?;
    let mut functions = table.matching(&pattern);
    functions.dedup_by(|a, b| a.name == b.name);
    functions.retain(|function| query.matches(&[&function.name, &function.signature], &[]));
    listing.events.extend(
        functions
            .iter()
            .map(|function| function_entry(file, function)),
    );

    let path = &file.path;
    if table.is_stripped() {
        let text = format!("{path} is stripped, so only the functions that it exports are listed");
        listing.notes.push(Diagnostic::new(text));
    }
    if file.pattern.is_empty() && !files.static_probes(machine, path)?.matching("*").is_empty() {
        let text = format!("{path} also has static probes: evstat list sdt:{path}");
        listing.notes.push(Diagnostic::new(text));
    }
    Ok(())
}

fn function_entry(file: &ProbeListing, function: &NamedFunction) -> EventEntry {
    let mut entry = entry(EventOrigin::Function, file, &quote_symbol(&function.name));

    let mut remarks = Vec::new();
    if function.signature != function.name {
        remarks.push(function.signature.as_str());
    }
    match &function.target {
        Ok(target) if target.is_partly_inlined => {
            remarks.push("some calls are inlined, and not counted")
        }
        Ok(_) => {}
        Err(error) => entry.unavailable = Some(error.message().to_owned()),
    }
    entry.description = remarks.join("; ");

    if !function.shares_code_with.is_empty() {
        let others = some_of(function.shares_code_with.iter().map(String::as_str));
        entry.unavailable = Some(format!(
            "it was merged with {others}, whose code is the same"
        ));
    }
    entry
}

fn entry(origin: EventOrigin, file: &ProbeListing, name: &str) -> EventEntry {
    EventEntry {
        origin,
        name: format!("{}:{name}", file.prefix),
        unit: "uprobe".to_owned(),
        ..EventEntry::default()
    }
}
