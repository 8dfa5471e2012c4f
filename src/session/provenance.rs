//! Describes this machine and this evstat for recordings, pages and comparisons.

use crate::resolve::Resolver;
use crate::stream::{Provenance, Tags};
use crate::tables::Tables;

/// The provenance of the runs that are planned with `resolver`.
pub fn provenance(resolver: &Resolver, tags: Tags) -> Provenance {
    let system = rustix::system::uname();

    Provenance {
        host: system.nodename().to_string_lossy().into_owned(),
        cpu_model: resolver.machine.cpu_model().unwrap_or_default(),
        cpuid: resolver.machine.cpuid(),
        kernel_release: system.release().to_string_lossy().into_owned(),
        evstat_version: env!("CARGO_PKG_VERSION").to_owned(),
        // Tables that cannot be opened have failed the run already, if it needed them.
        tables: resolver.tables().map(Tables::origin).unwrap_or_default(),
        tags,
    }
}
