//! Stops the core counters during system management interrupts.
//!
//! Writing 1 to `freeze_on_smi` sets a bit of `IA32_DEBUGCTL` on every CPU (`freeze_on_smi_store`
//! in arch/x86/events/intel/core.c). `cycles` then leaves out the time in SMM while `msr/aperf/`
//! does not, and the difference is the interrupts' cost.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::diag::{Diagnostic, Result};
use crate::machine::{Machine, read_text};
use crate::sys::Cleanup;

/// Sets `freeze_on_smi`. The earlier value is put back however evstat ends.
pub(super) fn freeze_counters(machine: &Machine) -> Result<Cleanup> {
    let path = machine
        .cores()
        .iter()
        .map(|pmu| format!("bus/event_source/devices/{}/freeze_on_smi", pmu.name))
        .map(|path| machine.sys(path))
        .find(|path| path.exists())
        .ok_or_else(|| {
            Diagnostic::usage("--smi-cost needs an Intel core PMU with a freeze_on_smi file")
        })?;

    set(&path).map_err(|error| {
        Diagnostic::failed_write(&path.display().to_string(), &error).hint("run it with sudo")
    })
}

fn set(path: &Path) -> io::Result<Cleanup> {
    let file = File::options().write(true).open(path)?;
    let restore = Cleanup::write_at_exit(file, read_text(path)?);

    std::fs::write(path, "1")?;
    Ok(restore)
}
