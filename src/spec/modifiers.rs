//! The letters after an event or a group: `cycles:uk`, `{a,b}:W`.

use crate::syntax::{Parsed, fail};

pub const LETTERS: &str = "ukhIGHpPSDWebRX";
/// Those that evstat takes, for messages.
pub const MODIFIER_LIST: &str = "u k h I G H p P S D W e X";
const HIGHEST_PRECISION: u8 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Modifiers {
    pub user: bool,
    pub kernel: bool,
    pub hypervisor: bool,
    pub non_idle: bool,
    pub guest: bool,
    pub host: bool,
    pub precision: u8,
    pub highest_precision: bool,
    pub pinned: bool,
    pub exclusive: bool,
    pub weak: bool,
    pub keep_group: bool,
}

impl Modifiers {
    /// Adds `letters` to these modifiers; a group's letters add to those of each member.
    pub(super) fn add(mut self, letters: &str) -> Parsed<'_, Self> {
        for (at, letter) in letters.char_indices() {
            let culprit = &letters[at..at + letter.len_utf8()];
            if letter != 'p' && letters[..at].contains(letter) {
                return fail(culprit, format!("the modifier `{letter}` is given twice"));
            }
            match letter {
                'u' => self.user = true,
                'k' => self.kernel = true,
                'h' => self.hypervisor = true,
                'I' => self.non_idle = true,
                'G' => self.guest = true,
                'H' => self.host = true,
                'p' if self.precision < HIGHEST_PRECISION => self.precision += 1,
                'p' => return fail(culprit, "the highest precision is `ppp`"),
                'P' => self.highest_precision = true,
                'D' => self.pinned = true,
                'e' => self.exclusive = true,
                'W' => self.weak = true,
                'X' => self.keep_group = true,
                // Asks for the count to be read with each sample; a counting tool always reads it.
                'S' => {}
                'b' => {
                    return fail(
                        culprit,
                        "evstat does not count through BPF; without `b` the count is the same",
                    );
                }
                'R' => {
                    return fail(
                        culprit,
                        "a retirement latency (`R`) needs sampling; use `perf stat --record-tpebs`",
                    );
                }
                _ => {
                    return fail(
                        culprit,
                        format!("unknown modifier `{letter}`; there are {MODIFIER_LIST}"),
                    );
                }
            }
        }
        Ok(("", self))
    }
}

/// `label` with more modifiers, spelled as a spec would have them: `cs:u`, `cs:pu`, `msr/tsc/u`.
pub fn with_modifiers(label: &str, letters: &str) -> String {
    let own = label
        .rsplit_once(['/', ':'])
        .map(|(_, own)| own)
        .filter(|own| own.chars().all(|c| LETTERS.contains(c)));
    let added = String::from_iter(
        letters
            .chars()
            .filter(|&letter| !own.is_some_and(|own| own.contains(letter))),
    );
    if own.is_some() || added.is_empty() {
        format!("{label}{added}")
    } else {
        format!("{label}:{added}")
    }
}
