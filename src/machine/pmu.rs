//! One PMU: a directory of `/sys/bus/event_source/devices`. Its files are read on first use.
//!
//! The kernel describes them in `Documentation/ABI/testing/sysfs-bus-event_source-devices*`.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::io::ErrorKind::{InvalidFilename, IsADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use super::field::Field;
use super::files::{dir_entries, read_attribute, read_number, unreadable};
use super::pmu_name::pmu_base_name;
use super::sensors::{Sensor, SensorChip};
use crate::attr::PmuType;
use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};

/// The files in `events/` with these endings describe an alias, and are none themselves.
const ALIAS_ATTRIBUTES: [&str; 4] = [".scale", ".unit", ".per-pkg", ".snapshot"];
/// One tick at `CONFIG_HZ=250`, for a PMU that does not say.
const DEFAULT_ROTATION_MS: u32 = 4;

/// A performance monitoring unit, as sysfs describes it.
#[derive(Debug, Default)]
pub struct Pmu {
    pub name: String,
    /// The `type` of its events.
    pub kind: PmuType,
    /// `None` for a PMU that has no files to read.
    directory: Option<PathBuf>,
    /// The hwmon chip that it stands for, whose sensors are its aliases.
    chip: Option<SensorChip>,
    scope: OnceCell<Result<PmuScope>>,
    /// Each CPU of its mask stands for a NUMA node, though the driver takes any CPU of the socket.
    serves_nodes: bool,
    fields: RefCell<BTreeMap<String, Result<Option<Field>>>>,
    /// The files in `events/`, by their name in lower case.
    event_files: OnceCell<BTreeMap<String, String>>,
    other_name: OnceCell<Option<String>>,
}

/// What a PMU's counters can be attached to.
#[derive(Clone, Debug, PartialEq)]
pub enum PmuScope {
    /// Any task or CPU, taking no counter of a core: software, tracepoints, `msr`.
    Anywhere,
    /// Any task, on all CPUs or on those of the `cpus` file.
    Core(Option<CpuSet>),
    /// No task. Each CPU of the `cpumask` file stands for a socket, die, cache or core.
    Uncore(CpuSet),
}

/// An event that the driver publishes in `events/`.
#[derive(Clone, Debug, PartialEq)]
pub struct Alias {
    /// The encoding, as in `event=0x05,umask=0xcf`.
    pub terms: String,
    /// A count times `scale` is in `unit`.
    pub scale: f64,
    pub unit: String,
    /// `.per-pkg`: every CPU of a package reports the same count.
    pub per_package: bool,
    /// `.snapshot`: the value is a level, and not a running total.
    pub gauge: bool,
}

impl From<&Sensor> for Alias {
    fn from(sensor: &Sensor) -> Self {
        Self {
            terms: format!("config={:#x}", sensor.config()),
            scale: sensor.kind.scale,
            unit: sensor.kind.unit.to_owned(),
            per_package: false,
            gauge: sensor.kind.is_gauge,
        }
    }
}

/// Whether the PMU in `directory` is a core's, without opening it.
pub(super) fn is_core(name: &str, directory: &Path) -> bool {
    has_core_name(name) || (!name.starts_with("uncore_") && directory.join("cpus").exists())
}

/// The core PMUs that cover every CPU, and so have no `cpus` file. `cpum_cf` is s390's.
fn has_core_name(name: &str) -> bool {
    matches!(name, "cpu" | "cpum_cf")
}

impl Pmu {
    /// `None` if `directory` is no PMU.
    pub(super) fn open(name: &str, directory: PathBuf) -> Option<Self> {
        let kind = PmuType(read_number(&directory.join("type"))?);
        Some(Self {
            name: name.to_owned(),
            kind,
            directory: Some(directory),
            ..Self::default()
        })
    }

    /// A PMU whose type and events are fixed, so that nothing needs reading.
    pub fn built_in(name: &str, kind: PmuType) -> Rc<Self> {
        Rc::new(Self {
            name: name.to_owned(),
            kind,
            ..Self::default()
        })
    }

    /// The PMU that perf makes up for a hwmon chip.
    pub(super) fn of_chip(chip: &SensorChip) -> Self {
        Self {
            name: chip.pmu_name.clone(),
            kind: chip.pmu_type,
            chip: Some(chip.clone()),
            ..Self::default()
        }
    }

    /// The hwmon chip that it stands for, if it is no PMU of the kernel's.
    pub fn sensor_chip(&self) -> Option<&SensorChip> {
        self.chip.as_ref()
    }

    /// Replaces the `cpumask` with one CPU of each NUMA node that the PMU serves.
    pub(super) fn move_to_nodes(&mut self, mask: CpuSet) {
        self.scope = OnceCell::from(Ok(PmuScope::Uncore(mask)));
        self.serves_nodes = true;
    }

    /// Whether [`Pmu::move_to_nodes`] gave the mask.
    pub fn serves_nodes(&self) -> bool {
        self.serves_nodes
    }

    /// Whether this PMU came from [`Pmu::built_in`], and not from sysfs.
    pub fn is_built_in(&self) -> bool {
        self.directory.is_none() && self.chip.is_none()
    }

    /// The name that all instances of this PMU share: `uncore_imc` for `uncore_imc_3`. Core PMUs
    /// keep their names, because each is another type of core even if only a number tells them apart.
    pub fn base_name(&self) -> String {
        if self.is_core() {
            self.name.clone()
        } else {
            pmu_base_name(&self.name)
        }
    }

    /// The text of a file such as `identifier` or `caps/slots`.
    pub fn attribute(&self, file: &str) -> Option<String> {
        read_attribute(&self.path(file)?).ok()
    }

    /// Another name that it answers to: that of `uncore_get_alias_name`, or a chip's `hwmon3`.
    pub fn other_name(&self) -> Option<String> {
        match &self.chip {
            Some(chip) => Some(chip.entry.clone()),
            None => self
                .other_name
                .get_or_init(|| self.attribute("alias"))
                .clone(),
        }
    }

    /// The CPUs in a file such as `cpumask`, read anew on each call. `None` if there is no such file.
    pub fn cpu_list(&self, file: &str) -> Result<Option<CpuSet>> {
        let Some(list) = self.read(file)? else {
            return Ok(None);
        };

        match list.parse::<CpuSet>() {
            Ok(cpus) => Ok(Some(cpus)),
            Err(error) => Err(error.context(format_args!("the {file} file of {}", self.name))),
        }
    }

    /// What its counters can be attached to.
    pub fn scope(&self) -> Result<&PmuScope> {
        let scope = self.scope.get_or_init(|| self.read_scope());
        scope.as_ref().map_err(Clone::clone)
    }

    /// Whether it counts in the CPU cores.
    pub fn is_core(&self) -> bool {
        matches!(self.scope(), Ok(PmuScope::Core(_)))
    }

    /// Whether it counts for a part of the machine, and cannot follow a task.
    pub fn is_uncore(&self) -> bool {
        matches!(self.scope(), Ok(PmuScope::Uncore(_)))
    }

    /// How long a group keeps the counters while others wait; see `perf_mux_hrtimer_handler`.
    pub fn rotation_period(&self) -> Duration {
        let milliseconds = self
            .attribute("perf_event_mux_interval_ms")
            .and_then(|text| text.parse().ok());
        Duration::from_millis(milliseconds.unwrap_or(DEFAULT_ROTATION_MS).into())
    }

    /// The field `name` of `format/`, if there is one.
    pub fn field(&self, name: &str) -> Result<Option<Field>> {
        if let Some(known) = self.fields.borrow().get(name) {
            return known.clone();
        }

        let field = self.read_field(name);
        self.fields
            .borrow_mut()
            .insert(name.to_owned(), field.clone());
        field
    }

    /// The names of the fields in `format/`, sorted.
    pub fn field_names(&self) -> Vec<String> {
        let mut names = self.list("format");
        names.sort_unstable();
        names
    }

    /// The names of the aliases in `events/`, sorted.
    pub fn alias_names(&self) -> impl Iterator<Item = &str> {
        let files = self.event_files().values().map(String::as_str);
        let sensors = self.chip.iter().flat_map(SensorChip::sensors);

        files
            .filter(|file| !is_alias_attribute(file))
            .chain(sensors.map(Sensor::name))
    }

    /// Whether there is an alias called `name`, in any letter case.
    pub fn has_alias(&self, name: &str) -> bool {
        if let Some(chip) = &self.chip {
            return chip.sensor_named(name).is_some();
        }
        !is_alias_attribute(name) && self.event_files().contains_key(&name.to_lowercase())
    }

    /// The alias called `name`, in any letter case.
    pub fn alias(&self, name: &str) -> Result<Option<Alias>> {
        if let Some(chip) = &self.chip {
            return Ok(chip.sensor_named(name).map(Alias::from));
        }
        let Some((file, terms)) = self.find_alias(name)? else {
            return Ok(None);
        };

        let attribute = |suffix: &str| self.read_event_file(&format!("{file}{suffix}"));
        let is_set = |flag: Option<String>| flag.is_some_and(|flag| flag != "0");
        let scale = match attribute(".scale")? {
            Some(text) => self.parse_scale(file, &text)?,
            None => 1.0,
        };

        Ok(Some(Alias {
            terms,
            scale,
            unit: attribute(".unit")?.unwrap_or_default(),
            per_package: is_set(attribute(".per-pkg")?),
            gauge: is_set(attribute(".snapshot")?),
        }))
    }

    /// The name of an alias's file, and its content.
    fn find_alias<'a>(&'a self, name: &'a str) -> Result<Option<(&'a str, String)>> {
        if is_alias_attribute(name) {
            return Ok(None);
        }

        // Trying the name as typed is quicker than listing the directory, on each of hundreds of PMUs.
        if self.event_files.get().is_none()
            && let Some(terms) = self.read_event_file(name)?
        {
            return Ok(Some((name, terms)));
        }

        let Some(file) = self.event_files().get(&name.to_lowercase()) else {
            return Ok(None);
        };
        let terms = self.read_event_file(file)?.unwrap_or_default();
        Ok(Some((file, terms)))
    }

    fn parse_scale(&self, alias: &str, text: &str) -> Result<f64> {
        match text.parse::<f64>() {
            Ok(scale) if scale.is_finite() => Ok(scale),
            _ => Err(Diagnostic::new(format!(
                "the scale of {}/{alias}/ is `{text}`, not a number",
                self.name
            ))),
        }
    }

    /// Makes no system call if the listing of `events/` is at hand and lacks the file.
    fn read_event_file(&self, file: &str) -> Result<Option<String>> {
        match self.event_files.get() {
            Some(files) if !files.contains_key(&file.to_lowercase()) => Ok(None),
            _ => self.read(&format!("events/{file}")),
        }
    }

    fn event_files(&self) -> &BTreeMap<String, String> {
        self.event_files.get_or_init(|| {
            let files = self.list("events").into_iter();
            files.map(|file| (file.to_lowercase(), file)).collect()
        })
    }

    fn read_field(&self, name: &str) -> Result<Option<Field>> {
        let Some(bits) = self.read(&format!("format/{name}"))? else {
            return Ok(None);
        };

        match bits.parse::<Field>() {
            Ok(field) => Ok(Some(field)),
            Err(error) => Err(error.context(format_args!("the field {name} of {}", self.name))),
        }
    }

    fn read_scope(&self) -> Result<PmuScope> {
        if has_core_name(&self.name) {
            return Ok(PmuScope::Core(None));
        }
        if let Some(mask) = self.cpu_list("cpumask")? {
            return Ok(PmuScope::Uncore(mask));
        }

        Ok(match self.cpu_list("cpus")? {
            Some(cpus) => PmuScope::Core(Some(cpus)),
            None => PmuScope::Anywhere,
        })
    }

    fn path(&self, file: &str) -> Option<PathBuf> {
        Some(self.directory.as_ref()?.join(file))
    }

    /// `None` if there is no such file.
    fn read(&self, file: &str) -> Result<Option<String>> {
        let Some(path) = self.path(file) else {
            return Ok(None);
        };

        match read_attribute(&path) {
            Ok(text) => Ok(Some(text)),
            Err(error) if matches!(error.kind(), NotFound | IsADirectory | InvalidFilename) => {
                Ok(None)
            }
            Err(error) => Err(unreadable(&path, &error)),
        }
    }

    /// Empty if there is no such directory.
    fn list(&self, directory: &str) -> Vec<String> {
        self.path(directory)
            .and_then(|path| dir_entries(&path).ok())
            .unwrap_or_default()
    }
}

fn is_alias_attribute(file: &str) -> bool {
    ALIAS_ATTRIBUTES.iter().any(|suffix| file.ends_with(suffix))
}
