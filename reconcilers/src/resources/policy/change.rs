//! A change to the recorded policy. Both sides are held, so that it can be reversed. The journal stores it.

use serde::{Deserialize, Serialize};

use crate::manifest::policy::Policy;

/// Replaces the recorded policy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordPolicy {
    pub from: Option<Policy>,
    /// None only when the first recording is undone.
    pub to: Option<Policy>,
}
