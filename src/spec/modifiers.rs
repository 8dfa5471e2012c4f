//! The letters after an event or a group: `cycles:uk`, `{a,b}:W`.

use crate::syntax::{Parsed, fail};

/// Every modifier that perf has. They tell `cycles:u` from the tracepoint `sched:sched_switch`.
pub const MODIFIER_LETTERS: &str = "ukhIGHpPSDWebRX";
/// The modifiers that evstat takes, for messages.
pub const MODIFIER_LIST: &str = "u k h I G H p P S D W e X";
/// `precise_ip` has two bits.
pub const MAX_PRECISION: u8 = 3;

/// The modifiers of an event or a group, as perf-list(1) describes them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Modifiers {
    /// `u`
    pub user: bool,
    /// `k`
    pub kernel: bool,
    /// `h`
    pub hypervisor: bool,
    /// `I`
    pub non_idle: bool,
    /// `G`
    pub guest: bool,
    /// `H`
    pub host: bool,
    /// The number of `p`s.
    pub precision: u8,
    /// `P`
    pub highest_precision: bool,
    /// `D`
    pub pinned: bool,
    /// `e`
    pub exclusive: bool,
    /// `W`: the group may be split if it does not fit the counters.
    pub weak: bool,
    /// `X`: the group stays exactly as typed.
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
                'p' if self.precision < MAX_PRECISION => self.precision += 1,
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
