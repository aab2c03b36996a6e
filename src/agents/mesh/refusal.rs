//! Why a verb did not do its work, for a program to act on.

use std::fmt;
use std::io::{self, ErrorKind};

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::adapters::anti_hall::{Archived, Busy};
use crate::sys::error::hint;

/// The `reason` in the JSON of a verb that failed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Usage,
    UsePlan,
    NoProject,
    ProjectContextMismatch,
    StoreUnavailable,
    LockBusy,
    Refused,
    PrimarySeatConflict,
    LivePrimaryConflict,
    OwnershipMismatch,
    CallerNotRegistered,
    UnregisteredWorkspace,
    ChildLabelId,
    Archived,
    UnregisteredRecipient,
    BadMessage,
    PrimaryCheckout,
    NotOwnWorkspace,
    ChildCannotSpawn,
    Ambiguous,
    Blocked,
    NoHead,
    Uncommitted,
    GateHasCheck,
    WindowFlagsUnsupportedOnAckingVerb,
    MissingReceipt,
    UnknownReceipt,
    ReceiptOwnerMismatch,
    ReceiptExpired,
    BadSeq,
    BadLast,
    BadSince,
    FilterRequiresPeek,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl Reason {
    pub fn refuse(self, cause: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
        self.refuse_with(cause, hint, json!({}))
    }

    /// `details` is an object of further keys for the answer.
    pub fn refuse_with(
        self,
        cause: impl Into<String>,
        hint: impl Into<String>,
        details: Value,
    ) -> anyhow::Error {
        Failure::new(self, cause.into(), Some(hint.into()), details).into()
    }

    pub fn is(self, error: &anyhow::Error) -> bool {
        error.downcast_ref::<Failure>().is_some_and(|failure| failure.reason == self)
            || (self == Self::Archived && error.is::<Archived>())
    }
}

/// The JSON of a verb that failed.
#[derive(Debug, Clone, Serialize)]
pub struct Failure {
    ok: bool,
    pub reason: Reason,
    pub error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(flatten)]
    details: Map<String, Value>,
}

impl Failure {
    fn new(reason: Reason, error: String, hint: Option<String>, details: Value) -> Self {
        Self {
            ok: false,
            reason,
            error,
            hint,
            details: details.as_object().cloned().unwrap_or_default(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.error)
    }
}

impl std::error::Error for Failure {}

/// Any error that is not a refusal is reported as a file or database that could not be used.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        if let Some(failure) = error.downcast_ref::<Self>() {
            return failure.clone();
        }
        let (reason, details) = if error.is::<Busy>() {
            (Reason::LockBusy, json!({"lockBusy": true}))
        } else if error.is::<Archived>() {
            (Reason::Archived, json!({}))
        } else if crate::sys::error::ErrorKind::of(&error) != crate::sys::error::ErrorKind::Failed {
            (Reason::Refused, json!({}))
        } else {
            let details = json!({
                "known": false, "storeUnavailable": true, "storeUnavailableReason": errno(&error),
            });
            (Reason::StoreUnavailable, details)
        };
        Self::new(reason, format!("{error:#}"), hint(&error).map(str::to_owned), details)
    }
}

fn errno(error: &anyhow::Error) -> Option<&'static str> {
    match error.downcast_ref::<io::Error>()?.kind() {
        ErrorKind::PermissionDenied => Some("EACCES"),
        ErrorKind::NotADirectory => Some("ENOTDIR"),
        ErrorKind::IsADirectory => Some("EISDIR"),
        ErrorKind::StorageFull => Some("ENOSPC"),
        ErrorKind::ReadOnlyFilesystem => Some("EROFS"),
        _ => None,
    }
}
