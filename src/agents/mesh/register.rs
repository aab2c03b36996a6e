//! `register`, `ensure` and `register-primary`.

use std::path::PathBuf;

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Mesh, Reason, claude_session, declared_id};
use crate::adapters::anti_hall::{Descriptor, Registration};
use crate::adapters::project::Project;
use crate::sys::files::real_path;

/// What to register.
pub struct Request {
    pub id: WorkspaceId,
    /// With absolute paths.
    pub given: Registration,
    pub repo_id: Option<String>,
    /// Whether the values of an existing descriptor win.
    pub keep: bool,
}

/// The result of `register` and `ensure`.
#[derive(Serialize)]
pub struct Registered {
    #[serde(skip)]
    pub action: &'static str,
    id: WorkspaceId,
    descriptor: Descriptor,
}

/// The result of `register-primary`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RegisteredPrimary {
    id: WorkspaceId,
    workspace_id: WorkspaceId,
    worktree: PathBuf,
    descriptor: Descriptor,
}

impl Mesh {
    pub fn register(&self, Request { id, given, repo_id, keep }: Request) -> Result<Registered> {
        self.refuse_if_foreign(&id)?;
        self.refuse_if_label(&id)?;
        let earlier = self.rows.get(&id).cloned().unwrap_or_default();
        let merged = merge(earlier, given.clone(), keep);
        let (Some(worktree), Some(_)) = (&merged.worktree_path, &merged.session_id) else {
            let cause = format!("{id} needs a worktree and a session");
            return Err(Reason::Usage.refuse(cause, "give --worktree PATH and --session ID"));
        };
        let key = &self.site.project.key;
        if let Some(other) = Project::containing(worktree).ok().filter(|it| it.key != *key) {
            return Err(Reason::ProjectContextMismatch.refuse_with(
                format!("{} belongs to another project", worktree.display()),
                "run this in that project",
                json!({"id": id, "registeredRepoKey": other.key, "callerRepoKey": key}),
            ));
        }
        self.refuse_if_archived(&real_path(worktree))?;

        let mut action = "registered";
        let descriptor = self.writer()?.enrol(&id, |descriptor, existed| {
            if existed {
                action = if keep { "exists" } else { "updated" };
            }
            let earlier = descriptor.registration.clone();
            descriptor.registration = merge(earlier, given, keep && existed);
            let known = descriptor.others.entry("repoId").or_insert(Value::Null);
            if let Some(repo_id) = repo_id.filter(|_| !keep || known.is_null()) {
                *known = repo_id.into();
            }
        })?;
        if let Some(reader) = self.reader().filter(|_| real_path(worktree) == self.site.project.top)
        {
            self.writer()?.declare(&id, reader)?;
        }
        Ok(Registered { action, id, descriptor })
    }

    pub fn register_primary(
        &self,
        session: Option<String>,
        cursor_path: Option<PathBuf>,
        force: bool,
    ) -> Result<RegisteredPrimary> {
        let id = self.caller.mesh_id.clone();
        let worktree = self.site.project.top.clone();
        if !self.caller.is_primary {
            return Err(Reason::ChildLabelId.refuse_with(
                format!("{} is a child's worktree", worktree.display()),
                "run it in the Primary checkout",
                json!({"id": id, "resolvedTo": self.caller.id}),
            ));
        }
        let session = session.or_else(claude_session);
        let session = session.unwrap_or_else(|| declared_id().unwrap_or(id.clone()).to_string());
        if let Some(holder) = self.rival_for_seat(&session)?.filter(|_| !force) {
            let cause = format!("the live session {holder} is the Primary");
            return Err(Reason::LivePrimaryConflict.refuse(cause, "--force takes its place"));
        }
        let given = Registration {
            worktree_path: Some(worktree.clone()),
            session_id: Some(session),
            cursor_path,
            ..Registration::default()
        };
        let Registered { id, descriptor, .. } =
            self.register(Request { id, given, repo_id: None, keep: false })?;
        Ok(RegisteredPrimary { workspace_id: id.clone(), id, worktree, descriptor })
    }
}

fn merge(earlier: Registration, given: Registration, keep: bool) -> Registration {
    if keep { earlier.or(given) } else { given.or(earlier) }
}
