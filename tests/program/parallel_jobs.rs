//! A file for each rank of a parallel job, and one report of them all.

use std::process::Command;

use tempfile::TempDir;

use crate::needs;
use crate::support::{Run, count};

/// `command` in `directory`, with these variables and no others.
fn launched(mut command: Command, directory: &TempDir, variables: &str) -> Command {
    let pairs = variables
        .split_whitespace()
        .filter_map(|pair| pair.split_once('='));
    command.current_dir(directory).env_clear().envs(pairs);
    command
}

#[test]
fn a_template_takes_the_rank_and_the_job_from_each_launcher() {
    needs!(counting);

    let host = rustix::system::uname()
        .nodename()
        .to_str()
        .unwrap()
        .to_owned();
    for (verb, variables, template, name) in [
        (
            "stat",
            "OMPI_COMM_WORLD_RANK=3 PMIX_NAMESPACE=n@1",
            "%j.%r",
            "n@1.3",
        ),
        (
            "stat record",
            "PMI_RANK=2 SLURM_PROCID=0 SLURM_JOB_ID=77",
            "%j.%r",
            "77.2",
        ),
        (
            "stat record",
            "SLURM_PROCID=5",
            "%h-%r%%r",
            &format!("{host}-5%r"),
        ),
    ] {
        let directory = TempDir::new().unwrap();
        let command = count(
            &format!("{verb} -e faults --output-template {template}"),
            "",
        );

        launched(command, &directory, variables).succeeds();

        let files = std::fs::read_dir(&directory).unwrap();
        let names: Vec<_> = files.map(|file| file.unwrap().file_name()).collect();
        assert_eq!(names, [name]);
    }
}

#[test]
fn the_process_in_a_template_is_evstats_own() {
    needs!(counting);

    let directory = TempDir::new().unwrap();
    let command = count("-e faults --output-template p%p", "");
    let mut evstat = launched(command, &directory, "").spawn().unwrap();
    evstat.wait().unwrap();

    let report = std::fs::read_to_string(directory.path().join(format!("p{}", evstat.id())));
    assert!(report.unwrap().contains("faults"));
}

#[test]
fn a_field_that_cannot_be_filled_is_refused_before_the_command_runs() {
    let directory = TempDir::new().unwrap();

    for (options, variables, cause) in [
        ("%r", "PMI_RANK=", "cannot fill in %r"),
        ("%r.%j", "PMI_RANK=1", "cannot fill in %j"),
        ("%j", "SLURM_JOB_ID=../a", "cannot put `../a`"),
        ("%q", "", "no field %q"),
        ("a%", "", "no field %"),
        ("%p -o a", "", "cannot be used with"),
    ] {
        let command = count(&format!("--output-template {options}"), "say ran");
        launched(command, &directory, variables).is_refused(cause);
    }
    assert_eq!(std::fs::read_dir(&directory).unwrap().count(), 0);
}
