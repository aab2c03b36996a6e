//! The store's tables. A store has no version number, so missing tables and columns are found by
//! inspection.

use std::collections::HashSet;

use rusqlite::{Connection, Result};

use crate::sys::sqlite::plan_once;

/// The definition of one table.
pub struct Table {
    pub name: &'static str,
    /// Each starts with the column's name.
    columns: &'static [&'static str],
    /// What follows the columns in `CREATE TABLE`.
    ending: &'static str,
}

const CURSOR_COLUMNS: &[&str] =
    &["workspace_id TEXT PRIMARY KEY", "value INTEGER NOT NULL", "updated_at INTEGER"];

const MESSAGES: Table = Table {
    name: "messages",
    columns: &[
        "id INTEGER PRIMARY KEY AUTOINCREMENT",
        "workspace_id TEXT NOT NULL",
        "ts INTEGER NOT NULL",
        "hash TEXT",
        "body TEXT",
        "sender TEXT",
        "recipient TEXT",
        "mtype TEXT",
        "urgency TEXT",
        "is_heartbeat INTEGER",
        "needs_reply INTEGER",
        "orig_hash TEXT",
        "instance_nonce TEXT",
        "seq INTEGER",
    ],
    ending: ", UNIQUE(hash))",
};

const TABLES: [Table; 6] = [
    MESSAGES,
    Table {
        name: "registry",
        columns: &[
            "id TEXT PRIMARY KEY",
            "worktree_path TEXT",
            "session_id TEXT",
            "inbox_path TEXT",
            "cursor_path TEXT",
            "nudge_command TEXT",
            "updated_at INTEGER",
            "write_seq INTEGER",
        ],
        ending: ")",
    },
    Table { name: "cursors", columns: CURSOR_COLUMNS, ending: ")" },
    Table { name: "broadcast_cursors", columns: CURSOR_COLUMNS, ending: ")" },
    Table {
        name: "gates",
        columns: &[
            "id INTEGER PRIMARY KEY AUTOINCREMENT",
            "workspace_id TEXT NOT NULL",
            "gate_name TEXT NOT NULL",
            "value INTEGER NOT NULL",
            "set_at INTEGER",
            "set_by TEXT",
        ],
        ending: ")",
    },
    Table {
        name: "reader_cursors",
        columns: &[
            "partition TEXT NOT NULL",
            "ns TEXT NOT NULL CHECK (ns IN ('store', 'nd'))",
            "reader TEXT NOT NULL",
            "value INTEGER NOT NULL CHECK (value >= 0)",
            "retired_line INTEGER",
            "updated_at INTEGER NOT NULL",
        ],
        ending: ", PRIMARY KEY (partition, ns, reader)) WITHOUT ROWID",
    },
];

/// The indexes on `messages`. Readers may rely only on the first, which anti-hall creates too.
const INDEXES: [(&str, &str); 5] = [
    ("idx_messages_needs_reply", "(workspace_id, needs_reply)"),
    ("hiveform_seq", "(seq)"),
    ("hiveform_broadcasts", "(id) WHERE workspace_id = '*mesh-broadcast*'"),
    (
        "hiveform_announcements",
        "(seq, sender, urgency) WHERE workspace_id = '*mesh-broadcast*' AND is_heartbeat IS NOT 1",
    ),
    ("hiveform_forwarded", "(orig_hash) WHERE orig_hash IS NOT NULL"),
];

impl Table {
    fn create(&self) -> String {
        format!("CREATE TABLE {} ({}{};", self.name, self.columns.join(", "), self.ending)
    }

    /// The columns to add, or `None` if the whole table is missing.
    fn lacking(&self, db: &Connection, names: &Names) -> Result<Option<Vec<&'static str>>> {
        if !names.contains(self.name) {
            return Ok(None);
        }
        let mut lacking = Vec::new();
        for column in self.columns {
            if !db.column_exists(Some("main"), self.name, name_of(column))? {
                lacking.push(*column);
            }
        }
        Ok(Some(lacking))
    }
}

type Names = HashSet<String>;

/// The names of the tables and indexes. The query also makes SQLite reload the schema.
fn names(db: &Connection) -> Result<Names> {
    let mut query = db.prepare_cached("SELECT name FROM main.sqlite_master")?;
    query.query_map([], |row| row.get(0))?.collect()
}

fn name_of(column: &str) -> &str {
    column.split_once(' ').map_or(column, |(name, _)| name)
}

pub fn table_names() -> impl Iterator<Item = &'static str> {
    TABLES.iter().map(|table| table.name)
}

/// The schema version, if any writer has set one. Added columns and tables need no version, so one
/// signals a change that hiveform may not understand.
pub fn newer_version(db: &Connection) -> Result<Option<i64>> {
    let version = db.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    Ok((version != 0).then_some(version))
}

/// The statements that bring a store up to date; none if it is.
pub fn upgrade(db: &Connection) -> Result<String> {
    let names = names(db)?;
    let mut script = String::new();
    for table in &TABLES {
        let add = |column| format!("ALTER TABLE {} ADD COLUMN {column};", table.name);
        match table.lacking(db, &names)? {
            Some(columns) => script.extend(columns.into_iter().map(add)),
            None => script += &table.create(),
        }
    }
    for (name, definition) in INDEXES {
        if !names.contains(name) {
            script += &format!("CREATE INDEX {name} ON messages {definition};");
        }
    }
    Ok(script)
}

/// `messages WHERE ...` for every broadcast, to be read by `id`.
pub fn broadcasts(db: &Connection) -> Result<String> {
    // With no index, walking the table from its end beats sorting the partition.
    let index = indexed_by(db, "hiveform_broadcasts")?;
    let source = index.map_or("WHERE +".into(), |index| index + " WHERE ");
    Ok(format!("messages {source}workspace_id = '*mesh-broadcast*'"))
}

/// `messages WHERE ...` for the broadcasts that are not heartbeats, to be read by `seq`.
pub fn announcements(db: &Connection) -> Result<String> {
    let index = indexed_by(db, "hiveform_announcements")?.unwrap_or_default();
    Ok(format!(
        "messages {index} WHERE workspace_id = '*mesh-broadcast*' AND is_heartbeat IS NOT 1"
    ))
}

/// The column that says whom a broadcast is for. Only anti-hall's engine adds it.
pub fn audience(db: &Connection) -> Result<&'static str> {
    let column = "wake_audience";
    Ok(if db.column_exists(Some("main"), "messages", column)? { column } else { "NULL" })
}

/// The `INDEXED BY` clause, if the index exists. A store that hiveform has never written lacks
/// hiveform's indexes.
fn indexed_by(db: &Connection, name: &str) -> Result<Option<String>> {
    Ok(names(db)?.contains(name).then(|| format!("INDEXED BY {name}")))
}

/// Makes an older store read like a current one, through views that only this connection sees.
pub fn disguise_as_current(db: &Connection) -> Result<()> {
    let nulls = |columns: &[&str]| {
        let nulls = columns.iter().map(|column| format!("NULL AS {}", name_of(column)));
        nulls.collect::<Vec<_>>().join(", ")
    };
    let names = names(db)?;
    for table in &TABLES {
        let rows = match table.lacking(db, &names)? {
            Some(columns) if columns.is_empty() => continue,
            Some(columns) => format!("*, {} FROM main.{}", nulls(&columns), table.name),
            None => format!("{} WHERE 0", nulls(table.columns)),
        };
        db.execute_batch(&format!("CREATE TEMP VIEW {} AS SELECT {rows}", table.name))?;
    }
    Ok(())
}

/// Empty tables for a journal's records, whose hashes are unique only within a partition. SQLite
/// spills what outgrows its cache to a private, unnamed file.
pub fn in_memory() -> Result<Connection> {
    let db = Connection::open("")?;
    db.execute_batch("PRAGMA cache_size = -50000")?;
    plan_once(&db)?;
    db.execute_batch(&Table { ending: ", UNIQUE(hash, workspace_id))", ..MESSAGES }.create())?;
    db.execute_batch(&upgrade(&db)?)?;
    Ok(db)
}
