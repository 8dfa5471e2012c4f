//! The host names under which the server answers.
//!
//! A web page can point its own domain at 127.0.0.1 (DNS rebinding), and the browser then lets it read
//! a server on loopback. Its requests still name that domain, which is how they are told apart.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The names of loopback in the `/etc/hosts` of common distributions.
const LOOPBACK_NAMES: [&str; 5] = [
    "localhost",
    "localhost.localdomain",
    "localhost4",
    "localhost6",
    "ip6-localhost",
];

/// The hosts that a request may name.
pub enum AllowedHosts {
    /// The server is open to a network, on which it may have any name.
    Any,
    /// IP addresses, and the names that no stranger's DNS server controls.
    Local { hostname: String },
}

impl AllowedHosts {
    /// The rule for a server that listens on `address`.
    pub fn for_address(address: IpAddr) -> Self {
        if !address.to_canonical().is_loopback() {
            return Self::Any;
        }

        let uname = rustix::system::uname();
        let hostname = uname.nodename().to_string_lossy().to_ascii_lowercase();
        Self::Local { hostname }
    }

    /// Whether a request may name `authority`, which is a host with or without a port.
    pub fn allows(&self, authority: &str) -> bool {
        let Self::Local { hostname } = self else {
            return true;
        };

        let host = match authority.trim().rsplit_once(':') {
            Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => host,
            _ => authority.trim(),
        };
        if let Some(inner) = host
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            return inner.parse::<Ipv6Addr>().is_ok();
        }

        let name = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
        name.is_empty()
            || name.parse::<Ipv4Addr>().is_ok()
            || LOOPBACK_NAMES.contains(&name.as_str())
            // RFC 6761, 6.3 reserves this domain for loopback.
            || name.ends_with(".localhost")
            || name == *hostname
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_loopback_only_local_names_are_allowed() {
        let hosts = AllowedHosts::Local {
            hostname: "db1".to_owned(),
        };

        for local in [
            "LocalHost.:1",
            "a.localhost",
            "127.0.0.1:1",
            "[::1]",
            "[::1]:1",
            "DB1:1",
        ] {
            assert!(hosts.allows(local), "{local}");
        }
        for foreign in [
            "a.example",
            "localhost.a.example:1",
            "127.0.0.1.a.example",
            "localhost:1@a.example",
            "db1.a.example",
        ] {
            assert!(!hosts.allows(foreign), "{foreign}");
        }
    }

    #[test]
    fn only_a_loopback_address_limits_the_names() {
        for (address, is_open) in [
            ("0.0.0.0", true),
            ("::", true),
            ("127.0.0.2", false),
            ("::1", false),
            ("::ffff:127.0.0.1", false),
        ] {
            let hosts = AllowedHosts::for_address(address.parse().unwrap());
            assert_eq!(hosts.allows("a.example"), is_open, "{address}");
        }
    }
}
