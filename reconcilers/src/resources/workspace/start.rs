//! Where a new workspace starts from, and what it has to wait for.

use std::path::Path;

use super::source::{Copies, FETCH};
use super::{Presence, Workspace, create, gates, merge, stack};
use crate::facts::Facts;
use crate::facts::{Proof, TaskOutcome, Verdict};
use crate::manifest::desired::Desired;
use crate::manifest::policy::Declared;
use crate::manifest::{Duty, State};
use crate::names::{Branch, CommitId, RemoteName};
use crate::plan::change::{ForkBase, Start};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::resources::task::{self, Look};
use crate::resources::{net_change, queue};
use crate::text::{quoted, some_of};

/// The start of the names under which earlier attempts are kept.
pub(crate) const EARLIER: &str = "earlier/";

/// `path` is its folder, unless an earlier attempt is about to leave that.
pub(super) fn start<'a>(
    workspace: &Workspace<'a>,
    declared: &'a Declared,
    path: Option<&Path>,
) -> Result<Start, Finding> {
    let needed = merged_dependencies(workspace, declared)?;
    has_own_name(workspace)?;
    path.map(|path| has_room(workspace, path)).transpose()?;
    workspace.source_exists()?;
    let world = workspace.world;
    // A paused workspace is not created if the create would start an agent.
    if workspace.is_paused() && (world.has_app() || world.policy.setup.launch.is_some()) {
        return Err(workspace.paused());
    }
    // Creates wait for a failing base. `spawn` and `active` go ahead, since the fix may need a
    // workspace too.
    if declared.state == State::UntilDone && queue::failing(world, workspace.source()?).is_some() {
        let hint = "it is created then; `state = \"active\"` creates it now";
        return Err(workspace.finding(
            Kind::Waiting,
            Code::BaseFailing,
            "for its source to pass its checks again",
            hint,
        ));
    }
    let local = workspace.copies(workspace.branch).local;
    if task::is_new_attempt(workspace)? {
        return fork(
            workspace,
            &needed,
            local.map(|tip| earlier_name(workspace, tip)).transpose()?,
        );
    }
    let own_work = |tip: &CommitId| {
        Ok((merge::verdict(workspace)? == Verdict::NotMerged).then(|| tip.clone()))
    };
    if let Some(tip) = local {
        return Ok(Start::LocalBranch { own_work: own_work(tip)? });
    }
    let was_a_fork = workspace
        .unfinished_create()
        .and(workspace.record)
        .is_some_and(|it| it.work.fork.is_some());
    match pushed_copy(workspace)?.filter(|_| !was_a_fork) {
        Some((remote, tip)) => {
            let own_work = match workspace.copies(workspace.branch).remote {
                Some(_) => own_work(tip)?,
                None => None,
            };
            Ok(Start::RemoteBranch { remote: remote.clone(), tip: tip.clone(), own_work })
        }
        None => fork(workspace, &needed, None),
    }
}

/// A free name for the branch of the attempt that ends at `tip`.
fn earlier_name(workspace: &Workspace, tip: &CommitId) -> Result<Branch, Finding> {
    let name = format!("{EARLIER}{}-{}", workspace.branch.flat_name(), tip.short());
    let names = [name.clone()].into_iter().chain((2..).map(|turn| format!("{name}-{turn}")));
    let mut names = names.map(|name| name.parse().expect("a flat name is part of a valid one"));
    let free: Branch =
        names.find(|it| workspace.copies(it).local.is_none()).expect("there is no last");
    match workspace.world.existing_refs().clash(&free) {
        Some(clash) => {
            Err(workspace.finding(Kind::Blocked, Code::BranchClash, clash, "rename that branch"))
        }
        None => Ok(free),
    }
}

/// Its branch on the remote that it would be pushed to, on the deciding one, or on any other.
fn pushed_copy<'a>(
    workspace: &Workspace<'a>,
) -> Result<Option<(&'a RemoteName, &'a CommitId)>, Finding> {
    let (repository, Some(deciding)) = (&workspace.world.facts.repository, workspace.remote()?)
    else {
        return Ok(None);
    };
    let copies = repository.remotes.iter();
    let copies =
        copies.filter_map(|(name, refs)| Some((name, refs.branches.get(workspace.branch)?)));
    Ok(copies.min_by_key(|(name, _)| {
        (Some(*name) != repository.push_remote.as_ref(), *name != deciding)
    }))
}

/// What a person might not expect of this start.
pub(super) fn remarks(workspace: &Workspace, start: &Start) -> Result<Vec<String>, Finding> {
    let source = workspace.source()?;
    let deciding = workspace.deciding_source()?;
    let mut remarks = Vec::new();
    match (start, workspace.copies(source)) {
        (Start::Fork { base: ForkBase::Parent, .. }, _) => {}
        (Start::Fork { base: ForkBase::ParentAndSource(_), .. }, _) => {
            remarks.push(format!("{deciding} is merged in, for the work that `after` names"));
        }
        (Start::Fork { commit, .. }, Copies { remote: Some(remote), .. }) if commit != remote => {
            remarks.push(format!(
                "it takes along unpushed commits of {source}, which {deciding} lacks"
            ));
        }
        (Start::Fork { .. }, Copies { remote: None, .. }) if workspace.remote()?.is_some() => {
            remarks.push(format!("there is no {deciding}, so it starts from unpushed commits"));
        }
        (Start::LocalBranch { .. }, _) => {
            if let Some((local, (remote, pushed))) =
                workspace.copies(workspace.branch).local.zip(pushed_copy(workspace)?)
                && !workspace.is_ancestor(pushed, local)?
            {
                remarks.push(format!("the branch is behind {remote}/{}", workspace.branch));
            }
        }
        (Start::RemoteBranch { remote, .. }, _) => {
            remarks.push(format!("it takes up the commits of {remote}/{}", workspace.branch));
        }
        _ => {}
    }
    if let Start::Fork { sets_aside: Some(earlier), .. } = start {
        remarks.push(format!("the earlier work, committed or not, is kept as {earlier}"));
    }
    Ok(remarks)
}

fn merged_dependencies<'a>(
    workspace: &Workspace<'a>,
    declared: &'a Declared,
) -> Result<Vec<(&'a Branch, Proof)>, Finding> {
    let named = |branch| Workspace::new(workspace.world, workspace.world.present_name(branch));
    let mut dependencies = Vec::from_iter(declared.after.iter().map(named));
    // The app forks nothing but the source, so there `on` waits as `after` does.
    if workspace.world.has_app() {
        dependencies.extend(stack::parent(workspace)?);
    }
    let mut merged = Vec::new();
    let mut pending = Vec::new();
    // Ask about all of them before stopping at one, so that they are judged in one batch.
    for (dependency, proof) in
        dependencies.iter().map(|d| (d, merge::merged(d).required())).collect::<Vec<_>>()
    {
        let branch = dependency.branch;
        let needs = |why: Finding| {
            let message = format!("needs `{branch}`: {}", why.message);
            workspace.finding(why.kind, Code::After, message, why.hint)
        };
        let is_new_attempt = task::is_new_attempt(dependency).map_err(needs)?;
        let outcome = task::ending(dependency, Look::Quick).map_err(needs)?.map(|it| it.outcome);
        let is_reverted =
            outcome == Some(TaskOutcome::Reverted) || dependency.state() == Some(State::Reverted);
        match proof {
            _ if is_new_attempt => pending.push(dependency),
            _ if outcome == Some(TaskOutcome::NoChange) => {}
            _ if is_reverted => {
                let message = format!("needs `{branch}`, which is reverted");
                let hint =
                    format!("run `hiveform restart {}`, or take it out of `after`", quoted(branch));
                return Err(workspace.finding(Kind::Blocked, Code::After, message, hint));
            }
            Ok(proof) => match gates::has_passed_its_checks(dependency) {
                Ok(()) => merged.push((branch, proof)),
                Err(why) => {
                    let message =
                        format!("until `{branch}` has passed its checks: {}", why.message);
                    let kind = if why.kind == Kind::Unknown { why.kind } else { Kind::Waiting };
                    return Err(workspace.finding(kind, Code::After, message, why.hint));
                }
            },
            Err(why) if why.kind != Kind::Waiting => return Err(needs(why)),
            Err(_) if is_retired(dependency) => {
                let message = format!("needs `{branch}`, which is retired and was never merged");
                return Err(workspace.finding(
                    Kind::Blocked,
                    Code::After,
                    message,
                    "merge it, or take it out of `after`",
                ));
            }
            Err(_) => pending.push(dependency),
        }
    }
    if let Some(paused) = pending.iter().find_map(|it| stalled_by(workspace, it)) {
        return Err(paused);
    }
    let pending = Vec::from_iter(pending.iter().map(|it| it.branch));
    let Some(first) = pending.first() else { return Ok(merged) };
    let message = format!(
        "until {} {} merged",
        some_of(&pending, 5),
        if pending.len() == 1 { "is" } else { "are" }
    );
    Err(workspace.finding(
        Kind::Waiting,
        Code::After,
        message,
        format!("hiveform explain {}", quoted(format!("workspace.{first}"))),
    ))
}

/// Where work lands unattended, a wait that only a person can end must be reported.
pub(super) fn stalled_by(workspace: &Workspace, needed: &Workspace) -> Option<Finding> {
    let is_due_tonight =
        workspace.world.policy.duties().contains(&Duty::Land) && !workspace.is_paused();
    (is_due_tonight && needed.is_paused()).then(|| {
        let message = format!("needs `{}`, which is paused", needed.branch);
        let hint = "take `paused` off that workspace, or pause this one too";
        workspace.finding(Kind::Blocked, Code::After, message, hint)
    })
}

/// Whether it is to be archived, or was and does not come back by itself.
pub(super) fn is_retired(workspace: &Workspace) -> bool {
    match (workspace.state(), workspace.presence) {
        (Some(state), _) if !state.is_wanted() => true,
        (_, Presence::Missing) if workspace.declared.is_none() => true,
        (Some(State::Active), _) => false,
        (_, Presence::Archived(..)) => true,
        (_, Presence::Missing) => {
            workspace.unfinished_create().is_none() && create::is_over(workspace) == Ok(true)
        }
        _ => false,
    }
}

/// The first of `branches` whose name is a reason why no workspace can be created on it.
pub fn name_clash(desired: &Desired, facts: &Facts, branches: &[Branch]) -> Option<Finding> {
    let world = World::new(desired, facts);
    branches.iter().find_map(|branch| has_own_name(&Workspace::new(&world, branch)).err())
}

fn has_own_name(workspace: &Workspace) -> Result<(), Finding> {
    let blocked = |code, message: String, hint: &str| {
        Err(workspace.finding(Kind::Blocked, code, message, hint))
    };
    if workspace.world.facts.repository.primary_branch.as_ref() == Some(workspace.branch) {
        return blocked(
            Code::InPrimary,
            "the Primary has this branch checked out".into(),
            "switch the Primary to another branch",
        );
    }
    let hint = "give the workspace another name";
    if workspace.source().is_ok_and(|source| source == workspace.branch) {
        return blocked(Code::BranchClash, "its work would land on this same branch".into(), hint);
    }
    if workspace.copies(workspace.branch).local.is_some() {
        return Ok(());
    }
    // git would take `origin/main` for this branch from then on, and no longer for the remote's.
    let first = workspace.branch.as_str().split('/').next().unwrap_or_default();
    let remotes = workspace.world.facts.repository.remotes.keys().map(|name| name.as_str());
    if remotes.chain(["refs", "heads", "remotes"]).any(|taken| taken == first) {
        let message = format!("git reads a name that starts with `{first}` as another branch");
        return blocked(Code::BranchClash, message, hint);
    }
    match workspace.world.existing_refs().clash(workspace.branch) {
        Some(clash) => blocked(Code::BranchClash, clash, hint),
        None => Ok(()),
    }
}

/// Fails if something else has its folder.
fn has_room(workspace: &Workspace, path: &Path) -> Result<(), Finding> {
    if workspace.world.has_app() {
        return Ok(());
    }
    let occupied = workspace
        .known("what is in its folder", workspace.world.costly.occupied.ask(path.to_owned()))?;
    if *occupied || workspace.world.worktree_at(path).is_some() {
        let message = format!("something else is at {}", workspace.shown(path));
        let hint = "move that away, or give the workspace another name";
        return Err(workspace.finding(Kind::Blocked, Code::PathTaken, message, hint));
    }
    Ok(())
}

fn fork(
    workspace: &Workspace,
    needed: &[(&Branch, Proof)],
    sets_aside: Option<Branch>,
) -> Result<Start, Finding> {
    let Some((parent, head)) = stack::foundation(workspace)? else {
        let (commit, from) = fresher_source(workspace, needed)?;
        return Ok(Start::Fork { commit, from, base: ForkBase::Source, sets_aside });
    };
    let mut base = ForkBase::Parent;
    for (_, proof) in needed {
        if !workspace.is_ancestor(&proof.commit, head)? {
            let pending = net_change::of(&parent)?;
            if !pending.change.conflicts.is_empty() {
                let message = format!("until `{}` merges with its source", parent.branch);
                let hint = format!("hiveform explain {}", quoted(parent.address()));
                return Err(workspace.finding(Kind::Waiting, Code::After, message, hint));
            }
            base = ForkBase::ParentAndSource(Box::new(pending.candidate.question));
        }
    }
    Ok(Start::Fork { commit: head.clone(), from: parent.branch.to_string(), base, sets_aside })
}

/// The fresher copy of the source, and its name. Nobody reads the timer's plan, so it leaves
/// unpushed commits out, which would otherwise land with the work.
fn fresher_source(
    workspace: &Workspace,
    needed: &[(&Branch, Proof)],
) -> Result<(CommitId, String), Finding> {
    let (source, deciding) = (workspace.source()?, workspace.deciding_source()?);
    if !workspace.world.worktrees_on(source).is_empty() && Some(source) != workspace.world.base() {
        let message =
            format!("its source `{source}` is a child, and nothing is created from a child");
        return Err(workspace.finding(
            Kind::Blocked,
            Code::ChildAsSource,
            message,
            "declare that child, and name it in `on` or `after`",
        ));
    }
    let copies = workspace.copies(source);
    // The app forks the local source, whatever it holds.
    let leaves_out = workspace.world.desired.is_unattended() && !workspace.world.has_app();
    let (commit, from) = match (copies.local, copies.remote) {
        (None, None) => return Err(workspace.source_is_missing(source)),
        (None, Some(remote)) => (remote, deciding),
        (Some(local), Some(remote)) if leaves_out || workspace.is_ancestor(local, remote)? => {
            (remote, deciding)
        }
        (Some(local), Some(remote)) if !workspace.is_ancestor(remote, local)? => {
            let hint = format!(
                "bring them together, such as with `git pull --rebase` on {}",
                quoted(source)
            );
            return Err(workspace.finding(
                Kind::Blocked,
                Code::SourceDiverged,
                format!("{source} and {deciding} have diverged"),
                hint,
            ));
        }
        (Some(_), _)
            if workspace.world.desired.is_unattended() && workspace.remote()?.is_some() =>
        {
            let message = format!("it would start from commits that are not in {deciding}");
            let hint = format!("push {}, or create it with `hiveform apply`", quoted(source));
            return Err(workspace.finding(Kind::Blocked, Code::SourceUnpushed, message, hint));
        }
        (Some(local), _) => (local, source.to_string()),
    };
    for (dependency, proof) in needed {
        if !workspace.is_ancestor(&proof.commit, commit)? {
            let message = format!("{from} does not hold `{dependency}`, which was merged {proof}");
            let hint = format!("merge that commit into {}, then run `{FETCH}`", quoted(source));
            return Err(workspace.finding(Kind::Blocked, Code::After, message, hint));
        }
    }
    Ok((commit.clone(), from))
}
