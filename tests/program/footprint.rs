//! What evstat asks of the system, where that is deterministic: the files that it opens at start-up.

use std::process::Command;

use crate::needs;
use crate::support::{FakeMachine, Run, evstat};

/// The paths that `command` itself opens or tries to, but for those of the dynamic loader.
fn opened(command: &Command) -> Vec<String> {
    let mut traced = Command::new("strace");
    traced
        .args(["-qq", "-e", "trace=open,openat,openat2"])
        .arg(command.get_program())
        .args(command.get_args());
    traced.env_clear().env("PATH", "/usr/bin:/bin").envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let trace = traced.succeeds().stderr;
    let paths = trace
        .lines()
        .filter(|line| line.starts_with("open"))
        .filter_map(|line| line.split('"').nth(1));
    paths
        .filter(|path| !path.contains(".so") && *path != "/proc/self/maps")
        .map(str::to_owned)
        .collect()
}

/// The records of a command's execs, which show set-uid programs, take a ring buffer on each CPU.
#[test]
fn software_events_need_only_the_list_of_cpus() {
    needs!(root, strace);
    assert_eq!(
        opened(&evstat(["-e", "cs,task-clock", "true"])),
        ["/sys/devices/system/cpu/online"]
    );
}

#[test]
fn a_big_machine_costs_only_the_files_of_the_pmus_that_are_named() {
    needs!(strace);
    let machine = FakeMachine::described(
        "package 0 1\npackage 2 3\npmu cpu 4\npmu uncore_cha_{0..479} 100\ncpumask 0,2\n\
         pmu uncore_imc_{0..7} 20\ncpumask 0,2\nformat event=config:0-7 umask=config:8-15 inv=config:23\n\
         event cas_count_read event=5,umask=0xcf scale=0.5 unit=MiB\nevent cas_count_write event=5,umask=0xf0",
    );
    let paths =
        opened(&machine.evstat(["explain", "-e", "imc*/cas_count_read/", "-a", "-I", "1000"]));
    let unneeded = ["uncore_cha", "cas_count_write", "format/inv", "topology"];
    assert!(
        !paths
            .iter()
            .any(|path| unneeded.iter().any(|part| path.contains(part))),
        "{paths:#?}"
    );
    assert!(paths.len() <= 8 * 10 + 4, "{paths:#?}");
}
