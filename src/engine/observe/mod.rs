//! Turns the world into facts. Nothing here writes.

mod agents;
mod briefs;
mod costly;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use reconcilers::facts::{
    Costly, Fact, Facts, Ledger, Obstacle, ObstacleClass, Repository, Tasks, Unknown, Worktree,
};
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::policy::Policy;
use reconcilers::names::{Branch, WorkspaceId};
use reconcilers::plan::world::in_charge;
use reconcilers::resources::workspace::{Located, survey};

pub use agents::Observer;
pub use briefs::{Briefed, Registered, briefs};

use crate::adapters::anti_hall::registry::members;
use crate::adapters::anti_hall::summary::view::{SummaryView, WorkspaceSummary};
use crate::adapters::devswarm::database;
use crate::adapters::project::child_id;
use crate::adapters::site::Site;
use crate::adapters::{git, hosts};
use crate::sys::error::{fact, refuse};
use crate::sys::files::{exists, real_path};
use crate::sys::parallel::join;
use crate::sys::progress;

/// The facts that every plan needs. Without git there is no project, so only that is an error.
pub fn cheap_facts(site: &Site) -> Result<Facts> {
    let _task = progress::task("reading the workspaces");
    let stored = || {
        let state = &site.state;
        let trash = fact(state.moving_trash());
        // What is on its way out of the trash may still be noted as forgotten.
        let forgotten =
            trash.as_ref().is_ok_and(|it| it.is_empty()).then(|| state.forgotten_ids().ok());
        (
            fact(database::read(&site.home, &site.project)),
            fact(members::members_but(&site.store, &forgotten.flatten().unwrap_or_default())),
            ledger(site),
            trash,
            fact(state.whole_policy()),
            // An error can be ignored: if the database is unreadable, the ledger is unknown too,
            // and that stops every action.
            state.failing_bases().unwrap_or_default(),
        )
    };
    let ((app, members, (ledger, tasks), trash, policy, failing_bases), repository) =
        join(stored, || site.project.repository());
    let mut repository = repository?;
    let queue = real_path(&site.state.queue_folder());
    repository.children.retain(|worktree| !worktree.path.starts_with(&queue));
    Ok(Facts {
        now: Timestamp::now(),
        repository,
        failing_bases,
        is_fetched: false,
        under_way: BTreeSet::new(),
        worktree_root: PathBuf::new(),
        app,
        members,
        ledger,
        tasks,
        trash,
        units: fact(site.state.units()),
        policy,
        hooks: fact(site.state.hooks()),
        fallback_policy: site.fallback_policy(),
        anti_hall: site.store.settings().stated.clone(),
        hosts: hosts::abilities,
        costly: Costly::default(),
    })
}

/// [`cheap_facts`] for a run that may be adding or removing worktrees on another thread.
pub fn steady_facts(site: &Site) -> Result<Facts> {
    let _steady = site.state.lock_worktrees(false)?;
    cheap_facts(site)
}

/// The records of the workspaces and of their tasks.
pub fn ledger(site: &Site) -> (Fact<Ledger>, Tasks) {
    match fact(site.state.ledger_and_tasks()) {
        Ok((ledger, tasks)) => (Ok(ledger), tasks),
        Err(unknown) => (Err(unknown), Tasks::new()),
    }
}

/// `facts` with those of one workspace read again: its worktree, ids, gates and ledger record. None
/// if its branch or worktree has changed in git, or a full observation is needed.
pub fn renewed(site: &Site, mut facts: Facts, branch: &Branch, path: &Path) -> Option<Facts> {
    let is_as_seen = match facts.repository.children.iter().find(|it| it.path == path) {
        Some(Worktree { head: Some(head), branch: Some(on), detached: false, .. }) => {
            let common_dir = &site.project.common_dir;
            let admin = git::admin::of_checkout(common_dir, path).ok()?;
            let now = site.project.refs().ok()?.head_in(&admin, path).ok()?;
            on == branch
                && !now.is_detached
                && now.branch.as_ref() == Some(branch)
                && now.commit? == *head
        }
        Some(_) => false,
        None => !exists(path).ok()?,
    };
    let (true, Ok(None), Ok(members), Ok(ledger)) =
        (is_as_seen, &facts.app, &mut facts.members, &mut facts.ledger)
    else {
        return None;
    };
    let known = members.iter().filter(|it| it.worktree == path).map(|it| it.id.clone());
    let ids: BTreeSet<_> = known.chain([child_id(path)]).collect();
    let own =
        members::members_if(&site.store, |id, at| ids.contains(id) || at == Some(path)).ok()?;
    members.retain(|it| !ids.contains(&it.id) && own.iter().all(|own| own.id != it.id));
    members.extend(own);
    members.sort_by(|a, b| a.id.cmp(&b.id));
    ledger.extend(site.state.record(branch).ok()?.map(|record| (branch.clone(), record)));
    facts.tasks.extend(site.state.task(branch).ok()?.map(|task| (branch.clone(), task)));
    facts.now = Timestamp::now();
    Some(facts)
}

/// The cheap status of each child in the summary, in the order of [`SummaryView::children`].
pub fn children<'a>(
    site: &Site,
    policy: &Policy,
    summary: &'a SummaryView,
) -> Vec<(&'a WorkspaceId, &'a WorkspaceSummary, Briefed)> {
    let listed = Vec::from_iter(summary.children(&site.project.primary_id()));
    let all = listed.iter().map(|(id, it)| Registered {
        id,
        worktree: it.worktree_path.as_deref(),
        marks: it.marks(),
    });
    let briefs = briefs(site, policy, &Vec::from_iter(all));
    listed.into_iter().zip(briefs).map(|((id, entry), brief)| (id, entry, brief)).collect()
}

/// The uncommitted work in a worktree. The files that a host keeps there for itself do not count.
pub fn uncommitted(site: &Site, worktree: &Path) -> Result<Vec<Obstacle>> {
    let mut found = git::status::uncommitted(&site.project.common_dir, worktree)?;
    for folder in hosts::local_folders() {
        let is_in_it = |it: &Obstacle| {
            it.class == ObstacleClass::Untracked && it.name.starts_with(&format!("{folder}/"))
        };
        if found.iter().any(is_in_it) {
            // git names only the outermost folder that is untracked.
            let files = git::status::untracked(worktree, folder)?;
            found.retain(|it| !is_in_it(it));
            found.extend(files.into_iter().filter(|it| !hosts::is_local_file(&it.name)));
        }
    }
    Ok(found)
}

/// Runs one of the planner's pure functions, looking up what it asks for, until it asks no more.
pub fn settle<T>(
    site: &Site,
    desired: &Desired,
    facts: &mut Facts,
    decide: impl Fn(&Facts) -> T,
) -> T {
    facts.worktree_root = worktree_root(desired, &facts.repository, &site.home);
    let _task = progress::task("planning");
    loop {
        let decision = decide(facts);
        if !facts.costly.has_open() {
            return decision;
        }
        let app = facts.app.as_ref().ok().and_then(Option::as_ref);
        costly::look_up(site, &facts.repository, app, &mut facts.costly);
        assert!(!facts.costly.has_open(), "a kind of question has no observer");
        facts.now = Timestamp::now();
    }
}

/// Every workspace that has a worktree, for a command that cannot go on without knowing.
pub fn workspaces(site: &Site, desired: &Desired, facts: &mut Facts) -> Result<Vec<Located>> {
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
    let template = desired.policy.project.worktree_root.as_deref().unwrap_or("../{repo}.worktrees");
    let (from, template) =
        template.strip_prefix("~/").map_or((&*repository.primary, template), |rest| (home, rest));
    real_path(&from.join(template.replace("{repo}", &repository.name)))
}
