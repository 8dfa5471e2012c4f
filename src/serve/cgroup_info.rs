//! What a cgroup's path says of it: its pod, container, systemd unit or Slurm job.
//!
//! | Manager | Path |
//! |---|---|
//! | kubelet, systemd driver | `kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podUID.slice/cri-containerd-ID.scope` |
//! | kubelet, cgroupfs driver | `kubepods/burstable/podUID/ID` |
//! | Docker | `system.slice/docker-ID.scope`, or `docker/ID` |
//! | Slurm | `system.slice/slurmstepd.scope/job_7/step_0`, or `slurm/uid_1000/job_7` |

/// The prefixes that runtimes give a container's cgroup, each with the scheme of that runtime's ids
/// in a pod's status.
const RUNTIMES: [(&str, &str); 4] = [
    ("cri-containerd", "containerd"),
    ("crio", "cri-o"),
    ("docker", "docker"),
    ("libpod", "podman"),
];
/// The classes that have a cgroup of their own. Guaranteed pods lie directly below `kubepods`.
const QOS_CLASSES: [&str; 2] = ["burstable", "besteffort"];
const CONTAINER_ID_DIGITS: usize = 64;
const POD_UID_DIGITS: usize = 32;

/// The labels of `evstat_cgroup_info`. What the path does not say is empty.
#[derive(Debug, Default, PartialEq)]
pub struct CgroupInfo<'a> {
    /// The pod's, as kube-state-metrics has it.
    pub uid: String,
    /// `RUNTIME://ID`, as kube-state-metrics has it.
    pub container_id: String,
    pub qos: &'static str,
    /// The innermost service or scope, or failing that the innermost slice.
    pub unit: &'a str,
    pub slurm_job: &'a str,
}

impl<'a> CgroupInfo<'a> {
    /// Reads the components of a path, from the root down.
    pub fn of(components: impl Iterator<Item = &'a str>) -> Self {
        let mut info = Self::default();
        let mut is_below_slurm = false;
        let mut parent = "";

        for component in components {
            // With the cgroupfs driver below systemd, containerd writes `SLICE:RUNTIME:ID`.
            let (slice, scope) = component.split_once(':').unwrap_or((component, component));

            if let Some(uid) = pod_uid(slice) {
                info.uid = uid;
                let has_class = |class: &&str| parent == *class || slice.contains(class);
                info.qos = QOS_CLASSES
                    .into_iter()
                    .find(has_class)
                    .unwrap_or("guaranteed");
            }
            if let Some(id) = container_id(scope, parent) {
                info.container_id = id;
            }

            let is_in_slices_only = info.unit.is_empty() || info.unit.ends_with(".slice");
            match component.rsplit_once('.') {
                Some((_, "service" | "scope" | "socket" | "mount" | "swap")) => {
                    info.unit = component
                }
                Some((_, "slice")) if is_in_slices_only => info.unit = component,
                _ => {}
            }

            if let Some(job) = component.strip_prefix("job_")
                && is_below_slurm
                && job.bytes().all(|byte| byte.is_ascii_digit())
            {
                info.slurm_job = job;
            }
            is_below_slurm |= component.contains("slurm");
            parent = component;
        }
        info
    }
}

/// systemd reads a dash in a slice's name as a level, so the kubelet writes underscores there.
fn pod_uid(component: &str) -> Option<String> {
    let uid = match component.strip_suffix(".slice") {
        Some(slice) => slice.rsplit_once("-pod")?.1.replace('_', "-"),
        None => component.strip_prefix("pod")?.to_owned(),
    };

    is_hex(&uid.replace('-', ""), POD_UID_DIGITS).then_some(uid)
}

fn container_id(component: &str, parent: &str) -> Option<String> {
    let name = component.strip_suffix(".scope").unwrap_or(component);

    let (scheme, id) = match name.rsplit_once(['-', ':']) {
        Some((prefix, id)) => (RUNTIMES.iter().find(|(known, _)| *known == prefix)?.1, id),
        None if parent == "docker" => ("docker", name),
        // CRI-O has a prefix in both layouts, which leaves containerd and the rare cri-dockerd.
        None if pod_uid(parent).is_some() => ("containerd", name),
        None => return None,
    };

    is_hex(id, CONTAINER_ID_DIGITS).then(|| format!("{scheme}://{id}"))
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    const UID: &str = "0f3b6c1e-5a7d-4e29-9c40-8d21b7e6a355";

    /// The labels for `path`, in which `UID`, `U_ID` and `HEX` stand for ids.
    fn labels(path: &str) -> String {
        let id = "5d".repeat(32);
        let path = path.replace("U_ID", &UID.replace('-', "_"));
        let path = path.replace("UID", UID).replace("HEX", &id);

        let info = CgroupInfo::of(path.split('/'));
        let labels = [
            &*info.uid,
            &info.container_id,
            info.qos,
            info.unit,
            info.slurm_job,
        ];
        labels.join(",").replace(UID, "UID").replace(&id, "HEX")
    }

    #[test]
    fn pods_and_containers_are_spelled_as_in_a_pods_status() {
        for (path, expected) in [
            (
                "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podU_ID.slice/cri-containerd-HEX.scope",
                "UID,containerd://HEX,burstable,cri-containerd-HEX.scope,",
            ),
            (
                "kubepods.slice/kubepods-podU_ID.slice/crio-HEX.scope/container",
                "UID,cri-o://HEX,guaranteed,crio-HEX.scope,",
            ),
            (
                "kubelet.slice/kubelet-kubepods-besteffort-podU_ID.slice/crio-conmon-HEX.scope",
                "UID,,besteffort,crio-conmon-HEX.scope,",
            ),
            (
                "system.slice/containerd.service/kubepods-burstable-podU_ID.slice:cri-containerd:HEX",
                "UID,containerd://HEX,burstable,containerd.service,",
            ),
            (
                "kubepods/besteffort/podUID/HEX",
                "UID,containerd://HEX,besteffort,,",
            ),
            ("kubepods/podUID/crio-HEX", "UID,cri-o://HEX,guaranteed,,"),
            ("kubepods/burstable/podUID", "UID,,burstable,,"),
            ("docker/HEX", ",docker://HEX,,,"),
            (
                "system.slice/docker-HEX.scope",
                ",docker://HEX,,docker-HEX.scope,",
            ),
        ] {
            assert_eq!(labels(path), expected, "{path}");
        }
    }

    #[test]
    fn units_and_jobs_are_named_and_other_paths_say_nothing() {
        for (path, expected) in [
            (
                "system.slice/systemd-udevd.service/udev",
                ",,,systemd-udevd.service,",
            ),
            ("user.slice/user-1000.slice", ",,,user-1000.slice,"),
            (
                "user.slice/user@1000.service/app.slice",
                ",,,user@1000.service,",
            ),
            (
                "system.slice/slurmstepd.scope/job_42/step_0/user/task_1",
                ",,,slurmstepd.scope,42",
            ),
            ("slurm/uid_1000/job_7", ",,,,7"),
            ("podcast/job_7/HEX", ",,,,"),
            ("/", ",,,,"),
        ] {
            assert_eq!(labels(path), expected, "{path}");
        }
    }
}
