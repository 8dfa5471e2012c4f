//! Finds running processes by name.
//!
//! `/proc/PID/comm` holds only the first 15 bytes of a name. A longer one is looked for in the
//! process's command line and executable.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::diag::{Diagnostic, Result};
use crate::machine::Machine;
use crate::stream::Tid;

/// `TASK_COMM_LEN`, less the terminator.
const MAX_COMM_LENGTH: usize = 15;
/// A script is named after its interpreter and at most one option (`load_script` in
/// fs/binfmt_script.c).
const MAX_WORDS_BEFORE_SCRIPT: usize = 2;

/// The running processes called `name`, evstat itself excepted.
pub(super) fn processes_named(machine: &Machine, name: &OsStr) -> Result<Vec<Tid>> {
    let typed = name.to_string_lossy();
    let comm = &name.as_bytes()[..name.len().min(MAX_COMM_LENGTH)];
    let comm_text = String::from_utf8_lossy(comm);

    let mut exact = Vec::new();
    let mut same_comm = Vec::new();
    let mut other_names = Vec::new();
    for process in machine.tasks().processes() {
        let own_name = match machine.tasks().name(process) {
            Some(own_name) if process.0 as u32 != std::process::id() => own_name,
            _ => continue,
        };

        // Kernel threads show their whole name, however long it is.
        if own_name != typed && own_name != comm_text.trim() {
            other_names.push(own_name);
        } else if !machine.tasks().process_is_alive(process) {
            continue;
        } else if (own_name == typed && name.len() != MAX_COMM_LENGTH)
            || has_whole_name(machine, process, name.as_bytes(), comm)
        {
            exact.push(process);
        } else {
            same_comm.push(process);
        }
    }

    if !exact.is_empty() {
        return Ok(exact);
    }
    // A 15-byte name, as ps(1) shows it, matches every longer name that begins with it.
    if name.len() == MAX_COMM_LENGTH && !same_comm.is_empty() {
        return Ok(same_comm);
    }

    let error = Diagnostic::new(format!("no running process is called `{typed}`"));
    if same_comm.is_empty() {
        return Err(error.suggest(&typed, other_names));
    }
    Err(error.hint(format!(
        "`{comm_text}`, which is all that the kernel keeps of a name, counts the {} that begin so",
        same_comm.len()
    )))
}

/// Whether the file name that the process's `comm` was cut from is `name`.
fn has_whole_name(machine: &Machine, process: Tid, name: &[u8], comm: &[u8]) -> bool {
    let command_line = fs::read(machine.proc(format!("{process}/cmdline"))).unwrap_or_default();
    let executable = fs::read_link(machine.proc(format!("{process}/exe"))).unwrap_or_default();
    let executable = executable.into_os_string().into_vec();

    let words = command_line.split(|&byte| byte == 0);
    let paths = words
        .take(MAX_WORDS_BEFORE_SCRIPT + 1)
        .chain([&executable[..]]);
    let file_name = paths
        .filter_map(|path| path.rsplit(|&byte| byte == b'/').next())
        .find(|file_name| file_name.starts_with(comm));

    // What follows a space is a title that the program has set, or " (deleted)".
    let rest = file_name.and_then(|file_name| file_name.strip_prefix(name));
    matches!(rest, Some([] | [b' ', ..]))
}
