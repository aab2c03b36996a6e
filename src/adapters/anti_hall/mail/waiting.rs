//! An agent's unread mail, and its unanswered questions.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::Inbox;
use reconcilers::names::WorkspaceId;
use rusqlite::Connection;

use super::aliases::Aliases;
use super::message;
use super::positions::Positions;
use super::unread::{self, Envelope};
use crate::adapters::anti_hall::Store;
use crate::adapters::anti_hall::db::{Scope, database};
use crate::adapters::anti_hall::summary::Totals;
use crate::adapters::project::mesh_id;

/// Takes each workspace as its worktree and its ids, and answers in the same order. The store
/// cannot tell that a question is also an answer, so `last_reply` gives the time of the last one.
pub fn inboxes(
    store: &Store,
    workspaces: &[(PathBuf, Vec<WorkspaceId>)],
    last_reply: impl Fn(&WorkspaceId) -> Option<i64>,
) -> Result<Vec<Inbox>> {
    database::read(store, Scope::Mail, |db| {
        let (unread, questions) = (unread_rows(store, db)?, questions(db, &store.primary)?);
        // A question is signed with an id that anti-hall derives from the worktree's path at the time.
        let (aliases, mut by_alias) =
            (Aliases::load(&store.layout.sender_aliases()), HashMap::new());
        for (sender, asked) in &questions {
            if let Some(id) = aliases.get(sender) {
                let last = by_alias.entry(id).or_insert(asked);
                *last = asked.max(last);
            }
        }
        let one = |(worktree, ids): &(PathBuf, Vec<WorkspaceId>)| {
            let (mut inbox, by_path) = (Inbox::default(), mesh_id(worktree));
            for id in ids {
                for row in unread(id)? {
                    inbox.newest = inbox.newest.max(Some(row));
                    let Envelope { is_notice, sender, .. } = Envelope::of(db, row)?;
                    if !is_notice {
                        inbox.newest_personal = inbox.newest_personal.max(Some(row));
                        if sender.is_none_or(|it| it == store.primary.as_str()) {
                            inbox.newest_from_primary = inbox.newest_from_primary.max(Some(row));
                        }
                    }
                }
                let signed = questions.get(id.as_str()).max(questions.get(by_path.as_str()));
                if let Some(&(asked, asked_at)) = signed.max(by_alias.get(id).copied())
                    && message::last_note_in(db, &store.primary, id)?
                        .is_none_or(|(row, _)| row < asked)
                    && !(last_reply(id) >= Some(asked_at) && was_asked_back(db, id, asked)?)
                {
                    inbox.question = Some(body(db, asked)?);
                }
            }
            Ok(inbox)
        };
        workspaces.iter().map(one).collect()
    })
}

/// The bodies of a workspace's unread messages, oldest first.
pub fn unread_bodies(store: &Store, ids: &[WorkspaceId]) -> Result<Vec<String>> {
    database::read(store, Scope::Mail, |db| {
        let rows = ids.iter().map(unread_rows(store, db)?).collect::<Result<Vec<_>>>()?;
        rows.concat().into_iter().map(|row| body(db, row)).collect()
    })
}

fn unread_rows<'a>(
    store: &'a Store,
    db: &'a Connection,
) -> Result<impl Fn(&WorkspaceId) -> Result<Vec<i64>>> {
    let (positions, totals) =
        (Positions::load(db, &store.layout)?, Totals::load(db, &store.layout.summary_cache())?);
    Ok(move |id: &WorkspaceId| {
        unread::last_rows(db, id, totals.of(db, id)?.saturating_sub(positions.in_store(id)?))
    })
}

fn was_asked_back(db: &Connection, asker: &WorkspaceId, after_row: i64) -> Result<bool> {
    Ok(questions(db, asker)?.values().any(|(row, _)| *row > after_row))
}

/// The row and the time of each sender's last question.
fn questions(db: &Connection, to: &WorkspaceId) -> Result<HashMap<String, (i64, i64)>> {
    let sql = "SELECT sender, max(id), CAST(ts AS INTEGER) FROM messages
               WHERE workspace_id = ? AND needs_reply = 1 AND sender IS NOT NULL GROUP BY sender";
    Ok(db
        .prepare(sql)?
        .query_map([to.as_str()], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?
        .collect::<Result<_, _>>()?)
}

fn body(db: &Connection, row: i64) -> Result<String> {
    Ok(db
        .prepare_cached("SELECT coalesce(body, '') FROM messages WHERE id = ?")?
        .query_row([row], |it| it.get(0))?)
}

/// The last messages to a workspace, and from it to the Primary, oldest first. Each says whether it
/// is the workspace's own, and has its time.
pub fn exchange(
    store: &Store,
    worktree: &Path,
    ids: &[WorkspaceId],
) -> Result<Vec<(bool, i64, String)>> {
    let sql = "SELECT workspace_id = ?2, CAST(ts AS INTEGER), coalesce(body, '') FROM messages WHERE id IN (
                 SELECT id FROM messages WHERE workspace_id IN (SELECT value FROM json_each(?1))
                   OR workspace_id = ?2 AND sender IN (SELECT value FROM json_each(?1))
                 ORDER BY id DESC LIMIT 50) ORDER BY id";
    let names = serde_json::json!([ids, &[mesh_id(worktree)]].concat());
    database::read(store, Scope::Mail, |db| {
        let row = |it: &rusqlite::Row| Ok((it.get(0)?, it.get(1)?, it.get(2)?));
        Ok(db
            .prepare(sql)?
            .query_map((names.to_string(), store.primary.as_str()), row)?
            .collect::<Result<_, _>>()?)
    })
}
