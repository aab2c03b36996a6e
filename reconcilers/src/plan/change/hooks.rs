//! A change to a host's hooks. Both sides are held, so that it can be reversed. The journal stores it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::facts::HookEntry;
use crate::manifest::HookHost;
use crate::plan::op::Op;

/// Changes this project's hook entries for one host.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SetHooks {
    pub host: HookHost,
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

/// This project's entries in one settings file, before and after.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HooksEdit {
    pub file: PathBuf,
    pub from: Vec<HookEntry>,
    pub to: Vec<HookEntry>,
}

impl HooksEdit {
    /// Whether this is what remains of `whole` after a crash. The file may be written already,
    /// while hiveform's list of written files is not yet updated.
    pub(crate) fn is_rest_of(&self, whole: &Self) -> bool {
        (&self.file, &self.to) == (&whole.file, &whole.to)
            && (self.from == whole.from || self.from == self.to)
    }
}
