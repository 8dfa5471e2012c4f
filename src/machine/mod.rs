//! What sysfs, procfs, tracefs and cgroupfs say about the machine. Everything is read under given
//! roots, and only when it is asked for: that is what keeps start-up short on any size of machine.

mod cgroup_watch;
mod cgroups;
mod drivers;
mod elf;
mod field;
mod identity;
mod pmu;
mod probes;
mod tasks;
mod topology;
mod tracefs;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::io::Read;
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

pub use cgroup_watch::CgroupWatch;
pub use cgroups::{CgroupDir, Cgroups};
pub use drivers::{DRIVERS, Driver};
pub use elf::Function;
pub use field::Field;
pub use pmu::{Alias, Pmu, PmuScope};
pub use probes::Probes;
use rustix::fs::{FileType, Mode, OFlags, RawDir};
pub use tasks::{CpuTimes, ProcessTimes};
pub use topology::{HotplugWatch, Topology, TopologyDetail};
pub use tracefs::Tracefs;

use crate::attr::PmuType;
use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};

/// Where the machine's files are. Tests and users can point these at a copy of another machine.
#[derive(Clone, Debug)]
pub struct Roots {
    pub sysfs: PathBuf,
    pub procfs: PathBuf,
    /// Stands in for the CPU's own id.
    pub cpuid: Option<String>,
}

impl Default for Roots {
    fn default() -> Self {
        Self {
            sysfs: "/sys".into(),
            procfs: "/proc".into(),
            cpuid: None,
        }
    }
}

#[derive(Default)]
pub struct Machine {
    roots: Roots,
    pmu_names: OnceCell<Vec<String>>,
    pmus: RefCell<BTreeMap<String, Option<Rc<Pmu>>>>,
    cores: OnceCell<Vec<Rc<Pmu>>>,
    online: OnceCell<Result<CpuSet>>,
    cpuinfo: OnceCell<String>,
    has_device_tree: OnceCell<bool>,
    tracefs: OnceCell<Result<Tracefs>>,
}

impl Machine {
    pub fn new(roots: Roots) -> Self {
        Self {
            roots,
            ..Self::default()
        }
    }

    /// Whether the files are those of the running kernel, and not a copy of another machine's.
    pub fn is_local(&self) -> bool {
        self.roots.sysfs == Roots::default().sysfs
    }

    pub fn sys(&self, path: impl AsRef<Path>) -> PathBuf {
        self.roots.sysfs.join(path)
    }

    pub fn proc(&self, path: impl AsRef<Path>) -> PathBuf {
        self.roots.procfs.join(path)
    }

    /// In natural order: `imc_2` before `imc_10`.
    pub fn pmu_names(&self) -> &[String] {
        self.pmu_names.get_or_init(|| {
            let mut names = dir_entries(&self.sys(pmu::DEVICES)).unwrap_or_default();
            names.sort_unstable_by(|a, b| pmu::natural_key(a).cmp(&pmu::natural_key(b)));
            names
        })
    }

    pub fn pmu(&self, name: &str) -> Option<Rc<Pmu>> {
        if let Some(known) = self.pmus.borrow().get(name) {
            return known.clone();
        }
        let pmu = Pmu::open(name, self.sys(pmu::DEVICES).join(name)).map(Rc::new);
        self.pmus.borrow_mut().insert(name.to_owned(), pmu.clone());
        pmu
    }

    pub fn pmus(&self) -> impl Iterator<Item = Rc<Pmu>> {
        self.pmu_names().iter().filter_map(|name| self.pmu(name))
    }

    /// The PMUs of the CPU cores: none in most virtual machines, several on a hybrid CPU.
    pub fn cores(&self) -> &[Rc<Pmu>] {
        self.cores.get_or_init(|| match self.pmu("cpu") {
            Some(only) => vec![only],
            None => {
                let devices = self.sys(pmu::DEVICES);
                let cores = self
                    .pmu_names()
                    .iter()
                    .filter(|name| pmu::is_core(name, &devices.join(name)));
                cores.filter_map(|name| self.pmu(name)).collect()
            }
        })
    }

    /// The core PMUs, or a stand-in through which the kernel can say that it has none.
    pub fn cores_or_stand_in(&self) -> Vec<Rc<Pmu>> {
        match self.cores() {
            [] => vec![Pmu::built_in("cpu", PmuType::RAW)],
            cores => cores.to_vec(),
        }
    }

    pub fn is_hybrid(&self) -> bool {
        self.cores().len() > 1
    }

    /// The CPUs that were online when first asked.
    pub fn online(&self) -> Result<&CpuSet> {
        self.online
            .get_or_init(|| self.online_now())
            .as_ref()
            .map_err(Clone::clone)
    }

    pub fn online_now(&self) -> Result<CpuSet> {
        parsed(&self.sys(topology::ONLINE))
    }

    pub fn topology(&self) -> Topology<'_> {
        Topology(self)
    }

    pub fn tracefs(&self) -> Result<&Tracefs> {
        self.tracefs
            .get_or_init(|| Tracefs::find(self))
            .as_ref()
            .map_err(Clone::clone)
    }

    pub fn smt_on(&self) -> bool {
        read_number::<u8>(&self.sys("devices/system/cpu/smt/active")) == Some(1)
    }

    pub fn watchdog_on(&self) -> bool {
        read_number::<u8>(&self.proc("sys/kernel/nmi_watchdog")) == Some(1)
    }

    pub fn perf_event_paranoid(&self) -> Option<i32> {
        read_number(&self.proc("sys/kernel/perf_event_paranoid"))
    }
}

/// A small file's text, trimmed. Kernel files report a false size, so none is asked for.
pub fn read_text(path: &Path) -> io::Result<String> {
    const LARGEST: u64 = 16 << 20;
    let mut bytes = Vec::with_capacity(256);
    fs::File::open(path)?
        .take(LARGEST)
        .read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// Like [`text`], with one read: sysfs gives a value whole, unless it is longer than a page.
fn value(path: &Path) -> io::Result<String> {
    let mut page = [0; 4096];
    match fs::File::open(path)?.read(&mut page)? {
        length if length < page.len() - 1 => {
            Ok(String::from_utf8_lossy(&page[..length]).trim().to_owned())
        }
        _ => read_text(path),
    }
}

fn read_number<T: std::str::FromStr>(path: &Path) -> Option<T> {
    value(path).ok()?.parse().ok()
}

fn parsed<T: std::str::FromStr<Err = Diagnostic>>(path: &Path) -> Result<T> {
    read_text(path)
        .map_err(|error| unreadable(path, &error))?
        .parse()
        .map_err(|error: T::Err| error.context(path.display()))
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot read {}: {error}", path.display()))
}

/// The names in `folder` whose kind is `wanted`. There may be ten thousand threads or tracepoints,
/// and the standard library allocates three times for each.
fn listing(folder: &Path, wanted: impl Fn(FileType) -> bool) -> io::Result<Vec<String>> {
    let folder = rustix::fs::open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let mut buffer = [MaybeUninit::uninit(); 32 << 10];
    let (mut reader, mut names) = (RawDir::new(folder, &mut buffer), Vec::new());
    while let Some(entry) = reader.next().transpose()? {
        let name = entry.file_name();
        if wanted(entry.file_type()) && name != c"." && name != c".." {
            names.push(name.to_string_lossy().into_owned());
        }
    }
    Ok(names)
}

fn dir_entries(folder: &Path) -> io::Result<Vec<String>> {
    listing(folder, |_| true)
}

fn subdirectories(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = listing(folder, FileType::is_dir)?;
    names.sort_unstable();
    Ok(names)
}
