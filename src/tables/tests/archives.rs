//! Installing from tar archives.

use std::io::Write;

use tar::EntryType;

use super::*;

fn install(home: &TestHome, archive: &[u8]) -> Result<EntryTotals> {
    let path = home.directory.path().join("archive");
    fs::write(&path, archive).unwrap();
    Ok(home.store.install(&path, None)?.report.loaded)
}

/// A kernel source archive with the toy's tables, and a JSON file that is no table.
fn kernel_source() -> tar::Builder<Vec<u8>> {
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

/// A member's header. Unlike the tar crate's setters, this takes any path.
fn header(path: &str, kind: EntryType, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header
}

#[test]
fn plain_gz_and_xz_archives_install_alike() {
    let tar = kernel_source().into_inner().unwrap();
    let xz = fs::read(fixture("kernel.tar.xz")).unwrap();

    for archive in [gzip(&tar), tar, xz] {
        let home = TestHome::new();
        let loaded = install(&home, &archive).unwrap();
        assert_eq!((loaded.events, loaded.metrics), (12, 5));

        let tables = home.open(TOY);
        assert_has_toy_tables(&tables);
        assert!(tables.has_vendor_tables());
        assert!(tables.events_named("other.only").is_empty());
    }
}

#[test]
fn links_and_paths_in_an_archive_stay_inside_it() {
    let home = TestHome::new();
    let outside = home.directory.path().join("outside.json");
    fs::write(&outside, r#"[{"EventName": "outside"}]"#).unwrap();

    let mut tar = kernel_source();
    let escaping = header("../../escaped.json", EntryType::Regular, 2);
    tar.append(&escaping, &b"[]"[..]).unwrap();
    for (name, target) in [
        ("inside", Path::new("../other/pipeline.json")),
        ("outside", &outside),
        ("loop", Path::new("loop.json")),
    ] {
        let path = format!("linux/tools/perf/pmu-events/arch/x86/toy/{name}.json");
        tar.append_link(&mut header("", EntryType::Symlink, 0), path, target)
            .unwrap();
    }
    install(&home, &tar.into_inner().unwrap()).unwrap();

    assert_eq!(terms(&home.open(TOY), "other.only").len(), 1);
    assert_eq!(terms(&home.open(TOY), "outside").len(), 0);
    let written = walkdir::WalkDir::new(home.directory.path().join("data")).min_depth(3);
    assert_eq!(written.into_iter().count(), 1);
}

#[test]
fn a_bad_archive_is_refused_with_its_cause_and_leaves_the_earlier_tables() {
    let (home, _) = TestHome::with_toy();

    let tar = kernel_source().into_inner().unwrap();
    let mut wrong_checksum = gzip(&tar);
    *wrong_checksum.iter_mut().nth_back(5).unwrap() ^= 1;
    let huge = |kind| {
        let mut archive = header("a.json", kind, 1 << 30).as_bytes().to_vec();
        archive.resize(17 << 20, b'a');
        archive
    };
    let endless = header("big", EntryType::Regular, 1 << 40);

    for (archive, cause) in [
        (gzip(&tar)[..900].to_vec(), "cut short"),
        (tar[..tar.len() - 1024].to_vec(), "cut short"),
        (wrong_checksum, "damaged"),
        (b"text".repeat(500), "neither a directory nor a tar archive"),
        (Vec::new(), "no mapfile.csv"),
        (huge(EntryType::Regular), "limit of 16 MiB"),
        (huge(EntryType::GNULongName), "limit of 1 MiB"),
        (endless.as_bytes().to_vec(), "limit of 4096 MiB"),
    ] {
        assert_contains(&error_text(install(&home, &archive)), cause);
    }

    assert_has_toy_tables(&home.open(TOY));
    assert_eq!(fs::read_dir(home.store.directory()).unwrap().count(), 1);
}
