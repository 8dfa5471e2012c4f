//! Each refusal names its cause and the command that fixes it, and `doctor` agrees with `stat`.

use std::process::Command;

use serde_json::{Value, json};

use crate::needs;
use crate::support::confined::Confined;
use crate::support::{FakeMachine, Run, evstat};

/// The checks of `doctor --json`, whose status must agree with the exit status.
#[track_caller]
fn checks(doctor: &mut Command) -> Value {
    let finished = doctor.finished();
    let report: Value = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
    let status = match report["status"].as_str().unwrap() {
        "blocked" => 2,
        "wrong" => 3,
        _ => 0,
    };

    assert_eq!(
        (finished.status, &report["version"]),
        (status, &json!(1)),
        "{finished:?}"
    );
    report["checks"].clone()
}

#[test]
fn the_advice_names_the_level_that_is_needed() {
    needs!(root, setpriv, user_mode_only_for_users);
    let confined = Confined::new();

    for (options, level) in [
        ("-e cs:k", 1),
        ("-a -e faults:u", 0),
        ("-a -e faults:k", 0),
        ("-C 0 -e faults", 0),
    ] {
        let options = format!("-x, {options} true");
        let refused = confined
            .as_user(&options)
            .is_refused("perf_event_paranoid is 2");
        assert!(
            refused
                .stderr
                .contains(&format!("sudo sysctl kernel.perf_event_paranoid={level}\n")),
            "{refused:?}"
        );
        assert!(
            refused.stderr.contains("sudo setcap cap_perfmon+ep /"),
            "{refused:?}"
        );
        assert!(
            confined.with_perfmon(&options).succeeds().column(0)[0]
                .parse::<u64>()
                .is_ok()
        );
    }
}

#[test]
fn a_forgotten_command_is_pointed_out() {
    needs!(root, setpriv, user_mode_only_for_users);
    let confined = Confined::new();
    confined
        .as_user("-e faults")
        .is_refused("or name a command");

    assert!(
        !confined
            .as_user("-a -e faults")
            .is_refused("paranoid")
            .stderr
            .contains("name a command")
    );
}

#[test]
fn another_users_process_is_named() {
    needs!(root, setpriv, user_mode_only_for_users);
    let (confined, id) = (Confined::new(), std::process::id());
    let options = format!("-e faults:u -p {id} true");
    let refused = confined
        .as_user(&options)
        .is_refused(&format!("process {id} belongs to another user"));

    assert!(
        refused.stderr.contains("sudo") && !refused.stderr.contains("paranoid"),
        "{refused:?}"
    );

    confined.with_perfmon(&options).succeeds();
}

#[test]
fn a_seccomp_filter_is_told_from_the_paranoid_level() {
    let confined = Confined::new();
    let refused = confined
        .under_seccomp("-e faults true")
        .is_refused("a seccomp filter blocks perf_event_open");

    assert!(
        refused.stderr.contains("--cap-add PERFMON") && !refused.stderr.contains("paranoid"),
        "{refused:?}"
    );

    let user_mode = &checks(&mut confined.under_seccomp("doctor --json"))["user_mode"];

    assert_eq!(user_mode["status"], "blocked");
    assert!(
        refused
            .stderr
            .contains(user_mode["fixes"][0].as_str().unwrap())
    );
}

#[test]
fn closed_tracefs_is_explained() {
    needs!(root, setpriv, tracefs_closed_to_users);
    let confined = Confined::new();
    let refused = confined
        .as_user("-e sched:sched_switch true")
        .is_refused("tracefs");

    assert!(
        refused.stderr.contains("mode=750,gid=$(id -g)"),
        "{refused:?}"
    );

    let tracefs = &checks(&mut confined.as_user("doctor --json"))["tracefs"];

    assert!(
        refused
            .stderr
            .contains(tracefs["fixes"][0].as_str().unwrap()),
        "{tracefs}"
    );
}

#[test]
fn a_virtual_machine_without_a_pmu_is_named() {
    needs!(counting, no_core_pmu);
    let machine = FakeMachine::described(
        "cpuid GenuineIntel-6-8F-8\ncpuinfo flags: fpu hypervisor\npackage 0",
    );
    let counted = machine
        .evstat(["-x,", "--log-fd", "1", "-e", "cycles,faults", "true"])
        .succeeds()
        .merged();

    assert_eq!(counted.column(0)[0], "<not supported>");

    let checks = checks(&mut machine.evstat(["doctor", "--json"]));

    for said in [counted.stderr, checks["pmus"].to_string()] {
        assert!(
            said.contains("this virtual machine has no hardware PMU") && said.contains("pmu=on"),
            "{said}"
        );
    }

    assert!(!checks["drivers"].to_string().contains("modprobe"));
}

#[test]
fn a_missing_driver_is_named() {
    let machine = FakeMachine::named("spr");
    let drivers = || checks(&mut machine.evstat(["doctor", "--json"]))["drivers"].clone();

    assert!(!drivers().to_string().contains("intel_uncore"));

    for pmu in std::fs::read_dir(machine.root.path().join("sys/bus/event_source/devices"))
        .unwrap()
        .flatten()
    {
        if pmu.file_name().to_string_lossy().starts_with("uncore_") {
            std::fs::remove_dir_all(pmu.path()).unwrap();
        }
    }
    machine
        .evstat(["-a", "-e", "imc/cas_count_read/", "true"])
        .is_refused("sudo modprobe intel_uncore");

    assert!(
        drivers()["fixes"][0]
            .as_str()
            .unwrap()
            .starts_with("sudo modprobe -a intel_uncore")
    );
}

#[test]
fn doctor_has_stable_keys_counts_known_work_and_leaves_no_mount() {
    needs!(counting);
    let traces = || {
        std::fs::read_to_string("/proc/mounts")
            .unwrap()
            .matches("tracefs")
            .count()
    };
    let (before, checks) = (traces(), checks(&mut evstat(["doctor", "--json"])));

    assert_eq!(traces(), before);

    let names = "cgroups counters cpu_wide descriptors drivers hardware_counts kernel kernel_mode pmus privileges \
                 software_counts tables tracefs user_mode virtualisation watchdog";
    let manual = include_str!("../../docs/permissions.md");

    assert_eq!(checks.as_object().unwrap().len(), names.split(' ').count());

    for name in names.split(' ') {
        assert!(
            checks[name]["summary"].is_string() && checks[name]["fixes"].is_array(),
            "{name}"
        );
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }

    assert_eq!(checks["software_counts"]["status"], "ok");
    assert!(checks["software_counts"]["facts"]["tests"][0]["counted"].as_u64() >= Some(1000));
}

#[test]
fn doctor_finds_what_each_user_may_count() {
    needs!(root, setpriv, user_mode_only_for_users);
    let confined = Confined::new();
    let statuses = |mut doctor: Command| {
        let checks = checks(&mut doctor);
        ["user_mode", "kernel_mode", "cpu_wide"].map(|name| checks[name]["status"].clone())
    };

    assert_eq!(
        statuses(confined.as_user("doctor --json")),
        ["ok", "limited", "limited"]
    );
    assert_eq!(statuses(confined.with_perfmon("doctor --json")), ["ok"; 3]);
    assert!(
        confined
            .as_user("doctor")
            .finished()
            .stdout
            .contains("-> sudo sysctl kernel.perf_event_paranoid=0\n")
    );
}

#[test]
fn doctor_reads_the_machine_that_it_is_pointed_at() {
    let machine = FakeMachine::named("adl");
    machine.write("proc/sys/kernel/osrelease", "9.9\u{1b}[2J");
    machine.write("proc/sys/kernel/nmi_watchdog", "1");
    let checks = checks(
        machine
            .evstat(["doctor", "--json"])
            .env("EVSTAT_PMU_EVENTS", "/nonexistent"),
    );

    assert_eq!(
        checks["pmus"]["facts"]["core"],
        json!(["cpu_atom", "cpu_core"])
    );
    assert!(
        checks["watchdog"]["fixes"][0]
            .as_str()
            .unwrap()
            .contains("kernel.nmi_watchdog=0")
    );
    assert!(
        checks["tables"]["summary"]
            .as_str()
            .unwrap()
            .contains("EVSTAT_PMU_EVENTS")
    );
    assert!(
        machine
            .evstat(["doctor"])
            .finished()
            .stdout
            .contains("Linux 9.9\\u{1b}[2J")
    );
}

#[test]
fn the_self_test_counts_a_workload_for_any_user_and_names_no_host() {
    needs!(root, setpriv, user_mode_only_for_users);
    let confined = Confined::new();
    let checks = checks(&mut confined.as_user("doctor --self-test --json"));

    assert_eq!(checks["page_faults"]["status"], "ok");
    assert_eq!(checks["memory_traffic"]["status"], "skipped");

    let mut renamed = Command::new("unshare");
    let script = r#"hostname secret-host && exec "$0" doctor --self-test"#;
    renamed.args(["--uts", "sh", "-c", script, env!("CARGO_BIN_EXE_evstat")]);
    let report = renamed.succeeds().stdout;

    assert!(report.contains("page faults") && !report.contains("secret-host"));
}

#[test]
fn the_self_test_claims_nothing_that_it_could_not_count() {
    let forbidden = Confined::new()
        .under_seccomp("doctor --self-test")
        .finished();
    assert!(forbidden.stdout.ends_with("Nothing can be counted.\n"));

    needs!(counting);
    let machine = FakeMachine::described("cpuid GenuineIntel-6-8F-8\npackage 0");
    let report = machine.evstat(["doctor", "--self-test"]).succeeds().stdout;
    assert!(report.ends_with("No hardware counter could be tested.\n"));
}

#[test]
fn a_users_context_switches_leave_out_the_stops_for_the_tracer() {
    needs!(root, setpriv, user_mode_only_for_users);
    const CHILDREN: u64 = 100;

    let confined = Confined::new();
    let script = format!("for i in $(seq {CHILDREN}); do /bin/true; done");
    let fewest_switches = |events: &str| {
        let switches = |_| {
            let mut command = confined.as_user(&format!("-x, -e {events} -- sh -c"));
            command.arg(&script).succeeds().column(0)[0]
                .parse::<u64>()
                .unwrap()
        };
        (0..3).map(switches).min().unwrap()
    };

    // Each child causes five stops. Preemption by the tracer adds some switches that are no stops.
    let (alone, traced) = (fewest_switches("cs"), fewest_switches("cs,peak_memory"));
    assert!(
        (CHILDREN..alone + 4 * CHILDREN).contains(&traced),
        "{traced} against {alone}"
    );
}
