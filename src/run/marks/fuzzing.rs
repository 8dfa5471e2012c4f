//! The fuzzer's entry point for the lines of `--regions`.

use std::hint::black_box;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::connection::MarkConnection;
use super::parse::MarkProblems;
use crate::stream::Tid;

/// Well below the size of a socket's buffer, so that the write cannot block.
const MAX_LENGTH: usize = 16 << 10;

/// Sends `bytes` over a socket pair, and checks that every line arrives exactly once.
pub fn marks(bytes: &[u8]) {
    let bytes = &bytes[..bytes.len().min(MAX_LENGTH)];
    let (ours, mut theirs) = UnixStream::pair().unwrap();
    theirs.write_all(bytes).unwrap();
    drop(theirs);

    let mut connection = MarkConnection::new(ours, Some(Tid(7))).unwrap();
    let mut lines = Vec::new();
    while connection.descriptor().is_some() {
        lines.extend(connection.receive(Duration::ZERO));
    }
    let sent = bytes.split_inclusive(|&byte| byte == b'\n');
    assert_eq!(lines.len(), sent.count());

    let mut problems = MarkProblems::default();
    for line in lines {
        black_box(problems.parse(&line, connection.peer));
    }
    black_box(problems.into_notes(0));
}
