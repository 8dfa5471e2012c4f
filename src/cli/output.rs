//! Where the report and the notes go.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, absolute};
use std::time::SystemTime;

use rustix::event::{PollFd, PollFlags, poll};

use super::habits::usage;
use crate::diag::{Diagnostic, Result};
use crate::format::Text;
use crate::stream::{Note, NoteKind};
use crate::sys::{inherited_file, local_time};

/// After this many different notes, repeats are no longer recognised; it keeps memory flat.
const NOTES_REMEMBERED: usize = 1000;

/// `-` stands for the command's usual stream.
pub fn named_file(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| *path != Path::new("-"))
}

pub struct Output {
    /// `None` for standard error.
    file: Option<File>,
    name: String,
}

impl Output {
    /// Opens the destination before anything runs, so that a bad path costs no measurement.
    pub fn open(path: Option<&Path>, append: bool, descriptor: Option<i32>) -> Result<Self> {
        // To perf, descriptor 0 means that none was given.
        let descriptor = descriptor.filter(|&descriptor| descriptor != 0);
        let (file, name) = match (named_file(path), descriptor) {
            (Some(_), Some(_)) => return Err(usage("-o and --log-fd do not go together")),
            (Some(path), None) => (
                File::options()
                    .write(true)
                    .create(true)
                    .append(append)
                    .truncate(!append)
                    .open(path),
                path.display().to_string(),
            ),
            (None, Some(descriptor)) => (
                inherited_file(descriptor),
                format!("descriptor {descriptor}"),
            ),
            (None, None) => {
                return Ok(Self {
                    file: None,
                    name: "standard error".to_owned(),
                });
            }
        };
        Ok(Self {
            file: Some(file.map_err(|error| Diagnostic::failed_write(&name, &error))?),
            name,
        })
    }

    pub fn is_terminal(&self) -> bool {
        self.file
            .as_ref()
            .map_or_else(|| io::stderr().is_terminal(), File::is_terminal)
    }

    pub fn is_a_file_with_content(&self) -> bool {
        self.file
            .as_ref()
            .and_then(|file| file.metadata().ok())
            .is_some_and(|file| file.is_file() && file.len() > 0)
    }

    /// The line with which perf starts a file.
    pub fn write_start(&mut self) -> Result<()> {
        self.write(format!("# started on {}\n\n", local_time(SystemTime::now())).as_bytes())
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = match &self.file {
            Some(file) => write_patiently(file, bytes),
            None => write_patiently(io::stderr(), bytes),
        };
        written.map_err(|error| Diagnostic::failed_write(&self.name, &error))
    }
}

/// Refuses to write to `path` if one of the `others` is the same file.
pub fn check_distinct<'a>(
    option: &str,
    path: &Path,
    others: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    if others.into_iter().any(|other| is_same_file(path, other)) {
        return Err(usage(format!(
            "{option} names {}, which is also in use and would be lost",
            path.display()
        )));
    }
    Ok(())
}

/// Files that do not exist yet can only be compared by their paths.
fn is_same_file(a: &Path, b: &Path) -> bool {
    let full = |path: &Path| path.canonicalize().or_else(|_| absolute(path)).ok();
    match (a.metadata(), b.metadata()) {
        (Ok(a), Ok(b)) if a.is_file() => (a.dev(), a.ino()) == (b.dev(), b.ino()),
        _ => full(a) == full(b),
    }
}

fn write_patiently(mut destination: impl Write + AsFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match once_ready(&mut destination, |destination| destination.write(bytes))? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => bytes = &bytes[written..],
        }
    }
    once_ready(&mut destination, Write::flush)
}

/// A descriptor that we share may have been made non-blocking; a slow reader must still get everything.
fn once_ready<D: AsFd, T>(
    destination: &mut D,
    attempt: impl Fn(&mut D) -> io::Result<T>,
) -> io::Result<T> {
    loop {
        match attempt(destination) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                _ = poll(&mut [PollFd::new(destination, PollFlags::OUT)], None)
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Writes a command's whole answer to standard output.
pub fn print(bytes: &[u8]) -> Result<()> {
    write_patiently(io::stdout(), bytes)
        .map_err(|error| Diagnostic::failed_write("standard output", &error))
}

/// Prints each note once, on standard error, with a `#` that makes parsers skip it.
pub struct Notes {
    quiet: bool,
    seen: HashSet<String>,
    waiting: Text,
}

impl Notes {
    pub fn new(quiet: bool) -> Self {
        Self {
            quiet,
            seen: HashSet::new(),
            waiting: Text::default(),
        }
    }

    /// A remark waits for [`Self::flush`].
    pub fn add(&mut self, note: &Note) {
        if self.seen.len() == NOTES_REMEMBERED {
            self.seen.clear();
        }
        let mut now = Text::default();
        match note.kind {
            _ if self.quiet => {}
            NoteKind::Switch => _ = now.name(&note.text).push("\n"),
            NoteKind::Status if !io::stderr().is_terminal() => {}
            _ if !self.seen.insert(note.text.clone()) => {}
            NoteKind::Warning | NoteKind::Advice => write_note(note, &mut self.waiting),
            NoteKind::Urgent | NoteKind::Status => write_note(note, &mut now),
        }
        emit(&mut now);
    }

    pub fn flush(&mut self) {
        emit(&mut self.waiting);
    }
}

impl Drop for Notes {
    fn drop(&mut self) {
        self.flush();
    }
}

fn write_note(note: &Note, out: &mut Text) {
    for (index, line) in note.text.lines().enumerate() {
        out.push(if index == 0 { "# " } else { "#   " })
            .name(line.trim_start())
            .push("\n");
    }
}

/// A note that cannot be written has nowhere else to go.
fn emit(text: &mut Text) {
    let _ = write_patiently(io::stderr(), text.bytes());
    text.clear();
}
