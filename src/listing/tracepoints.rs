//! Tracepoints, from the names of tracefs's folders: reading a file for each would cost ten times more.

use super::{Entry, Survey};
use crate::diag::{Diagnostic, Result};

/// The tracers' own records. Only some of them have the id that a counter needs.
const TRACER_RECORDS: &str = "ftrace";

impl Survey<'_> {
    pub(super) fn add_tracepoints(&self, entries: &mut Vec<Entry>) -> Result<()> {
        let missing = |error: Diagnostic| error.context("tracepoints are not listed");
        let tracefs = self.resolver.machine.tracefs().map_err(missing)?;
        let mut is_first = true;
        for system in tracefs.systems() {
            for event in tracefs.events(&system) {
                let mut entry = Entry { name: [&system, ":", &event].concat(), ..Entry::default() };
                if !self.query.matches(&[&entry.name], &[]) {
                    continue;
                }
                // The folders may be open to a user to whom the ids are closed; the first one tells.
                if std::mem::take(&mut is_first) || self.query.tracepoint_ids || system == TRACER_RECORDS {
                    let Some(id) = tracefs.id(&system, &event).map_err(missing)? else { continue };
                    if self.query.tracepoint_ids {
                        entry.encoding = format!("tracepoint/config={id:#x}/");
                    }
                }
                entries.push(entry);
            }
        }
        Ok(())
    }
}
