//! Finds the file that a name without a slash means, as in `uprobe:libc:malloc`.
//!
//! A probe in another copy of a library would count 0. So the files that the target has mapped come
//! first, and a library is looked for in the order of ld.so(8).

use std::collections::HashSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile, FileHeader};
use object::{ReadRef, elf};

use super::file::{Elf, read_elf};
use crate::diag::{Diagnostic, Result};
use crate::machine::tasks::Tasks;
use crate::stream::Tid;

const LOADER_CACHE: &str = "/etc/ld.so.cache";
const DEFAULT_DIRECTORIES: [&str; 5] =
    ["/lib64", "/usr/lib64", "/lib", "/usr/local/lib", "/usr/lib"];

/// What is known of the programs that will be counted.
#[derive(Clone, Default)]
pub struct ProgramSearch {
    /// The tasks that already run.
    pub tasks: Vec<Tid>,
    /// The first word of each command.
    pub commands: Vec<OsString>,
}

/// What a program's dynamic section says about its libraries.
#[derive(Default)]
struct LibraryNeeds {
    /// `DT_NEEDED`
    names: Vec<String>,
    /// `DT_RPATH`, which comes before `LD_LIBRARY_PATH`.
    early_path: String,
    /// `DT_RUNPATH`, which comes after it.
    late_path: String,
}

impl ProgramSearch {
    /// The file that `typed` names: a path, a file here, a mapped file, a program or a library.
    pub fn locate(&self, procfs: Tasks, typed: &str) -> Result<PathBuf> {
        if typed.contains('/') || Path::new(typed).is_file() {
            return Ok(typed.into());
        }

        let mapped = self
            .tasks
            .iter()
            .flat_map(|&task| procfs.mapped_files(task, |name| is_called(name, typed)));
        if let Some(found) = only_one(typed, mapped) {
            return found;
        }
        if let Some(program) = find_program(typed.as_ref()) {
            return Ok(program);
        }

        // Commands that are compared share one probe, so they must load the same file.
        let mut programs: Vec<_> = self
            .commands
            .iter()
            .map(|command| find_program(command))
            .collect();
        if programs.is_empty() {
            programs.push(None);
        }
        let mut libraries = Vec::new();
        for program in programs {
            let find = |name: &str| find_library(program.as_deref(), name);
            libraries.extend(
                find(typed)
                    .or_else(|| find(&format!("lib{typed}")))
                    .transpose()?,
            );
        }

        only_one(typed, libraries.into_iter()).unwrap_or_else(|| {
            Err(
                Diagnostic::new(format!("no file, program or library is called `{typed}`"))
                    .hint("give its path"),
            )
        })
    }
}

/// The library `typed` that `program` would load, or else any program of our own architecture.
fn find_library(program: Option<&Path>, typed: &str) -> Option<Result<PathBuf>> {
    let needs = program.map(LibraryNeeds::of).unwrap_or_default();
    let kind = program
        .and_then(elf_kind)
        .or_else(|| elf_kind(&env::current_exe().ok()?));

    // The program says which of several versions it takes.
    let needed = needs.names.iter().find(|name| is_called(name, typed));
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let has_name = needed.map_or_else(|| is_called(&name, typed), |needed| name == **needed);
        has_name && elf_kind(path) == kind
    };
    let in_directory = |directory: PathBuf| {
        let entries = directory.read_dir().ok()?.flatten();
        only_one(typed, entries.map(|entry| entry.path()).filter(is_wanted))
    };

    let user_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let paths = [
        needs.early_path.as_ref(),
        &*user_path,
        needs.late_path.as_ref(),
    ];
    paths
        .into_iter()
        .flat_map(env::split_paths)
        .find_map(in_directory)
        .or_else(|| only_one(typed, cached_libraries().into_iter().filter(is_wanted)))
        .or_else(|| {
            DEFAULT_DIRECTORIES
                .iter()
                .map(PathBuf::from)
                .find_map(in_directory)
        })
}

impl LibraryNeeds {
    fn of(program: &Path) -> Self {
        let read = |elf: &Elf| match elf {
            Elf::Elf32(file) => Self::read(file),
            Elf::Elf64(file) => Self::read(file),
            _ => None,
        };
        let mut needs = read_elf(program, read).ok().flatten().unwrap_or_default();

        let real_path = program.canonicalize().unwrap_or_default();
        let origin = real_path.parent().unwrap_or(&real_path).to_string_lossy();
        for path in [&mut needs.early_path, &mut needs.late_path] {
            *path = path
                .replace("${ORIGIN}", &origin)
                .replace("$ORIGIN", &origin);
        }
        needs
    }

    fn read<'a, H: FileHeader, R: ReadRef<'a>>(file: &ElfFile<'a, H, R>) -> Option<Self> {
        let table = file.elf_dynamic_table().ok()?;

        let mut needs = Self::default();
        for entry in table.iter() {
            let text =
                || String::from_utf8_lossy(table.string(entry).unwrap_or_default()).into_owned();
            match entry.tag {
                elf::DT_NEEDED => needs.names.push(text()),
                elf::DT_RPATH => needs.early_path = text(),
                elf::DT_RUNPATH => needs.late_path = text(),
                _ => {}
            }
        }

        if !needs.late_path.is_empty() {
            needs.early_path.clear();
        }
        Some(needs)
    }
}

/// Whether the file called `name` is `typed`, perhaps with a version: `libc.so.6` or `libc-2.31.so`.
fn is_called(name: &str, typed: &str) -> bool {
    let Some(rest) = name.strip_prefix(typed) else {
        return false;
    };

    let starts_with_number = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    let is_version =
        rest.starts_with('.') || rest.strip_prefix('-').is_some_and(starts_with_number);
    rest.is_empty() || (is_version && name.contains(".so"))
}

/// The file that all of `paths` lead to. `None` if there are none, and an error if they differ.
fn only_one(typed: &str, paths: impl Iterator<Item = PathBuf>) -> Option<Result<PathBuf>> {
    let mut seen = HashSet::new();
    let is_new = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|file| seen.insert((file.dev(), file.ino())))
    };
    let mut files: Vec<PathBuf> = paths.filter(is_new).collect();

    if files.len() < 2 {
        return files.pop().map(Ok);
    }
    let error = Diagnostic::new(format!("`{typed}` is ambiguous; give one of these paths"));
    Some(Err(error.hint_each(
        files.iter().map(|path| path.display().to_string()),
    )))
}

/// The file that execvp(3) would run for `name`.
fn find_program(name: &OsStr) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(name.into());
    }

    let is_program = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
    };
    env::split_paths(&env::var_os("PATH")?)
        .map(|directory| directory.join(name))
        .find(is_program)
}

/// The paths in the loader's cache. Every version of its format holds them as C strings.
fn cached_libraries() -> Vec<PathBuf> {
    let cache = std::fs::read(LOADER_CACHE).unwrap_or_default();
    let paths = cache
        .split(|&byte| byte == 0)
        .filter(|text| text.starts_with(b"/"));
    paths.map(|path| OsStr::from_bytes(path).into()).collect()
}

/// The word size and the architecture of an ELF file: `EI_CLASS` and `e_machine` of elf(5).
fn elf_kind(path: &Path) -> Option<[u8; 3]> {
    if !path.is_file() {
        return None;
    }

    let mut header = [0; 20];
    File::open(path).ok()?.read_exact(&mut header).ok()?;
    header
        .starts_with(b"\x7fELF")
        .then_some([header[4], header[18], header[19]])
}
