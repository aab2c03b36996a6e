//! Joining the queue: a workspace whose other gates hold, and whose work is not merged.

use std::path::Path;

use super::source::FETCH;
use super::{Presence, Workspace, gates, landed, merge, rest, review, reviewer, stack};
use crate::facts::{Cause, Checks, LongJob, Run, Setback, Task, Verdict, Worktree};
use crate::landing_rules::Objection;
use crate::manifest::{Argv, LandMethod, LandWith};
use crate::names::{CommitId, GateName, TaskDigest};
use crate::plan::Decision;
use crate::plan::action::Action;
use crate::plan::change::{Change, Land, PullStep};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::resources::net_change::{self, Pending};
use crate::resources::{pull_request, queue};
use crate::text::{Description, clipped, list, quoted};

/// Its turn in the queue, in which it lands or is sent back.
pub(super) fn land<'a>(
    workspace: &Workspace<'a>,
    way: &LandWith,
    worktree: &Worktree,
    head: &'a CommitId,
) -> Decision {
    let gates = workspace.gates(Some(head));
    let has_reviewer = workspace.world.policy.gates.reviewer.is_some();
    if (way.command().is_none() || has_reviewer) && !gates.is_done() {
        return Ok(None);
    }
    let pending = net_change::of(workspace)?;
    if pending.is_nothing() {
        return if gates.is_done() { Err(no_work(workspace)) } else { Ok(None) };
    }
    let mut land = describe(workspace, way, &worktree.path, head, &pending)?;
    // An objection may end with no new commit, as when a person overrules it.
    let is_over = |it: &Setback| match &it.cause {
        Cause::Objection | Cause::Parent => land.objections.is_empty(),
        Cause::Pinned => pending.candidate.is_approved(pending.change) || pending.pins().is_empty(),
        // Only work that has got past the reviewer comes this far.
        Cause::Reviewer => true,
        Cause::Title(title) => land.title.as_ref() != Some(title),
        _ => false,
    };
    let setback = gates.setback().filter(|it| !workspace.world.desired.retry && !is_over(it));
    match &land.command {
        LandWith::Command(command) => {
            has_not_run(workspace, command, head)?;
            if command.merges_what_is_pushed() && land.objections.is_empty() {
                is_pushed(workspace, worktree, head)?;
            }
        }
        LandWith::Method(method) => has_somewhere_to_go(workspace, *method)?,
    }
    let failing = queue::failing(workspace.world, &land.source);
    land.is_held = setback
        .zip(failing)
        .is_some_and(|(setback, base)| setback.cause == Cause::Base(base.commit.clone()));
    let setback = setback.and_then(|it| turned_away(workspace, it));
    if *way == LandWith::Method(LandMethod::PullRequest) {
        land.pull_step = pull_step(workspace, head, &land, setback.is_some())?;
    }
    setback.map_or(Ok(()), Err)?;
    review::is_undisputed(workspace, head, &land.objections)?;
    review::is_unprotected(workspace, &pending)?;
    // Asked together, so that both are looked up at once.
    let mail = way.command().is_none().then(|| rest::has_read_its_mail(workspace, worktree));
    rest::clean(workspace, worktree).required()?;
    mail.transpose()?;
    action(workspace, land, &pending).map(Some)
}

/// Work that is sent back goes no further, and nor does work that waits for another workspace.
fn pull_step<'a>(
    workspace: &Workspace<'a>,
    head: &'a CommitId,
    land: &Land,
    was_sent_back: bool,
) -> Result<Option<PullStep>, Finding> {
    // Mending the work would not open a pull request that a person has closed.
    let is_closed = pull_request::of(workspace).is_some_and(|it| it.was_closed_by_a_person());
    if !is_closed && (was_sent_back || !land.objections.is_empty()) {
        return Ok(None);
    }
    if let Some(first) = land.waits_for.first().filter(|_| !is_closed) {
        return Err(queue::waiting_for(workspace.world, workspace.branch, first));
    }
    pull_request::next_step(workspace, head).map(Some)
}

/// The landing that an agent asks for with `hiveform merge`. The call counts as `done`. Under the
/// default list of gates it counts for the others too, except those that are manual or have a check.
pub(crate) fn on_request(workspace: &Workspace) -> Decision {
    let policy = &workspace.world.policy.gates;
    let (Presence::Open(worktree), Some(way)) = (workspace.presence, &policy.land) else {
        return Ok(None);
    };
    if workspace.is_paused() {
        return Err(workspace.paused());
    }
    let head = workspace.head(worktree)?;
    let gates = workspace.gates(Some(head));
    let setback = gates.setback().filter(|it| it.cause == Cause::Check);
    setback.and_then(|it| turned_away(workspace, it)).map_or(Ok(()), Err)?;
    let is_implied = |gate: &&GateName| {
        (**gate == GateName::done() || gates.listed() == GateName::defaults())
            && !policy.manual.contains(gate)
            && gates.check(gate).is_none()
    };
    for gate in gates.required().filter(|gate| !is_implied(gate)) {
        gates::gate(workspace, gate, head)?;
    }
    if merge::merged(workspace).known()?.is_some() {
        return Ok(None);
    }
    stack::is_ready(workspace, true)?;
    let pending = net_change::of(workspace)?;
    if pending.is_nothing() {
        return Err(no_work(workspace));
    }
    let land = describe(workspace, way, &worktree.path, head, &pending)?;
    review::is_unprotected(workspace, &pending)?;
    if let Some(first) = land.waits_for.first() {
        return Err(queue::waiting_for(workspace.world, workspace.branch, first));
    }
    let land = Land { is_requested: true, in_app: way.command().is_some(), ..land };
    action(workspace, land, &pending).map(Some)
}

/// The turn in the queue of a task's revert. It has no worktree, so hooks run in the Primary.
pub(crate) fn describe_revert(
    workspace: &Workspace,
    way: &LandWith,
    pending: &Pending,
) -> Result<Land, Finding> {
    if let LandWith::Method(method) = way {
        has_somewhere_to_go(workspace, *method)?;
    }
    gates::is_not_running(workspace, LongJob::Queue, "the queue is running")?;
    let primary = &workspace.world.facts.repository.primary;
    let land = describe(workspace, way, primary, &pending.candidate.question.head, pending)?;
    Ok(Land {
        reverts: pending.candidate.commits.clone(),
        // The later a task landed, the earlier it is reverted.
        answers: land.answers.map(|done_at| -done_at),
        own_checks: Checks::new(),
        title: None,
        since: None,
        needs_approval: false,
        ..land
    })
}

fn describe<'a>(
    workspace: &Workspace<'a>,
    way: &LandWith,
    path: &Path,
    head: &'a CommitId,
    pending: &Pending,
) -> Result<Land, Finding> {
    let policy = workspace.world.policy;
    let gates = workspace.gates(Some(head));
    let expand = |command| workspace.expand(command, path, Some(head));
    // A `land` command runs only the checks of this workspace's own gates. A built-in method runs
    // all of them.
    let is_wanted = |gate: &_| way.command().is_none() || gates.listed().contains(gate);
    let checks: Checks =
        policy.gates.checks.clone().into_iter().filter(|(gate, _)| is_wanted(gate)).collect();
    let own_checks = gates.guards().map(|it| it.checks.clone()).unwrap_or_default();
    checks.values().chain(own_checks.values()).try_for_each(|check| expand(check).map(drop))?;
    let command = way.command().map(expand).transpose()?;
    let declared = workspace.declared;
    let title = declared.and_then(|it| it.title.clone());
    let attempt = workspace.task.and_then(Task::attempt);
    let task = attempt.and_then(|it| it.digest.clone());
    Ok(Land {
        branch: workspace.branch.clone(),
        path: path.to_owned(),
        source: workspace.source()?.clone(),
        remote: workspace.remote()?.cloned(),
        head: head.clone(),
        command: command.map_or_else(|| way.clone(), LandWith::Command),
        timeout: policy.gates.timeout,
        run: policy.setup.run.clone().filter(|_| !checks.is_empty() || !own_checks.is_empty()),
        checks,
        own_checks,
        ids: workspace.ids(),
        title: title.or_else(|| workspace.title().unwrap_or_default()),
        task: task.or(declared.map(|it| it.task())).unwrap_or_else(|| TaskDigest::of(None)),
        prompt: declared.and_then(|it| it.prompt.clone()),
        attempt: attempt.and_then(|it| it.number).or(declared.map(|it| it.attempt)).unwrap_or(1),
        reverts: Vec::new(),
        answers: gates.done_at(),
        summary: attempt.and_then(|it| it.summary.clone()),
        since: landed::last(workspace)?.map(|landing| landing.head),
        candidate: pending.candidate.clone(),
        objections: pending.objections(),
        waits_for: pending.candidate.waits_for(pending.change).into_iter().cloned().collect(),
        needs_approval: gates.required().any(|gate| policy.gates.manual.contains(gate))
            && workspace.record.is_some_and(|it| it.review.approval.is_some()),
        reviewed: None,
        is_requested: false,
        in_app: false,
        is_held: false,
        pull_step: None,
    })
}

fn action(workspace: &Workspace, land: Land, pending: &Pending) -> Result<Action, Finding> {
    let land = Land { reviewed: reviewer::clearance(workspace, pending)?, ..land };
    if !land.is_requested {
        gates::is_not_running(workspace, LongJob::Queue, "the queue is running")?;
    }
    let diff = Description::default()
        .with("land", &land.command)
        .with("change", &pending.change.size)
        .with("checks", list(land.all_checks().map(|(gate, check)| format!("{gate}: {check}"))))
        .with_some(
            "since",
            land.since.as_ref().map(|at| format!("{}, which has landed", at.short())),
        );
    let reason = match &land.pull_step {
        Some(PullStep::Merge(_)) => "its pull request is ready to be merged".into(),
        _ if !land.objections.is_empty() => {
            format!("to be sent back: {}", Objection::summary(&land.objections))
        }
        _ => format!(
            "every other gate holds at {}; not yet in {}",
            land.head.short(),
            workspace.deciding_source()?
        ),
    };
    Ok(workspace.action(Change::Land(Box::new(land)), reason, diff.added()))
}

pub(super) fn no_work(workspace: &Workspace) -> Finding {
    let attempt = workspace.task.and_then(Task::attempt);
    let hint = format!(
        "if nothing was to be done, `hiveform approve {0}`; else `hiveform reject {0} -m TEXT`",
        quoted(workspace.branch)
    );
    let (code, message) = if attempt.is_some_and(|it| it.claims_no_change) {
        (Code::NoChange, "its agent found nothing to change")
    } else {
        (Code::NotStarted, "it is done, but has no work of its own")
    };
    let said =
        attempt.and_then(|it| it.summary.as_deref()).map(|it| format!(": {}", clipped(it, 500)));
    workspace.finding(Kind::Blocked, code, format!("{message}{}", said.unwrap_or_default()), hint)
}

pub(super) fn turned_away(
    workspace: &Workspace,
    Setback { cause, message, log, .. }: &Setback,
) -> Option<Finding> {
    let code = match cause {
        Cause::Check => Code::CheckFailed,
        Cause::Conflict => Code::Conflict,
        Cause::Objection | Cause::Parent | Cause::Refusal => Code::SentBack,
        Cause::Reviewer => {
            let hint = format!(
                "its agent was told; to overrule the reviewer, `hiveform approve {}`",
                quoted(workspace.branch)
            );
            return Some(workspace.finding(Kind::Blocked, Code::SentBack, message, hint));
        }
        Cause::Forge => {
            let hint = "mend the cause, then run `hiveform apply --retry --confirm`";
            return Some(workspace.finding(Kind::Blocked, Code::PullRequestBlocked, message, hint));
        }
        Cause::Pinned => {
            return Some(workspace.finding(
                Kind::Blocked,
                Code::Pinned,
                message,
                review::hint(workspace),
            ));
        }
        Cause::Title(_) => {
            let hint = "give it a `title` that the hook accepts, and apply that";
            return Some(workspace.finding(Kind::Blocked, Code::MessageRefused, message, hint));
        }
        Cause::Base(_) => return None,
    };
    let read = list(log.iter().map(|log| format!("read {}; ", log.display())));
    let hint = format!(
        "{read}its agent was told, and a new `hiveform done` in its worktree asks for another try"
    );
    Some(workspace.finding(Kind::Blocked, code, message, hint))
}

fn has_somewhere_to_go(workspace: &Workspace, method: LandMethod) -> Result<(), Finding> {
    let source = workspace.source()?;
    match (workspace.remote()?, workspace.copies(source).remote) {
        (Some(remote), None) => {
            let message = format!("{remote} has no `{source}` to land on");
            let hint = format!("git push {} {}", quoted(remote), quoted(source));
            Err(workspace.finding(Kind::Blocked, Code::SourceUnpushed, message, hint))
        }
        (None, _) if method == LandMethod::PullRequest => {
            let hint = "add a remote, or choose another `land`";
            Err(workspace.finding(
                Kind::Blocked,
                Code::NoRemote,
                "a pull request needs a remote",
                hint,
            ))
        }
        _ => Ok(()),
    }
}

/// Fails if the command has already run. Its result applies until HEAD or the command changes.
fn has_not_run<'a>(
    workspace: &Workspace<'a>,
    command: &Argv,
    head: &'a CommitId,
) -> Result<(), Finding> {
    let world = workspace.world;
    match workspace.gates(Some(head)).land_run().filter(|run| run.command == *command) {
        Some(Run { failure: None, log, ended, .. }) => {
            let message = format!(
                "`land` succeeded at {}, but {} does not hold the work",
                head.short(),
                workspace.deciding_source()?
            );
            let hint = format!(
                "if the merge was queued, run `{FETCH}` later; else read {}",
                log.display()
            );
            let is_recent = ended.is_some_and(|at| world.since(at) < world.policy.gates.timeout.0);
            match is_recent {
                false if world.desired.retry => Ok(()),
                true => Err(workspace.finding(Kind::Waiting, Code::LandUnproven, message, hint)),
                false => Err(workspace.finding(Kind::Blocked, Code::LandUnproven, message, hint)),
            }
        }
        Some(run) if !world.desired.retry => {
            Err(gates::failed(workspace, Code::LandFailed, "`land`", run))
        }
        _ => Ok(()),
    }
}

/// A forge would merge its own copy of the branch, so that must be the commit that was checked.
fn is_pushed(workspace: &Workspace, worktree: &Worktree, head: &CommitId) -> Result<(), Finding> {
    let remotes = workspace.world.facts.repository.remotes.iter();
    let copies =
        remotes.filter_map(|(name, refs)| Some((name, refs.branches.get(workspace.branch)?)));
    let copies = Vec::from_iter(copies);
    match copies.first() {
        Some((remote, pushed)) if copies.iter().all(|(_, pushed)| *pushed != head) => {
            let message = format!(
                "`land` would merge {remote}/{} at {}, but its gates hold at {}",
                workspace.branch,
                pushed.short(),
                head.short()
            );
            let hint = format!("pull and push in {}", quoted(worktree.path.display()));
            Err(workspace.finding(Kind::Blocked, Code::NotPushed, message, hint))
        }
        _ => Ok(()),
    }
}

/// Reports work that reached the source without passing the gates, for a person to review.
pub(super) fn landed_only_what_was_checked(workspace: &Workspace) -> Result<(), Finding> {
    let land = workspace.record.and_then(|record| record.results.land.as_ref());
    let Some(land) = land.filter(|land| land.overtaken) else { return Ok(()) };
    let Verdict::Merged(proof) = merge::verdict(workspace)? else { return Ok(()) };
    let message = format!(
        "it gained commits while `land` ran at {}, and they were merged {proof} unchecked",
        land.head.short()
    );
    let hint = "look at them; `hiveform done` in its worktree has them checked";
    Err(workspace.finding(Kind::Blocked, Code::LandedUnchecked, message, hint))
}
