//! A made-up sysfs and procfs, built from a description in `tests/machines`. The unit tests
//! compile this file too, so it uses nothing else of this folder.
//!
//! A description has one directive a line, and `#` starts a comment:
//!
//! | Directive | Meaning |
//! |---|---|
//! | `cpuid TEXT`, `cpuinfo KEY: VALUE` | the CPU's identity |
//! | `package CORE…` | a socket and NUMA node; each core lists its threads, as in `0,8` |
//! | `l2 CPUS…`, `l3 CPUS…` | cache domains; by default an L2 for each core and an L3 for each package |
//! | `sys PATH TEXT` | any other file |
//! | `pmu NAME TYPE` | starts a PMU; `NAME` may hold `{0..3}` or `{a,b}`, and the type counts up |
//! | `format FIELD=BITS…`, `event NAME TERMS [scale=X]…` | its fields and aliases |
//! | `like PMU` | the fields and aliases of an earlier PMU |
//! | `FILE TEXT` | one of its files; `{}` stands for the part of the name that varies |

use std::collections::BTreeMap;
use std::path::Path;

use tempfile::TempDir;

const DEVICES: &str = "sys/bus/event_source/devices";
const CPUS: &str = "sys/devices/system/cpu";

type Cpus = Vec<u32>;

pub struct FakeMachine {
    pub root: TempDir,
    pub cpuid: String,
}

#[derive(Default)]
struct Description {
    cpuid: String,
    files: BTreeMap<String, String>,
    packages: Vec<Vec<Cpus>>,
    caches: BTreeMap<String, Vec<Cpus>>,
    /// The PMUs that directives apply to, each with the varying part of its name.
    current: BTreeMap<String, String>,
}

impl FakeMachine {
    pub fn named(name: &str) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/machines/{name}.txt"));
        Self::described(&std::fs::read_to_string(path).unwrap())
    }

    pub fn described(text: &str) -> Self {
        let mut description = Description::default();
        for line in ["pmu software 1", "pmu tracepoint 2", "pmu breakpoint 5"]
            .into_iter()
            .chain(text.lines())
        {
            if let [directive, words @ ..] =
                &Vec::from_iter(line.split('#').next().unwrap().split_whitespace())[..]
            {
                description.follow(directive, words);
            }
        }
        description.add_topology();
        let machine = Self {
            root: TempDir::new().unwrap(),
            cpuid: description.cpuid,
        };
        description
            .files
            .iter()
            .for_each(|(path, text)| machine.write(path, text));
        machine
    }

    /// `path` starts with `sys/` or `proc/`.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{text}\n")).unwrap();
    }
}

pub fn cpus(list: &str) -> Cpus {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        first.parse::<u32>().unwrap()..=last.parse().unwrap()
    };
    list.split(',').flat_map(range).collect()
}

fn list(cpus: &[u32]) -> String {
    Vec::from_iter(cpus.iter().map(u32::to_string)).join(",")
}

impl Description {
    fn follow(&mut self, directive: &str, words: &[&str]) {
        match directive {
            "cpuid" => self.cpuid = words[0].to_owned(),
            "cpuinfo" => {
                *self.files.entry("proc/cpuinfo".into()).or_default() += &(words.join(" ") + "\n")
            }
            "package" => self
                .packages
                .push(words.iter().map(|core| cpus(core)).collect()),
            "l2" | "l3" => {
                _ = self.caches.insert(
                    directive.into(),
                    words.iter().map(|domain| cpus(domain)).collect(),
                )
            }
            "sys" => {
                _ = self
                    .files
                    .insert(format!("sys/{}", words[0]), words[1..].join(" "))
            }
            "pmu" => self.start_pmus(words[0], words[1].parse().unwrap()),
            "format" => words
                .iter()
                .filter_map(|word| word.split_once('='))
                .for_each(|(field, bits)| self.put(&format!("format/{field}"), bits)),
            "event" => {
                self.put(&format!("events/{}", words[0]), words[1]);
                for (suffix, value) in words[2..].iter().filter_map(|word| word.split_once('=')) {
                    self.put(&format!("events/{}.{suffix}", words[0]), value);
                }
            }
            "like" => {
                for (path, text) in self.files.clone() {
                    let own = path.strip_prefix(&format!("{DEVICES}/{}/", words[0]));
                    own.iter()
                        .filter(|file| file.starts_with("format/") || file.starts_with("events/"))
                        .for_each(|file| self.put(file, &text));
                }
            }
            file => self.put(file, &words.join(" ")),
        }
    }

    fn start_pmus(&mut self, name: &str, first_type: u32) {
        let [before, choices, after] = Vec::from_iter(name.split(['{', '}']))
            .try_into()
            .unwrap_or([name, "", ""]);
        let parts = match choices.split_once("..") {
            Some((first, last)) => cpus(&format!("{first}-{last}"))
                .iter()
                .map(u32::to_string)
                .collect(),
            None => Vec::from_iter(choices.split(',').map(str::to_owned)),
        };
        self.current.clear();
        for (part, kind) in parts.into_iter().zip(first_type..) {
            self.files.insert(
                format!("{DEVICES}/{before}{part}{after}/type"),
                kind.to_string(),
            );
            self.current.insert(format!("{before}{part}{after}"), part);
        }
    }

    fn put(&mut self, file: &str, text: &str) {
        for (pmu, part) in &self.current {
            self.files
                .insert(format!("{DEVICES}/{pmu}/{file}"), text.replace("{}", part));
        }
    }

    fn add_topology(&mut self) {
        let (cores, sockets) = (
            self.packages.concat(),
            Vec::from_iter(self.packages.iter().map(|package| package.concat())),
        );
        let (all, l2, l3) = (
            cores.concat(),
            self.caches.get("l2").unwrap_or(&cores),
            self.caches.get("l3").unwrap_or(&sockets),
        );
        let mut put = |path: String, text: String| self.files.insert(path, text);
        put(format!("{CPUS}/online"), list(&all));
        put(format!("{CPUS}/present"), list(&all));
        put(
            format!("{CPUS}/smt/active"),
            u8::from(cores.len() < all.len()).to_string(),
        );
        put("proc/sys/kernel/perf_event_paranoid".into(), "-1".into());
        put("proc/sys/kernel/nmi_watchdog".into(), "0".into());
        for cpu in all {
            let index = |domains: &[Cpus]| {
                domains
                    .iter()
                    .position(|domain| domain.contains(&cpu))
                    .unwrap()
            };
            let socket = index(&sockets);
            let ids = [
                ("physical_package", socket),
                ("die", 0),
                ("core", index(&self.packages[socket])),
                ("cluster", index(l2)),
            ];
            ids.iter().for_each(|(level, id)| {
                _ = put(
                    format!("{CPUS}/cpu{cpu}/topology/{level}_id"),
                    id.to_string(),
                )
            });
            for (name, domains) in [
                ("thread_siblings", &cores),
                ("cluster_cpus", l2),
                ("die_cpus", &sockets),
                ("core_siblings", &sockets),
            ] {
                put(
                    format!("{CPUS}/cpu{cpu}/topology/{name}_list"),
                    list(&domains[index(domains)]),
                );
            }
            put(
                format!("{CPUS}/cpu{cpu}/node{socket}/cpulist"),
                list(&sockets[socket]),
            );
            for (number, (kind, domains)) in [
                ("Data", &cores),
                ("Instruction", &cores),
                ("Unified", l2),
                ("Unified", l3),
            ]
            .into_iter()
            .enumerate()
            {
                let files = [
                    ("type", kind.to_owned()),
                    ("id", index(domains).to_string()),
                    ("shared_cpu_list", list(&domains[index(domains)])),
                ];
                files.into_iter().for_each(|(file, text)| {
                    _ = put(format!("{CPUS}/cpu{cpu}/cache/index{number}/{file}"), text)
                });
            }
        }
    }
}
