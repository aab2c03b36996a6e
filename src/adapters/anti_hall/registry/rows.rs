//! The `registry` table: who can be written to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reconcilers::names::WorkspaceId;
use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::adapters::anti_hall::now_ms;

/// What a registry row, a descriptor and the summary each say of an id.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Registration {
    pub worktree_path: Option<PathBuf>,
    pub session_id: Option<String>,
    pub inbox_path: Option<PathBuf>,
    /// Counts the inbox lines that are read.
    pub cursor_path: Option<PathBuf>,
    pub nudge_command: Option<Value>,
}

impl Registration {
    /// Each field that it lacks comes from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            worktree_path: self.worktree_path.or(other.worktree_path),
            session_id: self.session_id.or(other.session_id),
            inbox_path: self.inbox_path.or(other.inbox_path),
            cursor_path: self.cursor_path.or(other.cursor_path),
            nudge_command: self.nudge_command.or(other.nudge_command),
        }
    }

    /// Whether an agent has registered, and not only a tool on its behalf.
    pub fn is_claimed(&self) -> bool {
        self.session_id.as_ref().is_some_and(|session| !session.starts_with(UNCLAIMED))
    }
}

/// The registry's rows, by id.
pub type Registry = BTreeMap<WorkspaceId, Registration>;

const SELECT: &str =
    "SELECT id, worktree_path, session_id, inbox_path, cursor_path, nudge_command FROM registry";

fn parse(row: &Row) -> Result<Registration> {
    let text = |column| row.get(column).map(|text: Option<String>| text.filter(|t| !t.is_empty()));
    Ok(Registration {
        worktree_path: text(1)?.map(PathBuf::from),
        session_id: text(2)?,
        inbox_path: text(3)?.map(PathBuf::from),
        cursor_path: text(4)?.map(PathBuf::from),
        nudge_command: text(5)?.and_then(|json| serde_json::from_str(&json).ok()),
    })
}

/// Every row, except those whose id is unsafe as a file name. No tool can address those.
pub fn all(db: &Connection) -> Result<Registry> {
    let mut query = db.prepare(SELECT)?;
    let rows = query.query_map([], |row| {
        let id = row.get::<_, Option<String>>(0)?.and_then(|id| id.try_into().ok());
        Ok(id.zip(Some(parse(row)?)))
    })?;
    rows.filter_map(Result::transpose).collect()
}

pub fn get(db: &Connection, id: &WorkspaceId) -> Result<Option<Registration>> {
    db.prepare_cached(&format!("{SELECT} WHERE id = ?"))?.query_row([id.as_str()], parse).optional()
}

pub fn put(db: &Connection, id: &WorkspaceId, row: &Registration) -> Result<()> {
    let [worktree, inbox, cursor] = [&row.worktree_path, &row.inbox_path, &row.cursor_path]
        .map(|path| path.as_deref().map(Path::to_string_lossy));
    let nudge = row.nudge_command.as_ref().map(Value::to_string);
    db.execute(
        "INSERT INTO registry (id, worktree_path, session_id, inbox_path, cursor_path,
                               nudge_command, updated_at, write_seq)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 1)
         ON CONFLICT (id) DO UPDATE SET worktree_path = ?2, session_id = ?3, inbox_path = ?4,
           cursor_path = ?5, nudge_command = ?6, updated_at = ?7,
           write_seq = coalesce(write_seq, 0) + 1",
        params![id.as_str(), worktree, row.session_id, inbox, cursor, nudge, now_ms()],
    )?;
    Ok(())
}

/// The id's messages, positions and gates stay.
pub fn remove(db: &Connection, id: &WorkspaceId) -> Result<()> {
    db.execute("DELETE FROM registry WHERE id = ?", [id.as_str()]).map(drop)
}

/// Whether two rows are one agent under two ids: one's session is the other's id.
pub fn are_family(a: (&WorkspaceId, &Registration), b: (&WorkspaceId, &Registration)) -> bool {
    let names =
        |row: &Registration, id: &WorkspaceId| row.session_id.as_deref() == Some(id.as_str());
    a.0 == b.0 || names(a.1, b.0) || names(b.1, a.0)
}

/// The session of a workspace whose agent has not registered yet starts with this.
pub const UNCLAIMED: &str = "unclaimed:";
