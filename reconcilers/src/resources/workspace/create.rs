//! Making a workspace that is declared and missing.

use std::path::PathBuf;

use super::includes::Includes;
use super::{Workspace, app, delete, gates, merge, start};
use crate::facts::{Creating, LongJob, Member, Membership, Step, TaskOrigin, Verdict};
use crate::manifest::LaunchWith;
use crate::manifest::policy::Prompt;
use crate::manifest::{Setup, State};
use crate::names::sha256_hex;
use crate::plan::Decision;
use crate::plan::change::{Change, Create, ForkBase, Start};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::resources::task;
use crate::text::{Description, count, list, quoted, some_of};

pub(super) fn create(workspace: &Workspace, includes: &Includes) -> Decision {
    let Some(declared) = workspace.declared else { return Ok(None) };
    let unattended = workspace.world.desired.is_unattended();
    let is_new_attempt = task::is_new_attempt(workspace)?;
    let unfinished = workspace.unfinished_create().filter(|_| !is_new_attempt);
    if unfinished.is_some() {
        let job = LongJob::Setup(workspace.branch.clone());
        gates::is_not_running(workspace, job, "its setup is running")?;
    }
    // The timer creates only what never existed. It finishes a create that crashed, but not
    // one that failed, which would fail again at every sweep.
    let existed = workspace.record.is_some() && !is_new_attempt;
    if unattended && existed && unfinished.is_none_or(|unfinished| unfinished.failed) {
        return failure(workspace).map_or(Ok(None), Err);
    }
    let in_app = workspace.world.has_app();
    let replaces = if is_new_attempt { delete::setting_aside(workspace)? } else { None };
    let path = match workspace.worktree() {
        _ if in_app => PathBuf::new(),
        Some(worktree) if !is_new_attempt => worktree.path.clone(),
        _ => workspace.world.new_path(workspace.branch),
    };
    let start = match workspace.worktree() {
        _ if replaces.is_some() => {
            let is_freed = replaces.as_ref().is_some_and(|it| it.path == path);
            start::start(workspace, declared, Some(&*path).filter(|_| !is_freed))?
        }
        Some(_) => Start::Resume,
        // A row of the app that has no worktree is reported separately.
        None if workspace.world.builders.unarchived_on(workspace.branch).is_some() => {
            return Ok(None);
        }
        None if (declared.state == State::UntilDone || unattended)
            && unfinished.is_none()
            && !is_new_attempt
            && is_over(workspace)? =>
        {
            return Ok(None);
        }
        None => start::start(workspace, declared, Some(&path))?,
    };
    if in_app {
        app::can_create_in_app(workspace, declared, &start)?;
    }
    // The app takes its setup from `.devswarm/config.json`.
    let no_setup = Setup::default();
    let no_includes = Ok(Vec::new());
    let (setup, includes) =
        if in_app { (&no_setup, &no_includes) } else { (&workspace.world.policy.setup, includes) };
    let from = match &start {
        Start::Resume | Start::LocalBranch { .. } => unfinished.and_then(|it| it.from.clone()),
        Start::RemoteBranch { remote, .. } => Some(format!("{remote}/{}", workspace.branch)),
        Start::Fork { from, base: ForkBase::Parent | ForkBase::ParentAndSource(_), .. } => {
            Some(from.clone())
        }
        Start::Fork { from, .. } => {
            let is_unpushed = workspace.copies(workspace.source()?).remote.is_none();
            Some(from.clone()).filter(|_| is_unpushed && workspace.world.remote_refs().is_some())
        }
    };

    let is_earlier = |member: &&&Member| is_new_attempt && member.membership != Membership::Open;
    let earlier_ids =
        workspace.world.members_at(&path).iter().filter(is_earlier).map(|it| it.id.clone());
    let create = Create {
        earlier_ids: earlier_ids.collect(),
        from,

        remarks: start::remarks(workspace, &start)?,
        in_app,
        branch: workspace.branch.clone(),
        source: workspace.source()?.clone(),
        remote: workspace.remote()?.cloned(),
        existing_branch: unfinished
            .map_or(matches!(start, Start::LocalBranch { .. }), |first| first.existing_branch),
        title: declared.title.clone(),
        agent: declared.agent.clone(),
        prompt: declared.prompt.clone(),
        attempt: declared.attempt,
        is_new_attempt,
        replaces,
        include: workspace.known("what `setup.include` holds", includes.clone())?,
        ports: setup.ports.clone(),
        run: setup.run.clone(),
        timeout: setup.timeout(),
        is_managed: !in_app && workspace.world.launch().is_some(),
        launch: setup
            .launch
            .as_ref()
            .and_then(LaunchWith::command)
            .map(|launch| workspace.expand(launch, &path, None))
            .transpose()?,
        path,
        start,
    };
    let cause = unfinished.and_then(|it| it.cause.as_ref()?.lines().next());
    let failed = cause.map(|cause| format!("an earlier create did not finish: {cause}"));
    let reason = if unfinished.is_some() {
        failed.as_deref().unwrap_or("an earlier create did not finish")
    } else if is_new_attempt {
        "it starts afresh"
    } else {
        "declared, not found"
    };
    let diff = describe(workspace, &create, unfinished);
    Ok(Some(workspace.action(Change::Create(Box::new(create)), reason, diff)))
}

/// For a worktree whose create did not finish. Only its table in the manifest says how to go on.
pub(super) fn finish(workspace: &Workspace, includes: &Includes) -> Decision {
    if workspace.declared.is_some() {
        return create(workspace, includes);
    }
    let name = quoted(workspace.branch);
    let message = "its create did not finish, and it is not declared";
    let hint = format!("run `hiveform adopt {name}` and apply, or `hiveform archive {name}`");
    Err(workspace.finding(Kind::Unhealthy, Code::HalfCreated, message, hint))
}

/// The error of its last create, which only a person's apply tries again.
pub(crate) fn failure(workspace: &Workspace) -> Option<Finding> {
    let is_wanted = workspace.state().is_some_and(State::is_wanted);
    let unfinished = workspace.unfinished_create().filter(|it| it.failed && is_wanted)?;
    let message = format!(
        "its create failed: {}",
        unfinished.cause.as_deref().unwrap_or("see `hiveform history`")
    );
    let hint = "mend the cause, and run `hiveform apply --confirm`";
    Some(workspace.finding(Kind::Unhealthy, Code::Failed, message, hint))
}

/// Whether it existed before or is already merged. Then `until_done` does not create it.
pub(super) fn is_over(workspace: &Workspace) -> Result<bool, Finding> {
    let has_ended = workspace.task.is_some_and(|it| it.ended().is_some() && it.attempt().is_some());
    if has_ended
        || workspace
            .record
            .is_some_and(|record| record.life.archived.is_some() || record.life.deleted)
        || !workspace.world.builders.on(workspace.branch).is_empty()
    {
        return Ok(true);
    }
    let path = workspace
        .record
        .map_or_else(|| workspace.world.new_path(workspace.branch), |record| record.path.clone());
    let is_anothers = workspace.world.worktree_at(&path).is_some();
    let members = if is_anothers { &[] } else { workspace.world.members_at(&path) };
    if members.iter().any(|member| member.membership != Membership::Open) {
        return Ok(true);
    }
    match merge::verdict(workspace)? {
        Verdict::NotStarted | Verdict::NotMerged
            if workspace.record.is_none() && members.is_empty() =>
        {
            Ok(false)
        }
        Verdict::NotStarted | Verdict::NotMerged => {
            let message =
                format!("its worktree {} was removed before it was merged", workspace.shown(&path));
            let hint =
                "set `state = \"active\"` to create it again, or take it out of the manifest";
            Err(workspace.finding(Kind::Unhealthy, Code::Vanished, message, hint))
        }
        Verdict::Reverted { .. } => Ok(true),
        _ => merge::merged(workspace).required().map(|_| true),
    }
}

fn describe(workspace: &Workspace, create: &Create, unfinished: Option<&Creating>) -> String {
    let from = match &create.start {
        Start::Fork { commit, from, .. } => Some(format!("{from} at {}", commit.short())),
        Start::LocalBranch { .. } => Some("the existing branch".to_owned()),
        Start::RemoteBranch { tip, .. } => Some(format!("the remote's branch at {}", tip.short())),
        Start::Resume => None,
    };
    let is_due = |step| unfinished.is_none_or(|unfinished| !unfinished.done.contains(&step));
    let forks_in_app =
        create.in_app && create.remote.is_some() && matches!(create.start, Start::Fork { .. });
    // A person must see all of a text that somebody else wrote.
    let is_own_text = workspace.task.is_none_or(|it| it.origin == TaskOrigin::Person);
    let shown = |prompt: &Prompt| if is_own_text { excerpt(prompt) } else { prompt.0.to_string() };
    let include = create.include.iter().map(|path| path.display());
    Description::default()
        .with(
            "path",
            if create.in_app { "chosen by DevSwarm".into() } else { workspace.shown(&create.path) },
        )
        .with_some("from", from)
        .with("note", create.remarks.join("\n"))
        .with_some(
            "first",
            forks_in_app.then(|| format!("fast-forwards {}, if it is behind", create.source)),
        )
        .with_some("title", create.title.as_ref())
        .with("agent", &create.agent)
        .with_some("prompt", create.prompt.as_ref().filter(|_| is_due(Step::Agent)).map(shown))
        .with("include", some_of(include, 10))
        .with("ports", list(&create.ports))
        .with_some("run", create.run.as_ref().filter(|_| is_due(Step::Run)))
        .with_some("launch", create.launch.as_ref().filter(|_| is_due(Step::Agent)))
        .added()
}

fn excerpt(Prompt(text): &Prompt) -> String {
    let head: String =
        text.lines().take(6).collect::<Vec<_>>().join("\n").chars().take(500).collect();
    if head.lines().eq(text.lines()) {
        return head;
    }
    format!("{head}\n[{} in all, sha256 {}]", count(text.len(), "byte"), &sha256_hex(&**text)[..12])
}
