//! The ordinary words that people search for, and the names that vendors use instead.

/// Something that people measure.
pub(super) struct SearchSubject {
    /// In lower case, in the singular, and without hyphens.
    words: &'static [&'static str],
    /// Parts of the names of its events and metrics. A `^` stands for the start of the name, which
    /// in `PMU/EVENT/` follows the slash.
    name_parts: &'static [&'static str],
    /// Parts of the names of the PMUs that count nothing else.
    pmu_parts: &'static [&'static str],
}

#[rustfmt::skip]
const SUBJECTS: [SearchSubject; 11] = [
    SearchSubject {
        words: &["pcie", "pci", "i/o", "dma"],
        name_parts: &["pcie", "^io_", "^iio_"],
        pmu_parts: &["uncore_iio", "uncore_irp", "pcie", "dwc_rootport"],
    },
    SearchSubject {
        words: &["watt", "wattage", "joule", "energy", "power", "rapl"],
        name_parts: &["energy", "^power"],
        pmu_parts: &["power"],
    },
    SearchSubject {
        words: &["cstate", "idlestate", "sleepstate", "idle"],
        name_parts: &["residency", "cstate"],
        pmu_parts: &["cstate_"],
    },
    SearchSubject {
        words: &["temperature", "heat", "thermal", "celsius"],
        name_parts: &["thermal", "^temp", "prochot", "vr_hot"],
        pmu_parts: &[],
    },
    SearchSubject {
        words: &["sensor"],
        name_parts: &["thermal_margin"],
        pmu_parts: &["hwmon"],
    },
    SearchSubject {
        words: &["numa"],
        name_parts: &["remote", "_rmt", "_far", "^node-", "local_dram", "dram_io_near", "reads_local", "writes_local"],
        pmu_parts: &[],
    },
    SearchSubject {
        words: &["dram", "ddr", "dimm", "memorycontroller"],
        name_parts: &["dram", "_ddr", ".ddr", "cas_count", "energy-ram", "memory_bandwidth", "mc_reqs", "cmem_"],
        pmu_parts: &["uncore_imc", "amd_umc", "ddr", "ali_drw", "arm_dmc", "nest_mcs"],
    },
    SearchSubject {
        words: &["bandwidth", "throughput"],
        name_parts: &["^bw_", "_bw", "cas_count", "cas_cmd", "^data_read", "^data_write", "^data_total"],
        pmu_parts: &[],
    },
    SearchSubject {
        words: &["interconnect", "link", "fabric", "upi", "qpi", "xgmi"],
        name_parts: &["upi_", "qpi_", "_link", "interconnect"],
        pmu_parts: &["upi", "qpi", "amd_df", "nvlink", "arm_cmn"],
    },
    SearchSubject {
        words: &["frequency", "mhz", "ghz", "turbo"],
        name_parts: &["frequency", "_freq", "^aperf", "^mperf"],
        pmu_parts: &[],
    },
    SearchSubject {
        words: &["gpu", "graphic"],
        name_parts: &["gpu"],
        pmu_parts: &["i915", "xe_", "amdgpu"],
    },
];

impl SearchSubject {
    /// The subject that `word`, in lower case, names. `c-states` and `cstate` are the same word.
    pub fn named(word: &str) -> Option<&'static Self> {
        let word = word.replace(['-', '_', ' '], "");
        let singular = word.strip_suffix('s').unwrap_or(&word);

        let is_named = |known: &&str| *known == word || *known == singular;
        SUBJECTS
            .iter()
            .find(|subject| subject.words.iter().any(is_named))
    }

    /// Whether the event or metric called `name`, in lower case, is about it.
    pub fn covers_name(&self, name: &str) -> bool {
        // The parts are of hardware's names. They also occur in tracepoints such as `io_uring:*`.
        if name.contains(':') {
            return false;
        }

        let event = name.split_once('/').map_or(name, |(_, event)| event);

        self.name_parts
            .iter()
            .any(|part| match part.strip_prefix('^') {
                Some(start) => event.starts_with(start),
                None => event.contains(part),
            })
    }

    /// Whether all that the PMU called `pmu` counts is about it.
    pub fn covers_pmu(&self, pmu: &str) -> bool {
        self.pmu_parts.iter().any(|part| pmu.contains(part))
    }
}
