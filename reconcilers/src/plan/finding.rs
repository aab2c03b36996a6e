//! Something worth knowing that no action can change.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::address::Address;
use super::code::Code;
use crate::facts::Unknown;

/// A problem or a wait that the plan has no action for.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub address: Address,
    pub kind: Kind,
    /// A stable word for programs.
    pub code: Code,
    pub message: String,
    /// The next step.
    pub hint: String,
    /// When it will end by itself, if it is only a matter of time.
    pub due: Option<Timestamp>,
}

/// The answer to a question about a resource. A caller cannot take "unknown" for "no".
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub(crate) enum Answer<T> {
    /// It is so, with the evidence.
    Yes(T),
    /// It is not so, for this reason.
    No(Finding),
    /// A fact that it depends on could not be observed.
    Unknown(Finding),
}

impl<T> Answer<T> {
    /// For a decision that goes on only after a yes.
    pub fn required(self) -> Result<T, Finding> {
        match self {
            Self::Yes(evidence) => Ok(evidence),
            Self::No(finding) | Self::Unknown(finding) => Err(finding),
        }
    }

    /// For a decision that goes on after a yes or a no.
    pub fn known(self) -> Result<Option<T>, Finding> {
        match self {
            Self::Yes(evidence) => Ok(Some(evidence)),
            Self::No(_) => Ok(None),
            Self::Unknown(finding) => Err(finding),
        }
    }

    /// Whether it is known to be so.
    pub fn is_yes(&self) -> bool {
        matches!(self, Self::Yes(_))
    }

    /// Whether it is known not to be so.
    pub fn is_no(&self) -> bool {
        matches!(self, Self::No(_))
    }
}

impl<T> From<Result<T, Finding>> for Answer<T> {
    fn from(outcome: Result<T, Finding>) -> Self {
        match outcome {
            Ok(evidence) => Self::Yes(evidence),
            Err(finding) if finding.kind == Kind::Unknown => Self::Unknown(finding),
            Err(finding) => Self::No(finding),
        }
    }
}

/// The kinds of finding.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A source could not be read.
    Unknown,
    /// A declared goal cannot be reached until someone acts.
    Blocked,
    /// Something is broken.
    Unhealthy,
    /// An open workspace is not declared.
    Unmanaged,
    /// Normal progress; the only kind that is not drift.
    Waiting,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl Finding {
    /// A finding that time alone will not end.
    pub fn new(
        address: Address,
        kind: Kind,
        code: Code,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self { address, kind, code, message: message.into(), hint: hint.into(), due: None }
    }

    /// The same finding, which ends by itself after `pause`.
    pub(crate) fn until(self, since: Timestamp, pause: SignedDuration) -> Self {
        Self { due: since.checked_add(pause).ok(), ..self }
    }

    /// The finding that stops an undo from overwriting something that was done since.
    pub(crate) fn newer_work(
        address: Address,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self::new(address, Kind::Blocked, Code::NewerWork, message, hint)
    }

    /// Whether it may hide the actions of any resource, as it does if a source of facts cannot be
    /// read.
    pub fn concerns_all(&self) -> bool {
        let is_single =
            matches!(self.address, Address::Workspace(_) | Address::Agent(_) | Address::Unit(_));
        !is_single && (self.kind == Kind::Unknown || self.code == Code::Moved)
    }

    /// The finding that `what` could not be observed.
    pub fn unknown(address: Address, what: &str, Unknown(cause): &Unknown) -> Self {
        let message = format!("{what} is unknown: {cause}");
        Self::new(
            address,
            Kind::Unknown,
            Code::Unreadable,
            message,
            "mend the cause and plan again; what depends on it waits",
        )
    }
}
