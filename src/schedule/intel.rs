//! Where Intel's core and uncore PMUs can count an event, beyond what its table entry says.

use super::constraint::{Constraint, EventCode, EventFacts, RegisterValue, SharedRegister};
use super::counter::{Counter, CounterSet};
use crate::tables::AllowedCounters;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Core {
    has_slots: bool,
    /// From Ice Lake to Granite Rapids, many events work on only four of the eight counters.
    has_lesser_counters: bool,
}

const INSTRUCTIONS: u64 = 0xc0;
const CYCLES: u64 = 0x3c;
const REFERENCE_CYCLES: u64 = 0x300;
/// Event, unit mask, edge, invert, counter mask and the two transaction bits. Fixed counters lack
/// the last five.
const SELECTING_BITS: u64 = 0x3_ff84_ffff;
const IN_TX_CHECKPOINTED: u64 = 1 << 33;
const LOW_FOUR: u32 = 0xf;

impl Core {
    pub fn new(has_slots: bool, general: u8) -> Self {
        Self {
            has_slots,
            has_lesser_counters: has_slots && general == 8,
        }
    }

    /// `listed` is the part of `all` the general counters that the event's table allows.
    pub fn constraint(
        self,
        event: &EventFacts,
        all: CounterSet,
        listed: Option<CounterSet>,
    ) -> Constraint {
        let config = match event.code {
            EventCode::Native(config) => config,
            EventCode::Generic(0) => CYCLES,
            EventCode::Generic(1) => INSTRUCTIONS,
            EventCode::Generic(9) => REFERENCE_CYCLES,
            EventCode::Cache if self.has_lesser_counters => {
                return Constraint::one_of(all & CounterSet::general(LOW_FOUR));
            }
            EventCode::Generic(_) | EventCode::Cache => return Constraint::one_of(all),
        };
        let counters = self.special_counters(config, all).unwrap_or_else(|| {
            let general = listed.unwrap_or(all & CounterSet::general(self.usual_mask(config)));
            if config & IN_TX_CHECKPOINTED == 0 {
                general
            } else {
                general & Counter::General(2).into()
            }
        });
        Constraint {
            register: core_setting(event, config),
            ..Constraint::one_of(counters)
        }
    }

    /// The driver goes by the encoding here. Tables name only the fixed counter or only the general
    /// ones, and some number the fixed counters from 1.
    fn special_counters(self, config: u64, all: CounterSet) -> Option<CounterSet> {
        let selected = u16::try_from(config & SELECTING_BITS).ok()?;
        match selected.to_le_bytes() {
            [0xc0, 0] => Some(all | Counter::Fixed(0).into()),
            [0x3c, 0] => Some(all | Counter::Fixed(1).into()),
            [0, unit @ 1..=16] => Some(Counter::Fixed(unit - 1).into()),
            [0, unit @ 0x80..=0x87] if self.has_slots => Some(Counter::Topdown(unit - 0x80).into()),
            _ => None,
        }
    }

    /// For an event that no table describes.
    fn usual_mask(self, config: u64) -> u32 {
        match config as u8 {
            0x2e | 0x3c => u32::MAX,
            0x01..=0x8f | 0xd0..=0xdf if self.has_lesser_counters => LOW_FOUR,
            _ => u32::MAX,
        }
    }
}

fn core_setting(event: &EventFacts, config: u64) -> Option<RegisterValue> {
    let register = match event.shared_register {
        Some(0x1a6 | 0x1a7) => SharedRegister::Offcore,
        Some(0x3e0..=0x3e3) => SharedRegister::OffModule,
        Some(0x3f6) => SharedRegister::LoadLatency,
        Some(0x3f7) => SharedRegister::Frontend,
        // The codes below mean other things on other models, but then have no value to set.
        _ if event.config1 == 0 => return None,
        _ => match config as u16 {
            0x012a | 0x012b | 0x01b7 | 0x02b7 | 0x01bb => SharedRegister::Offcore,
            0x01cd | 0x05d0 => SharedRegister::LoadLatency,
            0x01c6 | 0x02c6 | 0x03c6 | 0x04c2 | 0x40ad => SharedRegister::Frontend,
            _ => return None,
        },
    };
    Some(RegisterValue {
        register,
        value: event.config1,
    })
}

/// The kinds of uncore box whose counters differ from one another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Uncore {
    CachingAgent,
    Io,
    Arbiter,
    Other,
}

const UNCORE_CLOCK: u64 = 0xff;
/// The bits of `config1` that a Skylake caching agent matches requests against.
const OPCODE_FILTER: u64 = 0xdfff_fe3b << 32;

impl Uncore {
    pub fn of(kind: &str) -> Self {
        match kind {
            "uncore_cha" => Self::CachingAgent,
            "uncore_iio" => Self::Io,
            "uncore_arb" => Self::Arbiter,
            _ => Self::Other,
        }
    }

    pub fn constraint(self, event: &EventFacts, general: CounterSet) -> Constraint {
        let EventCode::Native(config) = event.code else {
            return Constraint::one_of(general);
        };
        if config == UNCORE_CLOCK || matches!(event.allowed, Some(AllowedCounters::Fixed(_))) {
            return Constraint::one_of(Counter::Fixed(0).into());
        }
        let code = config as u8;
        let is_filtered = self == Self::CachingAgent && matches!(code, 0x35 | 0x36);
        // Later models keep the filter in `config`. Their events all want 0 here, and so agree.
        let setting = RegisterValue {
            register: SharedRegister::OpcodeFilter,
            value: event.config1 & OPCODE_FILTER,
        };
        let counters = general & CounterSet::general(self.driver_mask(code));
        Constraint {
            register: is_filtered.then_some(setting),
            ..Constraint::one_of(counters)
        }
    }

    fn driver_mask(self, code: u8) -> u32 {
        match (self, code) {
            (Self::CachingAgent, 0x11 | 0x36) | (Self::Arbiter, 0x80 | 0x83) => 0b0001,
            (Self::Io, 0x83) => 0b0011,
            (Self::Io, 0x88 | 0xc0 | 0xc5 | 0xd5) => 0b1100,
            _ => u32::MAX,
        }
    }
}
