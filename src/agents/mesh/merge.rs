//! `merge`: a child merges its branch into its source, and tells everyone how that went.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reconcilers::facts::{Facts, ObstacleClass};
use reconcilers::manifest::LandWith;
use reconcilers::manifest::desired::Desired;
use reconcilers::names::{Branch, CommitId, sha256_hex};
use reconcilers::plan::action::ActionId;
use reconcilers::plan::address::Address;
use reconcilers::plan::op::Op;
use reconcilers::plan::world::in_charge;
use reconcilers::resources::workspace::gates_allow_merge;
use reconcilers::text::{quoted, some_of};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Mesh, Reason};
use crate::adapters::anti_hall::{Posted, Purpose, Urgency};
use crate::adapters::devswarm::{Answer, Hivecontrol};
use crate::adapters::git::{self, history, status, worktree};
use crate::adapters::state::Status;
use crate::engine::{apply, observe};
use crate::sys::error::{hint, refuse};
use crate::sys::files::{Durability, exists, read_json, write_atomic};
use crate::sys::redact::redact;
use crate::sys::{crash_point, progress, remove};

const PATIENCE: Duration = Duration::from_mins(3);

/// The result of `merge`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Merged {
    check_merge: Value,
    pub merged: bool,
    /// It has joined the queue, which lands it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub queued: bool,
    raw: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
    broadcast: Option<Broadcast>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Broadcast {
    Posted { ok: bool, sent: bool, seq: Option<i64> },
    Failed { ok: bool, error: String },
}

impl Mesh {
    /// `arguments` are for the app's `merge-into-source`.
    pub fn merge(&self, arguments: &[String]) -> Result<Merged> {
        let (top, common_dir) = (self.own_child_worktree()?, &self.site.project.common_dir);
        if let Some(LandWith::Method(_)) = self.site.policy()?.gates.land {
            self.done(None, None)?;
            let raw =
                "it has joined the queue, and lands once its gates hold; a failure comes by mail"
                    .into();
            return Ok(Merged { queued: true, raw, ..Merged::default() });
        }
        let _lock = apply::lock(&self.site)?;
        self.clear_unfinished_merge()?;
        let recorded = self.site.state.whole_policy()?;
        let desired = Desired::from(recorded.unwrap_or_else(|| self.site.fallback_policy()));
        let mut facts = observe::cheap_facts(&self.site)?;
        let mut all = observe::workspaces(&self.site, &desired, &mut facts)?.into_iter();
        let own = all.find(|found| found.worktree.path == top && !found.worktree.detached);
        let own = own.filter(|own| own.worktree.branch.as_ref() == Some(&own.branch));
        let Some((branch, mut source)) = own.and_then(|own| Some((own.branch, own.source?))) else {
            let cause = "this worktree is not on a workspace's branch, or that has no source";
            return Err(Reason::NoHead.refuse(cause, "switch back to the workspace's branch"));
        };
        self.refuse_if_archived(top)?;
        let seen = facts.clone();
        let app = in_charge(&desired, &seen).ok().flatten();
        let control = app.map(|app| self.control(app, &self.caller.id, top)).transpose()?.flatten();
        if let Some(builder) = app.and_then(|app| app.open_at(top)) {
            source = builder.source.clone().unwrap_or(source);
        } else if !arguments.is_empty() {
            return Err(
                Reason::Usage.refuse("only DevSwarm's merge takes arguments", "leave them out")
            );
        }

        let allowed = |facts: &Facts| gates_allow_merge(&desired, facts, top);
        if let Err(unmet) = observe::settle(&self.site, &desired, &mut facts, allowed) {
            let details = json!({"merged": false, "kind": unmet.kind, "code": unmet.code});
            return Err(Reason::Blocked.refuse_with(unmet.message, unmet.hint, details));
        }
        let _task = progress::task(format!("merging into {source}"));
        let (head, mut merged) = (history::head(common_dir, top)?, Merged::default());
        let left = status::uncommitted(common_dir, top)?;
        let left = some_of(left.iter().map(|work| &work.name), 3);
        merged.warning =
            (!left.is_empty()).then(|| format!("not committed, so not merged: {left}"));
        let attempt = match &control {
            Some(control) => self.merge_in_app(control, arguments, &mut merged),
            None => self.merge_by_git(
                checkout_of(&source, &facts),
                (&branch, &head),
                &source,
                &mut merged,
            ),
        };
        // Whether it merged is read from git, whatever the command reported.
        let tip = observe::cheap_facts(&self.site)?.repository.branches.remove(&source);
        let tip = tip.with_context(|| format!("there is no local branch {source}"));
        let verified = tip.and_then(|tip| {
            let holds = history::is_ancestor(common_dir, &head, &tip)?;
            ensure!(holds, "{source} does not hold {} after the merge", head.short());
            Ok(())
        });
        let failure = verified.err().map(|unmerged| attempt.err().unwrap_or(unmerged));
        merged.merged = failure.is_none();
        merged.hint = failure.as_ref().and_then(hint).map(str::to_owned);
        merged.error = failure.map(|error| format!("{error:#}"));

        let (urgency, news) = match &merged.error {
            None => (Urgency::Normal, format!("merged {branch} into {source} at {}", head.short())),
            Some(error) => {
                (Urgency::High, format!("could not merge {branch} into {source}: {error}"))
            }
        };
        let status = if merged.merged { Status::Done } else { Status::Failed };
        let action = ActionId { address: Address::Workspace(branch), op: Op::Land };
        self.site.state.journal_alone(&action, "`hiveform merge`", &status.because(&news))?;
        crash_point("merge:journalled");
        let once = Purpose::Once(format!("merge:{}", sha256_hex(format!("{head} {news}"))));
        merged.broadcast = Some(match self.post(&self.caller.id, None, once, urgency, &news) {
            Ok(Posted { sent, seq, .. }) => Broadcast::Posted { ok: true, sent, seq },
            Err(error) => Broadcast::Failed { ok: false, error: format!("{error:#}") },
        });
        Ok(merged)
    }

    /// Aborts an earlier merge that a refusing hook or a kill left unfinished in the source's
    /// checkout.
    fn clear_unfinished_merge(&self) -> Result<()> {
        let file = self.site.state.merge_file();
        let Some((checkout, commit)) = read_json::<(PathBuf, CommitId)>(&file)? else {
            return Ok(());
        };
        if exists(&checkout)? {
            worktree::clear_merge(&self.site.project.common_dir, &checkout, &commit)?;
        }
        remove::file(&file)
    }

    /// The check only informs: the merge itself refuses what it cannot do.
    fn merge_in_app(
        &self,
        control: &Hivecontrol,
        arguments: &[String],
        merged: &mut Merged,
    ) -> Result<()> {
        let check = Answer::of(control.verb(&["workspace", "check-merge"], PATIENCE));
        merged.check_merge = check.and_then(Answer::json).unwrap_or_default();
        let merge = control.verb(&["workspace", "merge-into-source"], PATIENCE).args(arguments);
        let answer = Answer::of(merge.kept_by(&self.site.state.keepers()))?;
        merged.raw = redact(&answer.succeeded()?.stdout);
        Ok(())
    }

    /// Merges with git. It starts only a merge that is known to have no conflict, so the source's
    /// checkout is never left in one.
    fn merge_by_git(
        &self,
        checkout: Option<PathBuf>,
        (branch, head): (&Branch, &CommitId),
        source: &Branch,
        merged: &mut Merged,
    ) -> Result<()> {
        let project = &self.site.project;
        let tip = project
            .refs()?
            .commit(&source.local_ref())?
            .with_context(|| format!("there is no local branch {source}"))?;
        let conflicts = git::landing::merge(&project.top, &tip, head)?.is_err();
        let work_in = |path: &Path| status::uncommitted(&project.common_dir, path);
        let work = checkout.as_deref().map(work_in).transpose()?.unwrap_or_default();
        let edits = work.iter().filter(|work| work.class != ObstacleClass::Untracked);
        let edits = some_of(edits.map(|edit| &edit.name), 3);
        merged.check_merge = json!({
            "isMergeable": !conflicts && edits.is_empty() && checkout.is_some(),
            "hasConflicts": conflicts, "targetDirectoryClean": edits.is_empty(),
            "sourceBranchCheckedOut": checkout.is_some(), "sourceBranchPath": checkout,
        });
        let (cause, hint) = match checkout {
            _ if conflicts => {
                ("it conflicts".into(), format!("run `git merge {}` here first", quoted(source)))
            }
            None => ("no worktree has it checked out".into(), "check it out in the Primary".into()),
            Some(_) if !edits.is_empty() => {
                (format!("its checkout has edits: {edits}"), "have them committed first".into())
            }
            Some(checkout) => {
                let state = &self.site.state;
                let begun = serde_json::to_vec(&(&checkout, head))?;
                write_atomic(&state.merge_file(), begun, Durability::Synced)?;
                let said = worktree::merge(&checkout, branch, head, &state.keepers());
                crash_point("merge:ran");
                self.clear_unfinished_merge()?;
                return said.map(|said| merged.raw = said);
            }
        };
        Err(refuse(cause, hint))
    }
}

fn checkout_of(source: &Branch, Facts { repository, .. }: &Facts) -> Option<PathBuf> {
    let holder =
        repository.children.iter().find(|it| it.branch.as_ref() == Some(source) && !it.detached);
    let in_primary = repository.primary_branch.as_ref() == Some(source);
    in_primary.then_some(&repository.primary).or(holder.map(|it| &it.path)).cloned()
}
