//! CPUs: where one sits in the machine, and the list notation that sysfs and `-C` share (`0-3,8`).

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::diag::{Diagnostic, Result};

/// Eight times the largest `NR_CPUS` of any architecture.
const MAX_CPUS: u32 = 65_536;

/// A logical CPU, by the kernel's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Cpu(pub u32);

/// Where a CPU sits in the machine. Recordings store these fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub socket: u32,
    pub die: u32,
    pub core: u32,
    pub cluster: u32,
    pub node: u32,
    /// Its data caches from level 1 up, each by the first CPU that shares it.
    pub caches: Vec<u32>,
}

/// A model of CPU, by which event tables are chosen.
#[derive(Clone, Debug)]
pub struct Model {
    /// As in `PERF_CPUID`; its form tells the architecture.
    pub cpuid: String,
    /// The core PMU of these CPUs, on a machine that mixes models.
    pub pmu: Option<String>,
}

impl Model {
    /// The models of a machine whose CPUs all have one id.
    pub fn only(cpuid: &str) -> Vec<Self> {
        vec![Self {
            cpuid: cpuid.trim().to_owned(),
            pmu: None,
        }]
    }
}

/// A set of CPUs, kept sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CpuSet(Vec<Cpu>);

impl CpuSet {
    /// The CPUs in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = Cpu> + '_ {
        self.0.iter().copied()
    }

    /// The lowest CPU.
    pub fn first(&self) -> Option<Cpu> {
        self.0.first().copied()
    }

    /// The number of CPUs.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no CPU.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `cpu` is in the set.
    pub fn contains(&self, cpu: Cpu) -> bool {
        self.0.binary_search(&cpu).is_ok()
    }

    /// The CPUs that are also in `other`.
    pub fn intersection(&self, other: &Self) -> Self {
        Self(self.iter().filter(|&cpu| other.contains(cpu)).collect())
    }

    /// The CPUs that are not in `other`.
    pub fn difference(&self, other: &Self) -> Self {
        Self(self.iter().filter(|&cpu| !other.contains(cpu)).collect())
    }
}

impl FromIterator<Cpu> for CpuSet {
    fn from_iter<I: IntoIterator<Item = Cpu>>(cpus: I) -> Self {
        let mut cpus: Vec<Cpu> = cpus.into_iter().collect();
        cpus.sort_unstable();
        cpus.dedup();
        Self(cpus)
    }
}

impl FromStr for CpuSet {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self> {
        let mut ranges = Vec::new();
        for part in text.split(',').filter(|part| !part.trim().is_empty()) {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = parse_cpu(first, text)?..parse_cpu(last, text)? + 1;
            if range.is_empty() {
                return Err(Diagnostic::new(format!(
                    "the CPU range {part} runs backwards"
                )));
            }
            ranges.push(range);
        }

        // Walking the ranges in order visits each CPU once, however much they overlap.
        ranges.sort_unstable_by_key(|range| range.start);
        let mut cpus: Vec<Cpu> = Vec::new();
        for range in ranges {
            let unseen = cpus.last().map_or(0, |last| last.0 + 1);
            cpus.extend((range.start.max(unseen)..range.end).map(Cpu));
        }
        Ok(Self(cpus))
    }
}

/// One number of the CPU list `list`.
fn parse_cpu(word: &str, list: &str) -> Result<u32> {
    let message = match word.trim().parse::<u128>() {
        Ok(cpu) if cpu < MAX_CPUS.into() => return Ok(cpu as u32),
        Ok(cpu) => format!("CPU {cpu} is past the limit of {}", MAX_CPUS - 1),
        Err(_) => format!("`{list}` is not a CPU list such as 0-3,8"),
    };
    Err(Diagnostic::new(message))
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for run in self.0.chunk_by(|a, b| a.0 + 1 == b.0) {
            match run {
                [first, .., last] => write!(f, "{separator}{first}-{last}")?,
                _ => write!(f, "{separator}{}", run[0])?,
            }
            separator = ",";
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_normalised() {
        for (typed, shown) in [
            ("0", "0"),
            ("3,1,2", "1-3"),
            ("0-4, 2-6,9\n", "0-6,9"),
            ("1,1", "1"),
            ("", ""),
        ] {
            assert_eq!(typed.parse::<CpuSet>().unwrap().to_string(), shown);
        }
    }

    #[test]
    fn bad_lists_name_the_cause() {
        for (typed, cause) in [
            ("3-1", "backwards"),
            ("one", "not a CPU list"),
            ("0-4000000000", "limit"),
        ] {
            let error = typed.parse::<CpuSet>().unwrap_err();
            assert!(error.message().contains(cause), "{typed}");
        }
    }
}
