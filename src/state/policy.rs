//! The recorded policy. It is a file of its own, so that a hook reads it without SQLite.

use std::path::PathBuf;

use anyhow::{Context, Result};
use reconcilers::policy::Policy;
use serde::{Deserialize, Serialize};

use super::{FORMAT, State, readable};
use crate::sys::files::{Durability, read_text, reading, write_atomic};
use crate::sys::remove;

#[derive(Serialize, Deserialize)]
struct Stored<P> {
    format: u32,
    policy: P,
}

impl State {
    pub(super) fn policy_file(&self) -> PathBuf {
        self.folder.join("policy.json")
    }

    pub fn policy(&self) -> Result<Option<Policy>> {
        let path = self.policy_file();
        let Some(text) = read_text(&path)? else { return Ok(None) };
        let header: Stored<serde::de::IgnoredAny> =
            serde_json::from_str(&text).with_context(reading(&path))?;
        readable(&path, header.format)?;
        Ok(Some(serde_json::from_str::<Stored<_>>(&text).with_context(reading(&path))?.policy))
    }

    pub fn record_policy(&self, policy: Option<&Policy>) -> Result<()> {
        let Some(policy) = policy else { return remove::file(&self.policy_file()) };
        let text = serde_json::to_string_pretty(&Stored { format: FORMAT, policy })?;
        write_atomic(&self.policy_file(), text + "\n", Durability::Synced)
    }
}
