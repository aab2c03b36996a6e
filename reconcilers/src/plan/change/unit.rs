//! A change to one unit. Both sides are held, so that it can be reversed. The journal stores it.

use serde::{Deserialize, Serialize};

use crate::facts::{Installation, Scheduler};
use crate::names::UnitName;
use crate::plan::op::Op;

/// Installs, updates or removes one unit. At least one of its two sides is set.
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

    /// Whether this is what a crash has left of `whole`: it installs the same, and replaces only
    /// what `whole` found or wrote.
    pub(crate) fn is_rest_of(&self, whole: &Self) -> bool {
        let Some(to) = &self.to else { return false };
        let sides = || [&whole.from, &whole.to].into_iter().flatten();
        let is_known = |part: &_, text: &_| sides().any(|side| side.texts.get(part) == Some(text));
        let is_left = |from: &Installation| {
            from.scheduler == to.scheduler
                && from.texts.iter().all(|(part, text)| is_known(part, text))
        };
        self.to == whole.to && self.from.as_ref().is_none_or(is_left)
    }

    pub(crate) fn scheduler(&self) -> Scheduler {
        self.to.as_ref().or(self.from.as_ref()).expect("one side is set").scheduler
    }
}
