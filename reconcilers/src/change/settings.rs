//! Changes to the policy and to other programs' settings. Each holds both sides, so that it can be
//! reversed. The journal stores them: a new field needs a default.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::address::ConfigFile;
use crate::facts::{HookEntry, Installation, Scheduler};
use crate::manifest::Host;
use crate::names::UnitName;
use crate::op::Op;
use crate::policy::Policy;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordPolicy {
    pub from: Option<Policy>,
    /// None only when the first recording is undone.
    pub to: Option<Policy>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SetHooks {
    pub host: Host,
    pub edits: Vec<HooksEdit>,
}

impl SetHooks {
    pub(crate) fn op(&self) -> Op {
        if self.edits.iter().all(|edit| edit.to.is_empty()) {
            Op::Remove
        } else if self.edits.iter().all(|edit| edit.from.is_empty()) {
            Op::Create
        } else {
            Op::Update
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HooksEdit {
    pub file: PathBuf,
    pub from: Vec<HookEntry>,
    pub to: Vec<HookEntry>,
}

impl HooksEdit {
    /// A file that has been written may still have to be forgotten.
    pub(super) fn is_rest_of(&self, whole: &Self) -> bool {
        (&self.file, &self.to) == (&whole.file, &whole.to)
            && (self.from == whole.from || self.from == self.to)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Configure {
    pub file: ConfigFile,
    pub edits: Vec<KeyEdit>,
}

/// Null stands for a key that is not there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyEdit {
    pub key: Vec<String>,
    pub from: Value,
    pub to: Value,
}

impl KeyEdit {
    /// Says which key is in the way, if one that should hold keys holds something else.
    pub fn make(&self, document: &mut Value) -> Result<(), String> {
        let (last, tables) = self.key.split_last().expect("a key has a name");
        let mut table = document;
        for name in tables {
            table = &mut table[name];
            if !table.is_object() && !table.is_null() {
                return Err(format!("`{name}` is not a JSON object"));
            }
        }
        match &self.to {
            Value::Null => drop(table.as_object_mut().map(|table| table.shift_remove(last))),
            to => table[last] = to.clone(),
        }
        Ok(())
    }
}

/// At least one side is set.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChangeUnit {
    pub name: UnitName,
    pub from: Option<Installation>,
    pub to: Option<Installation>,
}

impl ChangeUnit {
    pub(crate) fn op(&self) -> Op {
        match (&self.from, &self.to) {
            (None, _) => Op::Create,
            (_, None) => Op::Remove,
            _ => Op::Update,
        }
    }

    pub(crate) fn scheduler(&self) -> Scheduler {
        self.to.as_ref().or(self.from.as_ref()).expect("one side is set").scheduler
    }
}
