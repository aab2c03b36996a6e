//! The summary's view of the broadcast partition.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use rusqlite::Connection;
use serde::Serialize;

use super::Repeats;
use super::questions::Senders;
use crate::store::positions::counts;
use crate::store::registry::Registry;
use crate::store::{Urgency, schema};

const RECENT_RUNS: usize = 50;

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

/// The last runs of equal broadcasts, oldest first.
pub fn recent(db: &Connection, senders: &Senders) -> Result<Vec<Recent>> {
    let mut query = db.prepare(&format!(
        "SELECT sender, coalesce(body, ''), CAST(ts AS INTEGER), urgency FROM {} ORDER BY id DESC",
        schema::broadcasts(db)?
    ))?;
    let (mut rows, mut runs) = (query.query([])?, Vec::<Recent>::new());
    while let Some(row) = rows.next()? {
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

/// The broadcasts, heartbeats aside, that one reader has not seen.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Backlog {
    pub broadcast_unread: u64,
    broadcast_unread_from_others: u64,
    broadcast_urgency_max: Option<Urgency>,
}

/// Walks back once from the newest broadcast, serving each reader on reaching its position.
pub fn backlogs<'a>(
    db: &Connection,
    readers: &'a Registry,
) -> Result<HashMap<&'a WorkspaceId, Backlog>> {
    let cursors = counts(db, "SELECT workspace_id, value FROM broadcast_cursors")?;
    let position = |id: &WorkspaceId| cursors.get(id.as_str()).map_or(0, |&seq| seq as i64);
    let mut furthest_first: Vec<_> = readers.keys().collect();
    furthest_first.sort_by_cached_key(|id| Reverse(position(id)));
    let Some(last) = furthest_first.last() else { return Ok(HashMap::new()) };
    let mut query = db.prepare(&format!(
        "SELECT seq, sender, urgency FROM {} AND seq > ? ORDER BY seq DESC",
        schema::announcements(db)?
    ))?;
    let newest_first = query.query_map([position(last)], |row| {
        Ok((row.get::<_, i64>(0)?, row.get(1)?, Urgency::stored(row.get_ref(2)?)))
    })?;
    let mut newest_first = newest_first.peekable();
    let families = families(readers);
    let mut backlog = Backlog::default();
    let (mut by_sender, mut backlogs) = (HashMap::<String, u64>::new(), HashMap::new());
    for id in furthest_first {
        let seen = position(id);
        while let Some(row) =
            newest_first.next_if(|row| !matches!(row, Ok((seq, ..)) if *seq <= seen))
        {
            let (_, sender, urgency) = row?;
            backlog.broadcast_unread += 1;
            backlog.broadcast_urgency_max = backlog.broadcast_urgency_max.max(urgency);
            if let Some(sender) = sender {
                *by_sender.entry(sender).or_default() += 1;
            }
        }
        let own: u64 = families[id.as_str()].iter().filter_map(|id| by_sender.get(*id)).sum();
        backlog.broadcast_unread_from_others = backlog.broadcast_unread - own;
        backlogs.insert(id, backlog);
    }
    Ok(backlogs)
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
