//! Joining the queue: a workspace whose other gates hold, and whose work is not merged.

use super::source::FETCH;
use super::{Workspace, gates, landed, merge, rest};
use crate::facts::{Cause, Checks, ForgeState, LongJob, Run, Setback, Verdict, Worktree};
use crate::manifest::{Argv, LandMethod, LandWith};
use crate::names::{CommitId, TaskDigest};
use crate::plan::Decision;
use crate::plan::change::{Change, Land, PullStep};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::resources::queue;
use crate::text::{Description, list, quoted};

pub(super) fn land<'a>(
    workspace: &Workspace<'a>,
    way: &LandWith,
    worktree: &Worktree,
    head: &'a CommitId,
) -> Decision {
    let (policy, gates, into) =
        (workspace.world.policy, workspace.gates(Some(head)), workspace.deciding_source()?);
    let setback = gates.setback().filter(|_| !workspace.world.desired.retry);
    let mut pull_step = PullStep::Open;
    let command = match way {
        LandWith::Command(command) => {
            let command = workspace.expand(command, &worktree.path, Some(head))?;
            has_not_run(workspace, &command, head)?;
            if command.merges_what_is_pushed() {
                is_pushed(workspace, worktree, head)?;
            }
            LandWith::Command(command)
        }
        LandWith::Method(_) if !gates.is_done() => return Ok(None),
        LandWith::Method(method) => {
            has_somewhere_to_go(workspace, *method)?;
            pull_step = next_pull_step(workspace, head, setback)?;
            way.clone()
        }
    };
    let failing = queue::failing(workspace.world, workspace.source()?)
        .map(|it| Cause::Base(it.commit.clone()));
    let is_held = setback.is_some_and(|it| Some(&it.cause) == failing.as_ref());
    if pull_step == PullStep::Open {
        setback.and_then(|it| turned_away(workspace, it)).map_or(Ok(()), Err)?;
        // Asked together, so that both are looked up at once.
        let mail = way.command().is_none().then(|| rest::has_read_its_mail(workspace, worktree));
        rest::clean(workspace, worktree)?;
        mail.transpose()?;
    }
    gates::is_not_running(workspace, LongJob::Queue, "the queue is running")?;
    // A `land` command runs only the checks of this workspace's own gates. A built-in method runs
    // all of them.
    let is_wanted = |gate: &_| way.command().is_none() || gates.listed().contains(gate);
    let checks: Checks =
        policy.gates.checks.clone().into_iter().filter(|(gate, _)| is_wanted(gate)).collect();
    checks
        .values()
        .try_for_each(|check| workspace.expand(check, &worktree.path, Some(head)).map(drop))?;
    let since = landed::last(workspace)?.map(|landing| landing.head);
    // A merge takes work back only if it starts from the commit that brought that work.
    if way.command().is_none()
        && since.as_ref().is_none_or(|it| it == head)
        && merge::is_withdrawn(workspace)?
    {
        let message = format!(
            "{into} still has work that this branch took back, and only a commit after `git merge {into}` can remove it"
        );
        let hint = "make that commit and run `hiveform done`; to keep the work, set `merged_as`";
        return Err(workspace.finding(Kind::Blocked, Code::Conflict, message, hint));
    }
    let diff = Description::default()
        .with("land", &command)
        .with("checks", list(checks.iter().map(|(gate, check)| format!("{gate}: {check}"))))
        .with_some("since", since.as_ref().map(|at| format!("{}, which has landed", at.short())));
    let reason = match &pull_step {
        PullStep::Open => format!("every other gate holds at {}; not yet in {into}", head.short()),
        PullStep::Report(_) => "its pull request has news for its agent".into(),
        PullStep::Merge => "its pull request can be merged".into(),
    };
    let declared = workspace.declared;
    let task =
        workspace.record.and_then(|record| record.task.clone()).or(declared.map(|it| it.task()));
    let land = Land {
        branch: workspace.branch.clone(),
        path: worktree.path.clone(),
        source: workspace.source()?.clone(),
        remote: workspace.remote()?.cloned(),
        head: head.clone(),
        command,
        timeout: policy.gates.timeout,
        run: policy.setup.run.clone().filter(|_| !checks.is_empty()),
        checks,
        ids: workspace.ids(),
        title: declared.and_then(|it| it.title.clone()).or_else(|| workspace.title().ok()?),
        task: task.unwrap_or_else(|| TaskDigest::of(None)),
        answers: gates.done_at(),
        since,
        is_held,
        pull_step,
    };
    Ok(Some(workspace.action(Change::Land(Box::new(land)), reason, diff.added())))
}

pub(super) fn turned_away(
    workspace: &Workspace,
    Setback { cause, message, log, .. }: &Setback,
) -> Option<Finding> {
    let code = match cause {
        Cause::Check => Code::CheckFailed,
        Cause::Conflict => Code::Conflict,
        Cause::Forge => Code::PullRequestBlocked,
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
            let (message, hint) = (
                format!("{remote} has no `{source}` to land on"),
                format!("git push {} {}", quoted(remote), quoted(source)),
            );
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

/// What is to be done about its pull request, if one was opened for this very `done`.
fn next_pull_step<'a>(
    workspace: &Workspace<'a>,
    head: &'a CommitId,
    setback: Option<&Setback>,
) -> Result<PullStep, Finding> {
    let proposal = workspace.record.and_then(|record| record.proposal.as_ref());
    let stands = |it: &&crate::facts::Proposal| {
        it.head == *head
            && !it.is_withdrawn
            && it.answers == workspace.gates(Some(head)).done_at()
            && !workspace.world.desired.retry
    };
    let Some(proposal) = proposal.filter(stands) else { return Ok(PullStep::Open) };
    let waits = |message: &str| {
        let hint = format!("the forge merges it once its rules are met; `{FETCH}` asks it");
        Err(workspace.finding(
            Kind::Waiting,
            Code::PullRequestOpen,
            format!("{} {message}", proposal.url),
            hint,
        ))
    };
    let Some(view) = landed::pull_request(workspace)? else {
        return setback
            .and_then(|it| turned_away(workspace, it))
            .map_or_else(|| waits("is open"), Err);
    };
    let blocked = |message: &str, hint| {
        Err(workspace.finding(
            Kind::Blocked,
            Code::PullRequestBlocked,
            format!("{}: {message}", proposal.url),
            hint,
        ))
    };
    if view.news.iter().any(|news| !proposal.mailed.contains(&news.key)) {
        return Ok(PullStep::Report(view.news.clone()));
    }
    let again = "a new `hiveform done` in its worktree asks for another try";
    match (&view.state, view.news.iter().find(|news| news.is_in_the_way)) {
        _ if view.head != *head => blocked(
            "somebody else has pushed to it",
            "pull in its worktree, then run `hiveform done` there",
        ),
        (ForgeState::Merged(_), _) => waits("is merged, and the source does not show that yet"),
        (_, Some(news)) => blocked(news.text.lines().next().unwrap_or_default(), again),
        (ForgeState::Mergeable, _) => Ok(PullStep::Merge),
        (ForgeState::Open | ForgeState::Closed, _) => waits("is open"),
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
    let land = workspace.record.and_then(|record| record.land.as_ref());
    let Some(land) = land.filter(|land| land.overtaken) else { return Ok(()) };
    let Verdict::Merged(proof) = merge::verdict(workspace)? else { return Ok(()) };
    let message = format!(
        "it gained commits while `land` ran at {}, and they were merged {proof} unchecked",
        land.head.short()
    );
    let hint = "look at them; `hiveform done` in its worktree has them checked";
    Err(workspace.finding(Kind::Blocked, Code::LandedUnchecked, message, hint))
}
