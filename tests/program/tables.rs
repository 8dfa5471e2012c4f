//! `evstat tables`, and the tools that import and package tables.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use tempfile::tempdir;

use crate::needs;
use crate::support::{EVSTAT, FakeMachine, Run, evstat};

const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tools");
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tables");

/// `evstat tables ARGS` for a user whose data directory is `home`.
fn tables(home: &Path, args: &[&str]) -> Command {
    let mut command = evstat(["tables"]);
    command.args(args).env("XDG_DATA_HOME", home);
    command
}

#[test]
fn install_list_and_remove_say_what_they_did() {
    let home = tempdir().unwrap();
    let home = home.path();

    let install = tables(home, &["install", &format!("{FIXTURES}/perfmon")]).succeeds();
    let expected = format!(
        "Installed 'perfmon': {}/evstat/tables/perfmon.index\n  \
         loaded:  9 events, 6 metrics\n  \
         skipped: 1 events, 0 metrics\n",
        home.display()
    );
    assert_eq!(install.stdout, expected);
    let skipped = "uncore.json: entry 4 (UNC_TOY.FREE): perfmon gives no code";
    assert!(install.stderr.contains(skipped), "{install:?}");

    assert_eq!(
        tables(home, &["list"]).succeeds().stdout,
        "NAME     MODELS   EVENTS  METRICS  SOURCE\n\
         perfmon       2        9        6  perfmon\n"
    );

    let remove = tables(home, &["remove"]).succeeds();
    assert_eq!(remove.stdout, "Removed 'perfmon'\n");
}

#[test]
fn an_install_that_is_killed_while_it_writes_leaves_no_file() {
    let home = tempdir().unwrap();

    // The first write past RLIMIT_FSIZE raises SIGXFSZ, which ends evstat as SIGKILL would.
    let killed = Command::new("sh")
        .args(["-c", r#"ulimit -c 0; ulimit -f 1; exec "$@""#, "sh", EVSTAT])
        .args(["tables", "install", &format!("{FIXTURES}/kernel")])
        .env("XDG_DATA_HOME", home.path())
        .finished();

    assert_ne!(killed.status, 0, "{killed:?}");
    let left = fs::read_dir(home.path().join("evstat/tables")).unwrap();
    assert_eq!(left.count(), 0);
}

#[test]
fn tables_of_another_user_are_refused() {
    needs!(root);
    let home = tempdir().unwrap();
    let directory = home.path().join("evstat/tables");
    let install = ["install", &format!("{FIXTURES}/kernel")];
    tables(home.path(), &install).succeeds();

    chown(directory.join("linux.index"), Some(54321), None).unwrap();
    let list = tables(home.path(), &["list"]).finished();
    assert!(
        list.status != 0 && list.stderr.contains("belongs to user 54321"),
        "{list:?}"
    );

    chown(&directory, Some(54321), None).unwrap();
    tables(home.path(), &install).is_refused("belongs to user 54321");
}

#[test]
fn a_broken_file_of_the_users_tables_is_named_with_its_cause() {
    let explain = ["explain", "-e", "my.event", "--", "true"];

    let trailing_comma = FakeMachine::named("spr").with_table(r#"[{"EventName": "my.event"},]"#);
    let refused = trailing_comma.evstat(explain).is_refused("entries.json");
    assert!(refused.stderr.contains("trailing comma"), "{refused:?}");

    let semicolons = FakeMachine::named("spr").with_table(r#"[{"EventName": "my.event"}]"#);
    semicolons.write("tables/arch/x86/mapfile.csv", ".*;v1;toy;core");
    let refused = semicolons.evstat(explain).is_refused("mapfile.csv");
    assert!(
        refused.stderr.contains("separated by commas"),
        "{refused:?}"
    );
}

/// A web server on loopback that stands for a copy of the kernel's `pmu-events`.
struct TablesMirror {
    url: String,
    requested_paths: Receiver<String>,
}

impl TablesMirror {
    /// Serves what `content` gives for a path, or 404.
    fn start(content: fn(&str) -> Option<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mirror", listener.local_addr().unwrap());
        let (sender, requested_paths) = channel();

        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = request[0].split(' ').nth(1).unwrap();
                _ = sender.send(path.to_owned());

                let (status, body) = match content(path) {
                    Some(body) => ("200 OK", body),
                    None => ("404 Not Found", String::new()),
                };
                let head = format!("HTTP/1.0 {status}\r\nContent-Length: {}", body.len());
                _ = stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes());
            }
        });
        Self {
            url,
            requested_paths,
        }
    }

    /// `tables install --download` on `machine`, from this mirror and through no proxy.
    fn download(&self, machine: &FakeMachine) -> Command {
        let mut command = at_home(machine, &["tables", "install", "--download"]);
        command
            .env("EVSTAT_TABLES_MIRROR", &self.url)
            .env("CURL_HOME", machine.root.path())
            .env("no_proxy", "*");
        command
    }
}

/// evstat on `machine`, with a data directory that lasts as long as the machine.
fn at_home(machine: &FakeMachine, args: &[&str]) -> Command {
    let mut command = machine.evstat(args);
    command.env("XDG_DATA_HOME", machine.root.path().join("home"));
    command
}

/// Tables with one metric and one description in one file of each model.
fn small_tables(path: &str) -> Option<String> {
    let content = match path.rsplit('/').next()? {
        "mapfile.csv" if path.contains("/x86/") => {
            "GenuineIntel-6-8F,v9,sapphirerapids,core\nAuthenticAMD-25-.*,v9,amdzen4,core"
        }
        "mapfile.csv" => "0x00000000410fd4f0,v9,arm/neoverse-n2-v2,core",
        "metricgroups.json" => "{}",
        "pipeline.json" | "retired.json" => {
            r#"[{"EventName": "ASSISTS.PAGE_FAULT", "BriefDescription": "The vendor's words"},
                {"MetricName": "deeper", "MetricExpr": "ASSISTS.PAGE_FAULT / instructions"}]"#
        }
        _ => "[]",
    };
    Some(content.to_owned())
}

#[test]
fn an_unknown_metric_names_the_download_which_adds_it() {
    let (machine, mirror) = (FakeMachine::named("spr"), TablesMirror::start(small_tables));
    let explain = ["explain", "--json", "-M", "deeper", "--", "true"];
    at_home(&machine, &explain).is_refused("evstat tables install --download");

    let download = mirror.download(&machine).succeeds();
    assert!(
        download
            .stdout
            .starts_with("Installed 'linux-sapphirerapids'"),
        "{download:?}"
    );

    // The event keeps its built-in encoding, although the mirror gives it none.
    let plan = at_home(&machine, &explain).succeeds().stdout;
    assert!(plan.contains("0x8c1"), "{plan}");
    let list = at_home(&machine, &["list", "assists.page_fault"]).succeeds();
    assert!(list.stdout.contains("The vendor's words"), "{list:?}");

    let paths: Vec<_> = mirror.requested_paths.try_iter().collect();
    let others: Vec<_> = paths
        .iter()
        .filter(|path| !path.contains("/sapphirerapids/"))
        .collect();
    assert_eq!(
        others,
        [
            "/mirror/arch/common/common/metrics.json",
            "/mirror/arch/x86/mapfile.csv"
        ]
    );
}

/// The finding of `doctor` about the tables.
fn tables_finding(machine: &FakeMachine) -> serde_json::Value {
    let report = at_home(machine, &["doctor", "--json"]).finished().stdout;
    let mut report: serde_json::Value = serde_json::from_str(&report).unwrap();
    report["checks"]["tables"].take()
}

#[test]
fn older_installed_tables_change_no_plan_and_doctor_says_that_they_are_old() {
    let stale = r#"[{"EventName": "UNC_MC0_RDCAS_COUNT_FREERUN", "Unit": "iMC"},
        {"EventName": "UOPS_ISSUED.ANY", "EventCode": "0xae", "UMask": "1", "Unit": "cpu_core"},
        {"EventName": "ex_ret_instr", "EventCode": "0x1"}]"#;

    for (name, row, event, verdict) in [
        (
            "adl",
            "GenuineIntel-6-(97|9A|B7),v1.15,alderlake,core",
            "uops_issued.any",
            "is older than the built-in",
        ),
        (
            "zen4",
            "AuthenticAMD-25-[[:xdigit:]]+,v1,amdzen3,core",
            "ex_ret_instr",
            "is for another CPU",
        ),
    ] {
        let machine = FakeMachine::named(name);
        let explain = ["explain", "-a", "-e", event, "-M", "memory_bandwidth_read"];
        let before = at_home(&machine, &explain).succeeds().stdout;
        assert_eq!(tables_finding(&machine)["status"], "ok");

        let model = row.split(',').nth(2).unwrap();
        machine.write("old/arch/x86/mapfile.csv", row);
        machine.write(&format!("old/arch/x86/{model}/all.json"), stale);
        at_home(&machine, &["tables", "install"])
            .arg(machine.root.path().join("old"))
            .succeeds();

        assert_eq!(at_home(&machine, &explain).succeeds().stdout, before);
        let finding = tables_finding(&machine);
        assert_eq!(finding["status"], "limited");
        assert!(
            finding["summary"].to_string().contains(verdict),
            "{finding}"
        );
    }
}

#[test]
fn downloads_for_several_cpus_stay_side_by_side() {
    let (machine, mirror) = (FakeMachine::named("spr"), TablesMirror::start(small_tables));

    for cpuid in ["AuthenticAMD-25-11-1", "0x00000000410fd4f0"] {
        mirror.download(&machine).args(["--cpu", cpuid]).succeeds();
    }

    let list = at_home(&machine, &["tables", "list"]).succeeds().stdout;
    let names: Vec<_> = list
        .lines()
        .flat_map(|line| line.split(' ').next())
        .collect();
    assert_eq!(names, ["NAME", "linux-arm-neoverse-n2-v2", "linux-amdzen4"]);
}

#[test]
fn a_failed_download_names_the_file_and_the_cause_and_keeps_the_earlier_tables() {
    let machine = FakeMachine::named("spr");
    TablesMirror::start(small_tables)
        .download(&machine)
        .succeeds();

    fn with_cache_file(path: &str, content: Option<String>) -> Option<String> {
        if path.ends_with("/cache.json") {
            content
        } else {
            small_tables(path)
        }
    }
    let missing = TablesMirror::start(|path| with_cache_file(path, None));
    let login_page = TablesMirror::start(|path| with_cache_file(path, Some("<html>".into())));
    let huge = TablesMirror::start(|path| with_cache_file(path, Some(" ".repeat(17 << 20))));

    for (mirror, cause) in [
        (missing, "404"),
        (login_page, "not valid JSON"),
        (huge, "16 MiB"),
    ] {
        let with_password = mirror.url.replace("://", "://user:secret@");
        let mut download = mirror.download(&machine);
        let refused = download
            .env("EVSTAT_TABLES_MIRROR", with_password)
            .is_refused(cause);

        assert!(
            refused.stderr.contains("sapphirerapids/cache.json"),
            "{refused:?}"
        );
        assert!(!refused.stderr.contains("secret"), "{refused:?}");
    }
    at_home(&machine, &["explain", "-M", "deeper", "--", "true"]).succeeds();
}

#[test]
fn a_download_that_cannot_work_is_refused_before_any_request() {
    let (machine, mirror) = (FakeMachine::named("spr"), TablesMirror::start(small_tables));
    let download = || mirror.download(&machine);

    download()
        .args(["--cpu", "Nobody-1-1-1"])
        .is_refused("no table to download");
    download()
        .args(["--name", "../up"])
        .is_refused("cannot name tables");
    download()
        .arg("linux.tar")
        .is_refused("cannot be used with");
    download()
        .env("PATH", "/nonexistent")
        .is_refused("needs curl");

    assert_eq!(mirror.requested_paths.try_iter().count(), 0);
}

/// A `pmu-events` directory with one x86 model, whose `cache.json` holds `json`.
fn kernel_tree(json: &str) -> tempfile::TempDir {
    let tree = tempdir().unwrap();
    let x86 = tree.path().join("arch/x86");

    fs::create_dir_all(x86.join("toy")).unwrap();
    fs::write(x86.join("mapfile.csv"), "GenuineIntel-6-8F,v9,toy,core\n").unwrap();
    fs::write(x86.join("toy/cache.json"), json).unwrap();
    tree
}

const VENDOR_ENTRIES: &str = r#"[
    {"EventName": "OCR.MISS", "EventCode": "0x2A,0x2B", "UMask": "0x1", "Counter": "0,2,3",
     "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x10001", "BriefDescription": "The vendor's words"},
    {"EventName": "CAS", "EventCode": "5", "Unit": "iMC", "PerPkg": "1", "ScaleUnit": "64Bytes"},
    {"MetricName": "deeper", "MetricExpr": "instructions / cycles"}]"#;

#[test]
fn the_import_takes_facts_alone_and_stops_at_an_unknown_field() {
    let output = tempdir().unwrap();
    let import = |json: &str| {
        let tree = kernel_tree(json);
        let mut command = Command::new(format!("{TOOLS}/import-events"));
        command
            .arg(tree.path())
            .args(["v9.9", "--output"])
            .arg(output.path());
        command.finished()
    };
    let rows = |name: &str| -> Vec<String> {
        let text = fs::read_to_string(output.path().join(name)).unwrap();
        let rows = text.lines().filter(|line| !line.starts_with('#'));
        rows.map(|row| row.replace('\t', " | ")).collect()
    };

    assert_eq!(import(VENDOR_ENTRIES).stdout, "2 events in 1 tables\n");
    let refused = import(r#"[{"EventName": "A", "NewMask": "1"}]"#);
    assert!(
        refused
            .stderr
            .contains("cache.json: entry 1: the field NewMask"),
        "{refused:?}"
    );

    assert_eq!(rows("models.tsv"), ["x86/toy | v9 | GenuineIntel-6-8F"]);
    assert_eq!(rows("counters.tsv"), ["x86/toy | core | 4 | 0"]);
    assert_eq!(
        rows("x86/toy.tsv"),
        [
            "cas | uncore_imc | cache | event=0x5 | scale=64 Bytes | per-package",
            "ocr.miss | core | cache | event=0x2a,umask=0x1,offcore_rsp=0x10001 | \
             counters=0,2-3 | msr=0x1a6"
        ]
    );
}

#[test]
fn the_tables_package_gives_every_user_its_metrics() {
    let (tree, root) = (kernel_tree(VENDOR_ENTRIES), tempdir().unwrap());
    let share = root.path().join("usr/share");

    let package = Command::new(format!("{TOOLS}/build-tables-package"))
        .arg(EVSTAT)
        .args([tree.path(), root.path()])
        .env("SOURCE_DATE_EPOCH", "1700000000")
        .succeeds();
    Command::new("dpkg-deb")
        .args(["--extract", package.stdout.trim()])
        .arg(root.path())
        .succeeds();

    let copyright = fs::read_to_string(share.join("doc/evstat-tables/copyright")).unwrap();
    assert!(copyright.contains("License: GPL-2"));

    let machine = FakeMachine::named("spr");
    let run = |args: &[&str]| {
        at_home(&machine, args)
            .env("XDG_DATA_DIRS", &share)
            .succeeds()
    };
    run(&["explain", "-M", "deeper", "--", "true"]);
    assert!(
        run(&["tables", "list"])
            .stdout
            .contains("usr/share/evstat/tables)")
    );
}
