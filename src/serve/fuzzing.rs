//! The fuzzer's entry points for requests and the paths of cgroups.

use std::hint::black_box;
use std::net::Ipv4Addr;

use super::allowed_hosts::AllowedHosts;
use super::cgroup_info::CgroupInfo;
use super::http::route;
use super::labels::label_set;

/// Routes `bytes` as a server on loopback would. No socket is opened.
pub fn request(bytes: &[u8]) {
    let hosts = AllowedHosts::for_address(Ipv4Addr::LOCALHOST.into());
    black_box(route(bytes, &hosts));
}

/// Makes labels of `path`, and checks that no value leaves its quotes or its line.
pub fn cgroup_path(path: &str) {
    let info = CgroupInfo::of(path.split('/'));

    for value in [
        path,
        &info.uid,
        &info.container_id,
        info.unit,
        info.slurm_job,
    ] {
        let labels = label_set(&[("name", value)]);
        let unescaped = labels.replace(r"\\", "").replace("\\\"", "");
        assert!(matches!(unescaped.matches('"').count(), 0 | 2), "{labels}");
        assert!(!labels.trim_end().contains('\n'), "{labels}");
    }
}
