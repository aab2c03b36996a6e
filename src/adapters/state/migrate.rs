//! Bringing `state.db` to the present format. It runs inside the transaction of the first write, so
//! a kill leaves the old format whole. A reader migrates a copy in memory.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use reconcilers::names::sha256_hex;
use rusqlite::Connection;
use serde_json::{Map, Value, json};

use super::versioned;
use crate::sys::crash_point;
use crate::sys::files::{read_text, reading};

pub(super) const FORMAT: u32 = 3;

const FORMAT_1: &str = "
    CREATE TABLE ledger (branch TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE prompts (branch TEXT PRIMARY KEY, prompt TEXT NOT NULL);
    CREATE TABLE applies (id INTEGER PRIMARY KEY AUTOINCREMENT, started TEXT NOT NULL, finished TEXT, undoes INTEGER);
    CREATE TABLE steps (apply INTEGER NOT NULL REFERENCES applies, action TEXT NOT NULL, reason TEXT NOT NULL,
        inverse TEXT NOT NULL, outcome TEXT, UNIQUE (apply, action));
    CREATE TABLE trash (id INTEGER PRIMARY KEY AUTOINCREMENT, item TEXT NOT NULL, entry TEXT NOT NULL);
    CREATE TABLE plans (digest TEXT PRIMARY KEY, saved TEXT NOT NULL, used INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
";

const FORMAT_2: &str = "
    CREATE TABLE policy (only INTEGER PRIMARY KEY CHECK (only = 1), policy TEXT NOT NULL);
    CREATE TABLE green (command TEXT NOT NULL, tree TEXT NOT NULL, UNIQUE (command, tree));
    CREATE TABLE failing_bases (source TEXT PRIMARY KEY, found TEXT NOT NULL);
";

const FORMAT_3: &str = "
    ALTER TABLE ledger RENAME TO old_ledger;
    CREATE TABLE ledger (branch TEXT PRIMARY KEY, is_closed INTEGER NOT NULL DEFAULT 0, outcome TEXT,
        ended INTEGER, record TEXT, task TEXT);
    INSERT INTO ledger (branch, record, task) SELECT branch, record, record FROM old_ledger;
    DROP TABLE old_ledger;
    CREATE INDEX open_records ON ledger (is_closed) WHERE is_closed = 0;
    CREATE INDEX outcomes ON ledger (outcome);
    CREATE INDEX endings ON ledger (ended);
    CREATE TABLE forgotten_ids (id TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE INDEX moving_trash ON trash (id) WHERE instr(item, '\"state\":\"kept\"') = 0;
    CREATE TABLE declared (place INTEGER PRIMARY KEY, branch TEXT NOT NULL, keys TEXT NOT NULL);
    INSERT INTO declared (branch, keys) SELECT key, value FROM json_each(
        (SELECT policy FROM policy WHERE json_valid(policy)), '$.workspaces') ORDER BY id;
    UPDATE policy SET policy = json_remove(policy, '$.workspaces') WHERE json_valid(policy);
";

/// A database of format 0 is empty.
pub(super) fn run(db: &Connection, from: u32, folder: &Path) -> Result<()> {
    if from < 1 {
        db.execute_batch(FORMAT_1)?;
    }
    if from < 2 {
        to_format_2(db, folder)?;
    }
    to_format_3(db)?;
    if from > 0 && db.path().is_some_and(|path| !path.is_empty()) {
        crash_point("state:migrating");
    }
    Ok(db.pragma_update(None, "user_version", FORMAT)?)
}

fn to_format_2(db: &Connection, folder: &Path) -> Result<()> {
    db.execute_batch(FORMAT_2)?;
    if let Some(policy) = policy_from_files(folder)? {
        db.execute("INSERT INTO policy VALUES (1, ?)", [policy.to_string()])?;
    }
    rewrite(db, "ledger", "record", upgrade_record)?;
    rewrite(db, "steps", "inverse", |inverses| {
        let all = inverses.as_array_mut().into_iter().flatten();
        all.filter_map(|inverse| inverse.get_mut("policy")).for_each(upgrade_policy_change);
    })
}

fn to_format_3(db: &Connection) -> Result<()> {
    db.execute_batch(FORMAT_3)?;
    rewrite(db, "ledger", "record", split_record)?;
    rewrite(db, "ledger", "task", |record| {
        let attempt = json!({
            "number": 1,
            "began": record["created_at"],
            "digest": record["task"],
            "summary": record["summary"],
        });
        *record = json!({"attempts": [attempt]});
    })
}

/// Until format 3, a record had all of its keys at the top, and those of its task too.
fn split_record(record: &mut Value) {
    let Some(record) = record.as_object_mut() else { return };
    let parts: [(_, &[_]); 4] = [
        ("identity", &["key", "earlier_ids", "former_names"]),
        ("life", &["created_at", "created_by", "creating", "archived", "deleted"]),
        ("work", &["source", "former_sources", "fork", "own_work", "landings", "finished"]),
        ("results", &["checks", "land", "setback", "approvals"]),
    ];
    for (part, keys) in parts {
        let moved = Map::from_iter(keys.iter().filter_map(|key| record.remove_entry(*key)));
        record.insert(part.into(), moved.into());
    }
    record.remove("task");
    record.remove("summary");
}

/// Removes what the committed migration has taken in.
pub(super) fn tidy(folder: &Path) -> Result<()> {
    crash_point("state:migrated");
    mandate_files(folder).iter().try_for_each(|file| crate::sys::remove::file(file))
}

fn mandate_files(folder: &Path) -> [PathBuf; 2] {
    ["mandate.json", "mandate.outgoing.json"].map(|name| folder.join(name))
}

/// Format 1 kept the rules in `policy.json`, with the digest of the file that held the workspaces.
fn policy_from_files(folder: &Path) -> Result<Option<Value>> {
    let Some(mut stored) = versioned::read::<Value>(&folder.join("policy.json"))? else {
        return Ok(None);
    };
    let mut policy = stored["policy"].take();
    for file in mandate_files(folder) {
        if let Some(text) = read_text(&file)?.filter(|text| stored["mandate"] == sha256_hex(text)) {
            policy["unattended"] = serde_json::from_str(&text).with_context(reading(&file))?;
        }
    }
    upgrade_policy(&mut policy);
    Ok(Some(policy))
}

/// Upgrades both sides of a change of policy, as the journal or a saved plan holds it.
pub fn upgrade_policy_change(change: &mut Value) {
    change.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(upgrade_policy);
}

fn upgrade_policy(policy: &mut Value) {
    let Some(Value::Object(mut mandate)) =
        policy.as_object_mut().and_then(|it| it.remove("unattended"))
    else {
        return;
    };
    let mut take = |key| mandate.remove(key).unwrap_or_default();
    let unmanaged = take("unmanaged");
    let retention = take("retention");
    let listed = take("workspaces");
    let by_branch = listed.as_array().into_iter().flatten().filter_map(|entry| {
        let mut keys = entry.as_object()?.clone();
        keys.retain(|_, value| !value.is_null());
        Some((keys.remove("branch")?.as_str()?.to_owned(), keys.into()))
    });
    let mut project = policy["project"].as_object().cloned().unwrap_or_default();
    project.insert("unmanaged".into(), unmanaged);
    policy["project"] = project.into();
    policy["retention"] = retention;
    policy["workspaces"] = Map::from_iter(by_branch).into();
}

fn upgrade_record(record: &mut Value) {
    let Some(record) = record.as_object_mut() else { return };
    let mut take = |key| record.remove(key).filter(|value| !value.is_null());
    let state = match (take("start_failure"), take("launch_in_doubt"), take("process")) {
        (Some(cause), ..) => json!({"failed": cause}),
        (_, Some(Value::Bool(true)), _) => json!("launching"),
        (.., Some(process)) => json!({"started": process}),
        _ => json!("unstarted"),
    };
    let mut session = json!({"command": take("agent"), "launch": take("launch"), "state": state});
    take("next_arguments").into_iter().for_each(|it| session["next"] = json!({"arguments": it}));
    take("recoveries").into_iter().for_each(|count| session["restarts"] = count);
    record.insert("session".into(), session);
    if let Some(Value::Object(archive)) = record.get_mut("archived") {
        archive.insert("at".into(), json!(Timestamp::now()));
    }
}

/// Upgrades each JSON value of a column. A value that is not JSON is left alone, so that one
/// damaged row does not fail the migration.
fn rewrite(db: &Connection, table: &str, column: &str, upgrade: impl Fn(&mut Value)) -> Result<()> {
    let key = if table == "ledger" { "branch" } else { "rowid" };
    let mut query =
        db.prepare(&format!("SELECT {key}, {column} FROM {table} WHERE json_valid({column})"))?;
    let rows = query.query_map([], |row| {
        Ok((row.get::<_, rusqlite::types::Value>(0)?, row.get::<_, Value>(1)?))
    })?;
    let mut update = db.prepare(&format!("UPDATE {table} SET {column} = ? WHERE {key} = ?"))?;
    for (key, before) in rows.collect::<rusqlite::Result<Vec<_>>>()? {
        let mut after = before.clone();
        upgrade(&mut after);
        if after != before {
            update.execute((after.to_string(), key))?;
        }
    }
    Ok(())
}
