//! Creating a workspace. The ledger is written first, so that a crash at any later step is resumed.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::{
    BranchWork, Creating, Life, Record, Session, Step, Task, WorkspaceIdentity,
};
use reconcilers::manifest::policy::Prompt;
use reconcilers::names::TaskDigest;
use reconcilers::plan::change::{Create, Start};

use super::{delete, provider};
use crate::adapters::git::worktree;
use crate::adapters::project::child_id;
use crate::engine::apply::Job;
use crate::sys::crash_point;
use crate::sys::interrupt::interrupted;
use crate::sys::redact::redact;

pub fn create(job: &Job, create: &Create) -> Result<String> {
    let busy = job.lock_workspace(&create.branch)?;
    create.replaces.iter().try_for_each(|earlier| delete::set_aside(job, earlier))?;
    // The old branch is renamed before the record is written. Afterwards it would be mistaken for
    // the new workspace's own branch.
    if let Start::Fork { sets_aside: Some(earlier), .. } = &create.start {
        job.site.state.update_task(&create.branch, |task| task.set_aside(earlier))?;
        let _alone = job.executor.changing_worktrees()?;
        worktree::rename_branch(job.executor.primary, &create.branch, earlier)?;
        crash_point("create:set-aside");
    }
    record_start(job, create)?;
    crash_point("create:recorded");
    let made = provider::provider(job, create.in_app).and_then(|it| it.create(job, create, busy));
    if let Err(error) = &made
        && !interrupted()
    {
        let _ = job.site.state.update(&create.branch, &create.path, |record| {
            record.life.fail_create(format!("{error:#}"))
        });
    }
    made
}

fn record_start(job: &Job, create: &Create) -> Result<()> {
    let (Create { branch, path, .. }, state) = (create, &job.site.state);
    let prompt = create.prompt.as_ref().map(|prompt| &*prompt.0);
    let note_prompt = |task: &mut Task| {
        task.set_prompt(prompt.map(|it| Prompt(redact(it).into())), TaskDigest::of(prompt));
        task.title = create.title.as_deref().map(redact);
    };
    let (fork, own_work) = match &create.start {
        Start::Resume => {
            let agent = Some(create.agent.clone());
            let record = state.update_with_task(branch, path, |record, task| {
                record.session.command = agent;
                note_prompt(task);
            })?;
            return state.set_prompt(branch, prompt.filter(|_| !record.life.is_past(Step::Agent)));
        }
        Start::Fork { commit, .. } => (Some(commit), &None),
        Start::LocalBranch { own_work } | Start::RemoteBranch { own_work, .. } => (None, own_work),
    };
    state.release_name(branch)?;
    if create.is_new_attempt {
        // Or the old agent's output would pass for the new one's last words.
        let _ = std::fs::rename(state.agent_log(branch), state.log_file(branch, "earlier-agent"));
    }
    state.set_prompt(branch, prompt)?;
    state.update_with_task(branch, path, |record, task| {
        let now = Timestamp::now();
        let is_afresh = create.is_new_attempt || fork.is_some() && record.life.creating.is_none();
        if is_afresh || task.attempt().is_none() {
            task.begin(create.attempt, now);
        }
        note_prompt(task);
        // A branch that is taken up again keeps what is known of its history.
        let earlier = if fork.is_some() { BranchWork::default() } else { record.work.clone() };
        let creating = Creating {
            existing_branch: create.existing_branch,
            from: create.from.clone(),
            ..Creating::default()
        };
        *record = Record {
            path: path.clone(),
            identity: identity(create, record),
            life: Life::begin(creating, job.executor.apply, now),
            work: BranchWork {
                source: Some(create.source.clone()),
                fork: fork.cloned().or(earlier.fork),
                own_work: own_work.clone().or(earlier.own_work),
                finished: earlier.finished,
                ..BranchWork::default()
            },
            session: Session::of(create.agent.clone())
                .with_task(prompt.is_some(), create.is_managed),
            pull_request: record.pull_request.take().map(|it| it.carried_over(fork.is_none())),
            ports: std::mem::take(&mut record.ports),
            ..Record::default()
        };
    })?;
    Ok(())
}

/// It keeps its id unless it is a new attempt, which must not inherit mail and gates.
fn identity(create: &Create, record: &Record) -> WorkspaceIdentity {
    let Create { branch, path, .. } = create;
    let mut identity = record.identity.clone();
    if create.is_new_attempt {
        let mut earlier = BTreeSet::from_iter(identity.earlier_ids.drain(..));
        earlier.extend(identity.key.take().into_iter().chain(create.earlier_ids.clone()));
        identity.earlier_ids.extend(earlier);
    }
    let later = (1..).map(|turn| path.join(format!("../{turn}/{}", branch.flat_name())));
    let mut ids = [path.clone()].into_iter().chain(later).map(|path| child_id(&path));
    let key = identity.key.take().or_else(|| ids.find(|id| !identity.earlier_ids.contains(id)));
    WorkspaceIdentity { key: key.filter(|_| !create.in_app), ..identity }
}
