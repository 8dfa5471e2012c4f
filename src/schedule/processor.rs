//! Tells from a CPU id whose rules its PMUs follow.

/// A CPU, in as much detail as the counter model needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    Intel {
        family: u32,
        model: u32,
    },
    /// Hygon's CPUs too, which use AMD's drivers.
    Amd {
        family: u32,
        model: u32,
    },
    /// With two fields of the MIDR register.
    Arm {
        implementer: u8,
        part: u16,
    },
    Power,
    RiscV,
    Other,
}

impl Processor {
    /// Parses an id as the event tables' map files have it, such as `GenuineIntel-6-8F-8`.
    pub fn parse(cpuid: &str) -> Self {
        let cpuid = cpuid.trim().to_ascii_lowercase();
        let fields: Vec<&str> = cpuid.split('-').collect();

        let number = |index: usize, radix| u32::from_str_radix(fields.get(index)?, radix).ok();
        let family = number(1, 10).unwrap_or(0);
        let model = number(2, 16).unwrap_or(0);
        match fields[..] {
            ["genuineintel", _, ..] => Self::Intel { family, model },
            ["authenticamd" | "hygongenuine", _, ..] => Self::Amd { family, model },
            [vendor, _, _] if vendor.starts_with("0x") => Self::RiscV,
            [register] => Self::from_register(register).unwrap_or(Self::Other),
            _ => Self::Other,
        }
    }

    /// From Arm's MIDR or POWER's processor version register.
    fn from_register(text: &str) -> Option<Self> {
        let id = u32::from_str_radix(text.strip_prefix("0x")?, 16).ok()?;
        let implementer = (id >> 24) as u8;
        let architecture = (id >> 16) & 0xf;

        // Emulators are Arm's implementer 0. sysfs gives a MIDR as 16 digits, and POWER's id has 8.
        if architecture == 0xf && (implementer != 0 || text.len() == "0x".len() + 16) {
            let part = (id >> 4) as u16 & 0xfff;
            return Some(Self::Arm { implementer, part });
        }
        (implementer == 0 && id != 0).then_some(Self::Power)
    }
}
