//! The ways in for the targets in `fuzz/`. A refusal is as good an outcome as any, as long as it
//! can be printed; a panic, a hang or a broken promise is a finding.

use std::hint::black_box;
use std::path::PathBuf;

use crate::aggregate::{Aggregator, Frame, Level, Period, Runs, View};
use crate::diag::Result;
use crate::format::tidy::{Syntax, Tidy};
use crate::format::{Format, Human, Json, Separated, Style, Text};
use crate::machine::{Machine, Roots};
use crate::metric::user;
use crate::plan::{EventArg, Grouping, Plan, PlanOptions, Target};
use crate::resolve::Resolver;
use crate::stream::{Change, Manifest, Note, Outcome, Sink, Snapshot, SnapshotKind, recording};
use crate::tables::Sources;

/// A made-up machine.
pub struct Site {
    /// Holds `sys` and `proc`.
    pub root: PathBuf,
    /// Stands in for the CPU's id.
    pub cpuid: String,
}

impl Site {
    /// Adds or replaces one of its files.
    pub fn write(&self, path: &str, bytes: &[u8]) {
        let path = self.root.join(path);
        std::fs::create_dir_all(path.parent().unwrap_or(&self.root)).expect("the folder is ours");
        std::fs::write(path, bytes).expect("the folder is ours");
    }

    fn resolving(&self, body: impl FnOnce(&mut Resolver) -> Result<()>) {
        let Self { root, cpuid } = self;
        let roots = Roots {
            sysfs: root.join("sys"),
            procfs: root.join("proc"),
            cpuid: Some(cpuid.clone()),
        };
        let (machine, sources) = (Machine::new(roots), Sources::default());
        black_box(
            body(&mut Resolver::new(&machine, &sources))
                .err()
                .map(|error| error.to_string()),
        );
    }
}

/// The length of the input picks the options, so that all of its bytes keep their meaning.
fn plan(
    resolver: &Resolver,
    picks: Vec<EventArg>,
    metrics: Vec<String>,
    variety: usize,
) -> Result<()> {
    let groupings = [
        Grouping::Coherent,
        Grouping::Tight,
        Grouping::PerMetric { share: true },
    ];
    let wishes = PlanOptions {
        target: if variety % 2 == 0 {
            Target::Command
        } else {
            Target::System
        },
        picks,
        defaults: false,
        detail: 0,
        metrics,
        thresholds: true,
        comments: true,
        has_row_per_cpu: false,
        grouping: groupings[variety % groupings.len()],
        inherit: true,
        mode: None,
        each_cgroup: None,
        cgroup_root: None,
        root_ports: Vec::new(),
    };
    let plan = Plan::new(&wishes, resolver, None)?;
    let mut grouped = Vec::from_iter(
        plan.groups
            .iter()
            .flat_map(|group| &group.members)
            .map(|id| id.0),
    );
    grouped.sort_unstable();
    assert!(
        grouped.into_iter().eq(0..plan.events.len()),
        "each event is in one group"
    );
    assert!(
        plan.metrics
            .iter()
            .all(|metric| metric.formula.is_sound(metric.inputs.len()))
    );
    Ok(())
}

/// As the value of `-e`.
pub fn spec(site: &Site, spec: &str) {
    site.resolving(
        |resolver| match spec.contains("uprobe:") || spec.contains("sdt:") {
            // Resolving it would open a file outside the made-up machine.
            true => crate::spec::parse(spec).map(drop),
            false => plan(
                resolver,
                vec![EventArg::Events(spec.to_owned())],
                Vec::new(),
                spec.len(),
            ),
        },
    );
}

/// Each line as the value of a `--formula`.
pub fn formulas(site: &Site, text: &str) {
    site.resolving(|resolver| {
        let own: Vec<_> = text
            .lines()
            .map(|line| user::from_formula(resolver, line))
            .collect::<Result<_>>()?;
        let names = own.iter().map(|metric| metric.name.clone()).collect();
        resolver.add_metrics(&own)?;
        plan(resolver, Vec::new(), names, text.len())
    });
}

/// Each line as one file of a PMU.
pub fn sysfs(site: &Site, bytes: &[u8]) {
    const FILES: &str = "type cpumask format/event format/umask events/a events/a.scale events/a.unit \
        events/a.per-pkg events/b perf_event_mux_interval_ms";
    let mut lines = bytes.split(|&byte| byte == b'\n');
    for file in FILES.split_whitespace() {
        site.write(
            &format!("sys/bus/event_source/devices/fuzzed/{file}"),
            lines.next().unwrap_or_default(),
        );
    }
    for typed in ["fuzzed/a/", "{fuzzed/b,umask=1/,fuzzed/event=0x1ff/}"] {
        site.resolving(|resolver| {
            plan(
                resolver,
                vec![EventArg::Events(typed.to_owned())],
                Vec::new(),
                bytes.len(),
            )
        });
    }
}

/// As every kind of table file.
pub fn tables(bytes: &[u8]) {
    crate::tables::fuzz(bytes);
}

/// As the input of `stat report`.
pub fn recording(bytes: &[u8]) {
    let levels = [
        Level::All,
        Level::Cpu,
        Level::Thread,
        Level::Core,
        Level::Cache(None),
        Level::Node,
        Level::Die,
    ];
    let has = |bit: u32| bytes.len() >> bit & 1 == 1;
    let view = View {
        level: levels[bytes.len() % levels.len()],
        split_pmus: has(0),
        merge_core_types: has(1),
        show_core_threads: has(2),
        unscaled: has(3),
        hide_zeros: has(4),
        metrics_only: has(5),
    };
    let mut reports = Reports {
        view,
        aggregator: None,
        runs: Runs::default(),
    };
    let replayed =
        recording::Recording::open(bytes, "input").and_then(|file| file.replay(&mut reports));
    black_box(replayed.err().map(|error| error.to_string()));
}

/// Prints every frame that a stream can give, in every format.
struct Reports {
    view: View,
    aggregator: Option<Aggregator>,
    runs: Runs,
}

fn print(frame: &Frame) {
    let printed = |format: &mut dyn Format| {
        let mut text = Text::default();
        format.frame(frame, &mut text);
        assert!(
            !text.bytes().contains(&0x1b),
            "an escape reached the terminal"
        );
        text
    };
    let style = Style {
        digits: None,
        terminal: false,
        colour: false,
        clear_screen: false,
        table: true,
    };
    printed(&mut Human::new(style));
    printed(&mut Separated::new(",", true));
    printed(&mut Tidy::new(Syntax::Csv, false));
    for json in [
        printed(&mut Json),
        printed(&mut Tidy::new(Syntax::JsonLines, false)),
    ] {
        json.as_str()
            .lines()
            .for_each(|line| _ = serde_json::from_str::<serde::de::IgnoredAny>(line).expect(line));
    }
}

impl Sink for Reports {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.aggregator = Some(Aggregator::new(manifest, self.view));
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        if let Some(aggregator) = &mut self.aggregator {
            aggregator.change(change);
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        if let Some(aggregator) = &mut self.aggregator {
            aggregator.observe(snapshot);
            if snapshot.kind == SnapshotKind::Tick {
                print(aggregator.interval());
            }
        }
        Ok(())
    }

    fn note(&mut self, _: &Note) -> Result<()> {
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        if let Some(aggregator) = &mut self.aggregator {
            print(aggregator.total(Period::Total, outcome));
            aggregator.add_to(&mut self.runs, outcome);
            print(aggregator.mean(Period::Total, &self.runs));
        }
        Ok(())
    }
}
