//! What scrapes show of made-up readings.

use std::net::Ipv4Addr;

use super::info::HostInfo;
use super::registry::SeriesRegistry;
use super::scrape_cache::{SCRAPER_TIMEOUT, ScraperId};
use crate::aggregate::{Level, View};
use crate::format::Text;
use crate::stream::*;

const PARTIAL: &str = "evstat_event_partial";
const TOTAL: &str = "evstat_events_total";
const COVERAGE: &str = "evstat_event_coverage_ratio";

fn slot(cgroup: &str) -> Slot {
    Slot {
        event: EventId(0),
        cpu: None,
        thread: None,
        cgroup: Some(cgroup.into()),
        supported: true,
    }
}

/// One event in one cgroup.
fn manifest() -> Manifest {
    let part = Part {
        event: EventId(0),
        label: "e".into(),
        unit: String::new(),
        scale: 1.0,
        per_core: false,
    };

    Manifest {
        series: vec![Series {
            is_metric_input: false,
            name: "e".into(),
            merging: Merging::Summed,
            parts: vec![part],
        }],
        events: vec![EventInfo {
            pmu: "cpu".into(),
            gauge: None,
            per_package: false,
            ..EventInfo::default()
        }],
        slots: [slot("a")].into_iter().collect(),
        for_each_cgroup: true,
        ..Manifest::new(Subject::System)
    }
}

fn snapshot(value: u64, enabled: u64, running: u64) -> Snapshot {
    Snapshot {
        readings: vec![Reading {
            value,
            enabled,
            running,
            ..Reading::default()
        }],
        ..Snapshot::default()
    }
}

fn scraper() -> ScraperId {
    ScraperId::new(Ipv4Addr::LOCALHOST.into(), "test")
}

/// The value of the first series of `family`, in a scrape at `now`.
fn scrape(registry: &mut SeriesRegistry, now: &Snapshot, family: &str) -> Option<f64> {
    let mut text = Text::default();
    registry.scrape(scraper(), now, &mut text);

    let prefix = format!("{family}{{");
    let line = text
        .as_str()
        .lines()
        .find(|line| line.starts_with(&prefix))?;
    line.rsplit(' ').next()?.parse().ok()
}

#[test]
fn a_total_never_falls_and_an_overestimate_does_not_last() {
    let registry = &mut SeriesRegistry::new(&manifest(), View::default(), HostInfo::default());
    assert_eq!(scrape(registry, &snapshot(100, 50, 5), TOTAL), Some(1000.0));

    let tick = snapshot(100, 100, 50);
    registry.close_interval(&tick);
    assert_eq!(scrape(registry, &tick, TOTAL), Some(1000.0));
    assert_eq!(scrape(registry, &tick, COVERAGE), Some(0.5));

    let later = snapshot(1100, 150, 100);
    assert_eq!(scrape(registry, &later, TOTAL), Some(1200.0));
}

#[test]
fn an_event_that_never_got_a_counter_is_not_served_as_zero() {
    let registry = &mut SeriesRegistry::new(&manifest(), View::default(), HostInfo::default());
    let tick = snapshot(0, 100, 0);
    let later = snapshot(0, 150, 0);

    registry.close_interval(&tick);

    assert_eq!(scrape(registry, &tick, TOTAL), None);
    assert_eq!(scrape(registry, &later, TOTAL), None);
    assert_eq!(scrape(registry, &later, COVERAGE), Some(0.0));
    let partial_intervals = scrape(registry, &later, "evstat_event_partial_intervals_total");
    assert_eq!(partial_intervals, Some(1.0));
}

#[test]
fn a_thread_that_has_counted_is_still_served_while_it_sleeps() {
    let by_thread = View {
        level: Level::Thread,
        ..View::default()
    };
    let registry = &mut SeriesRegistry::new(&manifest(), by_thread, HostInfo::default());

    for (count, expected) in [(0, None), (7, Some(7.0)), (7, Some(7.0))] {
        let tick = snapshot(count, count, count);
        registry.close_interval(&tick);
        assert_eq!(scrape(registry, &tick, TOTAL), expected);
    }
}

#[test]
fn a_level_may_fall() {
    let mut manifest = manifest();
    manifest.events[0].gauge = Some(Gauge::Sum);
    let registry = &mut SeriesRegistry::new(&manifest, View::default(), HostInfo::default());

    registry.close_interval(&snapshot(70, 100, 100));

    let later = snapshot(60, 150, 150);
    assert_eq!(scrape(registry, &later, "evstat_level"), Some(60.0));
}

#[test]
fn a_cgroup_that_takes_over_a_slot_starts_from_zero() {
    let registry = &mut SeriesRegistry::new(&manifest(), View::default(), HostInfo::default());
    let tick = snapshot(500, 100, 100);
    registry.close_interval(&tick);

    let id = SlotId(0);
    let last = tick.readings[0];
    registry.change(&Change::RetireSlot { id, last });
    let slot = slot("b");
    registry.change(&Change::AddSlot { id, slot });
    let tick = snapshot(7, 50, 50);
    registry.close_interval(&tick);

    assert_eq!(scrape(registry, &tick, TOTAL), Some(7.0));
}

#[test]
fn a_gap_between_two_scrapes_marks_the_second_and_names_its_cause() {
    let registry = &mut SeriesRegistry::new(&manifest(), View::default(), HostInfo::default());
    assert_eq!(scrape(registry, &snapshot(1, 1, 1), PARTIAL), Some(0.0));

    let with_gap = |count| {
        let mut snapshot = snapshot(count, count, count);
        snapshot.readings[0].add_gap(GapCause::Detached);
        snapshot
    };
    for count in 2..5 {
        registry.close_interval(&with_gap(count));
    }

    let mut text = Text::default();
    registry.scrape(scraper(), &with_gap(5), &mut text);
    for line in [
        r#"evstat_event_partial{event="e",pmu="cpu",cgroup="a"} 1"#,
        r#"evstat_event_partial_cause{event="e",pmu="cpu",cgroup="a",cause="detached"} 1"#,
    ] {
        assert!(text.as_str().contains(line), "{}", text.as_str());
    }
    assert_eq!(scrape(registry, &with_gap(6), PARTIAL), Some(0.0));
}

#[test]
fn a_gap_in_the_open_interval_marks_the_total_at_once() {
    let registry = &mut SeriesRegistry::new(&manifest(), View::default(), HostInfo::default());
    registry.close_interval(&snapshot(1, 1, 1));

    let mut now = snapshot(2, 2, 2);
    now.readings[0].add_gap(GapCause::Evicted);

    assert_eq!(scrape(registry, &now, PARTIAL), Some(1.0));
}

/// Removes the one cgroup with a last count of 9, and lets three intervals pass until `time`.
fn remove_cgroup(registry: &mut SeriesRegistry, time: std::time::Duration) {
    let id = SlotId(0);
    let last = snapshot(9, 9, 9).readings[0];
    registry.change(&Change::RetireSlot { id, last });

    for _ in 0..3 {
        registry.close_interval(&Snapshot {
            time,
            ..snapshot(0, 0, 0)
        });
    }
}

#[test]
fn a_removed_cgroup_is_served_once_more_with_its_last_count() {
    let registry = &mut SeriesRegistry::new(&manifest(), View::default(), HostInfo::default());
    assert_eq!(scrape(registry, &snapshot(1, 1, 1), TOTAL), Some(1.0));

    remove_cgroup(registry, SCRAPER_TIMEOUT / 2);

    assert_eq!(scrape(registry, &snapshot(0, 0, 0), TOTAL), Some(9.0));
    assert_eq!(scrape(registry, &snapshot(0, 0, 0), TOTAL), None);
}

#[test]
fn a_removed_cgroup_is_not_kept_for_a_scraper_that_has_fallen_silent() {
    let registry = &mut SeriesRegistry::new(&manifest(), View::default(), HostInfo::default());
    assert_eq!(scrape(registry, &snapshot(1, 1, 1), TOTAL), Some(1.0));

    remove_cgroup(registry, SCRAPER_TIMEOUT);

    assert_eq!(scrape(registry, &snapshot(0, 0, 0), TOTAL), None);
}

#[test]
fn an_event_of_the_kernel_alone_has_no_value_in_user_mode_even_while_the_target_sleeps() {
    let mut manifest = manifest();
    manifest.events[0].kernel_only = true;
    let registry = &mut SeriesRegistry::new(&manifest, View::default(), HostInfo::default());

    for time in [0, 100, 100] {
        let tick = snapshot(0, time, time);
        registry.close_interval(&tick);

        assert_eq!(scrape(registry, &tick, TOTAL), None);
        assert_eq!(scrape(registry, &tick, "evstat_event_supported"), Some(0.0));
    }
}

#[test]
fn a_scraper_that_falls_thousands_of_cgroups_behind_is_told_so_and_costs_no_more_memory() {
    let registry = &mut SeriesRegistry::new(&manifest(), View::default(), HostInfo::default());
    let now = snapshot(1, 1, 1);
    let exposition_after = |registry: &mut SeriesRegistry, passing: usize| {
        for number in 0..passing {
            let (id, slot) = (SlotId(1), slot(&number.to_string()));
            registry.change(&Change::AddSlot { id, slot });
            let last = now.readings[0];
            registry.change(&Change::RetireSlot { id, last });
        }
        for _ in 0..3 {
            registry.close_interval(&now);
        }

        let mut text = Text::default();
        registry.scrape(scraper(), &now, &mut text);
        text.as_str().to_owned()
    };

    for (passing, served, overruns) in [(0, 1, 0), (2000, 2001, 0), (2001, 1, 1)] {
        let text = exposition_after(registry, passing);

        assert_eq!(text.matches("evstat_cgroup_info{").count(), served);
        assert!(text.ends_with(&format!("evstat_scraper_overruns_total {overruns}\n")));
    }
}
