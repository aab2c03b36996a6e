//! The files in which Claude Code lists its running sessions.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::manifest::HookHost;
use serde::Deserialize;

use crate::adapters::anti_hall::mail::reader;
use crate::adapters::hosts;
use crate::adapters::site::Site;
use crate::sys::files::{list, read_json};

/// One session.
pub struct Session {
    pub(super) id: Option<String>,
    pub(super) status: Status,
    /// The name under which other sessions address it.
    pub name: String,
    pub cwd: PathBuf,
}

#[derive(PartialEq)]
pub(super) enum Status {
    Unknown,
    Busy,
    Idle,
    /// At this dialog.
    Waiting(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listed {
    session_id: Option<String>,
    name: String,
    cwd: PathBuf,
    status: Option<String>,
    waiting_for: String,
}

/// Every session that is listed, whether or not it still runs.
pub fn all(home: &Path) -> Result<Vec<Session>> {
    Ok(list(&folder(home))?.iter().filter_map(|file| read(file)).collect())
}

/// The session of a process.
pub(super) fn of(home: &Path, pid: u32) -> Option<Session> {
    read(&folder(home).join(format!("{pid}.json")))
}

/// A session that runs in the worktree.
pub(super) fn live_in(site: &Site, worktree: &Path) -> Result<Option<Session>> {
    let mut live = reader::live_sessions(&site.store)?.into_iter();
    Ok(live.find(|it| it.cwd.as_deref() == Some(worktree)).and_then(|it| of(&site.home, it.pid)))
}

fn folder(home: &Path) -> PathBuf {
    hosts::folder(home, HookHost::Claude).join("sessions")
}

fn read(file: &Path) -> Option<Session> {
    let Listed { session_id, name, cwd, status, waiting_for } = read_json(file).ok()??;
    let status = match status.as_deref() {
        None => Status::Unknown,
        Some("idle") => Status::Idle,
        Some("waiting") => Status::Waiting(format!("a dialog ({waiting_for})")),
        Some(_) => Status::Busy,
    };
    Some(Session { id: session_id, status, name, cwd })
}
