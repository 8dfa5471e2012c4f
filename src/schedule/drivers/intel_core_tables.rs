//! The counter restrictions of each generation of Intel cores, and the CPU models that have them.
//!
//! Each constant follows the table of arch/x86/events/intel/core.c that its comment names, and
//! `intel_pmu_init` gives the models.

use super::rule::{CounterRule, event, events, masked, subevent};

/// What the driver knows of one generation of cores.
#[derive(Debug, PartialEq)]
pub(super) struct CoreGeneration {
    /// The general counters of one thread; 0 if the generation's models differ.
    pub general: u8,
    pub rules: &'static [CounterRule],
    /// Events besides cycles and instructions that can use a fixed counter or any general one, each
    /// with the number of its fixed counter.
    pub also_fixed: &'static [(u16, u8)],
    /// The first offcore response event, which the generic `LLC-*` and `node-*` events become.
    pub offcore_event: u64,
    /// Whether a core without SMT gives its one thread the counters of both.
    pub doubles_without_smt: bool,
    /// Whether events 0xd0 to 0xd3 corrupt the sibling thread's counters (`intel_ht_bug`).
    pub has_ht_bug: bool,
}

/// `CPU_CLK_UNHALTED.REF_TSC_P`: reference cycles in an encoding that general counters take too.
pub(super) const REF_TSC_P: u16 = 0x013c;

/// `intel_gen_event_constraints` and `intel_slm_event_constraints`: no restrictions.
pub(super) const UNRESTRICTED: CoreGeneration = CoreGeneration {
    general: 0,
    rules: &[],
    also_fixed: &[],
    offcore_event: 0x01b7,
    doubles_without_smt: false,
    has_ht_bug: false,
};

/// `intel_nehalem_event_constraints`
const NEHALEM: CoreGeneration = CoreGeneration {
    general: 4,
    rules: &[
        events(0x40, 0x43, 0x3),
        event(0x48, 0x3),
        event(0x4e, 0x3),
        event(0x51, 0x3),
        event(0x63, 0x3),
    ],
    ..UNRESTRICTED
};

/// `intel_westmere_event_constraints`
const WESTMERE: CoreGeneration = CoreGeneration {
    general: 4,
    rules: &[
        event(0x51, 0x3),
        event(0x60, 0x1),
        event(0x63, 0x3),
        event(0xb3, 0x1),
    ],
    ..UNRESTRICTED
};

/// `intel_snb_event_constraints`
#[rustfmt::skip]
const SANDY_BRIDGE: CoreGeneration = CoreGeneration {
    general: 4,
    rules: &[
        subevent(0x04a3, 0xf), subevent(0x05a3, 0xf), subevent(0x02a3, 0x4), subevent(0x06a3, 0x4),
        event(0x48, 0x4), subevent(0x01c0, 0x2), event(0xcd, 0x8), events(0xd0, 0xd3, 0xf),
    ],
    doubles_without_smt: true,
    has_ht_bug: true,
    ..UNRESTRICTED
};

/// `intel_ivb_event_constraints`
#[rustfmt::skip]
const IVY_BRIDGE: CoreGeneration = CoreGeneration {
    rules: &[
        subevent(0x0148, 0x4), subevent(0x0279, 0xf), subevent(0x019c, 0xf), subevent(0x02a3, 0xf),
        subevent(0x04a3, 0xf), subevent(0x05a3, 0xf), subevent(0x06a3, 0xf), subevent(0x08a3, 0x4),
        subevent(0x0ca3, 0x4), subevent(0x01c0, 0x2), events(0xd0, 0xd3, 0xf),
    ],
    ..SANDY_BRIDGE
};

/// `intel_hsw_event_constraints`
#[rustfmt::skip]
const HASWELL: CoreGeneration = CoreGeneration {
    rules: &[
        subevent(0x0148, 0x4), subevent(0x01c0, 0x2), event(0xcd, 0x8), subevent(0x08a3, 0x4),
        subevent(0x0ca3, 0x4), subevent(0x04a3, 0xf), events(0xd0, 0xd3, 0xf),
    ],
    ..SANDY_BRIDGE
};

/// `intel_bdw_event_constraints`
const BROADWELL: CoreGeneration = CoreGeneration {
    rules: &[
        subevent(0x0148, 0x4),
        masked(0x08a3, 0x08ff, 0x4),
        events(0xd0, 0xd2, 0xf),
        event(0xcd, 0xf),
    ],
    has_ht_bug: false,
    ..SANDY_BRIDGE
};

/// `intel_skl_event_constraints`
const SKYLAKE: CoreGeneration = CoreGeneration {
    rules: &[
        subevent(0x01c0, 0x2),
        events(0xd0, 0xd2, 0xf),
        event(0xcd, 0xf),
        event(0xc6, 0xf),
    ],
    ..BROADWELL
};

/// `intel_icl_event_constraints`
#[rustfmt::skip]
const ICE_LAKE: CoreGeneration = CoreGeneration {
    general: 8,
    rules: &[
        events(0x03, 0x0a, 0xf), events(0x1f, 0x28, 0xf), event(0x32, 0xf), events(0x48, 0x56, 0xf),
        events(0x60, 0x8b, 0xf), subevent(0x04a3, 0xff), subevent(0x10a3, 0xff), subevent(0x14a3, 0xff),
        event(0xa3, 0xf), events(0xa8, 0xb0, 0xf), events(0xb7, 0xbd, 0xf), events(0xd0, 0xe6, 0xf),
        events(0xef, 0xf4, 0xf),
    ],
    also_fixed: &[(0x01c0, 0)],
    ..UNRESTRICTED
};

/// `intel_glc_event_constraints`, which Redwood Cove shares.
#[rustfmt::skip]
const GOLDEN_COVE: CoreGeneration = CoreGeneration {
    general: 8,
    rules: &[
        event(0x2e, 0xff), event(0x3c, 0xff), events(0x01, 0x8f, 0xf), subevent(0x01a3, 0xf),
        subevent(0x02a3, 0xf), subevent(0x05a3, 0xf), subevent(0x06a3, 0xf), subevent(0x08a3, 0xf),
        subevent(0x0ca3, 0xf), subevent(0x04a4, 0x1), subevent(0x08a4, 0x1), subevent(0x01cd, 0xfe),
        subevent(0x02cd, 0x1), event(0xce, 0x1), events(0xd0, 0xdf, 0xf),
    ],
    also_fixed: &[(REF_TSC_P, 2)],
    offcore_event: 0x012a,
    ..UNRESTRICTED
};

/// `intel_lnc_event_constraints`, which Cougar Cove shares.
#[rustfmt::skip]
const LION_COVE: CoreGeneration = CoreGeneration {
    general: 10,
    rules: &[
        event(0x20, 0xf), subevent(0x0148, 0x4), subevent(0x0175, 0x4), subevent(0x08a3, 0x4),
        subevent(0x0ca3, 0x4), subevent(0x04a4, 0x1), subevent(0x08a4, 0x1), subevent(0x10a4, 0x8),
        subevent(0x01b1, 0x8), subevent(0x01cd, 0x3fc), subevent(0x02cd, 0x3), subevent(0x87d0, 0x3ff),
        events(0xd0, 0xdf, 0xf),
    ],
    ..GOLDEN_COVE
};

/// `intel_pnc_event_constraints`, which Coyote Cove shares.
#[rustfmt::skip]
const PANTHER_COVE: CoreGeneration = CoreGeneration {
    rules: &[
        event(0x20, 0xf), event(0x79, 0xf), subevent(0x0275, 0xf), subevent(0x0176, 0xf),
        subevent(0x04a4, 0x1), subevent(0x08a4, 0x1), subevent(0x01cd, 0xfc), subevent(0x02cd, 0x3),
        events(0xd0, 0xd1, 0xf), event(0xd4, 0xf), event(0xd6, 0xf), event(0xdf, 0xf), event(0xce, 0x1),
        subevent(0x01b1, 0x8), subevent(0x01b2, 0xf), subevent(0x02b2, 0xf), subevent(0x0847, 0xf),
        subevent(0x0446, 0xf), subevent(0x0846, 0xf), subevent(0x0148, 0xf),
    ],
    ..GOLDEN_COVE
};

/// `intel_grt_event_constraints`
const GRACEMONT: CoreGeneration = CoreGeneration {
    general: 6,
    also_fixed: &[(REF_TSC_P, 2)],
    ..UNRESTRICTED
};

/// `intel_grt_event_constraints`, on more counters.
const CRESTMONT: CoreGeneration = CoreGeneration {
    general: 8,
    ..GRACEMONT
};

/// `intel_skt_event_constraints`, which Darkmont shares. Three topdown events have fixed counters.
const SKYMONT: CoreGeneration = CoreGeneration {
    also_fixed: &[(REF_TSC_P, 2), (0x0073, 4), (0x019c, 5), (0x02c2, 6)],
    ..CRESTMONT
};

/// `intel_arw_event_constraints`
#[rustfmt::skip]
const ARCTIC_WOLF: CoreGeneration = CoreGeneration {
    rules: &[
        subevent(0x01b7, 0x1), subevent(0x02b7, 0x2), subevent(0x04b7, 0x4), subevent(0x08b7, 0x8),
        subevent(0x0175, 0x1), subevent(0x0275, 0x2), subevent(0x21d3, 0x1), subevent(0x22d3, 0x1),
    ],
    ..SKYMONT
};

/// The generation of the core PMU named `pmu` on a CPU with this family and model.
pub(super) fn generation(family: u32, model: u32, pmu: &str) -> Option<&'static CoreGeneration> {
    let hybrid = |big, small| match pmu {
        "cpu_atom" => small,
        "cpu_lowpower" => &CRESTMONT,
        _ => big,
    };

    Some(match (family, model) {
        (6, 0x1a | 0x1e | 0x2e) => &NEHALEM,
        (6, 0x25 | 0x2c | 0x2f) => &WESTMERE,
        (6, 0x2a | 0x2d) => &SANDY_BRIDGE,
        (6, 0x3a | 0x3e) => &IVY_BRIDGE,
        (6, 0x3c | 0x3f | 0x45 | 0x46) => &HASWELL,
        (6, 0x3d | 0x47 | 0x4f | 0x56) => &BROADWELL,
        (6, 0x4e | 0x55 | 0x5e | 0x8e | 0x9e | 0xa5 | 0xa6) => &SKYLAKE,
        (6, 0x6a | 0x6c | 0x7d | 0x7e | 0x8c | 0x8d | 0xa7) => &ICE_LAKE,
        (6, 0x8f | 0xad | 0xae | 0xcf) => &GOLDEN_COVE,
        (19, 0x01) => &PANTHER_COVE,

        (6, 0xbe) => &GRACEMONT,
        (6, 0xaf | 0xb6) => &CRESTMONT,
        (6, 0xdd) => &SKYMONT,

        (6, 0x97 | 0x9a | 0xb7 | 0xba | 0xbf) => hybrid(&GOLDEN_COVE, &GRACEMONT),
        (6, 0xaa | 0xac | 0xb5) => hybrid(&GOLDEN_COVE, &CRESTMONT),
        (6, 0xbd | 0xc5 | 0xc6 | 0xcc | 0xd5) => hybrid(&LION_COVE, &SKYMONT),
        (18, 0x01 | 0x03) => hybrid(&PANTHER_COVE, &ARCTIC_WOLF),
        _ => return None,
    })
}
