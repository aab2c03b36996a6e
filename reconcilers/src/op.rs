//! The kinds of action, as plans name them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The operation of an action: the part of its id after the colon.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Create,
    Update,
    Move,
    Check,
    Review,
    Land,
    Close,
    Archive,
    Restore,
    Delete,
    Remove,
    Forget,
    Prune,
    Reap,
    Migrate,
    Start,
    Wake,
    Stop,
    Approve,
    Reject,
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
