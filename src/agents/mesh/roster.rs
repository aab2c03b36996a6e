//! `roster` and `workspaces list`. Both are computed afresh, and write nothing.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::{Builder, BuilderState, Member};
use reconcilers::manifest::policy::Policy;
use reconcilers::names::{Branch, GateName, RepoKey, WorkspaceId};
use reconcilers::status::Headline;
use reconcilers::status::gates::Progress;
use serde::Serialize;
use serde_json::Value;

use super::Mesh;
use crate::adapters::anti_hall::Urgency;
use crate::adapters::anti_hall::registry::{members, titles};
use crate::adapters::anti_hall::summary::{self, Questions, Recent, Summary, Workspace};
use crate::adapters::project::mesh_id;
use crate::engine::observe::{self, Briefed, Registered};

/// The result of `roster`.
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

/// One workspace of the roster.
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
    /// Whether each holds at HEAD.
    pub gates: BTreeMap<GateName, bool>,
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

/// The result of `workspaces list`.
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
        look: impl FnOnce(&Summary, &Policy) -> Result<T>,
    ) -> Result<T> {
        let policy = self.site.policy()?;
        summary::with_summary(&self.site.store, &policy.clone().into(), |summary| {
            look(summary, &policy)
        })
    }

    pub fn roster(&self, with_archived: bool) -> Result<Roster> {
        let archived = members::archived(&self.site.store)?;
        let app = self.app();
        let builders = app.iter().flatten().flat_map(|app| &app.builders);
        self.with_summary(|summary, policy| {
            let registered = summary.workspaces.iter().map(|it| Registered {
                id: it.id,
                worktree: self.worktree(it.id).or(it.registration.worktree_path.as_deref()),
                marks: it.gates.marks.clone(),
            });
            let registered = Vec::from_iter(registered);
            let found =
                observe::briefs(&self.site, policy, &registered).into_iter().zip(&registered);
            let rows = summary.workspaces.iter().zip(found);
            let mut workspaces = Vec::from_iter(
                rows.map(|(entry, (found, at))| self.open_row(entry, at.worktree, found)),
            );
            workspaces.sort_by_key(|row| !row.is_primary);
            let listed: HashSet<_> = workspaces.iter().map(|it| it.worktree_path.clone()).collect();
            let is_unlisted = |it: &&Builder| !listed.contains(&Some(it.path.clone()));
            let open = builders.clone().filter(|it| it.state == BuilderState::Open);
            workspaces.extend(open.filter(is_unlisted).map(|builder| self.native_row(builder)));
            let live_count = workspaces.len();
            let archived_count = archived.len();
            for Member { id, worktree, .. } in archived.iter().filter(|_| with_archived) {
                let row = self.bare_row(id, Some(worktree));
                workspaces.push(Row {
                    source: Source::Archived,
                    hints: vec!["archived".into()],
                    ..row
                });
            }
            let refs = LazyCell::new(|| self.site.project.refs());
            let by_id: HashMap<_, _> = builders.map(|it| (&it.id, it.is_archived())).collect();
            for row in &mut workspaces {
                if row.source != Source::Store {
                    row.branch = refs
                        .as_ref()
                        .ok()
                        .zip(row.worktree_path.as_ref())
                        .and_then(|(refs, it)| refs.branch_of(it));
                }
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
            branch: None,
            is_primary: *id == self.site.project.primary_id(),
            working_on: None,
            direct_unread: None,
            broadcast_unread: None,
            urgency_max: None,
            gates: BTreeMap::new(),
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

    fn open_row(
        &self,
        entry: &Workspace,
        worktree: Option<&Path>,
        Briefed { branch, agent, brief }: Briefed,
    ) -> Row {
        let Workspace { id, mail, registration, .. } = entry;
        let row = self.bare_row(id, worktree);
        let last_seen = agent.signs.last_seen();
        let days = last_seen.map_or(0, |at| Timestamp::now().duration_since(at).as_hours() / 24);
        let headline = brief.headline(None);
        let hints = [
            (entry.is_gone, "worktree-gone".to_owned()),
            (registration.session_id.is_none(), "phantom".into()),
            (
                brief.holds.get(&GateName::done()) == Some(&true)
                    && !matches!(brief.progress, Progress::Failed(_)),
                "done".into(),
            ),
            (headline == Headline::ArchiveReady, "archive-pending".into()),
            (headline <= Headline::Exited, headline.to_string()),
            (mail.archive_requested, "archive-requested".into()),
            (days > 0, format!("idle {days}d")),
            (headline == Headline::Dormant, "dormant".into()),
        ];
        Row {
            branch,
            working_on: entry.working_on.clone(),
            direct_unread: (!mail.unread_unknown).then_some(mail.direct_unread),
            broadcast_unread: Some(entry.backlog.broadcast_unread),
            urgency_max: mail.urgency_max,
            gates: brief.holds,
            required_gates: if row.is_primary { Vec::new() } else { brief.required },
            last_seen: last_seen.map(Timestamp::as_millisecond),
            questions: entry.questions.clone(),
            hints: hints.into_iter().filter_map(|(holds, hint)| holds.then_some(hint)).collect(),
            ..row
        }
    }
}
