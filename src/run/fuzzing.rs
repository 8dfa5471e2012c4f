//! The fuzzer's entry points for what other processes write to a run.

use std::fs::File;
use std::hint::black_box;
use std::io::Write;

use rustix::fs::{CWD, Mode, mkfifoat};

use super::control::Control;
pub use super::marks::fuzzing::marks;

/// The least that a pipe holds, by pipe(7). A longer write could block.
const PIPE_CAPACITY: usize = 4096;

/// Writes `bytes` to the FIFO of a `--control`, and takes the commands from it.
pub fn control(bytes: &[u8]) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("control");
    mkfifoat(CWD, &path, Mode::RWXU).unwrap();
    let control = Control::open(&format!("fifo:{}", path.display())).unwrap();

    let mut fifo = File::options().write(true).open(&path).unwrap();
    let length = bytes.len().min(PIPE_CAPACITY);
    fifo.write_all(&bytes[..length]).unwrap();

    black_box(control.receive().expect("the FIFO is still open"));
}
