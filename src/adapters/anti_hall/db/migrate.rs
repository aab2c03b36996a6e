//! Turning a journal store into SQLite. The journal's files stay as they are.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reconcilers::facts::{StoreHealth, Unwritable};
use rusqlite::Connection;

use super::database::{Backend, has_content};
use super::{Scope, journal, schema};
use crate::adapters::anti_hall::Store;
use crate::adapters::anti_hall::lock::{Lock, StealAfter};
use crate::sys::error::refuse;
use crate::sys::files::{Durability, create_whole, list, reading, write_atomic};
use crate::sys::sqlite::naming;
use crate::sys::{crash_point, remove};

const JOURNAL_LOCK: StealAfter = StealAfter {
    dead: Duration::ZERO,
    unknown: Duration::from_secs(10),
    live: Duration::from_mins(5),
};

/// A journal's hashes are unique only within a partition, but the database needs them unique
/// overall. Read positions count rows, so a duplicate keeps its row and loses its hash.
const DROP_REPEATED_HASHES: &str = "
    UPDATE main.messages SET hash = NULL
    WHERE id > (SELECT min(id) FROM main.messages AS first WHERE first.hash = messages.hash);";

/// The health of a journal store. None if the store is not a journal.
pub fn journal_health(store: &Store) -> Result<Option<StoreHealth>> {
    let database = store.layout.database();
    Ok(Some(match Backend::of(&store.layout)? {
        Backend::Sqlite => return Ok(None),
        _ if Backend::forced().is_some() => StoreHealth::Unwritable(Unwritable::ForcedJournal),
        _ if has_content(&database)? => StoreHealth::Unwritable(Unwritable::Split(database)),
        Backend::Journal => StoreHealth::Journal,
    }))
}

/// Converts the store, and returns how many messages it moved. The journal stays in use until the
/// final rename, so after a crash the migration starts again.
pub fn migrate(store: &Store) -> Result<u64> {
    let layout = &store.layout;
    let folder = store.layout.journal();
    let lock = |name| Lock::acquire(&folder.join(name), &JOURNAL_LOCK, Duration::from_secs(15));
    let _locks = (lock("messages.lock")?, lock("reader_cursors.lock")?);
    let lengths = lengths(&folder)?;
    let draft = layout.database().with_added_extension("new");
    remove::file(&draft)?;
    create_whole(&draft, b"")?;
    let built = naming("write", &draft, || build(&folder, &draft));
    crash_point("migrate:built");
    let switched = built.and_then(|messages| {
        // anti-hall appends gates, registrations and older positions without a lock, so check that
        // the journal has not grown meanwhile.
        if self::lengths(&folder)? != lengths
            || !matches!(journal_health(store,)?, Some(StoreHealth::Journal))
        {
            return Err(refuse("the store changed while it was migrated", "apply again"));
        }
        remove::file(&layout.summary_cache())?;
        // Without this marker, the journal is used until a database exists. So the rename below is
        // what switches the backend.
        remove::file(&layout.backend())?;
        crash_point("migrate:unmarked");
        fs::rename(&draft, layout.database()).with_context(reading(&draft))?;
        Ok(messages)
    });
    let messages = switched.inspect_err(|_| drop(remove::file(&draft)))?;
    crash_point("migrate:switched");
    write_atomic(&layout.backend(), "sqlite", Durability::Synced)?;
    Ok(messages)
}

fn build(journal: &Path, draft: &Path) -> Result<u64> {
    let empty = Connection::open(draft)?;
    empty.execute_batch(&format!("PRAGMA journal_mode = OFF; {}", schema::upgrade(&empty)?))?;
    drop(empty);
    let db = journal::load(journal, Scope::Mail)?;
    db.execute_batch(DROP_REPEATED_HASHES)?;
    db.execute_batch("COMMIT")?;
    db.execute("ATTACH ? AS draft", [draft.to_string_lossy()])?;
    db.execute_batch("PRAGMA draft.journal_mode = OFF")?;
    let count =
        |rows: String| db.query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0));
    for table in schema::table_names() {
        db.execute_batch(&format!("INSERT INTO draft.{table} SELECT * FROM main.{table}"))?;
        let [wanted, copied, missing]: [i64; 3] = [
            count(format!("main.{table}"))?,
            count(format!("draft.{table}"))?,
            count(format!("(SELECT * FROM main.{table} EXCEPT SELECT * FROM draft.{table})"))?,
        ];
        ensure!(wanted == copied && missing == 0, "the copy of `{table}` differs from the journal");
    }
    let messages = count("draft.messages".into())?;
    drop(db);
    File::open(draft)?.sync_all()?;
    Ok(messages as u64)
}

fn lengths(journal: &Path) -> Result<Vec<(u64, PathBuf)>> {
    let is_records = |file: &PathBuf| file.extension().is_some_and(|ending| ending == "ndjson");
    let length = |file: PathBuf| Ok((file.metadata().with_context(reading(&file))?.len(), file));
    list(journal)?.into_iter().filter(is_records).map(length).collect()
}
