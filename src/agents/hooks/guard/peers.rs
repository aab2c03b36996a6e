//! Whether `SendMessage` is addressed to another workspace's session.

use std::path::PathBuf;

use anyhow::Result;
use reconcilers::manifest::HookHost;
use serde::Deserialize;

use crate::adapters::hosts::moved_folder;
use crate::adapters::project::Project;
use crate::agents::hooks::session::Session;
use crate::sys::files::{list, read_json};

/// What Claude Code notes of each running session.
#[derive(Deserialize)]
struct Listed {
    name: String,
    cwd: PathBuf,
}

pub fn is_peer(session: &Session, to: Option<&str>) -> Result<bool> {
    let Some(name) = to.map(without_reference).filter(|name| *name != "main") else {
        return Ok(false);
    };
    let folder = moved_folder(HookHost::Claude).unwrap_or_else(|| session.home.join(".claude"));
    let is_workspace = |listed: Listed| {
        let is_sibling = |own: &Project| {
            Project::containing(&listed.cwd).is_ok_and(|it| it.key == own.key && it.top != own.top)
        };
        listed.cwd.starts_with(session.home.join(".devswarm/repos"))
            || session.site.as_ref().is_some_and(|site| is_sibling(&site.project))
    };
    let files = list(&folder.join("sessions"))?;
    let listed = files.iter().filter_map(|file| read_json::<Listed>(file).ok()?);
    Ok(listed.filter(|listed| listed.name == name).any(is_workspace))
}

/// Claude Code tells sessions of one name apart as `name [1a2b]`.
fn without_reference(to: &str) -> &str {
    match to.trim().strip_suffix(']').and_then(|to| to.rsplit_once(" [")) {
        Some((name, hex)) if hex.chars().all(|c| c.is_ascii_hexdigit()) => name,
        _ => to.trim(),
    }
}
