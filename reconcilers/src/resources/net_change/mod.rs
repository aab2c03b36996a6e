//! The change: what would land if a workspace landed now. `diff`, `status`, approvals and the queue
//! all take it from here.

use super::workspace::{self, Presence, Workspace, stack};
use crate::facts::{
    BranchHistory, ChangeQuestion, Facts, HistoryQuestion, Include, Included, Landing, NetChange,
    Origin, Span, TaskLanding, TaskOutcome, Verdict,
};
use crate::landing_rules::guards::{Guards, Pin};
use crate::landing_rules::{Candidate, Circumstances, Lender, Objection};
use crate::manifest::desired::Desired;
use crate::manifest::{LandMethod, LandWith, State};
use crate::names::{Branch, CommitId};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::resources::{queue, task};
use crate::text::quoted;

/// A workspace's work, and what it would change in its source as that is now.
#[derive(Debug, Clone)]
pub struct Pending<'a> {
    /// The work.
    pub candidate: Candidate,
    /// What it would change.
    pub change: &'a NetChange,
}

impl Pending<'_> {
    /// What stands against it, whatever lands first. The queue judges the rest in its turn.
    pub fn objections(&self) -> Vec<Objection> {
        let mut all = self.candidate.objections(self.change);
        all.retain(|it| !self.candidate.may_be_settled(it));
        all
    }

    /// The files to put back for one more run of the checks.
    pub fn pins(&self) -> Vec<Pin> {
        self.candidate.pins(self.change)
    }

    /// The protected and pinned files that it changes.
    pub fn held(&self) -> Vec<String> {
        self.candidate.guards().held(self.change)
    }

    /// Whether it would change nothing, and has lost nothing on the way.
    pub fn is_nothing(&self) -> bool {
        self.change.files.is_empty() && self.candidate.objections(self.change).is_empty()
    }
}

/// What `diff` shows of a workspace.
#[derive(Debug, Clone)]
pub enum Shown {
    /// The change that it would make.
    Pending {
        /// How that is computed.
        question: Box<ChangeQuestion>,
        /// What stands against it.
        objections: Vec<Objection>,
        /// The workspaces whose work it leaves out, since they land first.
        waits_for: Vec<Branch>,
        /// Its protected and pinned files.
        held: Vec<String>,
    },
    /// The change that it has made, between what git calls these two commits.
    Landed([String; 2]),
}

/// What would land of the workspace on `branch`, or what has.
pub fn to_show(desired: &Desired, facts: &Facts, branch: &Branch) -> Result<Shown, Finding> {
    let world = World::new(desired, facts);
    let workspace = Workspace::new(&world, branch);
    if let Some(proof) = workspace::landed_as(&workspace)? {
        let landing = workspace::landings(&workspace)?.pop().filter(|it| it.proof == proof);
        let pushed = landing.and_then(|it| Some(Span { from: it.onto?, to: it.proof.commit }));
        let fork = workspace.record.and_then(|it| it.work.fork.clone());
        let ends = fork.zip(workspace.copies(branch).local.cloned());
        if let Some(Span { from, to }) = pushed.or(ends.map(|(from, to)| Span { from, to })) {
            return Ok(Shown::Landed([from.to_string(), to.to_string()]));
        }
    }
    if !matches!(workspace.presence, Presence::Open(_)) {
        let task = task::current(&workspace, task::Look::Quick)?;
        let last = task.landings().last().filter(|_| task.outcome() != Some(TaskOutcome::Dropped));
        if let Some(ends) = last.and_then(|it| Some([it.before()?, it.commit.to_string()])) {
            return Ok(Shown::Landed(ends));
        }
        if workspace.copies(branch).local.is_none() {
            let hint = format!("`hiveform explain {}` shows its record", quoted(branch));
            let message = format!("`{branch}` has no branch, and no landing of it is known");
            return Err(workspace.finding(Kind::Blocked, Code::NotStarted, message, hint));
        }
    }
    let pending = of(&workspace)?;
    let waits_for = pending.candidate.awaits.iter().cloned().collect();
    let objections = pending.objections();
    let held = pending.held();
    Ok(Shown::Pending {
        question: Box::new(pending.candidate.question),
        objections,
        waits_for,
        held,
    })
}

/// What would land of a workspace.
pub(crate) fn of<'a>(workspace: &Workspace<'a>) -> Result<Pending<'a>, Finding> {
    let world = workspace.world;
    let (asked, history) = history(workspace)?;
    let mut around = circumstances(workspace)?;
    for borrowed in &history.borrowed {
        let Some(other) = maker(workspace, &borrowed.origin) else {
            around.lenders.push(match &borrowed.origin {
                Origin::Source | Origin::Fork => Lender::Gone(None),
                Origin::Branch(it) if is_given_up_by_another(workspace, it) => {
                    Lender::Gone(Some(it.clone()))
                }
                _ => Lender::Nobody,
            });
            continue;
        };
        let landings = workspace::landings(&other)?;
        around.lenders.push(lender(workspace, &other, &landings, &borrowed.work.to)?);
        around.landed_by_lenders.extend(landings.into_iter().map(|it| (it.head, it.proof.commit)));
    }
    let mut candidate = Candidate::new(&asked, history, around);
    let change = world.costly.changes.ask(candidate.question.clone());
    let change = workspace.known("what it would change", change)?;
    if queue::failing(world, workspace.source()?).is_some() {
        candidate = candidate.mending_the_source(change);
    }
    Ok(Pending { candidate, change })
}

/// What taking back a task's `landings` would change. They come newest first.
pub(crate) fn reverse_of<'a>(
    workspace: &Workspace<'a>,
    landings: Vec<TaskLanding>,
) -> Result<Pending<'a>, Finding> {
    let source = workspace.source_tip()?.unwrap_or(&landings[0].commit).clone();
    let env_file = workspace.world.policy.setup.env_file.clone();
    let candidate = Candidate::reversing(source, landings, env_file);
    let change = workspace.world.costly.changes.ask(candidate.question.clone());
    Ok(Pending { candidate, change: workspace.known("what its revert would change", change)? })
}

/// The other branches whose commits it has, and which the source lacks.
pub(crate) fn lending_branches<'a>(workspace: &Workspace<'a>) -> Result<Vec<&'a Branch>, Finding> {
    if workspace.copies(workspace.branch).local.is_none() {
        return Ok(Vec::new());
    }
    let origins = history(workspace)?.1.borrowed.iter().map(|it| &it.origin);
    Ok(origins
        .filter_map(|it| if let Origin::Branch(branch) = it { Some(branch) } else { None })
        .collect())
}

/// Whether `branch` keeps an attempt that another task has given up.
fn is_given_up_by_another(workspace: &Workspace, branch: &Branch) -> bool {
    let mut own = workspace.task.iter().flat_map(|it| it.attempts());
    branch.as_str().starts_with(workspace::EARLIER)
        && own.all(|it| it.kept_as.as_ref() != Some(branch))
}

fn history<'a>(workspace: &Workspace<'a>) -> Result<(HistoryQuestion, &'a BranchHistory), Finding> {
    let source = workspace.source()?;
    let copies = workspace.copies(source);
    let tip = copies.remote.or(copies.local).ok_or_else(|| workspace.source_is_missing(source))?;
    let Some(head) = workspace.copies(workspace.branch).local else {
        let message = "its branch has no commit";
        return Err(workspace.finding(Kind::Waiting, Code::NotStarted, message, "commit to it"));
    };
    let record = workspace.record;
    let former = record.iter().flat_map(|it| &it.work.former_sources);
    let path = workspace.worktree().map(|it| &it.path).or(record.map(|it| &it.path));
    let question = HistoryQuestion {
        source: tip.clone(),
        source_branches: [source].into_iter().chain(former).cloned().collect(),
        remote: workspace.remote()?.filter(|_| copies.remote.is_some()).cloned(),
        branch: workspace.branch.clone(),
        worktree: path.cloned().unwrap_or_default(),
        head: head.clone(),
        fork: fork(workspace)?.cloned(),
        landings: workspace::landings(workspace)?,
    };
    let history = workspace.world.costly.histories.ask(question.clone());
    Ok((question, workspace.known("its history", history)?))
}

/// The commit that it was made from. Where work is merged into a local source that is behind its
/// remote, the commits between the two are nobody's unlanded work.
fn fork<'a>(workspace: &Workspace<'a>) -> Result<Option<&'a CommitId>, Finding> {
    let Some(fork) = workspace.record.and_then(|it| it.work.fork.as_ref()) else { return Ok(None) };
    let source = workspace.source()?;
    let remotes = workspace.world.facts.repository.remotes.values();
    let local = workspace.copies(source).local.filter(|_| workspace.world.remote_refs().is_none());
    for (pushed, local) in remotes.filter_map(|it| it.branches.get(source).zip(local)) {
        if workspace.is_ancestor(fork, pushed)? && !workspace.is_ancestor(fork, local)? {
            return Ok(None);
        }
    }
    Ok(Some(fork))
}

fn circumstances(workspace: &Workspace) -> Result<Circumstances, Finding> {
    let policy = workspace.world.policy;
    let ledger = workspace.world.facts.ledger.iter().flatten();
    let rejections = ledger.flat_map(|(branch, record)| {
        let other = Some(branch).filter(|it| *it != workspace.branch);
        record.review.rejections.iter().map(move |it| (other.cloned(), it.clone()))
    });
    let mut included = Vec::new();
    for entry in Included::all(&policy.setup) {
        let found = workspace.world.costly.includes.ask(entry);
        if let Include::Ignored { files, .. } =
            workspace.known("what `setup.include` holds", found)?
        {
            included.extend(files.iter().cloned());
        }
    }
    Ok(Circumstances {
        included,
        is_withdrawn: workspace::proven(workspace)? == Verdict::Withdrawn,
        needs_plain_merge: matches!(policy.gates.land, Some(LandWith::Command(_))),
        publishes_commits: policy.gates.land != Some(LandWith::Method(LandMethod::Squash)),
        env_file: policy.setup.env_file.clone(),
        rejections: rejections.collect(),
        guards: Guards::new(&policy.gates, workspace.gates(None).guards()),
        approval: workspace.record.and_then(|it| it.review.approval.clone()),
        parent: open_parent(workspace)?,
        ..Circumstances::default()
    })
}

/// A stack that cannot land says so by itself, and the change is still to be shown.
fn open_parent(workspace: &Workspace) -> Result<Option<(Branch, CommitId)>, Finding> {
    let parent = match stack::parent(workspace) {
        Ok(Some(parent)) => parent,
        Err(unknown) if unknown.kind == Kind::Unknown => return Err(unknown),
        _ => return Ok(None),
    };
    let Some(head) = parent.copies(parent.branch).local else { return Ok(None) };
    // One that has only just started afresh has nothing to build on.
    let has_work = !workspace::is_in_source(workspace, head)?;
    Ok(has_work.then(|| (parent.branch.clone(), head.clone())))
}

/// The other workspace in which commits were made. A worktree that hiveform does not know is no
/// workspace, since hosts make such worktrees for an agent's helpers.
fn maker<'a>(workspace: &Workspace<'a>, origin: &'a Origin) -> Option<Workspace<'a>> {
    let world = workspace.world;
    let branch = match origin {
        Origin::Source | Origin::Fork => return None,
        Origin::Branch(branch) => branch,
        Origin::Worktree(path) => {
            let recorded = world.facts.ledger.iter().flatten();
            recorded.filter(|(_, it)| it.path == *path).map(|(branch, _)| branch).next()?
        }
    };
    let other = Workspace::new(world, branch);
    // Until its record is read, it may be one.
    let is_workspace = matches!(other.presence, Presence::Unknown)
        || other.record.is_some()
        || other.declared.is_some()
        || other.members().next().is_some();
    (is_workspace && branch != workspace.branch).then_some(other)
}

/// What is to become of the commits up to `tip` that `other` has made.
fn lender(
    workspace: &Workspace,
    other: &Workspace,
    landings: &[Landing],
    tip: &CommitId,
) -> Result<Lender, Finding> {
    other.is_placed()?;
    let branch = other.branch.clone();
    if other.source()? != workspace.source()? {
        return Ok(Lender::Gone(Some(branch)));
    }
    for landing in landings {
        if workspace.is_ancestor(tip, &landing.head)? {
            return Ok(Lender::Landed(branch, landing.proof.commit.clone()));
        }
    }
    let head = other.copies(other.branch).local;
    let is_kept = head.map_or(Ok(true), |head| workspace.is_ancestor(tip, head))?;
    if let Verdict::Merged(merged) | Verdict::Reverted { merged, .. } = workspace::proven(other)? {
        let own_head = workspace.copies(workspace.branch).local.unwrap_or(tip);
        return Ok(if is_kept || workspace.is_ancestor(&merged.commit, own_head)? {
            Lender::Landed(branch, merged.commit)
        } else {
            Lender::Replaced { branch, is_open: false }
        });
    }
    let is_open = matches!(other.presence, Presence::Open(_))
        && other.state().is_none_or(State::is_wanted)
        && !task::is_new_attempt(other)?;
    // Two that wait for each other would wait for ever.
    let is_below = stack::ancestors(workspace).any(|it| it.branch == other.branch);
    let can_land_first =
        is_open && (is_below || !holds_work_of(other, workspace.branch, &mut Vec::new())?);
    Ok(match head.filter(|_| can_land_first) {
        Some(head) if is_kept => Lender::Open(branch, head.clone()),
        Some(_) => Lender::Replaced { branch, is_open },
        None => Lender::Gone(Some(branch)),
    })
}

/// Whether `holder` has unlanded commits of `sought`, or waits for a workspace that has.
fn holds_work_of<'a>(
    holder: &Workspace<'a>,
    sought: &Branch,
    seen: &mut Vec<&'a Branch>,
) -> Result<bool, Finding> {
    if seen.contains(&holder.branch) || holder.copies(holder.branch).local.is_none() {
        return Ok(false);
    }
    seen.push(holder.branch);
    for borrowed in history(holder)?.1.borrowed.iter().filter(|it| it.is_in_history) {
        let Some(other) = maker(holder, &borrowed.origin) else { continue };
        let mut has_landed = false;
        for landing in workspace::landings(&other)? {
            has_landed |= holder.is_ancestor(&borrowed.work.to, &landing.head)?;
        }
        if !has_landed && (other.branch == sought || holds_work_of(&other, sought, seen)?) {
            return Ok(true);
        }
    }
    Ok(false)
}
