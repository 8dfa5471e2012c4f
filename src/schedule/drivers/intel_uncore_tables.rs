//! The sizes, counter restrictions and filters of Intel's uncore boxes, by CPU model.
//!
//! Each constant follows the table of arch/x86/events/intel/uncore_snbep.c or uncore_snb.c that its
//! comment names, and `intel_uncore_match` gives the models.

use super::USUAL_GENERAL;
use super::rule::{CounterRule, event, events, masked};

/// A family of CPUs with the same uncore boxes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum UncoreGeneration {
    SandyBridgeEp,
    IvyBridgeEp,
    HaswellEp,
    BroadwellEp,
    KnightsLanding,
    SkylakeX,
    SnowRidge,
    IceLakeX,
    /// Also Emerald Rapids, Granite Rapids and the Atom servers of their time.
    SapphireRapids,
    DiamondRapids,
    /// Client CPUs, and CPUs that are newer than these tables.
    Other,
}

/// Says that the events whose `compared` bits equal `code` use these `fields` of the box's filter
/// register, like `SNBEP_CBO_EVENT_EXTRA_REG`. The fields are bits of `config1`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct FilterRule {
    pub code: u64,
    pub compared: u64,
    pub fields: u64,
}

const fn filter(code: u64, compared: u64, fields: u64) -> FilterRule {
    FilterRule {
        code,
        compared,
        fields,
    }
}

/// `SNBEP_CBO_PMON_CTL_TID_EN`: the event counts only the thread in the filter.
const TID_ENABLE: u64 = 1 << 19;

/// `snbep_uncore_cbox_constraints`
#[rustfmt::skip]
const SNBEP_CBOX: &[CounterRule] = &[
    event(0x01, 0x1), event(0x02, 0x3), events(0x04, 0x05, 0x3), event(0x07, 0x3), event(0x09, 0x3),
    event(0x11, 0x1), events(0x12, 0x13, 0x3), events(0x1b, 0x1e, 0xc), event(0x1f, 0xe), event(0x21, 0x3),
    event(0x23, 0x3), events(0x31, 0x35, 0x3), event(0x36, 0x1), events(0x37, 0x39, 0x3), event(0x3b, 0x1),
];

/// `snbep_uncore_r2pcie_constraints`
#[rustfmt::skip]
const SNBEP_R2PCIE: &[CounterRule] = &[
    events(0x10, 0x11, 0x3), event(0x12, 0x1), events(0x23, 0x26, 0x3), events(0x32, 0x34, 0x3),
];

/// `snbep_uncore_r3qpi_constraints`
#[rustfmt::skip]
const SNBEP_R3QPI: &[CounterRule] = &[
    events(0x10, 0x12, 0x3), event(0x13, 0x1), events(0x20, 0x26, 0x3), events(0x28, 0x34, 0x3),
    events(0x36, 0x39, 0x3),
];

/// `hswep_uncore_cbox_constraints`
#[rustfmt::skip]
const HSWEP_CBOX: &[CounterRule] = &[
    event(0x01, 0x1), event(0x09, 0x1), event(0x11, 0x1), event(0x36, 0x1), event(0x38, 0x3),
    event(0x3b, 0x1), event(0x3e, 0x1),
];

/// `hswep_uncore_r2pcie_constraints`
#[rustfmt::skip]
const HSWEP_R2PCIE: &[CounterRule] = &[
    events(0x10, 0x11, 0x3), event(0x13, 0x1), events(0x23, 0x25, 0x1), event(0x26, 0x3), event(0x27, 0x1),
    events(0x28, 0x29, 0x3), event(0x2a, 0x1), events(0x2b, 0x2d, 0x3), events(0x32, 0x35, 0x3),
];

/// `hswep_uncore_r3qpi_constraints`, less the rules that allow all three counters.
#[rustfmt::skip]
const HSWEP_R3QPI: &[CounterRule] = &[
    event(0x01, 0x3), events(0x10, 0x12, 0x3), event(0x13, 0x1), events(0x14, 0x15, 0x3),
    events(0x1f, 0x23, 0x3), events(0x25, 0x26, 0x3), events(0x28, 0x29, 0x3), events(0x2c, 0x2f, 0x3),
    events(0x31, 0x34, 0x3), events(0x36, 0x39, 0x3),
];

/// `bdx_uncore_cbox_constraints`
const BDX_CBOX: &[CounterRule] = &[
    event(0x09, 0x3),
    event(0x11, 0x1),
    event(0x36, 0x1),
    event(0x3e, 0x1),
];

/// `bdx_uncore_pcu_constraints`
const BDX_PCU: &[CounterRule] = &[masked(0x80, 0x80, 0xe)];

/// `bdx_uncore_r2pcie_constraints`
#[rustfmt::skip]
const BDX_R2PCIE: &[CounterRule] = &[
    events(0x10, 0x11, 0x3), event(0x13, 0x1), event(0x23, 0x1), event(0x25, 0x1), event(0x26, 0x3),
    event(0x28, 0x3), events(0x2c, 0x2d, 0x3),
];

/// `bdx_uncore_r3qpi_constraints`, less the rules that allow all three counters.
#[rustfmt::skip]
const BDX_R3QPI: &[CounterRule] = &[
    events(0x10, 0x11, 0x3), event(0x13, 0x1), events(0x14, 0x15, 0x3), events(0x1f, 0x23, 0x3),
    events(0x25, 0x26, 0x3), events(0x28, 0x29, 0x3), events(0x2c, 0x2f, 0x3), events(0x33, 0x34, 0x3),
    events(0x36, 0x39, 0x3),
];

/// `knl_uncore_cha_constraints`
const KNL_CHA: &[CounterRule] = &[event(0x11, 0x1), event(0x1f, 0x1), event(0x36, 0x1)];

/// `skx_uncore_chabox_constraints`
const SKX_CHA: &[CounterRule] = &[event(0x11, 0x1), event(0x36, 0x1)];

/// `skx_uncore_iio_constraints`
#[rustfmt::skip]
const SKX_IIO: &[CounterRule] = &[
    event(0x83, 0x3), event(0x88, 0xc), event(0x95, 0xc), event(0xc0, 0xc), event(0xc5, 0xc),
    events(0xd4, 0xd5, 0xc),
];

/// `skx_uncore_m2pcie_constraints` and `knl_uncore_m2pcie_constraints`
const SKX_M2PCIE: &[CounterRule] = &[event(0x23, 0x3)];

/// `skx_uncore_m3upi_constraints`, less the rules that allow all three counters.
const SKX_M3UPI: &[CounterRule] = &[events(0x1d, 0x1e, 0x1)];

/// `snr_uncore_iio_constraints`
const SNR_IIO: &[CounterRule] = &[event(0x83, 0x3), event(0xc0, 0xc), event(0xd5, 0xc)];

/// `icx_uncore_iio_constraints`
#[rustfmt::skip]
const ICX_IIO: &[CounterRule] = &[
    events(0x02, 0x03, 0x3), event(0x83, 0x3), event(0x88, 0xc), event(0xc0, 0xc), event(0xc5, 0xc),
    event(0xd5, 0xc),
];

/// `icx_uncore_m2pcie_constraints`
const ICX_M2PCIE: &[CounterRule] = &[event(0x14, 0x3), event(0x23, 0x3), event(0x2d, 0x3)];

/// `icx_uncore_m3upi_constraints`
const ICX_M3UPI: &[CounterRule] = &[
    events(0x1c, 0x1f, 0x1),
    event(0x40, 0x7),
    events(0x4e, 0x50, 0x7),
];

/// `spr_uncore_m2pcie_constraints`
const SPR_M2PCIE: &[CounterRule] = &[event(0x14, 0x3), event(0x2d, 0x3)];

/// `spr_uncore_cxlcm_constraints`
#[rustfmt::skip]
const SPR_CXLCM: &[CounterRule] = &[
    event(0x02, 0x0f), event(0x05, 0x0f), events(0x40, 0x43, 0xf0), event(0x4b, 0xf0), event(0x52, 0xf0),
];

/// `dmr_uncore_cxlcm_constraints`
#[rustfmt::skip]
const DMR_CXLCM: &[CounterRule] = &[
    events(0x01, 0x24, 0x0f), event(0x41, 0xf0), events(0x50, 0x5e, 0xf0), events(0x60, 0x61, 0xf0),
];

/// `dmr_uncore_cbo_constraints`
#[rustfmt::skip]
const DMR_CBO: &[CounterRule] = &[
    event(0x11, 0x1), events(0x19, 0x1a, 0x1), event(0x1f, 0x1), event(0x21, 0x1), event(0x25, 0x1),
    event(0x36, 0x1),
];

/// `dmr_uncore_sbo_constraints`
const DMR_SBO: &[CounterRule] = &[event(0x1f, 0x1), event(0x25, 0x1)];

/// `snb_uncore_arb_constraints`
const CLIENT_ARB: &[CounterRule] = &[event(0x80, 0x1), event(0x83, 0x1)];

/// `snbep_uncore_cbox_extra_regs` with `snbep_cbox_filter_mask`: thread, state, opcode and node.
const SNBEP_FILTERS: &[FilterRule] = &[
    filter(TID_ENABLE, TID_ENABLE, 0x1f),
    filter(0x0034, 0x00ff, 0x7c_0000),
    filter(0x0135, 0x01ff, 0xff80_0000),
    filter(0x0136, 0x01ff, 0xff80_0000),
    filter(0x4034, 0x40fc, 0x3_fc00),
];

/// `ivbep_uncore_cbox_extra_regs` and `hswep_uncore_cbox_extra_regs`, with their `*_filter_mask`:
/// thread, state, opcode and node. Unit mask bit 0x40 selects the node for events 0x20 to 0x3f.
const HSWEP_FILTERS: &[FilterRule] = &[
    filter(TID_ENABLE, TID_ENABLE, 0x3f),
    filter(0x0034, 0x00ff, 0x7f << 17),
    filter(0x0135, 0x01ff, 0xfff << 52),
    filter(0x0136, 0x01ff, 0xfff << 52),
    filter(0x4020, 0x40e0, 0xffff << 32),
];

/// `knl_uncore_cha_extra_regs` with `knl_cha_filter_mask`: thread, state and opcode.
const KNL_FILTERS: &[FilterRule] = &[
    filter(TID_ENABLE, TID_ENABLE, 0x1ff),
    filter(0x3d, 0xff, 0x7 << 18),
    filter(0x35, 0xff, 0xffff_fe2a << 32),
    filter(0x36, 0xff, 0xffff_fe2a << 32),
];

const SKX_THREAD_AND_LINK: u64 = 0x1fff;
const SKX_STATE: u64 = 0x3ff << 17;
const SKX_OPCODES: u64 = 0xdfff_fe3b << 32;

/// `skx_uncore_cha_extra_regs` with `skx_cha_filter_mask`. `skx_cha_hw_config` reserves every field
/// for an event that filters by thread.
const SKX_FILTERS: &[FilterRule] = &[
    filter(
        TID_ENABLE,
        TID_ENABLE,
        SKX_THREAD_AND_LINK | SKX_STATE | SKX_OPCODES,
    ),
    filter(0x34, 0xff, SKX_STATE),
    filter(0x35, 0xff, SKX_OPCODES),
    filter(0x36, 0xff, SKX_OPCODES),
    filter(0x38, 0xff, SKX_THREAD_AND_LINK),
];

/// `spr_cha_hw_config`: only the thread, which `SPR_CHA_PMON_CTL_TID_EN` enables.
const SPR_FILTERS: &[FilterRule] = &[filter(1 << 16, 1 << 16, 0x3ff)];

impl UncoreGeneration {
    /// The generation of a CPU with this family and model.
    pub fn of(family: u32, model: u32) -> Self {
        match (family, model) {
            (6, 0x2d) => Self::SandyBridgeEp,
            (6, 0x3e) => Self::IvyBridgeEp,
            (6, 0x3f) => Self::HaswellEp,
            (6, 0x4f | 0x56) => Self::BroadwellEp,
            (6, 0x57 | 0x85) => Self::KnightsLanding,
            (6, 0x55) => Self::SkylakeX,
            (6, 0x86) => Self::SnowRidge,
            (6, 0x6a | 0x6c) => Self::IceLakeX,
            (6, 0x8f | 0xcf | 0xad | 0xae | 0xaf | 0xb6 | 0xdd) => Self::SapphireRapids,
            (19, 0x01) => Self::DiamondRapids,
            _ => Self::Other,
        }
    }

    /// The general counters of a box of this `kind` (`num_counters` in `struct intel_uncore_type`).
    pub fn general_counters(self, kind: &str) -> u8 {
        match (self, kind) {
            (_, "clock" | "cncu") => 0,
            (_, "irp" | "ubox" | "arb" | "hac_arb" | "hac_cbox") | (Self::Other, "cbox") => 2,
            (_, "r3qpi") | (Self::SkylakeX, "m3upi") => 3,
            (_, "cxlcm") => 8,
            _ => USUAL_GENERAL,
        }
    }

    /// The counter restrictions of a box of this `kind`.
    pub fn counter_rules(self, kind: &str) -> &'static [CounterRule] {
        use UncoreGeneration::*;

        match (self, kind) {
            (SandyBridgeEp | IvyBridgeEp, "cbox") => SNBEP_CBOX,
            (SandyBridgeEp | IvyBridgeEp, "r2pcie") => SNBEP_R2PCIE,
            (SandyBridgeEp | IvyBridgeEp, "r3qpi") => SNBEP_R3QPI,
            (HaswellEp, "cbox") => HSWEP_CBOX,
            (HaswellEp, "r2pcie") => HSWEP_R2PCIE,
            (HaswellEp, "r3qpi") => HSWEP_R3QPI,
            (BroadwellEp, "cbox") => BDX_CBOX,
            (BroadwellEp, "pcu") => BDX_PCU,
            (BroadwellEp, "r2pcie") => BDX_R2PCIE,
            (BroadwellEp, "r3qpi") => BDX_R3QPI,
            (KnightsLanding, "cha") => KNL_CHA,
            (KnightsLanding | SkylakeX, "m2pcie") => SKX_M2PCIE,
            (SkylakeX, "iio") => SKX_IIO,
            (SkylakeX, "m3upi") => SKX_M3UPI,
            (SnowRidge, "iio") => SNR_IIO,
            (IceLakeX, "m2pcie") => ICX_M2PCIE,
            (DiamondRapids, "cxlcm") => DMR_CXLCM,
            (DiamondRapids, "cbo") => DMR_CBO,
            (DiamondRapids, "sbo") => DMR_SBO,

            // The latest rules of a box also stand for CPUs that are newer than these tables.
            (_, "cha") => SKX_CHA,
            (_, "iio") => ICX_IIO,
            (_, "m2pcie") => SPR_M2PCIE,
            (_, "m3upi") => ICX_M3UPI,
            (_, "cxlcm") => SPR_CXLCM,
            (_, "arb") => CLIENT_ARB,
            _ => &[],
        }
    }

    /// The uses of the filter register of a box of this `kind`.
    pub fn filter_rules(self, kind: &str) -> &'static [FilterRule] {
        use UncoreGeneration::*;

        match (self, kind) {
            (SandyBridgeEp, "cbox") => SNBEP_FILTERS,
            (IvyBridgeEp | HaswellEp | BroadwellEp, "cbox") => HSWEP_FILTERS,
            (KnightsLanding, "cha") => KNL_FILTERS,
            (SkylakeX, "cha") => SKX_FILTERS,
            (SapphireRapids, "cha") => SPR_FILTERS,
            _ => &[],
        }
    }
}
