//! Every spec is encoded and grouped as perf 7.3 does it. `tests/conformance/README.md` describes
//! the cases.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{FakeMachine, Run};

// `perf_event_attr.type`.
const HARDWARE: u64 = 0;
const SOFTWARE: u64 = 1;
const HW_CACHE: u64 = 3;
const RAW: u64 = 4;
const BREAKPOINT: u64 = 5;

/// The config of Intel's `slots`, which must lead its group.
const SLOTS: u64 = 0x400;
const STATUS_OF_A_PANIC: i32 = 101;

const ATTR_FIELDS: [&str; 17] = [
    "type",
    "config",
    "config1",
    "config2",
    "config3",
    "config4",
    "bp_type",
    "precise_ip",
    "exclude_user",
    "exclude_kernel",
    "exclude_hv",
    "exclude_idle",
    "exclude_host",
    "exclude_guest",
    "pinned",
    "exclusive",
    "inherit",
];

/// By `PERF_COUNT_HW_*` number, the names under which core PMUs publish that event in sysfs.
const GENERIC_ALIASES: [&[&str]; 10] = [
    &["cpu-cycles", "cpu_cycles"],
    &["instructions", "inst_retired"],
    &["cache-references"],
    &["cache-misses"],
    &["branch-instructions"],
    &["branch-misses"],
    &["bus-cycles"],
    &["stalled-cycles-frontend"],
    &["stalled-cycles-backend"],
    &["ref-cycles"],
];

type AttrFields = BTreeMap<&'static str, u64>;

/// A plan in a form that is equal for all plans that count the same: its groups, sorted, each
/// with its CPUs and the descriptions of its events.
type CanonicalPlan = Vec<(Option<BTreeSet<u64>>, Vec<String>)>;

/// The core PMUs of a made-up machine, as sysfs directories by their `type`.
struct CorePmus(BTreeMap<u64, PathBuf>);

impl CorePmus {
    fn of(machine: &FakeMachine) -> Self {
        let devices = machine.root.path().join("sys/bus/event_source/devices");
        let mut pmus = BTreeMap::new();

        for entry in fs::read_dir(devices).unwrap() {
            let pmu = entry.unwrap().path();
            if pmu.ends_with("cpu") || pmu.join("cpus").exists() {
                pmus.insert(parse_number(&read(&pmu.join("type"))), pmu);
            }
        }
        Self(pmus)
    }

    /// The type of the PMU that takes raw events, and generic ones that name no PMU.
    fn main_type(&self) -> u64 {
        if self.0.contains_key(&RAW) {
            RAW
        } else {
            *self.0.keys().next().unwrap()
        }
    }

    /// The config under which a core PMU publishes a generic hardware event.
    fn native_config(&self, pmu_type: u64, generic: u64) -> Option<u64> {
        let pmu = self.0.get(&pmu_type)?;
        let names = GENERIC_ALIASES.get(generic as usize)?.iter();
        let alias = names
            .map(|name| pmu.join("events").join(name))
            .find(|path| path.exists())?;

        let mut config = 0;
        for term in read(&alias).split(',') {
            let (field, value) = term.split_once('=').unwrap();
            let format = read(&pmu.join("format").join(field));
            let bits = parse_ranges(format.split_once(':').unwrap().1);

            for (index, bit) in bits.into_iter().enumerate() {
                config |= (parse_number(value) >> index & 1) << bit;
            }
        }
        Some(config)
    }

    /// One spelling for all the attrs that the kernel treats alike.
    fn canonical_attr(&self, given: &Value) -> AttrFields {
        let mut attr: AttrFields = ATTR_FIELDS
            .into_iter()
            .map(|field| (field, number(&given[field])))
            .collect();

        match attr["type"] {
            BREAKPOINT => {
                for (alias, field) in [("bp_addr", "config1"), ("bp_len", "config2")] {
                    if !given[alias].is_null() {
                        attr.insert(field, number(&given[alias]));
                    }
                }
            }
            RAW => attr.extend([("type", self.main_type())]),
            kind @ (HARDWARE | HW_CACHE) => {
                let code = attr["config"] & 0xffff_ffff;
                let pmu_type = match attr["config"] >> 32 {
                    0 => self.main_type(),
                    pmu_type => pmu_type,
                };

                match self.native_config(pmu_type, code) {
                    Some(config) if kind == HARDWARE => {
                        attr.extend([("type", pmu_type), ("config", config)]);
                    }
                    _ => attr.extend([("config", pmu_type << 32 | code)]),
                }
            }
            _ => {}
        }
        attr
    }

    fn canonical_plan(&self, plan: &Value, ignored: &[&str]) -> CanonicalPlan {
        let mut groups = Vec::new();

        for group in plan["groups"].as_array().unwrap() {
            let cpus = group["cpus"].as_str().map(parse_ranges);
            let members = group["events"].as_array().unwrap().iter();

            let mut events = Vec::new();
            let mut is_software_only = true;
            for (index, event) in members.filter(|event| event["pmu"] != "tool").enumerate() {
                let mut attr = self.canonical_attr(&event["attr"]);
                let must_lead = attr["pinned"] == 1
                    || attr["exclusive"] == 1
                    || (attr["type"], attr["config"]) == (RAW, SLOTS);

                is_software_only &= attr["type"] == SOFTWARE && !must_lead;
                attr.insert("leader", u64::from(must_lead && index == 0));
                if cpus.is_some() {
                    attr.remove("inherit");
                }
                events.push(describe(event, &attr, ignored));
            }

            // Software events never wait for a counter, so their grouping changes no count.
            if is_software_only {
                groups.extend(events.into_iter().map(|event| (cpus.clone(), vec![event])));
            } else {
                events.sort();
                groups.push((cpus, events));
            }
        }

        groups.sort();
        groups
    }
}

fn describe(event: &Value, attr: &AttrFields, ignored: &[&str]) -> String {
    let scale = event["scale"].as_f64().unwrap_or(1.0);
    let mut text = format!("scale={scale:.5e}");

    for field in ["name", "pmu", "unit"] {
        if !ignored.contains(&field) {
            text += &format!(" {field}={}", event[field].as_str().unwrap_or_default());
        }
    }
    for (field, value) in attr {
        if *value != 0 && !ignored.contains(field) {
            text += &format!(" {field}={value:#x}");
        }
    }
    text
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap().trim().to_owned()
}

fn parse_number(text: &str) -> u64 {
    match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).unwrap(),
        None => text.parse().unwrap(),
    }
}

/// Parses a list such as `0-3,8`.
fn parse_ranges(list: &str) -> BTreeSet<u64> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        parse_number(first)..=parse_number(last)
    };

    let parts = list.split(',').filter(|part| !part.is_empty());
    parts.flat_map(range).collect()
}

fn number(value: &Value) -> u64 {
    match value {
        Value::Null => 0,
        Value::Bool(flag) => u64::from(*flag),
        Value::String(text) => parse_number(text),
        _ => value.as_u64().unwrap(),
    }
}

fn strings(list: &Value) -> Vec<&str> {
    let items = list.as_array().into_iter().flatten();
    items.map(|item| item.as_str().unwrap()).collect()
}

/// Why `case` fails, if it does.
fn failure(case: &Value, machine: &FakeMachine, cores: &CorePmus) -> Option<String> {
    let args = [vec!["explain", "--json"], strings(&case["args"])].concat();
    let finished = machine.evstat(args).finished();

    if case["expect"] == "error" {
        let is_refused =
            ![0, STATUS_OF_A_PANIC].contains(&finished.status) && !finished.stderr.is_empty();
        return (!is_refused).then(|| format!("wanted an error: {finished:?}"));
    }
    if finished.status != 0 {
        return Some(format!("refused: {}", finished.stderr));
    }

    let ignored = strings(&case["ignore"]);
    let wanted = cores.canonical_plan(&case["expect"], &ignored);
    let got = cores.canonical_plan(&serde_json::from_str(&finished.stdout).unwrap(), &ignored);

    (got != wanted).then(|| format!("wanted {wanted:#?}\ngot {got:#?}"))
}

fn check_cases_of(machine_name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/cases.jsonl");
    let machine = FakeMachine::named(machine_name);
    let cores = CorePmus::of(&machine);

    let mut checked = 0;
    let mut failures = Vec::new();
    for line in read(&path).lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        if case["machine"] != machine_name {
            continue;
        }

        checked += 1;
        if let Some(cause) = failure(&case, &machine, &cores) {
            failures.push(format!("{} {}: {cause}", case["id"], case["args"]));
        }
    }

    assert!(checked > 0, "{machine_name} has no cases");
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn the_corners_of_the_syntax_are_encoded_as_in_perf() {
    check_cases_of("seed");
}

#[test]
fn intel_servers_are_encoded_as_in_perf() {
    check_cases_of("skx");
    check_cases_of("spr");
}

#[test]
fn a_hybrid_cpu_is_encoded_as_in_perf() {
    check_cases_of("adl");
}

#[test]
fn amd_and_arm_are_encoded_as_in_perf() {
    check_cases_of("zen4");
    check_cases_of("arm");
}
