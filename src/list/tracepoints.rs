//! Tracepoints, from the names of tracefs's directories: reading a file for each would cost far more.

use super::entry::TracepointList;
use super::query::ListQuery;
use crate::diag::Result;
use crate::machine::Tracefs;

/// The system of the tracers' own records. Only some of them have the id that a counter needs.
const TRACER_RECORDS: &str = "ftrace";

/// The tracepoints that `query` asks for.
pub(super) fn matching(tracefs: &Tracefs, query: &ListQuery) -> Result<TracepointList> {
    let mut found = TracepointList::default();
    let mut name = String::new();

    for system in tracefs.systems() {
        let unsorted = tracefs.unsorted_events(&system);
        let mut events: Vec<&str> = unsorted.iter().collect();
        events.sort_unstable();

        name.clear();
        name.extend([&system, ":"]);
        for event in events {
            name.truncate(system.len() + 1);
            name.push_str(event);
            if !query.matches(&[&name], &[]) {
                continue;
            }

            // The directories may be open to a user to whom the ids are closed; the first id tells.
            let mut id = None;
            if found.is_empty() || query.tracepoint_ids || system == TRACER_RECORDS {
                let Some(read) = tracefs.id(&system, event)? else {
                    continue;
                };
                id = query.tracepoint_ids.then_some(read);
            }

            found.push(&name, id);
        }
    }

    Ok(found)
}
