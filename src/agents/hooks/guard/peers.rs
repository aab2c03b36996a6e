//! Whether `SendMessage` is addressed to another workspace's session.

use anyhow::Result;

use crate::adapters::hosts::claude_sessions as sessions;
use crate::adapters::project::Project;
use crate::agents::hooks::session::Session;

pub fn is_peer(session: &Session, to: Option<&str>) -> Result<bool> {
    let Some(name) = to.map(without_reference).filter(|name| *name != "main") else {
        return Ok(false);
    };
    let is_workspace = |listed: sessions::Session| {
        let is_sibling = |own: &Project| {
            Project::containing(&listed.cwd).is_ok_and(|it| it.key == own.key && it.top != own.top)
        };
        listed.cwd.starts_with(session.home.join(".devswarm/repos"))
            || session.site.as_ref().is_some_and(|site| is_sibling(&site.project))
    };
    let listed = sessions::all(&session.home)?.into_iter();
    Ok(listed.filter(|listed| listed.name == name).any(is_workspace))
}

/// Claude Code tells sessions of one name apart as `name [1a2b]`.
fn without_reference(to: &str) -> &str {
    match to.trim().strip_suffix(']').and_then(|to| to.rsplit_once(" [")) {
        Some((name, hex)) if hex.chars().all(|c| c.is_ascii_hexdigit()) => name,
        _ => to.trim(),
    }
}
