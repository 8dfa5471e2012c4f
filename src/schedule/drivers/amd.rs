//! AMD's core and uncore counters (arch/x86/events/amd).

use super::USUAL_GENERAL;
use crate::schedule::constraint::{Constraint, EventCode, EventFacts};
use crate::schedule::counter::CounterSet;

/// `AMD64_NUM_COUNTERS_CORE`
pub(super) const CORE_COUNTERS: u8 = 6;

/// `AMD64_EVENTSEL_EVENT`
const EVENT_SELECT: u64 = 0xf_0000_00ff;

const RETIRED_FLOPS: u64 = 0x003;

/// Any counter takes any event. Retired FLOPs can rise by more in a cycle than one counter holds,
/// and so take two (`amd_is_pair_event_code`).
pub(super) fn core_constraint(event: &EventFacts, all: CounterSet) -> Constraint {
    match event.code {
        EventCode::Native(config) if config & EVENT_SELECT == RETIRED_FLOPS => {
            Constraint::pair_among(all)
        }
        _ => Constraint::one_of(all),
    }
}

/// The usual number of counters of the uncore PMU called `base_name`.
///
/// `amd_uncore_df_ctx_scan` gives the data fabric 4 unless the CPU has PerfMonV2, which came with
/// Zen 4 and reports the number.
pub(super) fn uncore_counters(family: u32, model: u32, base_name: &str) -> u8 {
    let has_perfmon_v2 = matches!((family, model), (0x19, 0x10..=0x1f | 0x60..=0xaf) | (0x1a.., _));

    match base_name {
        // `NUM_COUNTERS_L3`
        "amd_l3" => 6,
        "amd_df" if has_perfmon_v2 => 16,
        _ => USUAL_GENERAL,
    }
}
