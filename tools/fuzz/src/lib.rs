//! The made-up machine on which the targets resolve events.

#[path = "../../tests/program/support/machine.rs"]
pub mod machine;

use std::sync::LazyLock;

use evstat::fuzzing::Site;
use machine::FakeMachine;

/// Its folder stays in `$TMPDIR`, because libFuzzer never returns from `main`.
pub static SEED: LazyLock<Site> = LazyLock::new(|| {
    let FakeMachine { root, cpuid } =
        FakeMachine::described(include_str!("../../tests/machines/seed.txt"));
    Site {
        root: root.keep(),
        cpuid,
    }
});
