//! Checks and indexes the built-in tables, and the vendor tables that `EVSTAT_EMBED_TABLES` names.

#![allow(dead_code)]

#[path = "src/syntax.rs"]
mod syntax;

#[path = "src/expr"]
mod expr {
    mod ast;
    mod parse;
    pub use parse::parse;
}

#[path = "src/tables"]
mod tables {
    mod definitions;
    mod limits;
    pub mod load;
    mod pattern;
    mod table;
    mod index {
        pub mod format;
        pub mod writer;
    }
}

/// What the included modules need of the program's error type.
mod diag {
    pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;
    pub type Span = std::ops::Range<usize>;

    pub struct Diagnostic(String);

    impl Diagnostic {
        pub fn new(message: impl Into<String>) -> Self {
            Self(message.into())
        }

        pub fn at(self, _source: &str, span: Span) -> Self {
            Self(format!("{} at byte {}", self.0, span.start))
        }

        pub fn context(self, doing: impl std::fmt::Display) -> Self {
            Self(format!("{doing}: {}", self.0))
        }

        pub fn message(&self) -> &str {
            &self.0
        }
    }
}

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use tables::load::files::TableFiles;
use tables::load::{LoadedIndex, build_index};

const EMBED_VARIABLE: &str = "EVSTAT_EMBED_TABLES";

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);

    let built_in = load(Path::new("pmu-events/arch"))?;
    if let Some(problem) = built_in.report.problems.first() {
        return Err(problem.to_string().into());
    }
    fs::write(out.join("built-in.index"), built_in.index)?;

    println!("cargo::rerun-if-env-changed={EMBED_VARIABLE}");
    let embedded = match env::var_os(EMBED_VARIABLE) {
        Some(path) if !path.is_empty() => load(Path::new(&path))?.index,
        _ => Vec::new(),
    };
    Ok(fs::write(out.join("embedded.index"), embedded)?)
}

fn load(source: &Path) -> Result<LoadedIndex, String> {
    println!("cargo::rerun-if-changed={}", source.display());
    TableFiles::open(source)
        .and_then(|files| build_index(&files, &mut |_| true))
        .map_err(|problem| problem.to_string())
}
