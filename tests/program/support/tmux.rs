//! A real terminal for tests: an interactive shell in a tmux server of its own.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::{EVSTAT, Run, WORK};

/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A tmux server with one window of 100 columns and 24 lines.
pub struct Tmux {
    socket: String,
    directory: tempfile::TempDir,
}

impl Tmux {
    /// Starts a shell that has `evstat` on its path and the workload in `$WORK`.
    ///
    /// The shell has no line editor, so it never resets the terminal's modes by itself.
    pub fn start() -> Self {
        static SERVERS: AtomicUsize = AtomicUsize::new(0);
        let socket = format!(
            "evstat-{}-{}",
            std::process::id(),
            SERVERS.fetch_add(1, Ordering::Relaxed)
        );
        let tmux = Self {
            socket,
            directory: tempfile::tempdir().unwrap(),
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

    /// The shell's working directory.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new("tmux");
        command
            .args(["-u", "-f", "/dev/null", "-L", &self.socket])
            .args(words)
            .current_dir(&self.directory);
        command
            .env("TMUX_TMPDIR", self.directory())
            .env_remove("TMUX");
        command
    }

    /// Runs a tmux command, and returns its output.
    pub fn run(&self, words: &[&str]) -> String {
        self.command(words).succeeds().stdout
    }

    /// Types a line into the window.
    pub fn enter(&self, line: &str) {
        self.run(&["send-keys", "-l", line]);
        self.press("Enter");
    }

    /// Presses a key, as tmux names it: `q`, `Space`, `C-c`.
    pub fn press(&self, key: &str) {
        self.run(&["send-keys", key]);
    }

    /// Resizes the window.
    pub fn resize(&self, columns: usize, lines: usize) {
        self.run(&[
            "resize-window",
            "-x",
            &columns.to_string(),
            "-y",
            &lines.to_string(),
        ]);
    }

    /// Runs `body` while the server is stopped, so that nobody reads the terminal.
    pub fn while_not_reading<T>(&self, body: impl FnOnce() -> T) -> T {
        struct ContinueOnDrop(Pid);

        impl Drop for ContinueOnDrop {
            fn drop(&mut self) {
                let _ = kill_process(self.0, Signal::CONT);
            }
        }

        let server = self.run(&["display", "-p", "#{pid}"]);
        let server = ContinueOnDrop(Pid::from_raw(server.trim().parse().unwrap()).unwrap());
        kill_process(server.0, Signal::STOP).unwrap();
        body()
    }

    /// The text that the window shows.
    pub fn screen(&self) -> String {
        self.run(&["capture-pane", "-p"])
    }

    /// Waits for a screen that satisfies `wanted`, and returns it.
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

    /// Waits for a screen that holds `text`, and returns it.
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

/// Waits until `holds` returns true. Returns false after a timeout.
pub fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > TIMEOUT {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}
