//! `gate` and `done`. Every gate that is set here is stamped with its worktree's HEAD.

use std::path::Path;

use anyhow::{Context, Result};
use reconcilers::facts::{ObstacleClass, Record};
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::policy::GatePolicy;
use reconcilers::names::{Branch, CommitId, GateName, WorkspaceId};
use reconcilers::resources::workspace::{is_unchanged, merge_proof};
use reconcilers::text::{quoted, some_of};
use serde::Serialize;

use super::send::check_body;
use super::{Failure, Mesh, Reason, declared_id};
use crate::adapters::anti_hall::{MERGED_VERIFIED, Purpose, Readiness, Urgency};
use crate::adapters::site::Site;
use crate::adapters::{git, hosts};
use crate::engine::{agent, observe};
use crate::sys::crash_point;
use crate::sys::redact::redact;

/// The gates to set and to clear.
pub struct Request {
    /// None for the caller's own.
    pub id: Option<WorkspaceId>,
    pub set: Vec<GateName>,
    pub clear: Vec<GateName>,
    pub by: Option<String>,
}

/// The result of `gate`.
#[derive(Serialize)]
pub struct Gated {
    id: WorkspaceId,
    set: Vec<GateName>,
    cleared: Vec<GateName>,
    #[serde(flatten)]
    readiness: Readiness,
    tracked: bool,
    head: Option<CommitId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

/// The result of `done`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Done {
    id: WorkspaceId,
    gate_set: bool,
    #[serde(flatten)]
    readiness: Readiness,
    head: CommitId,
    messaged: bool,
    duplicate: bool,
    to: WorkspaceId,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_error: Option<String>,
}

impl Mesh {
    pub fn gate(&self, Request { id, set, clear, by }: Request) -> Result<Gated> {
        let id = id.map(|id| self.find(&id, Reason::UnregisteredWorkspace)).transpose()?;
        let worktree = match &id {
            Some(id) => self.worktree(id),
            None => Some(self.own_child_worktree()?),
        };
        self.refuse_unclaimable(&set)?;
        // Clearing needs no commit, so it works where the worktree is gone.
        let head = self.head(worktree);
        let head = if set.is_empty() { head.ok() } else { Some(head?) };

        let mut marks = set.clone();
        let mut unmarks = clear.clone();
        let mut warning = None;
        if let Some(worktree) = worktree.filter(|_| set.contains(&GateName::merged())) {
            warning = self.prove_merged(worktree).err().map(|why| {
                format!("`merged` holds by git's proof alone, and there is none: {why:#}")
            });
            let verdicts = if warning.is_none() { &mut marks } else { &mut unmarks };
            verdicts.push(MERGED_VERIFIED.parse()?);
        }
        let id = id.map_or_else(|| self.admit_caller(), Ok)?;
        self.writer()?.set_gates(&id, &marks, &unmarks, head.as_ref(), by.as_deref())?;
        let readiness = self.writer()?.readiness(&id, worktree, head.as_ref())?;
        Ok(Gated { id, set, cleared: clear, readiness, tracked: true, head, warning })
    }

    /// The gate stands even if the Primary cannot be told; running it again sends the message.
    pub fn done(
        &self,
        id: Option<&WorkspaceId>,
        summary: Option<&str>,
        no_change: bool,
    ) -> Result<Done> {
        let worktree = Some(self.own_child_worktree()?);
        if let Some(other) = id.filter(|id| !self.owns(id)) {
            let cause = format!("this is {}, not {other}", self.caller.id);
            return Err(Reason::NotOwnWorkspace.refuse(cause, "run it in that one's worktree"));
        }
        let gates = [GateName::done()];
        self.refuse_unclaimable(&gates)?;
        let summary = summary.filter(|text| !text.trim().is_empty());
        summary.map(check_body).transpose()?;
        self.refuse_unfinished()?;
        let branch = self.own_branch()?;
        if no_change {
            self.refuse_work(branch.as_ref(), summary)?;
        }
        let head = self.head(worktree)?;
        let id = self.admit_caller()?;
        if let Some(branch) = &branch {
            let summary = summary.map(|text| redact(text.trim()));
            let task = self.site.state.task(branch)?.unwrap_or_default();
            if summary.is_some() || task.attempt().is_some_and(|it| it.claims_no_change) {
                self.site.state.update_task(branch, |task| task.report_done(summary, no_change))?;
            }
        }
        self.mark_delivered_mail_as_read()?;
        self.writer()?.set_gates(&id, &gates, &[], Some(&head), None)?;
        crash_point("done:marked");

        let to = self.find(&self.site.project.primary_id(), Reason::UnregisteredRecipient)?;
        let ending = summary.map(|text| format!(": {text}")).unwrap_or_default();
        let body = format!("[[ANTIHALL_DONE]] {id} reports done at {}{ending}", head.short());
        let once = Purpose::Once(format!("done:{id}:{head}"));
        let told = self.post(&id, Some(&to), once, Urgency::Normal, &body).map_err(Failure::from);
        Ok(Done {
            readiness: self.writer()?.readiness(&id, worktree, Some(&head))?,
            id,
            gate_set: true,
            head,
            messaged: told.is_ok(),
            duplicate: told.as_ref().is_ok_and(|posted| !posted.sent),
            to,
            kind: "done",
            message_reason: told.as_ref().err().map(|failure| failure.reason),
            message_error: told.err().map(|failure| failure.error),
        })
    }

    /// An agent that is done has acted on the mail in its prompt.
    fn mark_delivered_mail_as_read(&self) -> Result<()> {
        let Site { project, state, .. } = &self.site;
        let branch = project.refs()?.head(&project.top).and_then(|head| head.branch);
        // A ledger that cannot be read must not keep the work from being reported.
        let record = branch.and_then(|branch| state.record(&branch).ok()?).unwrap_or_default();
        agent::mail::mark_as_read(self.writer()?, &record.session.delivered)
    }

    pub(super) fn own_child_worktree(&self) -> Result<&Path> {
        if self.caller.is_primary {
            let hint = "run it in a child's worktree; `hiveform gate` also takes a child's id";
            return Err(Reason::PrimaryCheckout.refuse("this is the Primary checkout", hint));
        }
        Ok(&self.site.project.top)
    }

    /// The branch that the ledger has for this worktree. It refuses if the worktree is on another,
    /// since the commits there would never land.
    pub(super) fn own_branch(&self) -> Result<Option<Branch>> {
        let project = &self.site.project;
        let refs = project.refs()?;
        let head = refs.head(&project.top);
        let now = head.and_then(|it| it.branch.filter(|_| !it.is_detached));
        let is_here = |record: &Record| record.path == project.top && !record.life.deleted;
        if let Some(now) = &now
            && self.site.state.record(now)?.is_some_and(|record| is_here(&record))
        {
            return Ok(Some(now.clone()));
        }
        for (own, _) in self.site.state.ledger()?.iter().filter(|(_, record)| is_here(record)) {
            // One that is gone was renamed, or deleted after its merge.
            if refs.commit(&own.local_ref())?.is_some() {
                let (place, work) = match &now {
                    Some(other) => (format!("on `{other}`"), quoted(other)),
                    None => {
                        ("on a detached HEAD".into(), self.head(Some(&project.top))?.short().into())
                    }
                };
                let cause = format!("this worktree is {place}, and only `{own}` lands");
                let hint = format!(
                    "run `git switch {} && git merge {work}`, then `hiveform done`",
                    quoted(own)
                );
                return Err(Reason::NoHead.refuse(cause, hint));
            }
        }
        Ok(None)
    }

    /// `--no-change` needs a reason, and a branch that changes nothing.
    fn refuse_work(&self, branch: Option<&Branch>, summary: Option<&str>) -> Result<()> {
        if summary.is_none() {
            return Err(
                Reason::Usage.refuse("--no-change needs a reason", "give it with --summary TEXT")
            );
        }
        let Some(branch) = branch else { return Ok(()) };
        let mut facts = observe::cheap_facts(&self.site)?;
        let desired = Desired::from(self.site.policy()?);
        if observe::settle(&self.site, &desired, &mut facts, |facts| {
            is_unchanged(&desired, facts, branch)
        }) == Ok(false)
        {
            let hint = "run `hiveform done` without --no-change, or take those commits back";
            return Err(
                Reason::Refused.refuse("this branch has commits that change something", hint)
            );
        }
        Ok(())
    }

    fn refuse_unfinished(&self) -> Result<()> {
        let top = &self.site.project.top;
        let own = declared_id().and_then(|id| self.worktree(&id)).filter(|own| own != top);
        if let Some(own) = own.filter(|_| hosts::is_own_worktree(&self.site.home, top)) {
            let hint =
                format!("merge this branch into the one in {}, and run it there", own.display());
            return Err(Reason::NotOwnWorkspace.refuse(
                "this is a worktree that your host has made, and not your workspace",
                hint,
            ));
        }
        let mut found = observe::uncommitted(&self.site, top)?;
        let paused = found.extract_if(.., |it| it.class == ObstacleClass::Operation).last();
        let files = Vec::from_iter(found.into_iter().map(|it| it.name));
        let (cause, hint) = match paused {
            Some(paused) => (
                format!("a `git {}` is under way", paused.name),
                "finish it as `git status` says, and run `hiveform done` again",
            ),
            None if files.is_empty() => return Ok(()),
            None => (
                format!("this work is not committed: {}", some_of(&files, 20)),
                "commit it or remove it, and run `hiveform done` again",
            ),
        };
        Err(Reason::Uncommitted.refuse_with(
            cause,
            hint,
            serde_json::json!({"files": files[..files.len().min(200)]}),
        ))
    }

    fn refuse_unclaimable(&self, gates: &[GateName]) -> Result<()> {
        if gates.iter().any(|gate| gate.as_str() == MERGED_VERIFIED) {
            let cause = format!("`{MERGED_VERIFIED}` records git's proof, and cannot be claimed");
            return Err(Reason::Usage.refuse(cause, "set `merged`, which asks git"));
        }
        let GatePolicy { checks, manual, .. } = self.site.policy()?.gates;
        if let Some(gate) = gates.iter().find(|gate| manual.contains(gate)) {
            let hint = "run `hiveform done`; a person then sets it with `hiveform approve`";
            return Err(Reason::Refused.refuse(format!("only a person sets `{gate}`"), hint));
        }
        match gates.iter().find_map(|gate| checks.get_key_value(gate)) {
            Some((gate, command)) => Err(Reason::GateHasCheck.refuse(
                format!("`{gate}` holds only when hiveform has run its check, {command}"),
                "commit your work and run `hiveform done`; the next apply runs the check",
            )),
            None => Ok(()),
        }
    }

    /// The worktree's HEAD, or a refusal. A gate that was set without a commit would hold for ever.
    fn head(&self, worktree: Option<&Path>) -> Result<CommitId> {
        let read = || {
            let worktree = worktree.context("it has no worktree")?;
            git::history::head(&self.site.project.common_dir, worktree)
        };
        read().map_err(|error| {
            let cause = format!("there is no commit to stamp the gate with: {error:#}");
            Reason::NoHead.refuse(cause, "bring its worktree back, or make a first commit")
        })
    }

    /// Asks the planner, so that the answer is the one that `plan` gives.
    fn prove_merged(&self, worktree: &Path) -> Result<()> {
        let mut facts = observe::cheap_facts(&self.site)?;
        let desired = Desired::from(self.site.policy()?);
        let proof = observe::settle(&self.site, &desired, &mut facts, |facts| {
            merge_proof(&desired, facts, worktree)
        });
        proof.map(drop).map_err(anyhow::Error::msg)
    }
}
