//! Fetches one CPU model's files of the kernel's tables, with `curl`.
//!
//! `curl` knows the host's proxies and certificates, and adds no TLS library to the program. The
//! files stay in memory until they are indexed.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::diag::{Diagnostic, Result};
use crate::tables::builtin::BuiltInModel;
use crate::tables::builtin::rows::{columns, rows};
use crate::tables::load::files::{FileContent, TableFiles, read_limited};
use crate::tables::matching::architecture;

/// The files of each table, since a server of raw files cannot list a directory.
static FILE_LIST: &str = include_str!("../../../pmu-events/events/files.tsv");
/// The version of Linux that the built-in tables were imported from.
static LINUX_TAG: &str = include_str!("../../../pmu-events/events/linux-tag");

const CURL_OPTIONS: [&str; 11] = [
    "--fail",
    "--silent",
    "--show-error",
    "--globoff",
    "--location",
    "--compressed",
    "--connect-timeout",
    "30",
    // Gives up on a transfer that has stalled for this many seconds.
    "--speed-time",
    "60",
    "--url",
];

/// The address of the kernel's `pmu-events` directory, in the version of the built-in tables.
pub fn default_tables_url() -> String {
    let tag = LINUX_TAG.trim();
    format!("https://raw.githubusercontent.com/torvalds/linux/{tag}/tools/perf/pmu-events")
}

/// Fetches the tables of `model` from the copy of `pmu-events` at `base_url`.
///
/// They include the standard entries and system PMUs of its architecture.
pub fn fetch(base_url: &str, model: BuiltInModel, cpuid: &str) -> Result<TableFiles> {
    let base_url = base_url.trim().trim_end_matches('/');
    let root = PathBuf::from(without_credentials(base_url));
    let shared_tables = ["common", architecture(cpuid)];

    let mut files = BTreeMap::new();
    for [table, directory, names] in rows(FILE_LIST).flat_map(columns) {
        // Some of a model's files are links to another model's, and are fetched from there.
        let local_directory = match table {
            _ if table == model.table => table,
            _ if shared_tables.contains(&table) => directory,
            _ => continue,
        };

        for name in names.split(' ') {
            let path = root.join("arch").join(local_directory).join(name);
            let bytes = curl(&format!("{base_url}/arch/{directory}/{name}"), &path)?;
            files.insert(path, FileContent::InMemory(bytes));
        }
    }
    Ok(TableFiles::new(root, files))
}

/// `url` without any `USER:PASSWORD@`, for messages.
fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };

    let authority = rest.split('/').next().unwrap_or_default();
    let host_start = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host_start..])
}

/// The content at `url`. Messages call it `shown`.
fn curl(url: &str, shown: &Path) -> Result<Vec<u8>> {
    let failure = |cause: &str| {
        Diagnostic::new(format!("cannot download {}: {cause}", shown.display()))
            .hint("EVSTAT_TABLES_MIRROR can name another copy of the kernel's pmu-events directory")
    };

    let spawned = Command::new("curl")
        .args(CURL_OPTIONS)
        .arg(url)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = match spawned {
        Ok(child) => child,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(
                Diagnostic::new("--download needs curl, which is not on the PATH").hint(
                    "install curl, or fetch a Linux source archive: evstat tables install PATH",
                ),
            );
        }
        Err(error) => return Err(failure(&format!("cannot run curl: {error}"))),
    };

    // Past the size limit this closes the pipe, which ends curl.
    let content = read_limited(child.stdout.take().expect("stdout is piped"));
    let ended = child.wait_with_output();

    let content = content.map_err(|error| failure(&error.to_string()))?;
    let ended = ended.map_err(|error| failure(&error.to_string()))?;
    if !ended.status.success() {
        let message = String::from_utf8_lossy(&ended.stderr);
        let status = ended.status.to_string();
        return Err(failure(message.lines().next().unwrap_or(&status)));
    }
    Ok(content)
}
