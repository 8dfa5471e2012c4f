//! The fields of a `perf_event_attr` that decide what is counted; see perf_event_open(2). Only
//! `sys` turns them into the kernel's struct.

/// The `type` field: the number by which the kernel knows a PMU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PmuType(pub u32);

impl PmuType {
    /// `PERF_TYPE_HARDWARE`
    pub const HARDWARE: Self = Self(0);
    /// `PERF_TYPE_SOFTWARE`
    pub const SOFTWARE: Self = Self(1);
    /// `PERF_TYPE_TRACEPOINT`
    pub const TRACEPOINT: Self = Self(2);
    /// `PERF_TYPE_HW_CACHE`
    pub const CACHE: Self = Self(3);
    /// `PERF_TYPE_RAW`
    pub const RAW: Self = Self(4);
    /// `PERF_TYPE_BREAKPOINT`
    pub const BREAKPOINT: Self = Self(5);
}

/// The names of the words that hold an event's encoding.
pub const CONFIG_WORDS: [&str; 5] = ["config", "config1", "config2", "config3", "config4"];

/// The values of `config`, then `config1` to `config4`.
pub type ConfigWords = [u64; CONFIG_WORDS.len()];

/// Where the config of a generic event holds the type of a core PMU; `perf_init_event` reads it.
pub const PMU_TYPE_SHIFT: u32 = 32;

/// What a counter counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attr {
    /// `type`
    pub kind: PmuType,
    /// A breakpoint has its address in `config1` and its length in `config2`.
    pub config: ConfigWords,
    /// `bp_type`
    pub breakpoint_access: u32,
    pub exclude: Exclude,
    /// `precise_ip`
    pub precision: u8,
    pub pinned: bool,
    pub exclusive: bool,
    pub inherit: bool,
}

/// The `exclude_*` flags.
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
    /// An event with this `type` and `config`, and all else zero.
    pub fn new(kind: PmuType, config: u64) -> Self {
        Self {
            kind,
            config: [config, 0, 0, 0, 0],
            ..Self::default()
        }
    }

    /// `config` and the other numeric fields that are not zero, under the kernel's names.
    pub fn words(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let mut names = CONFIG_WORDS;
        if self.kind == PmuType::BREAKPOINT {
            names[1] = "bp_addr";
            names[2] = "bp_len";
        }

        let others = [
            ("bp_type", self.breakpoint_access.into()),
            ("precise_ip", self.precision.into()),
        ];
        names
            .into_iter()
            .zip(self.config)
            .chain(others)
            .filter(|&(name, value)| value != 0 || name == "config")
    }

    /// The kernel's names of the flags that are set.
    pub fn flags(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            ("exclude_user", self.exclude.user),
            ("exclude_kernel", self.exclude.kernel),
            ("exclude_hv", self.exclude.hypervisor),
            ("exclude_idle", self.exclude.idle),
            ("exclude_host", self.exclude.host),
            ("exclude_guest", self.exclude.guest),
            ("pinned", self.pinned),
            ("exclusive", self.exclusive),
            ("inherit", self.inherit),
        ];
        flags
            .into_iter()
            .filter_map(|(name, is_set)| is_set.then_some(name))
    }

    /// This generic hardware or cache event, on one core PMU of a hybrid CPU.
    pub fn on_core_pmu(mut self, core: PmuType) -> Self {
        self.config[0] |= u64::from(core.0) << PMU_TYPE_SHIFT;
        self
    }

    /// This event, restricted to user mode.
    pub fn user_only(mut self) -> Self {
        self.exclude.kernel = true;
        self.exclude.hypervisor = true;
        self
    }
}
