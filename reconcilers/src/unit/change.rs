//! One change to one unit, with its inverse and its proof.

use serde::{Deserialize, Serialize};

use super::Standing;
use crate::action::{Action, Change, Op};
use crate::address::Address;
use crate::facts::{Installation, Scheduler, Texts};
use crate::finding::Kind;
use crate::names::UnitName;
use crate::text::unified_diff;
use crate::undo::Inverse;
use crate::workspace::Decision;
use crate::world::World;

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

    pub(crate) fn inverse(&self) -> Inverse {
        match &self.from {
            Some(from) if from.texts.is_empty() || self.from == self.to => {
                Inverse::None("whether it was running is not put back".into())
            }
            _ => Inverse::Unit(Box::new(self.clone())),
        }
    }

    fn scheduler(&self) -> Scheduler {
        self.to.as_ref().or(self.from.as_ref()).expect("one side is set").scheduler
    }
}

impl Standing<'_> {
    pub(super) fn change_to(&self, to: Option<Installation>, reason: &str) -> Action {
        let from = (self.seen.is_some() || to.is_none()).then(|| self.as_it_stands());
        let diff = unified_diff(
            &shown(self.seen.map(|seen| &seen.texts)),
            &shown(to.as_ref().map(|to| &to.texts)),
        );
        let change = Change::Unit(Box::new(ChangeUnit { name: self.name.clone(), from, to }));
        Action::new(Address::Unit(self.name.clone()), change, reason, diff)
    }

    /// With its edits, so that an undo brings those back, and without its gaps.
    fn as_it_stands(&self) -> Installation {
        let mut installation = self.recorded.cloned().unwrap_or_else(|| Installation {
            scheduler: self.scheduler,
            texts: Texts::new(),
            hiveform: None,
            environment: Default::default(),
        });
        installation.texts.extend(self.seen.into_iter().flat_map(|seen| seen.texts.clone()));
        installation
    }

    fn is(&self, installation: Option<&Installation>) -> bool {
        let held = self.seen.map(|seen| (self.scheduler, &seen.texts));
        held == installation.map(|wanted| (wanted.scheduler, &wanted.texts))
    }
}

fn shown(texts: Option<&Texts>) -> String {
    let texts = texts.into_iter().flatten();
    texts.map(|(part, text)| format!("({part})\n{}\n", text.trim_end_matches('\n'))).collect()
}

pub(crate) fn undo(world: &World, made: &ChangeUnit, reason: &str) -> Decision {
    let standing = Standing::of(world, &made.name, made.scheduler())?;
    if standing.is(made.from.as_ref()) {
        return Ok(None);
    }
    // An apply that was cut short leaves the unit missing, or part of what it recorded.
    if standing.seen.is_some() && Some(standing.as_it_stands()) != made.to {
        let (message, hint) = ("it has changed since", "edit the manifest and apply that");
        return Err(standing.finding(Kind::Blocked, "newer_work", message.into(), hint.into()));
    }
    Ok(Some(standing.change_to(made.from.clone(), reason)))
}

pub(crate) fn verify(world: &World, made: &ChangeUnit) -> Result<(), String> {
    let standing =
        Standing::of(world, &made.name, made.scheduler()).map_err(|finding| finding.message)?;
    if !standing.is(made.to.as_ref()) {
        return Err(format!("{} does not hold what was planned", standing.scheduler));
    }
    let ailment = standing.ailment().map_err(|finding| finding.message)?;
    ailment.map_or(Ok(()), |ailment| Err(ailment.into()))
}
