//! The verbs that request or mute an archive. The archive itself is an action of a plan.

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use serde::Serialize;

use super::send::{Daemon, check_body};
use super::{Mesh, Reason};
use crate::adapters::anti_hall::registry::advice;
use crate::adapters::anti_hall::summary::ARCHIVE_REQUEST;
use crate::adapters::anti_hall::{Posted, Purpose, Urgency};

/// The result of `archive-request`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Requested {
    id: WorkspaceId,
    child_id: WorkspaceId,
    posted: bool,
    #[serde(flatten)]
    message: Posted,
    reminder: &'static str,
    reason: Option<String>,
    #[serde(flatten)]
    daemon: Option<Daemon>,
}

/// The result of `archive-ignore` and `archive-unignore`.
#[derive(Serialize)]
pub struct Ignored {
    id: WorkspaceId,
    ignored: bool,
    removed: bool,
}

impl Mesh {
    pub fn request_archive(
        &self,
        address: &WorkspaceId,
        reason: Option<String>,
    ) -> Result<Requested> {
        let id = self.recipient(address)?;
        if id == self.site.project.primary_id() {
            return Err(primary_is_never_archived());
        }
        let why = reason.as_ref().map(|reason| format!(" Reason: {reason}")).unwrap_or_default();
        let body = format!(
            "{ARCHIVE_REQUEST} This workspace is to be archived. Commit what is left, acknowledge \
             your mail and run `hiveform done`, or reply if it should stay open.{why}"
        );
        check_body(&body)?;
        self.require_seat()?;
        self.admit_if_primary(&self.caller.id)?;
        Ok(Requested {
            message: self.post(&self.caller.id, Some(&id), Purpose::Note, Urgency::High, &body)?,
            child_id: id.clone(),
            id,
            posted: true,
            reminder: "nothing is archived yet; `hiveform plan` shows when it is finished",
            reason,
            daemon: self.daemon(),
        })
    }

    pub fn ignore_archive(&self, address: WorkspaceId, ignored: bool) -> Result<Ignored> {
        let id = self.target(Some(&address))?.id;
        let was_ignored = advice::mute_archive_advice(&self.site.store, &id, ignored)?;
        Ok(Ignored { id, ignored, removed: was_ignored && !ignored })
    }
}

pub(super) fn primary_is_never_archived() -> anyhow::Error {
    Reason::PrimaryCheckout.refuse("the Primary is never archived", "name a child")
}
