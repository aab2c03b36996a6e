//! The recorded policy. `policy.json` repeats it without the workspaces, which grow with every
//! prompt, so that a hook reads the rules without SQLite.

use std::path::PathBuf;

use anyhow::Result;
use reconcilers::manifest::policy::Policy;
use serde::{Deserialize, Serialize};

use super::{State, from_json, to_json, versioned};
use crate::sys::error::ErrorKind;
use crate::sys::{crash_point, remove};

#[derive(Serialize, Deserialize)]
struct RulesFile {
    format: u32,
    policy: Policy,
}

impl State {
    pub(super) fn policy_file(&self) -> PathBuf {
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
            db.prepare("SELECT policy FROM policy")?
                .query_and_then([], |row| from_json(row, 0))?
                .next()
                .transpose()
        })
    }

    /// Records the policy. `policy.json` is written before the transaction commits. After a kill in
    /// between, it holds rules that were approved, and the same change is planned again.
    pub fn record_policy(&self, policy: Option<&Policy>) -> Result<()> {
        self.write(|db| {
            match policy {
                Some(policy) => {
                    db.execute("REPLACE INTO policy VALUES (1, ?)", [to_json(policy)?])?
                }
                None => db.execute("DELETE FROM policy", [])?,
            };
            self.publish_policy(policy)?;
            crash_point("policy:published");
            Ok(())
        })
    }

    /// Makes the file agree with the `recorded` policy. The caller holds the apply lock.
    pub fn publish_policy(&self, recorded: Option<&Policy>) -> Result<()> {
        let (path, wanted) = (self.policy_file(), recorded.map(rules));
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
