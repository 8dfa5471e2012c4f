//! Opens output files, and refuses a path that would cost the user a file.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf, absolute};
use std::rc::Rc;

use super::destination::Output;
use super::file::{OutputFile, WriteMode, has_content, old_path};
use crate::diag::{Diagnostic, Result};
use crate::stream::recording::is_recording;
use crate::stream::{Sink, Snapshot};

/// How perf and evstat begin a report in a file.
pub const REPORT_START: &str = "# started on ";

/// Knows the files that a command uses, and opens its outputs.
///
/// An output never replaces a program, a recording, an input or another output. Any other file
/// keeps its content until the first write, or with [`Self::until_started`] until counting begins.
#[derive(Default)]
pub struct OutputGuard {
    in_use: Vec<PathBuf>,
    /// The words of the commands to be run, any of which may name an input.
    arguments: Vec<OsString>,
    waits_for_start: bool,
    /// The files that are on hold, each with its name for messages.
    on_hold: Vec<(Rc<RefCell<OutputFile>>, String)>,
}

impl OutputGuard {
    /// A guard that must be fed the stream, ahead of the consumers that write to its outputs.
    ///
    /// What they write is held back until a run has started, and dropped if none ever does.
    pub fn until_started() -> Self {
        Self {
            waits_for_start: true,
            ..Self::default()
        }
    }

    /// Makes the outputs that are opened from now on wait as those of [`Self::until_started`] do.
    pub fn hold_further_outputs(&mut self) {
        self.waits_for_start = true;
    }

    /// Keeps outputs away from a file that is read.
    pub fn protect(&mut self, path: &Path) {
        self.in_use.push(path.to_owned());
    }

    /// Keeps outputs away from the files that a command names, and from its standard input.
    pub fn protect_command(&mut self, argv: &[OsString]) {
        if !argv.is_empty() {
            self.arguments.extend_from_slice(argv);
            self.arguments.push("/dev/stdin".into());
        }
    }

    /// Opens `path`, which was given to `option`. No later output may be the same file.
    pub fn open(&mut self, option: &str, path: &Path, mode: WriteMode) -> Result<Output> {
        self.check(option, path, mode)?;
        self.protect(path);

        // Opening it anew would truncate it, and write over what others write there.
        if let Some(descriptor) = descriptor_behind(path) {
            return Output::descriptor(descriptor);
        }

        let name = path.display().to_string();
        let file = OutputFile::open(path, mode, self.waits_for_start)
            .map_err(|error| Diagnostic::failed_write(&name, &error))?;
        let file = Rc::new(RefCell::new(file));
        if self.waits_for_start {
            self.on_hold.push((file.clone(), name.clone()));
        }
        Ok(Output::file(file, name))
    }

    fn check(&self, option: &str, path: &Path, mode: WriteMode) -> Result<()> {
        let name = path.display();
        let start = first_bytes(path);
        // A script may well name its report in the command, and run again.
        let is_earlier_output = start.starts_with(REPORT_START.as_bytes())
            || (mode == WriteMode::Recording && is_recording(&start));
        let may_be_input = mode != WriteMode::Append && !start.is_empty() && !is_earlier_output;

        // In `evstat -o ./app input`, the program has become the name of the output.
        if is_program(&start) {
            let error = Diagnostic::usage(format!("{option} would overwrite the program {name}"));
            return Err(error.hint(format!(
                "{option} takes the name of a file to write: {option} FILE -- {name}"
            )));
        }
        if self.is_in_use(path) || (may_be_input && self.is_argument(path)) {
            return Err(Diagnostic::usage(format!(
                "{option} names {name}, which is also in use and would be lost"
            )));
        }

        if mode == WriteMode::Recording {
            return self.check_old(path, &start);
        }
        if is_recording(&start) {
            let error = Diagnostic::usage(format!("{option} would overwrite the recording {name}"));
            return Err(error
                .hint(format!("to read it: evstat stat report -i {name}"))
                .hint("to record again, and keep this one as .old: evstat stat record")
                .hint("to write a report in its place, remove it first"));
        }
        Ok(())
    }

    /// Checks the file that an earlier recording at `path` would be renamed over.
    fn check_old(&self, path: &Path, start: &[u8]) -> Result<()> {
        if start.is_empty() {
            return Ok(());
        }

        let old = old_path(path);
        let old_start = first_bytes(&old);
        let is_in_use =
            self.is_in_use(&old) || (!is_recording(&old_start) && self.is_argument(&old));
        if is_in_use || is_program(&old_start) || old.is_dir() {
            return Err(Diagnostic::usage(format!(
                "{} would be kept as {}, which would be lost",
                path.display(),
                old.display()
            )));
        }
        Ok(())
    }

    /// Whether `path` is an input or an earlier output.
    fn is_in_use(&self, path: &Path) -> bool {
        self.in_use.iter().any(|other| is_same_file(path, other))
    }

    /// Whether a command names `path`, as a word of its own or as in `if=FILE`.
    fn is_argument(&self, path: &Path) -> bool {
        let Some(identity) = identity_of(path) else {
            return false;
        };
        let names_it =
            |word: &[u8]| identity_of(Path::new(OsStr::from_bytes(word))) == Some(identity);

        self.arguments.iter().any(|word| {
            let word = word.as_bytes();
            names_it(word)
                || word
                    .splitn(2, |&byte| byte == b'=')
                    .nth(1)
                    .is_some_and(names_it)
        })
    }

    fn for_each_on_hold(&self, action: fn(&mut OutputFile) -> io::Result<()>) -> Result<()> {
        for (file, name) in &self.on_hold {
            action(&mut file.borrow_mut())
                .map_err(|error| Diagnostic::failed_write(name, &error))?;
        }
        Ok(())
    }
}

impl Sink for OutputGuard {
    fn started(&mut self) -> Result<()> {
        self.for_each_on_hold(OutputFile::start)
    }

    fn snapshot(&mut self, _: &Snapshot) -> Result<()> {
        self.for_each_on_hold(|file| file.commit().map(drop))?;
        self.on_hold.clear();
        Ok(())
    }
}

/// The descriptor of ours that `path` stands for, or that is redirected to the same file.
fn descriptor_behind(path: &Path) -> Option<RawFd> {
    let streams = [
        (libc::STDOUT_FILENO, "/dev/stdout"),
        (libc::STDERR_FILENO, "/dev/stderr"),
    ];
    if let Some((descriptor, _)) = streams.iter().find(|(_, name)| path == Path::new(name)) {
        return Some(*descriptor);
    }
    for directory in ["/dev/fd", "/proc/self/fd"] {
        if let Ok(number) = path.strip_prefix(directory) {
            return number.to_str()?.parse().ok();
        }
    }

    let identity = identity_of(path)?;
    let redirected = streams
        .iter()
        .find(|(_, name)| identity_of(Path::new(name)) == Some(identity));
    redirected.map(|(descriptor, _)| *descriptor)
}

/// The device and inode of a regular file.
fn identity_of(path: &Path) -> Option<(u64, u64)> {
    let file = path.metadata().ok()?;
    file.is_file().then(|| (file.dev(), file.ino()))
}

/// Files that do not exist yet can only be compared by their paths.
fn is_same_file(a: &Path, b: &Path) -> bool {
    let full = |path: &Path| path.canonicalize().or_else(|_| absolute(path)).ok();

    match identity_of(a) {
        Some(identity) => identity_of(b) == Some(identity),
        None => full(a) == full(b),
    }
}

/// Enough of a file to tell what it is. Empty if it is no regular file or cannot be read.
fn first_bytes(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();

    // Reading a pipe would take what is in it, or wait.
    if path.metadata().is_ok_and(|file| has_content(&file))
        && let Ok(file) = File::open(path)
    {
        let _ = file.take(64).read_to_end(&mut start);
    }
    start
}

fn is_program(start: &[u8]) -> bool {
    start.starts_with(b"\x7fELF") || start.starts_with(b"#!")
}
