//! The ledger of workspaces, and the prompts that wait for their agents.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::{Ledger, Record};
use reconcilers::names::Branch;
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

    /// The records of those of `branches` that have one.
    pub fn records<'a>(&self, branches: impl Iterator<Item = &'a Branch>) -> Result<Ledger> {
        self.read(|db| {
            branches
                .filter_map(|it| get(db, it).map(|record| Some((it.clone(), record?))).transpose())
                .collect()
        })
    }

    /// Gives a workspace its new path, and its new branch if it had an `old` one.
    pub fn follow(&self, old: Option<&Branch>, new: &Branch, path: &Path) -> Result<()> {
        self.write(|db| {
            if let Some(old) = old {
                let names = [old.as_str(), new.as_str()];
                db.execute("UPDATE ledger SET branch = ?2 WHERE branch = ?1", names)?;
                db.execute("UPDATE OR REPLACE prompts SET branch = ?2 WHERE branch = ?1", names)?;
                release_name(db, new)?;
                // Its logs and its agent's terminal. They are not worth failing for.
                let _ = std::fs::rename(self.workspace_folder(old), self.workspace_folder(new));
            }
            update(db, new, path, |record| record.former_names.extend(old.cloned())).map(drop)
        })
    }

    /// Removes `name` from other workspaces' former names, so that a new workspace can have it.
    pub fn release_name(&self, name: &Branch) -> Result<()> {
        let had_it = self.read(|db| Ok(!former_holders(db, name)?.is_empty()))?;
        if had_it { self.write(|db| release_name(db, name)) } else { Ok(()) }
    }

    /// Rewrites every path of the ledger and the trash, after the repository has moved to `common_dir`.
    pub fn relocate(&self, common_dir: &Path, now_at: impl Fn(&Path) -> PathBuf) -> Result<()> {
        let ledger = self.ledger()?;
        self.write(|db| {
            for (branch, record) in ledger.iter().filter(|(_, it)| it.path.is_absolute()) {
                update(db, branch, &now_at(&record.path), |_| ())?;
            }
            super::trash::relocate(db, common_dir, &now_at)
        })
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

    /// Several such changes, in one transaction.
    pub fn update_each<'a>(
        &self,
        changes: impl Iterator<Item = (&'a Branch, &'a Path, impl FnOnce(&mut Record))>,
    ) -> Result<()> {
        let mut changes = changes.peekable();
        if changes.peek().is_none() {
            return Ok(());
        }
        self.write(|db| {
            changes
                .try_for_each(|(branch, path, change)| update(db, branch, path, change).map(drop))
        })
    }

    /// The ports that the user's other projects have given out, as far as they can be read.
    pub fn ports_of_other_projects(&self) -> BTreeSet<u16> {
        let folders = self.folder.parent().and_then(|all| list(all).ok()).unwrap_or_default();
        let others = folders.into_iter().filter(|folder| *folder != self.folder);
        others.filter_map(|folder| Self::at(folder).ports().ok()).flatten().collect()
    }

    /// Every port that this project has given to a workspace.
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

    pub fn prompt(&self, branch: &Branch) -> Result<Option<String>> {
        let sql = "SELECT prompt FROM prompts WHERE branch = ?";
        self.read(|db| Ok(db.query_row(sql, [branch.as_str()], |row| row.get(0)).optional()?))
    }

    /// Removes and returns the prompt that waits for an agent. Only one caller ever gets it.
    pub fn take_prompt(&self, branch: &Branch) -> Result<Option<String>> {
        let take = "DELETE FROM prompts WHERE branch = ? RETURNING prompt";
        self.write(|db| Ok(db.query_row(take, [branch.as_str()], |row| row.get(0)).optional()?))
    }
}

fn former_holders(db: &Connection, name: &Branch) -> Result<Vec<(String, Record)>> {
    let sql = r#"SELECT branch, record FROM ledger WHERE instr(record, '"former_names":["')
        AND ? IN (SELECT value FROM json_each(record, '$.former_names'))"#;
    db.prepare(sql)?
        .query_and_then([name.as_str()], |row| Ok((row.get(0)?, from_json(row, 1)?)))?
        .collect()
}

fn release_name(db: &Connection, name: &Branch) -> Result<()> {
    for (branch, record) in former_holders(db, name)? {
        update(db, &branch.parse()?, &record.path, |it| it.former_names.retain(|it| it != name))?;
    }
    Ok(())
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
