//! Placing one group, and rotating several.

use super::*;
use crate::schedule::assignment::AssignError;

fn placed(model: &PmuModel, events: &[EventFacts]) -> String {
    let counters = assign(model, &constraints(model, events)).unwrap();
    counters
        .iter()
        .map(Counter::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

fn assign_error(model: &PmuModel, events: &[EventFacts]) -> AssignError {
    assign(model, &constraints(model, events)).unwrap_err()
}

#[test]
fn the_most_constrained_event_chooses_first() {
    let events = [
        raw(SLOTS),
        raw(RETIRING),
        raw(BRANCHES),
        only_on(0xf),
        only_on(1),
        raw(CYCLES),
    ];
    assert_eq!(
        placed(&golden_cove(false), &events),
        "fixed 3, topdown, general 2, general 1, general 0, fixed 1"
    );
    assert_eq!(
        placed(&golden_cove(true), &events),
        "fixed 3, topdown, general 2, general 1, general 0, general 3"
    );
    assert_eq!(placed(&golden_cove(true), &[]), "");
}

#[test]
fn a_pair_takes_the_next_counter_too() {
    assert_eq!(
        placed(&zen(true), &[raw(0xc0), raw(0x03), raw(0x103)]),
        "general 5, general 0, general 2"
    );
    let long = |config| with_config1(config, 1);
    assert_eq!(
        placed(&arm(false), &[long(0x11), long(0x08), raw(0x03)]),
        "fixed 0, general 0, general 2"
    );
}

#[test]
fn there_is_no_backtracking() {
    let [low, middle] = [only_on(0b011), only_on(0b110)];
    assert_eq!(
        placed(&skylake(false), &[low, low, middle]),
        "general 0, general 1, general 2"
    );
    assert_eq!(assign_error(&skylake(false), &[middle, low, low]).member, 2);
}

#[test]
fn a_refusal_names_the_member_and_the_cause() {
    let offcore = |value| with_config1(0x12a, value);
    let frontend = |value| with_config1(0x1c6, value);
    let cha = build(uncore(SKYLAKE_X, "uncore_cha"));
    let intel = golden_cove(true);
    let guest = intel.with_general_counters(1);
    for (model, events, member, words) in [
        (
            &intel,
            vec![only_on(3); 4],
            2,
            "all 2 counters that it can use (general 0, general 1)",
        ),
        (&intel, vec![only_on(4); 2], 1, "only counter general 2"),
        (&intel, vec![raw(BRANCHES); 100], 8, "all 8 counters"),
        (
            &guest,
            vec![with_config1(0x1cd, 4)],
            0,
            "has none of the counters",
        ),
        (
            &intel,
            vec![offcore(1), offcore(2), offcore(1), offcore(3)],
            3,
            "one of the 2 offcore response registers",
        ),
        (
            &intel,
            vec![offcore(1), frontend(2), frontend(2), frontend(3)],
            3,
            "the frontend register",
        ),
        (
            &intel,
            vec![raw(RETIRING), raw(SLOTS)],
            0,
            "`slots` as the first",
        ),
        (
            &intel,
            vec![raw(CYCLES), raw(SLOTS), raw(RETIRING)],
            2,
            "`slots` as the first",
        ),
        (
            &intel,
            vec![raw(SLOTS), raw(RETIRING), raw(RETIRING)],
            2,
            "already has this topdown event",
        ),
        (&zen(true), vec![raw(0x03); 4], 3, "two adjacent counters"),
        (
            &cha,
            vec![
                raw(0x35),
                with_config1(0x36, 1),
                with_config1(0x35, 1 << 32),
            ],
            2,
            "the filter register",
        ),
    ] {
        let assign_error = assign_error(model, &events);
        assert_eq!(
            (assign_error.member, assign_error.is_caused_by_watchdog()),
            (member, false),
            "{words}"
        );
        assert!(assign_error.to_string().contains(words), "{assign_error}");
    }
}

#[test]
fn only_filtered_events_share_the_opcode_filter() {
    let events = |config| [with_config1(config, 1 << 32), with_config1(config, 2 << 32)];
    assert_eq!(
        placed(&build(uncore(SKYLAKE_X, "uncore_cha")), &events(0x34)),
        "general 0, general 1"
    );
    assert_eq!(
        placed(&build(uncore(SKYLAKE_X, "uncore_imc")), &events(0x35)),
        "general 0, general 1"
    );
}

#[test]
fn the_watchdog_starves_a_group_that_the_kernel_accepts() {
    let full = [
        [raw(CYCLES)].as_slice(),
        &[raw(BRANCHES); 4],
        &[raw(INSTRUCTIONS)],
    ]
    .concat();
    assert!(placed(&skylake(false), &full).starts_with("fixed 1"));
    for (model, member) in [(skylake(true), 4), (zen(true), 5)] {
        let assign_error = assign_error(&model, &full);
        assert_eq!(
            (assign_error.member, assign_error.is_caused_by_watchdog()),
            (member, true)
        );
        assert!(assign_error.to_string().contains("NMI watchdog"));
    }
    assert!(placed(&build(uncore(SKYLAKE_X, "uncore_imc")), &[raw(1); 4]).ends_with("general 3"));
}

#[test]
fn shares_follow_the_rotation() {
    let model = skylake(true);
    let group = |events: &[EventFacts]| GroupDemand {
        constraints: constraints(&model, events),
        pinned: false,
    };
    let any = |count| group(&vec![raw(BRANCHES); count]);
    let pinned = |count| GroupDemand {
        pinned: true,
        ..any(count)
    };
    let starved = group(&[[raw(BRANCHES); 4].as_slice(), &[raw(CYCLES)]].concat());
    for (groups, shares) in [
        (vec![], vec![]),
        (vec![any(2), any(2)], vec![1.0; 2]),
        (vec![any(4); 4], vec![0.25; 4]),
        (vec![any(1); 8], vec![0.5; 8]),
        (
            vec![any(1), any(1), any(4), any(1)],
            vec![0.5, 0.75, 0.25, 0.25],
        ),
        (
            vec![any(2), pinned(2), pinned(3), any(2)],
            vec![0.5, 1.0, 0.0, 0.5],
        ),
        (vec![starved, any(1)], vec![0.0, 0.5]),
    ] {
        assert_eq!(
            running_shares(&model, &groups.iter().collect::<Vec<_>>()),
            shares
        );
    }
}

#[test]
fn each_field_of_a_filter_is_shared_by_itself() {
    let cha = build(uncore(SKYLAKE_X, "uncore_cha"));
    let state = |state: u64| with_config1(0x0334, state << 17);
    let opcode = with_config1(0x35, 1 << 41);

    assert_eq!(
        placed(&cha, &[state(1), opcode, state(1)]),
        "general 0, general 1, general 2"
    );
    assert_eq!(assign_error(&cha, &[state(1), opcode, state(2)]).member, 2);
}

#[test]
fn generic_last_level_cache_events_share_the_offcore_registers() {
    let events = [0x2, 0x1_0002, 0x102].map(|id| coded(EventCode::Cache(id)));
    let error = assign_error(&golden_cove(false), &events);

    assert_eq!(error.member, 2);
    assert!(error.to_string().contains("offcore response"));
}

#[test]
fn haswell_with_smt_opens_and_never_runs_three_events_beside_a_memory_event() {
    let group = [raw(BRANCHES), raw(0x81d0), raw(INSTRUCTIONS), raw(BRANCHES)];
    let error = assign_error(&build(core(HASWELL_X)), &group);
    assert_eq!(error.member, 3);
    assert!(error.is_caused_by_smt());

    assert!(placed(&build(core(HASWELL_X)), &[raw(BRANCHES); 4]).ends_with("general 3"));
    assert!(placed(&build(without_smt(HASWELL_X)), &group).contains("general 2"));
}
