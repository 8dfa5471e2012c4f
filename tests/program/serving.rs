//! `evstat serve`, scraped on loopback by plain sockets, promtool and a real Prometheus.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::needs;
use crate::support::confined::Confined;
use crate::support::running::{Cgroup, Running, cgroup_root};
use crate::support::{CALL_A, EVSTAT, Run, count, evstat};

const SERVE: &str = "serve --listen 127.0.0.1:0";
const TOTAL: &str = "evstat_events_total";

/// A running `evstat serve`.
struct Server {
    process: Running,
    address: String,
}

/// Asks again, for a minute at most, until there is an answer.
#[track_caller]
fn eventually<T>(mut answer: impl FnMut() -> Option<T>) -> T {
    for _ in 0..1200 {
        match answer() {
            Some(answer) => return answer,
            None => std::thread::sleep(Duration::from_millis(50)),
        }
    }
    panic!("it never happened")
}

fn connect(address: &str) -> TcpStream {
    let socket = TcpStream::connect(address).unwrap();
    socket
        .set_read_timeout(Some(Duration::from_secs(20)))
        .unwrap();
    socket
}

/// Sends `request`, and returns the whole response.
fn exchange(address: &str, request: &[u8]) -> String {
    let mut socket = connect(address);
    socket.write_all(request).unwrap();

    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response
}

/// The body of the response to `GET path`, if its status is 200.
fn get(address: &str, path: &str) -> Option<String> {
    get_as("test", address, path)
}

fn get_as(user_agent: &str, address: &str, path: &str) -> Option<String> {
    let request = format!("GET {path} HTTP/1.0\r\nUser-Agent: {user_agent}\r\n\r\n");
    let response = exchange(address, request.as_bytes());
    let (head, body) = response.split_once("\r\n\r\n")?;
    head.contains(" 200 ").then(|| body.to_owned())
}

/// The value of the first series of `name` that has `label` in its labels.
fn value(text: &str, name: &str, label: &str) -> Option<f64> {
    let line = text
        .lines()
        .find(|line| line.starts_with(&format!("{name}{{")) && line.contains(label))?;
    line.rsplit(' ').next()?.parse().ok()
}

/// Cgroups below one of the test's own. They are removed on drop.
struct ChildCgroups(Cgroup);

impl ChildCgroups {
    fn new() -> Self {
        Self(Cgroup::new())
    }

    /// The option that counts each of them.
    fn option(&self) -> String {
        format!("--for-each-cgroup {}(/.*)?", self.0.name())
    }

    fn path(&self, name: &str) -> PathBuf {
        cgroup_root().unwrap().join(self.0.name()).join(name)
    }

    fn create(&self, name: &str) {
        std::fs::create_dir(self.path(name)).unwrap();
    }

    fn remove(&self, name: &str) {
        eventually(|| std::fs::remove_dir(self.path(name)).ok());
    }

    fn remove_all(&self) {
        for entry in std::fs::read_dir(self.path("")).unwrap().flatten() {
            let _ = std::fs::remove_dir(entry.path());
        }
    }
}

impl Drop for ChildCgroups {
    fn drop(&mut self) {
        self.remove_all();
    }
}

impl Server {
    fn start(mut command: Command) -> Self {
        let mut process = Running::start(&mut command);
        let line = process.reports();
        let address = line
            .strip_prefix("# serving http://")
            .and_then(|rest| rest.strip_suffix("/metrics"));
        Self {
            address: address.expect(&line).to_owned(),
            process,
        }
    }

    fn counting(options: &str, steps: &str) -> Self {
        Self::start(count(&format!("{SERVE} {options}"), steps))
    }

    fn scrape(&self) -> String {
        get(&self.address, "/metrics").unwrap()
    }

    fn status_of(&self, request: &str) -> String {
        let response = exchange(&self.address, request.as_bytes());
        response.split(' ').nth(1).unwrap().to_owned()
    }

    fn await_value(&self, name: &str, label: &str, wanted: Option<f64>) {
        eventually(|| (value(&self.scrape(), name, label) == wanted).then_some(()));
    }
}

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

fn assert_passes_promtool(text: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(file.reopen().unwrap())
        .succeeds();
}

#[test]
fn cgroups_come_and_go_and_their_names_stay_text() {
    needs!(cgroups, prometheus);

    let cgroups = ChildCgroups::new();
    let server = Server::counting(&format!("-I 50 -e cs {}", cgroups.option()), "wait");

    for (name, label) in [("a\"b\\c} 1", r#"/a\"b\\c} 1""#), ("second", "/second\"")] {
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
    let directory = tempfile::TempDir::new().unwrap();
    let job = format!(
        "{{job_name: evstat, scrape_interval: 1s, static_configs: [targets: ['{}']]}}",
        server.address
    );
    std::fs::write(
        directory.path().join("p.yml"),
        format!("scrape_configs: [{job}]"),
    )
    .unwrap();

    let mut command = Command::new("prometheus");
    command.current_dir(&directory);
    command.args([
        "--config.file=p.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:0",
    ]);
    let mut prometheus = Running::start(&mut command);
    let listening = std::iter::repeat_with(|| prometheus.reports())
        .find(|line| line.contains("\"Listening on\""));
    let address = listening
        .unwrap()
        .rsplit("address=")
        .next()
        .unwrap()
        .to_owned();

    let query = |query: &str| {
        let answer: Value =
            serde_json::from_str(&get(&address, &format!("/api/v1/query?query={query}"))?).ok()?;
        answer["data"]["result"][0]["value"][1]
            .as_str()?
            .parse::<f64>()
            .ok()
    };

    eventually(|| query(TOTAL).filter(|&total| total == 1.0));
    server.process.proceed();
    eventually(|| query(TOTAL).filter(|&total| total == 5001.0));
    assert!(query(&format!("rate({TOTAL}%5B5m%5D)")) > Some(0.0));
    assert_eq!(query(&format!("resets({TOTAL}%5B5m%5D)")), Some(0.0));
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

    let cgroups = ChildCgroups::new();
    let options = format!("{SERVE} -I 50 -e cs,faults {}", cgroups.option());
    let mut command = Command::new("sh");
    command
        .args(["-c", r#"ulimit -n 256; exec "$@""#, "-", EVSTAT])
        .args(options.split(' '));
    let server = Server::start(command);

    for index in 0..300 {
        cgroups.create(&format!("c{index}"));
    }
    server.await_value("evstat_event_partial", "/c299\"", Some(1.0));
    let _stalled: Vec<_> = (0..10).map(|_| connect(&server.address)).collect();
    for _ in 0..20 {
        assert!(server.scrape().contains("/c0\""));
    }

    cgroups.remove_all();
    cgroups.create("later");
    server.await_value(TOTAL, "/later\"", Some(0.0));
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
fn a_cgroup_that_comes_and_goes_between_two_scrapes_is_served_as_partial() {
    needs!(cgroups);

    let cgroups = ChildCgroups::new();
    let server = Server::counting(&format!("-I 20 -e cs {}", cgroups.option()), "wait");
    server.scrape();

    cgroups.create("brief");
    cgroups.remove("brief");
    std::thread::sleep(Duration::from_millis(200));

    let partial = eventually(|| value(&server.scrape(), "evstat_event_partial", "/brief\""));
    assert_eq!(partial, 1.0);
    server.await_value("evstat_event_partial", "/brief\"", None);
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
