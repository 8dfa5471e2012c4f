//! A running `evstat serve`, and as much of an HTTP client as its tests need.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use super::running::Running;
use super::{Run, count};

pub const SERVE: &str = "serve --listen 127.0.0.1:0";
pub const TOTAL: &str = "evstat_events_total";

/// A running `evstat serve`.
pub struct Server {
    pub process: Running,
    pub address: String,
}

/// Asks again, for a minute at most, until there is an answer.
#[track_caller]
pub fn eventually<T>(mut answer: impl FnMut() -> Option<T>) -> T {
    for _ in 0..1200 {
        match answer() {
            Some(answer) => return answer,
            None => std::thread::sleep(Duration::from_millis(50)),
        }
    }
    panic!("it never happened")
}

pub fn connect(address: &str) -> TcpStream {
    let socket = TcpStream::connect(address).unwrap();
    socket
        .set_read_timeout(Some(Duration::from_secs(20)))
        .unwrap();
    socket
}

/// Sends `request`, and returns the whole response.
pub fn exchange(address: &str, request: &[u8]) -> String {
    let mut socket = connect(address);
    socket.write_all(request).unwrap();

    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response
}

/// The body of the response to `GET path`, if its status is 200.
pub fn get(address: &str, path: &str) -> Option<String> {
    get_as("test", address, path)
}

pub fn get_as(user_agent: &str, address: &str, path: &str) -> Option<String> {
    let request = format!("GET {path} HTTP/1.0\r\nUser-Agent: {user_agent}\r\n\r\n");
    let response = exchange(address, request.as_bytes());
    let (head, body) = response.split_once("\r\n\r\n")?;
    head.contains(" 200 ").then(|| body.to_owned())
}

/// The value of the first series of `name` that has `label` in its labels.
pub fn value(text: &str, name: &str, label: &str) -> Option<f64> {
    let line = text
        .lines()
        .find(|line| line.starts_with(&format!("{name}{{")) && line.contains(label))?;
    line.rsplit(' ').next()?.parse().ok()
}

impl Server {
    pub fn start(mut command: Command) -> Self {
        let mut process = Running::start(&mut command);
        let line = std::iter::repeat_with(|| process.reports())
            .find(|line| line.starts_with("# serving"))
            .unwrap();
        let address = line
            .strip_prefix("# serving http://")
            .and_then(|rest| rest.strip_suffix("/metrics"));
        Self {
            address: address.expect(&line).to_owned(),
            process,
        }
    }

    pub fn counting(options: &str, steps: &str) -> Self {
        Self::start(count(&format!("{SERVE} {options}"), steps))
    }

    pub fn scrape(&self) -> String {
        get(&self.address, "/metrics").unwrap()
    }

    pub fn status_of(&self, request: &str) -> String {
        let response = exchange(&self.address, request.as_bytes());
        response.split(' ').nth(1).unwrap().to_owned()
    }

    pub fn await_value(&self, name: &str, label: &str, wanted: Option<f64>) {
        eventually(|| (value(&self.scrape(), name, label) == wanted).then_some(()));
    }
}

pub fn assert_passes_promtool(text: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(file.reopen().unwrap())
        .succeeds();
}
