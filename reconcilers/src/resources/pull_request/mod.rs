//! A workspace's pull request. The forge is asked along with a fetch, and the ledger keeps its answer.
//! `decide` has the one decision, from which the actions and the findings here follow.

pub mod decide;

use jiff::Timestamp;

use decide::{Case, Next, Obstacle, Upkeep, Wait, Work, decide};

use super::workspace::{self, Presence, Workspace};
use super::{net_change, task};
use crate::facts::Facts;
use crate::facts::pull_request::record::PullRequest;
use crate::facts::pull_request::record::Push;
use crate::facts::pull_request::view::State;
use crate::landing_rules::Objection;
use crate::manifest::{self, desired::Desired};
use crate::names::{CommitId, GateName};
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{
    Change, ClosePullRequest, Land, PullRequestOf, PullStep, UpdatePullRequest,
};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::plan::{Decision, Plan};
use crate::status::gates::GateState;
use crate::text::{Description, clipped, count, list, quoted, some_of};

/// Plans what each pull request needs apart from its landing.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    for (workspace, pull_request) in all(world) {
        if pull_request.may_be_open()
            && world.plans(&Address::PullRequest(workspace.branch.clone()))
        {
            // What cannot be observed is reported at the workspace's own address.
            plan.actions.extend(upkeep(&workspace, pull_request).unwrap_or_default());
        }
    }
}

/// The pull requests of which the forge may have news.
pub fn to_ask(desired: &Desired, facts: &Facts) -> Vec<PullRequestOf> {
    let world = World::new(desired, facts);
    let may_have_news = |(workspace, pull_request): &(Workspace, &PullRequest)| {
        let is_awaited = pull_request.was_closed_by_a_person() || pull_request.trouble.is_some();
        pull_request.may_be_open() || is_awaited && matches!(workspace.presence, Presence::Open(_))
    };
    all(&world).filter(may_have_news).filter_map(|(workspace, _)| owner(&workspace)).collect()
}

/// When the newest of the open pull requests was last pushed to.
pub fn last_push(facts: &Facts) -> Option<Timestamp> {
    let all = facts.ledger.iter().flatten().filter_map(|(_, it)| it.pull_request.as_ref());
    all.filter(|it| it.is_open()).filter_map(|it| it.pushed.as_ref()?.at).max()
}

/// The pull request of a workspace, if it has had one.
pub(crate) fn of<'a>(workspace: &Workspace<'a>) -> Option<&'a PullRequest> {
    workspace.record?.pull_request.as_ref()
}

fn all<'a>(world: &'a World<'a>) -> impl Iterator<Item = (Workspace<'a>, &'a PullRequest)> {
    world.facts.ledger.iter().flatten().filter_map(|(branch, record)| {
        let pull_request = record.pull_request.as_ref()?;
        Some((Workspace::new(world, branch), pull_request))
    })
}

fn owner(workspace: &Workspace) -> Option<PullRequestOf> {
    Some(PullRequestOf {
        branch: workspace.branch.clone(),
        path: workspace.record?.path.clone(),
        source: workspace.source().ok()?.clone(),
        remote: workspace.remote().ok()??.clone(),
    })
}

fn upkeep<'a>(workspace: &Workspace<'a>, pull_request: &'a PullRequest) -> Decision {
    let Some(of) = owner(workspace) else { return Ok(None) };
    let Upkeep { close, disarm, dequeue, news } =
        decide(&case(workspace, pull_request, work(workspace)?)?).upkeep;
    let address = Address::PullRequest(workspace.branch.clone());
    let url = pull_request.url.clone();
    let diff = Description::default().with_some("url", url.as_ref());
    if let Some(reason) = close {
        let change = Change::ClosePullRequest(ClosePullRequest { of, url });
        let reason = format!("{reason}, and its pull request could be merged");
        return Ok(Some(Action::new(address, change, reason, diff.removed())));
    }
    let reasons = [
        disarm.then(|| "the forge may be set to merge it by itself".to_owned()),
        dequeue.then(|| "it is in the merge queue, and is no longer to be merged".to_owned()),
        (!news.is_empty())
            .then(|| format!("it has {} for its agent", count(news.len(), "message"))),
    ];
    let reason = list(reasons.into_iter().flatten());
    let Some(url) = url.filter(|_| !reason.is_empty()) else { return Ok(None) };
    let update = UpdatePullRequest { of, url, disarm, dequeue, news, ids: workspace.ids() };
    Ok(Some(Action::new(address, Change::UpdatePullRequest(update), reason, diff.added())))
}

/// Why nobody wants its work any more. Whatever takes `done` back calls the work off, as `reject`
/// does. A new commit only outdates `done`.
fn called_off(workspace: &Workspace) -> Option<&'static str> {
    let is_retired = match workspace.presence {
        Presence::Archived(..) => true,
        Presence::Missing => {
            workspace.record.is_some_and(|it| it.life.deleted || it.life.archived.is_some())
        }
        Presence::Open(_) | Presence::Unknown => false,
    };
    let is_taken_back = matches!(workspace.presence, Presence::Open(_))
        && !workspace.is_moving()
        && workspace.gates(None).state(&GateName::done()) == GateState::Unset;
    match workspace.state() {
        _ if workspace.is_paused() => Some("it is paused"),
        Some(state) if !state.is_wanted() => Some("it is retired"),
        _ if task::is_new_attempt(workspace) == Ok(true) => Some("its task starts afresh"),
        Some(manifest::State::Active) if is_retired => None,
        _ if is_retired => Some("it is retired"),
        _ if is_taken_back => Some("its `done` was taken back"),
        _ => None,
    }
}

fn work<'a>(workspace: &Workspace<'a>) -> Result<Work<'a>, Finding> {
    if let Some(reason) = called_off(workspace) {
        return Ok(Work::CalledOff(reason.into()));
    }
    let Presence::Open(worktree) = workspace.presence else { return Ok(Work::Unfinished) };
    let Ok(head) = workspace.head(worktree) else { return Ok(Work::Unfinished) };
    let gates = workspace.gates(Some(head));
    if !gates.is_done() || workspace::has_landed(workspace)? {
        return Ok(Work::Unfinished);
    }
    let pending = net_change::of(workspace)?;
    Ok(match &pending.objections()[..] {
        [Objection::Conflict(_)] => Work::Conflicting,
        [] => match pending.candidate.waits_for(pending.change).first() {
            Some(first) => Work::CalledOff(format!("it waits for `{first}`")),
            None if !pending.candidate.unapproved_files(pending.change).is_empty() => {
                Work::Unfinished
            }
            None if workspace::awaits_review(workspace, head)? => Work::Unfinished,
            None => Work::Done(head, gates.done_at()),
        },
        objections => Work::CalledOff(Objection::summary(objections)),
    })
}

fn case<'a>(
    workspace: &Workspace<'a>,
    pull_request: &'a PullRequest,
    work: Work<'a>,
) -> Result<Case<'a>, Finding> {
    let world = workspace.world;
    let mut has_its_head = false;
    let mut is_merge_in_source = false;
    if let (Work::Done(head, _), Some(view)) = (&work, &pull_request.view) {
        if let State::Merged(commit) = &view.state {
            is_merge_in_source = workspace::is_in_source(workspace, commit)?;
        } else {
            has_its_head = workspace.is_ancestor(&view.head, head)?;
        }
    }
    Ok(Case {
        pull_request,
        rules: &world.policy.gates.pull_request,
        work,
        source: workspace.source()?,
        has_its_head,
        is_merge_in_source,
        retry: world.desired.retry,
        timeout: world.policy.gates.timeout.0,
        now: world.facts.now,
    })
}

/// The next step of work whose gates hold at `head`, or what it waits for.
pub(crate) fn next_step<'a>(
    workspace: &Workspace<'a>,
    head: &'a CommitId,
) -> Result<PullStep, Finding> {
    let Some(pull_request) = of(workspace) else { return Ok(PullStep::Publish) };
    let work = Work::Done(head, workspace.gates(Some(head)).done_at());
    let name = pull_request.url.as_deref().unwrap_or("its pull request");
    match decide(&case(workspace, pull_request, work)?).next {
        Next::Publish => Ok(PullStep::Publish),
        Next::Merge(commit) => Ok(PullStep::Merge(commit)),
        Next::Wait(wait) => {
            let hint =
                "each apply and sweep asks GitHub again, and so does `hiveform plan --fetch`";
            Err(workspace.finding(Kind::Waiting, Code::PullRequestOpen, waits(&wait, name), hint))
        }
        Next::Blocked(obstacle) => {
            let (message, hint) = explain(workspace, &obstacle)?;
            let message = format!("{name}: {message}");
            Err(workspace.finding(Kind::Blocked, Code::PullRequestBlocked, message, hint))
        }
    }
}

fn waits(wait: &Wait, name: &str) -> String {
    let named = |names: &[String]| some_of(names, 5);
    match wait {
        Wait::Outage(cause) => {
            format!("for GitHub to answer about {name}: {}", clipped(cause, 300))
        }
        Wait::Answer => format!("for GitHub to say that {name} is ready"),
        Wait::Objectors(who) => format!("for {}, who requested changes on {name}", named(who)),
        Wait::Draft => format!("for a person to mark the draft {name} as ready"),
        Wait::Checks(names) if names.is_empty() => format!("for CI to start on {name}"),
        Wait::Checks(names) => format!("for CI ({}) on {name}", named(names)),
        Wait::Review(who) if who.is_empty() => format!("for a review of {name}"),
        Wait::Review(who) => format!("for a review of {name} by {}", named(who)),
        Wait::Rules => format!("until {name} meets the repository's rules"),
        Wait::PersonsMerge => format!("for a person to merge {name}"),
        Wait::MergeQueue => format!("for GitHub's merge queue, which has {name}"),
    }
}

/// The cause and the next step.
fn explain(workspace: &Workspace, obstacle: &Obstacle) -> Result<(String, String), Finding> {
    let source = workspace.source()?;
    Ok(match obstacle {
        Obstacle::Closed => (
            "a person closed it without a merge".into(),
            "reopen it on GitHub, or retire the work with `state = \"archived\"`".into(),
        ),
        Obstacle::MergedElsewhere => (
            format!("it was merged, but {} lacks the result", workspace.deciding_source()?),
            "if the work should land there, run `hiveform done` in its worktree again".into(),
        ),
        Obstacle::OtherBase(base) => (
            format!("it would be merged into `{base}`, and the work is for `{source}`"),
            "change its base on GitHub, or the workspace's `source`".into(),
        ),
        Obstacle::ForeignPush => {
            let branch = of(workspace).and_then(PullRequest::branch).unwrap_or(workspace.branch);
            let remote = list(workspace.remote()?.map(quoted));
            (
                "somebody else has pushed to it".into(),
                format!(
                    "merge it on GitHub, or run `git pull --no-rebase {remote} {}` and `hiveform done` in its worktree",
                    quoted(branch)
                ),
            )
        }
        Obstacle::Fault(fault) => (
            fault.clone(),
            "its agent is told; it goes on after a new commit and `hiveform done`, or once GitHub lets it".into(),
        ),
        Obstacle::Strangers(who) => (
            format!("{} requested changes, and its agent is not told what strangers write", some_of(who, 5)),
            "dismiss that review on GitHub, or add the account to `trust` under [gates.pull_request]".into(),
        ),
        Obstacle::NoAnswer(cause) => {
            (format!("GitHub cannot be asked: {}", clipped(cause, 300)), "hiveform doctor".into())
        }
    })
}

/// Whether the forge has been handed all that `land` was to hand it.
pub(crate) fn has_taken_its_step(workspace: &Workspace, land: &Land) -> bool {
    let (Some(step), Some(pull_request)) = (&land.pull_step, of(workspace)) else { return false };
    let is_published = pull_request.url.is_some() && pull_request.pushing.is_none();
    let is_of_this_done = |it: &&Push| it.head == land.head && it.done_at == land.answers;
    let pushed = pull_request.pushed.as_ref().filter(is_of_this_done).filter(|_| is_published);
    pushed.is_some_and(|pushed| match step {
        PullStep::Publish => !pull_request.is_withdrawn,
        PullStep::Merge(commit) => pull_request.enqueued_at.is_some() || pushed.commit() != commit,
    })
}
