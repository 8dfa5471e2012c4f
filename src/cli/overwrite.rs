//! Keeps a slip on the command line from overwriting a program.

use std::io::Read;
use std::path::Path;

use super::habits::usage;
use super::options::Printing;
use crate::diag::Result;

/// In `evstat -o ./app` the program has become the name of the output, and nothing is left to run.
pub fn spare_programs(printing: &Printing) -> Result<()> {
    for (option, path) in [("-o", &printing.output), ("--html", &printing.html)] {
        if let Some(program) = path.as_deref().filter(|path| is_program(path)) {
            let program = program.display();
            return Err(
                usage(format!("{option} would overwrite the program {program}")).hint(format!(
                    "{option} takes the name of a file to write: {option} FILE -- {program}"
                )),
            );
        }
    }
    Ok(())
}

fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    // Reading a pipe would take what is in it, or wait.
    path.is_file()
        && std::fs::File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
        && (start.starts_with(b"\x7fELF") || start.starts_with(b"#!"))
}
