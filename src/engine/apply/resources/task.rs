//! Forgetting finished tasks, and taking that back.

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::{TrashState, Trashed};
use reconcilers::manifest::policy::TaskPolicy;
use reconcilers::plan::change::{Forget, RestoreBranches};
use reconcilers::text::{count, some_of};

use crate::adapters::trash;
use crate::engine::apply::{Consent, Job};
use crate::sys::crash_point;

/// After a crash, what is left is forgotten again, into an entry of its own.
pub fn forget(job: &Job, Forget { tasks, branches }: &Forget, _: &Consent) -> Result<String> {
    let state = &job.site.state;
    if let Some(first) = branches.keys().next() {
        let entry =
            trash::reserve_for_branches(&state.trash_folder(), &job.site.project.common_dir);
        let item = Trashed {
            branch: first.clone(),
            path: entry.worktree.clone(),
            tip: None,
            builder: None,
            at: Timestamp::now(),
            apply: job.executor.apply,
            bytes: 0,
            state: TrashState::Kept,
            branches: branches.len(),
        };
        state.add_to_trash(&item, &entry)?;
        let _alone = job.executor.changing_worktrees()?;
        trash::take_branches(&entry, branches)?;
    }
    crash_point("forget:trashed");
    state.forget(tasks)?;
    if let Some(mut policy) = state.whole_policy()? {
        policy.set_tasks(tasks.iter().map(|branch| (branch, TaskPolicy::default())));
        state.record_policy(Some(&policy))?;
    }
    let forgot = format!("forgot {}", count(tasks.len(), "task"));
    Ok(if branches.is_empty() {
        forgot
    } else {
        format!("{forgot}; `hiveform undo {}` brings the branches back", job.executor.apply)
    })
}

pub fn restore_branches(
    job: &Job,
    RestoreBranches { from_trash }: &RestoreBranches,
) -> Result<String> {
    let state = &job.site.state;
    let entry = state.mark_in_trash(*from_trash, TrashState::Kept)?;
    let _alone = job.executor.changing_worktrees()?;
    let taken = trash::give_branches_back(&entry, &job.site.project.repository()?)?;
    if !taken.is_empty() {
        anyhow::bail!(
            "these names are in use, so their old tips stay in the trash: {}",
            some_of(&taken, 10)
        );
    }
    crash_point("forget:restored");
    trash::empty(&entry)?;
    state.drop_from_trash(*from_trash).map(|()| String::new())
}
