//! What is compared: a command or a recording, and where its runs came from.

use std::time::SystemTime;

use crate::stream::{Provenance, Subject};

/// One of the commands or recordings.
#[derive(Clone, Default)]
pub struct Contender {
    /// The command, the recording's path, or the name that the user gave it.
    pub name: String,
    /// How many of its runs are compared.
    pub runs: usize,
    /// Its runs were read from a recording.
    pub is_recording: bool,
    /// The name and the value of each parameter of `-L`.
    pub parameters: Vec<(String, String)>,
    /// The index of the typed command that it was made from.
    pub template: usize,
    /// What its first run counted.
    pub subject: Option<Subject>,
    /// When its first run began.
    pub started: Option<SystemTime>,
    /// Where its first run was made.
    pub provenance: Option<Provenance>,
}

impl Contender {
    /// The value of the parameter called `name`.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        let found = self.parameters.iter().find(|(own, _)| own == name);
        found.map(|(_, value)| &**value)
    }

    /// The value of the tag with this `key`.
    pub fn tag(&self, key: &str) -> Option<&str> {
        self.provenance.as_ref()?.tags.get(key).map(String::as_str)
    }
}

/// How reports refer to a contender: A, B, C and so on.
pub fn letter(contender: usize) -> String {
    match ('A'..='Z').nth(contender) {
        Some(letter) => letter.to_string(),
        None => format!("#{}", contender + 1),
    }
}
