//! `evstat serve`, scraped on loopback by plain sockets, promtool and a real Prometheus.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::needs;
use crate::support::cgroup_tree::CgroupTree;
use crate::support::confined::Confined;
use crate::support::prometheus::Prometheus;
use crate::support::server::*;
use crate::support::{CALL_A, EVSTAT, Run, count, evstat};

#[test]
fn a_scrape_reads_the_counters_without_waiting_for_a_tick() {
    needs!(tracepoints);

    for interval in [3_600_000, 1] {
        let mut server = Server::counting(
            &format!("-I {interval} -e {CALL_A}"),
            "a 5 wait a 1000 wait",
        );
        server.await_value(TOTAL, CALL_A, Some(5.0));

        server.process.proceed();
        server.await_value(TOTAL, CALL_A, Some(1005.0));
        assert_eq!(
            value(&server.scrape(), "evstat_event_coverage_ratio", CALL_A),
            Some(1.0)
        );
    }
}

#[test]
fn the_exposition_passes_promtool_and_has_no_series_twice() {
    needs!(root, prometheus);

    let options =
        "-I 20 -a --per-core -e cs,cs,task-clock,software/config=999/ --formula half=cs/cs/2";
    let server = Server::counting(options, "wait");
    server.await_value("evstat_metric", "metric=\"half\"", Some(0.5));
    let text = server.scrape();

    let mut seen = HashSet::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let (series, _value) = line.rsplit_once(' ').unwrap();
        assert!(seen.insert(series), "{series} comes twice");
    }

    assert!(value(&text, TOTAL, "event=\"cs#2\"").is_some(), "{text}");
    assert!(
        value(&text, "evstat_event_seconds_total", "task-clock") > Some(0.0),
        "{text}"
    );
    assert_eq!(
        value(&text, "evstat_event_supported", "config=999"),
        Some(0.0)
    );
    assert_eq!(value(&text, TOTAL, "config=999"), None);
    assert_passes_promtool(&text);
}

#[test]
fn an_optional_metric_may_be_the_users_own() {
    needs!(counting);

    let file = tempfile::NamedTempFile::new().unwrap();
    let metrics = r#"[{"MetricName": "mine", "MetricExpr": "3 * page-faults / page-faults"},
                      {"MetricName": "elsewhere", "MetricExpr": "no_such_event"}]"#;
    std::fs::write(&file, metrics).unwrap();

    let path = file.path().display();
    let options = format!("--metrics-file {path} --optional-metrics elsewhere,mine");
    let server = Server::counting(&options, "wait");
    server.await_value("evstat_metric", "metric=\"mine\"", Some(3.0));
}

#[test]
fn cgroups_come_and_go_and_their_names_stay_text() {
    needs!(cgroups, prometheus);

    let cgroups = CgroupTree::new();
    let server = Server::counting(&format!("-I 50 -e cs {}", cgroups.options()), "wait");

    for (name, label) in [("a\"b\\c} 1", r#""a\"b\\c} 1""#), ("second", "\"second\"")] {
        cgroups.create(name);
        server.await_value("evstat_event_supported", label, Some(1.0));
        let text = server.scrape();
        cgroups.remove(name);
        assert_passes_promtool(&text);
        server.await_value("evstat_event_supported", label, None);
    }
}

#[test]
fn stalled_connections_do_not_stop_a_scrape() {
    needs!(counting);

    let server = Server::counting("-e faults", "wait");
    let mut stalled = Vec::new();
    // The later rounds go past the server's limit on connections.
    for request in ["", "GET /metr", "GET /metrics HTTP/1.1\r\n\r\n"] {
        for _ in 0..100 {
            stalled.push(connect(&server.address));
            stalled
                .last()
                .unwrap()
                .write_all(request.as_bytes())
                .unwrap();
        }
        assert!(value(&server.scrape(), TOTAL, "faults").is_some());
    }

    assert_eq!(
        stalled[0].read(&mut [0]).unwrap(),
        0,
        "the oldest is evicted"
    );
}

#[test]
fn other_requests_get_their_status() {
    needs!(counting);

    let server = Server::counting("-e faults", "wait");
    let endless = format!("GET /metrics HTTP/1.1\r\nCookie: {}", "x".repeat(100_000));

    for (request, status) in [
        ("GET /metrics?x=1 HTTP/1.1\nHost: localhost\n\n", "200"),
        ("GET /other HTTP/1.1\r\n\r\n", "404"),
        (
            "POST /metrics HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi",
            "405",
        ),
        ("\u{16}\u{3}\u{1}\0", "400"),
        (&endless, "431"),
    ] {
        assert_eq!(server.status_of(request), status);
    }
    assert!(exchange(&server.address, b"HEAD /metrics HTTP/1.1\r\n\r\n").ends_with("\r\n\r\n"));
}

#[test]
fn a_busy_port_is_refused_before_the_command_runs() {
    let holder = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = holder.local_addr().unwrap();
    count(&format!("serve --listen {address}"), "say ran")
        .is_refused(&format!("cannot listen on {address}"));
    count("serve --listen :1234", "say ran").is_refused("127.0.0.1:PORT");
    count(&format!("{SERVE} -I 0"), "say ran").is_refused("-I must be");
}

#[test]
fn it_ends_with_its_command_or_cleanly_on_sigterm() {
    needs!(counting);

    assert_eq!(
        count("serve --listen 0 -e faults", "exit 7")
            .finished()
            .status,
        7
    );

    let target = std::process::id().to_string();
    let server = Server::start(evstat([
        "serve", "--listen", "0", "-e", "faults", "-t", &target,
    ]));
    assert!(server.address.starts_with("127.0.0.1:"));

    let _stalled = connect(&server.address);
    kill_process(
        Pid::from_raw(server.process.id() as i32).unwrap(),
        Signal::TERM,
    )
    .unwrap();
    assert_eq!(server.process.finish().status, 0);
}

#[test]
fn cap_perfmon_is_enough_for_the_whole_host() {
    needs!(root, setpriv, user_mode_only_for_users);

    let confined = Confined::new();
    let server = Server::start(confined.with_perfmon(&format!("{SERVE} -a -e cs")));
    eventually(|| {
        value(&server.scrape(), TOTAL, "event=\"cs\"").filter(|&switches| switches > 0.0)
    });
}

#[test]
fn prometheus_stores_exactly_what_the_workload_did() {
    needs!(tracepoints, prometheus);

    let mut server = Server::counting(&format!("-e {CALL_A}"), "a 1 wait a 5000 wait");
    let prometheus = Prometheus::scraping(&[&server.address]);
    let query = |query: &str| prometheus.values(query).first().map(|(_, value)| *value);

    eventually(|| query(TOTAL).filter(|&total| total == 1.0));
    server.process.proceed();
    eventually(|| query(TOTAL).filter(|&total| total == 5001.0));
    assert!(query(&format!("rate({TOTAL}[5m])")) > Some(0.0));
    assert_eq!(query(&format!("resets({TOTAL}[5m])")), Some(0.0));
}

#[test]
fn on_loopback_a_request_that_names_a_foreign_host_is_forbidden() {
    needs!(counting);

    let server = Server::counting("-e faults", "wait");
    let status_for =
        |host: &str| server.status_of(&format!("GET /metrics HTTP/1.1\r\nhost: {host}\r\n\r\n"));

    assert_eq!(status_for(&server.address), "200");
    assert_eq!(status_for("localhost:9847"), "200");
    assert_eq!(status_for("rebound.example:9847"), "403");
}

#[test]
fn a_target_in_absolute_form_is_served_and_overrides_the_host_header() {
    needs!(counting);

    let server = Server::counting("-e faults", "wait");

    for (target, host, status) in [
        ("http://127.0.0.1:9847/metrics", "127.0.0.1:9847", "200"),
        ("HTTP://localhost/metrics?a=/b", "rebound.example", "200"),
        ("http://localhost", "localhost", "200"),
        ("http://localhost/other", "localhost", "404"),
        ("http://rebound.example/metrics", "localhost", "403"),
    ] {
        let request = format!("GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n");
        assert_eq!(server.status_of(&request), status, "{target}");
    }
}

#[test]
fn it_answers_while_cgroups_take_every_descriptor_and_counts_again_afterwards() {
    needs!(cgroups);

    let cgroups = CgroupTree::new();
    let options = format!("{SERVE} -I 50 -e cs,faults {}", cgroups.options());
    let mut command = Command::new("sh");
    command
        .args(["-c", r#"ulimit -n 256; exec "$@""#, "-", EVSTAT])
        .args(options.split(' '));
    let server = Server::start(command);

    for index in 0..300 {
        cgroups.create(&format!("c{index}"));
    }
    server.await_value("evstat_event_partial", "\"c299\"", Some(1.0));
    let _stalled: Vec<_> = (0..10).map(|_| connect(&server.address)).collect();
    for _ in 0..20 {
        assert!(server.scrape().contains("\"c0\""));
    }

    cgroups.remove_all();
    cgroups.create("later");
    server.await_value(TOTAL, "\"later\"", Some(0.0));
}

#[test]
fn a_metric_covers_the_time_since_the_same_scrapers_previous_scrape() {
    needs!(tracepoints);

    for interval in [10, 3_600_000] {
        let options = format!("-I {interval} -e {CALL_A} --formula calls={CALL_A}*1");
        let mut server = Server::counting(&options, "say ready wait a 5000 wait");
        server.process.says("ready");
        let address = server.address.clone();
        let calls_for = |scraper| {
            let text = get_as(scraper, &address, "/metrics").unwrap();
            value(&text, "evstat_metric", "calls")
        };
        let scrapers = ["first", "second"];
        assert_eq!(scrapers.map(calls_for), [Some(0.0); 2]);

        server.process.proceed();
        server.await_value(TOTAL, CALL_A, Some(5000.0));
        // Some intervals pass without a call.
        std::thread::sleep(Duration::from_millis(100));

        for scraper in scrapers {
            // A scrape soon after a slow one gets the same exposition again.
            let calls = eventually(|| calls_for(scraper).filter(|&calls| calls > 0.0));
            assert_eq!(calls, 5000.0);
        }
        eventually(|| calls_for("first").filter(|&calls| calls == 0.0));
    }
}

#[test]
fn context_switches_in_user_mode_are_not_served_as_zero() {
    needs!(counting);

    let mut server = Server::counting("-I 10 -e context-switches:u", "say ready wait");
    server.process.says("ready");

    let text = server.scrape();
    assert_eq!(value(&text, TOTAL, "context-switches"), None);
    assert_eq!(
        value(&text, "evstat_event_supported", "context-switches"),
        Some(0.0)
    );
}

#[test]
fn an_event_that_a_metric_reads_too_is_served_once() {
    needs!(counting);

    let server = Server::counting("-e page-faults --formula m=page-faults*2", "wait");

    let text = server.scrape();
    let totals = text.lines().filter(|line| line.starts_with(TOTAL));
    assert_eq!(totals.count(), 1, "{text}");
}

#[test]
fn the_exposition_is_compressed_for_clients_that_accept_gzip() {
    needs!(counting);

    let server = Server::counting("-e faults", "wait");

    for (accepted, is_compressed) in [
        ("gzip", true),
        ("br, GZip ; q=0.5", true),
        ("*", true),
        ("*, gzip;q=0", false),
        ("identity", false),
    ] {
        let mut socket = connect(&server.address);
        let request = format!("GET /metrics HTTP/1.1\r\nAccept-Encoding: {accepted}\r\n\r\n");
        socket.write_all(request.as_bytes()).unwrap();
        let mut response = Vec::new();
        socket.read_to_end(&mut response).unwrap();

        let head_length = response
            .windows(4)
            .position(|end| end == b"\r\n\r\n")
            .unwrap()
            + 4;
        let (head, mut body) = response.split_at(head_length);
        let head = String::from_utf8_lossy(head);
        assert_eq!(
            head.contains("Content-Encoding: gzip"),
            is_compressed,
            "{accepted}"
        );
        assert!(head.contains(&format!("Content-Length: {}\r", body.len())));

        let mut text = String::new();
        if is_compressed {
            flate2::read::GzDecoder::new(body)
                .read_to_string(&mut text)
                .unwrap();
        } else {
            body.read_to_string(&mut text).unwrap();
        }
        assert!(value(&text, TOTAL, "faults").is_some(), "{text}");
    }
}

#[test]
fn it_says_that_it_is_healthy_and_names_its_build_and_cpu() {
    needs!(counting);

    let mut command = count(&format!("{SERVE} -I 3600000 -e faults"), "wait");
    command.env("PERF_CPUID", "GenuineIntel-6-8F-8");
    let server = Server::start(command);

    assert_eq!(get(&server.address, "/healthz").unwrap(), "ok\n");
    let text = server.scrape();
    let version = format!("version=\"{}\"", env!("CARGO_PKG_VERSION"));
    assert_eq!(value(&text, "evstat_build_info", &version), Some(1.0));
    assert_eq!(
        value(&text, "evstat_cpu_info", "cpuid=\"GenuineIntel-6-8F-8\""),
        Some(1.0)
    );
}
