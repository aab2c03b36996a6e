//! The journal of applies. A step is written, with its inverse, before it runs.

use std::fmt;

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::ApplyId;
use reconcilers::plan::action::{Action, ActionId};
use reconcilers::plan::change::Inverse;
use reconcilers::planners::undo::Undo;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{State, from_json, to_json};
use crate::sys::redact::redact;

/// How an action ended, with the details for a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    pub detail: String,
}

/// The ways in which an action can end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    /// It ran without an error, but a fresh observation does not show all of its effect.
    Partial,
    Failed,
    /// A fact moved, or something that it depends on was not done.
    Skipped,
    Unapproved,
}

impl Status {
    /// The outcome, with the credentials in its `detail` masked.
    pub fn because(self, detail: impl Into<String>) -> Outcome {
        Outcome { status: self, detail: redact(&detail.into()) }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// One apply in the journal.
#[derive(Debug, Serialize)]
pub struct Applied {
    pub id: ApplyId,
    pub started_at: Timestamp,
    /// None while it runs, and after a crash.
    pub finished_at: Option<Timestamp>,
    pub undoes: Option<ApplyId>,
    pub steps: Vec<Step>,
}

/// One action of an apply in the journal.
#[derive(Debug, Serialize)]
pub struct Step {
    pub action: ActionId,
    pub reason: String,
    pub outcome: Option<Outcome>,
    #[serde(skip)]
    inverse: Vec<Inverse>,
}

impl Applied {
    pub fn into_undo(self) -> Undo {
        let inverses = self.steps.into_iter().flat_map(|step| {
            step.inverse.into_iter().map(move |inverse| (step.action.address.clone(), inverse))
        });
        Undo { apply: self.id, inverses: inverses.collect(), has_manifest: true }
    }
}

impl State {
    /// Starts an apply's entry, and returns its number.
    pub fn begin_apply(&self, undoes: Option<ApplyId>) -> Result<ApplyId> {
        let insert = "INSERT INTO applies (started, undoes) VALUES (?, ?) RETURNING id";
        let values = (to_json(&Timestamp::now())?, undoes.map(|id| id.0));
        self.write(|db| Ok(ApplyId(db.query_row(insert, values, |row| row.get(0))?)))
    }

    /// Records actions with their inverses, before they run.
    pub fn begin_steps<'a>(
        &self,
        apply: ApplyId,
        actions: impl Iterator<Item = &'a Action>,
    ) -> Result<()> {
        self.write(|db| {
            for action in actions {
                let values = (
                    apply.0,
                    action.id().to_string(),
                    redact(&action.reason),
                    to_json(&action.change.inverse())?,
                );
                db.execute("INSERT INTO steps VALUES (?, ?, ?, ?, NULL)", values)?;
            }
            Ok(())
        })
    }

    /// Records how actions ended.
    pub fn end_steps<'a>(
        &self,
        apply: ApplyId,
        mut ended: impl Iterator<Item = (&'a Action, &'a Outcome)>,
    ) -> Result<()> {
        self.write(|db| {
            ended.try_for_each(|(action, outcome)| put_outcome(db, apply, action, outcome))
        })
    }

    /// Records the verified outcomes, those of actions that never started included.
    pub fn end_apply<'a>(
        &self,
        apply: ApplyId,
        outcomes: impl Iterator<Item = (&'a Action, &'a Outcome)>,
    ) -> Result<()> {
        self.write(|db| {
            for (action, outcome) in outcomes {
                put_outcome(db, apply, action, outcome)?;
            }
            db.execute(
                "UPDATE applies SET finished = ? WHERE id = ?",
                (to_json(&Timestamp::now())?, apply.0),
            )?;
            Ok(())
        })
    }

    /// Enters something that was done outside a plan, and that no undo takes back.
    pub fn journal_alone(&self, action: &ActionId, reason: &str, outcome: &Outcome) -> Result<()> {
        let apply = "INSERT INTO applies (started, finished) VALUES (?1, ?1)";
        let step = "INSERT INTO steps VALUES (last_insert_rowid(), ?, ?, '[]', ?)";
        self.write(|db| {
            db.execute(apply, [to_json(&Timestamp::now())?])?;
            Ok(db.execute(step, (action.to_string(), reason, to_json(outcome)?)).map(drop)?)
        })
    }

    /// The newest applies, newest first.
    pub fn history(&self, most: u32) -> Result<Vec<Applied>> {
        self.applies("1 ORDER BY id DESC LIMIT ?", most)
    }

    pub fn applied(&self, id: ApplyId) -> Result<Option<Applied>> {
        Ok(self.applies("id = ?", id.0)?.pop())
    }

    /// The newest apply that started an action and was no undo, so that undoing twice is undoing once.
    pub fn last_to_undo(&self) -> Result<Option<Applied>> {
        let started_one = "EXISTS (SELECT 1 FROM steps WHERE apply = id AND inverse != '[]')";
        Ok(self
            .applies(&format!("undoes IS NULL AND {started_one} ORDER BY id DESC LIMIT ?"), 1)?
            .pop())
    }

    fn applies(&self, condition: &str, parameter: u32) -> Result<Vec<Applied>> {
        self.read(|db| {
            let sql = format!("SELECT id, started, coalesce(finished, 'null'), undoes FROM applies WHERE {condition}");
            let mut query = db.prepare(&sql)?;
            let rows = query.query_and_then([parameter], |row| {
                let id = ApplyId(row.get(0)?);
                let undoes = row.get::<_, Option<u32>>(3)?.map(ApplyId);
                Ok(Applied { id, started_at: from_json(row, 1)?, finished_at: from_json(row, 2)?, undoes, steps: steps(db, id)? })
            });
            rows?.collect()
        })
    }
}

fn put_outcome(db: &Connection, apply: ApplyId, action: &Action, outcome: &Outcome) -> Result<()> {
    let upsert = "INSERT INTO steps VALUES (?, ?, ?, '[]', ?) ON CONFLICT DO UPDATE SET outcome = excluded.outcome";
    db.execute(
        upsert,
        (apply.0, action.id().to_string(), redact(&action.reason), to_json(outcome)?),
    )?;
    Ok(())
}

fn steps(db: &Connection, apply: ApplyId) -> Result<Vec<Step>> {
    // By address, since parallel actions start in no fixed order.
    let sql = "SELECT action, reason, inverse, coalesce(outcome, 'null') FROM steps WHERE apply = ?
               ORDER BY substr(action, 1, instr(action, ':')), rowid";
    let mut query = db.prepare(sql)?;
    let rows = query.query_and_then([apply.0], |row| {
        let action = row.get::<_, String>(0)?.try_into().map_err(anyhow::Error::msg)?;
        Ok(Step {
            action,
            reason: row.get(1)?,
            inverse: from_json(row, 2)?,
            outcome: from_json(row, 3)?,
        })
    });
    rows?.collect()
}
