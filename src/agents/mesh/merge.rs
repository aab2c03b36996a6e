//! `merge`: a child merges its branch into its source, and tells everyone how that went.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use reconcilers::facts::{Facts, ObstacleClass};
use reconcilers::landing_rules::Objection;
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::{Argv, LandMethod, LandWith, Remote, State};
use reconcilers::names::{Branch, sha256_hex};
use reconcilers::plan::change::Change;
use reconcilers::plan::op::Op;
use reconcilers::plan::world::in_charge;
use reconcilers::text::some_of;
use serde::Serialize;
use serde_json::{Value, json};

use super::lifecycle::OneOff;
use super::{Mesh, Reason};
use crate::adapters::anti_hall::{Posted, Purpose, Urgency};
use crate::adapters::devswarm::Answer;
use crate::adapters::git::{self, history, status};
use crate::engine::observe;
use crate::sys::crash_point;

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
        let top = self.own_child_worktree()?;
        let common_dir = &self.site.project.common_dir;
        if let Some(LandWith::Method(_)) = self.site.policy()?.gates.land {
            self.done(None, None, false)?;
            let raw =
                "it has joined the queue, and lands once its gates hold; a failure comes by mail"
                    .into();
            return Ok(Merged { queued: true, raw, ..Merged::default() });
        }
        git::version::require()?;
        self.site.allow_downloads();
        let mut policy =
            self.site.state.whole_policy()?.unwrap_or_else(|| self.site.fallback_policy());
        let recorded = Desired::from(policy.clone());
        let mut facts = observe::cheap_facts(&self.site)?;
        let mut all = observe::workspaces(&self.site, &recorded, &mut facts)?.into_iter();
        let own = all.find(|found| found.worktree.path == top && !found.worktree.detached);
        let own = own.filter(|own| own.worktree.branch.as_ref() == Some(&own.branch));
        let Some((branch, mut source)) = own.and_then(|own| Some((own.branch, own.source?))) else {
            let cause = "this worktree is not on a workspace's branch, or that has no source";
            return Err(Reason::NoHead.refuse(cause, "switch back to the workspace's branch"));
        };
        self.refuse_if_archived(top)?;

        let mut merged = Merged::default();
        let mut way = LandWith::Method(LandMethod::Merge);
        let app = in_charge(&recorded, &facts).unwrap_or_default();
        let control = app.map(|app| self.control(app, &self.caller.id, top)).transpose()?.flatten();
        if let Some(builder) = app.and_then(|app| app.open_at(top)) {
            source = builder.source.clone().unwrap_or(source);
            let words = ["hivecontrol", "workspace", "merge-into-source"].into_iter();
            let words = Vec::from_iter(words.chain(arguments.iter().map(String::as_str)));
            way = LandWith::Command(Argv::of(&words).context("an argument has a NUL in it")?);
        } else if !arguments.is_empty() {
            return Err(
                Reason::Usage.refuse("only DevSwarm's merge takes arguments", "leave them out")
            );
        }
        let declared = policy.workspaces.get(&branch).cloned();
        let mut declared = declared.unwrap_or_else(|| policy.declare(State::Active));
        declared.source = Some(source.clone());
        policy.gates.land = Some(way);
        policy.project.remote = Some(Remote(None));
        let desired = policy.one_off(Op::Land, branch.clone(), declared);

        let head = history::head(common_dir, top)?;
        let left = some_of(status::uncommitted(common_dir, top)?.iter().map(|work| &work.name), 3);
        merged.warning =
            (!left.is_empty()).then(|| format!("not committed, so not merged: {left}"));
        let mut edits = String::new();
        merged.check_merge = match &control {
            // It only informs: the app's merge refuses what it cannot do.
            Some(control) => {
                let check = Answer::of(control.verb(&["workspace", "check-merge"], PATIENCE));
                check.and_then(Answer::json).unwrap_or_default()
            }
            None => {
                let checkout = checkout_of(&source, &facts);
                edits = checkout.map_or(Ok(edits), |path| edits_in(common_dir, path))?;
                json!({
                    "isMergeable": edits.is_empty(), "hasConflicts": false,
                    "targetDirectoryClean": edits.is_empty(),
                    "sourceBranchCheckedOut": checkout.is_some(), "sourceBranchPath": checkout,
                })
            }
        };
        let ran = if edits.is_empty() {
            self.run_once(&desired, &branch, facts, None)?
        } else {
            OneOff::refused(format!("its checkout has edits: {edits}\nhave them committed first"))
        };
        if let (None, Some(Change::Land(land))) = (&control, &ran.change)
            && matches!(land.objections[..], [Objection::Conflict(_)])
        {
            merged.check_merge["hasConflicts"] = true.into();
            merged.check_merge["isMergeable"] = false.into();
        }
        merged.merged = ran.ok;
        let (urgency, news) = if ran.ok {
            merged.raw = ran.note;
            (Urgency::Normal, format!("merged {branch} into {source} at {}", head.short()))
        } else {
            let (error, hint) = ran.note.split_once('\n').unwrap_or((&ran.note, ""));
            merged.error = Some(error.to_owned());
            merged.hint = Some(hint.to_owned()).filter(|it| !it.is_empty());
            (Urgency::High, format!("could not merge {branch} into {source}: {error}"))
        };
        crash_point("merge:journalled");
        let once = Purpose::Once(format!("merge:{}", sha256_hex(format!("{head} {news}"))));
        merged.broadcast = Some(match self.post(&self.caller.id, None, once, urgency, &news) {
            Ok(Posted { sent, seq, .. }) => Broadcast::Posted { ok: true, sent, seq },
            Err(error) => Broadcast::Failed { ok: false, error: format!("{error:#}") },
        });
        Ok(merged)
    }
}

/// The tracked files that are edited in a checkout.
fn edits_in(common_dir: &Path, checkout: &Path) -> Result<String> {
    let work = status::uncommitted(common_dir, checkout)?;
    let edits = work.iter().filter(|it| it.class != ObstacleClass::Untracked);
    Ok(some_of(edits.map(|it| &it.name), 3))
}

fn checkout_of<'a>(source: &Branch, Facts { repository, .. }: &'a Facts) -> Option<&'a Path> {
    let holder =
        repository.children.iter().find(|it| it.branch.as_ref() == Some(source) && !it.detached);
    let in_primary = repository.primary_branch.as_ref() == Some(source);
    in_primary.then_some(&*repository.primary).or(holder.map(|it| &*it.path))
}
