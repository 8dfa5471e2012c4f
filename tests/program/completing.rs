//! Completion, as the binary answers it and as real shells show it, and the man pages.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::support::{EVSTAT, FakeMachine, Run, evstat};

fn machine() -> FakeMachine {
    let machine = FakeMachine::named("spr");
    machine.write("sys/kernel/tracing/events/sched/sched_switch/id", "1");
    machine.write("work/only-file.txt", "");
    machine
}

/// What is typed before the tab key, and what the line then starts with.
const LINES: [(&str, &str); 14] = [
    ("evstat --per-soc", "evstat --per-socket"),
    ("evstat stat report --inp", "evstat stat report --input"),
    ("evstat tables ins", "evstat tables install"),
    ("evstat list metricg", "evstat list metricgroup"),
    ("evstat --grouping=ti", "evstat --grouping=tight"),
    ("evstat -e sched:sched_swi", "evstat -e sched:sched_switch"),
    ("evstat --event=cs,sched:sched_swi", "evstat --event=cs,sched:sched_switch"),
    ("evstat -ae '{cs,task-c", "evstat -ae '{cs,task-clock"),
    ("evstat -e cpu/event=1,uma", "evstat -e cpu/event=1,umask="),
    ("evstat -e imc/cas_count_r", "evstat -e imc/cas_count_read/"),
    ("evstat -M Summary,insn_per_c", "evstat -M Summary,insn_per_cycle"),
    ("evstat -e cs:u -o only-f", "evstat -e cs:u -o only-file.txt"),
    ("evstat -e cs:u sha256s", "evstat -e cs:u sha256sum"),
    ("evstat -r 2 -- cat only-f", "evstat -r 2 -- cat only-file.txt"),
];

#[test]
fn the_binary_says_what_a_word_can_become() {
    let machine = machine();
    for (line, expected) in [
        ("-e task-c", "words task-clock"),
        ("-ecs,TASK-c", "words -ecs,task-clock"),
        ("-e cpu/event=1,umask=2/,sche", "words cpu/event=1,umask=2/,sched:"),
        ("-e cycles:", "words cycles:k cycles:u"),
        ("list --unit uncore_imc_1", "words uncore_imc_1"),
        ("--format ", "words csv jsonl"),
        ("-o ", "files"),
        ("-r ", "words"),
        ("expl", "command 1 explain"),
        ("-a expl", "command 2"),
        ("stat -e cs -- ls -e task-c", "command 5"),
        ("compare ls l", "command 3"),
        ("-e é", "words"),
    ] {
        let answer = machine.evstat(["--complete"]).args(line.split(' ')).succeeds().stdout;
        let words = Vec::from_iter(answer.lines().map(|line| line.split('\t').next().unwrap()));
        assert_eq!(words.join(" "), expected, "{line}");
    }
}

/// A shell in a terminal of its own.
struct Terminal(FakeMachine);

impl Terminal {
    fn tmux(&self, words: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        let variables = self.0.evstat([""; 0]);
        tmux.envs(variables.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let folder = Path::new(EVSTAT).parent().unwrap().display();
        let root = self.0.root.path();
        tmux.env("PATH", format!("{folder}:/usr/bin:/bin")).env("HOME", root).env("SHELL", "/bin/sh");
        tmux.env_remove("XDG_CONFIG_HOME").env("XDG_DATA_HOME", root).current_dir(root.join("work"));
        tmux.args(["-f", "/dev/null", "-S"]).arg(root.join("socket")).args(words).finished().stdout
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        let screen = || self.tmux(&["capture-pane", "-p"]);
        let appears = (0..3000).any(|_| {
            std::thread::sleep(Duration::from_millis(20));
            screen().contains(text)
        });
        assert!(appears, "wanted `{text}`:\n{}", screen());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

fn completes_in(shell: &str, script: &str, start: &str) {
    let is_installed = |program: &str| Path::new("/usr/bin").join(program).exists();
    if !is_installed("tmux") || !is_installed(shell) {
        let _ = writeln!(std::io::stderr(), "skipped completion in {shell}: this host lacks it or tmux");
        return;
    }
    let terminal = Terminal(machine());
    terminal.0.write(script, &evstat(["--generate", shell]).succeeds().stdout);
    terminal.0.write("bashrc", "source ~/evstat.bash; PS1='ready> '");
    terminal
        .0
        .write(".zshrc", "fpath=(~/zsh $fpath); autoload compinit; compinit -uD; bindkey -e; PS1='ready> '");
    let config = "function fish_prompt; echo 'ready> '; end; set fish_autosuggestion_enabled 0";
    terminal.0.write(".config/fish/config.fish", config);
    // Without this folder, fish starts to read every man page in the background.
    terminal.0.write("fish/generated_completions/none", "");
    terminal.tmux(&["new-session", "-d", "-x", "120", start]);
    terminal.wait_for("ready>");
    for (typed, completed) in LINES {
        terminal.tmux(&["send-keys", "C-u", typed, "Tab"]);
        terminal.wait_for(&format!("ready> {completed}"));
    }
}

#[test]
fn bash_completes() {
    completes_in("bash", "evstat.bash", "bash --rcfile ~/bashrc");
}

#[test]
fn zsh_completes() {
    completes_in("zsh", "zsh/_evstat", "zsh -d");
}

#[test]
fn fish_completes() {
    completes_in("fish", ".config/fish/completions/evstat.fish", "fish");
}

#[test]
fn each_command_has_a_man_page_with_every_option_of_its_help() {
    let folder = tempfile::tempdir().unwrap();
    evstat(["--generate", "man"]).arg(folder.path()).succeeds();
    let pages = Vec::from_iter(folder.path().read_dir().unwrap().map(|page| page.unwrap().path()));
    assert!(pages.contains(&folder.path().join("evstat-stat-report.1")));
    for path in pages {
        let page = std::fs::read_to_string(&path).unwrap().replace(r"\-", "-");
        let words = path.file_stem().unwrap().to_str().unwrap().split('-').skip(1);
        let help = evstat(words.chain(["--help"])).succeeds().stdout;
        let (_, options) = help.split_once("Usage:").unwrap();
        let words = options.split(|c: char| !c.is_ascii_lowercase() && c != '-');
        for option in words.filter(|word| word.starts_with("--")) {
            assert!(page.contains(option), "{} lacks {option}", path.display());
        }
    }
}
