//! What a counter counts, in our own terms. Only `kernel` turns this into a `perf_event_attr`.

/// The number by which the kernel knows a PMU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PmuType(pub u32);

impl PmuType {
    pub const HARDWARE: Self = Self(0);
    pub const SOFTWARE: Self = Self(1);
    pub const TRACEPOINT: Self = Self(2);
    pub const CACHE: Self = Self(3);
    pub const RAW: Self = Self(4);
    pub const BREAKPOINT: Self = Self(5);
}

pub const CONFIG_WORDS: [&str; 5] = ["config", "config1", "config2", "config3", "config4"];

/// `config`, then `config1` to `config4`.
pub type Config = [u64; CONFIG_WORDS.len()];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attr {
    pub kind: PmuType,
    /// A breakpoint has its address in `config1` and its length in `config2`.
    pub config: Config,
    pub breakpoint_access: u32,
    pub exclude: Exclude,
    pub precision: u8,
    pub pinned: bool,
    pub exclusive: bool,
    pub inherit: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Exclude {
    pub user: bool,
    pub kernel: bool,
    pub hypervisor: bool,
    pub idle: bool,
    pub host: bool,
    pub guest: bool,
}

impl Attr {
    pub fn new(kind: PmuType, config: u64) -> Self {
        Self { kind, config: [config, 0, 0, 0, 0], ..Self::default() }
    }

    /// The same event, restricted to user mode.
    pub fn user_only(self) -> Self {
        Self { exclude: Exclude { kernel: true, hypervisor: true, ..self.exclude }, ..self }
    }
}
