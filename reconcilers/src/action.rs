//! One change to one resource.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::address::Address;
use crate::app::Align;
use crate::config::Configure;
use crate::hooks::SetHooks;
use crate::mailbox::{Reap, Repair};
use crate::policy::RecordPolicy;
use crate::retention::{Evict, Prune, RestoreBodies};
use crate::store::{Migrate, RefreshSummary};
use crate::trash::EmptyTrash;
use crate::unit::ChangeUnit;
use crate::workspace::{Archive, Check, Create, Delete, Land, Restore, Update};

#[derive(Debug, Clone)]
pub struct Action {
    pub address: Address,
    pub change: Change,
    /// The actions that must succeed first.
    pub after: Vec<ActionId>,
    /// For people only, like `diff`: apply obeys `change`.
    pub reason: String,
    pub diff: String,
}

/// What an action does, with the facts that it rests on. An approval covers exactly the fields that
/// are serialised; the others are details that apply takes from its own fresh plan.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Change {
    RecordPolicy(Box<RecordPolicy>),
    SetHooks(SetHooks),
    Align(Align),
    Configure(Configure),
    Create(Box<Create>),
    Update(Update),
    Check(Check),
    Land(Land),
    Archive(Archive),
    Restore(Restore),
    Delete(Delete),
    EmptyTrash(EmptyTrash),
    Unit(Box<ChangeUnit>),
    Prune(Box<Prune>),
    RestoreBodies(RestoreBodies),
    Evict(Evict),
    Reap(Reap),
    Repair(Repair),
    Migrate(Migrate),
    RefreshSummary(RefreshSummary),
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Create,
    Update,
    Check,
    Land,
    Archive,
    Restore,
    Delete,
    Remove,
    Prune,
    Reap,
    Migrate,
}

impl Change {
    pub fn op(&self) -> Op {
        match self {
            Self::RecordPolicy(record) if record.from.is_none() => Op::Create,
            Self::Create(_) => Op::Create,
            Self::RecordPolicy(_) | Self::Update(_) => Op::Update,
            Self::SetHooks(set) => set.op(),
            Self::Align(_) | Self::Configure(_) => Op::Update,
            Self::Check(_) => Op::Check,
            Self::Land(_) => Op::Land,
            Self::Archive(_) => Op::Archive,
            Self::Restore(_) => Op::Restore,
            Self::Delete(_) => Op::Delete,
            Self::EmptyTrash(_) => Op::Remove,
            Self::Unit(change) => change.op(),
            Self::Prune(_) => Op::Prune,
            Self::RestoreBodies(_) => Op::Restore,
            Self::Evict(_) => Op::Remove,
            Self::Reap(_) => Op::Reap,
            Self::Repair(_) | Self::RefreshSummary(_) => Op::Update,
            Self::Migrate(_) => Op::Migrate,
        }
    }

    /// Whether only a person at a terminal can approve it.
    pub fn is_destructive(&self) -> bool {
        match self {
            Self::Prune(prune) => !prune.archive,
            _ => matches!(
                self,
                Self::Delete(_) | Self::EmptyTrash(_) | Self::Evict(_) | Self::Reap(_)
            ),
        }
    }

    /// What an approval of this change covers.
    pub fn payload(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("changes are plain data with UTF-8 paths")
    }
}

impl Action {
    pub fn new(address: Address, change: Change, reason: impl Into<String>, diff: String) -> Self {
        Self { address, change, after: Vec::new(), reason: reason.into(), diff }
    }

    pub fn after(mut self, earlier: impl IntoIterator<Item = ActionId>) -> Self {
        self.after.extend(earlier);
        self
    }

    pub fn id(&self) -> ActionId {
        ActionId { address: self.address.clone(), op: self.change.op() }
    }
}

/// A plan has at most one action of each kind for a resource.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ActionId {
    pub address: Address,
    pub op: Op,
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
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
