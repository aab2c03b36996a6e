//! The summary file, which hooks and watchers read in place of the store.

mod backlog;
mod broadcasts;
pub mod cache;
mod mail;
mod on_disk;
mod questions;
pub mod view;
mod workspace;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::Result;
use reconcilers::names::{GateName, WorkspaceId};
use rusqlite::Connection;
use serde::{Serialize, Serializer};

pub use backlog::ARCHIVE_REQUEST;
pub use broadcasts::Recent;
use cache::SummaryCache;
pub use cache::Totals;
use mail::Mail;
use questions::Senders;
pub use questions::{Question, Questions};
pub use workspace::{Stale, Workspace};

use super::db::Scope;
use super::db::database::{self, SCAN_CACHE_PAGES};
use super::files::write_json;
use super::mail::positions::Positions;
use super::mail::unread;
use super::registry::readiness::Gate;
use super::registry::rows::{self, Registry, are_family};
use super::registry::{descriptor, gates, members};
use super::{RequiredGates, Store, Writer, now_ms};
use crate::adapters::git::refs::Refs;
use crate::sys::files::Durability;
use crate::sys::parallel;
use crate::sys::resolver::Resolver;
use crate::sys::sqlite::begin_writing;

/// From this many workspaces on, their files are read on a second thread while their rows are
/// queried.
const WORTH_A_THREAD: usize = 64;

/// The content of the summary file.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary<'a> {
    generated_at: i64,
    pub required_gates: &'a [GateName],
    #[serde(serialize_with = "by_id")]
    pub workspaces: Vec<Workspace<'a>>,
    pub recent: Vec<Recent>,
    archived_registry_rows: Vec<ArchivedRow>,
    #[serde(flatten)]
    unattended: BTreeMap<Unattended, Vec<Partition>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stale_registry_partitions: Vec<Stale<'a>>,
}

fn by_id<S: Serializer>(workspaces: &[Workspace], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(workspaces.iter().map(|workspace| (workspace.id, workspace)))
}

impl Summary<'_> {
    /// The partitions whose unread mail nobody is registered to read.
    pub fn orphans(&self) -> &[Partition] {
        self.unattended.get(&Unattended::Orphans).map_or(&[], Vec::as_slice)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ArchivedRow {
    id: WorkspaceId,
    worktree_path: Option<PathBuf>,
    session_id: Option<String>,
}

/// The lists for partitions that have unread mail and no open workspace.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
enum Unattended {
    Orphans,
    ArchivedStranded,
    ForwardedDrained,
    HeldPartitions,
}

/// A partition with its counts of messages.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Partition {
    pub id: WorkspaceId,
    message_count: u64,
    pub unread: u64,
}

/// The fields of an entry that stands for several messages.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
struct Repeats {
    occurrences: u64,
    first_ts: i64,
    last_ts: i64,
}

impl Repeats {
    fn of(occurrences: u64, first_ts: i64, last_ts: i64) -> Option<Self> {
        (occurrences > 1).then_some(Self { occurrences, first_ts, last_ts })
    }
}

/// What is read once for all entries.
struct Sources<'a> {
    db: &'a Connection,
    store: &'a Store,
    required: &'a RequiredGates,
    refs: Option<Refs>,
    open: &'a Registry,
    cache: &'a mut SummaryCache,
    positions: &'a Positions,
    gates: HashMap<String, Vec<Gate>>,
    senders: Senders<'a>,
}

impl Writer {
    /// Rewrites the summary, or only notes that this is due if the writer defers it.
    pub fn refresh_summary(&self) -> Result<()> {
        let Some(is_owed) = &self.summary_is_owed else { return self.write_summary() };
        is_owed.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Rewrites the summary now.
    pub fn write_summary(&self) -> Result<()> {
        let layout = &self.store.layout;
        self.write(|db| {
            let usual_cache: i64 = db.pragma_query_value(None, "cache_size", |row| row.get(0))?;
            db.pragma_update(None, "cache_size", SCAN_CACHE_PAGES)?;
            let mut cache = SummaryCache::load(db, layout)?;
            // The write lock is held until the file is in place, so that an older summary never
            // replaces a newer one.
            let exclusive = begin_writing(db)?;
            summarise(&self.store, db, &mut cache, &self.required_gates, |summary| {
                write_json(&layout.summary(), summary, Durability::Fleeting)
            })?;
            drop(exclusive);
            db.pragma_update(None, "cache_size", usual_cache)?;
            cache.save(db, &layout.summary_cache())
        })
    }
}

/// Shows `look` the summary as it would be written now. It writes nothing.
pub fn with_summary<T>(
    store: &Store,
    required: &RequiredGates,
    look: impl FnOnce(&Summary) -> Result<T>,
) -> Result<T> {
    database::read(store, Scope::Mail, |db| {
        let mut cache = SummaryCache::saved(db, &store.layout.summary_cache())?.unwrap_or_default();
        summarise(store, db, &mut cache, required, look)
    })
}

fn summarise<T>(
    store: &Store,
    db: &Connection,
    cache: &mut SummaryCache,
    required: &RequiredGates,
    look: impl FnOnce(&Summary) -> Result<T>,
) -> Result<T> {
    cache.catch_up(db)?;
    let mut open = rows::all(db)?;
    let archived = members::take_archived(store, &mut open)?;
    let mut sources = Sources {
        db,
        store,
        required,
        refs: required.refs(store),
        open: &open,
        cache,
        positions: &Positions::load(db, &store.layout)?,
        gates: gates::of_registered(db)?,
        senders: Senders::new(&open, &store.layout.sender_aliases()),
    };
    look(&sources.summary(archived)?)
}

impl<'a> Sources<'a> {
    fn summary(&mut self, archived: Registry) -> Result<Summary<'a>> {
        let Self { db, open, store, positions, .. } = *self;
        let bookmarks = self.cache.bookmarks.clone();
        let files = || on_disk::read(&store.layout, open, positions, &bookmarks);
        let mut rows = || {
            let backlogs = broadcasts::backlogs(db, open, self.cache)?;
            let mut resolver = Resolver::default();
            let each =
                open.iter().map(|it| Workspace::new(self, it, backlogs[it.0], &mut resolver));
            anyhow::Ok((each.collect::<Result<Vec<_>>>()?, broadcasts::recent(db, &self.senders)?))
        };
        let (on_disk, rows) = if open.len() < WORTH_A_THREAD {
            (files(), rows())
        } else {
            parallel::join(files, rows)
        };
        let (mut workspaces, recent) = rows?;
        self.cache.waiting.retain(|id, _| open.contains_key(id));
        for (workspace, on_disk) in workspaces.iter_mut().zip(on_disk) {
            workspace.mail = Mail::new(db, self.cache, workspace.id, &on_disk)?;
            workspace.push = on_disk.push;
        }
        let archived = archived.into_iter().map(|(id, row)| ArchivedRow {
            id,
            worktree_path: row.worktree_path,
            session_id: row.session_id,
        });
        Ok(Summary {
            generated_at: now_ms(),
            required_gates: &self.required.usual,
            stale_registry_partitions: workspaces.iter().filter_map(Workspace::stale).collect(),
            workspaces,
            recent,
            archived_registry_rows: archived.collect(),
            unattended: self.unattended()?,
        })
    }

    fn unattended(&self) -> Result<BTreeMap<Unattended, Vec<Partition>>> {
        let mut lists: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (partition, &message_count) in &self.cache.totals {
            if self.positions.has_surely_read(partition, message_count) {
                continue;
            }
            let Some(id) = partition.parse().ok().filter(|id| !self.open.contains_key(id)) else {
                continue;
            };
            let unread = message_count.saturating_sub(self.positions.in_store(&id).unwrap_or(0));
            if unread > 0 {
                let list = lists.entry(self.classify(&id, unread)?).or_default();
                list.push(Partition { id, message_count, unread });
            }
        }
        Ok(lists)
    }

    fn classify(&self, id: &WorkspaceId, unread: u64) -> Result<Unattended> {
        let store = self.store;
        if let Some(marker) = descriptor::marker(store, id, None) {
            let own = &marker.registration;
            let has_heir = self.open.iter().any(|other| {
                other.1.worktree_path == own.worktree_path || are_family((id, own), other)
            });
            if !has_heir {
                return Ok(Unattended::ArchivedStranded);
            }
            if self.all_forwarded(id, unread)? {
                return Ok(Unattended::ForwardedDrained);
            }
        }
        let held = store.settings().held.contains(id);
        Ok(if held { Unattended::HeldPartitions } else { Unattended::Orphans })
    }

    fn all_forwarded(&self, id: &WorkspaceId, unread: u64) -> Result<bool> {
        let mut copy = self.db.prepare_cached(
            "SELECT 1 FROM messages AS original, messages AS copy
             WHERE original.id = ? AND copy.id > original.id
               AND copy.orig_hash = coalesce(original.orig_hash, original.hash)",
        )?;
        for row in unread::last_rows(self.db, id, unread)? {
            if !copy.exists([row])? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
