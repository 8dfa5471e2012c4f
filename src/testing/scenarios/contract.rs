//! What the pipeline relies on, asked of the simulated kernel and of the real one alike.

use std::io::Write;
use std::os::fd::AsRawFd;
use std::process::Command;
use std::time::Duration;

use super::ms;
use crate::attr::{Attr, PmuType};
use crate::resolve::Generic;
use crate::stream::{Status, Tid};
use crate::sys::{
    CounterFd, Errno, Host, Kernel, Launch, LinuxHost, LinuxKernel, OpenArgs, PidArg, Start, Wake,
};
use crate::testing::scenario::Scenario;
use crate::testing::simulator::World;

fn clock() -> OpenArgs {
    OpenArgs::trial(Generic::TASK_CLOCK.attr().user_only(), None)
}

fn pause(host: &dyn Host) {
    let deadline = host.now() + ms(1);
    assert_eq!(host.wait(Some(deadline), &[]).unwrap(), Wake::Deadline);
    assert!(host.now() >= deadline);
}

fn read(kernel: &dyn Kernel, counter: &CounterFd) -> [u64; 3] {
    let mut words = [0; 3];
    assert_eq!(kernel.read(counter, &mut words), Ok(3));
    words
}

fn a_counter_counts_only_while_it_is_on(kernel: &dyn Kernel, host: &dyn Host) {
    let counter = kernel.open(&clock()).unwrap();
    pause(host);
    assert_eq!(read(kernel, &counter), [0; 3]);
    kernel.set_enabled(&counter, true).unwrap();
    pause(host);
    kernel.set_enabled(&counter, false).unwrap();
    let reading @ [value, enabled, running] = read(kernel, &counter);
    assert!(
        value > 0 && enabled > 0 && running == enabled,
        "{reading:?}"
    );
    pause(host);
    assert_eq!(read(kernel, &counter), reading);
    assert_eq!(
        kernel.set_filter(&counter, "common_pid == 1"),
        Err(Errno::INVAL)
    );
    kernel.close(counter);
}

fn a_group_follows_its_leader_and_is_read_whole(kernel: &dyn Kernel, host: &dyn Host) {
    let leader = kernel
        .open(&OpenArgs {
            read_as_group: true,
            ..clock()
        })
        .unwrap();
    let follower = OpenArgs {
        leader: Some(leader.as_raw_fd()),
        start: Start::Now,
        read_as_group: true,
        ..clock()
    };
    let sibling = kernel
        .open(&OpenArgs {
            attr: Generic::DUMMY.attr().user_only(),
            ..follower
        })
        .unwrap();
    let mut words = [9; 6];
    pause(host);
    assert_eq!(
        (kernel.read(&leader, &mut words), words),
        (Ok(5), [2, 0, 0, 0, 0, 9])
    );
    kernel.set_enabled(&leader, true).unwrap();
    pause(host);
    assert_eq!(kernel.read(&leader, &mut words), Ok(5));
    assert!(matches!(words, [2, (1..), (1..), (1..), 0, 9]), "{words:?}");
    assert_eq!(kernel.read(&leader, &mut words[..4]), Err(Errno::NOSPC));
    for attr in [
        Attr {
            pinned: true,
            ..follower.attr
        },
        Attr {
            inherit: true,
            ..follower.attr
        },
    ] {
        assert_eq!(
            kernel.try_open(&OpenArgs { attr, ..follower }),
            Err(Errno::INVAL)
        );
    }
    kernel.close(sibling);
    kernel.close(leader);
}

fn refusals_have_their_errno(kernel: &dyn Kernel) {
    let unknown = |kind| OpenArgs {
        attr: Attr::new(kind, 0xfff).user_only(),
        ..clock()
    };
    assert_eq!(
        kernel.try_open(&unknown(PmuType::SOFTWARE)),
        Err(Errno::NOENT)
    );
    assert_eq!(
        kernel.try_open(&OpenArgs {
            pid: PidArg::Thread(Tid(i32::MAX)),
            ..clock()
        }),
        Err(Errno::SRCH)
    );
}

fn a_command_is_counted_from_its_exec(kernel: &dyn Kernel, host: &dyn Host) {
    let child = host
        .park(&Launch {
            argv: vec!["false".into()],
            ..Launch::default()
        })
        .unwrap();
    let counter = kernel
        .open(&OpenArgs {
            pid: PidArg::Thread(child),
            start: Start::OnExec,
            ..clock()
        })
        .unwrap();
    pause(host);
    assert_eq!(read(kernel, &counter), [0; 3]);
    host.release().unwrap();
    let wake = host
        .wait(Some(host.now() + Duration::from_secs(600)), &[])
        .unwrap();
    assert!(
        matches!(wake, Wake::ChildEnded(exit) if exit.status == Status::Code(1)),
        "{wake:?}"
    );
    assert!(read(kernel, &counter)[0] > 0);
    kernel.close(counter);
}

fn keeps_the_contract(kernel: &dyn Kernel, host: &dyn Host) {
    a_counter_counts_only_while_it_is_on(kernel, host);
    a_group_follows_its_leader_and_is_read_whole(kernel, host);
    refusals_have_their_errno(kernel);
    a_command_is_counted_from_its_exec(kernel, host);
}

#[test]
fn the_simulator_keeps_it() {
    let scenario = Scenario::small(World::default(), "-n app");
    keeps_the_contract(&scenario.kernel, &scenario.kernel);
}

/// Another test's child, or its thread, could take the signals. So this one starts itself again alone.
#[test]
fn linux_keeps_it() {
    const INNER: &str = "EVSTAT_TEST_IS_ALONE";
    let kernel = LinuxKernel::new();
    if let Err(errno) = kernel.try_open(&clock()) {
        // Past the harness, which hides what a passing test prints.
        return writeln!(
            std::io::stderr(),
            "skipped linux_keeps_it: this host refuses to count: {errno}"
        )
        .unwrap();
    }
    if std::env::var_os(INNER).is_some() {
        return keeps_the_contract(&kernel, &LinuxHost::new().unwrap());
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    let output = again
        .arg("contract::linux_keeps_it")
        .env(INNER, "1")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && printed.contains("1 passed"),
        "{printed}"
    );
}
