//! The built-in events of every CPU.

use std::collections::{BTreeMap, BTreeSet};

use regex_lite::Regex;

use super::*;
use crate::machine::{Machine, Roots};
use crate::resolve::Resolver;
use crate::tables::builtin::BuiltInModel;
use crate::tables::builtin::rows::parse_event;
use crate::testing::machine::FakeMachine;

/// A text that `pattern` matches, for the few constructs that the kernel's patterns use.
fn example_of(pattern: &str) -> String {
    let mut example = pattern.to_owned();

    for (construct, replacement) in [
        (r"\[\[:xdigit:\]\]\{4\}", "0000"),
        (r"\[\[:xdigit:\]\]\+", "FF"),
        (r"\[\[:xdigit:\]\]", "0"),
        (r"\(([^|)]*)[^)]*\)", "$1"),
        (r"\[(.)[^\]]*\]", "$1"),
        (r"\.\*|[\^$\\]", ""),
    ] {
        let construct = Regex::new(construct).unwrap();
        example = construct.replace_all(&example, replacement).into_owned();
    }
    example
}

/// The sysfs name of a PMU that `event` is for.
fn pmu_for(event: &EventDef) -> String {
    let unit = event.pmu.as_deref().unwrap_or("cpu").replace(',', "1_");

    // PMUs with different identifiers are different instances.
    match &event.compat {
        Some(compat) => format!("{unit}_{}", compat.bytes().map(u32::from).sum::<u32>()),
        None => unit,
    }
}

/// A machine that has a PMU for each of `events`, with a field for each of their terms.
fn machine_for(cpuid: &str, events: &[EventDef]) -> FakeMachine {
    let mut pmus: BTreeMap<String, (&EventDef, BTreeSet<&str>)> = BTreeMap::new();
    for event in events {
        let (_, fields) = pmus
            .entry(pmu_for(event))
            .or_insert((event, BTreeSet::new()));
        let terms = event.terms.split(',');
        fields.extend(terms.flat_map(|term| term.split('=').next()));
    }

    let mut description = format!("cpuid {cpuid}\npackage 0\n");
    for (pmu_type, (name, (event, fields))) in (10..).zip(pmus) {
        description += &format!("pmu {name} {pmu_type}\n");
        if name.starts_with("cpu_") {
            description += "cpus 0\n";
        }
        if let Some(compat) = &event.compat {
            description += &format!("identifier {}\n", example_of(compat));
        }
        for field in fields {
            description += &match field {
                // Skylake's CHA filter, which the tables give as a raw word.
                "config1" => "format filter=config1:32-63\n".to_owned(),
                _ => format!("format {field}=config:0-63\n"),
            };
        }
    }
    FakeMachine::described(&description)
}

#[test]
fn every_name_of_every_table_resolves_on_its_pmu() {
    let sources = Sources::default();
    let mut tables_seen = BTreeSet::new();
    let mut resolved = 0;

    for model in BuiltInModel::all() {
        let cpuid = example_of(model.pattern);
        let chosen = BuiltInModel::of(&cpuid).map(|chosen| chosen.table);
        assert_eq!(chosen, Some(model.table), "for {cpuid}");
        if !tables_seen.insert(model.table) {
            continue;
        }

        let events = built_in(&cpuid).events();
        let files = machine_for(&cpuid, &events);
        let machine = Machine::new(Roots {
            sysfs: files.root.path().join("sys"),
            procfs: files.root.path().join("proc"),
            cpuid: Some(cpuid),
        });
        let resolver = Resolver::new(&machine, &sources);

        for same_name in events.chunk_by(|a, b| a.name == b.name) {
            let name = &same_name[0].name;
            let found = resolver.lookup(name);
            let found = found.unwrap_or_else(|| panic!("{name} on {}", model.table));

            for event in same_name {
                let pmu = pmu_for(event);
                let is_there = found.events.iter().any(|found| found.pmu.name == pmu);
                assert!(is_there, "{pmu}/{name}/ on {}", model.table);
                resolved += 1;
            }
        }
    }

    assert!(tables_seen.len() >= 96 && resolved >= 55_844, "{resolved}");
}

#[test]
fn each_architecture_has_its_encodings() {
    for (cpuid, name, expected) in [
        (
            SAPPHIRE_RAPIDS,
            "MEM_LOAD_RETIRED.L3_MISS",
            "event=0xd1,umask=0x20",
        ),
        ("AuthenticAMD-23-31-0", "ex_ret_instr", "event=0xc0"),
        ("0x00000000410fd4f0", "stall_slot_backend", "event=0x3d"),
        (
            "0x00000000611f0230",
            "hnf_cache_miss",
            "eventid=0x1,type=0x5",
        ),
        ("0x00800200", "pm_run_inst_cmpl", "event=0x500fa"),
        ("IBM,3931,704,A01,3.7,002f", "l1d_dir_writes", "event=0x4"),
        (
            "0x602-0x3-0x0",
            "fw_misaligned_store",
            "config=0x8000000000000001",
        ),
    ] {
        assert_eq!(terms(&built_in(cpuid), name), [expected], "{name}");
    }
}

#[test]
fn an_event_has_its_constraints_and_evstats_description() {
    let granite_rapids = built_in("GenuineIntel-6-AD-1");

    let offcore = event(&granite_rapids, "ocr.demand_data_rd.l3_miss");
    let first_four = AllowedCounters::General {
        mask: 0b1111,
        mask_without_smt: None,
    };
    assert_eq!(offcore.counters, Some(first_four));
    assert_eq!(offcore.shared_register, Some(0x1a6));
    assert_eq!(offcore.topic, "memory");

    let load = event(&granite_rapids, "mem_load_retired.l3_hit");
    assert!(load.retirement_latency.is_some() && !load.description.is_empty());
    assert!(event(&granite_rapids, "unc_cha_clockticks").per_package);
}

#[test]
fn a_look_up_unpacks_one_block_and_counter_counts_none() {
    let tables = built_in(SAPPHIRE_RAPIDS);

    assert_eq!(tables.counters("cpu", true), counts(8, 4));
    assert_eq!(tables.counters("uncore_irp_3", false), counts(2, 0));
    assert_eq!(tables.built_in.unpacked_blocks(), 0);

    assert_eq!(
        terms(&tables, "br_inst_retired.all_branches"),
        ["event=0xc4"]
    );
    assert_eq!(tables.built_in.unpacked_blocks(), 1);
}

#[test]
fn a_bad_row_is_refused_with_its_cause() {
    for (row, cause) in [
        ("a core cache event=0x1", "separated by tabs"),
        ("a\tcore\tcache\tevent=0x1\tcounters=0-40", "no counter 32"),
        (
            "a\tcore\tcache\tevent=0x1\tfixed=x",
            "'x' is not a valid number",
        ),
        ("a\tcore\tcache\tevent=0x1\tpinned", "'pinned' is unknown"),
    ] {
        assert_contains(&parse_event(row).unwrap_err(), cause);
    }
}
