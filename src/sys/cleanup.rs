//! A guard that undoes a change however the process ends: by returning, by a panic or by a signal.
//!
//! Only SIGKILL escapes it. A run that changes nothing makes no guard, and installs no handlers for it.

use std::fs::File;
use std::sync::{Arc, Once};

use super::signals;
use super::undo_list::{self, Undo, UndoEntry};

/// Undoes one change when it is dropped, or when the process ends without dropping it.
///
/// Make the guard before the change, so that no signal can come between the two.
#[must_use]
pub struct Cleanup(&'static UndoEntry);

impl Cleanup {
    /// Arranges for `text` to be written to `file`, a control file of the kernel.
    ///
    /// If a signal or a panic ends the process, every counter is closed before the write. `file`
    /// stays open until the process ends, so many guards should share one.
    pub fn write_at_exit(file: impl Into<Arc<File>>, text: String) -> Self {
        let file = file.into();
        Self::new(Undo::Write { file, text })
    }

    pub(super) fn new(undo: Undo) -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            // This includes the SIGABRT with which a release build ends after a panic.
            signals::catch_fatal();

            // A panic's message must not go to the alternate screen, which is about to vanish.
            let print_message = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                undo_list::restore_terminal();
                print_message(panic);
            }));
        });

        Self(UndoEntry::add(undo))
    }

    /// Whether the change is still in effect. Job control undoes a terminal's early.
    pub(super) fn is_pending(&self) -> bool {
        self.0.is_pending()
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        self.0.run();
    }
}
