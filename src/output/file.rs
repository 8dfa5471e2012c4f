//! An output file whose earlier content is given up only when there is something to replace it.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};

use rustix::fs::{Access, FlockOperation, access, fcntl_lock};
use rustix::io::Errno;

use crate::sys::spawn_thread;

/// A recording or a page holds the command line, which may hold a password. perf's recordings have
/// this mode too.
const PRIVATE: u32 = 0o600;

/// What becomes of a file that exists already.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriteMode {
    /// Its content is replaced.
    Replace,
    /// Its content is replaced, and the file is made private.
    ReplacePrivately,
    /// Its content is added to.
    Append,
    /// It is kept as `FILE.old`, as perf keeps an earlier `perf.data`. The new file is private.
    Recording,
}

/// A file that is known to be writable, and is not changed until it is committed to.
pub(super) struct OutputFile {
    /// `None` only for an earlier recording that we cannot open, until it is replaced.
    file: Option<File>,
    path: PathBuf,
    state: FileState,
    /// What was written while the file was on hold. `None` once writes go to the file.
    held: Option<Vec<u8>>,
}

enum FileState {
    /// We made the file, and remove it if it is never used.
    Created,
    /// The earlier content is still there.
    Occupied(Clearance),
    /// A thread is clearing it.
    Clearing(Receiver<io::Result<File>>),
    Ready,
}

/// How earlier content gets out of the way.
#[derive(Clone, Copy)]
enum Clearance {
    Truncate,
    TruncatePrivately,
    KeepAsOld,
}

impl OutputFile {
    /// Opens `path` without changing what it holds. If it is `on_hold`, writes are kept in memory
    /// until [`Self::start`] or [`Self::commit`].
    pub fn open(path: &Path, mode: WriteMode, on_hold: bool) -> io::Result<Self> {
        let is_new = path.symlink_metadata().is_err();

        let (file, clearance) = match mode {
            WriteMode::Recording => open_recording(path)?,
            WriteMode::Append => (
                Some(File::options().append(true).create(true).open(path)?),
                None,
            ),
            WriteMode::Replace => {
                let file = open_for_writing(path, 0o666)?;
                let clearance = has_content(&file.metadata()?).then_some(Clearance::Truncate);
                (Some(file), clearance)
            }
            WriteMode::ReplacePrivately => {
                let file = open_for_writing(path, PRIVATE)?;
                let is_earlier = !is_new && file.metadata()?.is_file();
                (
                    Some(file),
                    is_earlier.then_some(Clearance::TruncatePrivately),
                )
            }
        };

        let state = match clearance {
            Some(clearance) => FileState::Occupied(clearance),
            // Another process may have opened the same file for appending.
            None if is_new && mode != WriteMode::Append => FileState::Created,
            None => FileState::Ready,
        };
        // A device or a pipe has nothing to lose, and its errors should come before the run.
        let is_regular = path.is_file();
        Ok(Self {
            file,
            path: path.to_owned(),
            state,
            held: (on_hold && is_regular).then(Vec::new),
        })
    }

    /// The open file. Until it is committed to, this may be an earlier recording.
    pub fn file(&self) -> Option<&File> {
        self.file.as_ref()
    }

    /// Keeps `bytes` if the file is on hold, and says whether it did.
    pub fn hold(&mut self, bytes: &[u8]) -> bool {
        if let Some(held) = &mut self.held {
            held.extend_from_slice(bytes);
        }
        self.held.is_some()
    }

    /// Begins to replace the file, because counting has begun.
    ///
    /// Truncating or renaming can take milliseconds, for which the end of a short command would go
    /// unnoticed. So a thread does that, and the file stays on hold until [`Self::commit`].
    pub fn start(&mut self) -> io::Result<()> {
        let clearance = match self.state {
            FileState::Occupied(clearance) => clearance,
            FileState::Clearing(_) => return Ok(()),
            FileState::Created | FileState::Ready => return self.commit().map(drop),
        };

        let file = self.file.take();
        let path = self.path.clone();
        let first_bytes = self.held.replace(Vec::new()).unwrap_or_default();
        let (sender, receiver) = channel();
        self.state = FileState::Clearing(receiver);

        spawn_thread("output", move || {
            let cleared = clear(file, &path, clearance).and_then(|mut file| {
                file.write_all(&first_bytes)?;
                Ok(file)
            });
            let _ = sender.send(cleared);
        })
    }

    /// Replaces the earlier content with what was held, and returns the file for further writes.
    pub fn commit(&mut self) -> io::Result<&File> {
        match std::mem::replace(&mut self.state, FileState::Ready) {
            FileState::Occupied(clearance) => {
                self.file = Some(clear(self.file.take(), &self.path, clearance)?);
            }
            FileState::Clearing(receiver) => {
                self.file = Some(receiver.recv().map_err(io::Error::other)??);
            }
            FileState::Created | FileState::Ready => {}
        }

        let mut file = self.file.as_ref().ok_or(Errno::BADF)?;
        if let Some(held) = self.held.take() {
            file.write_all(&held)?;
        }
        Ok(file)
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        // The run is failing already, so further errors are not reported.
        match self.state {
            FileState::Clearing(_) => _ = self.commit(),
            FileState::Created if self.path.metadata().is_ok_and(|file| file.len() == 0) => {
                let _ = fs::remove_file(&self.path);
            }
            _ => {}
        }
    }
}

/// Where an earlier recording at `path` is kept.
pub(super) fn old_path(path: &Path) -> PathBuf {
    let mut old = path.as_os_str().to_owned();
    old.push(".old");
    old.into()
}

/// Whether it is a regular file that holds something.
pub(super) fn has_content(file: &fs::Metadata) -> bool {
    file.is_file() && file.len() > 0
}

fn open_for_writing(path: &Path, mode: u32) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create(true).truncate(false).mode(mode);
    options.open(path)
}

/// Opens and locks what is at `path`, and checks that an earlier recording can be renamed.
fn open_recording(path: &Path) -> io::Result<(Option<File>, Option<Clearance>)> {
    let keep_as_old = |file| {
        access(path.with_file_name("."), Access::WRITE_OK)?;
        Ok((file, Some(Clearance::KeepAsOld)))
    };

    let file = match open_for_writing(path, PRIVATE) {
        Ok(file) => file,
        // Another user's recording, as sudo leaves one, can still be renamed.
        Err(_) if path.metadata().is_ok_and(|file| has_content(&file)) => return keep_as_old(None),
        Err(error) => return Err(error),
    };
    if !file.metadata()?.is_file() {
        return Ok((Some(file), None));
    }

    lock(&file)?;
    if file.metadata()?.len() > 0 {
        return keep_as_old(Some(file));
    }
    make_private(&file);
    Ok((Some(file), None))
}

fn make_private(file: &File) {
    // This fails on a file system without modes, and for a file that is not ours.
    let _ = file.set_permissions(Permissions::from_mode(PRIVATE));
}

/// Marks a recording as being written until this process ends, so that no other rotates it away.
///
/// It is a record lock of fcntl(2), which a script's own flock(1) on the file does not disturb.
fn lock(file: &File) -> io::Result<()> {
    match fcntl_lock(file, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::AGAIN | Errno::ACCESS) => Err(io::Error::other(
            "another evstat is recording there; give each one its own -o",
        )),
        // Some file systems have no locks.
        _ => Ok(()),
    }
}

/// Gets the earlier content out of the way, and returns the empty file.
fn clear(earlier: Option<File>, path: &Path, clearance: Clearance) -> io::Result<File> {
    match clearance {
        Clearance::Truncate => {
            let file = earlier.ok_or(Errno::BADF)?;
            file.set_len(0)?;
            Ok(file)
        }
        Clearance::TruncatePrivately => {
            let file = clear(earlier, path, Clearance::Truncate)?;
            make_private(&file);
            Ok(file)
        }
        Clearance::KeepAsOld => {
            // A symbolic link is itself renamed, so the file that it points to stays as it is.
            match fs::rename(path, old_path(path)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }

            let mut options = File::options();
            let file = options
                .write(true)
                .create_new(true)
                .mode(PRIVATE)
                .open(path)?;
            lock(&file)?;
            Ok(file)
        }
    }
}
