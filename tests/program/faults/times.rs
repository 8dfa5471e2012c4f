//! `user_time` and `system_time` of children that still run, and of tasks that are gone.

use super::*;
use crate::needs;
use crate::support::Run;
use crate::support::running::watch;

const TIMES: &str = "--format jsonl -e user_time,system_time";

/// The sum of both times in milliseconds, and whether both are whole.
fn cpu_time(finished: &Finished, region: Option<&str>) -> (u64, bool) {
    let mut rows = finished.objects();
    rows.retain(|row| row["region"].as_str() == region);

    let nanoseconds: u64 = rows.iter().map(|row| row["value"].as_u64().unwrap()).sum();
    (
        nanoseconds / 1_000_000,
        rows.iter().all(|row| row["status"] == "counted"),
    )
}

#[test]
fn a_childs_time_is_booked_when_it_is_spent_and_only_once() {
    needs!(counting, own_process_ids);
    let script = "$W begin a spin 200 end a begin b; $W end b; true";
    let finished = shell(&format!("$E {TIMES} --regions bash -c '{script}'")).succeeds();
    let [(all, is_whole), (working, _), (reaping, _)] =
        [None, Some("a"), Some("b")].map(|region| cpu_time(&finished, region));

    assert!(
        is_whole && (199..350).contains(&all) && working >= 170 && reaping < 100,
        "{finished:?}"
    );
}

#[test]
fn a_process_that_is_reaped_before_it_is_read_makes_its_times_partial() {
    needs!(counting, own_process_ids);

    for option in ["-p", "-t"] {
        let service = Running::service("", "spin 30");
        let live = counting(format!("{TIMES} {option} {}", service.id()).split(' '));
        pause(&live);
        service.finish();
        send(live.id(), Signal::CONT);
        let finished = live.finish();

        assert!(
            finished
                .objects()
                .iter()
                .all(|row| row["status"] == "partial"),
            "{finished:?}"
        );
        assert!(
            finished.stderr.contains("gone before they could be read"),
            "{finished:?}"
        );
    }
}

#[test]
fn an_attached_process_has_the_time_of_a_new_child_and_not_of_an_old_one() {
    needs!(counting, own_process_ids);
    let script = "$W spin 400 say ready wait; $W spin 100 say done wait; true";
    let mut service = Running::start(&mut shell(script));
    service.says("ready");
    let finished = watch(&format!("{TIMES} -p {}", service.id()), &mut [service]);

    assert!(
        (70..300).contains(&cpu_time(&finished, None).0),
        "{finished:?}"
    );
}

#[test]
fn times_that_the_footer_lacks_are_explained() {
    needs!(counting, own_process_ids);
    let script = "($W spin 300 say done; $W sleep 300) > fifo & read -r < fifo";
    let finished = shell(&format!(
        "cd $(mktemp -d); mkfifo fifo; $E {TIMES} --log-fd 1 bash -c '{script}'; rm -r $PWD"
    ))
    .succeeds()
    .merged();

    assert!(
        cpu_time(&finished, None).0 >= 250 && finished.stderr.contains("nobody waited"),
        "{finished:?}"
    );
}
