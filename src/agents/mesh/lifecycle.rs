//! `spawn`, `archive` and `unarchive`. Each is a plan for one workspace, run by the one executor.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use reconcilers::facts::{ApplyId, Facts};
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::policy::Declared;
use reconcilers::manifest::policy::Prompt;
use reconcilers::manifest::{Argv, State};
use reconcilers::names::{Branch, WorkspaceId};
use reconcilers::plan::address::Address;
use reconcilers::plan::change::Change;
use reconcilers::plan::op::Op;
use reconcilers::resources::workspace::Located;
use reconcilers::text::{list, quoted};
use serde::Serialize;
use serde_json::json;

use super::archive::primary_is_never_archived;

use super::{Mesh, Reason};
use crate::adapters::project::mesh_id;
use crate::adapters::state::{ApplyLock, Status};
use crate::engine::apply::{self, Approved};
use crate::engine::observe;
use crate::engine::planner::Planner;

/// The workspace that `spawn` is to create.
pub struct Spawn {
    pub branch: Branch,
    pub source: Option<Branch>,
    pub agent: Option<Argv>,
    pub prompt: Option<Prompt>,
    pub title: Option<String>,
}

/// How a one-off plan ended.
#[derive(Serialize)]
pub struct OneOff {
    #[serde(skip)]
    pub ok: bool,
    /// Its number in `history`. None if there was nothing to do.
    apply: Option<ApplyId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    partial: bool,
    #[serde(skip)]
    pub(super) change: Option<Change>,
    #[serde(skip)]
    pub(super) note: String,
}

impl OneOff {
    /// For one that was not even planned, for this reason.
    pub(super) fn refused(note: String) -> Self {
        Self {
            ok: false,
            apply: None,
            error: Some(note.clone()),
            partial: false,
            change: None,
            note,
        }
    }
}

/// The result of `spawn`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Spawned {
    #[serde(flatten)]
    pub ran: OneOff,
    branch: Branch,
    created: bool,
    id: Option<WorkspaceId>,
    worktree_path: Option<PathBuf>,
    mesh_id: Option<WorkspaceId>,
    registered: bool,
    titled: bool,
    raw: String,
    warnings: Vec<String>,
}

/// The result of `archive`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Archived {
    #[serde(flatten)]
    pub ran: OneOff,
    id: Option<WorkspaceId>,
    branch: Branch,
    descriptor_archived: bool,
    app_archive: AppArchive,
    app_only: bool,
}

#[derive(Serialize)]
struct AppArchive {
    attempted: bool,
    ok: bool,
    verified: bool,
}

/// The result of `unarchive`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restored {
    #[serde(flatten)]
    pub ran: OneOff,
    id: Option<WorkspaceId>,
    branch: Branch,
    descriptor_restored: bool,
}

const ASK_THE_PRIMARY: &str = "ask the Primary, with `hiveform send --to-primary`";

impl Mesh {
    pub fn spawn(&self, Spawn { branch, source, agent, prompt, title }: Spawn) -> Result<Spawned> {
        if !self.caller.is_primary {
            return Err(Reason::ChildCannotSpawn.refuse("a child cannot spawn", ASK_THE_PRIMARY));
        }
        self.require_seat()?;
        let title = title.or_else(|| prompt.as_ref().and_then(title_from));
        let (lock, facts) = self.observe_locked()?;
        let policy = self.site.policy()?;
        let mut defaults = policy.declare(State::Active);
        if agent.as_ref().is_some_and(|agent| *agent != defaults.agent) {
            defaults.rules.host = None;
        }
        let agent = agent.unwrap_or(defaults.agent.clone());
        let source = source.or(defaults.source.clone());
        let declared = Declared { source, agent, prompt, title: title.clone(), ..defaults };
        let desired = policy.one_off(Op::Create, branch.clone(), declared);
        let ran = self.run_once(&desired, &branch, facts, Some(lock))?;
        let found = self.workspace_on(&desired, &branch)?;
        if ran.apply.is_none() {
            let (cause, verb) = match found {
                Some(found) if found.archived => ("is archived", "unarchive"),
                _ => ("exists already", "explain"),
            };
            let hint =
                format!("choose another branch, or run `hiveform {verb} {}`", quoted(&branch));
            return Err(Reason::Refused.refuse(format!("`{branch}` {cause}"), hint));
        }
        let id = found.as_ref().and_then(|found| found.ids.first().cloned());
        let titled = title.is_some() && found.as_ref().is_some_and(|found| found.title == title);
        let path = found.map(|found| found.worktree.path);
        let kept = format!("no manifest declares it until `hiveform adopt {}`", quoted(&branch));

        let remarks = match &ran.change {
            Some(Change::Create(create)) => create.remarks.clone(),
            _ => Vec::new(),
        };
        Ok(Spawned {
            raw: ran.note.clone(),
            ran: OneOff { partial: !ran.ok && path.is_some(), ..ran },
            branch,
            created: path.is_some(),
            registered: id.is_some(),
            id,
            mesh_id: path.as_deref().map(mesh_id),
            warnings: [kept].into_iter().chain(remarks).filter(|_| path.is_some()).collect(),
            worktree_path: path,
            titled,
        })
    }

    pub fn archive(&self, name: &str) -> Result<Archived> {
        let (found, ran) = self.move_to(name, State::Archived, Op::Archive)?;
        let attempted = matches!(&ran.change, Some(Change::Archive(it)) if it.builder.is_some());
        let verified = attempted && ran.ok;
        Ok(Archived {
            descriptor_archived: ran.ok && ran.apply.is_some(),
            app_archive: AppArchive { attempted, ok: verified, verified },
            app_only: attempted && found.ids.is_empty(),
            id: found.ids.into_iter().next(),
            branch: found.branch,
            ran,
        })
    }

    pub fn unarchive(&self, name: &str) -> Result<Restored> {
        let (Located { branch, ids, .. }, ran) = self.move_to(name, State::Active, Op::Restore)?;
        let descriptor_restored = ran.ok && ran.apply.is_some();
        Ok(Restored { ran, id: ids.into_iter().next(), branch, descriptor_restored })
    }

    fn move_to(&self, name: &str, state: State, op: Op) -> Result<(Located, OneOff)> {
        // The name is resolved once before the lock is taken, so that a wrong name writes nothing.
        let named = self.resolve(name, &mut observe::cheap_facts(&self.site)?)?;
        if !self.caller.is_primary && named.worktree.path != self.site.project.top {
            let cause = "a child archives and restores no workspace but its own";
            return Err(Reason::NotOwnWorkspace.refuse(cause, ASK_THE_PRIMARY));
        }
        let (lock, mut facts) = self.observe_locked()?;
        let found = self.resolve(name, &mut facts)?;
        let policy = self.site.policy()?;
        let declared = policy.declare(state);
        let desired = policy.one_off(op, found.branch.clone(), declared);
        let ran = self.run_once(&desired, &found.branch, facts, Some(lock))?;
        Ok((found, ran))
    }

    fn observe_locked(&self) -> Result<(ApplyLock, Facts)> {
        Ok((apply::lock(&self.site)?, observe::cheap_facts(&self.site)?))
    }

    /// Nothing destructive can run, since no consent comes with the plan.
    pub(super) fn run_once(
        &self,
        desired: &Desired,
        branch: &Branch,
        mut facts: Facts,
        lock: Option<ApplyLock>,
    ) -> Result<OneOff> {
        let planner = Planner::new(&self.site, desired.clone());
        let plan = planner.plan_to_run(&mut facts, Ok)?;
        let Some(change) = plan.actions.first().map(|action| action.change.clone()) else {
            let Some(obstacle) = plan.obstacle_at(&Address::Workspace(branch.clone())) else {
                let note = String::new();
                return Ok(OneOff {
                    ok: true,
                    apply: None,
                    error: None,
                    partial: false,
                    change: None,
                    note,
                });
            };
            let details = json!({"branch": branch, "kind": obstacle.kind, "code": obstacle.code});
            let cause = format!("`{branch}` is {}: {}", obstacle.kind, obstacle.message);
            return Err(Reason::Blocked.refuse_with(cause, &obstacle.hint, details));
        };
        let progress = apply::OnTerminal::new(1);
        let mut report = apply::run(&planner, &facts, &Approved::plan(plan), &progress, lock)?;
        let worst = report.outcomes.iter().position(|it| it.status != Status::Done);
        let outcome = report.outcomes.remove(worst.unwrap_or(0));
        let ok = outcome.status == Status::Done;
        Ok(OneOff {
            ok,
            apply: report.apply,
            error: (!ok).then(|| outcome.detail.clone()),
            partial: outcome.status == Status::Partial,
            change: Some(change),
            note: outcome.detail,
        })
    }

    fn workspace_on(&self, desired: &Desired, branch: &Branch) -> Result<Option<Located>> {
        let all = observe::workspaces(&self.site, desired, &mut observe::cheap_facts(&self.site)?)?;
        Ok(all.into_iter().find(|found| found.branch == *branch))
    }

    /// Finds a workspace by id, mesh id or branch, or else by a prefix of its id. An ambiguous name
    /// is refused.
    fn resolve(&self, name: &str, facts: &mut Facts) -> Result<Located> {
        let primary = self.site.project.primary_id();
        let on_primary =
            facts.repository.primary_branch.as_ref().is_some_and(|it| it.as_str() == name);
        if name == primary.as_str() || on_primary {
            return Err(primary_is_never_archived());
        }
        let desired = Desired::from(self.site.policy()?);
        let all = observe::workspaces(&self.site, &desired, facts)?;
        let in_app = facts.app.iter().flatten().flat_map(|app| &app.builders);
        let in_app: BTreeMap<_, _> =
            in_app.filter(|it| !it.is_archived()).map(|it| (&it.path, &it.id)).collect();
        let has_id = |found: &Located, fits: &dyn Fn(&str) -> bool| {
            let apps = in_app.get(&found.worktree.path).copied();
            found.ids.iter().chain(apps).any(|id| fits(id.as_str()))
        };
        let is_named = |found: &Located| {
            has_id(found, &|id| id == name)
                || found.branch.as_str() == name
                || mesh_id(&found.worktree.path).as_str() == name
        };
        // The full id of an earlier workspace, or of another project's, must not match as a prefix
        // of some other id.
        let id = name.parse::<WorkspaceId>().ok();
        let is_whole = facts.members.iter().flatten().any(|member| Some(&member.id) == id.as_ref());
        let (mut matches, mut others): (Vec<_>, Vec<_>) = all.into_iter().partition(is_named);
        if let Some(id) = id.filter(|_| matches.is_empty() && !is_whole) {
            self.refuse_if_foreign(&id)?;
            matches.extend(others.extract_if(.., |it| has_id(it, &|id| id.starts_with(name))));
        }
        if matches.len() > 1 {
            let candidates: Vec<_> = matches.iter().flat_map(|found| &found.ids).collect();
            let cause = format!("{name:?} fits {}", list(matches.iter().map(|it| &it.branch)));
            let details = json!({"candidates": candidates});
            return Err(Reason::Ambiguous.refuse_with(cause, "give the whole id", details));
        }
        matches.pop().ok_or_else(|| {
            let cause = format!("{name:?} names no workspace of this project that has a worktree");
            Reason::UnregisteredWorkspace.refuse(cause, "`hiveform roster --all` lists them")
        })
    }
}

/// A title made from the prompt. It never starts with a dash, which the app would read as an
/// option.
fn title_from(Prompt(prompt): &Prompt) -> Option<String> {
    let is_markup = |c: char| c.is_whitespace() || "-#".contains(c);
    let line = prompt.trim_start_matches(is_markup).lines().next()?;
    Some(line.chars().take(60).collect::<String>().trim_end().to_owned())
}
