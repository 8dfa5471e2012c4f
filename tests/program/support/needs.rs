//! What a test needs of the host. These ask the host and not evstat, so a broken evstat fails.

use std::io::Write;
use std::path::Path;

/// When this variable is set, as it is in CI, a test that would be skipped fails instead.
const NO_SKIPS_VARIABLE: &str = "EVSTAT_TEST_NO_SKIPS";

/// The needs that even a fully equipped host may lack, each with the reason.
const SKIPS_ALLOWED_IN_CI: [(&str, &str); 4] = [
    ("no_core_pmu", "the host has a hardware PMU"),
    ("x86_breakpoints", "the host is not x86-64"),
    ("own_process_ids", "the tests run in a PID namespace"),
    (
        "user_mode_only_for_users",
        "perf_event_paranoid is not 2, and the tests leave it alone",
    ),
];

/// Skips the rest of the test unless the host has all that it needs. Each need is a function of
/// this module.
#[macro_export]
macro_rules! needs {
    ($($need:ident),+) => {$(
        if !$crate::support::needs::$need() {
            $crate::support::needs::skip(stringify!($need));
            return;
        }
    )+};
}

/// Logs that the present test is skipped, for `tests/skipped.rs` to report at the end.
///
/// # Panics
/// In CI, unless `need` is one that may be lacking there.
pub fn skip(need: &str) {
    let allowed = SKIPS_ALLOWED_IN_CI.iter().find(|(name, _)| *name == need);
    let reason = match allowed {
        Some((_, reason)) => reason.to_string(),
        None => format!("the host lacks `{need}`"),
    };
    assert!(
        allowed.is_some() || std::env::var_os(NO_SKIPS_VARIABLE).is_none(),
        "{reason}, and {NO_SKIPS_VARIABLE} forbids skipping"
    );

    // The parent is cargo, which also runs the report. One write keeps the line whole.
    let cargo = std::os::unix::process::parent_id();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("skipped-{cargo}"));
    let mut log = std::fs::File::options()
        .append(true)
        .create(true)
        .open(path)
        .unwrap();

    let thread = std::thread::current();
    let line = format!("{reason}\t{}\n", thread.name().unwrap_or_default());
    log.write_all(line.as_bytes()).unwrap();
}

fn read(path: &str) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

fn paranoia() -> Option<i32> {
    read("/proc/sys/kernel/perf_event_paranoid")
        .trim()
        .parse()
        .ok()
}

/// With the capabilities that root lacks in most containers.
pub fn root() -> bool {
    const SYS_ADMIN: u64 = 1 << 21;
    let status = read("/proc/self/status");
    let held = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
    held.is_some_and(|held| held & SYS_ADMIN != 0) && paranoia().is_some()
}

/// At least our own tasks, in user mode.
pub fn counting() -> bool {
    root()
        || (paranoia().is_some_and(|level| level <= 2)
            && !read("/proc/self/status").contains("Seccomp:\t2"))
}

pub fn tracepoints() -> bool {
    root()
        && read("/proc/filesystems").contains("tracefs")
        && read("/proc/kallsyms").contains("perf_syscall_enter")
}

pub fn mounted_tracefs() -> bool {
    std::path::Path::new("/sys/kernel/tracing/events").exists()
}

/// A shell starts a background job with SIGINT ignored, and every command would inherit that.
pub fn interrupts() -> bool {
    const SIGINT_AND_SIGQUIT: u64 = 0b110;
    let status = read("/proc/self/status");
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|ignored| ignored & SIGINT_AND_SIGQUIT == 0)
}

pub fn two_cpus() -> bool {
    super::running::usable_cpus().len() > 1
}

pub fn cgroups() -> bool {
    let writable = |path| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok();
    root() && super::running::cgroup_root().is_some_and(writable)
}

/// Only there does a cgroup say whether anything has run in it.
pub fn cgroups_of_version_2() -> bool {
    cgroups()
        && super::running::cgroup_root()
            .is_some_and(|root| root.join("cgroup.controllers").exists())
}

/// A tracepoint's filter knows a process by its id in the first namespace.
pub fn own_process_ids() -> bool {
    std::fs::read_link("/proc/self/ns/pid").is_ok_and(|link| link.as_os_str() == "pid:[4026531836]")
}

pub fn user_mode_only_for_users() -> bool {
    paranoia() == Some(2)
}

/// Other processors report a watched address in other ways.
pub fn x86_breakpoints() -> bool {
    cfg!(target_arch = "x86_64")
        && !read("/sys/bus/event_source/devices/breakpoint/type").is_empty()
}

/// Debian's package `locales`.
pub fn locale_sources() -> bool {
    !read("/usr/share/i18n/locales/de_DE").is_empty()
}

pub fn strace() -> bool {
    std::process::Command::new("strace")
        .args(["-o", "/dev/null", "true"])
        .status()
        .is_ok_and(|status| status.success())
}

pub fn tmux() -> bool {
    std::process::Command::new("tmux")
        .arg("-V")
        .output()
        .is_ok()
}

pub fn uprobes() -> bool {
    root() && std::path::Path::new("/sys/kernel/tracing/uprobe_events").exists()
}

pub fn many_descriptors() -> bool {
    rustix::process::getrlimit(rustix::process::Resource::Nofile)
        .maximum
        .is_none_or(|limit| limit > 10_000)
}

fn runs(program: &str) -> bool {
    std::process::Command::new(program)
        .arg("--version")
        .output()
        .is_ok_and(|output| output.status.success())
}

pub fn bash() -> bool {
    runs("bash")
}

pub fn zsh() -> bool {
    runs("zsh")
}

pub fn fish() -> bool {
    runs("fish")
}

/// Debian's `openmpi-bin`.
pub fn open_mpi() -> bool {
    runs("mpirun.openmpi")
}

/// Debian's package of that name, which has promtool too.
pub fn prometheus() -> bool {
    runs("prometheus") && runs("promtool")
}

/// One that knows `CAP_PERFMON`.
pub fn setpriv() -> bool {
    let listed = std::process::Command::new("setpriv")
        .arg("--list-caps")
        .output();
    listed.is_ok_and(|listed| String::from_utf8_lossy(&listed.stdout).contains("perfmon"))
}

pub fn tracefs_closed_to_users() -> bool {
    use std::os::unix::fs::MetadataExt;
    const READABLE_BY_OTHERS: u32 = 0o004;
    let id = std::fs::metadata("/sys/kernel/tracing/events/sched/sched_switch/id");
    !id.is_ok_and(|id| id.mode() & READABLE_BY_OTHERS != 0)
}

pub fn no_core_pmu() -> bool {
    let mut pmus = std::fs::read_dir("/sys/bus/event_source/devices")
        .into_iter()
        .flatten()
        .flatten();
    !pmus.any(|pmu| pmu.file_name() == "cpu" || pmu.path().join("cpus").exists())
}

/// The temporary directory honours the set-uid bit.
pub fn set_uid() -> bool {
    let flags = rustix::fs::statvfs(std::env::temp_dir()).unwrap().f_flag;
    !flags.contains(rustix::fs::StatVfsMountFlags::NOSUID)
        && !read("/proc/self/status").contains("NoNewPrivs:\t1")
}

pub fn pid_namespaces() -> bool {
    let status = std::process::Command::new("unshare")
        .args(["--pid", "--fork", "--mount-proc", "true"])
        .status();
    status.is_ok_and(|status| status.success())
}

/// A kernel with `CONFIG_IA32_EMULATION`.
pub fn x86_32_bit_programs() -> bool {
    Path::new("/proc/sys/abi/vsyscall32").exists()
}
