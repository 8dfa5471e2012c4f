//! The environment variables that evstat honours, read once.

use std::env::{var, var_os};
use std::path::PathBuf;

use crate::machine::{Machine, Roots};
use crate::tables::Sources;

pub struct Environment {
    pub roots: Roots,
    pub sources: Sources,
    pub colour_allowed: bool,
    /// It cannot move its cursor.
    pub is_dumb_terminal: bool,
    /// The locale may write numbers in a way of its own.
    pub has_locale: bool,
}

impl Environment {
    pub fn read() -> Self {
        let path = |name| {
            var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let text = |name| var(name).ok().filter(|value| !value.is_empty());
        let usual = Roots::default();
        let data_home = path("XDG_DATA_HOME").filter(|home| home.is_absolute());
        let locale = ["LC_ALL", "LC_NUMERIC", "LANG"].into_iter().find_map(text);
        let is_dumb_terminal = text("TERM").as_deref() == Some("dumb");
        Self {
            roots: Roots {
                sysfs: path("SYSFS_PATH").unwrap_or(usual.sysfs),
                procfs: path("PROCFS_PATH").unwrap_or(usual.procfs),
                cpuid: text("PERF_CPUID"),
            },
            sources: Sources {
                directory: path("EVSTAT_PMU_EVENTS"),
                data_home: data_home.or_else(|| Some(path("HOME")?.join(".local/share"))),
            },
            colour_allowed: text("NO_COLOR").is_none() && !is_dumb_terminal,
            is_dumb_terminal,
            has_locale: locale
                .is_some_and(|name| !matches!(name.split('.').next(), Some("C" | "POSIX"))),
        }
    }

    pub fn machine(&self) -> Machine {
        Machine::new(self.roots.clone())
    }
}
