//! The timer's last report, as it is stored.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Report;
use crate::adapters::state::{State, Version, read_versioned};
use crate::sys::files::{Durability, write_atomic};

/// The content of `drift.json`.
#[derive(Serialize, Deserialize)]
pub struct LastSweep {
    pub report: Report,
    pub told: Told,
}

/// The items that each channel has delivered, so that one that failed tries again.
#[derive(Default, Serialize, Deserialize)]
pub struct Told {
    pub notify: BTreeSet<String>,
    pub primary: BTreeSet<String>,
}

impl LastSweep {
    pub fn load(state: &State) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Header {
            report: Version,
        }
        read_versioned(&state.drift_file(), |header: Header| header.report.format)
    }

    pub fn save(&self, state: &State) -> Result<()> {
        write_atomic(&state.drift_file(), serde_json::to_vec(self)?, Durability::Unsynced)?;
        state.forget_failed_sweep()
    }
}
