//! Names stay text, whatever they hold.

use std::os::unix::ffi::OsStrExt;

use super::cgroups::ParentCgroup;
use super::*;
use crate::needs;
use crate::support::{Run, count};

const AWKWARD: &[u8] = b"=a,\"b\"\x1b[2J\r\xff\\";

/// In every format the one row is whole, and holds `plain`, the name's ordinary part.
#[track_caller]
fn stays_one_row(options: &[&str], plain: &str) {
    for format in ["-j", "--format=jsonl", "--format=csv", "-x;", "-B"] {
        let finished = evstat(options).args([format, "true"]).succeeds();
        let stderr = finished.stderr.replace("\r\n", "\n");

        assert!(
            !stderr.contains(|c: char| c.is_control() && c != '\n'),
            "{stderr:?}"
        );
        assert!(stderr.contains(plain), "{stderr}");
        match format {
            "-j" | "--format=jsonl" => {
                assert_eq!((finished.objects().len(), stderr.lines().count()), (1, 1))
            }
            "--format=csv" => {
                let rows = csv::Reader::from_reader(stderr.as_bytes()).into_records();
                let rows: Vec<_> = rows.map(Result::unwrap).collect();

                assert!(
                    rows.len() == 1 && rows[0].iter().all(|field| !field.starts_with('=')),
                    "{stderr}"
                );
            }
            "-x;" => assert_eq!(stderr.lines().count(), 1),
            _ => {}
        }
    }
}

#[test]
fn a_threads_name_stays_text() {
    needs!(counting);
    let name = [AWKWARD, b"\nz"].concat();
    let mut target = Running::start(
        Command::new(&*WORK)
            .arg("name")
            .arg(OsStr::from_bytes(&name))
            .args(["say", "on", "pause"]),
    );
    target.said();
    stays_one_row(
        &["-efaults:u", "--per-thread", "-p", &target.id().to_string()],
        "[2J",
    );
}

#[test]
fn a_cgroups_name_stays_text() {
    needs!(cgroups);
    let parent = ParentCgroup::new();
    parent.add(OsStr::from_bytes(AWKWARD));
    stays_one_row(&["-efaults", &parent.each()], "[2J");
}

#[test]
fn an_events_name_stays_text() {
    needs!(counting);
    stays_one_row(
        &[
            "-e",
            "software/config=2,name='=a,\"b\"\x1b[2J\r\n\u{9b}\x7f\\'/u",
        ],
        "[2J",
    );
    evstat([OsStr::new("-e"), OsStr::from_bytes(AWKWARD)]).is_refused("UTF-8");
}

#[test]
fn a_comma_in_a_spec_is_quoted_in_tidy_csv_only() {
    needs!(counting);
    let spec = "software/config=2,config1=0/u";

    for (format, field) in [
        ("-x,", format!(",{spec},")),
        ("--format=csv", format!(",\"{spec}\",")),
    ] {
        assert!(
            count(&format!("{format} -e {spec}"), "")
                .succeeds()
                .stderr
                .contains(&field)
        );
    }
}
