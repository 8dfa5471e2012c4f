//! Reading what `explain --json` prints.

use serde_json::Value;

/// The value at the JSON pointer `field` of each event, in the plan's order.
pub fn event_fields(plan: &Value, field: &str) -> Vec<String> {
    let events = array(plan, "groups").flat_map(|group| array(group, "events"));
    events
        .map(|event| text(event.pointer(field).unwrap_or(&Value::Null)))
        .collect()
}

/// Each group as `CPUS: PMU NAME, PMU NAME`.
pub fn groups(plan: &Value) -> Vec<String> {
    let describe = |group: &Value| {
        let events: Vec<String> = array(group, "events")
            .map(|event| format!("{} {}", text(&event["pmu"]), text(&event["name"])))
            .collect();
        let cpus = group["cpus"].as_str().unwrap_or("task");
        format!("{cpus}: {}", events.join(", "))
    };
    array(plan, "groups").map(describe).collect()
}

fn array<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object[key].as_array().unwrap().iter()
}

/// A string without its quotes, and any other value as JSON.
fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
