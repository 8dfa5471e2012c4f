//! Event specs and formulas, from their text to a plan.

use super::{print_error, scratch};
use crate::diag::Result;
use crate::metric::user;
use crate::plan::{EventArg, Grouping, Plan, PlanOptions, Target};
use crate::resolve::Resolver;
use crate::spec;
use crate::tables::{Sources, read_metrics_file};

/// As the value of `-e`, or with several lines as the file of `--events-from`.
pub fn specs(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if !text.contains('\n') {
        return plan_specs(&text);
    }

    match spec::parse_file(&text) {
        Ok(specs) => plan_specs(&specs),
        error => print_error(error),
    }
}

/// As the file of `--metrics-file` if it starts like JSON, and else each line as a `--formula`.
pub fn formulas(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if names_a_program(&text) {
        return;
    }

    with_resolver(|resolver| {
        let metrics = if text.starts_with(['[', '{']) {
            read_metrics_file(&scratch::write("metrics.json", bytes))?
        } else {
            text.lines()
                .map(|line| user::from_formula(resolver, line))
                .collect::<Result<_>>()?
        };

        resolver.add_metrics(&metrics)?;
        let names = metrics.iter().map(|metric| metric.name.clone()).collect();
        plan(resolver, Vec::new(), names, bytes.len())
    });
}

/// Plans `specs` as the value of `-e`.
pub fn plan_specs(specs: &str) {
    if names_a_program(specs) {
        return print_error(spec::parse(specs));
    }

    let event_args = vec![EventArg::Events(specs.to_owned())];
    with_resolver(|resolver| plan(resolver, event_args, Vec::new(), specs.len()));
}

/// Whether resolving `text` could read a program, which would be outside the made-up machine.
fn names_a_program(text: &str) -> bool {
    let text = text.to_lowercase();
    text.contains("probe") || text.contains("sdt")
}

fn with_resolver(body: impl FnOnce(&mut Resolver) -> Result<()>) {
    let (machine, sources) = (scratch::machine(), Sources::default());
    print_error(body(&mut Resolver::new(&machine, &sources)));
}

/// The input's `length` picks the options, so that all of its bytes keep their meaning.
fn plan(
    resolver: &Resolver,
    event_args: Vec<EventArg>,
    metrics: Vec<String>,
    length: usize,
) -> Result<()> {
    let targets = [Target::Command, Target::System];
    let groupings = [
        Grouping::Coherent,
        Grouping::Tight,
        Grouping::PerMetric { share: true },
    ];
    let options = PlanOptions {
        target: targets[length % targets.len()].clone(),
        event_args,
        defaults: false,
        detail: 0,
        metrics,
        thresholds: true,
        shadow_metrics: true,
        has_row_per_cpu: false,
        grouping: groupings[length % groupings.len()],
        inherit: true,
        mode: None,
        each_cgroup: None,
        cgroup_root: None,
        root_ports: Vec::new(),
    };
    let plan = Plan::new(&options, resolver, None)?;

    let members = plan.groups.iter().flat_map(|group| &group.members);
    let mut grouped: Vec<_> = members.map(|id| id.0).collect();
    grouped.sort_unstable();
    assert!(
        grouped.into_iter().eq(0..plan.events.len()),
        "each event is in one group"
    );

    for metric in &plan.metrics {
        assert!(metric.formula.is_sound(metric.inputs.len()));
    }
    Ok(())
}
