//! However evstat ends, it undoes what it changed on the machine.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::needs;
use crate::support::running::Running;
use crate::support::tmux::eventually;
use crate::support::{FakeMachine, Run, WORK, count};

/// Some of the signals that end a process without a report and without a core dump.
fn fatal_signals() -> [i32; 5] {
    [
        libc::SIGUSR1,
        libc::SIGUSR2,
        libc::SIGALRM,
        libc::SIGPROF,
        libc::SIGRTMAX(),
    ]
}

fn send(signal: i32, process: u32) {
    let script = format!("kill -{signal} {process}");
    Command::new("sh").args(["-c", &script]).succeeds();
}

/// A machine whose `freeze_on_smi` is 0, and the path of that file.
fn machine_with_freeze_on_smi() -> (FakeMachine, PathBuf) {
    const SETTING: &str = "sys/bus/event_source/devices/cpu/freeze_on_smi";

    let machine = FakeMachine::named("spr");
    machine.write(SETTING, "0");
    let path = machine.root.path().join(SETTING);
    (machine, path)
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap().trim().to_owned()
}

#[test]
fn a_fatal_signal_restores_freeze_on_smi() {
    needs!(root);

    let (machine, setting) = machine_with_freeze_on_smi();
    for signal in fatal_signals() {
        let mut evstat = Running::start(&mut machine.evstat([
            "--smi-cost",
            &WORK,
            "say",
            "on",
            "sleep",
            "600000",
        ]));
        evstat.says("on");
        assert_eq!(read(&setting), "1");

        send(signal, evstat.id());

        assert_eq!(evstat.finish().status, 128 + signal);
        assert_eq!(read(&setting), "0", "signal {signal}");
    }
}

#[test]
fn sigterm_restores_freeze_on_smi_though_nobody_reads_the_report() {
    needs!(root);

    // With -I it blocks before the signal comes, and without it after.
    for options in [&["--smi-cost", "-I", "1"][..], &["--smi-cost"]] {
        let (machine, setting) = machine_with_freeze_on_smi();
        let (_reader, mut writer) = std::io::pipe().unwrap();
        let capacity = rustix::pipe::fcntl_getpipe_size(&writer).unwrap();
        writer.write_all(&vec![b'\n'; capacity]).unwrap();

        let mut command = machine.evstat(options);
        command
            .args(["sleep", "600"])
            .stdout(Stdio::null())
            .stderr(writer);
        let mut evstat = command.spawn().unwrap();
        assert!(eventually(|| read(&setting) == "1"));
        std::thread::sleep(std::time::Duration::from_millis(200));

        send(libc::SIGTERM, evstat.id());

        let has_ended = eventually(|| evstat.try_wait().unwrap().is_some());
        let _ = evstat.kill();
        evstat.wait().unwrap();
        assert!(has_ended, "{options:?}");
        assert_eq!(read(&setting), "0", "{options:?}");
    }
}

#[test]
fn a_fatal_signal_removes_the_probes() {
    needs!(uprobes);

    let options = format!("-e uprobe:{0}:probed,uprobe:{0}:main", *WORK);
    for signal in fatal_signals() {
        let mut evstat = Running::start(&mut count(&options, "say on sleep 600000"));
        evstat.says("on");
        let group = format!("evstat_{}", evstat.id());
        let probes = || {
            let listed = std::fs::read_to_string("/sys/kernel/tracing/uprobe_events").unwrap();
            listed.matches(&group).count()
        };
        assert_eq!(probes(), 2);

        send(signal, evstat.id());

        assert_eq!(evstat.finish().status, 128 + signal);
        assert_eq!(probes(), 0, "signal {signal}");
    }
}

#[test]
fn the_command_inherits_none_of_the_handlers_that_guard_a_change() {
    needs!(root);

    let (machine, _) = machine_with_freeze_on_smi();
    let show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"];

    let alone = Command::new(show[0]).args(&show[1..]).succeeds();
    let counted = machine.evstat(["--smi-cost"]).args(show).succeeds();

    assert_eq!(counted.stdout, alone.stdout);
}
