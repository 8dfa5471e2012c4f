//! The hardware monitoring chips of `/sys/class/hwmon`, and their sensors.
//!
//! The kernel describes the files in `Documentation/hwmon/sysfs-interface.rst`. The names and the
//! encodings are those that perf gives to the same sensors.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::files::{dir_entries, read_attribute};
use super::pmu_name::SENSOR_PMU_PREFIX;
use crate::attr::PmuType;

/// perf numbers its PMUs of sensors from here. The kernel never sees such a type.
const FIRST_PMU_TYPE: u32 = 0xffff_0000;

/// What a sensor measures.
#[derive(Debug)]
pub struct SensorKind {
    /// The start of its files' names, as in `temp1_input`.
    prefix: &'static str,
    /// perf's number for it, which is the upper half of a `config`.
    code: u64,
    /// A reading times `scale` is in `unit`.
    pub scale: f64,
    pub unit: &'static str,
    /// Its reading is a level, and not a running total.
    pub is_gauge: bool,
}

#[rustfmt::skip]
static KINDS: [SensorKind; 7] = [
    SensorKind { prefix: "curr",     code: 2,  scale: 1e-3, unit: "A",   is_gauge: true },
    SensorKind { prefix: "energy",   code: 3,  scale: 1e-6, unit: "J",   is_gauge: false },
    SensorKind { prefix: "fan",      code: 4,  scale: 1.0,  unit: "rpm", is_gauge: true },
    SensorKind { prefix: "humidity", code: 5,  scale: 1e-3, unit: "%",   is_gauge: true },
    SensorKind { prefix: "in",       code: 6,  scale: 1e-3, unit: "V",   is_gauge: true },
    SensorKind { prefix: "power",    code: 8,  scale: 1e-6, unit: "W",   is_gauge: true },
    SensorKind { prefix: "temp",     code: 10, scale: 1e-3, unit: "'C",  is_gauge: true },
];

/// One directory of `/sys/class/hwmon`. Its sensors are listed on first use.
#[derive(Clone, Debug)]
pub struct SensorChip {
    /// `hwmon_` and the driver's name for it. Chips of one name are numbered, as boxes are.
    pub(super) pmu_name: String,
    pub(super) pmu_type: PmuType,
    /// The directory's own name, such as `hwmon3`.
    pub(super) entry: String,
    directory: PathBuf,
    sensors: OnceCell<Vec<Sensor>>,
}

/// One channel of a chip.
#[derive(Clone, Debug)]
pub struct Sensor {
    pub kind: &'static SensorKind,
    /// Its number among the chip's sensors of that kind.
    number: u16,
    /// The start of its files' names, such as `temp1`.
    channel: String,
    /// Its kind and its label, such as `temp_package_id_0`, if no earlier sensor has that label.
    labelled_name: Option<String>,
    /// The file that holds its reading.
    pub input: PathBuf,
    /// The file in which the chip says that the sensor is broken or unplugged, if there is one.
    fault: Option<PathBuf>,
}

/// The chips in `class`, which is `/sys/class/hwmon`, sorted by name.
pub(super) fn chips(class: &Path) -> Vec<SensorChip> {
    let entries = dir_entries(class).unwrap_or_default().into_iter();
    let mut chips: Vec<SensorChip> = entries
        .filter_map(|entry| SensorChip::open(class, entry))
        .collect();
    chips.sort_by(|a, b| a.pmu_name.cmp(&b.pmu_name));

    let mut taken: Vec<String> = chips.iter().map(|chip| chip.pmu_name.clone()).collect();
    for namesakes in chips.chunk_by_mut(|a, b| a.pmu_name == b.pmu_name) {
        if namesakes.len() > 1 {
            number_namesakes(namesakes, &mut taken);
        }
    }
    chips
}

/// Numbers chips of one name by the paths of their devices, so that `coretemp.1` is always the
/// second. The numbers of the directories follow the order of probing, which varies between boots.
fn number_namesakes(chips: &mut [SensorChip], taken: &mut Vec<String>) {
    chips.sort_by_cached_key(|chip| {
        let device = std::fs::canonicalize(&chip.directory).unwrap_or_default();
        let parts = device
            .iter()
            .map(|part| part.to_string_lossy().into_owned());
        parts.map(|part| (part.len(), part)).collect::<Vec<_>>()
    });

    let mut number = 0;
    for chip in chips {
        // A driver may itself end a name with a number.
        while taken.contains(&format!("{}_{number}", chip.pmu_name)) {
            number += 1;
        }
        chip.pmu_name += &format!("_{number}");
        taken.push(chip.pmu_name.clone());
    }
}

impl SensorChip {
    fn open(class: &Path, entry: String) -> Option<Self> {
        let number: u16 = entry.strip_prefix("hwmon")?.parse().ok()?;

        // Drivers that call the old `hwmon_device_register` keep their files with the device.
        let own = class.join(&entry);
        let (name, directory) =
            [own.clone(), own.join("device")]
                .into_iter()
                .find_map(|directory| {
                    Some((read_attribute(&directory.join("name")).ok()?, directory))
                })?;

        Some(Self {
            pmu_name: format!("{SENSOR_PMU_PREFIX}{}", spellable(&name)),
            pmu_type: PmuType(FIRST_PMU_TYPE + u32::from(number)),
            entry,
            directory,
            sensors: OnceCell::new(),
        })
    }

    /// Its sensors, by kind and number.
    pub fn sensors(&self) -> &[Sensor] {
        self.sensors.get_or_init(|| self.list_sensors())
    }

    /// The sensor that is called `name` by its channel or its label, in any letter case.
    pub fn sensor_named(&self, name: &str) -> Option<&Sensor> {
        // Every PMU is asked for every name, and most names need no look at the directory.
        let name = name.to_ascii_lowercase();
        if !KINDS.iter().any(|kind| name.starts_with(kind.prefix)) {
            return None;
        }

        let mut sensors = self.sensors().iter();
        sensors.find(|sensor| sensor.channel == name || sensor.name() == name)
    }

    /// The sensor that `config` encodes.
    pub fn sensor(&self, config: u64) -> Option<&Sensor> {
        let mut sensors = self.sensors().iter();
        sensors.find(|sensor| sensor.config() == config)
    }

    fn list_sensors(&self) -> Vec<Sensor> {
        let files = dir_entries(&self.directory).unwrap_or_default();
        let mut sensors: Vec<Sensor> = files
            .iter()
            .filter_map(|file| self.sensor_of(file, &files))
            .collect();
        sensors.sort_by_key(Sensor::config);

        for index in 0..sensors.len() {
            let name = &sensors[index].labelled_name;
            if sensors[..index].iter().any(|it| it.labelled_name == *name) {
                sensors[index].labelled_name = None;
            }
        }
        sensors
    }

    /// The sensor whose reading is in `file`, if there is one. `files` are all of the chip's.
    fn sensor_of(&self, file: &str, files: &[String]) -> Option<Sensor> {
        let (channel, item) = file.split_once('_')?;
        let prefix = channel.trim_end_matches(|c: char| c.is_ascii_digit());
        let kind = KINDS.iter().find(|kind| kind.prefix == prefix)?;
        let path_of = |item: &str| {
            let file = format!("{channel}_{item}");
            files.contains(&file).then(|| self.directory.join(file))
        };

        // The power meters of servers (`acpi_power_meter`) give only an average.
        if item != "input" && (item != "average" || path_of("input").is_some()) {
            return None;
        }

        let label = path_of("label").and_then(|path| read_attribute(&path).ok());
        let label = label.filter(|label| !label.is_empty());
        Some(Sensor {
            kind,
            number: channel[prefix.len()..].parse().ok()?,
            channel: channel.to_owned(),
            labelled_name: label.map(|label| format!("{prefix}_{}", spellable(&label))),
            input: self.directory.join(file),
            fault: path_of("fault"),
        })
    }
}

impl Sensor {
    /// The name under which it is listed: by its label if it has one, else by its channel.
    pub fn name(&self) -> &str {
        self.labelled_name.as_ref().unwrap_or(&self.channel)
    }

    /// Its encoding.
    pub fn config(&self) -> u64 {
        self.kind.code << 16 | u64::from(self.number)
    }

    /// Asks the chip for a reading, which is not yet scaled.
    pub fn read(&self) -> io::Result<i64> {
        if let Some(fault) = &self.fault
            && read_integer(fault).is_ok_and(|flag| flag != 0)
        {
            return Err(io::Error::other("the chip reports a fault"));
        }
        read_integer(&self.input)
    }
}

/// Reads a file that holds one integer. It allocates only for an error, as it runs at every tick.
fn read_integer(path: &Path) -> io::Result<i64> {
    let mut buffer = [0; 32];
    let length = File::open(path)?.read(&mut buffer)?;

    let text = std::str::from_utf8(&buffer[..length]).unwrap_or_default();
    text.trim()
        .parse()
        .map_err(|_| io::Error::other("it holds no number"))
}

/// `name` in lower case, with `_` for each character that a spec cannot hold.
fn spellable(name: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.');
    name.to_ascii_lowercase().replace(|c| !is_allowed(c), "_")
}
