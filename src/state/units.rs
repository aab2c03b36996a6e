//! The units that hiveform has installed. Without this record, a plan asks no scheduler.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::{Installation, Installations};
use reconcilers::names::UnitName;
use serde::{Deserialize, Serialize};

use super::{FORMAT, State, readable};
use crate::sys::files::{Durability, read_json, write_atomic};

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    units: Installations,
}

impl State {
    /// The `XDG_STATE_HOME` that leads to this state.
    pub fn state_home(&self) -> &Path {
        self.folder.ancestors().nth(2).expect("the folder is hiveform/KEY in it")
    }

    /// Where each unit has its log.
    pub fn units_folder(&self) -> PathBuf {
        self.folder.join("units")
    }

    fn units_file(&self) -> PathBuf {
        self.folder.join("units.json")
    }

    pub fn units(&self) -> Result<Installations> {
        let path = self.units_file();
        let Some(Stored { format, units }) = read_json(&path)? else {
            return Ok(Installations::new());
        };
        readable(&path, format).map(|()| units)
    }

    /// The caller holds the schedulers' lock.
    pub fn record_unit(&self, name: &UnitName, installation: Option<&Installation>) -> Result<()> {
        let mut units = self.units()?;
        match installation {
            Some(installation) => units.insert(name.clone(), installation.clone()),
            None => units.remove(name),
        };
        let text = serde_json::to_string_pretty(&Stored { format: FORMAT, units })?;
        write_atomic(&self.units_file(), text + "\n", Durability::Synced)
    }
}
