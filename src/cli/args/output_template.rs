//! `--output-template`: a file name for each process of a parallel job.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use crate::diag::{Diagnostic, Result};

/// Open MPI's, MPICH's, PMIx's and Slurm's. Slurm's is last: below `mpirun` in a batch job, it is the
/// rank of the launcher, and the same for every process of a host.
const RANK_VARIABLES: [&str; 4] = [
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMIX_RANK",
    "SLURM_PROCID",
];
/// Slurm's are first, as that is the number that users know a job by.
const JOB_VARIABLES: [&str; 5] = [
    "SLURM_JOB_ID",
    "SLURM_JOBID",
    "OMPI_MCA_ess_base_jobid",
    "PMIX_NAMESPACE",
    "PMI_JOBID",
];

/// The path that `template` stands for. `variable` looks up the environment.
pub(super) fn fill(template: &OsStr, variable: impl Fn(&str) -> Option<String>) -> Result<PathBuf> {
    let mut path = Vec::new();
    let mut bytes = template.as_bytes().iter();

    while let Some(&byte) = bytes.next() {
        if byte != b'%' {
            path.push(byte);
            continue;
        }

        let value = match bytes.next() {
            Some(b'%') => "%".to_owned(),
            Some(b'h') => rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .into_owned(),
            Some(b'p') => std::process::id().to_string(),
            Some(b'r') => first_set("%r", "rank", &RANK_VARIABLES, &variable)?,
            Some(b'j') => first_set("%j", "job", &JOB_VARIABLES, &variable)?,
            other => {
                let letter = other.map(|letter| letter.escape_ascii().to_string());
                let cause = format!(
                    "--output-template has no field %{}",
                    letter.unwrap_or_default()
                );
                return Err(Diagnostic::usage(cause).hint(
                    "the fields are %h (host), %p (process), %r (rank) and %j (job); %% is a %",
                ));
            }
        };

        // A value is a part of one name, and must lead to no other directory.
        if value.contains('/') || value.bytes().all(|byte| byte == b'.') {
            return Err(Diagnostic::usage(format!(
                "--output-template cannot put `{value}` into a file's name"
            )));
        }
        path.extend(value.as_bytes());
    }

    Ok(OsString::from_vec(path).into())
}

fn first_set(
    field: &str,
    meaning: &str,
    names: &[&str],
    variable: impl Fn(&str) -> Option<String>,
) -> Result<String> {
    names.iter().find_map(|name| variable(name)).ok_or_else(|| {
        Diagnostic::usage(format!(
            "--output-template cannot fill in {field}: no launcher has set a {meaning}"
        ))
        .hint(format!(
            "it is taken from the first that is set of {}",
            names.join(", ")
        ))
        .hint("start evstat under the launcher, as in mpirun -n 4 evstat …; %h and %p need none")
    })
}
