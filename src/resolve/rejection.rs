//! Why a spec did not resolve, in a form that is cheap to make.
//!
//! The search tries many PMUs and expects most to fail. Only the rejection that it ends with is
//! turned into a message, by `errors`.

use std::rc::Rc;

use crate::diag::Diagnostic;
use crate::machine::Pmu;

/// The result of one attempt to resolve a spec, or a part of one.
pub(super) type Attempt<'a, T> = Result<T, Rejection<'a>>;

/// A part of a spec, and what is wrong with it.
pub(super) struct Rejection<'a> {
    /// A slice of the spec's text.
    pub culprit: &'a str,
    pub cause: RejectionCause,
}

/// What is wrong with a part of a spec.
pub(super) enum RejectionCause {
    /// This PMU has no field or event of the culprit's name.
    UnknownTerm(Rc<Pmu>),
    UnknownEvent,
    UnknownPmu,
    /// It holds the error, if tracefs could not be read.
    UnknownTracepoint(Option<Diagnostic>),
    /// Anything else, with its message.
    Invalid(Diagnostic),
}

impl<'a> Rejection<'a> {
    pub fn new(culprit: &'a str, cause: RejectionCause) -> Self {
        Self { culprit, cause }
    }

    pub fn invalid(culprit: &'a str, message: String) -> Self {
        Self::new(culprit, RejectionCause::Invalid(Diagnostic::new(message)))
    }

    /// A function for `map_err` that puts an error at `culprit`.
    pub fn at(culprit: &'a str) -> impl Fn(Diagnostic) -> Self {
        move |error| Self::new(culprit, RejectionCause::Invalid(error))
    }

    /// Whether the PMU does not know the name at all. Any other rejection says more.
    pub fn is_unknown_term(&self) -> bool {
        matches!(self.cause, RejectionCause::UnknownTerm(_))
    }
}
