//! Who is calling, whom an address reaches, and what the caller may touch.

use std::path::Path;

use anyhow::Result;
use reconcilers::facts::{Member, Membership};
use reconcilers::manifest::nearest;
use reconcilers::names::{Branch, WorkspaceId};
use serde::Serialize;
use serde_json::json;

use super::{Mesh, Reason, claude_session, declared_id};
use crate::adapters::anti_hall::mail::reader;
use crate::adapters::anti_hall::presence::activity;
use crate::adapters::anti_hall::registry::members;
use crate::adapters::anti_hall::{Registry, are_family};
use crate::adapters::git;
use crate::adapters::project::{child_id, mesh_id};
use crate::adapters::site::Site;

/// The workspace on whose behalf a verb runs.
#[derive(Clone, Serialize)]
pub struct Caller {
    /// The id under which it sends: its registered id, or else its worktree's mesh id.
    pub id: WorkspaceId,
    kind: Kind,
    #[serde(skip)]
    pub mesh_id: WorkspaceId,
    #[serde(skip)]
    pub is_primary: bool,
}

/// How the caller was identified.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// By its working directory.
    Resolved,
    /// The same, and registered under an id of its own.
    Child,
    /// By its environment.
    Declared,
}

impl Caller {
    /// The caller in the site's worktree, given rows whose paths are real.
    pub fn among(site: &Site, rows: &Registry) -> Self {
        Self::identify(site, rows, Kind::Resolved)
    }

    pub(super) fn identify(site: &Site, rows: &Registry, kind: Kind) -> Self {
        let project = &site.project;
        let primary = site.project.primary_id();
        let here = rows_at(rows, &project.top);
        let is_primary =
            !project.linked || here.contains(&&primary) || here.is_empty() && project.is_primary();
        let mesh_id = if is_primary { primary } else { mesh_id(&project.top) };
        let declared = declared_id().filter(|id| here.contains(&id));
        let own = match is_primary {
            true if rows.contains_key(&mesh_id) => None,
            _ => declared.or_else(|| best(site, rows, &here).cloned()),
        };
        let is_child = !is_primary && own.is_some() && kind == Kind::Resolved;
        let kind = if is_child { Kind::Child } else { kind };
        Self { id: own.unwrap_or_else(|| mesh_id.clone()), kind, mesh_id, is_primary }
    }
}

/// Until an apply has followed a `git worktree move`, the worktree's key leads to its row.
pub fn follow_move(site: &Site, rows: &mut Registry) {
    let top = &site.project.top;
    if site.project.linked
        && rows_at(rows, top).is_empty()
        && let Some(row) = git::admin::workspace_key(top).and_then(|key| rows.get_mut(&key))
        && row.worktree_path.as_ref().is_some_and(|old| !old.join(".git").exists())
    {
        row.worktree_path = Some(top.clone());
    }
}

pub(super) fn rows_at<'a>(rows: &'a Registry, worktree: &Path) -> Vec<&'a WorkspaceId> {
    let here = rows.iter().filter(|(_, row)| row.worktree_path.as_deref() == Some(worktree));
    here.map(|(id, _)| id).collect()
}

/// Of one worktree's rows, the one whose mailbox its agent most likely reads. Senders and readers
/// both use this, so that they agree.
fn best<'a>(site: &Site, rows: &Registry, ids: &[&'a WorkspaceId]) -> Option<&'a WorkspaceId> {
    if let [only] = ids {
        return Some(only);
    }
    ids.iter().copied().max_by_key(|id| {
        let beat = activity::last_heartbeat(&site.store, id).ok().flatten();
        (rows[*id].is_claimed(), !id.as_str().starts_with("primary-"), beat)
    })
}

impl Mesh {
    /// The id that an address reaches: itself, or a row of the worktree with that mesh id. The
    /// Primary is always there, registered or not.
    pub fn route(&self, address: &WorkspaceId) -> Option<WorkspaceId> {
        if self.rows.contains_key(address) {
            return Some(address.clone());
        }
        let there = self.rows.iter().filter(|(_, row)| {
            row.worktree_path.as_deref().is_some_and(|worktree| mesh_id(worktree) == *address)
        });
        let there: Vec<_> = there.map(|(id, _)| id).collect();
        let primary = self.site.project.primary_id();
        best(&self.site, &self.rows, &there).cloned().or((*address == primary).then_some(primary))
    }

    /// The id for what a person or an agent has typed: an id as it is, or a workspace's branch.
    pub fn named(&self, name: &str) -> Result<WorkspaceId> {
        let id = name.parse::<WorkspaceId>();
        if id.as_ref().is_ok_and(|id| self.route(id).is_some()) {
            return Ok(id?);
        }
        let on_branch = self.branches()?.into_iter().find(|(branch, _)| branch.as_str() == name);
        let found = on_branch.and_then(|(_, worktree)| self.route(&mesh_id(worktree)));
        found.or(id.ok()).ok_or_else(|| self.unknown(name, Reason::Usage))
    }

    fn branches(&self) -> Result<Vec<(Branch, &Path)>> {
        let refs = self.site.project.refs()?;
        Ok(self
            .rows
            .keys()
            .filter_map(|id| self.worktree(id))
            .filter_map(|it| Some((refs.branch_of(it)?, it)))
            .collect())
    }

    fn unknown(&self, name: &str, reason: Reason) -> anyhow::Error {
        let branches = self.branches().unwrap_or_default();
        let names = branches
            .iter()
            .map(|it| it.0.as_str())
            .chain(self.rows.keys().map(WorkspaceId::as_str));
        let hint = nearest(name, names)
            .map_or("`hiveform roster` lists the workspaces".into(), |near| {
                format!("did you mean `{near}`?")
            });
        reason.refuse_with(
            format!("{name} is not an open workspace of this project"),
            hint,
            json!({"id": name, "known": false, "tracked": false}),
        )
    }

    /// Like [`Self::route`], with the reason why an address reaches nobody.
    pub fn find(&self, address: &WorkspaceId, unknown: Reason) -> Result<WorkspaceId> {
        if let Some(id) = self.route(address) {
            return Ok(id);
        }
        self.refuse_if_foreign(address)?;
        Err(self.unknown(address.as_str(), unknown))
    }

    /// Refuses an id that belongs to another project.
    pub fn refuse_if_foreign(&self, id: &WorkspaceId) -> Result<()> {
        let Some(descriptor) = members::foreign(&self.site.store, id)? else { return Ok(()) };
        let details = json!({
            "id": id, "known": false,
            "registeredRepoKey": descriptor.project(), "callerRepoKey": self.site.project.key,
        });
        let cause = format!("{id} belongs to another project");
        Err(Reason::ProjectContextMismatch.refuse_with(cause, "run this in that project", details))
    }

    /// Refuses a child's mesh id where it would become a second identity of that child.
    pub fn refuse_if_label(&self, id: &WorkspaceId) -> Result<()> {
        match self.route(id).filter(|own| own != id && *id != self.site.project.primary_id()) {
            Some(own) => Err(Reason::ChildLabelId.refuse_with(
                format!("{id} is only the address of {own}"),
                format!("use the id {own}"),
                json!({"id": id, "resolvedTo": own}),
            )),
            None => Ok(()),
        }
    }

    pub fn worktree(&self, id: &WorkspaceId) -> Option<&Path> {
        self.rows.get(id)?.worktree_path.as_deref()
    }

    /// Whether the caller may act as this id.
    pub fn owns(&self, id: &WorkspaceId) -> bool {
        let is_declared_self = || {
            declared_id().as_ref() == Some(id) && self.worktree(id) == Some(&self.site.project.top)
        };
        let is_first_id = || {
            !self.caller.is_primary
                && !self.rows.contains_key(&self.caller.id)
                && *id == child_id(&self.site.project.top)
        };
        *id == self.caller.id || *id == self.caller.mesh_id || is_declared_self() || is_first_id()
    }

    pub fn require_owner(&self, id: &WorkspaceId) -> Result<()> {
        if self.owns(id) {
            return Ok(());
        }
        let known = self.caller.is_primary || self.rows.contains_key(&self.caller.id);
        let reason = if known { Reason::OwnershipMismatch } else { Reason::CallerNotRegistered };
        Err(reason.refuse_with(
            format!("this is {}, which does not own {id}", self.caller.id),
            format!("run it in the worktree of {id}"),
            json!({"id": id, "callerIdentity": self.caller.id}),
        ))
    }

    /// Another session than `session` that is live and registered as the Primary.
    pub fn rival_for_seat(&self, session: &str) -> Result<Option<&str>> {
        let holder = self.rows.get(&self.site.project.primary_id());
        let holder = holder.and_then(|row| row.session_id.as_deref()).filter(|it| *it != session);
        if holder.is_none() {
            return Ok(None);
        }
        let live = reader::live_sessions(&self.site.store)?;
        Ok(holder.filter(|_| live.iter().any(|it| it.session_id.as_deref() == holder)))
    }

    /// Refuses if another live session is the Primary, since only one may act as it.
    pub fn require_seat(&self) -> Result<()> {
        let Some(session) = claude_session().filter(|_| self.caller.is_primary) else {
            return Ok(());
        };
        let Some(holder) = self.rival_for_seat(&session)? else { return Ok(()) };
        Err(Reason::PrimarySeatConflict.refuse(
            format!("the live session {holder} is the Primary"),
            "end that session, or take its place with `hiveform register-primary --force`",
        ))
    }

    /// Gives the Primary its row when it first needs one.
    pub fn admit_if_primary(&self, id: &WorkspaceId) -> Result<()> {
        if *id == self.site.project.primary_id() && !self.rows.contains_key(id) {
            let checkout = self.site.project.repository()?.primary;
            self.writer()?.register(id, &checkout)?;
        }
        Ok(())
    }

    /// The caller's id, after registering its worktree if nobody has.
    pub fn admit_caller(&self) -> Result<WorkspaceId> {
        let Caller { id, is_primary, .. } = &self.caller;
        if *is_primary || self.rows.contains_key(id) {
            return self.admit_if_primary(id).map(|()| id.clone());
        }
        let top = &self.site.project.top;
        self.refuse_if_archived(top)?;
        let id = self.id_to_admit()?;
        self.writer()?.admit(&id, top).map(|()| id)
    }

    /// The id for a caller that has no row. One whose row was lost keeps the id that its gates and
    /// its mail are under.
    pub fn id_to_admit(&self) -> Result<WorkspaceId> {
        let top = &self.site.project.top;
        let mut known = members::members(&self.site.store)?.into_iter();
        let own = known.find(|it| it.worktree == *top && it.membership == Membership::Open);
        Ok(own.map_or_else(|| child_id(top), |it| it.id))
    }

    /// Refuses an archived workspace. Registering would restore it, and that is a person's
    /// decision.
    pub fn refuse_if_archived(&self, worktree: &Path) -> Result<()> {
        if !rows_at(&self.rows, worktree).is_empty() {
            return Ok(());
        }
        let key = git::admin::workspace_key(worktree);
        let is_it =
            |member: &Member| member.worktree == worktree || Some(&member.id) == key.as_ref();
        match members::archived(&self.site.store)?.into_iter().find(is_it) {
            Some(archived) => Err(Reason::Archived.refuse_with(
                format!("{} is archived", archived.id),
                format!("`hiveform unarchive {}` restores it", archived.id),
                json!({"id": archived.id}),
            )),
            None => Ok(()),
        }
    }

    /// The other ids under which anti-hall knows the same agent, and may have sent it mail. Two
    /// agents that share a worktree are not twins.
    pub fn twins(&self, id: &WorkspaceId) -> Vec<WorkspaceId> {
        let (Some(own), Some(worktree)) = (self.rows.get(id), self.worktree(id)) else {
            return Vec::new();
        };
        let is_twin = |other: &&WorkspaceId| {
            let row = &self.rows[*other];
            are_family((id, own), (other, row))
                || (row.is_claimed() && row.session_id == own.session_id)
                || (!row.is_claimed() && **other == mesh_id(worktree))
        };
        let others = rows_at(&self.rows, worktree).into_iter().filter(|other| *other != id);
        others.filter(is_twin).cloned().collect()
    }
}
