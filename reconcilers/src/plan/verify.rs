//! The result of verifying an action.

use super::Plan;
use super::action::Action;
use super::finding::Finding;
use crate::facts::Unknown;

/// The part of an action's effect that a fresh observation does not show.
pub(crate) struct VerifyError(pub String);

pub(crate) type Verified = Result<(), VerifyError>;

impl From<Finding> for VerifyError {
    fn from(finding: Finding) -> Self {
        Self(finding.message)
    }
}

impl From<Unknown> for VerifyError {
    fn from(Unknown(cause): Unknown) -> Self {
        Self(cause)
    }
}

pub(crate) fn require(holds: bool, otherwise: impl Into<String>) -> Verified {
    if holds { Ok(()) } else { Err(VerifyError(otherwise.into())) }
}

pub(crate) fn is_settled(plan: &Plan, action: &Action) -> Verified {
    require(plan.action(&action.id()).is_none(), "it is planned again")
}
