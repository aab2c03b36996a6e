//! Tasks. A task is a text with an origin, attempts and an outcome, and it outlives its workspace.
//!
//! | Module | Answers |
//! |---|---|
//! | `outcome` | How has it ended, and what does its record not say yet? |
//! | `revert` | What takes its landings back? |
//! | `explain` | What is a person told of it? |
//! | `forget` | What can `clean --forget` clear away? |

pub(crate) mod explain;
pub(crate) mod forget;
mod outcome;
pub mod remaining;
pub(crate) mod revert;

pub use outcome::observations;
pub(crate) use outcome::{Look, current, ending, outcome};
pub use revert::way_to_revert;

use super::workspace::{self, Presence, Workspace};
use crate::facts::{Facts, Task, TaskOrigin, TaskOutcome, Verdict};
use crate::manifest::State;
use crate::manifest::desired::{Desired, Goal};
use crate::manifest::policy::{Declared, Prompt};
use crate::names::{Branch, TaskDigest};
use crate::plan::Plan;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::text::{clipped, quoted, some_of};

/// More edits of finished tasks than this share one finding, as after an edit of a shared file.
const EDITS_LISTED: usize = 3;

/// Runs after the workspaces and before the queue, which reverts join.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    if world.facts.policy.is_err() {
        return;
    }
    let mut edited = Vec::new();
    let declared =
        world.declared.keys().filter(|it| world.plans(&Address::Workspace((**it).clone())));
    for workspace in declared.map(|branch| Workspace::new(world, branch)) {
        if workspace.state() == Some(State::Reverted) {
            plan.take(revert::decide(&workspace));
        } else if world.focus.is_none() && is_edited_in_vain(&workspace) == Ok(true) {
            edited.push(workspace.branch);
        }
    }
    if edited.len() > EDITS_LISTED {
        let message =
            format!("{} are finished, so their new prompts run nothing", some_of(&edited, 3));
        plan.find(finished(Address::Tasks, message, "BRANCH"));
    } else {
        for branch in edited {
            let message = "it is finished, so its new prompt runs nothing".into();
            plan.find(finished(Address::Workspace(branch.clone()), message, &quoted(branch)));
        }
    }
    let proposals = world.facts.tasks.iter().filter(|(name, _)| !world.declared.contains_key(name));
    plan.findings.extend(proposals.filter(|_| world.focus.is_none()).filter_map(proposed));
}

fn finished(address: Address, message: String, name: &str) -> Finding {
    let hint = format!(
        "`hiveform restart {name}` runs it afresh, and `hiveform clean --forget` takes finished tables out"
    );
    Finding::new(address, Kind::Waiting, Code::Finished, message, hint)
}

fn proposed((branch, task): (&Branch, &Task)) -> Option<Finding> {
    let TaskOrigin::Agent(by) = &task.origin else { return None };
    let text = task.prompt.as_ref().filter(|_| task.is_proposal())?;
    let message = format!("`{by}` proposes it: {}", clipped(&text.0, 300));
    let name = quoted(branch);
    let hint = format!(
        "`hiveform accept {name}` shows and declares it; `hiveform drop {name}` dismisses it"
    );
    Some(Finding::new(
        Address::Workspace(branch.clone()),
        Kind::Blocked,
        Code::Proposed,
        message,
        hint,
    ))
}

fn wanted<'a>(workspace: &Workspace<'a>) -> Option<&'a Declared> {
    workspace.declared.filter(|it| it.state.is_wanted())
}

/// The number and the prompt's digest of its latest attempt, here or in the source's history.
fn last_attempt<'a>(
    workspace: &Workspace<'a>,
) -> Result<(Option<u32>, Option<&'a TaskDigest>), Finding> {
    if let Some(attempt) = workspace.task.and_then(Task::attempt) {
        return Ok((attempt.number, attempt.digest.as_ref()));
    }
    let landing = workspace::in_trailers(workspace)?.first();
    Ok((landing.map(|it| it.attempt), landing.map(|it| &it.digest)))
}

/// The manifest's prompt, if it is not the one that the latest attempt has.
fn edited_prompt<'a>(workspace: &Workspace<'a>) -> Result<Option<&'a Prompt>, Finding> {
    let Some(declared) = workspace.declared.filter(|it| it.prompt.is_some()) else {
        return Ok(None);
    };
    let (_, digest) = last_attempt(workspace)?;
    Ok(declared.prompt.as_ref().filter(|_| digest.is_some_and(|it| *it != declared.task())))
}

/// Whether the task is to start afresh, from its source.
pub(crate) fn is_new_attempt(workspace: &Workspace) -> Result<bool, Finding> {
    let Some(declared) = wanted(workspace) else { return Ok(false) };
    if declared.attempt > 1
        && last_attempt(workspace)?.0.is_some_and(|last| declared.attempt > last)
    {
        // Another clone may have made that attempt.
        return Ok(workspace::trailed(workspace)?.iter().all(|it| it.attempt < declared.attempt));
    }
    let is_missing = matches!(workspace.presence, Presence::Missing);
    if !is_missing || declared.prompt.is_none() || workspace.unfinished_create().is_some() {
        return Ok(false);
    }
    // A workspace that was asked for in so many words has no use for a merged branch of its name.
    let is_spawned = matches!(workspace.world.desired.goal, Goal::OneOff(..));
    if declared.state == State::Active && (is_spawned || workspace.record.is_none()) {
        let verdict = workspace::verdict(workspace)?;
        let own = workspace.copies(workspace.branch);
        let is_spent = match (verdict, own.local, own.remote) {
            (Verdict::Merged(_) | Verdict::MergedLocally(_) | Verdict::Reverted { .. }, ..) => true,
            // Nothing tells a colleague's fast-forward from a branch that never had work.
            (Verdict::NotStarted, None, Some(pushed)) => {
                workspace.source_tip()? != Some(pushed)
                    && workspace::is_in_source(workspace, pushed)?
            }
            _ => false,
        };
        if is_spent {
            return Ok(true);
        }
    }
    // Unfinished work that was deleted is not what a new prompt means.
    Ok(workspace.record.is_some()
        && edited_prompt(workspace)?.is_some()
        && ending(workspace, Look::Quick)?.is_none_or(|it| it.outcome == TaskOutcome::Dropped))
}

/// The new prompt that its agent has still to be told.
pub(crate) fn amendment<'a>(workspace: &Workspace<'a>) -> Result<Option<&'a Prompt>, Finding> {
    let Some(prompt) = edited_prompt(workspace)? else { return Ok(None) };
    Ok(ending(workspace, Look::Close)?.is_none().then_some(prompt))
}

fn is_edited_in_vain(workspace: &Workspace) -> Result<bool, Finding> {
    let is_made_again = workspace.state() == Some(State::Active) && workspace.worktree().is_none();
    let look =
        if matches!(workspace.presence, Presence::Open(_)) { Look::Close } else { Look::Quick };
    Ok(edited_prompt(workspace)?.is_some() && !is_made_again && outcome(workspace, look)?.is_some())
}

/// What the commands that edit the manifest need to know of a task.
#[derive(Debug, Clone)]
pub struct Standing {
    /// Its record, as it is now.
    pub task: Task,
    /// Whether it has a worktree.
    pub has_worktree: bool,
    /// The `attempt` of its latest attempt, if it has had one.
    pub attempt: Option<u32>,
    /// The digest of the prompt that this attempt has.
    pub digest: TaskDigest,
}

/// Where each of these tasks stands, whether or not it is declared.
pub fn standings(
    desired: &Desired,
    facts: &Facts,
    branches: &[Branch],
) -> Result<Vec<Standing>, Finding> {
    let world = World::new(desired, facts);
    let standing = |branch| {
        let workspace = Workspace::new(&world, world.present_name(branch));
        let task =
            current(&workspace, Look::Close).or_else(|_| current(&workspace, Look::Quick))?;
        let has_begun = workspace.record.is_some()
            || workspace.worktree().is_some()
            || !task.landings().is_empty();
        let declared = workspace.declared.map_or(1, |it| it.attempt);
        let elsewhere = workspace::trailed(&workspace)?.first().map(|it| it.attempt);
        let attempt = last_attempt(&workspace)?.0.max(elsewhere).or(has_begun.then_some(declared));
        let digest =
            last_attempt(&workspace)?.1.cloned().or(workspace.declared.map(Declared::task));
        let digest = digest.unwrap_or_else(|| TaskDigest::of(None));
        Ok(Standing { digest, task, has_worktree: workspace.worktree().is_some(), attempt })
    };
    // All are asked about before the first unknown ends this, so that they are looked up together.
    Vec::from_iter(branches.iter().map(standing)).into_iter().collect()
}
