//! Opening SQLite files that other processes use at the same time.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use super::files::{exists, reading};

const PAGE_BYTES: u64 = 4096;
/// How long a lock is waited for.
pub const PATIENCE: Duration = Duration::from_secs(15);
/// A shorter wait for plans, which report a locked source as unknown and go on.
pub const SHORT_PATIENCE: Duration = Duration::from_secs(3);

/// Whether the database exists. False too if the process that created it was killed while writing
/// the first page. It then has no tables, and the next writer rolls back its journal.
pub fn is_made(path: &Path) -> Result<bool> {
    if !exists(path)? {
        return Ok(false);
    }
    let has = |extension| exists(&path.with_extension(extension));
    let is_one_page = path.metadata().with_context(reading(path))?.len() <= PAGE_BYTES;
    Ok(!is_one_page || !has("db-journal")? || has("db-wal")?)
}

pub fn open_read_only(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(path, flags)?;
    db.busy_timeout(SHORT_PATIENCE)?;
    plan_once(&db)?;
    Ok(db)
}

/// Every commit is on disk before it returns.
pub fn open_durable(path: &Path) -> rusqlite::Result<Connection> {
    let db = Connection::open(path)?;
    db.busy_timeout(PATIENCE)?;
    plan_once(&db)?;
    // On macOS a plain fsync stops at the drive's cache. Elsewhere this changes nothing.
    db.pragma_update(None, "fullfsync", true)?;
    switch_to_wal(&db)?;
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")?;
    Ok(db)
}

/// Makes SQLite plan each statement once. With a partial index, it would otherwise recompile a
/// statement for each value bound to it.
pub fn plan_once(db: &Connection) -> rusqlite::Result<()> {
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map(drop)
}

/// Switches to write-ahead logging, with retries. Two connections that switch at once would
/// deadlock, so SQLite fails one of them without waiting.
fn switch_to_wal(db: &Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < PATIENCE =>
            {
                thread::sleep(Duration::from_millis(fastrand::u64(1..20)));
            }
            outcome => return outcome,
        }
    }
}

/// Takes the write lock at once: a transaction that reads first cannot wait for it later.
pub fn begin_writing(db: &Connection) -> rusqlite::Result<Transaction<'_>> {
    Transaction::new_unchecked(db, TransactionBehavior::Immediate)
}

/// Adds the path to the errors of `work`, since SQLite's errors do not say which file they are
/// about.
pub fn naming<T>(verb: &str, path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().map_err(|error| match error.downcast_ref::<rusqlite::Error>() {
        Some(cause) => anyhow::anyhow!("cannot {verb} {}: {cause}", path.display()),
        None => error,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_durable_connection_flushes_the_drive_at_each_commit() {
        let folder = tempfile::tempdir().unwrap();
        let db = super::open_durable(&folder.path().join("a.db")).unwrap();
        let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, u8>(0)).unwrap();
        assert_eq!(["synchronous", "fullfsync"].map(pragma), [2, 1]);
    }
}
