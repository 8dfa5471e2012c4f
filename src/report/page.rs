//! The file of `--html`, which is written beside the report.

use std::path::Path;

use super::options::ReportOptions;
use crate::diag::{Diagnostic, Result};
use crate::format::html::PageSink;
use crate::output::{Output, OutputGuard, WriteMode, named_file};
use crate::stream::{Sink, Tee};

/// A page of counts, with the file that it goes to.
pub struct Page {
    output: Output,
    sink: PageSink,
}

impl Page {
    /// Opens the file for a page whose rows are grouped by `view`; `None` without `--html`.
    pub fn open(
        path: Option<&Path>,
        title: Option<&str>,
        options: &ReportOptions,
        guard: &mut OutputGuard,
    ) -> Result<Option<Self>> {
        let Some(path) = path else {
            return Ok(None);
        };

        Ok(Some(Self {
            output: open_page_file(path, guard)?,
            sink: PageSink::new(
                options.view,
                title.map(str::to_owned),
                options.diagnoser.clone(),
            ),
        }))
    }

    /// Calls `feed` with a sink that passes the stream to `report` and to the page, if there is one.
    /// The page is written even if the stream ends in an error, and then says so.
    pub fn beside<T>(
        page: Option<Self>,
        report: &mut dyn Sink,
        feed: impl FnOnce(&mut dyn Sink) -> Result<T>,
    ) -> Result<T> {
        let Some(mut page) = page else {
            return feed(report);
        };

        let result = feed(&mut Tee(&mut page.sink, report));
        let html = page.sink.finish(result.as_ref().err());
        let written = page.output.write(html.bytes());

        let value = result?;
        written?;
        Ok(value)
    }
}

/// Opens the file that `--html` names.
pub fn open_page_file(path: &Path, guard: &mut OutputGuard) -> Result<Output> {
    if named_file(Some(path)).is_none() {
        return Err(
            Diagnostic::usage("--html needs a file").hint("for standard output, give /dev/stdout")
        );
    }

    guard.open("--html", path, WriteMode::ReplacePrivately)
}
