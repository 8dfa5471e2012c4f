//! Installing and removing tables, and reading their indexes.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn an_index_of_version_1_still_opens() {
    let (home, index) = TestHome::with_toy();
    fs::write(index, fs::read(fixture("version-1.index")).unwrap()).unwrap();

    assert_has_toy_tables(&home.open(TOY));
}

#[test]
fn an_index_of_version_1_from_perfmon_still_opens_whole() {
    let (home, index) = TestHome::with_toy();
    fs::copy(fixture("version-1-perfmon.index"), index).unwrap();

    for cpuid in [TOY, "ToyVendor-6-F1-0"] {
        let (stored, loaded) = (home.open(cpuid), open(&fixture("perfmon"), cpuid));
        assert_eq!(stored.metrics().len(), 3);
        assert_eq!(stored.metrics(), loaded.metrics());
        assert_eq!(stored.events(), loaded.events());
    }
}

#[test]
fn a_newer_index_is_refused_by_its_version() {
    let (home, index) = TestHome::with_toy();
    fs::write(index, b"evstatIX\x02\0\0\0 and what version 2 may hold").unwrap();

    assert_contains(&home.open_error(), "format version 2");
}

#[test]
fn a_failed_install_names_the_cause_and_leaves_the_earlier_tables() {
    let (home, _) = TestHome::with_toy();

    let nothing_loads = home.store.install(tables_with("[7]").path(), None);
    assert_contains(&error_text(nothing_loads), "all.json: entry 1");
    let bad_name = home.store.install(&fixture("kernel"), Some("../up"));
    assert_contains(&error_text(bad_name), "cannot name tables");

    assert_has_toy_tables(&home.open(TOY));
}

#[test]
fn tables_are_removed_by_name_or_all_at_once() {
    let (home, _) = TestHome::with_toy();
    home.store.install(&fixture("perfmon"), None).unwrap();

    let misspelled = home.store.remove(Some("linus"));
    assert_contains(&error_text(misspelled), "did you mean linux");
    assert_eq!(home.store.remove(Some("Perfmon")).unwrap(), ["perfmon"]);
    assert_eq!(home.store.remove(None).unwrap(), ["linux"]);
    assert!(home.store.names().unwrap().is_empty());
}

#[test]
fn damage_anywhere_is_found_and_never_changes_an_encoding() {
    let (home, index) = TestHome::with_toy();
    let original = fs::read(&index).unwrap();
    let encodings = |tables: TableStack| -> Vec<_> {
        let events = tables.events();
        events.into_iter().map(|event| event.terms).collect()
    };
    let expected = encodings(home.open(TOY));

    for position in (0..original.len()).step_by(5) {
        let mut damaged = original.clone();
        damaged[position] ^= 0x10;
        fs::write(&index, damaged).unwrap();
        assert!(home.store.summary("linux").is_err(), "byte {position}");
        if let Ok(tables) = TableStack::open(&home.sources, TOY) {
            assert_eq!(encodings(tables), expected, "byte {position}");
        }

        fs::write(&index, &original[..position]).unwrap();
        assert_contains(&home.open_error(), "evstat tables remove linux");
    }
}

#[test]
fn no_cut_or_changed_byte_of_a_table_causes_a_panic() {
    for name in [
        "kernel/arch/x86/toy/last-level.json",
        "perfmon/TOY/metrics/metrics.json",
        "version-1.index",
    ] {
        let original = fs::read(fixture(name)).unwrap();

        for position in (0..original.len()).step_by(23) {
            let mut changed = original.clone();
            changed[position] ^= 1 << (position % 8);
            fuzzing::fuzz(&changed);
            fuzzing::fuzz(&original[..position]);
        }
    }
}

#[test]
fn tables_that_any_user_can_change_are_refused() {
    let (home, index) = TestHome::with_toy();
    fs::set_permissions(&index, fs::Permissions::from_mode(0o666)).unwrap();

    assert_contains(&home.open_error(), "any user can change");
}

#[test]
fn the_temporary_file_of_a_killed_install_is_removed_by_the_next_change() {
    let (home, _) = TestHome::with_toy();
    let leftover = home.store.directory().join(".tmpAb12Cd");

    fs::write(&leftover, "half an index").unwrap();
    home.store.install(&fixture("kernel"), None).unwrap();
    assert!(!leftover.exists());

    fs::write(&leftover, "half an index").unwrap();
    home.store.remove(None).unwrap();
    assert!(!leftover.exists());
}
