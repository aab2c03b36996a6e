//! The summary's view of the broadcast partition.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use rusqlite::Connection;
use serde::Serialize;

use super::Repeats;
use super::backlog::{Announcement, Backlog};
use super::cache::SummaryCache;
use super::questions::Senders;
use crate::adapters::anti_hall::Urgency;
use crate::adapters::anti_hall::db::schema;
use crate::adapters::anti_hall::mail::positions::counts;
use crate::adapters::anti_hall::mail::room::Room;
use crate::adapters::anti_hall::registry::rows::Registry;

const RECENT_RUNS: usize = 50;

/// A recent broadcast, or a run of equal ones.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Recent {
    pub from: Option<String>,
    pub summary: String,
    pub ts: i64,
    urgency: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from_label: Option<String>,
    #[serde(flatten)]
    repeats: Option<Repeats>,
}

/// The last runs of equal broadcasts, oldest first. Everybody sees these, so none is a room's.
pub fn recent(db: &Connection, senders: &Senders) -> Result<Vec<Recent>> {
    let mut query = db.prepare(&format!(
        "SELECT sender, coalesce(body, ''), CAST(ts AS INTEGER), urgency, {} FROM {} ORDER BY id DESC",
        schema::audience(db)?,
        schema::broadcasts(db)?
    ))?;
    let mut rows = query.query([])?;
    let mut runs = Vec::<Recent>::new();
    while let Some(row) = rows.next()? {
        if Room::of(row.get_ref(4)?).is_some() {
            continue;
        }
        let (from, summary, ts, urgency) = row.try_into()?;
        let same = |run: &&mut Recent| {
            run.from == from && run.summary == summary && run.urgency == urgency
        };
        if let Some(run) = runs.last_mut().filter(same) {
            let (count, first) =
                run.repeats.map_or((1, run.ts), |it| (it.occurrences, it.first_ts));
            run.ts = run.ts.max(ts);
            run.repeats = Repeats::of(count + 1, first.min(ts), run.ts);
        } else if runs.len() < RECENT_RUNS {
            runs.push(Recent { from, summary, ts, urgency, from_label: None, repeats: None });
        } else {
            break;
        }
    }
    for run in &mut runs {
        if let Some(alias) = run.from.as_deref().and_then(|from| senders.alias(from)) {
            run.from_label = run.from.replace(alias.to_string());
        }
    }
    runs.reverse();
    Ok(runs)
}

struct Reader<'a> {
    id: &'a WorkspaceId,
    position: i64,
    family: HashSet<&'a str>,
    backlog: Backlog,
}

/// Starts from the cache's backlog for each reader that has not moved, and leaves the new ones.
pub fn backlogs<'a>(
    db: &Connection,
    open: &'a Registry,
    SummaryCache { backlogs: known, since_saved: since, .. }: &mut SummaryCache,
) -> Result<HashMap<&'a WorkspaceId, Backlog>> {
    let cursors = counts(db, "SELECT workspace_id, value FROM broadcast_cursors")?;
    let mut families = families(open);
    let mut readers = Vec::new();
    let mut unknown = Vec::new();
    for id in open.keys() {
        let position = cursors.get(id.as_str()).map_or(0, |&seq| seq as i64);
        let family = families.remove(id.as_str()).unwrap_or_default();
        match known.get(id).filter(|known| known.0 == position && family.len() == 1) {
            Some(&(_, backlog)) => readers.push(Reader { id, position, family, backlog }),
            None => unknown.push(Reader { id, position, family, backlog: Backlog::default() }),
        }
    }
    if let Some(from) = unknown.iter().map(|it| it.position).min().filter(|_| since.row > 0) {
        let mut query = db.prepare(&format!(
            "SELECT seq, sender, urgency, {} FROM {} AND seq > ? AND +id <= ? ORDER BY seq DESC",
            schema::audience(db)?,
            schema::announcements(db)?
        ))?;
        let newest_first = query.query_map([from, since.row], |row| {
            since.rows_read += 1;
            let urgency = Urgency::stored(row.get_ref(2)?);
            let room = Room::of(row.get_ref(3)?);
            Ok(Announcement { seq: row.get(0)?, sender: row.get(1)?, urgency, room })
        })?;
        add_unseen(&mut unknown, newest_first)?;
    }
    readers.append(&mut unknown);
    since.announcements.sort_by_key(|it| Reverse(it.seq));
    add_unseen(&mut readers, since.announcements.drain(..).map(Ok))?;
    // A backlog is cached only for a reader with a single id. With several, it would be wrong once
    // the set of ids changed.
    let kept = readers.iter().filter(|it| it.family.len() == 1 && it.backlog.broadcast_unread > 0);
    *known = kept.map(|it| (it.id.clone(), (it.position, it.backlog))).collect();
    Ok(readers.into_iter().map(|it| (it.id, it.backlog)).collect())
}

/// Walks back once from the newest, serving each reader on reaching its position.
fn add_unseen(
    readers: &mut [Reader],
    newest_first: impl Iterator<Item = rusqlite::Result<Announcement>>,
) -> Result<()> {
    readers.sort_by_key(|reader| Reverse(reader.position));
    let mut newest_first = newest_first.peekable();
    let (mut count, mut highest, mut by_sender) = (0, None, HashMap::<String, u64>::new());
    let mut in_rooms = Vec::new();
    for Reader { id, position, family, backlog } in readers {
        let is_seen = |it: &Announcement| it.seq <= *position;
        while let Some(next) = newest_first.next_if(|next| !next.as_ref().is_ok_and(is_seen)) {
            let Announcement { sender, urgency, room, .. } = next?;
            if let Some(room) = room {
                in_rooms.push((room, sender, urgency));
                continue;
            }
            (count, highest) = (count + 1, highest.max(urgency));
            if let Some(sender) = sender {
                *by_sender.entry(sender).or_default() += 1;
            }
        }
        let own: u64 = family.iter().filter_map(|id| by_sender.get(*id)).sum();
        backlog.broadcast_unread += count;
        backlog.broadcast_unread_from_others += count - own;
        backlog.broadcast_urgency_max = backlog.broadcast_urgency_max.max(highest);
        for (_, sender, urgency) in in_rooms.iter().filter(|(room, ..)| room.has(id)) {
            let is_own = sender.as_deref().is_some_and(|sender| family.contains(sender));
            backlog.broadcast_unread += 1;
            backlog.broadcast_unread_from_others += u64::from(!is_own);
            backlog.broadcast_urgency_max = backlog.broadcast_urgency_max.max(*urgency);
        }
    }
    Ok(())
}

/// Each id with itself and the ids that a session links it to.
fn families(registry: &Registry) -> HashMap<&str, HashSet<&str>> {
    let ids = registry.keys().map(WorkspaceId::as_str);
    let mut families: HashMap<_, HashSet<_>> = ids.map(|id| (id, [id].into())).collect();
    for (id, row) in registry {
        if let Some(session) = row.session_id.as_deref().filter(|it| families.contains_key(it)) {
            for (one, other) in [(id.as_str(), session), (session, id.as_str())] {
                families.entry(one).or_default().insert(other);
            }
        }
    }
    families
}
