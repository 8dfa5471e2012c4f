//! This machine's names, for the last item of a list of events or metrics.

use super::Candidates;
use crate::cli::environment::Environment;
use crate::cli::list::survey;
use crate::list::{Category, EventOrigin, ListQuery, Listing, units};
use crate::resolve::{BUILT_IN_TERMS, PmuMatch, PmuPattern};

const EVENT_KINDS: [Category; 4] = [
    Category::Hardware,
    Category::Software,
    Category::Cache,
    Category::Pmu,
];
const MODIFIERS: [(&str, &str); 2] = [("u", "In user mode only"), ("k", "In the kernel only")];

pub struct Names<'a>(pub &'a Environment);

impl Names<'_> {
    /// An error means that there is nothing to offer; running the command will say why.
    fn listing(&self, kinds: &[Category], query: ListQuery) -> Listing {
        survey(
            &ListQuery {
                kinds: kinds.to_vec(),
                ..query
            },
            self.0,
        )
        .unwrap_or_default()
    }

    pub fn events(&self, list: &str, candidates: &mut Candidates) {
        let event = last_event(list);
        match (event.split_once('/'), event.split_once(':')) {
            _ if is_at_an_address(event) => {}
            (Some((_, terms)), _) if terms.contains('/') => {}
            (Some((pmu, terms)), _) => self.terms(pmu, terms, candidates),
            (None, Some((head, rest))) => self.after_colon(head, rest, candidates),
            (None, None) => self.heads(event, candidates),
        }
    }

    /// PMUs and the systems of tracepoints stand in for the many events behind them.
    fn heads(&self, typed: &str, candidates: &mut Candidates) {
        for event in self.listing(&EVENT_KINDS, ListQuery::default()).events {
            for name in event.names().filter(|name| !name.contains('/')) {
                candidates.offer(typed, name, &event.description);
            }
        }
        self.pmus(typed, "/", candidates);
        for system in self
            .0
            .machine()
            .tracefs()
            .map(|tracefs| tracefs.systems())
            .unwrap_or_default()
        {
            candidates.offer(typed, &format!("{system}:"), "Tracepoints");
        }
    }

    fn after_colon(&self, head: &str, typed: &str, candidates: &mut Candidates) {
        let events = self
            .0
            .machine()
            .tracefs()
            .map(|tracefs| tracefs.events(head))
            .unwrap_or_default();
        events
            .iter()
            .for_each(|event| candidates.offer(typed, event, ""));
        if events.is_empty() {
            MODIFIERS
                .iter()
                .for_each(|(letter, meaning)| candidates.offer(typed, letter, meaning));
        }
    }

    fn terms(&self, pmu: &str, terms: &str, candidates: &mut Candidates) {
        let (typed, machine) = (last_item(terms), self.0.machine());
        let pattern = PmuPattern::new(pmu, PmuMatch::Instances);
        let fields = machine
            .pmus()
            .filter(|pmu| pattern.matches(&pmu.name))
            .flat_map(|pmu| pmu.field_names());
        fields.for_each(|field| candidates.offer(typed, &format!("{field}="), "Field"));
        for term in BUILT_IN_TERMS {
            let is_flag = term.ends_with("inherit") || term == "percore";
            candidates.offer(
                typed,
                &format!("{term}{}", if is_flag { "" } else { "=" }),
                "Term",
            );
        }
        let query = ListQuery {
            unit: Some(pmu.to_owned()),
            ..ListQuery::default()
        };
        for event in self.listing(&[Category::Pmu], query).events {
            let inside = event
                .name
                .split('/')
                .nth(1)
                .filter(|_| event.origin == EventOrigin::Driver);
            candidates.offer(
                typed,
                &format!("{}/", inside.unwrap_or(&event.name)),
                &event.description,
            );
        }
    }

    pub fn pmus(&self, typed: &str, suffix: &str, candidates: &mut Candidates) {
        let machine = self.0.machine();
        let families = units(&machine, &ListQuery::default())
            .into_iter()
            .map(|unit| unit.name);
        // A server has hundreds of instances; they wait until their family has been typed.
        let is_begun = |name: &&String| {
            name.trim_end_matches(|c: char| c.is_ascii_digit()).len() <= typed.len()
        };
        for name in families.chain(machine.pmu_names().iter().filter(is_begun).cloned()) {
            let short = name.strip_prefix("uncore_").filter(|_| !typed.is_empty());
            for name in [name.as_str()]
                .into_iter()
                .chain(short)
                .filter(|name| name.starts_with(typed))
            {
                candidates.offer(typed, &format!("{name}{suffix}"), "PMU");
            }
        }
    }

    pub fn core_types(&self, typed: &str, candidates: &mut Candidates) {
        for core in self.0.machine().cores() {
            candidates.offer(typed, core.name.trim_start_matches("cpu_"), "");
        }
    }

    pub fn process_names(&self, typed: &str, candidates: &mut Candidates) {
        let machine = self.0.machine();
        for name in machine
            .processes()
            .into_iter()
            .filter_map(|process| machine.task_name(process))
        {
            candidates.offer(typed, &name, "");
        }
    }

    pub fn process_ids(&self, list: &str, candidates: &mut Candidates) {
        let machine = self.0.machine();
        for process in machine.processes() {
            candidates.offer(
                last_item(list),
                &process.to_string(),
                &machine.task_name(process).unwrap_or_default(),
            );
        }
    }

    pub fn metrics(&self, list: &str, candidates: &mut Candidates) {
        let listing = self.listing(
            &[Category::Metric, Category::MetricGroup],
            ListQuery::default(),
        );
        for metric in listing.metrics.iter().map(|metric| &metric.definition) {
            candidates.offer(last_item(list), &metric.name, &metric.description);
        }
        for group in &listing.groups {
            candidates.offer(last_item(list), &group.name, &group.description);
        }
    }

    pub fn things_to_list(&self, typed: &str, candidates: &mut Candidates) {
        Category::SPELLINGS
            .iter()
            .for_each(|(_, spellings)| candidates.offer(typed, spellings[0], "Kind"));
        if !typed.is_empty() {
            self.events(typed, candidates);
            self.metrics(typed, candidates);
        }
    }
}

fn last_item(list: &str) -> &str {
    list.rsplit(',').next().unwrap_or(list).trim_start()
}

/// No name can be offered there, and the slashes of a path or of a breakpoint's length open no terms.
fn is_at_an_address(event: &str) -> bool {
    event.starts_with("uprobe:") || event.starts_with("mem:")
}

/// What follows the last comma or brace that is not between an event's slashes.
fn last_event(list: &str) -> &str {
    let (mut start, mut in_terms) = (0, false);
    for (at, c) in list.char_indices() {
        match c {
            '/' if is_at_an_address(&list[start..]) => {}
            '/' => in_terms = !in_terms,
            ',' | '{' | ' ' if !in_terms => start = at + 1,
            _ => {}
        }
    }
    &list[start..]
}
