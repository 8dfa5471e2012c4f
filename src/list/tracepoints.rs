//! Tracepoints, from the names of tracefs's folders: reading a file for each would cost far more.

use super::ListQuery;
use crate::diag::Result;
use crate::machine::Tracefs;

/// The tracers' own records. Only some of them have the id that a counter needs.
const TRACER_RECORDS: &str = "ftrace";

/// Much smaller than an `Entry`, because there are thousands.
pub struct Tracepoint {
    pub name: String,
    /// Read only if the query asks for it.
    id: Option<u64>,
}

impl Tracepoint {
    pub const LABEL: &str = "Tracepoint event";

    pub fn encoding(&self) -> String {
        self.id
            .map(|id| format!("tracepoint/config={id:#x}/"))
            .unwrap_or_default()
    }
}

pub(super) fn matching(tracefs: &Tracefs, query: &ListQuery) -> Result<Vec<Tracepoint>> {
    let mut found = Vec::new();
    for system in tracefs.systems() {
        for event in tracefs.events(&system) {
            let mut tracepoint = Tracepoint {
                name: [&system, ":", &event].concat(),
                id: None,
            };
            if !query.matches(&[&tracepoint.name], &[]) {
                continue;
            }
            // The folders may be open to a user to whom the ids are closed; the first one tells.
            if found.is_empty() || query.tracepoint_ids || system == TRACER_RECORDS {
                let Some(id) = tracefs.id(&system, &event)? else {
                    continue;
                };
                tracepoint.id = query.tracepoint_ids.then_some(id);
            }
            found.push(tracepoint);
        }
    }
    Ok(found)
}
