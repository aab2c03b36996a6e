//! Whether anybody is at work in a workspace, and the drift if nobody is.

use jiff::{SignedDuration, Timestamp};

use super::{Workspace, finish, landed, merge, rest};
use crate::facts::{AgentSigns, Fact, Session, Worktree};
use crate::manifest::policy::Declared;
use crate::manifest::{Duty, State};
use crate::names::Branch;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::status::health::{self, AgentHealth};
use crate::text::{list, quoted, roughly};

/// How long a `launch` command may take to bring up its agent.
const LAUNCH_TIME: SignedDuration = SignedDuration::from_secs(30);

/// Passes if its agent is at work, and also if no agent was ever seen in it.
fn agent_is_well(
    workspace: &Workspace,
    worktree: &Worktree,
) -> Result<Option<AgentHealth>, Finding> {
    let world = workspace.world;
    let session = workspace.record.map(|record| &record.session);
    let question = health::question(session, &worktree.path, workspace.ids());
    let health = world.costly.agents.ask(question).and_then(|agent| {
        let committed = || commit_time(workspace, worktree);
        let rules = &world.policy.liveness;
        let health = health::judge(rules, workspace.record, agent, world.facts.now, committed)?;
        Ok(Some(health).filter(|_| agent.last_seen().is_some() || health == AgentHealth::Exited))
    });
    let (code, message, first) = match workspace.known("its agent's activity", health)? {
        Some(AgentHealth::Exited) => (
            Code::AgentExited,
            format!("its agent `{}` exited", list(session.and_then(Session::started))),
            format!("`hiveform recover {}`", quoted(workspace.branch)),
        ),
        Some(AgentHealth::Silent(since)) => (
            Code::AgentSilent,
            format!("its agent has been silent for {}", roughly(world.since(since))),
            "see whether it waits for an answer".into(),
        ),
        health => return Ok(health),
    };
    Err(workspace.finding(Kind::Unhealthy, code, message, format!("{first}; {OR_ELSE}")))
}

const OR_ELSE: &str = "or run `hiveform done` in its worktree, or archive it";

pub(crate) fn committed(workspace: &Workspace, worktree: &Worktree) -> Result<Timestamp, Finding> {
    workspace.known("its last commit", commit_time(workspace, worktree))
}

fn commit_time(workspace: &Workspace, worktree: &Worktree) -> Fact<Timestamp> {
    worktree.head.as_ref().map_or(Ok(Timestamp::MIN), |head| {
        workspace.world.costly.commit_times.ask(head.clone()).copied()
    })
}

/// Fails if nobody is working in the workspace. It may be unattended for `grace` after its creation
/// or its last commit. If no agent was ever seen there, any process in it counts for a while.
pub(crate) fn is_attended(
    workspace: &Workspace,
    worktree: &Worktree,
    grace: SignedDuration,
) -> Result<(), Finding> {
    if agent_is_well(workspace, worktree)?.is_some() {
        return Ok(());
    }
    let world = workspace.world;
    let created =
        workspace.record.and_then(|record| record.life.created_at).unwrap_or(Timestamp::MIN);
    let is_launched = workspace.builder.is_some()
        || workspace.record.is_some_and(|it| it.session.launch.is_some());
    if world.since(created) < grace.max(if is_launched { LAUNCH_TIME } else { grace }) {
        return Ok(());
    }
    let quiet = world.since(created.max(committed(workspace, worktree)?));
    let is_in_use = || {
        workspace
            .known("whether it is in use", world.costly.in_use.ask(worktree.path.clone()).copied())
    };
    if quiet < grace
        || health::is_excused(&world.policy.liveness, &AgentSigns::default(), quiet) && is_in_use()?
    {
        return Ok(());
    }
    let hint = format!("`hiveform start {}`; {OR_ELSE}", quoted(workspace.branch));
    Err(workspace.finding(Kind::Unhealthy, Code::NoAgent, "no agent is at work in it", hint))
}

/// Reports a workspace that would otherwise wait for ever as drift. `waits` is the problem that its
/// agent must fix; None means that it is just not done yet.
pub(super) fn watch_for_stall(
    workspace: &Workspace,
    worktree: &Worktree,
    waits: Option<Finding>,
) -> Result<(), Finding> {
    let policy = workspace.world.policy;
    let is_night = policy.duties().contains(&Duty::Land)
        && (workspace.state() == Some(State::UntilDone) || is_awaited(workspace));
    // `launch` runs only in a create.
    let is_unlaunched =
        |it: &Session| it.command.is_some() && it.launch.is_none() && it.started().is_none();
    let missed_launch = policy.setup.launch.is_some()
        && workspace.builder.is_none()
        && workspace.record.is_some_and(|it| is_unlaunched(&it.session));
    let has_prompt = workspace.declared.is_none_or(|it| {
        it.prompt.is_some() || !(workspace.world.facts.hosts)(&it.agent_command()).converses
    });
    let absence = match (is_night, &waits) {
        // The `agent` resource reports problems with an agent that hiveform runs.
        _ if workspace.has_managed_agent() && (has_prompt || waits.is_some()) => None,
        (_, None) if missed_launch && !workspace.has_managed_agent() => {
            is_attended(workspace, worktree, SignedDuration::ZERO).err()
        }
        (true, _) => is_attended(workspace, worktree, policy.liveness.idle.0).err(),
        (false, None) => agent_is_well(workspace, worktree).err(),
        (false, Some(_)) => None,
    };
    match (waits, absence) {
        (Some(waits), Some(absence))
            if absence.kind != Kind::Unknown && merge::merged(workspace).is_no() =>
        {
            Err(Finding {
                kind: absence.kind,
                message: format!("{}, and {}", waits.message, absence.message),
                ..waits
            })
        }
        (Some(waits), _) => Err(waits),
        (None, Some(absence)) if absence.kind == Kind::Unknown => Err(absence),
        (None, Some(absence)) => {
            Err(Finding { message: format!("{}, and it is not done", absence.message), ..absence })
        }
        (None, None) => Ok(()),
    }
}

/// Whether another workspace is to be created once this one is merged.
fn is_awaited(workspace: &Workspace) -> bool {
    let world = workspace.world;
    let waits = |(branch, declared): (&&Branch, &&Declared)| {
        declared.needs().any(|it| world.present_name(it) == workspace.branch)
            && declared.state.is_wanted()
            && Workspace::new(world, branch).record.is_none()
            && world.worktree_of(branch).is_none()
    };
    world.declared.iter().any(waits) && !merge::merged(workspace).is_yes()
}

/// Whether a finding is one that the workspace's own agent must mend.
pub(crate) fn is_chore(code: Code) -> bool {
    matches!(
        code,
        Code::Gate
            | Code::Dirty
            | Code::Detached
            | Code::CheckFailed
            | Code::Conflict
            | Code::LandFailed
            | Code::SentBack
    )
}

/// What keeps its work from landing, if that is for its agent to mend.
pub(crate) fn chore<'a>(
    workspace: &Workspace<'a>,
    worktree: &'a Worktree,
) -> Result<Option<Finding>, Finding> {
    match finish::progress(workspace, worktree) {
        Err(finding) if is_chore(finding.code) && !landed::has_landed(workspace)? => {
            Ok(Some(finding))
        }
        _ => Ok(None),
    }
}

pub(crate) fn is_clean(workspace: &Workspace, worktree: &Worktree) -> bool {
    rest::clean(workspace, worktree).is_yes()
}
