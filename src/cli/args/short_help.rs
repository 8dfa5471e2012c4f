//! What `evstat -h` shows, which must fit a screen.

use clap::Command;

/// The options that it describes.
const COMMON_OPTIONS: [&str; 17] = [
    "event",
    "metrics",
    "diagnose",
    "all-cpus",
    "pid",
    "for-each-cgroup",
    "per-socket",
    "per-thread",
    "per-comm",
    "rate",
    "interval-print",
    "repeat",
    "field-separator",
    "format",
    "output",
    "html",
    "live",
];

/// Describes only the common options. The others are still named, as scripts search perf's `-h` to
/// learn whether it has an option.
pub fn shorten_help(command: Command) -> Command {
    let mut others = String::from("More options, which --help describes:\n");

    let command = command.mut_args(|option| {
        let name = option.get_long().unwrap_or_default();
        if COMMON_OPTIONS.contains(&name) {
            return option.help_heading(None);
        }

        if !name.is_empty() && !option.is_hide_set() {
            others += &format!("--{name} ");
        }
        option.hide_short_help(true)
    });

    command.after_help(others)
}
