//! Choosing the backend and opening it.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{env, mem};

use anyhow::{Context, Result};
use rusqlite::Connection;

use super::{Scope, journal, schema};
use crate::adapters::anti_hall::Store;
use crate::adapters::anti_hall::layout::Layout;
use crate::sys::error::refuse;
use crate::sys::files::{
    Durability, create_whole, exists, if_found, list, read_text, reading, write_atomic,
};
use crate::sys::progress;
use crate::sys::sqlite::{self, begin_writing, naming};

/// A scan reads each page once, so a small cache is faster: it avoids allocating memory for each
/// page.
pub const SCAN_CACHE_PAGES: i64 = 32;

/// How a store is kept on disk: in SQLite, or in anti-hall's older journal files.
#[derive(Clone, Copy, PartialEq)]
pub enum Backend {
    Sqlite,
    Journal,
}

impl Backend {
    fn named(name: Option<String>) -> Option<Self> {
        match name?.trim().to_lowercase().as_str() {
            "sqlite" => Some(Self::Sqlite),
            "journal" => Some(Self::Journal),
            _ => None,
        }
    }

    /// The backend that is declared for the store, or else the one that its files show.
    pub fn of(layout: &Layout) -> Result<Self> {
        Self::declared(layout)?.map_or_else(|| Self::inferred(layout), Ok)
    }

    /// The backend that anti-hall's environment variable selects, if it is set.
    pub fn forced() -> Option<Self> {
        Self::named(env::var("ANTIHALL_DEVSWARM_STORE_BACKEND").ok())
    }

    fn declared(layout: &Layout) -> Result<Option<Self>> {
        match Self::forced() {
            None => Ok(Self::named(read_text(&layout.backend())?)),
            forced => Ok(forced),
        }
    }

    fn inferred(layout: &Layout) -> Result<Self> {
        if !has_content(&layout.database())? {
            for file in list(&layout.journal())? {
                if has_content(&file)? {
                    return Ok(Self::Journal);
                }
            }
        }
        Ok(Self::Sqlite)
    }
}

/// Whether the file exists and is not empty.
pub fn has_content(path: &Path) -> Result<bool> {
    Ok(if_found(path.metadata()).with_context(reading(path))?.is_some_and(|file| file.len() > 0))
}

/// Holds an idle connection between two reads.
pub type Parked = Mutex<Option<Connection>>;

/// While it lives, a store's reads share one connection.
pub struct SharedReader {
    _parked: Arc<Parked>,
}

/// Makes the next few reads share a connection, since opening the database costs more than most
/// queries.
pub fn share_reader(store: &mut Store) -> SharedReader {
    let parked = Arc::default();
    store.parked = Arc::downgrade(&parked);
    SharedReader { _parked: parked }
}

/// Runs `query` on one snapshot in the current schema, whatever the backend. A store that does not
/// exist reads as empty.
pub fn read<T>(
    store: &Store,
    scope: Scope,
    query: impl FnOnce(&Connection) -> Result<T>,
) -> Result<T> {
    if Backend::of(&store.layout)? == Backend::Journal {
        let folder = store.layout.journal();
        return naming("read", &folder, || query(&journal::load(&folder, scope)?));
    }
    let path = store.layout.database();
    naming("read", &path, || {
        if !sqlite::is_made(&path)? {
            return query(&schema::in_memory()?);
        }
        let db = park(store, None).map_or_else(|| open_for_reading(&path, scope), Ok)?;
        // Rolling the transaction back also drops the compatibility views, which would be wrong
        // once another writer upgrades the schema.
        let snapshot = db.unchecked_transaction()?;
        schema::disguise_as_current(&db)?;
        let answer = query(&db)?;
        snapshot.rollback()?;
        park(store, Some(db));
        Ok(answer)
    })
}

/// Stores `db` as the idle connection, and returns the previous one.
pub fn park(store: &Store, db: Option<Connection>) -> Option<Connection> {
    mem::replace(&mut *store.parked.upgrade()?.lock().ok()?, db)
}

fn open_for_reading(path: &Path, scope: Scope) -> Result<Connection> {
    let db = sqlite::open_read_only(path)?;
    if scope == Scope::Recipients {
        db.busy_timeout(sqlite::PATIENCE)?;
    }
    db.pragma_update(None, "temp_store", "MEMORY")?;
    db.pragma_update(None, "cache_size", SCAN_CACHE_PAGES)?;
    Ok(db)
}

/// Creates the store or brings it up to date. Any number of writers may do so at once.
pub fn open_for_writing(layout: &Layout) -> Result<Connection> {
    let declared = Backend::declared(layout)?;
    if declared.map_or_else(|| Backend::inferred(layout), Ok)? == Backend::Journal {
        return Err(refuse(
            format!("this project's mesh store is a journal, {}", layout.journal().display()),
            "hiveform reads a journal store but writes only SQLite; migrate it with `hiveform apply --target store --confirm`",
        ));
    }
    let path = layout.database();
    if !exists(&path)? {
        // The file is created here because SQLite would make it readable by others. Its `-wal` and
        // `-shm` files copy its mode.
        create_whole(&path, b"")?;
    }
    let db = naming("write", &path, || {
        let db = sqlite::open_durable(&path)?;
        if let Some(version) = schema::newer_version(&db)? {
            let cause = format!("{} has schema version {version}", path.display());
            return Err(refuse(cause, "this hiveform does not write it; update hiveform"));
        }
        if !schema::upgrade(&db)?.is_empty() {
            let _task = progress::task("indexing the mesh store");
            let transaction = begin_writing(&db)?;
            transaction.execute_batch(&schema::upgrade(&transaction)?)?;
            transaction.commit()?;
        }
        Ok(db)
    })?;
    if declared.is_none() {
        write_atomic(&layout.backend(), "sqlite", Durability::Unsynced)?;
    }
    Ok(db)
}
