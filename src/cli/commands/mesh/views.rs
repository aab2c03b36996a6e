//! The verbs that show the mesh.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use reconcilers::text::inert;
use serde_json::json;

use super::{Answer, absolute, broadcasts};
use crate::adapters::anti_hall::summary::Question;
use crate::agents::mesh::roster::Listing;
use crate::agents::mesh::{Failure, Mesh, Reason};
use crate::cli::render;

#[derive(Args)]
pub struct Roster {
    /// Also list the archived workspaces
    #[arg(long)]
    all: bool,
    /// Do `mesh read` instead
    #[arg(long, conflicts_with = "all")]
    pub ack: bool,
}

pub fn roster(mesh: &Mesh, arguments: &Roster) -> Result<Answer> {
    if arguments.ack {
        return broadcasts::read(mesh, &Default::default());
    }
    let roster = mesh.roster(arguments.all)?;
    let questions = roster.workspaces.iter().flat_map(|row| &row.questions.pending_questions);
    let replies = HashMap::<_, _>::from_iter(questions.filter_map(|it| {
        Some((it.from.clone(), mesh.site.state.last_reply(&it.from.parse().ok()?)))
    }));
    let is_answered = move |question: &Question| {
        replies.get(&question.from).is_some_and(|at| *at >= Some(question.ts))
    };
    Ok(Answer::new("roster", &roster)?
        .with_text(move || render::mesh::roster(&roster, is_answered)))
}

#[derive(Args)]
pub struct Workspaces {
    /// May be left out
    #[arg(value_parser = ["list"], hide_possible_values = true, value_name = "list")]
    verb: Option<String>,
    /// List the project of this worktree
    #[arg(long, value_name = "DIR")]
    worktree: Option<PathBuf>,
}

pub fn workspaces(arguments: Workspaces) -> Result<Answer> {
    match absolute(arguments.worktree)?.as_deref().map_or_else(Mesh::here, Mesh::at) {
        Err(error) if Reason::NoProject.is(&error) => {
            Answer::new("workspaces", &Listing::default())
        }
        mesh => Answer::new("workspaces", &mesh?.listing()?),
    }
}

pub fn diagnose(mesh: &Mesh) -> Result<Answer> {
    let diagnosis = mesh.diagnose()?;
    Ok(Answer::new("diagnose", &diagnosis)?.with_text(move || render::mesh::diagnosis(&diagnosis)))
}

/// Whatever happens, its text starts with a status.
pub fn healthcheck() -> Result<Answer> {
    match Mesh::here().and_then(|mesh| mesh.healthcheck()).map_err(Failure::from) {
        Ok(health) => {
            let text =
                format!("healthcheck: {}\n{}", health.status, render::mesh::faults(&health.detail));
            Ok(Answer::judged("healthcheck", health.ok, &health)?.with_text(|| text))
        }
        Err(failure) => {
            let text = format!("healthcheck: {}\n{}\n", failure.reason, inert(&failure.error));
            let mut fields = json!(failure);
            fields["status"] = json!(failure.reason);
            fields.as_object_mut().map(|fields| fields.shift_remove("ok"));
            Ok(Answer::judged("healthcheck", false, &fields)?.with_text(|| text))
        }
    }
}
