//! An agent's unread mail, and its unanswered questions.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::{Delivered, Inbox};
use reconcilers::names::WorkspaceId;
use reconcilers::resources::agent::message::{Author, Mail};
use rusqlite::Connection;

use super::aliases::Aliases;
use super::message;
use super::positions::Positions;
use super::unread::{self, Envelope};
use crate::adapters::anti_hall::Store;
use crate::adapters::anti_hall::db::{Scope, database};
use crate::adapters::anti_hall::summary::Totals;
use crate::adapters::project::mesh_id;

/// How many messages that were read before a new conversation is told of.
const READ_AGAIN: u64 = 5;

/// Takes each workspace as its worktree and its ids, and answers in the same order. The store
/// cannot tell that a question is also an answer, so `last_reply` gives the time of the last one.
pub fn inboxes(
    store: &Store,
    workspaces: &[(PathBuf, Vec<WorkspaceId>)],
    last_reply: impl Fn(&WorkspaceId) -> Option<i64>,
) -> Result<Vec<Inbox>> {
    database::read(store, Scope::Mail, |db| {
        let unread = unread_rows(store, db)?;
        let questions = Questions::load(store, db)?;
        let one = |(worktree, ids): &(PathBuf, Vec<WorkspaceId>)| {
            let mut inbox = Inbox::default();
            for id in ids {
                for row in unread(id)? {
                    let author = author(store, &Envelope::of(db, row)?);
                    let note = |newest: &mut Option<i64>, applies: bool| {
                        *newest = (*newest).max(applies.then_some(row));
                    };
                    note(&mut inbox.newest, true);
                    note(&mut inbox.newest_personal, author != Author::Hiveform);
                    note(&mut inbox.newest_from_primary, author == Author::Primary);
                    note(&mut inbox.newest_from_person, author == Author::Person);
                }
                if let Some((asked, asked_at)) = questions.last_of(worktree, id)
                    && message::last_note_in(db, &store.primary, id)?
                        .is_none_or(|(row, _)| row < asked)
                    && !(last_reply(id) >= Some(asked_at) && was_asked_back(db, id, asked)?)
                {
                    inbox.question = Some(body(db, asked)?);
                    inbox.asked_at = asked_at;
                }
            }
            Ok(inbox)
        };
        workspaces.iter().map(one).collect()
    })
}

/// A workspace's unread mail after the last few messages that it has read, oldest first. With that
/// comes the number of messages in each mailbox that has unread ones.
pub fn mail(store: &Store, worktree: &Path, ids: &[WorkspaceId]) -> Result<(Vec<Mail>, Delivered)> {
    database::read(store, Scope::Mail, |db| {
        let unread_rows = unread_rows(store, db)?;
        let questions = Questions::load(store, db)?;
        let mut all = Vec::new();
        let mut totals = Delivered::new();
        for id in ids {
            let unread = unread_rows(id)?;
            if !unread.is_empty() {
                totals.insert(id.clone(), unread::total(db, id)?);
            }
            let mut asked = questions.last_of(worktree, id).map(|(row, _)| row);
            for row in unread::last_rows(db, id, unread.len() as u64 + READ_AGAIN)? {
                let author = author(store, &Envelope::of(db, row)?);
                let can_answer = matches!(author, Author::Person | Author::Primary);
                let answers = asked.take_if(|asked| can_answer && *asked < row);
                all.push(Mail {
                    author,
                    answers: answers.map(|asked| body(db, asked)).transpose()?,
                    body: body(db, row)?,
                    is_unread: unread.first().is_some_and(|first| row >= *first),
                });
            }
        }
        Ok((all, totals))
    })
}

fn author(store: &Store, envelope: &Envelope) -> Author {
    let sender = envelope.sender.as_ref().and_then(|it| it.parse::<WorkspaceId>().ok());
    match sender.filter(|it| *it != store.primary) {
        _ if envelope.is_notice => Author::Hiveform,
        Some(workspace) => Author::Workspace(workspace),
        None if envelope.is_from_a_person => Author::Person,
        None => Author::Primary,
    }
}

/// The row and the time of each workspace's last question to the Primary.
struct Questions(HashMap<String, (i64, i64)>);

impl Questions {
    fn load(store: &Store, db: &Connection) -> Result<Self> {
        let mut all = questions(db, &store.primary)?;
        // A question is signed with an id that anti-hall derives from the worktree's path at the time.
        let aliases = Aliases::load(&store.layout.sender_aliases());
        for (sender, asked) in all.clone() {
            if let Some(id) = aliases.get(&sender) {
                let last = all.entry(id.to_string()).or_insert(asked);
                *last = asked.max(*last);
            }
        }
        Ok(Self(all))
    }

    fn last_of(&self, worktree: &Path, id: &WorkspaceId) -> Option<(i64, i64)> {
        self.0.get(id.as_str()).max(self.0.get(mesh_id(worktree).as_str())).copied()
    }
}

fn unread_rows<'a>(
    store: &'a Store,
    db: &'a Connection,
) -> Result<impl Fn(&WorkspaceId) -> Result<Vec<i64>>> {
    let positions = Positions::load(db, &store.layout)?;
    let totals = Totals::load(db, &store.layout.summary_cache())?;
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
