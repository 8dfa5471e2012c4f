//! What the keys of the live view ask for.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Quit,
    Pause,
    Sort,
    Group(Grouping),
    Lines(isize),
    Pages(isize),
    /// Any other key.
    Redraw,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grouping {
    Merged,
    Pmu,
    Socket,
    /// Or thread, where tasks are watched.
    Cpu,
}

const ESCAPE: u8 = 0x1b;

pub fn actions(mut typed: &[u8]) -> impl Iterator<Item = Action> {
    std::iter::from_fn(move || {
        let length = match typed {
            [] => return None,
            // A sequence is taken whole, so that its letters are not read as keys.
            [ESCAPE, b'[' | b'O', rest @ ..] => rest
                .iter()
                .position(|byte| (b'@'..=b'~').contains(byte))
                .map_or(typed.len(), |last| last + 3),
            _ => 1,
        };
        typed.split_off(..length).map(action)
    })
}

fn action(key: &[u8]) -> Action {
    match key {
        [b'q' | b'Q'] => Action::Quit,
        [b' '] => Action::Pause,
        [b'o' | b'O'] => Action::Sort,
        [b'm' | b'M'] => Action::Group(Grouping::Merged),
        [b'p' | b'P'] => Action::Group(Grouping::Pmu),
        [b's' | b'S'] => Action::Group(Grouping::Socket),
        [b'c' | b'C' | b't' | b'T'] => Action::Group(Grouping::Cpu),
        [b'k'] | [ESCAPE, _, b'A'] => Action::Lines(-1),
        [b'j'] | [ESCAPE, _, b'B'] => Action::Lines(1),
        [b'g'] | [ESCAPE, _, b'H'] | [ESCAPE, _, b'1' | b'7', b'~'] => Action::Lines(isize::MIN),
        [b'G'] | [ESCAPE, _, b'F'] | [ESCAPE, _, b'4' | b'8', b'~'] => Action::Lines(isize::MAX),
        [ESCAPE, _, b'5', b'~'] => Action::Pages(-1),
        [ESCAPE, _, b'6', b'~'] => Action::Pages(1),
        _ => Action::Redraw,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_letters_of_a_sequence_are_no_keys() {
        let wanted = [
            Action::Redraw,
            Action::Lines(1),
            Action::Pages(-1),
            Action::Quit,
            Action::Redraw,
        ];
        assert_eq!(
            Vec::from_iter(actions(b"\x1bOQ\x1b[B\x1b[5~q\x1b[1;")),
            wanted
        );
    }
}
