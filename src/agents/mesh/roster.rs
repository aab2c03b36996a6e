//! `roster` and `workspaces list`. Both are computed afresh, and write nothing.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use reconcilers::facts::{Builder, BuilderState, Member};
use reconcilers::names::{Branch, GateName, RepoKey, WorkspaceId};
use serde::Serialize;
use serde_json::{Map, Value};

use super::Mesh;
use crate::adapters::anti_hall::presence::{activity, transcript};
use crate::adapters::anti_hall::registry::{members, titles};
use crate::adapters::anti_hall::summary::{self, Questions, Recent, Summary, Workspace};
use crate::adapters::anti_hall::{RequiredGates, Urgency};
use crate::adapters::git::head::branch_of;
use crate::adapters::project::mesh_id;

const DORMANT: SignedDuration = SignedDuration::from_mins(30);
/// Heartbeats alone are rarer than transcript lines.
const DORMANT_WITHOUT_TRANSCRIPT: SignedDuration = SignedDuration::from_hours(6);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Roster {
    pub repo_key: RepoKey,
    known: bool,
    count: usize,
    pub live_count: usize,
    pub archived_count: usize,
    pub workspaces: Vec<Row>,
    pub recent: Vec<Recent>,
    /// Why the app's workspaces are missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_error: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub id: WorkspaceId,
    mesh_id: Option<WorkspaceId>,
    pub ws_name: Option<String>,
    worktree_path: Option<PathBuf>,
    pub branch: Option<Branch>,
    pub is_primary: bool,
    #[serde(rename = "working_on")]
    pub working_on: Option<String>,
    /// None where it is not known.
    pub direct_unread: Option<u64>,
    pub broadcast_unread: Option<u64>,
    pub urgency_max: Option<Urgency>,
    pub gates: Map<String, Value>,
    pub required_gates: Vec<GateName>,
    pub last_seen: Option<i64>,
    #[serde(flatten)]
    pub questions: Questions,
    source: Source,
    /// None if the app does not have it.
    app_archived: Option<bool>,
    pub hints: Vec<String>,
}

/// Where a row was found.
#[derive(PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    Store,
    Archived,
    /// Only in the DevSwarm app.
    Native,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    workspace_id: Option<WorkspaceId>,
    required_gates: Vec<GateName>,
    count: usize,
    /// The summary's entries.
    workspaces: Vec<Value>,
}

impl Mesh {
    pub(super) fn with_summary<T>(
        &self,
        look: impl FnOnce(&Summary, &RequiredGates) -> Result<T>,
    ) -> Result<T> {
        let required = self.site.policy()?.into();
        summary::with_summary(&self.site.store, &required, |summary| look(summary, &required))
    }

    pub fn roster(&self, with_archived: bool) -> Result<Roster> {
        let (archived, app) = (members::archived(&self.site.store)?, self.app());
        let builders = app.iter().flatten().flat_map(|app| &app.builders);
        self.with_summary(|summary, required| {
            let rows = summary.workspaces.iter().map(|entry| self.open_row(entry, required));
            let mut workspaces = rows.collect::<Result<Vec<_>>>()?;
            workspaces.sort_by_key(|row| !row.is_primary);
            let listed: HashSet<_> = workspaces.iter().map(|it| it.worktree_path.clone()).collect();
            let is_unlisted = |it: &&Builder| !listed.contains(&Some(it.path.clone()));
            let open = builders.clone().filter(|it| it.state == BuilderState::Open);
            workspaces.extend(open.filter(is_unlisted).map(|builder| self.native_row(builder)));
            let (live_count, archived_count) = (workspaces.len(), archived.len());
            for Member { id, worktree, .. } in archived.iter().filter(|_| with_archived) {
                let row = self.bare_row(id, Some(worktree));
                workspaces.push(Row {
                    source: Source::Archived,
                    hints: vec!["archived".into()],
                    ..row
                });
            }
            let by_id: HashMap<_, _> = builders.map(|it| (&it.id, it.is_archived())).collect();
            for row in &mut workspaces {
                row.app_archived = by_id.get(&row.id).copied();
                if row.app_archived == Some(true) && row.source == Source::Store {
                    row.hints.push("archived in the app".into());
                }
            }
            Ok(Roster {
                app_error: app.as_ref().err().map(|error| format!("{error:#}")),
                repo_key: self.site.project.key.clone(),
                known: summary.workspaces.iter().all(|entry| !entry.mail.unread_unknown),
                count: workspaces.len(),
                live_count,
                archived_count,
                workspaces,
                recent: summary.recent.clone(),
            })
        })
    }

    pub fn listing(&self) -> Result<Listing> {
        self.with_summary(|summary, _| {
            let entries = summary.workspaces.iter().map(serde_json::to_value);
            Ok(Listing {
                workspace_id: Some(self.caller.mesh_id.clone()),
                required_gates: summary.required_gates.to_vec(),
                count: summary.workspaces.len(),
                workspaces: entries.collect::<Result<_, _>>()?,
            })
        })
    }

    fn bare_row(&self, id: &WorkspaceId, worktree: Option<&Path>) -> Row {
        Row {
            id: id.clone(),
            mesh_id: worktree.map(mesh_id),
            // A title only decorates the row.
            ws_name: titles::title(&self.site.store, id).unwrap_or_default(),
            worktree_path: worktree.map(Path::to_owned),
            branch: worktree.and_then(branch_of),
            is_primary: *id == self.site.project.primary_id(),
            working_on: None,
            direct_unread: None,
            broadcast_unread: None,
            urgency_max: None,
            gates: Map::new(),
            required_gates: Vec::new(),
            last_seen: None,
            questions: Questions::default(),
            source: Source::Store,
            app_archived: None,
            hints: Vec::new(),
        }
    }

    /// A workspace of the app that is not on the mesh's roster.
    fn native_row(&self, builder: &Builder) -> Row {
        Row {
            ws_name: builder.label.clone().unwrap_or_default(),
            source: Source::Native,
            hints: vec!["unregistered".into()],
            ..self.bare_row(&builder.id, Some(&builder.path))
        }
    }

    fn open_row(&self, entry: &Workspace, required: &RequiredGates) -> Result<Row> {
        let Workspace { id, mail, registration, .. } = entry;
        let (store, readiness) = (&self.site.store, &entry.gates.readiness);
        let worktree = self.worktree(id).or(registration.worktree_path.as_deref());
        let row = self.bare_row(id, worktree);
        let transcript =
            worktree.map(|it| transcript::last_transcript(store, it)).transpose()?.flatten();
        let last_seen = activity::last_heartbeat(store, id)?.max(transcript);
        let silence = last_seen.map(|at| Timestamp::now().duration_since(at)).unwrap_or_default();
        let patience = if transcript.is_some() { DORMANT } else { DORMANT_WITHOUT_TRANSCRIPT };
        let days = silence.as_hours() / 24;
        let hints = [
            (entry.is_gone, "worktree-gone".to_owned()),
            (registration.session_id.is_none(), "phantom".into()),
            (readiness.gates.get("done") == Some(&Value::Bool(true)), "done".into()),
            (readiness.archive_ready, "archive-pending".into()),
            (mail.archive_requested, "archive-requested".into()),
            (days > 0, format!("idle {days}d")),
            (silence > patience, "dormant".into()),
        ];
        Ok(Row {
            working_on: entry.working_on.clone(),
            direct_unread: (!mail.unread_unknown).then_some(mail.direct_unread),
            broadcast_unread: Some(entry.backlog.broadcast_unread),
            urgency_max: mail.urgency_max,
            gates: readiness.gates.clone(),
            required_gates: if row.is_primary { &[] } else { required.at(worktree) }.to_vec(),
            last_seen: last_seen.map(Timestamp::as_millisecond),
            questions: entry.questions.clone(),
            hints: hints.into_iter().filter_map(|(holds, hint)| holds.then_some(hint)).collect(),
            ..row
        })
    }
}
