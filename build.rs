//! Checks the built-in tables under `pmu-events`, and packs their events for `src/tables/builtin`.
//!
//! A bad row or formula fails the build. The checks use the program's own two parsers, which are
//! included below.

#[allow(dead_code)]
#[path = "src/expr"]
mod expr {
    mod ast;
    pub mod parse;
}

#[allow(dead_code)]
#[path = "src/syntax.rs"]
mod syntax;

#[allow(dead_code)]
#[path = "src/tables"]
mod tables {
    mod definitions;
    #[path = "builtin/rows.rs"]
    pub mod rows;
}

/// What the formula parser needs of the program's error type.
mod diag {
    pub type Result<T> = std::result::Result<T, Diagnostic>;
    pub type Span = std::ops::Range<usize>;

    pub struct Diagnostic(pub String);

    impl Diagnostic {
        pub fn new(message: impl Into<String>) -> Self {
            Self(message.into())
        }

        pub fn at(self, source: &str, span: Span) -> Self {
            Self(format!("{} after `{}`", self.0, &source[..span.start]))
        }
    }
}

use std::collections::HashSet;
use std::fmt::Display;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use flate2::Compression;
use flate2::bufread::DeflateEncoder;
use serde_json::Value;
use tables::rows::{columns, first_column, is_row, parse_counters, parse_event};

/// The text in one block. A look-up inflates one block, and larger ones would pack little better.
const BLOCK_SIZE: usize = 32 * 1024;
/// Higher levels of deflate take much longer for a few percent.
const DEFLATE_LEVEL: Compression = Compression::new(4);
const EMBED_VARIABLE: &str = "EVSTAT_EMBED_TABLES";

type Result<T = ()> = std::result::Result<T, String>;

fn main() -> ExitCode {
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("error: {cause}");
            ExitCode::FAILURE
        }
    }
}

fn build() -> Result {
    println!("cargo::rerun-if-changed=pmu-events");
    let root = Path::new("pmu-events");
    let events = root.join("events");

    let mut packer = EventPacker::default();
    for architecture in children(&events)?.iter().filter(|path| path.is_dir()) {
        packer.add_directory(&events, architecture)?;
    }

    check_rows(&events.join("models.tsv"), |row| {
        let [table, _version, _pattern] = columns(row)?;
        packer.check_table(table)
    })?;
    check_rows(&events.join("files.tsv"), |row| columns::<3>(row).map(drop))?;
    for file in [events.join("counters.tsv"), root.join("counters.tsv")] {
        check_rows(&file, |row| packer.check_table(parse_counters(row)?.0))?;
    }
    for file in children(&root.join("descriptions"))? {
        check_descriptions(&file, &packer.event_names)?;
    }
    for file in children(&root.join("metrics"))? {
        if file.extension().is_some_and(|suffix| suffix == "json") {
            let json = serde_json::from_str(&read(&file)?).map_err(in_file(&file))?;
            check_formulas(&json, false).map_err(in_file(&file))?;
        }
    }

    write_output("events.deflate", &packer.deflated)?;
    write_output("blocks.tsv", packer.block_list.as_bytes())?;
    write_output("embedded.index", &index_to_embed()?)
}

/// Cuts event tables into blocks and deflates them.
#[derive(Default)]
struct EventPacker {
    deflated: Vec<u8>,
    block_list: String,
    table_names: HashSet<String>,
    event_names: HashSet<String>,
}

impl EventPacker {
    fn add_directory(&mut self, root: &Path, directory: &Path) -> Result {
        for path in children(directory)? {
            if path.is_dir() {
                self.add_directory(root, &path)?;
            } else {
                let relative = path.strip_prefix(root).unwrap_or(&path).with_extension("");
                self.add_table(&relative.to_string_lossy(), &path)?;
            }
        }
        Ok(())
    }

    fn add_table(&mut self, table: &str, file: &Path) -> Result {
        let mut block = String::new();
        let mut previous_name = String::new();

        check_rows(file, |row| {
            let event = parse_event(row)?;
            check_terms(&event.terms)?;
            check_order(&previous_name, &event.name)?;

            if block.len() >= BLOCK_SIZE && event.name != previous_name {
                self.add_block(table, &block)?;
                block.clear();
            }
            block += row;
            block.push('\n');

            self.event_names.insert(event.name.clone());
            previous_name = event.name;
            Ok(())
        })?;

        if block.is_empty() {
            return Err(in_file(file)("holds no event"));
        }
        self.add_block(table, &block)?;
        self.table_names.insert(table.to_owned());
        Ok(())
    }

    fn add_block(&mut self, table: &str, block: &str) -> Result {
        let start = self.deflated.len();
        DeflateEncoder::new(block.as_bytes(), DEFLATE_LEVEL)
            .read_to_end(&mut self.deflated)
            .map_err(|error| error.to_string())?;

        let (first_name, end) = (first_column(block), self.deflated.len());
        self.block_list += &format!("{table}\t{first_name}\t{start}\t{end}\n");
        Ok(())
    }

    fn check_table(&self, table: &str) -> Result {
        if !self.table_names.contains(table) {
            return Err(format!("there is no table {table}"));
        }
        Ok(())
    }
}

/// Calls `check` for each row of `file`, and adds the file and the line to its error.
fn check_rows(file: &Path, mut check: impl FnMut(&str) -> Result) -> Result {
    for (index, line) in read(file)?.lines().enumerate() {
        if is_row(line) {
            check(line).map_err(|cause| format!("{}:{}: {cause}", file.display(), index + 1))?;
        }
    }
    Ok(())
}

fn check_terms(terms: &str) -> Result {
    for term in terms.split(',') {
        let value = term.split_once('=').map_or("", |(_, value)| value);
        let number = match value.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => value.parse(),
        };
        if number.is_err() {
            return Err(format!("the term '{term}' is not NAME=NUMBER"));
        }
    }
    Ok(())
}

/// Look-ups are binary searches for a name in lower case.
fn check_order(previous_name: &str, name: &str) -> Result {
    if name < previous_name || name != name.to_ascii_lowercase() {
        return Err("names must be in lower case, and sorted by their bytes".to_owned());
    }
    Ok(())
}

fn check_descriptions(file: &Path, event_names: &HashSet<String>) -> Result {
    let mut previous_name = String::new();

    check_rows(file, |row| {
        let [name, _description] = columns(row)?;
        check_order(&previous_name, name)?;
        if !event_names.contains(name) {
            return Err(format!("no table has the event {name}"));
        }
        previous_name = name.to_owned();
        Ok(())
    })
}

/// Parses every formula in a file of `pmu-events/metrics`.
fn check_formulas(json: &Value, is_formula: bool) -> Result {
    match json {
        Value::String(formula) if is_formula => {
            // `ForEach` puts a number in place of the braces.
            expr::parse::parse(&formula.replace("{}", "0")).map_err(|error| error.0)?;
        }
        Value::Array(items) => {
            for item in items {
                check_formulas(item, is_formula)?;
            }
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                let holds_formulas = matches!(&**key, "MetricExpr" | "MetricThreshold" | "Terms");
                check_formulas(value, is_formula || holds_formulas)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// The index that `EVSTAT_EMBED_TABLES` names; empty if that is not set.
fn index_to_embed() -> Result<Vec<u8>> {
    println!("cargo::rerun-if-env-changed={EMBED_VARIABLE}");
    let path = PathBuf::from(env::var_os(EMBED_VARIABLE).unwrap_or_default());
    if path.as_os_str().is_empty() {
        return Ok(Vec::new());
    }

    println!("cargo::rerun-if-changed={}", path.display());
    let cause = match fs::read(&path) {
        Ok(index) if index.starts_with(b"evstatIX") => return Ok(index),
        Ok(_) => "is no index".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(format!(
        "{EMBED_VARIABLE}: {}: {cause}; name the .index file that `evstat tables install` writes",
        path.display()
    ))
}

/// The entries of a directory in a fixed order, without hidden ones.
fn children(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory).map_err(in_file(directory))? {
        let entry = entry.map_err(in_file(directory))?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }

    paths.sort();
    Ok(paths)
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).map_err(in_file(file))
}

fn write_output(name: &str, bytes: &[u8]) -> Result {
    let directory = env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?;
    let path = Path::new(&directory).join(name);
    fs::write(&path, bytes).map_err(in_file(&path))
}

fn in_file<E: Display>(path: &Path) -> impl Fn(E) -> String {
    move |cause| format!("{}: {cause}", path.display())
}
