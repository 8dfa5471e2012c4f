//! Installing from folders and archives, and reading what was installed.

use std::io::Write;
use std::os::unix::fs::{PermissionsExt, chown};

use super::*;

struct Home {
    folder: TempDir,
    sources: Sources,
    store: Store,
}

impl Home {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let sources = Sources {
            directory: None,
            data_home: Some(folder.path().join("data")),
        };
        Self {
            folder,
            store: Store::new(&sources).unwrap(),
            sources,
        }
    }

    fn with_toy() -> (Self, PathBuf) {
        let home = Self::new();
        let index = home.store.install(&fixture("kernel"), None).unwrap().path;
        (home, index)
    }

    fn install_archive(&self, bytes: &[u8]) -> Result<Totals> {
        let path = self.folder.path().join("archive");
        fs::write(&path, bytes).unwrap();
        Ok(self.store.install(&path, None)?.report.loaded)
    }

    fn open(&self) -> Stack {
        Stack::open(&self.sources, TOY).unwrap()
    }

    fn refusal(&self) -> String {
        Stack::open(&self.sources, TOY).err().unwrap().to_string()
    }
}

fn kernel_source_tar() -> tar::Builder<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    tar.append_dir_all("linux/tools/perf/pmu-events", fixture("kernel"))
        .unwrap();
    tar.append_path_with_name(fixture("version-1.index"), "linux/other/no-table.json")
        .unwrap();
    tar
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Unlike the tar crate's setters, takes any path.
fn header(path: &str, kind: tar::EntryType, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header
}

#[test]
fn an_index_of_version_1_still_opens() {
    let (home, index) = Home::with_toy();
    fs::write(index, fs::read(fixture("version-1.index")).unwrap()).unwrap();
    assert_holds_the_toy(&home.open());
}

#[test]
fn plain_gz_and_xz_archives_install_alike() {
    let tar = kernel_source_tar().into_inner().unwrap();
    for archive in [gzip(&tar), tar, fs::read(fixture("kernel.tar.xz")).unwrap()] {
        let home = Home::new();
        assert_eq!(
            home.install_archive(&archive),
            Ok(Totals {
                events: 12,
                metrics: 5
            })
        );
        assert_holds_the_toy(&home.open());
        assert!(
            home.open().has_vendor_tables() && home.open().events_named("other.only").is_empty()
        );
    }
}

#[test]
fn links_and_paths_in_an_archive_stay_inside_it() {
    let home = Home::new();
    let outside = home.folder.path().join("outside.json");
    fs::write(&outside, r#"[{"EventName": "outside"}]"#).unwrap();
    let mut tar = kernel_source_tar();
    tar.append(
        &header("../../escaped.json", tar::EntryType::Regular, 2),
        &b"[]"[..],
    )
    .unwrap();
    for (name, target) in [
        ("a", Path::new("../other/pipeline.json")),
        ("b", &outside),
        ("c", Path::new("c.json")),
    ] {
        let path = format!("linux/tools/perf/pmu-events/arch/x86/toy/{name}.json");
        tar.append_link(&mut header("", tar::EntryType::Symlink, 0), path, target)
            .unwrap();
    }
    home.install_archive(&tar.into_inner().unwrap()).unwrap();
    assert_eq!(
        (
            terms(&home.open(), "other.only").len(),
            terms(&home.open(), "outside").len()
        ),
        (1, 0)
    );
    assert_eq!(
        walkdir::WalkDir::new(home.folder.path().join("data"))
            .min_depth(3)
            .into_iter()
            .count(),
        1
    );
}

#[test]
fn a_failed_install_names_the_cause_and_leaves_the_earlier_tables() {
    let (home, _) = Home::with_toy();
    let tar = kernel_source_tar().into_inner().unwrap();
    let mut wrong_checksum = gzip(&tar);
    *wrong_checksum.iter_mut().nth_back(5).unwrap() ^= 1;
    let huge = |kind| {
        [
            header("a.json", kind, 1 << 30).as_bytes(),
            &vec![b'a'; 17 << 20][..],
        ]
        .concat()
    };
    for (archive, cause) in [
        (gzip(&tar)[..900].to_vec(), "cut short"),
        (tar[..tar.len() - 1024].to_vec(), "cut short"),
        (wrong_checksum, "damaged"),
        (b"text".repeat(500), "neither a folder nor a tar archive"),
        (Vec::new(), "no mapfile.csv"),
        (huge(tar::EntryType::Regular), "limit of 16 MiB"),
        (huge(tar::EntryType::GNULongName), "limit of 1 MiB"),
        (
            header("big", tar::EntryType::Regular, 1 << 40)
                .as_bytes()
                .to_vec(),
            "limit of 4096 MiB",
        ),
    ] {
        let error = home.install_archive(&archive).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
    let error = home
        .store
        .install(vendor_folder("[7]").path(), None)
        .err()
        .unwrap();
    assert!(error.to_string().contains("all.json: entry 1"), "{error}");
    assert!(
        home.store
            .install(&fixture("kernel"), Some("../up"))
            .is_err()
    );
    assert_holds_the_toy(&home.open());
    assert_eq!(fs::read_dir(home.store.folder()).unwrap().count(), 1);
}

#[test]
fn the_folder_beats_the_latest_install_which_beats_the_earlier() {
    let (mut home, index) = Home::with_toy();
    fs::File::open(index)
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    home.store.install(&fixture("perfmon"), None).unwrap();
    assert_eq!(home.store.names().unwrap(), ["perfmon", "linux"]);
    assert!(terms(&home.open(), "toy.miss")[0].starts_with("event=0x2a"));
    assert_eq!(terms(&home.open(), "toy.coded"), ["event=0x11"]);
    home.sources.directory = Some(fixture("kernel"));
    assert!(terms(&home.open(), "toy.miss")[0].starts_with("event=0xb7"));
    assert!(
        home.store
            .remove(Some("linus"))
            .unwrap_err()
            .to_string()
            .contains("did you mean linux")
    );
    assert_eq!(home.store.remove(Some("Perfmon")).unwrap(), ["perfmon"]);
    assert_eq!(home.store.remove(None).unwrap(), ["linux"]);
    assert!(home.store.names().unwrap().is_empty());
}

#[test]
fn damage_anywhere_is_found_and_never_changes_an_encoding() {
    let (home, index) = Home::with_toy();
    let original = fs::read(&index).unwrap();
    let encodings = |tables: Stack| -> Vec<_> {
        tables
            .events()
            .into_iter()
            .map(|event| event.terms)
            .collect()
    };
    let expected = encodings(home.open());
    for at in (0..original.len()).step_by(5) {
        let mut damaged = original.clone();
        damaged[at] ^= 0x10;
        fs::write(&index, damaged).unwrap();
        assert!(home.store.contents("linux").is_err(), "byte {at}");
        if let Ok(tables) = Stack::open(&home.sources, TOY) {
            assert_eq!(encodings(tables), expected, "byte {at}");
        }
        fs::write(&index, &original[..at]).unwrap();
        assert!(
            home.refusal().contains("evstat tables remove linux"),
            "cut at {at}"
        );
    }
}

#[test]
fn a_newer_index_is_refused_by_its_version() {
    let (home, index) = Home::with_toy();
    fs::write(index, b"evstatIX\x02\0\0\0 and what version 2 may hold").unwrap();
    assert!(home.refusal().contains("format version 2"));
}

#[test]
fn tables_that_another_user_controls_are_refused() {
    let (home, index) = Home::with_toy();
    fs::set_permissions(&index, fs::Permissions::from_mode(0o666)).unwrap();
    assert!(home.refusal().contains("any user can change"));
    if chown(&index, Some(54321), None).is_err() {
        return eprintln!("skipped the rest: only root can give a file away");
    }
    assert!(home.refusal().contains("belongs to user 54321"));
    chown(home.store.folder(), Some(54321), None).unwrap();
    assert!(
        home.store
            .install(&fixture("kernel"), None)
            .err()
            .unwrap()
            .message()
            .contains("belongs to user")
    );
}
