//! The ledger of workspaces, and the prompts that wait for their agents.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use reconcilers::facts::{Ledger, Record};
use reconcilers::names::Branch;
use reconcilers::resources::workspace::Note;
use rusqlite::{Connection, OptionalExtension};

use super::{State, from_json, to_json};
use crate::sys::files::list;

impl State {
    pub fn ledger(&self) -> Result<Ledger> {
        self.read(|db| {
            let mut query = db.prepare("SELECT branch, record FROM ledger")?;
            query
                .query_and_then([], |row| {
                    Ok((row.get::<_, String>(0)?.try_into()?, from_json(row, 1)?))
                })?
                .collect()
        })
    }

    pub fn record(&self, branch: &Branch) -> Result<Option<Record>> {
        self.read(|db| get(db, branch))
    }

    /// Changes the record of the workspace at `path`, starting one if need be, and returns it.
    pub fn update(
        &self,
        branch: &Branch,
        path: &Path,
        change: impl FnOnce(&mut Record),
    ) -> Result<Record> {
        self.write(|db| update(db, branch, path, change))
    }

    pub fn remember(&self, notes: Vec<Note>) -> Result<()> {
        if notes.is_empty() {
            return Ok(());
        }
        self.write(|db| {
            notes.iter().try_for_each(|note| {
                update(db, &note.branch, &note.path, |it| note.clone().enter_in(it)).map(drop)
            })
        })
    }

    /// The ports that the user's other projects have given out, as far as they can be read.
    pub fn ports_of_other_projects(&self) -> BTreeSet<u16> {
        let folders = self.folder.parent().and_then(|all| list(all).ok()).unwrap_or_default();
        let others = folders.into_iter().filter(|folder| *folder != self.folder);
        others.filter_map(|folder| Self::at(folder).ports().ok()).flatten().collect()
    }

    pub fn ports(&self) -> Result<BTreeSet<u16>> {
        self.read(|db| {
            let mut query =
                db.prepare("SELECT port.value FROM ledger, json_each(record, '$.ports') AS port")?;
            query.query_and_then([], |row| Ok(row.get::<_, u16>(0)?))?.collect()
        })
    }

    pub fn set_prompt(&self, branch: &Branch, prompt: Option<&str>) -> Result<()> {
        self.write(|db| {
            match prompt {
                Some(prompt) => {
                    db.execute("REPLACE INTO prompts VALUES (?, ?)", (branch.as_str(), prompt))?
                }
                None => db.execute("DELETE FROM prompts WHERE branch = ?", [branch.as_str()])?,
            };
            Ok(())
        })
    }

    /// Only one caller ever gets it.
    pub fn take_prompt(&self, branch: &Branch) -> Result<Option<String>> {
        let take = "DELETE FROM prompts WHERE branch = ? RETURNING prompt";
        self.write(|db| Ok(db.query_row(take, [branch.as_str()], |row| row.get(0)).optional()?))
    }
}

fn update(
    db: &Connection,
    branch: &Branch,
    path: &Path,
    change: impl FnOnce(&mut Record),
) -> Result<Record> {
    let mut record = Record { path: path.to_owned(), ..get(db, branch)?.unwrap_or_default() };
    change(&mut record);
    let mut replace = db.prepare_cached("REPLACE INTO ledger VALUES (?, ?)")?;
    replace.execute((branch.as_str(), to_json(&record)?))?;
    Ok(record)
}

fn get(db: &Connection, branch: &Branch) -> Result<Option<Record>> {
    let mut query = db.prepare_cached("SELECT record FROM ledger WHERE branch = ?")?;
    query.query_and_then([branch.as_str()], |row| from_json(row, 0))?.next().transpose()
}
