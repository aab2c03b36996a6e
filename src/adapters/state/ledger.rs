//! The ledger of workspaces and tasks, and the prompts that wait for their agents.
//!
//! A row holds both records of one branch. Once it is [closed](Task::is_closed), it is read only by
//! its name or by when its task ended.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashSet;
use jiff::Timestamp;
use reconcilers::facts::{Ledger, Record, Task, TaskOutcome, Tasks};
use reconcilers::names::{Branch, BranchPattern};
use rusqlite::{Connection, OptionalExtension, Row};
use serde::de::DeserializeOwned;

use super::{State, from_json, to_json};
use crate::sys::files::list;

const OPEN: &str = "is_closed = 0";

impl State {
    /// The records of the workspaces, but for the closed ones.
    pub fn ledger(&self) -> Result<Ledger> {
        self.read(|db| all(db, "record", OPEN))
    }

    /// The records of the workspaces and of the tasks, as they were at one moment.
    pub fn ledger_and_tasks(&self) -> Result<(Ledger, Tasks)> {
        self.read(|db| Ok((all(db, "record", OPEN)?, all(db, "task", OPEN)?)))
    }

    /// Both records of each branch, closed or not.
    pub fn both_records(&self, branches: &[Branch]) -> Result<Vec<(Option<Record>, Option<Task>)>> {
        let both = |db: &Connection, it| Ok((get(db, "record", it)?, get(db, "task", it)?));
        let mut found: Vec<_> = self.read(|db| branches.iter().map(|it| both(db, it)).collect())?;
        found.resize_with(branches.len(), Default::default);
        Ok(found)
    }

    /// The tasks that have ended since `time`.
    pub fn ended_since(&self, time: Timestamp) -> Result<Vec<Branch>> {
        let sql = "SELECT branch FROM ledger WHERE ended >= ?";
        self.read(|db| {
            db.prepare(sql)?.query_and_then([time.as_millisecond()], branch_of)?.collect()
        })
    }

    /// How many tasks have had each outcome.
    pub fn outcomes(&self) -> Result<BTreeMap<TaskOutcome, usize>> {
        let sql = "SELECT outcome, count(*) FROM ledger WHERE outcome NOT NULL GROUP BY outcome";
        self.read(|db| {
            let count = |row: &Row| {
                Ok((row.get_ref(0)?.as_str()?.parse()?, row.get::<_, u32>(1)? as usize))
            };
            db.prepare(sql)?.query_and_then([], count)?.collect()
        })
    }

    /// The mesh ids of the tasks that `clean --forget` has cleared away.
    pub fn forgotten_ids(&self) -> Result<HashSet<String>> {
        let sql = "SELECT coalesce(group_concat(id, ' '), '') FROM forgotten_ids";
        let ids: String = self.read(|db| Ok(db.query_row(sql, [], |row| row.get(0))?))?;
        Ok(Vec::from_iter(ids.split_terminator(' ').map(String::from)).into_iter().collect())
    }

    /// Those of `patterns` that match no branch on record.
    pub fn unrecorded(&self, mut patterns: Vec<BranchPattern>) -> Result<Vec<BranchPattern>> {
        // GLOB has the same wildcards. Its brackets cannot be in a branch's name.
        let sql = "SELECT 1 FROM ledger WHERE branch GLOB ?";
        let by_name = "SELECT 1 FROM ledger WHERE branch = ?";
        let recorded: BTreeSet<_> = self.read(|db| {
            let mut found = BTreeSet::new();
            for pattern in &patterns {
                let mut query =
                    db.prepare_cached(if pattern.as_branch().is_some() { by_name } else { sql })?;
                found.extend(query.exists([pattern.as_str()])?.then(|| pattern.clone()));
            }
            Ok(found)
        })?;
        patterns.retain(|it| !recorded.contains(it));
        Ok(patterns)
    }

    pub fn task(&self, branch: &Branch) -> Result<Option<Task>> {
        self.read(|db| get(db, "task", branch))
    }

    pub fn record(&self, branch: &Branch) -> Result<Option<Record>> {
        self.read(|db| get(db, "record", branch))
    }

    /// The records of those of `branches` that have one.
    pub fn records<'a>(&self, branches: impl Iterator<Item = &'a Branch>) -> Result<Ledger> {
        self.read(|db| {
            branches
                .filter_map(|it| {
                    get(db, "record", it).map(|record| Some((it.clone(), record?))).transpose()
                })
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
            update(db, new, path, |record, _| {
                old.iter().for_each(|it| record.identity.rename_from(it))
            })
            .map(drop)
        })
    }

    /// Removes `name` from other workspaces' former names, so that a new workspace can have it.
    pub fn release_name(&self, name: &Branch) -> Result<()> {
        let had_it = self.read(|db| Ok(!former_holders(db, name)?.is_empty()))?;
        if had_it { self.write(|db| release_name(db, name)) } else { Ok(()) }
    }

    /// Rewrites every path of the ledger and the trash, after the repository has moved to `common_dir`.
    pub fn relocate(&self, common_dir: &Path, now_at: impl Fn(&Path) -> PathBuf) -> Result<()> {
        self.write(|db| {
            let ledger: Ledger = all(db, "record", "1")?;
            for (branch, record) in ledger.iter().filter(|(_, it)| it.path.is_absolute()) {
                update(db, branch, &now_at(&record.path), |_, _| ())?;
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
        self.update_with_task(branch, path, |record, _| change(record))
    }

    /// Changes a workspace's record and its task's together.
    pub fn update_with_task(
        &self,
        branch: &Branch,
        path: &Path,
        change: impl FnOnce(&mut Record, &mut Task),
    ) -> Result<Record> {
        self.write(|db| update(db, branch, path, change))
    }

    /// Changes a task's record, starting one if need be. The task need not have a workspace.
    pub fn update_task(&self, branch: &Branch, change: impl FnOnce(&mut Task)) -> Result<()> {
        self.update_tasks([(branch, change)])
    }

    /// Changes several tasks' records in one transaction.
    pub fn update_tasks<'a>(
        &self,
        changes: impl IntoIterator<Item = (&'a Branch, impl FnOnce(&mut Task))>,
    ) -> Result<()> {
        let mut changes = changes.into_iter().peekable();
        if changes.peek().is_none() {
            return Ok(());
        }
        self.write(|db| {
            for (branch, change) in changes {
                let mut task = get(db, "task", branch)?.unwrap_or_default();
                change(&mut task);
                put(db, branch, get(db, "record", branch)?.as_ref(), &task)?;
            }
            Ok(())
        })
    }

    /// Notes that nothing is left of these tasks but their records, and frees their ports.
    pub fn forget(&self, branches: &[Branch]) -> Result<()> {
        self.write(|db| {
            for branch in branches {
                db.execute("DELETE FROM prompts WHERE branch = ?", [branch.as_str()])?;
                let Some(Record { path, .. }) = get(db, "record", branch)? else { continue };
                update(db, branch, &path, |record, _| {
                    record.life.forget();
                    record.ports.clear();
                })?;
            }
            Ok(())
        })
    }

    /// Changes several workspaces' records, in one transaction.
    pub fn update_each<'a>(
        &self,
        changes: impl Iterator<Item = (&'a Branch, &'a Path, impl FnOnce(&mut Record))>,
    ) -> Result<()> {
        let mut changes = changes.peekable();
        if changes.peek().is_none() {
            return Ok(());
        }
        self.write(|db| {
            changes.try_for_each(|(branch, path, change)| {
                update(db, branch, path, |record, _| change(record)).map(drop)
            })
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
    let sql = r#"SELECT branch, record FROM ledger WHERE is_closed = 0 AND instr(record, '"former_names":["')
        AND ? IN (SELECT value FROM json_each(record, '$.identity.former_names'))"#;
    db.prepare(sql)?
        .query_and_then([name.as_str()], |row| Ok((row.get(0)?, from_json(row, 1)?)))?
        .collect()
}

fn release_name(db: &Connection, name: &Branch) -> Result<()> {
    for (branch, record) in former_holders(db, name)? {
        update(db, &branch.parse()?, &record.path, |it, _| it.identity.release(name))?;
    }
    Ok(())
}

fn update(
    db: &Connection,
    branch: &Branch,
    path: &Path,
    change: impl FnOnce(&mut Record, &mut Task),
) -> Result<Record> {
    let mut record = get::<Record>(db, "record", branch)?.unwrap_or_default();
    let mut task = get(db, "task", branch)?.unwrap_or_default();
    record.path = path.to_owned();
    change(&mut record, &mut task);
    put(db, branch, Some(&record), &task)?;
    Ok(record)
}

fn put(db: &Connection, branch: &Branch, record: Option<&Record>, task: &Task) -> Result<()> {
    if let Some(Record { identity, life, .. }) = record {
        let mut note = db.prepare_cached(if life.is_forgotten {
            "INSERT OR IGNORE INTO forgotten_ids VALUES (?)"
        } else {
            "DELETE FROM forgotten_ids WHERE id = ?"
        })?;
        for id in identity.key.iter().chain(&identity.earlier_ids) {
            note.execute([id.as_str()])?;
        }
    }
    let is_closed = task.is_closed(record);
    let outcome = task.outcome().map(|it| it.to_string());
    let ended = task.ended().map(|it| it.at.as_millisecond());
    let record = record.map(to_json).transpose()?;
    let task = (*task != Task::default()).then(|| to_json(task)).transpose()?;
    let mut replace = db.prepare_cached("REPLACE INTO ledger VALUES (?, ?, ?, ?, ?, ?)")?;
    Ok(replace.execute((branch.as_str(), is_closed, outcome, ended, record, task)).map(drop)?)
}

fn get<T: DeserializeOwned>(db: &Connection, column: &str, branch: &Branch) -> Result<Option<T>> {
    let sql = format!("SELECT {column} FROM ledger WHERE branch = ? AND {column} NOT NULL");
    let mut query = db.prepare_cached(&sql)?;
    query.query_and_then([branch.as_str()], |row| from_json(row, 0))?.next().transpose()
}

fn all<T: DeserializeOwned>(
    db: &Connection,
    column: &str,
    condition: &str,
) -> Result<BTreeMap<Branch, T>> {
    let sql =
        format!("SELECT branch, {column} FROM ledger WHERE {condition} AND {column} NOT NULL");
    db.prepare(&sql)?.query_and_then([], |row| Ok((branch_of(row)?, from_json(row, 1)?)))?.collect()
}

pub(super) fn branch_of(row: &Row) -> Result<Branch> {
    Ok(row.get::<_, String>(0)?.try_into()?)
}
