//! The throwaway checkout in which a reviewer works, and the order that starts it there.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use gix_hash::ObjectId;
use reconcilers::facts::agent_state::Ending;
use reconcilers::facts::{ChangeQuestion, Delivered, LongJob, Record, RoundResult};
use reconcilers::manifest::LaunchMethod;
use reconcilers::names::{AgentId, Branch, CommitId};
use reconcilers::plan::change::RunReview;
use reconcilers::plan::grant::Grant;
use reconcilers::resources::agent::message::Author;
use reconcilers::resources::reviewer::brief::{Brief, Patch, steers_a_host};

use crate::adapters::anti_hall::mail::waiting;
use crate::adapters::commands::Identity;
use crate::adapters::git::landing::Tip;
use crate::adapters::git::objects::object_id;
use crate::adapters::git::sandbox::Sandbox;
use crate::adapters::git::{admin, change};
use crate::adapters::hosts;
use crate::adapters::state::Slot;
use crate::engine::agent::{Order, Turn, Workplace, control};
use crate::engine::apply::Job;
use crate::engine::apply::queue::worktree::Worktree;
use crate::engine::apply::resources::workspace::commands;
use crate::sys::files::{exists, list, real_path};
use crate::sys::redact::redact;
use crate::sys::remove;

/// Checks out the merge result, with the source's copy of all that would steer a host, and sets it up.
pub fn prepare(job: &Job, review: &RunReview, agent: &AgentId) -> Result<Order> {
    let RunReview { branch, source, question, .. } = review;
    let Job { site, executor, .. } = job;
    let objects = site.objects(&review.head)?;
    let sandbox = Sandbox::for_landing(&objects, executor.primary);
    let source_tip = Tip::read(&objects, &question.source)?;
    let [before, after] = change::trees(&sandbox, question)?;
    // It differs from the source if the work stands on another workspace's.
    let base = on_top(&sandbox, &source_tip, before, "Work that lands first")?;
    let merged = on_top(&sandbox, &base, after, "The change under review")?;
    let (tree, put_back) = change::put_back(&sandbox, after, source_tip.tree, steers_a_host)?;
    let tip =
        on_top(&sandbox, &merged, tree, "Not part of the change: the source's files for agents")?;

    let logs = setup_logs(job, &review.branch);
    remove::tree(&logs)?;
    let path = site.state.review_checkout(agent);
    let worktree = Worktree::at(job, path, logs, &tip.commit)?;
    let filled = worktree.fill(&objects, &tip, true)?;
    let ready = worktree.ready(&tip, branch, source)?;
    // The queue finds out whose fault such a failure is.
    let failure = match filled {
        Ok(_) => ready.run_setup(Some(branch))?,
        Err(failure) => Some(failure),
    };
    let checks = review.checks.values().map(|check| ready.identity.expand(check, &tip.commit));
    let (mail, _) = waiting::mail(&site.store, &review.path, &review.ids)?;
    let replies =
        mail.iter().filter(|it| it.author == Author::Person).map(|it| match &it.answers {
            Some(question) => format!("The author asked: {question}\nThe answer: {}", it.body),
            None => it.body.clone(),
        });
    let brief = Brief {
        review,
        agent,
        change: patch(&sandbox, &base.commit, &merged.commit)?,
        since: since_last_fail(&sandbox, review, &base, &merged).unwrap_or_default(),
        put_back,
        checks: checks.collect::<Result<_, _>>().map_err(|cause| anyhow!(cause))?,
        setup_failure: failure.map(|it| it.message() + &it.ran.last_lines()),
        replies: replies.collect(),
    };
    let mut message = brief.message();
    message.task = message.task.as_deref().map(redact);
    let command = review.reviewer.command();
    Ok(Order {
        grant: hosts::abilities(&command).converses.then(|| Grant::for_reviewer(&brief.checks)),
        command,
        arguments: Vec::new(),
        workplace: Workplace {
            branch: branch.clone(),
            path: real_path(&worktree.path),
            source: Some(source.clone()),
            primary: executor.primary.to_owned(),
            id: None,
            ports: ready.identity.ports,
            env_file: executor.planner.desired.policy.setup.env_file.clone(),
            app_repository: None,
        },
        launch: Some(LaunchMethod::Headless),
        has_terminal: false,
        memory_limit: review.memory_limit,
        one_turn: Some(review.timeout),
        resume: None,
        turn: Turn { number: 1, message, delivered: Delivered::new() },
        log: site.state.log_file(branch, "reviewer"),
    })
}

fn on_top(sandbox: &Sandbox, parent: &Tip, tree: ObjectId, subject: &str) -> Result<Tip> {
    if tree == parent.tree {
        return Ok(parent.clone());
    }
    let commit = sandbox.commit_as(subject, tree, &[object_id(&parent.commit)])?;
    Ok(Tip { commit: commit.to_string().parse()?, tree })
}

/// git runs in the Primary, so that no attribute of the change can hide a part of it.
fn patch(sandbox: &Sandbox, from: &CommitId, to: &CommitId) -> Result<Patch> {
    let diff = sandbox.git()?.args(["diff-tree", "-p", "-M", "--ignore-submodules=none"]);
    let text = diff.args([from.as_str(), to.as_str()]).stdout()?;
    Ok(Patch { from: from.clone(), to: to.clone(), text: String::from_utf8_lossy(&text).into() })
}

/// The failed work is merged into today's source, so that what others have landed is left out.
fn since_last_fail(
    sandbox: &Sandbox,
    review: &RunReview,
    base: &Tip,
    merged: &Tip,
) -> Result<Option<Patch>> {
    let failed = review.earlier.iter().rfind(|it| matches!(it.result, RoundResult::Failed(_)));
    let Some(failed) = failed else { return Ok(None) };
    let question = ChangeQuestion {
        head: failed.of.change.head.clone(),
        to_keep: Vec::new(),
        to_leave_out: Vec::new(),
        published: Vec::new(),
        ..review.question.clone()
    };
    let [_, then] = change::trees(sandbox, &question)?;
    patch(
        sandbox,
        &on_top(sandbox, base, then, "The version that failed its review")?.commit,
        &merged.commit,
    )
    .map(Some)
}

fn setup_logs(job: &Job, branch: &Branch) -> PathBuf {
    job.site.state.workspace_folder(branch).join("review-setup")
}

/// Tears down the checkout of a reviewer that has ended, and deletes it.
pub fn clear(job: &Job, agent: &AgentId) -> Result<()> {
    let state = &job.site.state;
    let path = state.review_checkout(agent);
    let order = state.agent_folder(agent).read::<Order>(Slot::Assignment)?;
    if let Some(Order { workplace: place, .. }) = order.filter(|_| path.exists()) {
        let identity = Identity {
            branch: &place.branch,
            path: &path,
            source: place.source.as_ref(),
            primary: job.executor.primary,
            id: None,
            ports: place.ports,
            variables: commands::variables(job)?,
        };
        let log = setup_logs(job, &place.branch).join("teardown.log");
        Worktree::tear_down(job, &identity, Some(&place.branch), log)?;
    }
    // It holds the whole brief, and without it the reviewer is never started again.
    state.agent_folder(agent).clear(Slot::Assignment)?;
    delete(job, &path)
}

fn delete(job: &Job, checkout: &Path) -> Result<()> {
    let admin = admin::pointing_to(&job.site.project.common_dir, &real_path(checkout))?;
    if let Some(admin) = admin {
        let _alone = job.executor.changing_worktrees()?;
        remove::tree(&admin)?;
    }
    remove::tree(checkout.parent().unwrap_or(checkout))
}

/// Clears the reviews that a killed run has left, and that no plan has asked for since.
pub fn clear_abandoned(job: &Job) -> Result<()> {
    let state = &job.site.state;
    // The ledger names a review before its folder is made, so it is read second.
    let folders = list(&state.reviews_folder())?;
    let ledger = state.ledger()?;
    for folder in folders {
        let name = folder.file_name().and_then(|it| it.to_str());
        let Some(agent) = name.and_then(|it| it.parse::<AgentId>().ok()) else { continue };
        let is_named = |it: &Record| it.reviews.begun().is_some_and(|it| it.agent == agent);
        let branch = ledger.iter().find(|(_, record)| is_named(record)).map(|(branch, _)| branch);
        let claim = branch.map(|it| state.claim(&LongJob::Review(it.clone()))).transpose()?;
        let owners = state.agent_folder(&agent);
        if matches!(claim, Some(None)) || owners.has_owner()? || !exists(&folder)? {
            continue;
        }
        control::end(&owners, job.executor.planner.desired.agent_grace, &Ending::Killed)?;
        clear(job, &agent)?;
    }
    Ok(())
}
