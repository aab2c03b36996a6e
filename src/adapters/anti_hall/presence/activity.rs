//! A workspace's unread mail and signs of life.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::{Activity, AgentSigns, Mailboxes, Signal};
use reconcilers::names::{CommitId, WorkspaceId};
use rusqlite::Connection;
use serde::Deserialize;

use super::transcript;
use crate::adapters::anti_hall::Store;
use crate::adapters::anti_hall::db::{Scope, database};
use crate::adapters::anti_hall::files::{each_line, read_hint};
use crate::adapters::anti_hall::mail::message;
use crate::adapters::anti_hall::mail::positions::Positions;
use crate::adapters::anti_hall::mail::unread::{self, Envelope};
use crate::adapters::anti_hall::registry::descriptor::{self, registration};
use crate::adapters::anti_hall::registry::rows;
use crate::adapters::anti_hall::summary::{Totals, view};
use crate::adapters::project::mesh_id;
use crate::sys::files::{modified, read_json};

/// Takes each workspace as its real worktree path and its ids, and answers in the same order.
pub fn activity(
    store: &Store,
    workspaces: &[(&Path, &[WorkspaceId])],
    mailboxes: Mailboxes,
) -> Result<Vec<Activity>> {
    if workspaces.is_empty() {
        return Ok(Vec::new());
    }
    let auto_archived = auto_archived(store)?;
    database::read(store, Scope::Mail, |db| {
        let positions = Positions::load(db, &store.layout)?;
        let totals = Totals::load(db, &store.layout.summary_cache())?;
        let unread_rows = |id: &WorkspaceId| {
            anyhow::Ok(totals.of(db, id)?.saturating_sub(positions.in_store(id)?))
        };
        let partitions = match mailboxes {
            Mailboxes::Own => Default::default(),
            Mailboxes::All => unread::partitions(db)?,
        };
        let mut waiting_in: HashMap<String, Vec<(&WorkspaceId, Option<i64>)>> = HashMap::new();
        for partition in &partitions {
            if !has_reader(store, db, partition)? {
                continue;
            }
            for row in unread::last_rows(db, partition, unread_rows(partition)?)? {
                if let Envelope { sender: Some(sender), is_notice: false, is_question, .. } =
                    Envelope::of(db, row)?
                {
                    waiting_in
                        .entry(sender)
                        .or_default()
                        .push((partition, is_question.then_some(row)));
                }
            }
        }
        let observe = |&(worktree, ids): &(&Path, &[WorkspaceId])| {
            let mut activity = Activity::default();
            let ticks = ids.iter().any(|id| view::last_tick(store, id).is_some());
            let wrote = if ticks {
                transcript::last_work(store, worktree)?
            } else {
                transcript::last_transcript(store, worktree)?
            };
            let mut signals = vec![(wrote, Signal::Transcript)];
            for id in ids {
                let rows = unread_rows(id)?;
                let mailbox = (id, &registration(store, db, id)?);
                let all = unread::with_inbox(db, &positions, mailbox, totals.bookmark(id), rows)?;
                activity.unread_to += all.saturating_sub(unread::notices(db, id, rows)?);
                for row in unread::last_rows(db, id, 1)? {
                    signals.push((at(Envelope::of(db, row)?.ts), Signal::InboundMessage));
                }
                signals.push((
                    heartbeat(store, id, |beat| beat.worked_ts.unwrap_or(beat.ts))?,
                    Signal::Heartbeat,
                ));
                let commits = auto_archived.get(id.as_str()).into_iter().flatten();
                activity.auto_archived_at.extend(commits.filter_map(AutoArchive::commit));
            }
            activity.auto_archived_at.sort();
            activity.auto_archived_at.dedup();
            let signals = signals.into_iter().filter_map(|(at, signal)| Some((at?, signal)));
            activity.last_signal = signals.max();

            let by_path = Some(mesh_id(worktree)).filter(|id| !ids.contains(id));
            let sent = ids.iter().chain(&by_path).filter_map(|id| waiting_in.get(id.as_str()));
            for (to, question) in sent.flatten().filter(|(to, _)| !ids.contains(to)) {
                // A person may answer a question with `reply`, and never open the mailbox.
                let answers = ids
                    .iter()
                    .filter(|_| question.is_some())
                    .map(|id| message::last_note_in(db, to, id));
                let is_answered = answers
                    .collect::<Result<Vec<_>>>()?
                    .into_iter()
                    .flatten()
                    .any(|(row, _)| Some(row) > *question);
                activity.unread_from += u64::from(!is_answered);
            }
            Ok(activity)
        };
        workspaces.iter().map(observe).collect()
    })
}

/// Whether anybody will read this mailbox. Mail to an archived or orphaned one must not hold up its
/// sender.
fn has_reader(store: &Store, db: &Connection, id: &WorkspaceId) -> Result<bool> {
    let row = rows::get(db, id)?;
    Ok(*id == store.primary || row.is_some_and(|row| !descriptor::has_archived(store, id, &row)))
}

/// An agent's signs of life, over all of its ids.
pub fn signs(store: &Store, worktree: &Path, ids: &[WorkspaceId]) -> Result<AgentSigns> {
    let mut heartbeat = None;
    for id in ids {
        heartbeat = heartbeat.max(last_heartbeat(store, id)?);
    }
    Ok(AgentSigns { heartbeat, transcript: transcript::last_transcript(store, worktree)? })
}

pub fn last_heartbeat(store: &Store, id: &WorkspaceId) -> Result<Option<Timestamp>> {
    heartbeat(store, id, |beat| beat.ts)
}

fn heartbeat(
    store: &Store,
    id: &WorkspaceId,
    time: fn(Heartbeat) -> i64,
) -> Result<Option<Timestamp>> {
    let path = store.layout.heartbeat(id);
    match read_hint(&path).map(time).and_then(at) {
        None => modified(&path),
        stated => Ok(stated),
    }
}

/// anti-hall's own archives by id: its record of them, and its log, which is older.
fn auto_archived(store: &Store) -> Result<HashMap<String, Vec<AutoArchive>>> {
    #[derive(Deserialize)]
    struct Logged {
        id: String,
        ok: bool,
        #[serde(flatten)]
        archive: AutoArchive,
    }
    let mut all: HashMap<_, Vec<_>> = read_json(&store.layout.auto_archived())?.unwrap_or_default();
    each_line(&store.layout.auto_archive_log(), |line| {
        if let Ok(Logged { id, ok: true, archive }) = serde_json::from_str(line) {
            all.entry(id).or_default().push(archive);
        }
        Ok(())
    })?;
    Ok(all)
}

#[derive(Deserialize)]
struct Heartbeat {
    ts: i64,
    /// The value of `ts` before `inbox tick` moved it, which is when the agent last worked.
    worked_ts: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AutoArchive {
    done_head: Option<String>,
}

impl AutoArchive {
    fn commit(&self) -> Option<CommitId> {
        self.done_head.as_ref()?.parse().ok()
    }
}

fn at(ms: i64) -> Option<Timestamp> {
    Timestamp::from_millisecond(ms).ok()
}
