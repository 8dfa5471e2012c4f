//! The value of `--iostat`.

use std::str::FromStr;

use crate::stream::PciBus;

/// What `--iostat` is asked for.
#[derive(Clone, Debug, PartialEq)]
pub enum IostatRequest {
    /// Name the root ports, and count nothing.
    List,
    /// Count on these root ports, or on all if there are none.
    Ports(Vec<PciBus>),
}

impl FromStr for IostatRequest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "list" => Ok(Self::List),
            // perf's word for the option without a value.
            "default" => Ok(Self::Ports(Vec::new())),
            list => {
                let addresses = list.trim_end_matches(',').split(',').map(str::parse);
                addresses.collect::<Result<_, _>>().map(Self::Ports)
            }
        }
    }
}
