//! The handle for changing the store. Its verbs live beside the data that they change.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use anyhow::Result;
use bytesize::ByteSize;
use reconcilers::names::WorkspaceId;
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::db::database;
use super::lock::{self, Lock};
use super::{RequiredGates, Store};
use crate::sys::sqlite::{PATIENCE, naming};

/// How many times a sender waits for [`PATIENCE`], as long as other writers are making progress.
const MOST_TURNS: usize = 8;
/// The size up to which the write-ahead log is left in place: about ten messages. Whoever opens the
/// store next must read it.
const SHORT_LOG: ByteSize = ByteSize::kib(256);

/// One connection, for one thread at a time. Hooks and watchers read only the summary, so follow
/// a batch of changes with [`Writer::refresh_summary`].
pub struct Writer {
    pub store: Store,
    pub required_gates: RequiredGates,
    /// If given, refreshing the summary only sets this flag, and its owner rewrites the summary
    /// later.
    pub summary_is_owed: Option<Arc<AtomicBool>>,
    db: Connection,
}

/// Creates the store if there is none. The summary judges readiness by `required_gates`.
pub fn writer(store: &Store, required_gates: impl Into<RequiredGates>) -> Result<Writer> {
    let db = database::open_for_writing(&store.layout)?;
    // An open reader would prevent the writer's checkpoint when it closes.
    database::park(store, None);
    Ok(Writer {
        store: store.clone(),
        required_gates: required_gates.into(),
        summary_is_owed: None,
        db,
    })
}

impl Writer {
    /// Leaves a short write-ahead log for a later writer to checkpoint. Its commits are on disk
    /// already, and a checkpoint at every close would cost each call three more syncs.
    pub fn defer_checkpoint(&self) -> Result<()> {
        let log = self.store.layout.write_ahead_log();
        let is_short = log.metadata().is_ok_and(|log| log.len() < SHORT_LOG.as_u64());
        let skip = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
        self.write(|db| Ok(db.set_db_config(skip, is_short).map(drop)?))
    }

    /// Runs `work` on the connection, and names the database in its errors.
    pub fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        naming("write", &self.store.layout.database(), || work(&self.db))
    }

    /// Retries `work` while other writers are making progress. If nothing was committed during a
    /// whole wait, the store is stuck and the error is returned.
    pub fn taking_turns<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        let version =
            || self.db.pragma_query_value(None, "data_version", |row| row.get::<_, i64>(0));
        for _ in 1..MOST_TURNS {
            let before = version().ok();
            let started = Instant::now();
            match work() {
                Err(_) if started.elapsed() >= PATIENCE && version().ok() != before => {}
                outcome => return outcome,
            }
        }
        work()
    }

    /// Takes the lock that guards one id's records.
    pub fn lock(&self, id: &WorkspaceId) -> Result<Lock> {
        Lock::acquire(&self.store.layout.id_lock(id), &lock::ID, PATIENCE)
    }
}
