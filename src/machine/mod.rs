//! What sysfs, procfs, tracefs and cgroupfs say about the machine.
//!
//! Everything is read under given roots, and only when it is asked for. That keeps start-up short on
//! any size of machine, and lets tests describe a machine as a directory.

mod cgroup_choice;
mod cgroup_leaves;
mod cgroup_pattern;
mod cgroup_watch;
mod cgroups;
mod drivers;
mod elf;
mod field;
mod files;
mod hotplug_watch;
mod identity;
mod pmu;
mod pmu_name;
mod probes;
mod root_ports;
mod sensors;
mod sub_numa;
mod task_usage;
mod tasks;
mod topology;
mod tracefs;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use cgroup_choice::{CgroupChoice, CgroupFilter};
pub use cgroup_watch::{CgroupChange, CgroupWatch};
pub use cgroups::{CgroupDir, Cgroups};
pub use drivers::{DRIVERS, Driver};
pub use elf::{FunctionTable, NamedFunction, ProbeTarget, ProgramSearch, StaticProbes};
pub use field::Field;
pub use files::read_text;
use files::{dir_entries, read_cpu_list, read_number, subdirectories, unreadable};
pub use hotplug_watch::HotplugWatch;
use identity::CpuInfo;
pub use pmu::{Alias, Pmu, PmuScope};
pub use pmu_name::{is_instance_number, pmu_base_name};
pub use probes::Probes;
pub use root_ports::root_ports;
pub use sensors::Sensor;
use sensors::SensorChip;
use sub_numa::SubNumaLayout;
pub use task_usage::{ExecRights, SchedulerTimes, TaskStatus, proportional_bytes};
use tasks::TaskProcfs;
pub use tasks::{CpuTimes, ProcessTimes, Tasks};
pub use topology::Topology;
pub use tracefs::Tracefs;

use crate::attr::PmuType;
use crate::cpus::{CpuSet, Model};
use crate::diag::Result;

const PMU_DEVICES: &str = "bus/event_source/devices";
const SENSOR_CHIPS: &str = "class/hwmon";
const ONLINE_CPUS: &str = "devices/system/cpu/online";

/// Where the machine's files are. Tests and users can point these at a copy of another machine.
#[derive(Clone, Debug)]
pub struct Roots {
    pub sysfs: PathBuf,
    pub procfs: PathBuf,
    /// Replaces the CPU's own id, as perf's `PERF_CPUID` does.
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

/// One machine's PMUs, CPUs and settings. What does not change during a run is read at most once.
#[derive(Default)]
pub struct Machine {
    roots: Roots,
    /// No file system is mounted, not even privately.
    never_mounts: bool,
    pmu_names: OnceCell<Vec<String>>,
    kernel_pmu_names: OnceCell<Vec<String>>,
    sensor_chips: OnceCell<Vec<SensorChip>>,
    /// `None` records that there is no PMU of that name.
    pmus: RefCell<BTreeMap<String, Option<Rc<Pmu>>>>,
    cores: OnceCell<Vec<Rc<Pmu>>>,
    online: OnceCell<Result<CpuSet>>,
    cpuinfo: OnceCell<CpuInfo>,
    sub_numa: OnceCell<Option<SubNumaLayout>>,
    has_device_tree: OnceCell<bool>,
    task_procfs: OnceCell<TaskProcfs>,
    tracefs: OnceCell<Result<Tracefs>>,
}

impl Machine {
    /// The machine under `roots`. Nothing is read yet.
    pub fn new(roots: Roots) -> Self {
        Self {
            roots,
            ..Self::default()
        }
    }

    /// Like [`Self::new`], for a library, which must do with the file systems that are mounted.
    pub fn without_mounting(roots: Roots) -> Self {
        Self {
            never_mounts: true,
            ..Self::new(roots)
        }
    }

    /// Whether the files are those of the running kernel, and not a copy of another machine's.
    pub fn is_local(&self) -> bool {
        self.roots.sysfs == Roots::default().sysfs
    }

    /// `path` under the root of sysfs.
    pub fn sys(&self, path: impl AsRef<Path>) -> PathBuf {
        self.roots.sysfs.join(path)
    }

    /// `path` under the root of procfs.
    pub fn proc(&self, path: impl AsRef<Path>) -> PathBuf {
        self.roots.procfs.join(path)
    }

    /// The names of the kernel's PMUs, and then of those that stand for sensor chips.
    pub fn pmu_names(&self) -> &[String] {
        self.pmu_names.get_or_init(|| {
            let chips = self.sensor_chips().iter().map(|chip| &chip.pmu_name);
            let names = self.kernel_pmu_names().iter().chain(chips);
            names.cloned().collect()
        })
    }

    /// In natural order: `imc_2` before `imc_10`.
    fn kernel_pmu_names(&self) -> &[String] {
        self.kernel_pmu_names.get_or_init(|| {
            let mut names = dir_entries(&self.sys(PMU_DEVICES)).unwrap_or_default();
            names.sort_unstable_by(|a, b| pmu_name::natural_key(a).cmp(&pmu_name::natural_key(b)));
            names
        })
    }

    /// The PMU called exactly `name`.
    pub fn pmu(&self, name: &str) -> Option<Rc<Pmu>> {
        if let Some(known) = self.pmus.borrow().get(name) {
            return known.clone();
        }

        let pmu = self.open_pmu(name).map(Rc::new);
        self.pmus.borrow_mut().insert(name.to_owned(), pmu.clone());
        pmu
    }

    /// All PMUs, in natural order. A server has hundreds, and each costs a file read.
    pub fn pmus(&self) -> impl Iterator<Item = Rc<Pmu>> {
        self.pmu_names().iter().filter_map(|name| self.pmu(name))
    }

    /// The PMUs of the CPU cores: none in most virtual machines, several on a hybrid CPU.
    pub fn cores(&self) -> &[Rc<Pmu>] {
        self.cores.get_or_init(|| {
            if let Some(only) = self.pmu("cpu") {
                return vec![only];
            }

            let devices = self.sys(PMU_DEVICES);
            self.kernel_pmu_names()
                .iter()
                .filter(|name| pmu::is_core(name, &devices.join(name)))
                .filter_map(|name| self.pmu(name))
                .collect()
        })
    }

    /// The core PMUs or, if there is none, a placeholder. Its events are opened like any others, so
    /// that the kernel says that they are not supported.
    pub fn cores_or_placeholder(&self) -> Vec<Rc<Pmu>> {
        match self.cores() {
            [] => vec![Pmu::built_in("cpu", PmuType::RAW)],
            cores => cores.to_vec(),
        }
    }

    /// Whether there are several types of core, each with a PMU of its own.
    pub fn is_hybrid(&self) -> bool {
        self.cores().len() > 1
    }

    /// The CPUs that were online at the first call.
    pub fn online(&self) -> Result<&CpuSet> {
        let online = self.online.get_or_init(|| self.online_now());
        online.as_ref().map_err(Clone::clone)
    }

    /// The CPUs that are online, read anew.
    pub fn online_now(&self) -> Result<CpuSet> {
        read_cpu_list(&self.sys(ONLINE_CPUS))
    }

    /// The layout of the CPUs.
    pub fn topology(&self) -> Topology<'_> {
        Topology { machine: self }
    }

    /// Whether KVM may hand the whole core PMU to a guest.
    pub fn has_mediated_guest_pmu(&self) -> bool {
        ["kvm_intel", "kvm_amd"].iter().any(|module| {
            let parameter = self.sys(format!("module/{module}/parameters/enable_mediated_pmu"));
            read_text(&parameter).is_ok_and(|value| value == "Y")
        })
    }

    /// Yama's limit on who may trace whom, if the kernel has Yama; see ptrace(2).
    pub fn ptrace_scope(&self) -> Option<u8> {
        read_number(&self.proc("sys/kernel/yama/ptrace_scope"))
    }

    /// Whether the kernel adds up how long each new task waits for block I/O.
    pub fn accounts_for_delays(&self) -> bool {
        read_number(&self.proc("sys/kernel/task_delayacct")) == Some(1)
    }

    /// The processes and threads.
    pub fn tasks(&self) -> Tasks<'_> {
        let procfs = self
            .task_procfs
            .get_or_init(|| TaskProcfs::find(&self.roots.procfs, !self.never_mounts));
        procfs.tasks()
    }

    /// The tracing file system. If it is not mounted, the first call mounts it privately.
    pub fn tracefs(&self) -> Result<&Tracefs> {
        let tracefs = self.tracefs.get_or_init(|| Tracefs::find(self));
        tracefs.as_ref().map_err(Clone::clone)
    }

    /// The CPU's id as perf spells it. Empty if its architecture has no tables.
    pub fn cpuid(&self) -> String {
        let given = self.roots.cpuid.clone();
        given.or_else(|| identity::cpuid(self)).unwrap_or_default()
    }

    /// The name that its vendor gives the CPU, if the kernel knows it.
    pub fn cpu_model(&self) -> Option<String> {
        self.cpuinfo().model_name().map(str::to_owned)
    }

    /// The models of CPU that the machine has, by which its tables are chosen.
    pub fn models(&self) -> Vec<Model> {
        identity::models(self)
    }

    /// Whether an x86 CPU says that it runs under a hypervisor.
    pub fn is_virtual(&self) -> bool {
        self.cpuinfo().has_flag("hypervisor")
    }

    /// The rate of x86's time-stamp counter, in hertz.
    pub fn tsc_frequency(&self) -> Option<f64> {
        self.cpuinfo().tsc_frequency()
    }

    /// Whether any core runs several hardware threads.
    pub fn smt_on(&self) -> bool {
        read_number::<u8>(&self.sys("devices/system/cpu/smt/active")) == Some(1)
    }

    /// Whether the NMI watchdog is enabled.
    pub fn watchdog_on(&self) -> bool {
        read_number::<u8>(&self.proc("sys/kernel/nmi_watchdog")) == Some(1)
    }

    /// The sysctl that limits what ordinary users may count; see perf_event_open(2).
    pub fn perf_event_paranoid(&self) -> Option<i32> {
        read_number(&self.proc("sys/kernel/perf_event_paranoid"))
    }

    fn sensor_chips(&self) -> &[SensorChip] {
        self.sensor_chips
            .get_or_init(|| sensors::chips(&self.sys(SENSOR_CHIPS)))
    }

    fn open_pmu(&self, name: &str) -> Option<Pmu> {
        if name.starts_with(pmu_name::SENSOR_PMU_PREFIX) {
            let mut chips = self.sensor_chips().iter();
            return chips.find(|chip| chip.pmu_name == name).map(Pmu::of_chip);
        }

        let mut pmu = Pmu::open(name, self.sys(PMU_DEVICES).join(name))?;
        if let Some(mask) = sub_numa::node_cpumask(self, &pmu) {
            pmu.move_to_nodes(mask);
        }
        Some(pmu)
    }

    fn cpuinfo(&self) -> &CpuInfo {
        self.cpuinfo
            .get_or_init(|| CpuInfo::read(&self.proc("cpuinfo")))
    }

    fn has_device_tree(&self) -> bool {
        *self
            .has_device_tree
            .get_or_init(|| self.sys("firmware/devicetree/base").exists())
    }
}
