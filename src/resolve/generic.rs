//! The events that have the same name on every machine: the kernel's generic hardware, cache and
//! software events, and the times that evstat measures itself.

use crate::attr::{Attr, PmuType};
use crate::machine::{Machine, Pmu};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Generic {
    Hardware(u64),
    Cache(u64),
    Software(u64),
    Tool(Tool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    Duration,
    User,
    System,
}

pub struct Named {
    pub event: Generic,
    pub names: &'static [&'static str],
    pub description: &'static str,
}

const fn named(event: Generic, names: &'static [&'static str], description: &'static str) -> Named {
    Named {
        event,
        names,
        description,
    }
}

use Generic::{Cache, Hardware, Software};

#[rustfmt::skip]
pub const NAMED: [Named; 25] = [
    named(Hardware(0), &["cpu-cycles", "cycles"], "Core clock cycles, at the frequency of the moment"),
    named(Hardware(1), &["instructions"], "Instructions that ran to completion"),
    named(Hardware(2), &["cache-references"], "Cache accesses, on most CPUs those of the last level"),
    named(Hardware(3), &["cache-misses"], "Cache misses, on most CPUs those of the last level"),
    named(Hardware(4), &["branch-instructions", "branches"], "Branch instructions that ran to completion"),
    named(Hardware(5), &["branch-misses"], "Branches that were predicted wrongly"),
    named(Hardware(6), &["bus-cycles"], "Cycles of the bus clock"),
    named(Hardware(7), &["stalled-cycles-frontend", "idle-cycles-frontend"], "Cycles with no instruction to issue"),
    named(Hardware(8), &["stalled-cycles-backend", "idle-cycles-backend"], "Cycles spent waiting for execution or data"),
    named(Hardware(9), &["ref-cycles"], "Cycles at a fixed reference frequency"),
    named(Software(0), &["cpu-clock"], "Time that passed on a CPU"),
    named(Software(1), &["task-clock"], "Time for which the task was on a CPU"),
    named(Software(2), &["page-faults", "faults"], "Page faults of any kind"),
    named(Software(3), &["context-switches", "cs"], "Switches of a CPU from one task to another"),
    named(Software(4), &["cpu-migrations", "migrations"], "Moves of a task to another CPU"),
    named(Software(5), &["minor-faults"], "Page faults served from memory"),
    named(Software(6), &["major-faults"], "Page faults that waited for a disk"),
    named(Software(7), &["alignment-faults"], "Unaligned accesses that the kernel had to repair"),
    named(Software(8), &["emulation-faults"], "Instructions that the kernel had to emulate"),
    named(Software(9), &["dummy"], "A placeholder that counts nothing"),
    named(Software(10), &["bpf-output"], "The channel through which BPF programs write samples"),
    named(Software(11), &["cgroup-switches"], "Context switches to a task of another cgroup"),
    named(Generic::Tool(Tool::Duration), &["duration_time"], "Wall-clock time for which counting was on"),
    named(Generic::Tool(Tool::User), &["user_time"], "CPU time in user mode"),
    named(Generic::Tool(Tool::System), &["system_time"], "CPU time in the kernel"),
];

/// Each cache's spellings, and which of load, store and prefetch it has. The index is its number.
const CACHES: [(&[&str], [bool; 3]); 7] = [
    (&["L1-dcache", "l1-d", "l1d", "L1-data"], [true, true, true]),
    (
        &["L1-icache", "l1-i", "l1i", "L1-instruction"],
        [true, false, true],
    ),
    (&["LLC", "L2"], [true, true, true]),
    (&["dTLB", "d-tlb", "Data-TLB"], [true, true, true]),
    (&["iTLB", "i-tlb", "Instruction-TLB"], [true, false, false]),
    (
        &["branch", "branches", "bpu", "btb", "bpc"],
        [true, false, false],
    ),
    (&["node"], [true, true, true]),
];
const OPERATIONS: [&[&str]; 3] = [
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &[
        "prefetch",
        "prefetches",
        "speculative-read",
        "speculative-load",
    ],
];
const RESULTS: [&[&str]; 2] = [&["refs", "reference", "ops", "access"], &["misses", "miss"]];

impl Generic {
    pub const BRANCH_MISSES: Self = Hardware(5);
    pub const CONTEXT_SWITCHES: Self = Software(3);
    pub const CPU_CLOCK: Self = Software(0);
    pub const TASK_CLOCK: Self = Software(1);
    pub const DUMMY: Self = Software(9);

    /// In any letter case.
    pub fn named(name: &str) -> Option<Self> {
        let known = NAMED
            .iter()
            .find(|known| known.names.iter().any(|own| own.eq_ignore_ascii_case(name)));
        known.map(|known| known.event).or_else(|| cache_named(name))
    }

    /// The generic hardware or cache event that `attr` encodes, if it encodes one.
    pub fn of(attr: &Attr) -> Option<Self> {
        let code = attr.config[0] & u64::from(u32::MAX);
        match attr.kind {
            PmuType::HARDWARE => Some(Hardware(code)),
            PmuType::CACHE => Some(Cache(code)),
            _ => None,
        }
    }

    pub fn name(self) -> Option<String> {
        let known = NAMED
            .iter()
            .find(|known| known.event == self)
            .map(|known| known.names[0].to_owned());
        known.or_else(|| cache_names().find(|name| cache_named(name) == Some(self)))
    }

    pub fn is_clock(self) -> bool {
        self == Self::CPU_CLOCK || self == Self::TASK_CLOCK
    }

    pub fn needs_core(self) -> bool {
        matches!(self, Hardware(_) | Cache(_))
    }

    /// Context switches and migrations happen in the kernel, so user mode never sees one.
    pub fn is_kernel_only(self) -> bool {
        matches!(self, Software(3 | 4 | 11))
    }

    pub fn attr(self) -> Attr {
        match self {
            Hardware(code) => Attr::new(PmuType::HARDWARE, code),
            Cache(code) => Attr::new(PmuType::CACHE, code),
            Software(code) => Attr::new(PmuType::SOFTWARE, code),
            Self::Tool(tool) => Attr::new(super::TOOL_TYPE, tool as u64 + 1),
        }
    }

    /// In user mode, which anyone may count, and on one type of core.
    pub fn probe_attr(self, machine: &Machine, core: &Pmu) -> Attr {
        let attr = self.attr().user_only();
        if machine.is_hybrid() {
            attr.aimed_at(core.kind)
        } else {
            attr
        }
    }

    /// The aliases under which a core PMU may publish its own code for this event.
    pub fn native_aliases(self) -> impl Iterator<Item = &'static str> {
        let on_arm = match self {
            Hardware(0) => Some("cpu_cycles"),
            Hardware(1) => Some("inst_retired"),
            Hardware(2) => Some("l1d_cache"),
            Hardware(3) => Some("l1d_cache_refill"),
            // What stands for branches depends on the kernel's version.
            Hardware(5) => Some("br_mis_pred"),
            Hardware(6) => Some("bus_cycles"),
            Hardware(7) => Some("stall_frontend"),
            Hardware(8) => Some("stall_backend"),
            _ => None,
        };
        NAMED
            .iter()
            .filter(move |known| known.event == self)
            .map(|known| known.names[0])
            .chain(on_arm)
    }
}

/// `CACHE[-OPERATION][-RESULT]`; the last two may change places.
fn cache_named(name: &str) -> Option<Generic> {
    let (cache, rest) = leading(name, CACHES.iter().map(|(spellings, _)| *spellings))?;
    let optional = |text, choices: &[&[&str]]| {
        let found =
            str::strip_prefix(text, '-').and_then(|text| leading(text, choices.iter().copied()));
        found.map_or((None, text), |(index, rest)| (Some(index), rest))
    };
    let (operation, rest) = optional(rest, &OPERATIONS);
    let (result, rest) = optional(rest, &RESULTS);
    let (operation, rest) = if operation.is_some() {
        (operation, rest)
    } else {
        optional(rest, &OPERATIONS)
    };
    let (operation, result) = (operation.unwrap_or(0), result.unwrap_or(0));
    (rest.is_empty() && CACHES[cache].1[operation])
        .then_some(Cache((cache | operation << 8 | result << 16) as u64))
}

/// Which of `choices` starts `text` as whole words, and what follows.
fn leading<'a, 'b>(
    text: &'a str,
    choices: impl Iterator<Item = &'b [&'b str]>,
) -> Option<(usize, &'a str)> {
    let after = |word: &&str| {
        let (head, rest) = text.split_at_checked(word.len())?;
        (head.eq_ignore_ascii_case(word) && (rest.is_empty() || rest.starts_with('-')))
            .then_some(rest)
    };
    choices
        .enumerate()
        .find_map(|(index, spellings)| Some((index, spellings.iter().find_map(after)?)))
}

/// One spelling of every cache event.
pub fn cache_names() -> impl Iterator<Item = String> {
    CACHES.iter().flat_map(|(spellings, has)| {
        let operations = OPERATIONS.iter().zip(has).filter(|(_, has)| **has);
        let cache = spellings[0];
        operations.flat_map(move |(words, _)| {
            [
                format!("{cache}-{}", words[1]),
                format!("{cache}-{}-misses", words[0]),
            ]
        })
    })
}
