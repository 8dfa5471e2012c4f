//! A real Prometheus on loopback.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::Run;
use super::running::Running;
use super::server::{eventually, get};

/// It is killed on drop.
pub struct Prometheus {
    _process: Running,
    _directory: TempDir,
    address: String,
}

impl Prometheus {
    /// Starts one that scrapes `targets` every second, and waits until it takes queries.
    pub fn scraping(targets: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        let job = format!(
            "{{job_name: evstat, scrape_interval: 1s, static_configs: [targets: {targets:?}]}}"
        );
        std::fs::write(
            directory.path().join("p.yml"),
            format!("scrape_configs: [{job}]"),
        )
        .unwrap();

        let mut process =
            Running::start(Command::new("prometheus").current_dir(&directory).args([
                "--config.file=p.yml",
                "--storage.tsdb.path=data",
                "--web.listen-address=127.0.0.1:0",
            ]));
        let listening = std::iter::repeat_with(|| process.reports())
            .find(|line| line.contains("\"Listening on\""))
            .unwrap();
        let address = listening.rsplit("address=").next().unwrap().to_owned();
        eventually(|| get(&address, "/-/ready"));

        Self {
            _process: process,
            _directory: directory,
            address,
        }
    }

    /// The labels and the value of each series that `query` gives now. It must be valid.
    pub fn values(&self, query: &str) -> Vec<(Value, f64)> {
        let server = format!("http://{}", self.address);
        let answer = Command::new("promtool")
            .args(["query", "instant", "--format=json", &server, query])
            .succeeds();

        let series: Vec<Value> = serde_json::from_str(&answer.stdout).unwrap();
        let value = |series: &Value| series["value"][1].as_str().unwrap().parse().unwrap();
        series
            .iter()
            .map(|series| (series["metric"].clone(), value(series)))
            .collect()
    }
}
