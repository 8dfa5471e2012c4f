//! What the caller knows of a PMU, from sysfs, procfs and the event tables.

use super::processor::Processor;

/// What is known of one PMU.
#[derive(Clone, Copy, Debug)]
pub struct PmuFacts<'a> {
    /// Its name in sysfs without the instance number, as in `uncore_imc` or `cpu_atom`.
    pub base_name: &'a str,
    /// Whether it is a core PMU.
    pub is_core: bool,
    /// The machine's CPU.
    pub processor: Processor,
    /// The number of general counters, if a table gives it.
    pub table_general: Option<u8>,
    /// Whether any core runs more than one thread.
    pub smt_on: bool,
    /// Whether the machine is a guest.
    pub is_virtual: bool,
    /// Whether `kernel.nmi_watchdog` is 1.
    pub watchdog: bool,
    /// Whether sysfs lists a `slots` event, and with it the topdown events.
    pub has_slots: bool,
    /// The `config` that sysfs gives for `ref-cycles`.
    pub ref_cycles: Option<u64>,
}
