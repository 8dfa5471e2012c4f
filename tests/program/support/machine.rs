//! A made-up sysfs and procfs, built from a description in `tests/machines`. The unit tests
//! compile this file too, so it uses nothing else of this directory.
//!
//! A description has one directive a line, and `#` starts a comment:
//!
//! | Directive | Meaning |
//! |---|---|
//! | `include NAME` | the lines of `tests/machines/parts/NAME.txt` |
//! | `cpuid TEXT`, `cpuinfo KEY: VALUE` | the CPU's identity |
//! | `midr ID [CPUS]` | the identity of Arm CPUs, by default of all |
//! | `package CORE…` | a socket; each core lists its threads, as in `0,8` |
//! | `nodes CPUS…` | NUMA nodes; by default one for each package |
//! | `l2 CPUS…`, `l3 CPUS…` | cache domains; by default an L2 for each core and an L3 for each package |
//! | `sys PATH TEXT`, `proc PATH TEXT` | any other file of sysfs; one more line of a file of procfs |
//! | `pmu NAME TYPE` | starts a PMU; `NAME` may hold `{0..3}` or `{a,b}`, and the type counts up |
//! | `format FIELD=BITS…`, `event NAME TERMS [scale=X]…` | its fields and aliases |
//! | `like PMU` | the fields and aliases of an earlier PMU |
//! | `FILE TEXT` | one of its files; `{}` stands for the part of the name that varies |

use std::collections::BTreeMap;
use std::path::Path;

use tempfile::TempDir;

const DEVICES: &str = "sys/bus/event_source/devices";
const CPUS: &str = "sys/devices/system/cpu";
const NODES: &str = "sys/devices/system/node";
/// What every kernel has.
const COMMON_PMUS: &str = "pmu software 1\npmu tracepoint 2\npmu breakpoint 5";

type CpuList = Vec<u32>;

/// A temporary directory with a machine's `sys` and `proc`.
pub struct FakeMachine {
    pub root: TempDir,
    /// The value for `PERF_CPUID`. Empty if the files must tell.
    pub cpuid: String,
}

/// What the directives so far have said.
#[derive(Default)]
struct MachineDescription {
    cpuid: String,
    files: BTreeMap<String, String>,
    /// The cores of each package, each a list of threads.
    packages: Vec<Vec<CpuList>>,
    /// What `l2`, `l3` and `nodes` gave.
    domains: BTreeMap<String, Vec<CpuList>>,
    /// Each MIDR with its CPUs; `None` for all.
    midrs: Vec<(String, Option<CpuList>)>,
    /// The PMUs that directives apply to, each with the varying part of its name.
    current_pmus: BTreeMap<String, String>,
}

impl FakeMachine {
    /// The machine of `tests/machines/NAME.txt`.
    pub fn named(name: &str) -> Self {
        Self::described(&read_description(name))
    }

    /// The machine that `text` describes.
    pub fn described(text: &str) -> Self {
        let mut description = MachineDescription::default();
        description.read(COMMON_PMUS);
        description.read(text);
        description.add_cpu_files();

        let machine = Self {
            root: TempDir::new().unwrap(),
            cpuid: description.cpuid,
        };
        machine.write("proc/sys/kernel/perf_event_paranoid", "-1");
        machine.write("proc/sys/kernel/nmi_watchdog", "0");
        for (path, text) in &description.files {
            machine.write(path, text);
        }
        machine
    }

    /// Writes one more file. `path` starts with `sys/` or `proc/`.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{text}\n")).unwrap();
    }
}

/// The numbers of a list such as `0-3,8`.
pub fn cpus(list: &str) -> CpuList {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        first.parse::<u32>().unwrap()..=last.parse().unwrap()
    };
    list.split(',').flat_map(range).collect()
}

fn to_list(cpus: &[u32]) -> String {
    let numbers: Vec<String> = cpus.iter().map(u32::to_string).collect();
    numbers.join(",")
}

fn read_description(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/machines/{name}.txt"));
    std::fs::read_to_string(path).unwrap()
}

/// The index of the domain that holds `cpu`, and that domain's CPUs.
fn domain_of(cpu: u32, domains: &[CpuList]) -> (usize, String) {
    let index = domains.iter().position(|cpus| cpus.contains(&cpu)).unwrap();
    (index, to_list(&domains[index]))
}

impl MachineDescription {
    fn read(&mut self, text: &str) {
        for line in text.lines() {
            let words: Vec<&str> = line.split('#').next().unwrap().split_whitespace().collect();
            if let [directive, operands @ ..] = &words[..] {
                self.apply(directive, operands);
            }
        }
    }

    fn apply(&mut self, directive: &str, words: &[&str]) {
        let cpu_lists = || words.iter().map(|list| cpus(list)).collect();
        let pairs = |from: usize| words[from..].iter().filter_map(|word| word.split_once('='));

        match directive {
            "include" => self.read(&read_description(&format!("parts/{}", words[0]))),
            "cpuid" => self.cpuid = words[0].to_owned(),
            "cpuinfo" => self.append("proc/cpuinfo".into(), words),
            "proc" => self.append(format!("proc/{}", words[0]), &words[1..]),
            "sys" => self.set(format!("sys/{}", words[0]), words[1..].join(" ")),
            "midr" => {
                let on = words.get(1).map(|list| cpus(list));
                self.midrs.push((words[0].to_owned(), on));
            }
            "package" => self.packages.push(cpu_lists()),
            "l2" | "l3" | "nodes" => {
                self.domains.insert(directive.into(), cpu_lists());
            }
            "pmu" => self.start_pmus(words[0], words[1].parse().unwrap()),
            "format" => {
                for (field, bits) in pairs(0) {
                    self.set_pmu_file(&format!("format/{field}"), bits);
                }
            }
            "event" => {
                self.set_pmu_file(&format!("events/{}", words[0]), words[1]);
                for (suffix, value) in pairs(2) {
                    self.set_pmu_file(&format!("events/{}.{suffix}", words[0]), value);
                }
            }
            "like" => self.copy_pmu(words[0]),
            file => self.set_pmu_file(file, &words.join(" ")),
        }
    }

    fn set(&mut self, path: String, text: impl ToString) {
        self.files.insert(path, text.to_string());
    }

    fn append(&mut self, path: String, words: &[&str]) {
        *self.files.entry(path).or_default() += &(words.join(" ") + "\n");
    }

    fn start_pmus(&mut self, name: &str, first_type: u32) {
        let pieces: Vec<&str> = name.split(['{', '}']).collect();
        let [before, choices, after] = pieces.try_into().unwrap_or([name, "", ""]);
        let parts = match choices.split_once("..") {
            Some((first, last)) => to_list(&cpus(&format!("{first}-{last}"))),
            None => choices.to_owned(),
        };

        self.current_pmus.clear();
        for (part, kind) in parts.split(',').zip(first_type..) {
            let pmu = format!("{before}{part}{after}");
            self.set(format!("{DEVICES}/{pmu}/type"), kind);
            self.current_pmus.insert(pmu, part.to_owned());
        }
    }

    fn set_pmu_file(&mut self, file: &str, text: &str) {
        for (pmu, part) in &self.current_pmus {
            let path = format!("{DEVICES}/{pmu}/{file}");
            self.files.insert(path, text.replace("{}", part));
        }
    }

    fn copy_pmu(&mut self, original: &str) {
        let directory = format!("{DEVICES}/{original}/");
        for (path, text) in self.files.clone() {
            if let Some(file) = path.strip_prefix(&directory)
                && (file.starts_with("format/") || file.starts_with("events/"))
            {
                self.set_pmu_file(file, &text);
            }
        }
    }

    fn add_cpu_files(&mut self) {
        let cores = self.packages.concat();
        let all = cores.concat();
        let sockets: Vec<CpuList> = self.packages.iter().map(|cores| cores.concat()).collect();
        let l2 = self.domains.remove("l2").unwrap_or(cores.clone());
        let l3 = self.domains.remove("l3").unwrap_or(sockets.clone());
        let nodes = self.domains.remove("nodes").unwrap_or(sockets.clone());

        self.set(format!("{CPUS}/online"), to_list(&all));
        self.set(format!("{CPUS}/present"), to_list(&all));
        self.set(
            format!("{CPUS}/smt/active"),
            u8::from(cores.len() < all.len()),
        );
        self.set(
            format!("{NODES}/has_cpu"),
            format!("0-{}", nodes.len().saturating_sub(1)),
        );

        for (id, on) in std::mem::take(&mut self.midrs) {
            for cpu in on.as_ref().unwrap_or(&all) {
                self.set(format!("{CPUS}/cpu{cpu}/regs/identification/midr_el1"), &id);
            }
        }

        for cpu in all {
            self.add_topology(cpu, &sockets, &l2);

            let (node, node_cpus) = domain_of(cpu, &nodes);
            self.set(format!("{CPUS}/cpu{cpu}/node{node}/cpulist"), &node_cpus);
            self.set(format!("{NODES}/node{node}/cpulist"), node_cpus);

            self.add_cache(cpu, 0, "Data", &cores);
            self.add_cache(cpu, 1, "Instruction", &cores);
            self.add_cache(cpu, 2, "Unified", &l2);
            self.add_cache(cpu, 3, "Unified", &l3);
        }
    }

    fn add_topology(&mut self, cpu: u32, sockets: &[CpuList], clusters: &[CpuList]) {
        let (socket, socket_cpus) = domain_of(cpu, sockets);
        let (core, core_cpus) = domain_of(cpu, &self.packages[socket]);
        let (cluster, cluster_cpus) = domain_of(cpu, clusters);

        let file = |name: &str| format!("{CPUS}/cpu{cpu}/topology/{name}");
        self.set(file("physical_package_id"), socket);
        self.set(file("core_siblings_list"), &socket_cpus);
        self.set(file("die_id"), 0);
        self.set(file("die_cpus_list"), socket_cpus);
        self.set(file("cluster_id"), cluster);
        self.set(file("cluster_cpus_list"), cluster_cpus);
        self.set(file("core_id"), core);
        self.set(file("thread_siblings_list"), core_cpus);
    }

    fn add_cache(&mut self, cpu: u32, index: usize, kind: &str, domains: &[CpuList]) {
        let (id, sharers) = domain_of(cpu, domains);

        let file = |name: &str| format!("{CPUS}/cpu{cpu}/cache/index{index}/{name}");
        self.set(file("type"), kind);
        self.set(file("id"), id);
        self.set(file("shared_cpu_list"), sharers);
    }
}
