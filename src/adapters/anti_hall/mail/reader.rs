//! Readers: the Claude sessions that keep a position of their own in a mailbox.

use std::iter::successors;
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use crate::adapters::anti_hall::Store;
use crate::adapters::anti_hall::files::read_hint;
use crate::sys::files::modified;
use crate::sys::lineage;

const MOST_PARENTS: usize = 6;
/// Start times are known to the second.
const CLOCK_SLACK_MS: i64 = 1000;
/// A smaller number is not a time in milliseconds.
const EARLIEST_START_MS: i64 = 1_000_000_000_000;

/// A live session.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reader {
    pub pid: u32,
    started_at: Option<i64>,
    pub session_id: Option<String>,
    pub cwd: Option<PathBuf>,
}

impl Reader {
    /// The name under which the session's read position is stored.
    pub fn key(&self) -> String {
        format!("h:{}:{}", self.pid, self.started_at.unwrap_or(0))
    }
}

/// Whether the session has certainly ended: its pid is free, or belongs to a later process.
pub fn has_ended(key: &str) -> bool {
    let parts = || {
        let (pid, started) = key.strip_prefix("h:")?.split_once(':')?;
        Some((pid.parse::<u32>().ok()?, started.parse::<i64>().ok()?))
    };
    parts().is_some_and(|(pid, started)| match lineage::running(pid) {
        Some(now) => started >= EARLIEST_START_MS && now.started_ms > started + CLOCK_SLACK_MS,
        None => lineage::is_taken(pid) == Some(false),
    })
}

/// The session that this process runs in. Without one it is headless.
pub fn reader(store: &Store) -> Option<Reader> {
    if !store.layout.claude_sessions().0.exists() {
        return None;
    }
    let line = successors(Some(std::process::id()), |&pid| lineage::running(pid)?.parent);
    line.take(1 + MOST_PARENTS).find_map(|pid| session(store, pid))
}

/// Every Claude Code session that is running.
pub fn live_sessions(store: &Store) -> Result<Vec<Reader>> {
    let stems = store.layout.claude_sessions().stems()?;
    Ok(stems.iter().filter_map(|stem| session(store, stem.parse().ok()?)).collect())
}

fn session(store: &Store, pid: u32) -> Option<Reader> {
    let path = store.layout.claude_sessions().named(&pid.to_string());
    let mut session = read_hint::<Reader>(&path).filter(|session| session.pid == pid)?;
    let written = modified(&path).ok()??.as_millisecond();
    session.started_at.get_or_insert(written);
    // A process that started after the file was written has merely reused the pid.
    (lineage::running(pid)?.started_ms <= written + CLOCK_SLACK_MS).then_some(session)
}
