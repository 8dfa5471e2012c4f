//! A real terminal for tests: an interactive shell in a tmux server of its own.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::{EVSTAT, Run, WORK};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Tmux {
    socket: String,
    folder: tempfile::TempDir,
}

impl Tmux {
    /// Its shell has `evstat` on its path and the workload in `$WORK`. It edits no lines, so it
    /// never puts the terminal's modes right by itself.
    pub fn start() -> Self {
        static SERVERS: AtomicUsize = AtomicUsize::new(0);
        let socket = format!(
            "evstat-{}-{}",
            std::process::id(),
            SERVERS.fetch_add(1, Ordering::Relaxed)
        );
        let tmux = Self {
            socket,
            folder: tempfile::tempdir().unwrap(),
        };
        let path = format!(
            "PATH={}:/usr/bin:/bin",
            Path::new(EVSTAT).parent().unwrap().display()
        );
        let session = ["new-session", "-d", "-x", "100", "-y", "24"];
        let shell = [
            "env",
            "-i",
            &path,
            &format!("WORK={}", *WORK),
            "TERM=screen",
            "PS1=$ ",
            "sh",
            "-i",
        ];
        tmux.run(&[&session[..], &shell].concat());
        tmux.wait_for("$");
        tmux
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new("tmux");
        command
            .args(["-u", "-f", "/dev/null", "-L", &self.socket])
            .args(words)
            .current_dir(&self.folder);
        command.env("TMUX_TMPDIR", self.folder()).env_remove("TMUX");
        command
    }

    pub fn run(&self, words: &[&str]) -> String {
        self.command(words).succeeds().stdout
    }

    pub fn enter(&self, line: &str) {
        self.run(&["send-keys", "-l", line]);
        self.press("Enter");
    }

    /// A key as tmux names it: `q`, `Space`, `C-c`.
    pub fn press(&self, key: &str) {
        self.run(&["send-keys", key]);
    }

    pub fn resize(&self, columns: usize, lines: usize) {
        self.run(&[
            "resize-window",
            "-x",
            &columns.to_string(),
            "-y",
            &lines.to_string(),
        ]);
    }

    pub fn screen(&self) -> String {
        self.run(&["capture-pane", "-p"])
    }

    /// Returns the screen that was as wanted.
    #[track_caller]
    pub fn wait_until(&self, wanted: impl Fn(&str) -> bool) -> String {
        let mut screen = String::new();
        let came = eventually(|| {
            screen = self.screen();
            wanted(&screen)
        });
        assert!(came, "the screen stayed:\n{screen}");
        screen
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(|screen| screen.contains(text))
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        let _ = self.command(&["kill-server"]).output();
    }
}

/// False if it never came to hold.
pub fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}
