//! The recorded policy. It is a file of its own, so that a hook reads it without SQLite. The
//! timer's mandate grows with every workspace and prompt, so it lies beside that file.

use std::path::PathBuf;

use anyhow::{Context, Result};
use reconcilers::names::sha256_hex;
use reconcilers::policy::Policy;
use serde::{Deserialize, Serialize};

use super::{FORMAT, State, readable};
use crate::sys::files::{Durability, read_text, reading, write_atomic};
use crate::sys::remove;

#[derive(Serialize, Deserialize)]
struct Stored<P> {
    format: u32,
    policy: P,
    /// The digest of the mandate's file.
    #[serde(skip_serializing_if = "Option::is_none")]
    mandate: Option<String>,
}

impl State {
    pub(super) fn policy_file(&self) -> PathBuf {
        self.folder.join("policy.json")
    }

    fn mandate_file(&self) -> PathBuf {
        self.folder.join("mandate.json")
    }

    fn stored_policy(&self) -> Result<Option<Stored<Policy>>> {
        let path = self.policy_file();
        let Some(text) = read_text(&path)? else { return Ok(None) };
        let header: Stored<serde::de::IgnoredAny> =
            serde_json::from_str(&text).with_context(reading(&path))?;
        readable(&path, header.format)?;
        serde_json::from_str(&text).map(Some).with_context(reading(&path))
    }

    /// Without the mandate, which only a plan needs.
    pub fn policy(&self) -> Result<Option<Policy>> {
        Ok(self.stored_policy()?.map(|stored| stored.policy))
    }

    /// A mandate that was not recorded with this policy approves nothing, and a plan shows the gap.
    pub fn policy_with_mandate(&self) -> Result<Option<Policy>> {
        let Some(Stored { mut policy, mandate, .. }) = self.stored_policy()? else {
            return Ok(None);
        };
        let path = self.mandate_file();
        if let Some(digest) = mandate
            && let Some(text) = read_text(&path)?.filter(|text| sha256_hex(text) == digest)
        {
            policy.unattended = serde_json::from_str(&text).with_context(reading(&path))?;
        }
        Ok(Some(policy))
    }

    pub fn record_policy(&self, policy: Option<&Policy>) -> Result<()> {
        let mut policy = policy.cloned();
        let mandate = policy.as_mut().and_then(|policy| policy.unattended.take());
        let mandate = mandate.as_ref().map(serde_json::to_string_pretty).transpose()?;
        match &mandate {
            Some(text) => write_atomic(&self.mandate_file(), text, Durability::Synced)?,
            None => remove::file(&self.mandate_file())?,
        }
        let Some(policy) = policy else { return remove::file(&self.policy_file()) };
        let stored = Stored { format: FORMAT, policy, mandate: mandate.as_deref().map(sha256_hex) };
        let text = serde_json::to_string_pretty(&stored)?;
        write_atomic(&self.policy_file(), text + "\n", Durability::Synced)
    }
}
