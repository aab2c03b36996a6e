//! `heartbeat`. Its file is the id's own, so it is written even outside a project.

use anyhow::Result;
use reconcilers::names::{RepoKey, WorkspaceId};
use serde::Serialize;

use super::send::check_body;
use super::{Failure, Mesh};
use crate::adapters::anti_hall::presence::heartbeat::{self, Heartbeat, Report};
use crate::adapters::anti_hall::{Posted, Purpose, Urgency};
use crate::adapters::site;

/// What a heartbeat reports.
pub struct Request {
    /// None for the caller's own.
    pub id: Option<WorkspaceId>,
    pub report: Report,
    pub summary: Option<String>,
    pub urgency: Urgency,
}

/// The result of `heartbeat`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Beat {
    id: WorkspaceId,
    heartbeat: Heartbeat,
    mesh_broadcast: Option<Broadcast>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Broadcast {
    Posted {
        ok: bool,
        #[serde(flatten)]
        posted: Posted,
        repo_key: RepoKey,
    },
    Failed(Failure),
}

pub fn beat(mesh: Result<&Mesh, &Failure>, request: Request) -> Result<Beat> {
    let Request { id, report, summary, urgency } = request;
    summary.as_deref().map(check_body).transpose()?;
    if let (Ok(mesh), Some(id)) = (mesh, &id) {
        mesh.refuse_if_label(id)?;
    }
    let mesh = || mesh.map_err(|failure| anyhow::Error::from(failure.clone()));
    let id = id.map_or_else(|| mesh()?.admit_caller(), Ok)?;
    let heartbeat = heartbeat::beat(&site::home()?, &id, report)?;
    let mesh_broadcast = summary.map(|summary| {
        let posted = mesh().and_then(|mesh| mesh.announce(&id, urgency, &summary));
        posted.unwrap_or_else(|error| Broadcast::Failed(error.into()))
    });
    Ok(Beat { id, heartbeat, mesh_broadcast })
}

impl Mesh {
    fn announce(&self, id: &WorkspaceId, urgency: Urgency, summary: &str) -> Result<Broadcast> {
        self.require_owner(id)?;
        self.admit_if_primary(id)?;
        let posted = self.post(id, None, Purpose::Heartbeat, urgency, summary)?;
        Ok(Broadcast::Posted { ok: true, posted, repo_key: self.site.project.key.clone() })
    }
}
