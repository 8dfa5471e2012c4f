//! perf's tool events that count nothing, such as `num_cpus` and `smt_on`.

use crate::diag::Result;
use crate::metric::{MetricTarget, literal_value};
use crate::resolve::{Generic, Tool};
use crate::source::RunContext;
use crate::stream::EventId;

/// Each such event of the plan with its value, or `None` if the machine does not tell it.
pub(super) fn read(context: RunContext) -> Result<Vec<(EventId, Option<u64>)>> {
    let mut constants = Vec::new();

    for tool in Tool::CONSTANTS {
        for event in context.events_of(tool) {
            let cpus = context.plan.target.cpus(context.machine)?;
            let target = MetricTarget {
                cpus: cpus.as_ref(),
                in_cgroups: context.plan.each_cgroup.is_some(),
                ..MetricTarget::default()
            };
            let name = Generic::Tool(tool).name().unwrap_or_default();
            let value = literal_value(context.machine, &target, &name).ok();

            constants.push((event, value.map(|value| value as u64)));
        }
    }
    Ok(constants)
}
