//! The units that hiveform has installed. Without this record, a plan asks no scheduler.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::{Installation, Installations};
use reconcilers::names::UnitName;
use serde::{Deserialize, Serialize};

use super::State;
use super::versioned::{self, FORMAT};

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
        let stored = versioned::read::<Stored>(&self.units_file())?;
        Ok(stored.map(|stored| stored.units).unwrap_or_default())
    }

    /// The caller holds the schedulers' lock.
    pub fn record_unit(&self, name: &UnitName, installation: Option<&Installation>) -> Result<()> {
        let mut units = self.units()?;
        match installation {
            Some(installation) => units.insert(name.clone(), installation.clone()),
            None => units.remove(name),
        };
        versioned::write(&self.units_file(), &Stored { format: FORMAT, units })
    }
}
