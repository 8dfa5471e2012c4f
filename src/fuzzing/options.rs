//! The command line: perf's way of scanning options, and the values that have a syntax.
//!
//! Options are parsed and checked, but never acted on: they name files and commands.

use std::ffi::OsString;
use std::hint::black_box;
use std::os::unix::ffi::OsStringExt;

use crate::cli::args::{self, CompareArgs, Operands, StatArgs};
use crate::cli::environment::Environment;
use crate::cpus::CpuSet;

/// Each line as one word: of `compare` if that is the first, and else of `stat`.
pub fn command_line(bytes: &[u8]) {
    let lines = bytes.split(|&byte| byte == b'\n' || byte == 0);
    let words: Vec<_> = lines.map(|line| OsString::from_vec(line.into())).collect();

    for word in &words {
        cpu_list(&word.to_string_lossy());
    }

    let result = match &words[..] {
        [first, rest @ ..] if first == "compare" => compare(rest),
        _ => stat(&words),
    };
    black_box(result.err().map(|error| format!("{error:#}")));
}

fn cpu_list(text: &str) {
    if let Ok(cpus) = text.parse::<CpuSet>() {
        let printed = cpus.to_string();
        assert!(printed.parse::<CpuSet>().is_ok_and(|again| again == cpus));
    }
}

fn stat(words: &[OsString]) -> anyhow::Result<()> {
    let mut args: StatArgs = args::parse(words, Operands::Command)?;

    args.output.fill_template(&Environment::read())?;
    args.output.tags(true)?;
    Ok(args.check()?)
}

fn compare(words: &[OsString]) -> anyhow::Result<()> {
    let args: CompareArgs = args::parse(words, Operands::Separate)?;
    args.check()?;

    if let [.., values, script] = words {
        crate::compare_runner::fuzzing::parameter(values, script)?;
    }
    black_box(args.runner_config()?);
    Ok(())
}
