//! The targets of `tools/fuzz`. Any error is a fine outcome as long as it can be printed; a panic,
//! a hang or a failed assertion is a finding.
//!
//! A parser that is private to its module is reached through a `fuzzing.rs` there. The unit tests
//! run every target on its seeds, so that the targets keep building.

mod host_files;
mod options;
mod planning;
mod recordings;
mod scratch;

use std::hint::black_box;

use crate::diag::Result;

/// A target's name, which is also that of its directory of seeds, and its function.
pub type FuzzTarget = (&'static str, fn(&[u8]));

/// Every target.
pub const TARGETS: [FuzzTarget; 8] = [
    ("specs", planning::specs),
    ("formulas", planning::formulas),
    ("options", options::command_line),
    ("messages", messages),
    ("sysfs", host_files::sysfs_and_procfs),
    ("elf", host_files::elf),
    ("tables", tables),
    ("recordings", recordings::report),
];

/// As what other programs send: marks of regions, `--control` commands, a request and a cgroup.
fn messages(bytes: &[u8]) {
    crate::run::fuzzing::marks(bytes);
    crate::run::fuzzing::control(bytes);
    crate::serve::fuzzing::request(bytes);
    crate::serve::fuzzing::cgroup_path(&String::from_utf8_lossy(bytes));
}

/// As a table file of any kind, and as an archive of them.
fn tables(bytes: &[u8]) {
    crate::tables::fuzz(bytes);
    crate::tables::fuzz_archive(&scratch::write("tables.tar", &with_tar_checksums(bytes)));
}

/// Corrects the checksum of each tar header. Otherwise no changed header would be read.
fn with_tar_checksums(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();

    for block in bytes.chunks_exact_mut(size_of::<tar::Header>()) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        if header.as_gnu().is_some() || header.as_ustar().is_some() {
            header.set_cksum();
            block.copy_from_slice(header.as_bytes());
        }
    }
    bytes
}

/// Formats the error, if there is one.
fn print_error<T>(result: Result<T>) {
    black_box(result.err().map(|error| error.to_string()));
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::TARGETS;

    #[test]
    fn every_target_has_seeds_and_passes_on_them() {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("tools/fuzz/seeds");

        for (name, target) in TARGETS {
            let files: Vec<_> = fs::read_dir(seeds.join(name)).unwrap().collect();
            assert!(!files.is_empty(), "{name} has no seeds");

            for file in files {
                target(&fs::read(file.unwrap().path()).unwrap());
            }
        }
    }
}
