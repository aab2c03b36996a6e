//! The agents' verbs: anti-hall's names and results, on the mesh store.
//!
//! They run outside the loop and its lock. Each decides whether to refuse before it asks for the
//! writer, so a refusal writes nothing.

pub mod archive;
pub mod broadcasts;
mod caller;
pub mod diagnose;
pub mod gate;
pub mod heartbeat;
pub mod inbox;
pub mod ingest;
pub mod lifecycle;
mod merge;
mod propose;
pub mod pull;
mod queue;
pub mod receipts;
mod refusal;
pub mod register;
pub mod roster;
pub mod send;
pub mod wake;
pub mod watcher;

use std::cell::OnceCell;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use reconcilers::resources::reviewer::brief::HOW_TO_ANSWER;

pub use caller::{Caller, follow_move};
pub use refusal::{Failure, Reason};

use crate::adapters::anti_hall::db::database;
use crate::adapters::anti_hall::mail::reader;
use crate::adapters::anti_hall::registry::members;
use crate::adapters::anti_hall::{self, Reader, Registry, SharedReader, Writer};
use crate::adapters::site::{self, Site};
use crate::sys::env::variable;
use crate::sys::error::hint;

/// One project's mesh, as one caller sees it.
pub struct Mesh {
    pub site: Site,
    pub caller: Caller,
    /// The ids that took mail when the verb began.
    rows: Registry,
    reader: OnceCell<Option<Reader>>,
    /// Declared before the writer so that it is dropped first, which lets the writer checkpoint the
    /// log.
    _reader: SharedReader,
    writer: OnceCell<Writer>,
}

impl Mesh {
    /// The working directory decides. Only outside git does the environment name the worktree.
    pub fn here() -> Result<Self> {
        let here = env::current_dir().ok().or_else(|| variable("PWD").map(PathBuf::from));
        let outside = match Self::at(&here.unwrap_or_else(|| "/".into())) {
            Err(error) if Reason::NoProject.is(&error) => error,
            inside => return inside,
        };
        let registered = match declared_id() {
            Some(id) => anti_hall::registered_worktree(&site::home()?, &id)?,
            None => None,
        };
        let named = registered.into_iter().chain(variable("CLAUDE_PROJECT_DIR").map(PathBuf::from));
        let mut sites = named.filter(|it| it.is_dir()).filter_map(|it| Site::containing(&it).ok());
        Self::of(sites.next().ok_or(outside)?, caller::Kind::Declared)
    }

    /// As a caller in `folder` sees it.
    pub fn at(folder: &Path) -> Result<Self> {
        let site = Site::containing(folder).map_err(|error| {
            Reason::NoProject
                .refuse(format!("{error:#}"), hint(&error).unwrap_or("check the folder"))
        })?;
        Self::of(site, caller::Kind::Resolved)
    }

    fn of(mut site: Site, kind: caller::Kind) -> Result<Self> {
        if site.is_review_checkout() {
            let cause = "this is a reviewer's checkout, which is no workspace and has no mail";
            return Err(Reason::Refused.refuse(cause, format!("answer with {HOW_TO_ANSWER}")));
        }
        let _reader = database::share_reader(&mut site.store);
        let mut rows = members::open_rows(&site.store)?;
        caller::follow_move(&site, &mut rows);
        let caller = Caller::identify(&site, &rows, kind);
        Ok(Self { site, caller, rows, reader: OnceCell::new(), _reader, writer: OnceCell::new() })
    }

    pub fn writer(&self) -> Result<&Writer> {
        if let Some(writer) = self.writer.get() {
            return Ok(writer);
        }
        let writer = self.site.mesh_writer()?;
        Ok(self.writer.get_or_init(|| writer))
    }

    pub fn reader(&self) -> Option<&Reader> {
        self.reader.get_or_init(|| reader::reader(&self.site.store)).as_ref()
    }

    /// Rewrites the summary if the verb wrote anything.
    pub fn publish(&self) -> Result<()> {
        let Some(writer) = self.writer.get() else { return Ok(()) };
        writer.refresh_summary().and_then(|()| writer.defer_checkpoint())
    }
}

/// The id that the caller's environment claims, which may be inherited from another workspace.
pub fn declared_id() -> Option<WorkspaceId> {
    variable("DEVSWARM_BUILDER_ID")?.try_into().ok()
}

fn claude_session() -> Option<String> {
    variable("CLAUDE_CODE_SESSION_ID")
}
