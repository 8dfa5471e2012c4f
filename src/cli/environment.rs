//! The environment variables that evstat honours and the name it was started by, read once.

use std::env::{args_os, var};
use std::ffi::OsStr;
use std::path::Path;

use crate::machine::{Machine, Roots};
use crate::session::Locations;
use crate::tables::Sources;

/// What the environment says. An empty variable counts as one that is not set.
pub struct Environment {
    /// Where the machine's files are.
    pub roots: Roots,
    /// Where tables of events are looked for.
    pub sources: Sources,
    /// Neither `NO_COLOR` nor `TERM` forbids colour.
    pub colour_allowed: bool,
    /// The terminal cannot move its cursor.
    pub is_dumb_terminal: bool,
    /// The locale may write numbers in a way of its own.
    pub has_locale: bool,
    /// evstat was started through a link called `perf`.
    pub is_perf: bool,
}

impl Environment {
    /// Reads this process's environment.
    pub fn read() -> Self {
        let Locations { roots, sources } = Locations::from_environment();

        let is_dumb_terminal = text("TERM").as_deref() == Some("dumb");
        let locale = ["LC_ALL", "LC_NUMERIC", "LANG"].into_iter().find_map(text);
        let has_locale =
            locale.is_some_and(|name| !matches!(name.split('.').next(), Some("C" | "POSIX")));

        let program = args_os().next().unwrap_or_default();
        let is_perf = Path::new(&program).file_name().is_some_and(is_name_of_perf);

        Self {
            roots,
            sources,
            colour_allowed: text("NO_COLOR").is_none() && !is_dumb_terminal,
            is_dumb_terminal,
            has_locale,
            is_perf,
        }
    }

    /// Where `tables install --download` fetches from, if not from the kernel's repository.
    pub fn tables_mirror(&self) -> Option<String> {
        text("EVSTAT_TABLES_MIRROR")
    }

    /// A variable in which `mpirun` or `srun` tells a process its rank or its job.
    pub fn launcher_variable(&self, name: &str) -> Option<String> {
        text(name)
    }

    /// The machine under [`Self::roots`]. Nothing is read yet.
    pub fn machine(&self) -> Machine {
        Machine::new(self.roots.clone())
    }
}

fn text(variable: &str) -> Option<String> {
    var(variable).ok().filter(|value| !value.is_empty())
}

/// Distributions also install perf as `perf_6.1`.
fn is_name_of_perf(name: &OsStr) -> bool {
    let version = name.to_str().and_then(|name| name.strip_prefix("perf"));

    version.is_some_and(|version| {
        version
            .chars()
            .all(|c| c.is_ascii_digit() || "_-.".contains(c))
    })
}
