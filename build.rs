//! Indexes the built-in tables, and the vendor tables that `EVSTAT_EMBED_TABLES` names, so that the
//! program parses no JSON for them.

#[path = "src/tables/compile/mod.rs"]
mod compile;
#[path = "src/tables/def.rs"]
mod def;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use compile::tree::Tree;

const BUILT_IN: &str = "pmu-events";
const EMBED_VARIABLE: &str = "EVSTAT_EMBED_TABLES";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={EMBED_VARIABLE}");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);
    // A broken built-in table fails a test, which can also parse its formulas.
    let built_in =
        index(Path::new(BUILT_IN)).inspect_err(|cause| println!("cargo::warning={cause}"));
    fs::write(out.join("built-in.index"), built_in.unwrap_or_default())?;
    let embedded = match env::var_os(EMBED_VARIABLE).filter(|path| !path.is_empty()) {
        Some(path) => {
            index(Path::new(&path)).map_err(|cause| format!("{EMBED_VARIABLE}: {cause}"))?
        }
        None => Vec::new(),
    };
    Ok(fs::write(out.join("embedded.index"), embedded)?)
}

fn index(source: &Path) -> Result<Vec<u8>, String> {
    println!("cargo::rerun-if-changed={}", source.display());
    let compiled =
        Tree::open(source).and_then(|tree| compile::compile(&tree, &mut |_| true, |_| Ok(())));
    let compile::Compiled {
        index,
        layout,
        report,
    } = compiled.map_err(|problem| problem.to_string())?;
    for problem in &report.problems {
        println!(
            "cargo::warning=skipped {}",
            problem.to_string().escape_debug()
        );
    }
    if report.loaded == Default::default() {
        return Err(format!(
            "{}: nothing could be loaded in the {layout} layout",
            source.display()
        ));
    }
    Ok(index)
}
