//! The fuzzer's entry point for parameters and the words of commands.

use std::ffi::OsStr;
use std::hint::black_box;
use std::os::unix::ffi::OsStrExt;

use super::parameters::{Assignment, Parameter};
use super::shell_words;
use crate::diag::Result;

/// Fills `script` as for `-L n VALUES`, and checks that a value stays one word in any quotes.
pub fn parameter(values: &OsStr, script: &OsStr) -> Result<()> {
    let parameters = [Parameter::new("n".as_ref(), values)?];

    for assignment in Assignment::all(&parameters, 1)? {
        let value = assignment.fill_word("{n}".as_ref());
        let quoted = assignment.fill_script(r#"{n} '{n}' "{n}""#.as_ref())?;
        let words = shlex::bytes::split(quoted.as_bytes());
        assert_eq!(words, Some(vec![value.as_bytes().to_vec(); 3]));

        black_box(assignment.fill_script(script)?);
    }

    // A wildcard would be matched against this machine's files.
    if !script.as_bytes().iter().any(|byte| b"*?[".contains(byte)) {
        black_box(shell_words::split(script, false)?);
    }
    Ok(())
}
