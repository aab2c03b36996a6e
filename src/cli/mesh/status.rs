//! The verbs by which an agent says who it is and how far it has come.

use std::path::{self, PathBuf};

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args};
use reconcilers::names::{BadName, GateName, WorkspaceId};

use super::{Answer, here_or_at, urgency};
use crate::cli::Global;
use crate::mesh::{Failure, Mesh, gate, heartbeat, register};
use crate::store::Registration;
use crate::store::heartbeat::Report;
use crate::sys::files::real_path;

#[derive(Args)]
pub struct Done {
    /// Refuse unless this is the workspace's own id
    id: Option<WorkspaceId>,
    /// What to tell the Primary
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
}

pub fn done(mesh: &Mesh, Done { id, summary }: Done) -> Result<Answer> {
    Answer::new("done", &mesh.done(id.as_ref(), summary.as_deref())?)
}

#[derive(Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true))]
pub struct Gate {
    /// The workspace; by default the one that this runs in
    id: Option<WorkspaceId>,
    /// Set these gates, at the workspace's HEAD
    #[arg(long, value_name = "GATE", value_delimiter = ',', value_parser = gate_name, group = "change")]
    set: Vec<GateName>,
    /// Clear these gates
    #[arg(long, value_name = "GATE", value_delimiter = ',', value_parser = gate_name, group = "change")]
    clear: Vec<GateName>,
    /// Who is recorded as having done it
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

fn gate_name(text: &str) -> Result<GateName, BadName> {
    text.trim().parse()
}

pub fn gate(mesh: &Mesh, global: &Global, Gate { id, set, clear, by }: Gate) -> Result<Answer> {
    let request = gate::Request { id, set, clear, by, manifest: global.manifest.clone() };
    Answer::new("gate", &mesh.gate(request)?)
}

#[derive(Args)]
pub struct Heartbeat {
    /// The workspace; by default the one that this runs in
    id: Option<WorkspaceId>,
    /// How far it has come, from 0 to 100
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true)]
    progress: Option<f64>,
    /// The stage that it is at
    #[arg(long, value_name = "TEXT")]
    phase: Option<String>,
    /// Something in progress; may be repeated
    #[arg(long, value_name = "TEXT")]
    wip: Vec<String>,
    /// Something in the way; may be repeated
    #[arg(long, value_name = "TEXT")]
    blockers: Vec<String>,
    /// The agent's session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// What it is working on, for the roster
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
    /// The summary's urgency: low, normal, high or urgent
    #[arg(long, default_value = "low")]
    urgency: String,
}

pub fn heartbeat(arguments: Heartbeat) -> Result<Answer> {
    let Heartbeat { id, progress, phase, wip, blockers, session, summary, .. } = arguments;
    let progress_pct = progress.map(|percent| percent.round().clamp(0.0, 100.0) as u8);
    let report = Report { progress_pct, phase, wip, blockers, session_id: session };
    let request = heartbeat::Request { id, report, summary, urgency: urgency(&arguments.urgency)? };
    let beat =
        |mesh: Result<&Mesh, &Failure>| Answer::new("heartbeat", &heartbeat::beat(mesh, request)?);
    match Mesh::here() {
        Ok(mesh) => Answer::within(mesh, |mesh| beat(Ok(mesh))),
        Err(error) => beat(Err(&error.into())),
    }
}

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
        let registered = mesh.register(register::Request { id, given, repo_id, keep })?;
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
    /// Take the place of another session that is live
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

#[derive(Args)]
pub struct ArchiveRequest {
    /// The workspace
    id: WorkspaceId,
    /// Why, for its agent
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub fn archive_request(
    mesh: &Mesh,
    ArchiveRequest { id, reason }: ArchiveRequest,
) -> Result<Answer> {
    Answer::new("archive-request", &mesh.request_archive(&id, reason)?)
}

#[derive(Args)]
pub struct Named {
    /// The workspace
    id: WorkspaceId,
}

pub fn archive_ignore(mesh: &Mesh, Named { id }: Named, ignore: bool) -> Result<Answer> {
    let action = if ignore { "archive-ignore" } else { "archive-unignore" };
    Answer::new(action, &mesh.ignore_archive(id, ignore)?)
}

/// A stored path is read from other working directories.
pub fn absolute(path: Option<PathBuf>) -> Result<Option<PathBuf>> {
    Ok(path.map(path::absolute).transpose()?.map(|path| real_path(&path)))
}
