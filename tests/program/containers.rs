//! Trees of cgroups as container runtimes make them, under `stat` and `serve`.

use std::collections::BTreeMap;

use crate::needs;
use crate::support::cgroup_tree::CgroupTree;
use crate::support::confined::Confined;
use crate::support::running::Running;
use crate::support::server::{SERVE, Server, TOTAL, assert_passes_promtool, eventually, value};
use crate::support::{CALL_A, Run, count};

/// Counts the calls that `work` makes in `tree`. Each row is given as `CGROUP VALUE STATUS`.
fn rows(tree: &CgroupTree, options: &str, work: impl FnOnce()) -> Vec<String> {
    let options = format!("--format jsonl -e {CALL_A} {} {options}", tree.options());
    let mut counting = Running::start(&mut count(&options, "say on wait"));
    counting.says("on");
    work();

    let text = |field: &serde_json::Value| field.as_str().unwrap().to_owned();
    let records = counting.finish().objects().into_iter();
    records
        .map(|row| {
            let calls = row["value"]
                .as_f64()
                .map_or("-".to_owned(), |calls| calls.to_string());
            format!("{} {calls} {}", text(&row["cgroup"]), text(&row["status"]))
        })
        .collect()
}

/// The total of each cgroup in an exposition.
fn totals(text: &str) -> BTreeMap<String, f64> {
    let series = text.lines().filter(|line| line.starts_with(TOTAL));
    series
        .map(|line| {
            let cgroup = line
                .split("cgroup=\"")
                .nth(1)
                .unwrap()
                .split('"')
                .next()
                .unwrap();
            (
                cgroup.to_owned(),
                line.rsplit(' ').next().unwrap().parse().unwrap(),
            )
        })
        .collect()
}

fn await_totals(server: &Server, wanted: &[(&str, f64)]) {
    let wanted: BTreeMap<_, _> = wanted
        .iter()
        .map(|&(name, total)| (name.to_owned(), total))
        .collect();
    eventually(|| (totals(&server.scrape()) == wanted).then_some(()));
}

#[test]
fn leaves_count_nothing_twice_and_an_excluded_cgroup_is_in_no_row() {
    needs!(tracepoints, cgroups);

    let tree = CgroupTree::new();
    for name in ["p/a", "p/b", "q/c"] {
        tree.create(name);
    }
    let work = || {
        tree.run_in("p/a", "a 1");
        tree.run_in("p/b", "a 20");
        tree.run_in("q/c", "a 300");
    };

    let [a, b, c] = ["p/a 1 counted", "p/b 20 counted", "q/c 300 counted"];
    assert_eq!(
        rows(&tree, "", work),
        ["p 21 counted", a, b, "q 300 counted", c]
    );
    assert_eq!(rows(&tree, "--cgroup-leaves", work), [a, b, c]);
    assert_eq!(
        rows(
            &tree,
            "--cgroup-leaves --exclude-cgroup .*/c --exclude-cgroup p/a",
            work
        ),
        [b]
    );
    assert_eq!(
        rows(&tree, "--exclude-cgroup p", work),
        ["q 300 counted", c]
    );
}

#[test]
fn a_leaf_that_gets_a_child_is_marked_as_cut_short() {
    needs!(tracepoints, cgroups);

    let tree = CgroupTree::new();
    tree.create("p");

    let rows = rows(&tree, "--cgroup-leaves", || {
        tree.run_in("p", "a 5");
        tree.create("p/c");
    });

    assert_eq!(rows[0], "p 5 partial");
    assert!(rows[1].starts_with("p/c "), "{rows:?}");
}

#[test]
fn a_root_applies_to_named_cgroups_too() {
    needs!(tracepoints, cgroups);

    let tree = CgroupTree::new();
    tree.create("p");
    let root = tree.path("").display().to_string();

    let finished = count(
        &format!("-x, -a --cgroup-root {root} -e {CALL_A},{CALL_A} -G /,p"),
        &format!("append {root}/p/cgroup.procs 0 sleep 1 a 7"),
    )
    .succeeds();

    assert_eq!(finished.column(0), ["7", "7"]);
    assert_eq!(finished.column(3), ["/", "p"]);
}

#[test]
fn options_that_cannot_apply_are_refused() {
    needs!(cgroups);

    let tree = CgroupTree::new();
    tree.create("p");
    let each = tree.options();

    for (options, cause) in [
        ("-a --cgroup-leaves", "need --for-each-cgroup"),
        ("-a --exclude-cgroup p", "need --for-each-cgroup"),
        (
            "-a --cgroup-root /sys/fs/cgroup",
            "needs -G or --for-each-cgroup",
        ),
        (
            "--cgroup-root /usr --for-each-cgroup .*",
            "not in a cgroup file system",
        ),
        (
            "--cgroup-root /missing --for-each-cgroup .*",
            "/missing: No such file",
        ),
        (
            &format!("{each} --exclude-cgroup p"),
            "leaves out every cgroup",
        ),
        (
            &format!("{each} --exclude-cgroup ("),
            "not a regular expression",
        ),
        (&format!("{each} --exclude-cgroup ,"), "names no cgroup"),
    ] {
        count(options, "say ran").is_refused(cause);
    }
}

#[test]
fn serve_starts_with_no_match_and_follows_the_leaves() {
    needs!(tracepoints, cgroups_of_version_2);

    let tree = CgroupTree::new();
    let server = Server::counting(&format!("-I 50 -e {CALL_A} {}", tree.options()), "wait");
    await_totals(&server, &[]);

    tree.create("pod");
    await_totals(&server, &[("pod", 0.0)]);
    tree.create("pod/a");
    tree.create("pod/b");
    await_totals(&server, &[("pod/a", 0.0), ("pod/b", 0.0)]);

    tree.run_in("pod/a", "a 7");
    await_totals(&server, &[("pod/a", 7.0), ("pod/b", 0.0)]);
    let partial_intervals = value(
        &server.scrape(),
        "evstat_event_partial_intervals_total",
        "pod/a",
    );
    assert_eq!(
        partial_intervals,
        Some(0.0),
        "its counters were open before its first task came"
    );

    tree.remove("pod/a");
    tree.remove("pod/b");
    await_totals(&server, &[("pod", 0.0)]);
    tree.remove("pod");
    await_totals(&server, &[]);
}

#[test]
fn serve_counts_parents_too_if_asked() {
    needs!(cgroups);

    let tree = CgroupTree::new();
    tree.create("pod/a");
    let server = Server::counting(
        &format!("-e cs --no-cgroup-leaves {}", tree.options()),
        "wait",
    );

    await_totals(&server, &[("pod", 0.0), ("pod/a", 0.0)]);
}

#[test]
fn serve_with_no_match_yet_still_finds_out_at_once_that_it_may_not_count() {
    needs!(cgroups, setpriv, user_mode_only_for_users);

    let tree = CgroupTree::new();
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(tree.path(""), readable).unwrap();

    let options = format!("{SERVE} -e cs {} -- true", tree.options());
    Confined::new()
        .as_user(&options)
        .is_refused("cannot count cs");
}

#[test]
fn a_cgroup_that_comes_and_goes_between_two_scrapes_is_served_whole_or_marked() {
    needs!(tracepoints, cgroups);

    let tree = CgroupTree::new();
    let server = Server::counting(&format!("-I 20 -e {CALL_A} {}", tree.options()), "wait");
    server.scrape();

    for (name, calls) in [("busy", 7), ("idle", 0)] {
        tree.create(name);
        if calls > 0 {
            tree.run_in(name, &format!("a {calls}"));
        }
        tree.remove(name);
        std::thread::sleep(std::time::Duration::from_millis(200));

        let text = eventually(|| Some(server.scrape()).filter(|text| text.contains(name)));
        let is_marked = value(&text, "evstat_event_partial", name) == Some(1.0);
        assert!(
            is_marked || value(&text, TOTAL, name) == Some(calls.into()),
            "{text}"
        );
        eventually(|| (!server.scrape().contains(name)).then_some(()));
    }
}

#[test]
fn each_of_200_brief_cgroups_gets_a_row() {
    needs!(tracepoints, cgroups);

    let tree = CgroupTree::new();
    tree.create("stays");

    let rows = rows(&tree, "-I 3600000", || {
        for number in 0..200 {
            let name = format!("c{number}");
            tree.create(&name);
            if number % 20 == 0 {
                tree.run_in(&name, "a 7");
            }
            tree.remove(&name);
        }
    });

    assert_eq!(rows.len(), 201);
    for row in &rows[1..] {
        let number: u32 = row[1..].split(' ').next().unwrap().parse().unwrap();
        let whole = if number.is_multiple_of(20) {
            " 7 counted"
        } else {
            " 0 idle"
        };
        let endings = [whole, " partial", " - not counted"];
        assert!(endings.iter().any(|ending| row.ends_with(ending)), "{row}");
    }
}

#[test]
fn a_containers_labels_come_from_its_whole_path() {
    needs!(cgroups, prometheus);

    let (uid, id) = ("0f3b6c1e-5a7d-4e29-9c40-8d21b7e6a355", "5d".repeat(32));
    let tree = CgroupTree::new();
    tree.create(&format!("kubepods/burstable/pod{uid}/{id}"));
    let root = tree.path("kubepods/burstable");
    let options = format!(
        "-e cs --cgroup-root {} --for-each-cgroup .*",
        root.display()
    );

    let text = Server::counting(&options, "wait").scrape();

    let series = format!(
        r#"evstat_cgroup_info{{cgroup="pod{uid}/{id}",uid="{uid}",container_id="containerd://{id}",qos="burstable"}} 1"#
    );
    assert!(text.contains(&series), "{text}");
    assert_passes_promtool(&text);
}

#[test]
fn a_cgroups_time_does_not_include_the_time_since_it_was_last_counted() {
    needs!(root, cgroups);

    for _ in 0..3 {
        std::thread::sleep(std::time::Duration::from_millis(200));
        let start = std::time::Instant::now();
        let finished = count("-x, -a -A -e cs -G /", "").succeeds();
        let elapsed = start.elapsed().as_nanos();

        for time_running in finished.column(5) {
            assert!(
                time_running.parse::<u128>().unwrap() <= elapsed,
                "{finished:?}"
            );
        }
    }
}
