//! The files of `deploy/`. `tools/check-deploy` also builds the image and asks a Kubernetes API server.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::Path;

use serde_json::Value;

use crate::needs;
use crate::support::cgroup_tree::CgroupTree;
use crate::support::confined::Confined;
use crate::support::prometheus::Prometheus;
use crate::support::server::{Server, TOTAL, eventually, value};
use crate::support::{CALL_A, CALL_B};

const NAMED_POD: &str = "0f3b6c1e-5a7d-4e29-9c40-8d21b7e6a355";
const OTHER_POD: &str = "77777777-5a7d-4e29-9c40-8d21b7e6a355";

fn deployed(file: &str) -> String {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy");
    std::fs::read_to_string(directory.join(file)).unwrap()
}

/// Stands for kube-state-metrics, which knows one of the pods. Returns its address.
fn serve_pod_names() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let response = format!(
        "HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n\
         kube_pod_info{{namespace=\"shop\",pod=\"cart\",uid=\"{NAMED_POD}\"}} 1\n"
    );

    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let _ = socket.read(&mut [0; 4096]);
            let _ = socket.write_all(response.as_bytes());
        }
    });
    address
}

/// The id of a tracepoint, as a spec with the name of a hardware event.
fn standing_in(tracepoint: &str, name: &str) -> String {
    let path = format!(
        "/sys/kernel/tracing/events/{}/id",
        tracepoint.replace(':', "/")
    );
    let id = std::fs::read_to_string(path).unwrap();
    format!("tracepoint/config={},name={name}/", id.trim())
}

#[test]
fn the_commands_of_the_daemonset_and_the_unit_need_only_cap_perfmon() {
    needs!(cgroups, setpriv, user_mode_only_for_users);

    let tree = CgroupTree::new();
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(tree.path(""), readable).unwrap();

    for (file, cgroup) in [
        ("daemonset.yaml", "kubepods/a"),
        ("evstat.service", "system.slice/a"),
    ] {
        tree.create(cgroup);
        let text = deployed(file);
        let options: Vec<&str> = text
            .split_whitespace()
            .filter(|word| word.starts_with("--") && word.contains('='))
            .collect();
        // Of two values for an option, the later holds.
        let options = format!(
            "serve {} --listen=127.0.0.1:0 --cgroup-root={}",
            options.join(" "),
            tree.path("").display()
        );

        let confined = Confined::new();
        let server = Server::start(confined.with_perfmon(&options));
        tree.run_in(cgroup, "sleep 1");

        let label = format!("event=\"context-switches\",pmu=\"software\",cgroup=\"{cgroup}\"");
        eventually(|| value(&server.scrape(), TOTAL, &label).filter(|&switches| switches > 0.0));
    }
}

#[test]
fn every_query_of_the_dashboard_gives_the_planted_figures() {
    needs!(mounted_tracefs, tracepoints, cgroups, prometheus);

    let tree = CgroupTree::new();
    let containers = [(NAMED_POD, "a"), (NAMED_POD, "b"), (OTHER_POD, "c")]
        .map(|(uid, digit)| format!("kubepods/burstable/pod{uid}/{}", digit.repeat(64)));
    for container in &containers {
        tree.create(container);
    }

    // System calls stand in for the hardware's events, and constants for the uncore's metrics.
    let events = [
        (CALL_A, "instructions"),
        (CALL_B, "cycles"),
        (CALL_B, "cache-misses"),
    ]
    .map(|(call, name)| standing_in(call, name))
    .join(",");
    let pods = Server::counting(
        &format!("-e {events},context-switches {}", tree.options()),
        "wait",
    );
    let metrics = tempfile::NamedTempFile::new().unwrap();
    let definitions = r#"[
        {"MetricName": "memory_bandwidth_total", "MetricExpr": "6000 + 0 * faults", "ScaleUnit": "1MB/s"},
        {"MetricName": "package_power", "MetricExpr": "120 + 0 * faults", "ScaleUnit": "1W"}]"#;
    std::fs::write(&metrics, definitions).unwrap();
    let host = Server::counting(
        &format!("-a --metrics-file {}", metrics.path().display()),
        "wait",
    );

    let prometheus = Prometheus::scraping(&[&pods.address, &host.address, &serve_pod_names()]);
    eventually(|| (prometheus.values("up == 1").len() == 3).then_some(()));
    for (container, steps) in containers
        .iter()
        .zip(["a 500 b 100", "a 100 b 300", "a 50 b 100"])
    {
        tree.run_in(container, steps);
    }

    let dashboard: Value = serde_json::from_str(&deployed("grafana-dashboard.json")).unwrap();
    let query = |panel: usize| {
        dashboard["panels"][panel]["targets"][0]["expr"]
            .as_str()
            .unwrap()
    };
    let await_figure = |panel: usize, (label, name): (&str, &str), planted: f64| {
        let is_planted = |(labels, value): &(Value, f64)| {
            labels[label] == name && (value / planted - 1.0).abs() < 1e-6
        };
        eventually(|| prometheus.values(query(panel)).into_iter().find(is_planted));
    };

    await_figure(0, ("pod", "cart"), 1.5);
    await_figure(0, ("pod", OTHER_POD), 0.5);
    await_figure(1, ("pod", OTHER_POD), 2000.0);
    await_figure(2, ("instance", &host.address), 6e9);
    await_figure(3, ("instance", &host.address), 120.0);
    assert_eq!(prometheus.values(query(4)).len(), 2);
    await_figure(5, ("instance", &pods.address), 1.0);
    assert_eq!(dashboard["panels"].as_array().unwrap().len(), 6);
}
