//! One change to one resource.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::address::Address;
use super::change::Change;
use super::op::Op;

/// A planned change to one resource, with its reason and what it depends on.
#[derive(Debug, Clone)]
pub struct Action {
    pub address: Address,
    pub change: Change,
    /// The actions that must succeed first.
    pub after: Vec<ActionId>,
    /// Why it is planned. Like `diff`, this is only shown to people: an apply obeys `change`.
    pub reason: String,
    pub diff: String,
}

impl Action {
    /// An action that depends on no other.
    pub fn new(address: Address, change: Change, reason: impl Into<String>, diff: String) -> Self {
        Self { address, change, after: Vec::new(), reason: reason.into(), diff }
    }

    /// Makes it depend on the `earlier` actions.
    pub fn after(mut self, earlier: impl IntoIterator<Item = ActionId>) -> Self {
        self.after.extend(earlier);
        self
    }

    /// Its address and operation, which identify it within a plan.
    pub fn id(&self) -> ActionId {
        ActionId { address: self.address.clone(), op: self.change.op() }
    }
}

/// Identifies an action. A plan has at most one action of each kind for a resource.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ActionId {
    pub address: Address,
    pub op: Op,
}

impl fmt::Display for ActionId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.address, self.op)
    }
}

impl TryFrom<String> for ActionId {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let (address, op) =
            text.rsplit_once(':').ok_or_else(|| format!("{text:?} is not an action id"))?;
        let op = serde_json::from_value(op.into()).map_err(|error| error.to_string())?;
        Ok(Self { address: address.parse()?, op })
    }
}

impl From<ActionId> for String {
    fn from(id: ActionId) -> Self {
        id.to_string()
    }
}
