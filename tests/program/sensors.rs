//! hwmon sensors, on a made-up sysfs whose files the counted command changes.

use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::support::{FakeMachine, Run};

/// The names of a chip's files, with their contents.
type ChipFiles = &'static [(&'static str, &'static str)];

/// The chips' directories, with their devices. The second socket's was probed first.
const CHIPS: [(&str, &str, ChipFiles); 3] = [
    (
        "hwmon0",
        "coretemp.1",
        &[
            ("name", "coretemp"),
            ("temp1_input", "55000"),
            ("temp1_label", "Package id 1"),
        ],
    ),
    (
        "hwmon1",
        "coretemp.0",
        &[
            ("name", "coretemp"),
            ("temp1_input", "45000"),
            ("temp1_label", "Package id 0"),
        ],
    ),
    (
        "hwmon2",
        "board",
        &[
            ("name", "nct6775"),
            ("temp2_input", "-5500"),
            ("temp3_input", "127000"),
            ("temp3_fault", "1"),
            ("fan1_input", "1200"),
            ("in0_input", "3300"),
            ("in0_label", "+3.3V"),
            ("power1_input", "150000000"),
            ("power2_average", "90000000"),
            ("energy1_input", "7000000000"),
        ],
    ),
];

/// For a script: the directory of the third chip.
const BOARD: &str = "$SYSFS_PATH/class/hwmon/hwmon2";

fn machine() -> FakeMachine {
    let machine = FakeMachine::described("package 0\npackage 1");
    let class = machine.root.path().join("sys/class/hwmon");
    std::fs::create_dir_all(&class).unwrap();

    for (entry, device, files) in CHIPS {
        let directory = format!("devices/{device}/{entry}");
        for (file, text) in files {
            machine.write(&format!("sys/{directory}/{file}"), text);
        }
        symlink(format!("../../{directory}"), class.join(entry)).unwrap();
    }
    machine
}

/// The tidy records of `options`, which are split at spaces, around a shell `script`.
fn records(options: &str, script: &str) -> Vec<Value> {
    let options = options.split_whitespace();
    let words = options.chain(["--format", "jsonl", "--", "sh", "-c", script]);
    machine().evstat(words).succeeds().objects()
}

#[test]
fn each_kind_of_sensor_reads_in_its_unit() {
    for (spec, value, unit) in [
        ("hwmon_nct6775/temp2/", -5.5, "'C"),
        ("hwmon_nct6775/config=0xa0002/", -5.5, "'C"),
        ("hwmon2/TEMP2/", -5.5, "'C"),
        ("temp_package_id_1", 55.0, "'C"),
        ("hwmon_coretemp/temp_package_id_0/", 45.0, "'C"),
        ("fan1", 1200.0, "rpm"),
        ("in__3.3v", 3.3, "V"),
        ("power1", 150.0, "W"),
        ("power2", 90.0, "W"),
    ] {
        let [record] = &records(&format!("-e {spec}"), "")[..] else {
            panic!("{spec} should give one row");
        };

        let difference = record["value"].as_f64().unwrap() - value;
        assert!(difference.abs() < 1e-9, "{record}");
        assert_eq!(record["unit"], unit, "{record}");
    }
}

#[test]
fn chips_of_one_name_have_a_row_each_in_the_order_of_their_devices() {
    for spec in ["temp1", "hwmon_coretemp/temp1/", "hwmon*/temp1/"] {
        let finished = machine().evstat(["-x,", "-e", spec, "true"]).succeeds();

        assert_eq!(finished.column(0), ["45.00", "55.00"], "{spec}");
        assert_eq!(
            finished.column(2),
            ["hwmon_coretemp_0/temp1/", "hwmon_coretemp_1/temp1/"]
        );
    }
}

#[test]
fn energy_is_the_change_and_a_level_is_the_last_reading() {
    let script = format!("echo 7002500000 > {BOARD}/energy1_input; echo 9 > {BOARD}/fan1_input");
    let records = records("-e energy1,fan1", &script);

    assert_eq!(records[0]["value"], 2.5);
    assert_eq!(records[0]["unit"], "J");
    assert_eq!(records[1]["value"], 9.0);
}

#[test]
fn the_energy_of_intervals_adds_up_to_the_total() {
    let script = format!(
        "cd {BOARD}; for joules in 1 2 3; do echo 700${{joules}}000000 > new; \
         mv new energy1_input; sleep 0.05; done"
    );
    let records = records("-e energy1 -I 20 --summary", &script);
    let (total, intervals) = records.split_last().unwrap();

    let joules = intervals.iter().map(|it| it["value"].as_f64().unwrap());
    assert_eq!(joules.sum::<f64>(), 3.0);
    assert_eq!(total["value"], 3.0);
}

#[test]
fn a_sensor_without_a_reading_is_not_counted() {
    for (spec, script) in [
        ("fan1", format!("rm {BOARD}/fan1_input")),
        ("fan1", format!("echo fast > {BOARD}/fan1_input")),
        ("energy1", format!("echo 5 > {BOARD}/energy1_input")),
        ("temp3", String::new()),
    ] {
        let records = records(&format!("-e {spec},power1"), &script);

        assert_eq!(records[0]["status"], "not counted", "{script}");
        assert_eq!(records[1]["value"], 150.0);
    }

    let words = ["--log-fd", "1", "-e", "temp3", "true"];
    let notes = machine().evstat(words).succeeds().stderr;
    assert!(notes.contains("the chip reports a fault"), "{notes}");
}

#[test]
fn a_sensor_belongs_to_no_cpu() {
    for options in ["-a", "-a -A", "-a --per-socket", "-C 1 -r 2"] {
        let [record] = &records(&format!("{options} -e power1"), "")[..] else {
            panic!("{options} should give one row");
        };

        assert_eq!(record["value"], 150.0, "{options}");
        assert_eq!(record["level"], "all", "{options}");
    }
}

#[test]
fn sensors_are_listed_and_a_missing_one_is_refused() {
    let machine = machine();
    let listing = machine.evstat(["list", "hwmon"]).succeeds().stdout;
    assert!(listing.contains("/temp_package_id_1/"), "{listing}");
    assert!(listing.contains("hwmon_nct6775/fan1/"), "{listing}");

    for (spec, cause) in [
        ("hwmon_nct6775/fan2/", "no field or event called `fan2`"),
        ("hwmon_nct6775/config=1/", "has no such sensor"),
    ] {
        machine.evstat(["-e", spec, "true"]).is_refused(cause);
    }
}
