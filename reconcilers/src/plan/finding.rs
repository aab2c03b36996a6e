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
