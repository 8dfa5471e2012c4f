//! One folder of `/sys/bus/event_source/devices`. Each of its files is read at most once.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::io::ErrorKind::{InvalidFilename, IsADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use super::{Field, dir_entries, read_number, unreadable, value};
use crate::attr::PmuType;
use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};

pub(super) const DEVICES: &str = "bus/event_source/devices";
const ALIAS_ATTRIBUTES: [&str; 4] = [".scale", ".unit", ".per-pkg", ".snapshot"];

#[derive(Debug, Default)]
pub struct Pmu {
    pub name: String,
    pub kind: PmuType,
    /// `None` for a PMU that has no files to read.
    folder: Option<PathBuf>,
    reach: OnceCell<Result<PmuScope>>,
    fields: RefCell<BTreeMap<String, Result<Option<Field>>>>,
    /// The files in `events/`, by their name in lower case.
    event_files: OnceCell<BTreeMap<String, String>>,
}

/// What a PMU's counters can be attached to.
#[derive(Clone, Debug, PartialEq)]
pub enum PmuScope {
    /// Any task or CPU, taking no counter of a core: software, tracepoints, `msr`.
    Anywhere,
    /// Any task, on all cores or on those listed.
    Core(Option<CpuSet>),
    /// No task. Each listed CPU stands for a socket, die, cache or core.
    Uncore(CpuSet),
}

/// An event that the driver publishes in `events/`.
#[derive(Clone, Debug, PartialEq)]
pub struct Alias {
    pub terms: String,
    pub scale: f64,
    pub unit: String,
    pub per_package: bool,
    pub gauge: bool,
}

pub(super) fn is_core(name: &str, folder: &Path) -> bool {
    has_core_name(name) || (!name.starts_with("uncore_") && folder.join("cpus").exists())
}

fn has_core_name(name: &str) -> bool {
    matches!(name, "cpu" | "cpum_cf")
}

fn without_digits(word: &str) -> &str {
    word.trim_end_matches(|c: char| c.is_ascii_digit())
}

/// The digits of `l3`, `i915` and `smmuv3` belong to the name, and number no instance.
fn without_instance(word: &str) -> &str {
    let stem = without_digits(word);
    if stem.matches(char::is_alphabetic).count() == 1 || stem.ends_with('v') {
        word
    } else {
        stem
    }
}

pub(super) fn natural_key(name: &str) -> impl Ord {
    (without_digits(name), name.len(), name)
}

impl Pmu {
    pub(super) fn open(name: &str, folder: PathBuf) -> Option<Self> {
        let kind = PmuType(read_number(&folder.join("type"))?);
        Some(Self {
            name: name.to_owned(),
            kind,
            folder: Some(folder),
            ..Self::default()
        })
    }

    /// A PMU whose number and events are fixed, so that nothing needs reading.
    pub fn built_in(name: &str, kind: PmuType) -> Rc<Self> {
        Rc::new(Self {
            name: name.to_owned(),
            kind,
            ..Self::default()
        })
    }

    pub fn is_built_in(&self) -> bool {
        self.folder.is_none()
    }

    fn path(&self, file: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(file))
    }

    /// `None` if there is no such file.
    fn read(&self, file: &str) -> Result<Option<String>> {
        let Some(path) = self.path(file) else {
            return Ok(None);
        };
        match value(&path) {
            Err(error) if matches!(error.kind(), NotFound | IsADirectory | InvalidFilename) => {
                Ok(None)
            }
            read => read.map(Some).map_err(|error| unreadable(&path, &error)),
        }
    }

    /// The text of a file such as `identifier` or `caps/slots`.
    pub fn attribute(&self, file: &str) -> Option<String> {
        value(&self.path(file)?).ok()
    }

    pub fn cpu_list(&self, file: &str) -> Result<Option<CpuSet>> {
        let list = self
            .read(file)?
            .map(|list| list.parse::<CpuSet>())
            .transpose();
        list.map_err(|error| error.context(format_args!("the {file} file of {}", self.name)))
    }

    pub fn scope(&self) -> Result<&PmuScope> {
        let read = || {
            if has_core_name(&self.name) {
                return Ok(PmuScope::Core(None));
            }
            if let Some(mask) = self.cpu_list("cpumask")? {
                return Ok(PmuScope::Uncore(mask));
            }
            Ok(self
                .cpu_list("cpus")?
                .map_or(PmuScope::Anywhere, |cpus| PmuScope::Core(Some(cpus))))
        };
        self.reach.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    pub fn is_core(&self) -> bool {
        matches!(self.scope(), Ok(PmuScope::Core(_)))
    }

    pub fn is_uncore(&self) -> bool {
        matches!(self.scope(), Ok(PmuScope::Uncore(_)))
    }

    /// The name that all boxes of one kind share: `uncore_imc` for `uncore_imc_3`. Core types are
    /// never of one kind, though firmware may only number them.
    pub fn base_name(&self) -> String {
        if self.is_core() {
            return self.name.clone();
        }
        let is_address =
            |word: &str| word.len() >= 3 && word.bytes().all(|b| b.is_ascii_hexdigit());
        let stem = self
            .name
            .rsplit_once('_')
            .filter(|(_, last)| is_address(last));
        let stem = stem.map_or(self.name.as_str(), |(stem, _)| stem);
        Vec::from_iter(
            stem.split('_')
                .map(without_instance)
                .filter(|word| !word.is_empty()),
        )
        .join("_")
    }

    /// How long a group keeps the counters while others wait for them.
    pub fn rotation_period(&self) -> Duration {
        let milliseconds = self
            .attribute("perf_event_mux_interval_ms")
            .and_then(|ms| ms.parse().ok());
        Duration::from_millis(milliseconds.unwrap_or(4_u32).into())
    }

    pub fn field(&self, name: &str) -> Result<Option<Field>> {
        if let Some(known) = self.fields.borrow().get(name) {
            return known.clone();
        }
        let in_file =
            |error: Diagnostic| error.context(format_args!("the field {name} of {}", self.name));
        let bits = self.read(&format!("format/{name}"));
        let field =
            bits.and_then(|bits| bits.map(|bits| bits.parse().map_err(in_file)).transpose());
        self.fields
            .borrow_mut()
            .insert(name.to_owned(), field.clone());
        field
    }

    pub fn field_names(&self) -> Vec<String> {
        let mut names = self
            .path("format")
            .and_then(|folder| dir_entries(&folder).ok())
            .unwrap_or_default();
        names.sort_unstable();
        names
    }

    fn event_files(&self) -> &BTreeMap<String, String> {
        self.event_files.get_or_init(|| {
            let files = self
                .path("events")
                .and_then(|folder| dir_entries(&folder).ok())
                .unwrap_or_default();
            files
                .into_iter()
                .map(|file| (file.to_lowercase(), file))
                .collect()
        })
    }

    pub fn alias_names(&self) -> impl Iterator<Item = &str> {
        self.event_files()
            .values()
            .map(String::as_str)
            .filter(|file| !is_alias_attribute(file))
    }

    pub fn has_alias(&self, name: &str) -> bool {
        !is_alias_attribute(name) && self.event_files().contains_key(&name.to_lowercase())
    }

    /// Looks `name` up in any letter case.
    pub fn alias(&self, name: &str) -> Result<Option<Alias>> {
        if is_alias_attribute(name) {
            return Ok(None);
        }
        // Trying the name as typed is quicker than listing the folder, on each of hundreds of boxes.
        let as_typed = self
            .event_files
            .get()
            .is_none()
            .then(|| self.read(&format!("events/{name}")));
        let (name, terms) = match as_typed.transpose()?.flatten() {
            Some(terms) => (name, terms),
            None => match self.event_files().get(&name.to_lowercase()) {
                Some(file) => (
                    &**file,
                    self.read(&format!("events/{file}"))?.unwrap_or_default(),
                ),
                None => return Ok(None),
            },
        };
        let read = |suffix: &str| match self.event_files.get() {
            Some(files) if !files.contains_key(&(name.to_lowercase() + suffix)) => Ok(None),
            _ => self.read(&format!("events/{name}{suffix}")),
        };
        let scale = read(".scale")?.map_or(Ok(1.0), |scale| {
            let bad = || {
                Diagnostic::new(format!(
                    "the scale of {}/{name}/ is `{scale}`, not a number",
                    self.name
                ))
            };
            scale
                .parse::<f64>()
                .ok()
                .filter(|scale| scale.is_finite())
                .ok_or_else(bad)
        })?;
        Ok(Some(Alias {
            terms,
            scale,
            unit: read(".unit")?.unwrap_or_default(),
            per_package: read(".per-pkg")?.is_some_and(|flag| flag != "0"),
            gauge: read(".snapshot")?.is_some_and(|flag| flag != "0"),
        }))
    }
}

fn is_alias_attribute(file: &str) -> bool {
    ALIAS_ATTRIBUTES.iter().any(|suffix| file.ends_with(suffix))
}
