//! Completion, as the binary answers it and as real shells show it, and the man pages.

use crate::needs;
use crate::support::tmux::Tmux;
use crate::support::{FakeMachine, Run, evstat};

fn machine() -> FakeMachine {
    let machine = FakeMachine::named("spr");
    machine.write("sys/kernel/tracing/events/sched/sched_switch/id", "1");
    machine.write("work/only-file.txt", "");
    machine.write("proc/4711/comm", "postgres");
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
    (
        "evstat --event=cs,sched:sched_swi",
        "evstat --event=cs,sched:sched_switch",
    ),
    ("evstat -ae '{cs,task-c", "evstat -ae '{cs,task-clock"),
    ("evstat -e cpu/event=1,uma", "evstat -e cpu/event=1,umask="),
    ("evstat -e imc/cas_count_r", "evstat -e imc/cas_count_read/"),
    (
        "evstat -M Summary,insn_per_c",
        "evstat -M Summary,insn_per_cycle",
    ),
    (
        "evstat -e cs:u -o only-f",
        "evstat -e cs:u -o only-file.txt",
    ),
    ("evstat -e cs:u sha256s", "evstat -e cs:u sha256sum"),
    (
        "evstat -r 2 -- cat only-f",
        "evstat -r 2 -- cat only-file.txt",
    ),
];

#[test]
fn the_binary_says_what_a_word_can_become() {
    let machine = machine();

    for (line, expected) in [
        ("-e task-c", "words task-clock"),
        ("-ecs,TASK-c", "words -ecs,task-clock"),
        (
            "-e cpu/event=1,umask=2/,sche",
            "words cpu/event=1,umask=2/,sched:",
        ),
        ("-e cycles:", "words cycles:k cycles:u"),
        ("list --unit uncore_imc_1", "words uncore_imc_1"),
        ("--format ", "words csv jsonl"),
        ("-o ", "files"),
        ("-r ", "words"),
        ("", "words compare doctor explain list serve stat tables"),
        ("--gen", "words --generate"),
        ("--generate z", "words zsh"),
        ("--comm post", "words postgres"),
        ("-p 1,47", "words 1,4711"),
        ("expl", "command 1 explain"),
        ("-a expl", "command 2"),
        ("stat -e cs -- ls -e task-c", "command 5"),
        ("compare ls l", "command 3"),
        ("stat -x, report --inp", "words --input"),
        ("-e uprobe:/c", "words"),
        ("-e mem:0x10/8,task-c", "words mem:0x10/8,task-clock"),
        ("-e é", "words"),
    ] {
        let answer = machine
            .evstat(["--complete"])
            .args(line.split(' '))
            .succeeds()
            .stdout;
        let words: Vec<_> = answer
            .lines()
            .map(|line| line.split('\t').next().unwrap())
            .collect();
        assert_eq!(words.join(" "), expected, "{line}");
    }
}

fn completes_in(shell: &str, script: &str, start: &str) {
    let machine = machine();
    machine.write(script, &evstat(["--generate", shell]).succeeds().stdout);
    machine.write("bashrc", "source ~/evstat.bash; PS1='ready> '");
    machine.write(
        ".zshrc",
        "fpath=(~/zsh $fpath); autoload compinit; compinit -uD; bindkey -e; PS1='ready> '",
    );
    let config = "function fish_prompt; echo 'ready> '; end; set fish_autosuggestion_enabled 0";
    machine.write(".config/fish/config.fish", config);
    // Without this directory, fish starts to read every man page in the background.
    machine.write(".local/share/fish/generated_completions/none", "");
    let (tmux, root, cpuid) = (Tmux::start(), machine.root.path().display(), &machine.cpuid);
    tmux.enter(&format!(
        "HOME='{root}'; export HOME SYSFS_PATH=~/sys PROCFS_PATH=~/proc PERF_CPUID={cpuid}"
    ));
    tmux.enter(&format!("cd ~/work; exec {start}"));
    tmux.wait_for("ready>");

    for (typed, completed) in LINES {
        tmux.run(&["send-keys", "C-u", typed, "Tab"]);
        tmux.wait_for(&format!("ready> {completed}"));
    }
}

#[test]
fn bash_completes() {
    needs!(tmux, bash);
    completes_in("bash", "evstat.bash", "bash --rcfile ~/bashrc");
}

#[test]
fn zsh_completes() {
    needs!(tmux, zsh);
    completes_in("zsh", "zsh/_evstat", "zsh -d");
}

#[test]
fn fish_completes() {
    needs!(tmux, fish);
    completes_in("fish", ".config/fish/completions/evstat.fish", "fish");
}

#[test]
fn each_command_has_a_man_page_with_every_option_of_its_help() {
    let directory = tempfile::tempdir().unwrap();
    evstat(["--generate", "man"])
        .arg(directory.path())
        .succeeds();
    let pages: Vec<_> = directory
        .path()
        .read_dir()
        .unwrap()
        .map(|page| page.unwrap().path())
        .collect();

    assert!(pages.contains(&directory.path().join("evstat-stat-report.1")));

    for path in pages {
        let page = std::fs::read_to_string(&path).unwrap().replace(r"\-", "-");
        let words = path
            .file_stem()
            .unwrap()
            .to_str()
            .unwrap()
            .split('-')
            .skip(1);
        let help = evstat(words.chain(["--help"])).succeeds().stdout;
        let (_, options) = help.split_once("Usage:").unwrap();
        let words = options.split(|c: char| !c.is_ascii_lowercase() && c != '-');
        for option in words.filter(|word| word.starts_with("--")) {
            assert!(page.contains(option), "{} lacks {option}", path.display());
        }
    }
}
