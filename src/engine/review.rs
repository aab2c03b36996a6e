//! A person's decisions about a workspace: an approval, a rejection or an answer.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::{Cause, Facts, Record, Task, TaskOutcome};
use reconcilers::landing_rules::Objection;
use reconcilers::manifest::desired::Desired;
use reconcilers::names::{Branch, GateName, ShortCommit};
use reconcilers::plan::action::ActionId;
use reconcilers::plan::address::Address;
use reconcilers::plan::change::Change;
use reconcilers::plan::finding::Finding;
use reconcilers::plan::op::Op;
use reconcilers::resources::pull_request;
use reconcilers::resources::workspace::{Located, ToApprove, is_unchanged, to_approve, to_reject};
use reconcilers::text::{quoted, some_of};

use super::agent::control;
use super::apply::refuse_automation;
use super::planner::Planner;
use super::pull_requests::Moment;
use super::{observe, status};
use crate::adapters::anti_hall::{Letter, Purpose, Urgency, Writer, check_size};
use crate::adapters::hosts;
use crate::adapters::project::child_id;
use crate::adapters::site::Site;
use crate::adapters::state::Status;
use crate::sys::error::refuse;
use crate::sys::redact::redact;

/// Approves the change that a workspace would make, and says so. With `seen`, its HEAD must still be
/// that commit.
pub fn approve(
    site: &Site,
    manifest: Option<&Path>,
    workspace: &Located,
    seen: Option<&ShortCommit>,
) -> Result<String> {
    refuse_agents(site)?;
    let Located { branch, worktree, ids, .. } = workspace;
    let gates = site.policy()?.gates.manual;
    let ToApprove { head, approval, held, objections } = ask(site, manifest, branch, to_approve)?;
    let overrules = approval.as_ref().map_or(&[][..], |it| &it.overrules).to_vec();
    let is_unchanged = ask(site, manifest, branch, is_unchanged)?;
    if gates.is_empty() && overrules.is_empty() && held.is_empty() && !is_unchanged {
        let hint = "name a gate in `manual` under [gates], and run `hiveform apply --confirm`";
        return Err(refuse("the recorded policy has no gate for a person to set", hint));
    }
    if let Some(seen) = seen.filter(|seen| !head.as_str().starts_with(seen.as_str())) {
        let hint = format!("read `hiveform diff {}` again", quoted(branch));
        return Err(refuse(
            format!("`{branch}` has moved on from {seen} to {}", head.short()),
            hint,
        ));
    }
    if is_unchanged {
        let end =
            |_: &mut Record, task: &mut Task| task.end(TaskOutcome::NoChange, Timestamp::now());
        site.state.update_with_task(branch, &worktree.path, end)?;
        journal(site, branch, Op::Approve, "agreed that nothing needs changing")?;
        return Ok(format!(
            "Agreed that {branch} needs no change. The tasks that wait for it can start."
        ));
    }
    site.state.update(branch, &worktree.path, |record| {
        record.results.approve(&gates, &head);
        record.review.approval = approval;
        record.reviews.start_afresh();
        record.results.setback.take_if(|it| it.cause == Cause::Reviewer);
    })?;
    journal(site, branch, Op::Approve, &format!("approved at {}", head.short()))?;
    // The marks in the mesh are only for anti-hall. hiveform reads approvals from the ledger.
    let mesh = site.mesh_writer()?;
    ids.iter().try_for_each(|id| mesh.set_gates(id, &gates, &[], Some(&head), None))?;
    mesh.refresh_summary()?;
    let mut said = format!("Approved {branch} at {head}. Any other change needs a new approval.");
    if !held.is_empty() {
        said += &format!("\nIt may change {}.", some_of(&held, 10));
    }
    for allowed in overrules {
        said += &format!("\nIt may land although {allowed}.");
    }
    if !objections.is_empty() {
        said +=
            &format!("\nIts agent has first to answer this: {}.", Objection::summary(&objections));
    }
    Ok(said)
}

/// Asks the planner about the same change that `diff` shows.
fn ask<T>(
    site: &Site,
    manifest: Option<&Path>,
    branch: &Branch,
    question: fn(&Desired, &Facts, &Branch) -> Result<T, Finding>,
) -> Result<T> {
    site.allow_downloads();
    let (desired, mut facts) = status::open(site, manifest)?;
    let answer =
        observe::settle(site, &desired, &mut facts, |facts| question(&desired, facts, branch));
    answer.map_err(|finding| refuse(format!("`{branch}`: {}", finding.message), finding.hint))
}

/// Takes back `done` and every approval, and tells the agent why.
pub fn reject(
    site: &Site,
    manifest: Option<&Path>,
    workspace: &Located,
    reason: &str,
) -> Result<()> {
    let Located { branch, worktree, ids, .. } = workspace;
    let change = ask(site, manifest, branch, to_reject)?;
    let body = format!(
        "Your work was not accepted: {reason}\nCommit what that calls for, and run `hiveform done` again."
    );
    // The mail is sent first, because unread mail keeps the work from landing even if the other
    // steps are interrupted.
    let mesh = send(site, workspace, reason, &body)?;
    site.state.update_with_task(branch, &worktree.path, |record, task| {
        task.reject(redact(reason));
        record.results.void_approvals();
        record.review.reject(change.as_ref());
        record.reviews.start_afresh();
    })?;
    let cleared = [vec![GateName::done()], site.policy()?.gates.manual].concat();
    ids.iter()
        .try_for_each(|id| mesh.set_gates(id, &[], &cleared, worktree.head.as_ref(), None))?;
    journal(site, branch, Op::Reject, reason)?;
    mesh.refresh_summary()?;
    close_as_planned(site, manifest, branch)
}

/// The plan closes the pull request of work that is called off. That cannot wait for the next apply.
fn close_as_planned(site: &Site, manifest: Option<&Path>, branch: &Branch) -> Result<()> {
    let Some(known) = site.state.record(branch)?.and_then(|record| record.pull_request) else {
        return Ok(());
    };
    let (desired, mut facts) = status::open(site, manifest)?;
    let planner = Planner::new(site, desired);
    if known.was_closed_by_a_person() {
        // That person may have reopened it since.
        let mut asked = pull_request::to_ask(&planner.desired, &facts);
        asked.retain(|of| of.branch == *branch);
        let forge = planner.pull_requests(&facts.repository.primary);
        forge.ask(&asked, Moment::AfterPush, || Ok(()))?;
        (facts.ledger, facts.tasks) = observe::ledger(site);
    }
    let plan = planner.plan(&mut facts, Some(&Address::PullRequest(branch.clone())));
    for action in &plan.actions {
        if let Change::ClosePullRequest(close) = &action.change {
            let note = planner.pull_requests(&facts.repository.primary).close(&close.of, None)?;
            site.state.journal_alone(&action.id(), &action.reason, &Status::Done.because(note))?;
        }
    }
    Ok(())
}

/// Answers its question, or gives it a new instruction.
pub fn reply(site: &Site, workspace: &Located, text: &str) -> Result<()> {
    let mesh = send(site, workspace, text, text)?;
    workspace
        .ids
        .iter()
        .try_for_each(|id| site.state.note_reply(id, Timestamp::now().as_millisecond()))?;
    mesh.refresh_summary()
}

fn send(
    site: &Site,
    Located { worktree, ids, .. }: &Located,
    text: &str,
    body: &str,
) -> Result<Writer> {
    if text.trim().is_empty() {
        return Err(refuse("the message is empty", "say in it what the agent should do"));
    }
    check_size(body)?;
    let mesh = site.mesh_writer()?;
    let to = ids.first().cloned().unwrap_or_else(|| child_id(&worktree.path));
    if ids.is_empty() {
        mesh.register(&to, &worktree.path)?;
    }
    let from = &site.project.primary_id();
    let purpose =
        if refuse_agents(site).is_ok() { Purpose::from_a_person() } else { Purpose::Note };
    mesh.post(&Letter {
        from,
        to: Some(&to),
        purpose,
        urgency: Urgency::High,
        body,
        reader: None,
    })?;
    Ok(mesh)
}

fn journal(site: &Site, branch: &Branch, op: Op, detail: &str) -> Result<()> {
    let action = ActionId { address: Address::Workspace(branch.clone()), op };
    site.state.journal_alone(&action, "a person's review", &Status::Done.because(detail))
}

fn refuse_agents(site: &Site) -> Result<()> {
    refuse_automation("`approve`")?;
    if is_under_agent(site)? {
        let cause = "`approve` is for people, and an agent has started this";
        return Err(refuse(cause, "a person runs it from their own shell"));
    }
    Ok(())
}

/// Whether the caller runs under an agent's process. That catches an agent that has cleared its
/// environment.
pub fn is_under_agent(site: &Site) -> Result<bool> {
    Ok(control::is_under_an_agent(site)? || hosts::calling().is_some())
}
