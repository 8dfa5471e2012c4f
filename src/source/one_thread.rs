//! Sources that count one running thread and are read on demand, with no event loop around them.
//!
//! The library counts its caller in this way, and `--regions` each thread that makes a mark.

use std::time::Duration;

use self_cell::self_cell;

use super::list::SourceList;
use super::{EnableRequest, PlainRead, ReadReason, ReadRequest, RunContext};
use crate::diag::Result;
use crate::stream::{Manifest, Note, Reading};

/// A value that holds all that sources borrow. The target of its plan is one thread.
pub trait ContextOwner {
    /// The context, borrowed from this value.
    fn context(&self) -> RunContext<'_>;
}

self_cell!(
    struct OwnedSources<'a> {
        owner: Box<dyn ContextOwner + 'a>,
        #[not_covariant]
        dependent: SourceList,
    }
);

/// The open sources of one thread, with the plan that they borrow. Dropping it closes them.
pub struct ThreadSources<'a>(OwnedSources<'a>);

impl<'a> ThreadSources<'a> {
    /// Opens the plan of `owner`. If `enabled`, counting starts at once.
    pub fn open(owner: impl ContextOwner + 'a, enabled: bool) -> Result<Self> {
        let sources = OwnedSources::try_new(Box::new(owner), |owner| {
            SourceList::open_without_loop(owner.context(), enabled).map(|mut sources| {
                sources.start();
                sources
            })
        })?;
        Ok(Self(sources))
    }

    /// The events and the slots, which never change.
    pub fn manifest(&self) -> &Manifest {
        self.0
            .with_dependent(|_, sources| sources.state.table.manifest())
    }

    /// Reads every slot. `time_enabled` is for how long counting has been enabled.
    pub fn read(&mut self, time_enabled: Duration) -> &[Reading] {
        self.0.with_dependent_mut(|_, sources| {
            sources.read(&ReadRequest {
                reason: ReadReason::Slice,
                since_last_read: Duration::ZERO,
                time_enabled,
            });
            &sources.state.table.snapshot().readings[..]
        })
    }

    /// A quicker way to read every slot, if there is one. Its totals start elsewhere than those of
    /// [`Self::read`], so a caller must keep to one of the two.
    pub fn plain_reads(&self) -> Option<Vec<PlainRead>> {
        self.0.with_dependent(|_, sources| sources.plain_reads())
    }

    /// Enables or disables all events, or those of one name.
    pub fn set_enabled(&mut self, request: &EnableRequest) {
        self.0
            .with_dependent_mut(|_, sources| sources.set_enabled(request));
    }

    /// Takes the notes that have come up.
    pub fn take_notes(&mut self) -> Vec<Note> {
        self.0
            .with_dependent_mut(|_, sources| sources.state.notes.take_if(|_| true).collect())
    }
}
