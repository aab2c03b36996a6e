//! Turns the world into facts. Nothing here writes.

mod costly;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use reconcilers::app::in_charge;
use reconcilers::desired::Desired;
use reconcilers::facts::{Costly, Facts, Repository, Unknown};
use reconcilers::workspace::{Surveyed, survey};

use crate::error::{fact, refuse};
use crate::git;
use crate::provider::devswarm::database;
use crate::site::Site;
use crate::sys::files::real_path;
use crate::sys::parallel::join;

/// The facts that every plan needs. Without git there is no project, so only that is an error.
pub fn cheap_facts(site: &Site) -> Result<Facts> {
    let stored = || {
        let state = &site.state;
        (
            fact(database::read(&site.home, &site.project)),
            fact(site.store.members()),
            fact(state.ledger()),
            fact(state.trash()),
            fact(state.policy_with_mandate()),
        )
    };
    let (repository, (app, members, ledger, trash, policy)) =
        join(|| git::repository::observe(&site.project), stored);
    Ok(Facts {
        now: Timestamp::now(),
        repository: repository?,
        worktree_root: PathBuf::new(),
        app,
        members,
        ledger,
        trash,
        units: fact(site.state.units()),
        policy,
        hooks: fact(site.state.hooks()),
        fallback_policy: site.fallback_policy(),
        anti_hall: site.store.settings().stated.clone(),
        costly: Costly::default(),
    })
}

/// Runs one of the planner's pure functions, looking up what it asks for, until it asks no more.
pub fn settle<T>(
    site: &Site,
    desired: &Desired,
    facts: &mut Facts,
    decide: impl Fn(&Facts) -> T,
) -> T {
    facts.worktree_root = worktree_root(desired, &facts.repository, &site.home);
    loop {
        let decision = decide(facts);
        if !facts.costly.has_open() {
            return decision;
        }
        let app = facts.app.as_ref().ok().and_then(Option::as_ref);
        costly::look_up(site, &facts.repository.primary, app, &mut facts.costly);
        facts.now = Timestamp::now();
    }
}

/// Every workspace that has a worktree, for a command that cannot go on without knowing.
pub fn workspaces(site: &Site, desired: &Desired, facts: &mut Facts) -> Result<Vec<Surveyed>> {
    if let Some(Unknown(cause)) = facts.members.as_ref().err().or(facts.ledger.as_ref().err()) {
        return Err(anyhow!("{cause}"));
    }
    if let Err(Unknown(cause)) = in_charge(desired, facts) {
        let hint = "to do without the app, put `provider = \"git\"` under [project] in a manifest";
        return Err(refuse(cause, hint));
    }
    Ok(settle(site, desired, facts, |facts| survey(desired, facts)))
}

fn worktree_root(desired: &Desired, repository: &Repository, home: &Path) -> PathBuf {
    let template = desired.project.worktree_root.as_deref().unwrap_or("../{repo}.worktrees");
    let (from, template) =
        template.strip_prefix("~/").map_or((&*repository.primary, template), |rest| (home, rest));
    real_path(&from.join(template.replace("{repo}", &repository.name)))
}
