//! Where the machine's files and the tables of events are, as the environment says.

use std::path::PathBuf;

use crate::machine::Roots;
use crate::tables::Sources;

/// What the XDG specification gives for an unset `XDG_DATA_DIRS`.
const DEFAULT_DATA_DIRS: &str = "/usr/local/share:/usr/share";

/// The places that the program and the library both read.
pub struct Locations {
    /// Where the machine's files are.
    pub roots: Roots,
    /// Where tables of events are looked for.
    pub sources: Sources,
}

impl Locations {
    /// Reads this process's environment. An empty variable counts as one that is not set.
    pub fn from_environment() -> Self {
        let default_roots = Roots::default();
        let roots = Roots {
            sysfs: path("SYSFS_PATH").unwrap_or(default_roots.sysfs),
            procfs: path("PROCFS_PATH").unwrap_or(default_roots.procfs),
            cpuid: std::env::var("PERF_CPUID").ok().filter(|id| !id.is_empty()),
        };

        // The XDG specification says to ignore a relative path.
        let data_home = path("XDG_DATA_HOME").filter(|home| home.is_absolute());
        let sources = Sources {
            directory: path("EVSTAT_PMU_EVENTS"),
            data_home: data_home.or_else(|| Some(path("HOME")?.join(".local/share"))),
            data_dirs: path("XDG_DATA_DIRS")
                .map_or(DEFAULT_DATA_DIRS.into(), PathBuf::into_os_string),
        };

        Self { roots, sources }
    }
}

fn path(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}
