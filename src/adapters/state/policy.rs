//! The recorded policy. It is a file of its own, so that a hook reads it without SQLite. The
//! timer's mandate grows with every workspace and prompt, so it lies beside that file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reconcilers::manifest::policy::Policy;
use reconcilers::names::sha256_hex;
use serde::{Deserialize, Serialize};

use super::State;
use super::versioned::{self, FORMAT};
use crate::sys::files::{Durability, read_text, reading, write_atomic};
use crate::sys::{crash_point, remove};

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    policy: Policy,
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

    fn outgoing_mandate_file(&self) -> PathBuf {
        self.folder.join("mandate.outgoing.json")
    }

    fn stored_policy(&self) -> Result<Option<Stored>> {
        versioned::read(&self.policy_file())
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
        if let Some((path, text)) = self.mandate(mandate)? {
            policy.unattended = serde_json::from_str(&text).with_context(reading(&path))?;
        }
        Ok(Some(policy))
    }

    /// The file that has this digest, and its text.
    fn mandate(&self, digest: Option<String>) -> Result<Option<(PathBuf, String)>> {
        let Some(digest) = digest else { return Ok(None) };
        for path in [self.mandate_file(), self.outgoing_mandate_file()] {
            if let Some(text) = read_text(&path)?.filter(|text| sha256_hex(text) == digest) {
                return Ok(Some((path, text)));
            }
        }
        Ok(None)
    }

    /// The old policy stays whole, its mandate included, until the policy's file is replaced.
    pub fn record_policy(&self, policy: Option<&Policy>) -> Result<()> {
        if let Some((_, text)) = self.mandate(self.stored_policy()?.and_then(|it| it.mandate))? {
            write_atomic(&self.outgoing_mandate_file(), text, Durability::Synced)?;
        }
        let mut policy = policy.cloned();
        let mandate = policy.as_mut().and_then(|policy| policy.unattended.take());
        let mandate = mandate.as_ref().map(serde_json::to_string_pretty).transpose()?;
        replace(&self.mandate_file(), mandate.as_ref())?;
        crash_point("policy:mandated");
        let mandate = mandate.as_deref().map(sha256_hex);
        let stored = policy.map(|policy| Stored { format: FORMAT, policy, mandate });
        let text = stored.as_ref().map(serde_json::to_string_pretty).transpose()?;
        replace(&self.policy_file(), text.map(|text| text + "\n").as_ref())?;
        remove::file(&self.outgoing_mandate_file())
    }
}

fn replace(file: &Path, text: Option<&String>) -> Result<()> {
    text.map_or_else(|| remove::file(file), |text| write_atomic(file, text, Durability::Synced))
}
