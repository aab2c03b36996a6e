//! Finding the way back from a state folder to its project.

use std::path::{self, Path, PathBuf};

use anyhow::Result;
use reconcilers::names::RepoKey;
use serde::{Deserialize, Serialize};

use super::State;
use crate::sys::files::{Durability, list, read_json, write_atomic};

/// Where a project's Primary and manifest are.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub primary: PathBuf,
    /// What `--manifest` named at the last apply, which the timer has no other way to know.
    pub manifest: Option<PathBuf>,
}

impl State {
    fn place_file(&self) -> PathBuf {
        self.folder.join("place.json")
    }

    pub fn note_place(&self, primary: &Path, manifest: Option<&Path>) -> Result<()> {
        let manifest = manifest.map(path::absolute).transpose()?;
        let place = Place { primary: primary.to_owned(), manifest };
        if self.place().is_ok_and(|noted| noted.as_ref() == Some(&place)) {
            return Ok(());
        }
        write_atomic(&self.place_file(), serde_json::to_vec(&place)?, Durability::Unsynced)
    }

    pub fn place(&self) -> Result<Option<Place>> {
        read_json(&self.place_file())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Every project of the user's that has been applied or swept.
    pub fn all(home: &Path) -> Result<Vec<(RepoKey, Self)>> {
        let open = |folder: PathBuf| {
            let key = folder.file_name()?.to_str()?.parse().ok()?;
            let state = Self::at(folder);
            state.place_file().exists().then_some((key, state))
        };
        Ok(list(&Self::root(home))?.into_iter().filter_map(open).collect())
    }
}
