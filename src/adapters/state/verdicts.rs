//! A cache of merge verdicts. If it is lost or damaged, they are found again.

use std::path::PathBuf;

use anyhow::Result;

use super::State;
use crate::adapters::git::merge::RecordedVerdicts;
use crate::sys::files::{Durability, read_json, write_atomic};

impl State {
    /// What the last apply or sweep recorded.
    pub fn verdicts(&self) -> RecordedVerdicts {
        read_json(&self.verdicts_file()).ok().flatten().unwrap_or_default()
    }

    /// Replaces the recorded verdicts.
    pub fn record_verdicts(&self, verdicts: &RecordedVerdicts) -> Result<()> {
        write_atomic(&self.verdicts_file(), serde_json::to_vec(verdicts)?, Durability::Fleeting)
    }

    fn verdicts_file(&self) -> PathBuf {
        self.folder.join("verdicts.json")
    }
}
