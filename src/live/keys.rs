//! The keys of the live view, parsed from the bytes that the terminal sends.
//!
//! crossterm's event reader is not used: it would install a SIGWINCH handler and a poll loop of its own.

const ESCAPE: u8 = 0x1b;

/// What a key asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Quit,
    TogglePause,
    NextOrder,
    EditFilter,
    ClearFilter,
    Group(RowGrouping),
    ScrollLines(isize),
    ScrollPages(isize),
    /// Any other key.
    Redraw,
}

/// What the view has a row for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowGrouping {
    Merged,
    Pmu,
    Socket,
    /// A CPU, or a thread if tasks are counted.
    CpuOrThread,
}

/// What a key does while the filter is being typed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FilterEdit {
    /// One byte of a character in UTF-8.
    Insert(u8),
    Backspace,
    Accept,
}

/// Splits typed bytes into keys. An escape sequence is one key, so its letters are not read as others.
pub fn split(mut typed: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = match typed {
            [] => return None,
            // ECMA-48: a control sequence ends with a byte from `@` to `~`.
            [ESCAPE, b'[' | b'O', rest @ ..] => {
                match rest.iter().position(|byte| (b'@'..=b'~').contains(byte)) {
                    Some(last) => last + 3,
                    None => typed.len(),
                }
            }
            _ => 1,
        };
        typed.split_off(..length)
    })
}

/// The action that a key is bound to.
pub fn action(key: &[u8]) -> Action {
    match key {
        b"q" | b"Q" => Action::Quit,
        b" " => Action::TogglePause,
        b"o" | b"O" => Action::NextOrder,
        b"/" => Action::EditFilter,
        [ESCAPE] => Action::ClearFilter,
        b"m" | b"M" => Action::Group(RowGrouping::Merged),
        b"p" | b"P" => Action::Group(RowGrouping::Pmu),
        b"s" | b"S" => Action::Group(RowGrouping::Socket),
        b"c" | b"C" | b"t" | b"T" => Action::Group(RowGrouping::CpuOrThread),
        // Up and Down
        b"k" | [ESCAPE, _, b'A'] => Action::ScrollLines(-1),
        b"j" | [ESCAPE, _, b'B'] => Action::ScrollLines(1),
        // Home and End, as xterm, the Linux console and rxvt send them
        b"g" | [ESCAPE, _, b'H'] | b"\x1b[1~" | b"\x1b[7~" => Action::ScrollLines(isize::MIN),
        b"G" | [ESCAPE, _, b'F'] | b"\x1b[4~" | b"\x1b[8~" => Action::ScrollLines(isize::MAX),
        // Page Up and Page Down
        b"\x1b[5~" => Action::ScrollPages(-1),
        b"\x1b[6~" => Action::ScrollPages(1),
        _ => Action::Redraw,
    }
}

/// The edit that a key makes to the filter. A key that makes none keeps its [`action`].
pub fn filter_edit(key: &[u8]) -> Option<FilterEdit> {
    match *key {
        [b'\r' | b'\n'] => Some(FilterEdit::Accept),
        [0x7f | 0x08] => Some(FilterEdit::Backspace),
        [byte] if !byte.is_ascii_control() => Some(FilterEdit::Insert(byte)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_letters_of_an_escape_sequence_are_not_keys() {
        let actions: Vec<_> = split(b"\x1bOQ\x1b[B\x1b[5~q\x1b[1;").map(action).collect();

        let expected = [
            Action::Redraw,
            Action::ScrollLines(1),
            Action::ScrollPages(-1),
            Action::Quit,
            Action::Redraw,
        ];
        assert_eq!(actions, expected);
    }
}
