//! Packings whose best answer is known, and what holds for every packing.

use proptest::collection::vec;
use proptest::prelude::{Just, any, prop_oneof, proptest};
use proptest::sample::Index;
use proptest::strategy::Strategy as Generator;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::schedule::load::CounterLimits;

fn packed(
    model: &PmuModel,
    events: &[EventFacts],
    metrics: &[&[usize]],
    strategy: Strategy,
) -> Packing {
    let metrics: Vec<Vec<usize>> = metrics.iter().map(|metric| metric.to_vec()).collect();
    pack(model, &constraints(model, events), &metrics, strategy)
}

#[test]
fn coherent_spends_a_group_to_keep_metrics_whole() {
    let metrics: [&[usize]; 4] = [&[0, 1, 2], &[3, 4, 5], &[5, 0], &[1, 2, 3, 4]];
    let pack = |strategy| packed(&skylake(true), &[raw(BRANCHES); 6], &metrics, strategy);
    assert_eq!(pack(Strategy::Tight).groups, [vec![0, 1, 2, 3], vec![4, 5]]);
    assert_eq!(pack(Strategy::Coherent).groups.len(), 3);
}

#[test]
fn a_block_joins_the_group_that_has_most_of_it() {
    let metrics: [&[usize]; 3] = [&[0, 1, 2, 3, 4], &[5, 6, 7, 8, 9], &[8, 9, 10]];
    let packing = packed(
        &golden_cove(false),
        &[raw(BRANCHES); 11],
        &metrics,
        Strategy::Coherent,
    );
    assert_eq!(
        packing.groups,
        [vec![0, 1, 2, 3, 4], vec![5, 6, 7, 8, 9, 10]]
    );
}

#[test]
fn a_later_group_with_room_does_not_win_over_a_cheaper_one() {
    let metrics: [&[usize]; 3] = [&[0, 1, 2, 3, 4], &[5, 6, 7, 8, 9], &[0, 1, 10]];
    let packing = packed(
        &golden_cove(false),
        &[raw(BRANCHES); 11],
        &metrics,
        Strategy::Coherent,
    );
    assert_eq!(
        packing.groups,
        [vec![0, 1, 2, 3, 4, 10], vec![5, 6, 7, 8, 9]]
    );
}

#[test]
fn a_retry_that_saves_no_group_changes_nothing() {
    let metrics: [&[usize]; 4] = [&[0, 1, 2], &[3, 4, 5], &[6, 7, 8], &[9, 10, 11]];
    assert_eq!(
        packed(
            &skylake(false),
            &[raw(BRANCHES); 12],
            &metrics,
            Strategy::Coherent
        )
        .groups,
        metrics
    );
}

#[test]
fn a_metric_too_large_for_a_group_reads_from_its_fullest_groups() {
    let metrics: [&[usize]; 3] = [&[0, 1, 2, 3], &[3, 4, 5, 6], &[0, 3, 4, 5, 6]];
    let packing = packed(
        &skylake(false),
        &[raw(BRANCHES); 7],
        &metrics,
        Strategy::Coherent,
    );
    assert_eq!(
        packing.sources,
        [vec![0; 4], vec![1; 4], vec![0, 1, 1, 1, 1]]
    );
}

#[test]
fn slots_leads_the_topdown_events() {
    let events = [
        raw(BRANCHES),
        raw(RETIRING),
        raw(BAD_SPECULATION),
        raw(SLOTS),
    ];
    for strategy in [Strategy::Tight, Strategy::Coherent] {
        assert_eq!(
            packed(&golden_cove(true), &events, &[&[0, 1, 3], &[2]], strategy).groups,
            [[3, 1, 2, 0]]
        );
    }
}

#[test]
fn an_event_that_fits_nowhere_stands_alone() {
    let events = [raw(0x1cd), raw(BRANCHES), raw(RETIRING), raw(CYCLES)];
    let packing = packed(
        &golden_cove(false).with_general_counters(1),
        &events,
        &[&[0, 1, 2, 3], &[]],
        Strategy::Coherent,
    );
    assert_eq!(packing.groups, [vec![1, 3], vec![2], vec![0]]);
    assert_eq!(packing.sources, [vec![2, 0, 1, 0], vec![]]);
}

#[test]
fn retries_find_what_one_pass_misses() {
    // Largest first puts the threes together and needs a third group.
    let metrics: [&[usize]; 6] = [
        &[0, 1, 2],
        &[3, 4, 5],
        &[6, 7],
        &[8, 9],
        &[10, 11],
        &[12, 13],
    ];
    let packing = packed(
        &golden_cove(false).with_general_counters(7),
        &[raw(BRANCHES); 14],
        &metrics,
        Strategy::Coherent,
    );
    // Exactly this one: what `explain` showed a user must not change with the next build.
    assert_eq!(
        packing.groups,
        [[6, 7, 3, 4, 5, 10, 11], [0, 1, 2, 12, 13, 8, 9]]
    );
}

#[test]
fn more_events_than_one_batch_are_all_placed() {
    let packing = packed(
        &skylake(false),
        &[raw(BRANCHES); 1200],
        &[],
        Strategy::Tight,
    );
    assert_eq!(
        (packing.groups.len(), packing.groups.concat()),
        (300, (0..1200).collect())
    );
}

#[test]
fn the_scarcest_part_sets_the_number_of_groups() {
    let offcore = (1..=5).map(|value| with_config1(0x12a, value)).collect();
    let with_cycles = [
        [raw(BRANCHES); 4].as_slice(),
        &[raw(CYCLES), raw(INSTRUCTIONS)],
    ]
    .concat();
    for (model, events, groups) in [
        (skylake(false), with_cycles.clone(), 1),
        (skylake(true), with_cycles, 2),
        (
            skylake(false),
            [[raw(CYCLES); 4], [raw(INSTRUCTIONS); 4]].concat(),
            2,
        ),
        (
            golden_cove(true),
            [[raw(BRANCHES); 12], [only_on(0xf); 12]].concat(),
            3,
        ),
        (
            golden_cove(true),
            [[raw(BRANCHES); 5], [only_on(1); 5]].concat(),
            5,
        ),
        (golden_cove(true), offcore, 3),
        (zen(true), [[raw(0xc0); 5], [raw(0x03); 5]].concat(), 3),
        (
            arm(false),
            [
                [with_config1(0x08, 1); 3].as_slice(),
                &[with_config1(0x11, 1)],
            ]
            .concat(),
            1,
        ),
    ] {
        let constraints = constraints(&model, &events);
        assert_eq!(
            CounterLimits::new(&model, &constraints).min_groups(constraints.iter()),
            groups,
            "{events:x?}"
        );
        assert_eq!(
            pack(&model, &constraints, &[], Strategy::Tight)
                .groups
                .len(),
            groups,
            "{events:x?}"
        );
    }
}

#[test]
fn scarcer_events_weigh_more() {
    let model = golden_cove(true);
    let rising = [
        raw(SLOTS),
        raw(INSTRUCTIONS),
        raw(BRANCHES),
        only_on(0xf),
        with_config1(0x12a, 1),
        only_on(1),
    ];
    let constraints = constraints(&model, &rising);
    let limits = CounterLimits::new(&model, &constraints);
    let weights: Vec<u32> = constraints
        .iter()
        .map(|demand| limits.weight(demand))
        .collect();
    assert!(weights.is_sorted_by(|a, b| a < b), "{weights:?}");
}

#[test]
fn any_full_limit_rejects_a_load() {
    let model = skylake(false);
    let events = constraints(&model, &[only_on(1), raw(BRANCHES)]);
    let limits = CounterLimits::new(&model, &events);
    assert_eq!(limits.weight(&events[0]), 5 * limits.weight(&events[1]));
    let mut load = limits.load(&events[0]);
    assert!(load.is_within(limits.capacity));
    for _ in 0..3 {
        load += load;
        assert!(!load.is_within(limits.capacity), "{load:?}");
    }
}

#[test]
fn a_table_with_every_possible_mask_still_packs() {
    let model = golden_cove(true);
    let events = constraints(&model, &(1..=0xff).map(only_on).collect::<Vec<_>>());
    let groups = pack(&model, &events, &[], Strategy::Tight).groups;
    assert_eq!(groups.concat().len(), events.len());
    assert!(groups.iter().all(|group| runs(&model, &events, group)));
}

#[test]
fn with_more_metrics_than_are_searched_each_still_reads_one_group() {
    let metrics: Vec<Vec<usize>> = (0..2400)
        .map(|index| vec![0, 1 + index % 3, 4 + index % 800])
        .collect();
    let metrics = [metrics, vec![vec![0, 3], vec![0]]].concat();
    let model = skylake(false);
    let packing = pack(
        &model,
        &constraints(&model, &[raw(BRANCHES); 804]),
        &metrics,
        Strategy::Coherent,
    );

    for (metric, sources) in metrics.iter().zip(&packing.sources) {
        assert_eq!(distinct(sources).len(), 1);
        assert!(
            metric
                .iter()
                .all(|event| packing.groups[sources[0]].contains(event))
        );
    }
}

fn any_model() -> impl Generator<Value = PmuModel> {
    let designs = [skylake, golden_cove, golden_cove, zen, arm];
    (any::<Index>(), any::<bool>())
        .prop_map(move |(design, watchdog)| design.get(&designs)(watchdog))
}

/// Any two of the masks nest or are disjoint, so the order of a group does not decide whether it fits.
fn any_event() -> impl Generator<Value = EventFacts> {
    prop_oneof![
        4 => Just(raw(BRANCHES)),
        4 => proptest::sample::select(vec![0x1, 0x3, 0xc, 0xf, 0x100]).prop_map(only_on),
        2 => proptest::sample::select(vec![INSTRUCTIONS, CYCLES, 0x300, 0x03, 0x11]).prop_map(raw),
        2 => (1..5_u64).prop_map(|value| with_config1(0x12a, value)),
        1 => (1..3_u64).prop_map(|value| with_config1(0x1c6, value)),
    ]
}

/// `slots` and the topdown events come first, and a metric with one of those has `slots`.
fn any_workload() -> impl Generator<Value = (Vec<EventFacts>, Vec<Vec<usize>>)> {
    (
        vec(any_event(), 0..30),
        vec(vec(any::<Index>(), 0..8), 0..16),
    )
        .prop_map(|(others, choices)| {
            let events = [
                vec![raw(SLOTS), raw(RETIRING), raw(BAD_SPECULATION)],
                others,
            ]
            .concat();
            let metric = |choices: &Vec<Index>| {
                let mut metric: Vec<usize> = choices
                    .iter()
                    .map(|choice| choice.index(events.len()))
                    .collect();
                metric.extend(metric.iter().any(|&event| event < 3).then_some(0));
                metric
            };
            let metrics = choices.iter().map(metric).collect();
            (events, metrics)
        })
}

fn runs(model: &PmuModel, events: &[Constraint], group: &[usize]) -> bool {
    assign(
        model,
        &group.iter().map(|&event| events[event]).collect::<Vec<_>>(),
    )
    .is_ok()
}

fn distinct(events: &[usize]) -> Vec<usize> {
    std::collections::BTreeSet::from_iter(events)
        .into_iter()
        .copied()
        .collect()
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_packing_runs_covers_and_repeats(model in any_model(), (events, metrics) in any_workload()) {
        let events = constraints(&model, &events);
        for strategy in [Strategy::Tight, Strategy::Coherent] {
            let packing = pack(&model, &events, &metrics, strategy);
            assert_eq!(packing, pack(&model, &events, &metrics, strategy));
            assert_eq!(distinct(&packing.groups.concat()).len(), events.len());
            for group in &packing.groups {
                assert!(group.len() == 1 || runs(&model, &events, group), "{group:?}");
                assert_eq!(distinct(group).len(), group.len());
            }
            for (metric, sources) in metrics.iter().zip(&packing.sources) {
                assert_eq!(metric.len(), sources.len());
                assert!(metric.iter().zip(sources).all(|(event, &group)| packing.groups[group].contains(event)));
            }
        }
    }

    #[test]
    fn coherent_reads_a_metric_that_fits_from_one_group(model in any_model(), (events, metrics) in any_workload()) {
        let events = constraints(&model, &events);
        let packing = pack(&model, &events, &metrics, Strategy::Coherent);
        for (metric, sources) in metrics.iter().zip(&packing.sources) {
            assert!(distinct(sources).len() <= 1 || !runs(&model, &events, &distinct(metric)), "{metric:?}");
        }
    }

    #[test]
    fn tight_opens_each_event_once_and_leaves_no_two_groups_to_merge(
        model in any_model(),
        (events, metrics) in any_workload(),
    ) {
        let events = constraints(&model, &events);
        let groups = pack(&model, &events, &metrics, Strategy::Tight).groups;
        assert_eq!(groups.concat().len(), events.len());
        for (later, second) in groups.iter().enumerate() {
            for first in &groups[..later] {
                assert!(!runs(&model, &events, &distinct(&[first.as_slice(), second].concat())));
            }
        }
    }
}
