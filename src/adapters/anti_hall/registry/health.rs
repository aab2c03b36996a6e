//! Examining the store. Where nothing is wrong, this reads the roster and no message history.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use reconcilers::facts::{Ailment, Mailbox, RegisteredIds, StoreHealth, Unwritable};
use reconcilers::names::WorkspaceId;
use rusqlite::Connection;
use rustix::fs::{Access, access};
use serde::Deserialize;

use super::descriptor::{self, Descriptor};
use super::rows::{self, Registration};
use crate::adapters::anti_hall::db::{Scope, database, migrate, schema};
use crate::adapters::anti_hall::files::read_hint;
use crate::adapters::anti_hall::mail::positions::Positions;
use crate::adapters::anti_hall::mail::unread;
use crate::adapters::anti_hall::{Store, lock, now_ms};
use crate::sys::files::{exists, reading, real_path};

/// How long a writer may take from its change to the summary, in milliseconds.
const SUMMARY_GRACE: i64 = 5000;

/// Examines the store and the given ids. The mailbox of an id that `is_forgotten` is no orphan.
pub fn health(
    store: &Store,
    roll: &RegisteredIds,
    is_forgotten: &dyn Fn(&WorkspaceId) -> bool,
) -> Result<StoreHealth> {
    if let Some(journal) = migrate::journal_health(store)? {
        return Ok(journal);
    }
    let path = store.layout.database();
    // Reading a read-only database creates these files with its mode, and they stay read-only when
    // it is made writable.
    let beside = [store.layout.write_ahead_log(), store.layout.write_ahead_index()];
    for path in path.ancestors().take(2).chain(beside.iter().map(PathBuf::as_path)) {
        if access(path, Access::WRITE_OK).is_err() && exists(path)? {
            return Ok(StoreHealth::Unwritable(Unwritable::ReadOnly(path.to_owned())));
        }
    }
    database::read(store, Scope::Mail, |db| {
        if let Some(version) = schema::newer_version(db)? {
            return Ok(StoreHealth::Unwritable(Unwritable::NewerSchema(version)));
        }
        let ailments = ailments(store, db, roll, is_forgotten)?;
        Ok(StoreHealth::Writable { summary_is_stale: summary_is_stale(store, db)?, ailments })
    })
}

fn ailments(
    store: &Store,
    db: &Connection,
    roll: &RegisteredIds,
    is_forgotten: &dyn Fn(&WorkspaceId) -> bool,
) -> Result<BTreeMap<WorkspaceId, Ailment>> {
    let rows = rows::all(db)?;
    let intents = store.layout.intents().ids()?;
    let mut positions = None;
    let mut mailbox = |id: &WorkspaceId| -> Result<_> {
        let positions = match &mut positions {
            Some(loaded) => loaded,
            none => none.insert(Positions::load(db, &store.layout)?),
        };
        let registration = descriptor::registration(store, db, id)?;
        let rows = unread::row_count(db, positions, id)?;
        let unread = unread::with_inbox(db, positions, (id, &registration), None, rows)?;
        Ok(Mailbox { rows: unread::total(db, id)?, unread })
    };
    let mut ailments = BTreeMap::new();
    for (id, worktree) in &roll.open {
        let row = rows.get(id);
        // anti-hall has folded this id into another.
        if row.is_none() && exists(&store.layout.redirects().file(id))? {
            continue;
        }
        let disagreement = match disagreement(store, id, row) {
            Some(Ailment::Differ(_) | Ailment::NoRow) if is_being_registered(store, id, row)? => {
                None
            }
            found => found,
        };
        let is_gone = !worktree.try_exists().with_context(reading(worktree))?;
        let ailment = match disagreement {
            Some(Ailment::Conflict(..)) => disagreement,
            _ if intents.contains(id) => Some(Ailment::InterruptedArchive(mailbox(id)?)),
            Some(Ailment::Differ(_)) => disagreement,
            _ if is_gone && *id != store.primary => Some(Ailment::WorktreeGone(mailbox(id)?)),
            _ => disagreement,
        };
        ailments.extend(ailment.map(|ailment| (id.clone(), ailment)));
    }
    for id in roll.archived.iter().filter(|id| rows.contains_key(id)) {
        ailments.insert(id.clone(), Ailment::LeftoverRow);
    }
    for id in unread::partitions(db)? {
        let is_known = roll.open.contains_key(&id) || roll.archived.contains(&id);
        if is_known || rows.contains_key(&id) || id == store.primary || is_forgotten(&id) {
            continue;
        }
        let mailbox = mailbox(&id)?;
        if mailbox.unread > 0 {
            ailments.insert(id, Ailment::Orphan(mailbox));
        }
    }
    Ok(ailments)
}

/// Whether a registration is under way. An agent writes its descriptor before its row, under the
/// id's lock.
fn is_being_registered(
    store: &Store,
    id: &WorkspaceId,
    seen: Option<&Registration>,
) -> Result<bool> {
    let row = || database::read(store, Scope::Roster, |db| Ok(rows::get(db, id)?));
    Ok(lock::is_held(&store.layout.id_lock(id), &lock::ID)? || row()?.as_ref() != seen)
}

fn disagreement(store: &Store, id: &WorkspaceId, row: Option<&Registration>) -> Option<Ailment> {
    let path = store.layout.descriptors().file(id);
    let conflict = |message| Some(Ailment::Conflict(message, path.clone()));
    let (described, row) = match (Descriptor::read(&path), row) {
        (Err(error), _) => return conflict(format!("{error:#}")),
        (Ok(Some(found)), Some(_)) if !found.belongs_to(&store.key, row) => {
            return conflict("its descriptor belongs to another project".into());
        }
        (Ok(Some(found)), Some(row)) => (found.registration, row),
        (Ok(_), None) => return Some(Ailment::NoRow),
        // anti-hall makes a bare row for the Primary, and for a child whose agent has not begun.
        (Ok(None), Some(row)) => {
            let is_bare = *id == store.primary || row.session_id.is_none();
            return (!is_bare).then_some(Ailment::NoDescriptor);
        }
    };
    let differ = |a: &Option<PathBuf>, b: &Option<PathBuf>| {
        let both = a.as_deref().zip(b.as_deref());
        both.is_some_and(|(a, b)| a != b && real_path(a) != real_path(b))
    };
    let has_moved = differ(&row.worktree_path, &described.worktree_path);
    if has_moved && let Some(old) = row.worktree_path.as_ref().filter(|old| old.exists()) {
        return conflict(format!("it is registered at {}, but described elsewhere", old.display()));
    }
    let sessions = row.session_id.as_ref().zip(described.session_id.as_ref());
    let fields = [
        ("worktree", has_moved),
        ("session", sessions.is_some_and(|(a, b)| a != b)),
        ("inbox", differ(&row.inbox_path, &described.inbox_path)),
        ("cursor", differ(&row.cursor_path, &described.cursor_path)),
    ];
    let fields: Vec<_> =
        fields.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect();
    (!fields.is_empty()).then_some(Ailment::Differ(fields))
}

/// Whether the store has changed since the summary was made, and not just now.
fn summary_is_stale(store: &Store, db: &Connection) -> Result<bool> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Summary {
        generated_at: i64,
    }
    let last_change = "SELECT max(CAST(at AS INTEGER)) FROM (
        SELECT * FROM (SELECT ts AS at FROM messages ORDER BY id DESC LIMIT 1) UNION ALL
        SELECT * FROM (SELECT set_at FROM gates ORDER BY id DESC LIMIT 1) UNION ALL
        SELECT updated_at FROM registry UNION ALL SELECT updated_at FROM cursors)";
    let changed: Option<i64> = db.query_row(last_change, [], |row| row.get(0))?;
    Ok(changed.is_some_and(|changed| {
        changed < now_ms() - SUMMARY_GRACE
            && read_hint(&store.layout.summary())
                .is_none_or(|it: Summary| it.generated_at < changed)
    }))
}
