//! Threads beside the event loop.

use std::io;

use super::sigmask::SignalSet;

/// Starts a detached thread that has every signal blocked, so that the handler never runs on it.
///
/// It may be started before or after the command is forked: the child takes no lock before its exec.
pub fn spawn_thread(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let builder = std::thread::Builder::new().name(name.to_owned());
    // A new thread inherits the mask of the one that creates it: see pthread_create(3).
    SignalSet::all().blocked_during(|| builder.spawn(body).map(drop))
}
