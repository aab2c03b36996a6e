//! The recorded policy: its rules, and apart from them the tasks' tables. `policy.json` repeats the
//! rules, so that a hook reads them without SQLite.

use std::path::PathBuf;

use anyhow::Result;
use reconcilers::manifest::policy::Policy;
use serde::{Deserialize, Serialize};

use super::ledger::branch_of;
use super::{State, from_json, to_json, versioned};
use crate::sys::error::ErrorKind;
use crate::sys::{crash_point, remove};

#[derive(Serialize, Deserialize)]
struct RulesFile {
    format: u32,
    policy: Policy,
}

impl State {
    pub fn policy_file(&self) -> PathBuf {
        self.folder.join("policy.json")
    }

    /// Without the workspaces, which only a plan needs.
    pub fn policy(&self) -> Result<Option<Policy>> {
        match versioned::read::<RulesFile>(&self.policy_file()) {
            Ok(Some(file)) => Ok(Some(file.policy)),
            Err(error) if ErrorKind::of(&error) == ErrorKind::NewerFormat => Err(error),
            _ => Ok(self.whole_policy()?.as_ref().map(rules)),
        }
    }

    /// The recorded policy, with its workspaces.
    pub fn whole_policy(&self) -> Result<Option<Policy>> {
        self.read(|db| {
            let mut query = db.prepare("SELECT policy FROM policy")?;
            let found = query.query_and_then([], |row| from_json::<Policy>(row, 0))?.next();
            let Some(mut policy) = found.transpose()? else { return Ok(None) };
            let mut query = db.prepare("SELECT branch, keys FROM declared ORDER BY place")?;
            let tables =
                query.query_and_then([], |row| Ok((branch_of(row)?, from_json(row, 1)?)))?;
            policy.workspaces = tables.collect::<Result<_>>()?;
            Ok(Some(policy))
        })
    }

    /// Records the policy. `policy.json` is written before the transaction commits. After a kill in
    /// between, it holds rules that were approved, and the same change is planned again.
    pub fn record_policy(&self, policy: Option<&Policy>) -> Result<()> {
        self.write(|db| {
            db.execute_batch("DELETE FROM policy; DELETE FROM declared")?;
            if let Some(policy) = policy {
                db.execute("INSERT INTO policy VALUES (1, ?)", [to_json(&rules(policy))?])?;
                let mut insert = db.prepare("INSERT INTO declared (branch, keys) VALUES (?, ?)")?;
                for (branch, declared) in &policy.workspaces {
                    insert.execute((branch.as_str(), to_json(declared)?))?;
                }
            }
            self.publish_policy(policy)?;
            crash_point("policy:published");
            Ok(())
        })
    }

    /// Makes the file agree with the `recorded` policy. The caller holds the apply lock.
    pub fn publish_policy(&self, recorded: Option<&Policy>) -> Result<()> {
        let path = self.policy_file();
        let wanted = recorded.map(rules);
        match (versioned::read::<RulesFile>(&path), wanted) {
            (Err(error), _) if ErrorKind::of(&error) == ErrorKind::NewerFormat => Err(error),
            (Ok(file), wanted) if file.as_ref().map(|it| &it.policy) == wanted.as_ref() => Ok(()),
            (_, Some(policy)) => {
                versioned::write(&path, &RulesFile { format: versioned::FORMAT, policy })
            }
            (_, None) => remove::file(&path),
        }
    }
}

fn rules(policy: &Policy) -> Policy {
    Policy { workspaces: Default::default(), ..policy.clone() }
}
