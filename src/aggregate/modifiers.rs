//! The modifiers in a row's name, for matching it with a name that a user types.
//!
//! Names match in any letter case, but modifiers do not: `:h` is the hypervisor and `:H` the host.

use crate::spec::parse_event;

/// `name` without its modifiers, and those: `("cycles", "uH")` for `cycles:uH`.
pub fn split_modifiers(name: &str) -> (&str, &str) {
    if name.contains([':', '/'])
        && let Ok(spec) = parse_event(name)
    {
        return (spec.text_without_modifiers(), spec.modifier_text);
    }
    (name, "")
}

/// Whether `typed` has the modifiers of `name`, or none.
pub fn modifiers_agree(typed: &str, name: &str) -> bool {
    let (_, wanted) = split_modifiers(typed);
    wanted.is_empty() || wanted == split_modifiers(name).1
}
