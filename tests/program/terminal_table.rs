//! `--metric-only` on a real terminal.

use crate::needs;
use crate::support::made_up::MadeUp;
use crate::support::tmux::Tmux;

/// Names and units of metrics that would take 245 columns in perf's layout.
const METRICS: [(&str, &str); 9] = [
    ("awake_frequency", "GHz"),
    ("core_c1_residency", "%"),
    ("core_c6_residency", "%"),
    ("package_c2_residency", "%"),
    ("package_c6_residency", "%"),
    ("package_power", "W"),
    ("dram_power", "W"),
    ("memory_bandwidth_read", "MB/s"),
    ("memory_bandwidth_write", "MB/s"),
];

/// The lines that `stat report` puts on a terminal of `width` columns.
fn screen(width: usize) -> Vec<String> {
    let mut recording = MadeUp::new()
        .event("ops", "cpu", &[(0, 2004), (3, 3000)])
        .event("cycles", "cpu", &[(0, 1000), (3, 1000)]);
    for (index, (name, unit)) in METRICS.into_iter().enumerate() {
        recording = recording
            .ratio(name, &[0], &[1])
            .with(&format!("/metrics/{index}/unit"), unit);
    }

    let tmux = Tmux::start();
    std::fs::write(tmux.directory().join("perf.data"), recording.text()).unwrap();
    tmux.resize(width, 50);
    tmux.enter("evstat stat report --totals --metric-only");
    tmux.wait_for("seconds time elapsed");

    // `-J` joins the lines that the terminal had to wrap.
    let screen = tmux.run(&["capture-pane", "-p", "-J"]);
    let table = screen
        .lines()
        .skip_while(|line| !line.contains("stats for"));
    table
        .skip(1)
        .map(|line| line.trim_end().to_owned())
        .collect()
}

fn words_of<'s>(lines: &'s [String], first: &str) -> Vec<&'s str> {
    let lines = lines
        .iter()
        .filter(|line| line.trim_start().starts_with(first));
    lines
        .flat_map(|line| line.split_whitespace().skip(1))
        .collect()
}

#[test]
fn the_table_fits_the_terminal_and_loses_no_value() {
    needs!(tmux);

    for (width, blocks) in [(80, 1), (40, 2)] {
        let lines = screen(width);
        let shown = lines.join("\n");

        assert!(lines.iter().all(|line| line.len() <= width), "{shown}");
        assert_eq!(shown.matches("socket").count(), blocks, "{shown}");
        assert_eq!(
            words_of(&lines, "socket"),
            ["MHz", "%", "%", "%", "%", "W", "W", "MB/s", "MB/s"]
        );
        assert_eq!(
            words_of(&lines, "all"),
            [
                "2502", "2.5", "2.5", "2.5", "2.5", "2.502", "2.502", "2.502", "2.502"
            ]
        );
    }
}

#[test]
fn the_legend_says_which_second_a_rate_is_for() {
    needs!(tmux, counting);
    let tmux = Tmux::start();

    tmux.enter("evstat -e task-clock,page-faults true");
    let screen = tmux.wait_for("per second of its CPU time");
    assert!(screen.contains("faults/sec"), "{screen}");
}
