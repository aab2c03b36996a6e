//! `done`, `gate` and `heartbeat`: how far an agent has come.

use anyhow::Result;
use clap::{ArgGroup, Args};
use reconcilers::names::{BadName, Branch, GateName, WorkspaceId};

use super::{Answer, urgency};
use crate::adapters::anti_hall::presence::heartbeat::Report;
use crate::agents::mesh::{Failure, Mesh, gate, heartbeat};
use crate::sys::redact::redact;

#[derive(Args)]
pub struct Done {
    /// Refuse unless this is the workspace's own id
    id: Option<WorkspaceId>,
    /// What you did, and what a person should know; it goes into the commit and the report
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
    /// Nothing needs changing, for the reason in --summary
    #[arg(long)]
    no_change: bool,
}

pub fn done(mesh: &Mesh, Done { id, summary, no_change }: Done) -> Result<Answer> {
    let summary = summary.as_deref().map(redact);
    Answer::new("done", &mesh.done(id.as_ref(), summary.as_deref(), no_change)?)
}

#[derive(Args)]
pub struct Propose {
    /// A new branch for the task
    branch: Branch,
    /// What is to be done, and why
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: String,
    /// Its title
    #[arg(short, long, allow_hyphen_values = true)]
    title: Option<String>,
}

pub fn propose(mesh: &Mesh, Propose { branch, prompt, title }: Propose) -> Result<Answer> {
    Answer::new("propose", &mesh.propose(branch, &prompt, title.as_deref())?)
}

#[derive(Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true))]
pub struct Gate {
    /// The workspace's branch, or its id; by default the one that this runs in
    id: Option<String>,
    /// Set these gates, at the workspace's HEAD
    #[arg(long, value_name = "GATE", value_delimiter = ',', value_parser = gate_name, group = "change")]
    set: Vec<GateName>,
    /// Clear these gates
    #[arg(long, value_name = "GATE", value_delimiter = ',', value_parser = gate_name, group = "change")]
    clear: Vec<GateName>,
    /// The name to record as the author
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

fn gate_name(text: &str) -> Result<GateName, BadName> {
    text.trim().parse()
}

pub fn gate(mesh: &Mesh, Gate { id, set, clear, by }: Gate) -> Result<Answer> {
    let request =
        gate::Request { id: id.map(|name| mesh.named(&name)).transpose()?, set, clear, by };
    Answer::new("gate", &mesh.gate(request)?)
}

#[derive(Args)]
pub struct Heartbeat {
    /// The workspace; by default the one that this runs in
    id: Option<WorkspaceId>,
    /// Its progress, from 0 to 100
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true)]
    progress: Option<f64>,
    /// Its current stage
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
