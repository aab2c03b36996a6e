//! Changing one unit, taking that back, and verifying it.

use super::current::InstalledUnit;
use crate::facts::{Installation, Texts};
use crate::plan::Decision;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Change, ChangeUnit};
use crate::plan::finding::Finding;
use crate::plan::verify::{Verified, VerifyError, require};
use crate::plan::world::World;
use crate::text::unified_diff;

impl InstalledUnit<'_> {
    pub(super) fn change_to(&self, to: Option<Installation>, reason: &str) -> Action {
        let from = (self.seen.is_some() || to.is_none()).then(|| self.as_it_stands());
        let diff = unified_diff(
            &shown(self.seen.map(|seen| &seen.texts)),
            &shown(to.as_ref().map(|to| &to.texts)),
        );
        let change = Change::Unit(Box::new(ChangeUnit { name: self.name.clone(), from, to }));
        Action::new(Address::Unit(self.name.clone()), change, reason, diff)
    }

    /// The recorded texts, overridden by those that the scheduler has now. An undo then restores
    /// the edits that a person made, and also a file that had gone missing.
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
    let unit = InstalledUnit::of(world, &made.name, made.scheduler())?;
    if unit.is(made.from.as_ref()) {
        // An undo that was cut short may have written it, and not yet started it.
        let is_unstarted = !unit.is(made.to.as_ref()) && matches!(unit.ailment(), Ok(Some(_)));
        return Ok(is_unstarted.then(|| unit.change_to(made.from.clone(), reason)));
    }
    // An interrupted apply leaves the unit missing or partly written, and that can be undone. Any
    // other difference is a later change, which must not be overwritten.
    if unit.seen.is_some() && Some(unit.as_it_stands()) != made.to {
        let message = "it has changed since";
        let hint = "edit the manifest and apply that";
        return Err(Finding::newer_work(Address::Unit(made.name.clone()), message, hint));
    }
    Ok(Some(unit.change_to(made.from.clone(), reason)))
}

pub(crate) fn verify(world: &World, made: &ChangeUnit) -> Verified {
    let unit = InstalledUnit::of(world, &made.name, made.scheduler())?;
    let differs = format!("{} does not hold what was planned", unit.scheduler);
    require(unit.is(made.to.as_ref()), differs)?;
    unit.ailment()?.map_or(Ok(()), |ailment| Err(VerifyError(ailment.into())))
}
