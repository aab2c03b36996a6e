//! Creating a workspace. The ledger is written first, so that a crash at any later step is resumed.

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::{Creating, Record, Session, Step};
use reconcilers::names::TaskDigest;
use reconcilers::plan::change::{Create, Start};

use super::provider;
use crate::adapters::git::worktree;
use crate::adapters::project::child_id;
use crate::engine::apply::Job;
use crate::sys::crash_point;
use crate::sys::interrupt::interrupted;

pub fn create(job: &Job, create: &Create) -> Result<String> {
    let busy = job.lock_workspace(&create.branch)?;
    // The old branch is renamed before the record is written. Afterwards it would be mistaken for
    // the new workspace's own branch.
    if let Start::Fork { sets_aside: Some(earlier), .. } = &create.start {
        let _alone = job.executor.changing_worktrees()?;
        worktree::rename_branch(job.executor.primary, &create.branch, earlier)?;
    }
    record_start(job, create)?;
    crash_point("create:recorded");
    let made = provider::provider(job, create.in_app).and_then(|it| it.create(job, create, busy));
    if let Err(error) = &made
        && !interrupted()
    {
        let _ = job.site.state.update(&create.branch, &create.path, |record| {
            record.creating.iter_mut().for_each(|creating| {
                (creating.failed, creating.cause) = (true, Some(format!("{error:#}")))
            })
        });
    }
    made
}

fn record_start(job: &Job, create: &Create) -> Result<()> {
    let (Create { branch, path, .. }, state) = (create, &job.site.state);
    let prompt = create.prompt.as_ref().map(|prompt| &*prompt.0);
    let (fork, own_work) = match &create.start {
        Start::Resume => {
            let agent = Some(create.agent.clone());
            let record = state.update(branch, path, |record| record.session.command = agent)?;
            return state.set_prompt(branch, prompt.filter(|_| !record.is_past(Step::Agent)));
        }
        Start::Fork { commit, .. } => (Some(commit), &None),
        Start::LocalBranch { own_work } | Start::RemoteBranch { own_work, .. } => (None, own_work),
    };
    state.release_name(branch)?;
    state.set_prompt(branch, prompt)?;
    state.update(branch, path, |record| {
        // A branch that is taken up again keeps what is known of its history.
        let earlier = if fork.is_some() { Record::default() } else { record.clone() };
        let is_same = record.path == *path && create.earlier_ids.is_empty();
        let is_unfinished = record.creating.is_some() && record.path == *path;
        let earlier_ids =
            if is_unfinished { record.earlier_ids.clone() } else { create.earlier_ids.clone() };
        let mut ids = (0..).map(|turn| {
            if turn == 0 {
                child_id(path)
            } else {
                child_id(&path.join(format!("../{turn}/{}", branch.flat_name())))
            }
        });
        let key = record
            .key
            .take()
            .filter(|_| is_same || is_unfinished)
            .or_else(|| ids.find(|id| !earlier_ids.contains(id)));
        *record = Record {
            key: key.filter(|_| !create.in_app),
            earlier_ids: if is_same { record.earlier_ids.clone() } else { earlier_ids },
            former_names: record.former_names.clone(),
            path: path.clone(),
            source: Some(create.source.clone()),
            fork: fork.cloned().or(earlier.fork),
            own_work: own_work.clone().or(earlier.own_work),
            finished: earlier.finished,
            task: Some(TaskDigest::of(prompt)),
            created_at: Some(Timestamp::now()),
            created_by: Some(job.executor.apply),
            creating: Some(Creating {
                existing_branch: create.existing_branch,
                from: create.from.clone(),
                ..Creating::default()
            }),
            session: Session::of(create.agent.clone())
                .with_task(prompt.is_some(), create.is_managed),
            ports: std::mem::take(&mut record.ports),
            ..Record::default()
        };
    })?;
    Ok(())
}
