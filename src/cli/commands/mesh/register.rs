//! `register`, `ensure` and `register-primary`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use reconcilers::names::WorkspaceId;

use super::{Answer, absolute};
use crate::adapters::anti_hall::Registration;
use crate::agents::mesh::register::Request;
use crate::agents::mesh::{Mesh, Reason};

#[derive(Args)]
pub struct Register {
    /// The id, which is also the name of its mailbox
    id: WorkspaceId,
    /// Its worktree; needed the first time
    #[arg(long, value_name = "DIR")]
    worktree: Option<PathBuf>,
    /// Its agent's session; needed the first time
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// The file that takes the mail pulled from the DevSwarm app
    #[arg(long, value_name = "FILE")]
    inbox: Option<PathBuf>,
    /// The file that counts the lines read there
    #[arg(long, value_name = "FILE")]
    cursor: Option<PathBuf>,
    /// One word of the command that wakes its agent; repeat it for each
    #[arg(long, value_name = "WORD", allow_hyphen_values = true)]
    nudge: Vec<String>,
    /// The repository's id in the DevSwarm app
    #[arg(long, value_name = "ID")]
    repo_id: Option<String>,
}

pub fn register(arguments: Register, keep: bool) -> Result<Answer> {
    let Register { id, worktree, session, inbox, cursor, nudge, repo_id } = arguments;
    let given = Registration {
        worktree_path: absolute(worktree)?,
        session_id: session,
        inbox_path: absolute(inbox)?,
        cursor_path: absolute(cursor)?,
        nudge_command: (!nudge.is_empty()).then(|| nudge.into()),
    };
    Answer::within(here_or_at(given.worktree_path.as_deref())?, |mesh| {
        let registered = mesh.register(Request { id, given, repo_id, keep })?;
        Answer::new(registered.action, &registered)
    })
}

#[derive(Args)]
pub struct RegisterPrimary {
    /// The Primary checkout; by default the one that this runs in
    #[arg(long, value_name = "DIR")]
    worktree: Option<PathBuf>,
    /// Its agent's session; by default CLAUDE_CODE_SESSION_ID, then DEVSWARM_BUILDER_ID
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// The descriptor's cursor file
    #[arg(long, value_name = "FILE")]
    cursor: Option<PathBuf>,
    /// Replace another running session
    #[arg(long)]
    force: bool,
}

pub fn register_primary(arguments: RegisterPrimary) -> Result<Answer> {
    let RegisterPrimary { worktree, session, cursor, force } = arguments;
    let mesh = absolute(worktree)?.as_deref().map_or_else(Mesh::here, Mesh::at)?;
    Answer::within(mesh, |mesh| {
        Answer::new("register-primary", &mesh.register_primary(session, absolute(cursor)?, force)?)
    })
}

/// The caller's project, or outside git that of the worktree which the verb names.
fn here_or_at(worktree: Option<&Path>) -> Result<Mesh> {
    match (Mesh::here(), worktree) {
        (Err(error), Some(worktree)) if Reason::NoProject.is(&error) => Mesh::at(worktree),
        (here, _) => here,
    }
}
