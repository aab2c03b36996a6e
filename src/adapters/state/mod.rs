//! What hiveform itself remembers about one project, in a folder that is private to the user.

mod agents;
mod hooks;
mod journal;
mod ledger;
mod lock;
mod migrate;
mod owners;
mod plans;
mod policy;
mod projects;
mod queue;
mod sweep;
mod trash;
mod turns;
mod units;
mod verdicts;
mod versioned;

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Weak};

use anyhow::Result;
use reconcilers::names::{Branch, RepoKey, sha256_hex};
use rusqlite::Connection;
use rusqlite::backup::Backup;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use journal::{Applied, Outcome, Status, Step};
pub use lock::{ApplyLock, Held};
pub use migrate::upgrade_policy_change;
pub use owners::{AgentFolder, Cursors, OwnerProcess, Published, Slot};
pub use turns::Memory;
use versioned::refuse_if_newer;
pub use versioned::{Version, read_versioned};

use crate::sys::files::{create_whole, exists};
use crate::sys::parallel::locked;
use crate::sys::process::Keepers;
use crate::sys::sqlite::{self, begin_writing, naming};

/// Reading creates nothing; the first write makes the folder and the database.
pub struct State {
    folder: PathBuf,
    writer: Mutex<Option<Connection>>,
    apply_lock: Mutex<Weak<Held>>,
    /// The ports that workspaces have. They are read once while the apply lock is held.
    pub taken_ports: Mutex<Option<BTreeSet<u16>>>,
}

impl State {
    pub fn new(home: &Path, key: &RepoKey) -> Self {
        Self::at(Self::root(home).join(key.as_str()))
    }

    /// Holds a folder for each project.
    fn root(home: &Path) -> PathBuf {
        let chosen =
            env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        chosen.unwrap_or_else(|| home.join(".local/state")).join("hiveform")
    }

    /// The files that a plan reads.
    pub fn sources(&self) -> [PathBuf; 2] {
        [self.database(), self.policy_file()]
    }

    fn at(folder: PathBuf) -> Self {
        Self {
            folder,
            writer: Mutex::default(),
            apply_lock: Mutex::default(),
            taken_ports: Mutex::default(),
        }
    }

    pub fn trash_folder(&self) -> PathBuf {
        self.folder.join("trash")
    }

    /// Where the output of a workspace's command is kept. Each run replaces the last.
    pub fn log_file(&self, branch: &Branch, command: &str) -> PathBuf {
        let name = command.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        self.workspace_folder(branch).join(format!("{name}.log"))
    }

    /// The commands that an apply has started, which outlive it if it is killed.
    pub fn keepers(&self) -> Keepers {
        Keepers(self.folder.join("running"))
    }

    /// Holds its logs, its locks and its agent's terminal.
    pub fn workspace_folder(&self, branch: &Branch) -> PathBuf {
        let name: String = branch.flat_name().chars().take(48).collect();
        self.folder.join("logs").join(format!("{name}-{}", &sha256_hex(branch.as_str())[..6]))
    }

    /// Lets go of the database, until the next write.
    pub fn close(&self) {
        self.writer.lock().expect("no writer panics").take();
    }

    fn database(&self) -> PathBuf {
        self.folder.join("state.db")
    }

    /// Runs `query` on one snapshot. With no database yet, the answer is empty.
    fn read<T: Default>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let path = self.database();
        if !sqlite::is_made(&path)? {
            return Ok(T::default());
        }
        naming("read", &path, || {
            let db = sqlite::open_read_only(&path)?;
            db.execute_batch("BEGIN")?;
            let format = format_of(&db, &path)?;
            if format == migrate::FORMAT {
                return query(&db);
            }
            let mut copy = Connection::open_in_memory()?;
            Backup::new(&db, &mut copy)?.step(-1)?;
            migrate::run(&copy, format, &self.folder)?;
            query(&copy)
        })
    }

    /// A number that changes whenever another run writes to the database. None if there is none yet.
    pub fn foreign_writes(&self) -> Result<Option<i64>> {
        let path = self.database();
        let mut writer = locked(&self.writer);
        if writer.is_none() && !sqlite::is_made(&path)? {
            return Ok(None);
        }
        Ok(opened(&mut writer, &path)?
            .pragma_query_value(None, "data_version", |row| row.get(0))?)
    }

    /// Runs `change` as one durable transaction.
    fn write<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let path = self.database();
        let mut writer = locked(&self.writer);
        naming("write", &path, || {
            let db = opened(&mut writer, &path)?;
            let transaction = begin_writing(db)?;
            let format = format_of(&transaction, &path)?;
            if format < migrate::FORMAT {
                migrate::run(&transaction, format, &self.folder)?;
            }
            let result = change(&transaction)?;
            transaction.commit()?;
            if (1..migrate::FORMAT).contains(&format) {
                migrate::tidy(&self.folder)?;
            }
            Ok(result)
        })
    }
}

fn opened<'a>(writer: &'a mut Option<Connection>, path: &Path) -> Result<&'a Connection> {
    match writer {
        Some(db) => Ok(db),
        None => {
            // The file is created here because SQLite would make it readable by others.
            if !exists(path)? {
                create_whole(path, b"")?;
            }
            Ok(writer.insert(sqlite::open_durable(path)?))
        }
    }
}

fn format_of(db: &Connection, path: &Path) -> Result<u32> {
    let format = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    refuse_if_newer(path, format, migrate::FORMAT).map(|()| format)
}

fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

fn from_json<T: DeserializeOwned>(row: &rusqlite::Row, column: usize) -> Result<T> {
    Ok(serde_json::from_str(row.get_ref(column)?.as_str()?)?)
}
