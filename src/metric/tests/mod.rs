//! Compiles metrics for made-up machines, and evaluates them on made-up counts.

mod built_in;
mod names;

use std::fs;

use super::{Formulas, MetricTarget, compile};
use crate::diag::Result;
use crate::machine::{Machine, Roots};
use crate::resolve::Resolver;
use crate::tables::{Sources, TableStore};
use crate::testing::machine::FakeMachine;

/// A made-up machine, and the tables that are installed on it.
struct TestHost {
    files: FakeMachine,
    machine: Machine,
    sources: Sources,
}

impl TestHost {
    fn new(files: FakeMachine) -> Self {
        let root = files.root.path();
        let machine = Machine::new(Roots {
            sysfs: root.join("sys"),
            procfs: root.join("proc"),
            cpuid: Some(files.cpuid.clone()),
        });
        let sources = Sources {
            data_home: Some(root.join("data")),
            ..Sources::default()
        };

        Self {
            files,
            machine,
            sources,
        }
    }

    /// Installs a table that holds `metrics` and serves every CPU of the machine's vendor.
    fn install(&self, metrics: &str) {
        let tree = self.files.root.path().join("pmu-events");
        let model = tree.join("arch/x86/model");
        fs::create_dir_all(&model).unwrap();
        fs::write(model.join("metrics.json"), metrics).unwrap();

        let cpuid = self.files.cpuid.rsplit_once('-').unwrap().0;
        let mapfile = format!("Family-model,Version,Filename,EventType\n{cpuid},v1,model,core\n");
        fs::write(tree.join("arch/x86/mapfile.csv"), mapfile).unwrap();

        TableStore::new(&self.sources)
            .unwrap()
            .install(&tree, None)
            .unwrap();
    }

    fn resolver(&self) -> Resolver<'_> {
        Resolver::new(&self.machine, &self.sources)
    }

    /// Compiles `-M words` for a command.
    fn compile(&self, words: &str) -> Result<Formulas> {
        let words: Vec<String> = words.split(',').map(str::to_owned).collect();
        compile(&self.resolver(), &words, MetricTarget::default(), false)
    }

    /// The names that `-M words` prints.
    fn names(&self, words: &str) -> Vec<String> {
        let formulas = self.compile(words).unwrap().list;
        formulas.into_iter().map(|formula| formula.name).collect()
    }
}
