//! `approve`, `reject` and `reply`, and a reviewer's `verdict`.

use anyhow::Result;
use clap::{Args, Subcommand};
use reconcilers::facts::ReviewerVerdict;
use reconcilers::names::ShortCommit;
use reconcilers::text::inert;

use super::named::Named;
use crate::adapters::site::Site;
use crate::cli::{Exit, Global, terminal};
use crate::engine::{agent, review};

#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    workspace: Named,
    /// Refuse unless its HEAD is still this commit
    #[arg(long, value_name = "COMMIT")]
    at: Option<ShortCommit>,
}

#[derive(Args)]
pub struct Message {
    #[command(flatten)]
    workspace: Named,
    /// What its agent is told
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: String,
}

#[derive(Subcommand)]
pub enum Verdict {
    /// Let the change through
    Pass {
        /// A remark, which is kept only in the reviewer's log
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        message: Option<String>,
    },
    /// Send the change back to its author
    Fail {
        /// What the author must change
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        message: String,
    },
}

pub fn verdict(verdict: Verdict) -> Result<Exit> {
    let verdict = match verdict {
        Verdict::Pass { .. } => ReviewerVerdict::Pass,
        Verdict::Fail { message } => ReviewerVerdict::Fail(message),
    };
    terminal::print(&format!("{}\n", agent::verdict::give(&Site::here()?, verdict)?));
    Ok(Exit::Done)
}

pub fn approve(global: &Global, Approve { workspace, at }: &Approve) -> Result<Exit> {
    let site = Site::here()?;
    let found = workspace.open(global, &site)?;
    let said = review::approve(&site, global.manifest.as_deref(), &found, at.as_ref())?;
    terminal::print(&format!("{}\n", inert(said)));
    Ok(Exit::Done)
}

pub fn reply(global: &Global, Message { workspace, message }: &Message) -> Result<Exit> {
    let site = Site::here()?;
    let found = workspace.open(global, &site)?;
    review::reply(&site, &found, message)?;
    terminal::print(&format!("Sent to {}.\n", inert(&found.branch)));
    Ok(Exit::Done)
}

pub fn reject(global: &Global, Message { workspace, message }: &Message) -> Result<Exit> {
    let site = Site::here()?;
    let found = workspace.open(global, &site)?;
    review::reject(&site, global.manifest.as_deref(), &found, message)?;
    terminal::print(&format!(
        "Rejected {}. It is no longer done, and its agent has your reason.\n",
        inert(&found.branch)
    ));
    Ok(Exit::Done)
}
