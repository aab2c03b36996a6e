//! `approve`, `reject` and `reply`, and a reviewer's `verdict`.

use anyhow::Result;
use clap::{Args, Subcommand};
use reconcilers::facts::ReviewerVerdict;
use reconcilers::names::ShortCommit;
use reconcilers::resources::workspace::Located;
use reconcilers::text::inert;

use super::named::Named;
use crate::adapters::site::Site;
use crate::cli::{Exit, Global, render, terminal};
use crate::engine::{agent, review};

#[derive(Args)]
struct Several {
    /// The workspaces' branches; `*` matches anything
    #[arg(value_name = "BRANCH", required = true)]
    names: Vec<String>,
}

#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    workspaces: Several,
    /// Refuse unless its HEAD is still this commit
    #[arg(long, value_name = "COMMIT")]
    at: Option<ShortCommit>,
}

#[derive(Args)]
pub struct Message {
    #[command(flatten)]
    workspaces: Several,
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

pub fn approve(global: &Global, Approve { workspaces, at }: &Approve) -> Result<Exit> {
    workspaces.each(global, |site, found| {
        review::approve(site, global.manifest.as_deref(), found, at.as_ref())
    })
}

pub fn reply(global: &Global, Message { workspaces, message }: &Message) -> Result<Exit> {
    workspaces.each(global, |site, found| {
        review::reply(site, found, message)?;
        Ok(format!("Sent to {}.", found.branch))
    })
}

pub fn reject(global: &Global, Message { workspaces, message }: &Message) -> Result<Exit> {
    workspaces.each(global, |site, found| {
        review::reject(site, global.manifest.as_deref(), found, message)?;
        Ok(format!(
            "Rejected {}. It is no longer done, and its agent has your reason.",
            found.branch
        ))
    })
}

impl Several {
    /// A wrong name stops it before it begins. A refusal for one workspace does not stop the others.
    fn each(
        &self,
        global: &Global,
        act: impl Fn(&Site, &Located) -> Result<String>,
    ) -> Result<Exit> {
        let site = Site::here()?;
        let named = Named::several(&self.names, global, &site)?;
        let all = named.iter().map(|it| it.open(global, &site)).collect::<Result<Vec<_>>>()?;
        let mut exit = Exit::Done;
        for found in &all {
            match act(&site, found) {
                Ok(said) => terminal::print(&format!("{}\n", inert(said))),
                Err(error) if all.len() == 1 => return Err(error),
                Err(error) => {
                    let name = inert(&found.branch);
                    terminal::remark(&format!("{name}: {}", render::error::error(&error)));
                    exit = Exit::Failed;
                }
            }
        }
        Ok(exit)
    }
}
