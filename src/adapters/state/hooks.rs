//! The files in which this project's hooks are installed, so that they can be removed when the
//! manifest drops them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::HookFiles;
use reconcilers::manifest::HookHost;
use serde::{Deserialize, Serialize};

use super::State;
use super::versioned::{self, FORMAT};

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    installed: HookFiles,
}

impl State {
    fn hooks_file(&self) -> PathBuf {
        self.folder.join("hooks.json")
    }

    pub fn hooks(&self) -> Result<HookFiles> {
        let stored = versioned::read::<Stored>(&self.hooks_file())?;
        Ok(stored.map(|stored| stored.installed).unwrap_or_default())
    }

    pub fn note_hooks(&self, host: HookHost, file: &Path, is_installed: bool) -> Result<()> {
        let _alone = self.writer.lock().expect("no writer panics");
        let mut installed = self.hooks()?;
        let files = installed.entry(host).or_default();
        _ = if is_installed { files.insert(file.to_owned()) } else { files.remove(file) };
        installed.retain(|_, files| !files.is_empty());
        versioned::write(&self.hooks_file(), &Stored { format: FORMAT, installed })
    }
}
