//! The `_info` series, whose value is 1 and whose labels describe the build, the CPU or a cgroup.

use std::collections::BTreeSet;
use std::path::Path;

use super::cgroup_info::CgroupInfo;
use super::labels::label_set;
use super::prometheus::{SeriesSample, write_family};
use crate::format::Text;

/// What the server says of its host.
#[derive(Clone, Default)]
pub struct HostInfo {
    /// As the event tables know the CPU, such as `GenuineIntel-6-8F-8`.
    pub cpuid: String,
    /// As its vendor calls it.
    pub cpu_model: String,
    /// The directory that the cgroups' names start from. It may be a pod's or a class's own.
    pub cgroup_root: String,
}

impl HostInfo {
    /// Writes the series of the build and the CPU, and one for each cgroup that has one of `samples`.
    pub(super) fn write<'s>(
        &self,
        samples: impl Iterator<Item = &'s SeriesSample<'s>>,
        out: &mut Text,
    ) {
        let build = label_set(&[
            ("version", env!("CARGO_PKG_VERSION")),
            ("arch", std::env::consts::ARCH),
        ]);
        write_family(
            "evstat_build_info",
            "The version of evstat.",
            [(build, 1.0)],
            out,
        );

        let cpu = label_set(&[("cpuid", &self.cpuid), ("model", &self.cpu_model)]);
        write_family(
            "evstat_cpu_info",
            "The model of the CPU.",
            [(cpu, 1.0)],
            out,
        );

        let cgroups: BTreeSet<&str> = samples
            .filter_map(|sample| sample.name.key.cgroup.as_deref())
            .collect();
        write_family(
            "evstat_cgroup_info",
            "What the path of a cgroup says of it.",
            cgroups
                .into_iter()
                .map(|name| (self.cgroup_labels(name), 1.0)),
            out,
        );
    }

    fn cgroup_labels(&self, name: &str) -> String {
        // A name may also be a whole path.
        let is_whole = Path::new(name).starts_with(&self.cgroup_root);
        let above = if is_whole { "" } else { &self.cgroup_root };
        let info = CgroupInfo::of(
            above
                .split('/')
                .chain(name.split('/'))
                .filter(|part| !part.is_empty()),
        );

        label_set(&[
            ("cgroup", name),
            ("uid", &info.uid),
            ("container_id", &info.container_id),
            ("qos", info.qos),
            ("unit", info.unit),
            ("slurm_job", info.slurm_job),
        ])
    }
}
