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
pub type ConfigWords = [u64; CONFIG_WORDS.len()];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attr {
    pub kind: PmuType,
    /// A breakpoint has its address in `config1` and its length in `config2`.
    pub config: ConfigWords,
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
        Self {
            kind,
            config: [config, 0, 0, 0, 0],
            ..Self::default()
        }
    }

    /// Its numbers under the kernel's names; of those that are zero, only `config`.
    pub fn words(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let mut names = CONFIG_WORDS;
        if self.kind == PmuType::BREAKPOINT {
            (names[1], names[2]) = ("bp_addr", "bp_len");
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
            .filter_map(|(name, set)| set.then_some(name))
    }

    /// A generic event, for one type of core of a hybrid CPU.
    pub fn aimed_at(mut self, core: PmuType) -> Self {
        self.config[0] |= u64::from(core.0) << 32;
        self
    }

    /// The same event, restricted to user mode.
    pub fn user_only(self) -> Self {
        Self {
            exclude: Exclude {
                kernel: true,
                hypervisor: true,
                ..self.exclude
            },
            ..self
        }
    }
}
